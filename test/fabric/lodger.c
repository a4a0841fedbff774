/*
 * lodger: each rank puts to the next from read-only memory, gets that back, and checks that the
 * conduit's library has left the process as it found it.
 */
#include "test/support/rank.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZE ((size_t)300 * 1000)
#define MAX_FD 256

static const int signals[] = {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV, SIGUSR1};

static void on_signal(int number)
{
    _exit(128 + number);
}

static void check_signals(const stack_t *ours)
{
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action;
        MUST(sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == on_signal);
    }
    stack_t stack;
    MUST(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == ours->ss_sp);
}

/* A thread that did not block the signal would take it, and end the process. */
static void check_threads(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    MUST(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && kill(getpid(), SIGTERM) == 0);
    MUST(sigwaitinfo(&set, NULL) == SIGTERM);
    MUST(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0);
}

/* Counts those of one type, such as S_IFIFO. */
static int count_inheritable(mode_t type)
{
    int count = 0;
    struct stat file;
    for (int fd = 0; fd < MAX_FD; fd++)
        count +=
            fcntl(fd, F_GETFD) == 0 && fstat(fd, &file) == 0 && (file.st_mode & S_IFMT) == type;
    return count;
}

/* Files are left out, as Weft cannot tell a library's from one that another thread has opened. */
static int count_sockets_and_devices(void)
{
    return count_inheritable(S_IFSOCK) + count_inheritable(S_IFCHR) + count_inheritable(0);
}

static void transfer(weft_t *w)
{
    weft_ep_t *ep;
    void *segment;
    OK(weft_ep_create(w, &ep));
    OK(weft_ep_enable(ep));
    OK(weft_segment_alloc(ep, SIZE, &segment));
    char *source = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(source != MAP_FAILED);
    for (size_t i = 0; i < SIZE; i++)
        source[i] = (char)(i % 251);
    MUST(mprotect(source, SIZE, PROT_READ) == 0);

    static char back[SIZE];
    int next = (weft_rank(w) + 1) % weft_size(w);
    OK(weft_put(ep, next, 0, source, SIZE, 0, NULL));
    OK(weft_get(ep, next, 0, back, SIZE, 0, NULL));
    OK(weft_barrier(ep, NULL));
    MUST(memcmp(back, source, SIZE) == 0 && memcmp(segment, source, SIZE) == 0);
}

int main(void)
{
    static char room[1 << 16];
    const stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
    MUST(sigaltstack(&stack, NULL) == 0);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        MUST(sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    int inheritable = count_sockets_and_devices();
    int pipes = count_inheritable(S_IFIFO);

    weft_t *w = join_job(0);
    /* A neighbour's connection may already have been accepted. */
    MUST(count_sockets_and_devices() < inheritable + weft_size(w));
    MUST(count_inheritable(S_IFIFO) == pipes);
    transfer(w);
    check_signals(&stack);
    check_threads();
    OK(weft_finalize(w));
    check_signals(&stack);
    return 0;
}
