/*
 * guest STEP...: a rank that takes these steps in order, and exits with 3 if one fails.
 *
 *   init, finalize   weft_init and weft_finalize; `threaded` is an init with a progress thread
 *   for_exit         weft_finalize_for_exit
 *   greet            exchanges a message with every rank
 *   mpi_NAME         calls that function of a preloaded library, which wraps MPI
 *   +LIBRARY         loads that MPI library, and calls its MPI_Init
 *   !COMMAND         rank 0 runs the command, which must succeed
 *   fork             rank 0 forks a child, whose weft_init must fail, and which then exits
 *   descriptors      every descriptor that was opened since the start must be close-on-exec
 *   thread           takes the next step on a thread of its own, and waits for that to end
 *   later            registers weft_finalize as an exit handler
 *   _exit            exits without running exit handlers
 *   weft_exit        calls weft_exit with 0
 *   desert           rank 1 exits with 5
 */
#include <weft/weft.h>

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAILED 3
#define GREETING 1
#define MAX_FD 1024

static weft_t *w;
static int own_rank;
static bool inherited[MAX_FD];

static void must(weft_status_t status)
{
    if (status != WEFT_OK)
        errx(FAILED, "%s", weft_last_error());
}

static void init(uint64_t flags)
{
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.flags = flags;
    must(weft_init(&w, &options));
    own_rank = weft_rank(w);
}

static void finalize(void)
{
    must(weft_finalize(w));
}

static void on_greeting(weft_msg_t *msg, void *user)
{
    *(_Atomic int *)user += msg->source + 1;
}

static void greet(void)
{
    _Atomic int sum = 0;
    weft_ep_t *ep;
    must(weft_ep_create(w, &ep));
    must(weft_am_register(ep, GREETING, on_greeting, (void *)&sum));
    must(weft_ep_enable(ep));
    for (int rank = 0; rank < weft_size(w); rank++)
        must(weft_am_request(ep, rank, GREETING, NULL, 0, NULL, 0, 0));
    must(weft_flush(ep));
    must(weft_barrier(ep, NULL));
    if (sum != weft_size(w) * (weft_size(w) + 1) / 2)
        errx(FAILED, "the greetings add up to %d", sum);
    if (own_rank == 0)
        dprintf(STDOUT_FILENO, "greeted %d\n", weft_size(w));
}

static void call_mpi(const char *name)
{
    int (*function)(void);
    *(void **)&function = dlsym(RTLD_DEFAULT, name);
    if (!function || function() != 0)
        errx(FAILED, "%s failed", name);
}

static void load_mpi(const char *library)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    int (*mpi_init)(int *argc, char ***argv);
    *(void **)&mpi_init = handle ? dlsym(handle, "MPI_Init") : NULL;
    if (!mpi_init || mpi_init(NULL, NULL) != 0)
        errx(FAILED, "cannot start %s", library);
}

static void fork_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        init(0);
        exit(EXIT_SUCCESS);
    }
    int status;
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != FAILED)
        errx(FAILED, "the child was not refused");
}

static void check_descriptors(void)
{
    for (int fd = 0; fd < MAX_FD; fd++)
        if (!inherited[fd] && fcntl(fd, F_GETFD) == 0)
            errx(FAILED, "descriptor %d would survive an exec", fd);
}

static void *take_step(void *name)
{
    const char *step = name;
    if (strcmp(step, "init") == 0)
        init(0);
    else if (strcmp(step, "threaded") == 0)
        init(WEFT_PROGRESS_THREAD);
    else if (strcmp(step, "finalize") == 0)
        finalize();
    else if (strcmp(step, "for_exit") == 0)
        must(weft_finalize_for_exit(w));
    else if (strcmp(step, "greet") == 0)
        greet();
    else if (strncmp(step, "mpi_", 4) == 0)
        call_mpi(step);
    else if (step[0] == '+')
        load_mpi(step + 1);
    else if (strcmp(step, "descriptors") == 0)
        check_descriptors();
    else if (strcmp(step, "later") == 0)
        atexit(finalize);
    else if (strcmp(step, "_exit") == 0)
        _exit(EXIT_SUCCESS);
    else if (strcmp(step, "weft_exit") == 0)
        weft_exit(w, EXIT_SUCCESS);
    else if (strcmp(step, "fork") == 0 && own_rank == 0)
        fork_child();
    else if (strcmp(step, "desert") == 0 && own_rank == 1)
        exit(5);
    else if (step[0] == '!' && own_rank == 0 && system(step + 1) != 0) /* NOLINT(cert-env33-c) */
        errx(FAILED, "%s failed", step + 1);
    return NULL;
}

int main(int argc, char **argv)
{
    for (int fd = 0; fd < MAX_FD; fd++)
        inherited[fd] = fcntl(fd, F_GETFD) >= 0;
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        if (strcmp(argv[i], "thread") != 0)
            take_step(argv[i]);
        else if (pthread_create(&thread, NULL, take_step, argv[++i]) || pthread_join(thread, NULL))
            errx(FAILED, "cannot run a thread");
    }
    return EXIT_SUCCESS;
}
