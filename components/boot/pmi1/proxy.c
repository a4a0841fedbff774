#include "proxy.h"

#include <weft/component/descriptor.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define INIT "cmd=init "
#define INIT_VERSION_1 INIT "pmi_version=1 "
#define INIT_REPLY(rc) "cmd=response_to_init rc=" #rc " pmi_version=1 pmi_subversion=1\n"

/* MPICH prints the name of a reply that it did not expect, but 4.0 does not for the first. */
#define REFUSAL "cmd=under_srun_pmi2_MPI_must_be_loaded_before_weft_init rc=1\n"

static struct {
    pthread_mutex_t lock; /* held from reading a request until it has been passed on */
    int client;           /* the other end of PMI_FD */
    int launcher;
    bool running;
} proxy = {.lock = PTHREAD_MUTEX_INITIALIZER};

enum outcome {
    ENDED,
    ANSWERED,
    UNANSWERED
};

static bool put(int fd, const char *text)
{
    size_t length = strlen(text);
    return TEMP_FAILURE_RETRY(send(fd, text, length, MSG_NOSIGNAL)) == (ssize_t)length;
}

static bool take(int fd, char *text, size_t room)
{
    ssize_t got = recv(fd, text, room - 1, MSG_DONTWAIT);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* MPICH writes each request whole, and Slurm too needs it in one piece. */
static enum outcome pass_request(void)
{
    char text[4096];
    enum outcome outcome = ENDED;
    pthread_mutex_lock(&proxy.lock);
    if (take(proxy.client, text, sizeof text)) {
        if (!starts_with(text, INIT))
            outcome = put(proxy.launcher, text) ? UNANSWERED : ENDED;
        else if (put(proxy.client,
                     starts_with(text, INIT_VERSION_1) ? INIT_REPLY(0) : INIT_REPLY(1)))
            outcome = ANSWERED;
    }
    pthread_mutex_unlock(&proxy.lock);
    return outcome;
}

static enum outcome pass_reply(void)
{
    char text[4096];
    if (!take(proxy.launcher, text, sizeof text) || !put(proxy.client, text))
        return ENDED;
    return strchr(text, '\n') ? ANSWERED : UNANSWERED;
}

/* The launcher's socket is read only while MPICH awaits a reply. Any other reply is Weft's. */
static void *relay(void *unused)
{
    for (enum outcome outcome = ANSWERED; outcome != ENDED;) {
        struct pollfd ends[] = {{.fd = proxy.client, .events = POLLIN},
                                {.fd = proxy.launcher, .events = POLLIN}};
        if (poll(ends, outcome == UNANSWERED ? 2 : 1, -1) > 0)
            outcome = ends[0].revents ? pass_request() : pass_reply();
    }
    shutdown(proxy.client, SHUT_WR);
    return unused;
}

/* The thread inherits this one's mask, and must take no signal of the program's. */
static bool start_relay(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&thread, NULL, relay, NULL);
    proxy.running = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return proxy.running && pthread_detach(thread) == 0;
}

static bool refuse(void)
{
    return put(proxy.client, REFUSAL REFUSAL REFUSAL) && shutdown(proxy.client, SHUT_WR) == 0;
}

weft_status_t proxy_install(int *fd, bool mpi_is_loaded)
{
    int pair[2] = {-1, -1};
    proxy.launcher = WEFT_NEW_FD(fcntl(*fd, F_DUPFD_CLOEXEC, 0));
    proxy.client =
        WEFT_NEW_FD(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 ? pair[0] : -1);
    bool ready =
        proxy.launcher >= 0 && proxy.client >= 0 && (mpi_is_loaded ? start_relay() : refuse());
    weft_status_t status = ready ? WEFT_OK : WEFT_FAIL_SYSTEM("cannot share Slurm's socket");
    if (ready) {
        dup3(pair[1], *fd, O_CLOEXEC);
        *fd = proxy.launcher;
    } else {
        close(proxy.launcher);
        close(proxy.client);
    }
    close(pair[1]);
    return status;
}

void proxy_flush(void)
{
    if (proxy.running)
        pass_request();
}
