/*
 * pacer SCENE [COMMAND]: each rank asks every other, until a peer is lost or the scene is over.
 * It prints each loss with its reason, and then "finished".
 *
 *   once       one round
 *   endless    rounds until a loss; rank 0 runs the shell command after the first
 *   computing  one round, but rank 1 stays outside Weft for 4 s, before it and again during it
 *   stopped    one round, and then a request that waits while rank 1 is stopped
 *   stranger   one round, which begins after the last rank has died
 *   unread     one round, and then rank 0 drops rank 1 and ends, with rank 1's requests unread
 *   memory     one round, and large puts too; rank 0 prints how many MiB it has gained since main
 */
#include "test/support/process.h"
#include "test/support/rank.h"

#include <weft/weft.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MEDIUM 3000
#define UNREAD 12 /* within the first credits */
#define LARGE ((size_t)4 << 20)
#define ABSENCE_S 4 /* longer than the least conduit_peer_timeout */
#define STOP_S 35   /* longer than UCX waits by default for a datagram's acknowledgement */

enum handler {
    ASK = 1
};

static weft_t *w;
static weft_ep_t *ep;
static bool lost;

static void on_ask(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
}

static void on_lost(weft_t *context, int peer, const char *reason, void *user)
{
    (void)user;
    printf("rank %d lost rank %d: %s\n", weft_rank(context), peer, reason);
    lost = true;
}

static void allow_loss(weft_status_t status)
{
    MUST(status == WEFT_OK || status == WEFT_ERR_PEER_LOST);
}

static void ask_all(void)
{
    static const char data[MEDIUM];
    for (int peer = 0; peer < weft_size(w); peer++)
        allow_loss(weft_am_request(ep, peer, ASK, NULL, 0, data, sizeof data, 0));
    allow_loss(weft_flush(ep));
}

static long private_kib(void)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    MUST(status);
    while (fgets(line, sizeof line, status) && strncmp(line, "RssAnon:", 8) != 0)
        continue;
    fclose(status);
    return strtol(line + 8, NULL, 10);
}

/* The segment is shared memory, so it does not count. */
static void put_to_all(void)
{
    void *segment;
    OK(weft_segment_alloc(ep, 2 * LARGE, &segment));
    for (int peer = 0; peer < weft_size(w) && weft_rank(w) == 0; peer++)
        OK(weft_put(ep, peer, LARGE, segment, LARGE, WEFT_IMPLICIT, NULL));
    OK(weft_flush(ep));
    OK(weft_barrier(ep, NULL));
}

static void compute(void)
{
    if (weft_rank(w) == 1)
        sleep(ABSENCE_S);
}

/* The others stay outside Weft, so they dial the last rank before they hear of its death. */
static void lose_the_last(void)
{
    sleep(1);
    if (weft_rank(w) == weft_size(w) - 1)
        raise(SIGKILL);
    sleep(1);
}

/* Rank 0 sleeps too, as polling for so long costs much on an emulated processor. */
static void outlast_a_stop(void)
{
    pid_t pid = getpid();
    OK(weft_broadcast(ep, 1, &pid, sizeof pid, NULL));
    OK(weft_barrier(ep, NULL));
    if (weft_rank(w) == 0) {
        MUST(kill(pid, SIGSTOP) == 0);
        while (!is_stopped(pid))
            usleep(1000);
        OK(weft_am_request(ep, 1, ASK, NULL, 0, NULL, 0, 0));
        for (int second = 0; second < STOP_S; second++) {
            sleep(1);
            weft_progress(w);
        }
        MUST(kill(pid, SIGCONT) == 0);
    }
    allow_loss(weft_barrier(ep, NULL));
}

/* A signal says that the requests are on their way, as rank 0 must not enter Weft for that. */
static void leave_requests_unread(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    MUST(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
    pid_t pid = getpid();
    OK(weft_broadcast(ep, 0, &pid, sizeof pid, NULL));
    OK(weft_barrier(ep, NULL));
    if (weft_rank(w) == 0) {
        MUST(sigwaitinfo(&set, NULL) == SIGUSR1);
        OK(weft_peer_drop(w, 1));
        return;
    }
    static const char data[5 * MEDIUM];
    for (int i = 0; i < UNREAD; i++)
        OK(weft_am_request(ep, 0, ASK, NULL, 0, data, sizeof data, 0));
    for (int i = 0; i < 100; i++, usleep(1000))
        OK(weft_progress(w));
    MUST(kill(pid, SIGUSR1) == 0);
}

int main(int argc, char **argv)
{
    MUST(argc >= 2);
    bool computing = strcmp(argv[1], "computing") == 0;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* huge pages would round the memory up */
    long before = private_kib();
    OK(weft_init(&w, NULL));
    MUST(!getenv("FI_OFI_RXM_BUFFER_SIZE"));
    OK(weft_on_peer_lost(w, on_lost, NULL));
    if (computing)
        compute();
    allow_loss(weft_ep_create(w, &ep));
    if (ep) {
        OK(weft_am_register(ep, ASK, on_ask, NULL));
        OK(weft_ep_enable(ep));
        if (computing)
            compute();
        if (strcmp(argv[1], "stranger") == 0)
            lose_the_last();
        ask_all();
    }
    if (argc > 2 && weft_rank(w) == 0)
        MUST(system(argv[2]) == 0); /* NOLINT(cert-env33-c) */
    for (; strcmp(argv[1], "endless") == 0 && !lost; usleep(1000))
        ask_all();
    if (strcmp(argv[1], "stopped") == 0)
        outlast_a_stop();
    if (strcmp(argv[1], "unread") == 0)
        leave_requests_unread();
    if (strcmp(argv[1], "memory") == 0) {
        put_to_all();
        if (weft_rank(w) == 0)
            printf("%ld MiB\n", (private_kib() - before) / 1024);
    }
    allow_loss(weft_finalize(w));
    puts("finished");
    return 0;
}
