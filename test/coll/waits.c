/* What a rank does while it waits in a collective, and what its wait does to others. */
#include "test/coll/member.h"
#include "test/support/process.h"

#include <poll.h>
#include <unistd.h>

#define HANDLER 1

static int requests;

static void on_request(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    requests++;
    mark("served");
}

static struct team serving_team(void)
{
    struct team team = warm_team();
    OK(weft_am_register(team.ep, HANDLER, on_request, NULL));
    OK(weft_ep_enable(team.ep));
    OK(weft_barrier(team.ep, NULL));
    return team;
}

/* Rank 1 joins each call only once rank 0 has slept in it, served a request, and slept again. */
void play_serving(void)
{
    struct team team = serving_team();
    pid_t waiter = getpid();
    OK(weft_broadcast(team.ep, 0, &waiter, sizeof waiter, NULL));
    for (int i = 0; i < 2 * KINDS; i++) {
        struct call call = {(enum kind)(i / 2), .root = i / 2 % 2, .size = i % 2 ? LARGE : SMALL};
        call_prepare(&call, &team);
        if (me == 0)
            mark("calling");
        else
            sleep_until("calling", i + 1);
        for (int sleeps = 0; me == 1 && sleeps < 2; sleeps++) {
            while (process_state(waiter) != 'S')
                weft_wait(w, 1);
            if (sleeps == 0)
                OK(weft_am_request(team.ep, 0, HANDLER, NULL, 0, NULL, 0, 0));
            while (marks("served") <= i)
                weft_wait(w, 1);
        }
        OK(call_issue(&call, &team, NULL));
        MUST(me == 1 || requests == i + 1);
        finish(&call);
    }
}

/* Sleeps whenever Weft allows. No timer of Weft's ends the sleep, so a lost wake-up is a hang. */
static void finish_asleep(struct call *call)
{
    weft_status_t status;
    while ((status = weft_op_wait(&call->op, 0)) == WEFT_ERR_TIMEOUT) {
        int ignored_ms;
        if (weft_arm(w, &ignored_ms) == WEFT_OK)
            MUST(poll(&(struct pollfd){weft_fd(w), POLLIN, 0}, 1, -1) == 1);
        OK(weft_progress(w));
    }
    OK(status);
    finish(call);
}

void play_waking(void)
{
    struct team team = warm_team();
    MUST(weft_fd(w) >= 0);
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct call call = random_call(&team, seed, LARGE);
        OK(start(&call, &team));
        finish_asleep(&call);
    }
}

/* A rank that has finished a call stays outside Weft until all have. */
void play_leaving(void)
{
    MUST(weft_fd(w) >= 0);
    struct team team = cold_team();
    for (int i = 0; i < 2 * KINDS; i++) {
        struct call call = {(enum kind)((i + BROADCAST) % KINDS), .root = (i + 3) % size,
                            .size = i < KINDS ? SMALL : LARGE / 2};
        OK(start(&call, &team));
        finish_asleep(&call);
        mark("left");
        sleep_until("left", (long)(i + 1) * size);
    }
}

/*
 * Rank 1 takes the start of a large block, and pauses. Rank 0 sends all that it can, and then a
 * request, which must run before the rest of the block has come.
 */
void play_overtaking(void)
{
    const size_t block = (size_t)32 << 20;
    struct team team = serving_team();
    uint8_t *data = calloc(2, block);
    MUST(data);
    for (int gathers = 0; gathers < 2; gathers++) {
        weft_op_t *op;
        data[block / 32] = data[block - 1] = me == 0;
        OK(gathers ? weft_gather(team.ep, 1, data + (size_t)me * block, data, block, &op)
                   : weft_broadcast(team.ep, 0, data, block, &op));
        while (me == 1 ? !data[block / 32] : marks("paused") <= gathers)
            OK(weft_progress(w));
        if (me == 1) {
            mark("paused");
            sleep_until("sent", gathers + 1);
            while (requests <= gathers)
                OK(weft_progress(w));
            MUST(!data[block - 1]);
        } else {
            for (int turn = 0; turn < 100; turn++)
                OK(weft_progress(w));
            /* On a full link the request waits for room, so rank 1 must go on first. */
            mark("sent");
            OK(weft_am_request(team.ep, 1, HANDLER, NULL, 0, NULL, 0, 0));
        }
        OK(weft_op_wait(&op, WEFT_FOREVER));
        MUST(data[block - 1]);
    }
    free(data);
}

/*
 * The others stay outside Weft. Root 0 may end a few small broadcasts without them, but not many.
 * Any other root must hear from member 0, or two roots could both succeed.
 */
void play_running_ahead(void)
{
    enum {
        CALLS = 40
    };
    for (int root = 0; root < 2; root++) {
        struct team team = trusting_team();
        struct call calls[CALLS];
        OK(weft_barrier(world, NULL));
        mark("outside");
        sleep_until(me == root ? "outside" : "ahead", me == root ? (root + 1) * size : root + 1);
        for (int i = 0; i < CALLS; i++) {
            calls[i] = (struct call){BROADCAST, (uint64_t)i, .root = root, .size = SMALL};
            OK(start(&calls[i], &team));
        }
        if (me == root) {
            if (root == 0)
                OK(weft_op_wait(&calls[0].op, WEFT_FOREVER));
            MUST(weft_op_wait(&calls[root ? 0 : CALLS - 1].op, 20) == WEFT_ERR_TIMEOUT);
            mark("ahead");
        }
        for (int i = 0; i < CALLS; i++)
            finish(&calls[i]);
    }
}
