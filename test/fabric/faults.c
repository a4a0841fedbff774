/*
 * faults SCENE [SEED]: ranks 0 and 1 must carry on, whatever becomes of the others.
 *
 *   stopped  the others stop with transfers outstanding, and later go on
 *   killed   they are killed instead
 *   dropped  they are dropped, and then go on; no get may land after it has failed
 *   random   they die at a moment that SEED picks, while all ranks are busy
 *   released they are killed, and rank 1 begins to release its segment while rank 0 puts to it
 *   burst    nothing happens to them; rank 0 keeps many large puts in flight
 *   vanish   every rank is killed, 0 and 1 too
 */
#include "test/support/process.h"
#include "test/support/rank.h"

#include <weft/weft.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define MAX_RANKS 16
#define BLOCK ((size_t)512 * 1024)
#define MEDIUM 40000
#define WINDOW 24
#define ROUNDS 40
#define UNTOUCHED 0x5A

enum handler {
    PING = 1,
    PONG,
    JUNK,
    DONE
};

static weft_t *w;
static weft_ep_t *ep;
static int rank, size;
static char *segment;
static pid_t pids[MAX_RANKS];
static bool lost[MAX_RANKS];
static int losses;
static uint32_t pings, pongs;
static bool done;
static char source[BLOCK];
static char landing[MAX_RANKS][BLOCK];
static weft_op_t *pending[MAX_RANKS][WINDOW];

#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    OK(weft_wait(w, WEFT_FOREVER))

static void on_ping(weft_msg_t *msg, void *user)
{
    (void)user;
    MUST(msg->args[0] == pings++ && msg->size == MEDIUM);
    MUST(memcmp(msg->data, source, MEDIUM) == 0);
    OK(weft_am_reply(msg, PONG, NULL, 0, NULL, 0, 0));
}

static void on_pong(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    pongs++;
}

static void on_junk(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
}

static void on_done(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    done = true;
}

static void on_lost(weft_t *context, int peer, const char *reason, void *user)
{
    (void)context, (void)user;
    if (rank < 2 && peer < 2)
        not_so(__FILE__, __LINE__, reason);
    MUST(!lost[peer]);
    lost[peer] = true;
    losses++;
}

/* Messages, a put and a get between ranks 0 and 1, all checked. */
static void healthy_round(void)
{
    static uint32_t sent;
    static char back[BLOCK];
    for (int i = 0; i < 4; i++, sent++)
        OK(weft_am_request(ep, 1 - rank, PING, &sent, 1, source, MEDIUM, 0));
    size_t shift = sent % 251;
    OK(weft_put(ep, 1 - rank, BLOCK, source + shift, BLOCK - shift, 0, NULL));
    OK(weft_get(ep, 1 - rank, BLOCK, back, BLOCK - shift, 0, NULL));
    MUST(memcmp(back, source + shift, BLOCK - shift) == 0);
    AWAIT(pongs == sent);
}

/* Starts as much on a peer as it will take. */
static void flood(int peer)
{
    for (int i = 0; i < WINDOW; i++) {
        weft_op_t **op = &pending[peer][i];
        weft_status_t status = i % 2 ? weft_put(ep, peer, 0, source, BLOCK, WEFT_TRY, op)
                                     : weft_get(ep, peer, 0, landing[peer], BLOCK, WEFT_TRY, op);
        MUST(status == WEFT_OK || status == WEFT_ERR_AGAIN || status == WEFT_ERR_PEER_LOST);
        status = weft_am_request(ep, peer, JUNK, NULL, 0, source, MEDIUM, WEFT_TRY);
        MUST(status == WEFT_OK || status == WEFT_ERR_AGAIN || status == WEFT_ERR_PEER_LOST);
    }
}

/* Waits for what flood started, and returns how much of it failed. */
static int settle(int peer)
{
    int failed = 0;
    for (int i = 0; i < WINDOW; i++) {
        weft_status_t status = pending[peer][i] ? weft_op_wait(&pending[peer][i], -1) : WEFT_OK;
        MUST(status == WEFT_OK || status == WEFT_ERR_PEER_LOST);
        failed += status != WEFT_OK;
    }
    return failed;
}

static void stop_and_flood(void)
{
    for (int peer = 2; peer < size; peer++) {
        OK(weft_get(ep, peer, 0, landing[peer], 1, 0, NULL)); /* so that it is connected */
        memset(landing[peer], UNTOUCHED, BLOCK);
        kill(pids[peer], SIGSTOP);
        while (!is_stopped(pids[peer]))
            OK(weft_progress(w));
    }
    for (int peer = 2; peer < size; peer++)
        flood(peer);
}

static void direct(const char *scene)
{
    bool stopped = strcmp(scene, "stopped") == 0;
    bool dropped = strcmp(scene, "dropped") == 0;
    stop_and_flood();
    for (int i = 0; i < ROUNDS / 8; i++)
        healthy_round();
    MUST(losses == 0);

    for (int peer = 2; peer < size; peer++) {
        if (dropped)
            OK(weft_peer_drop(w, peer));
        kill(pids[peer], stopped || dropped ? SIGCONT : SIGKILL);
    }
    for (int peer = 2; peer < size; peer++)
        MUST((settle(peer) == 0) == stopped);
    for (int i = 0; i < ROUNDS; i++)
        healthy_round();
    MUST(losses == (stopped ? 0 : size - 2));
    for (int peer = 2; dropped && peer < size; peer++)
        MUST(landing[peer][0] == UNTOUCHED && landing[peer][BLOCK - 1] == UNTOUCHED);
    for (int peer = 1; peer < size; peer++)
        if (!lost[peer])
            OK(weft_am_request(ep, peer, DONE, NULL, 0, NULL, 0, 0));
}

static void release_early(void)
{
    if (rank == 0) {
        OK(weft_am_request(ep, 1, DONE, NULL, 0, NULL, 0, 0));
        AWAIT(losses == size - 2);
        OK(weft_put(ep, 1, 0, source, BLOCK, 0, NULL));
    } else {
        AWAIT(done);
        done = false;
        for (int peer = 2; peer < size; peer++)
            kill(pids[peer], SIGKILL);
    }
    OK(weft_segment_release(ep));
}

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

static void random_deaths(unsigned seed)
{
    seed = seed * MAX_RANKS + (unsigned)rank;
    if (rank >= 2) {
        signal(SIGALRM, die);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + rand_r(&seed) % 150000},
                  NULL);
        for (int peer = 0;; peer = 1 - peer) {
            flood(peer);
            settle(peer);
        }
    }
    while (losses < size - 2) {
        for (int peer = 2; peer < size; peer++)
            flood(peer);
        healthy_round();
        for (int peer = 2; peer < size; peer++)
            settle(peer);
    }
    for (int i = 0; i < ROUNDS / 8; i++)
        healthy_round();
}

int main(int argc, char **argv)
{
    MUST(argc >= 2);
    for (size_t i = 0; i < BLOCK; i++)
        source[i] = (char)(i * 31 + i / 4099);
    OK(weft_init(&w, NULL));
    rank = weft_rank(w);
    size = weft_size(w);
    MUST(size >= 2 && size <= MAX_RANKS);
    OK(weft_ep_create(w, &ep));
    OK(weft_am_register(ep, PING, on_ping, NULL));
    OK(weft_am_register(ep, PONG, on_pong, NULL));
    OK(weft_am_register(ep, JUNK, on_junk, NULL));
    OK(weft_am_register(ep, DONE, on_done, NULL));
    OK(weft_ep_enable(ep));
    OK(weft_segment_alloc(ep, 2 * BLOCK, (void **)&segment));
    pid_t pid = getpid();
    OK(weft_allgather(ep, &pid, pids, sizeof pid, NULL));
    bool vanishes = strcmp(argv[1], "vanish") == 0;
    OK(weft_on_peer_lost(w, vanishes ? NULL : on_lost, NULL));
    /* A rank that is through this may be lost at once, which can fail it for the others. */
    weft_barrier(ep, NULL);

    if (vanishes) {
        raise(SIGKILL);
    } else if (strcmp(argv[1], "random") == 0) {
        random_deaths(argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 0);
    } else if (strcmp(argv[1], "released") == 0) {
        release_early();
    } else if (strcmp(argv[1], "burst") == 0) {
        for (int i = 0; rank == 0 && i < WINDOW; i++)
            OK(weft_put(ep, 1, 0, source, BLOCK, WEFT_IMPLICIT, NULL));
        OK(weft_flush(ep));
        if (rank == 0)
            healthy_round();
    } else if (rank == 0) {
        direct(argv[1]);
    } else {
        AWAIT(done || lost[0]);
    }
    if (rank < 2) {
        OK(weft_am_request(ep, 1 - rank, DONE, NULL, 0, NULL, 0, 0));
        AWAIT(done);
    }
    weft_on_peer_lost(w, NULL, NULL);
    OK(weft_finalize(w));
    printf("rank %d finished\n", rank);
    return 0;
}
