/* corners NAME: one of two ranks, in an unusual sequence of calls. Most fail by hanging. */
#include "test/conduit/must.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define HANDLER 1
#define LAPS 500
#define BACKLOG 12

static weft_t *w;
static weft_ep_t *ep;
static int peer;
static atomic_uint count;

static void on_count(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    count++;
}

static weft_ep_t *open_endpoint(weft_handler_fn *fn)
{
    weft_ep_t *made;
    OK(weft_ep_create(w, &made));
    OK(weft_am_register(made, HANDLER, fn, NULL));
    OK(weft_ep_enable(made));
    return made;
}

static void poke(weft_ep_t *through, unsigned flags)
{
    OK(weft_am_request(through, peer, HANDLER, NULL, 0, NULL, 0, flags));
}

static void await_count(unsigned wanted)
{
    while (count < wanted)
        OK(weft_wait(w, WEFT_FOREVER));
}

/* With collectives broken, nothing else makes a destroy wait for what the endpoint holds. */
static void destroy_refuses_what_is_held(void)
{
    weft_ep_t *held;
    OK(weft_ep_create(w, &held));
    OK(weft_am_register(held, 0, on_count, NULL));
    char bytes[2] = "";
    MUST(weft_broadcast(held, 0, bytes, (size_t)peer, NULL) == WEFT_ERR_ARGUMENT);
    if (peer) {
        OK(weft_ep_enable(held));
        poke(held, 0);
        poke(ep, 0);
    }
    await_count(1);
    MUST(weft_ep_destroy(held) == WEFT_ERR_ARGUMENT);
}

/* Neither rank is in Weft while it waits here for the other. */
static void meet_at(const char *fifo)
{
    char byte;
    int fd = open(fifo, peer ? O_RDONLY : O_WRONLY);
    MUST(peer ? read(fd, &byte, 1) == 1 : write(fd, "", 1) == 1);
    close(fd);
}

static void wait_sends_what_is_held(void)
{
    if (peer) {
        poke(ep, WEFT_MORE);
        weft_wake(w);
        OK(weft_wait(w, WEFT_FOREVER));
    } else {
        await_count(1);
    }
    meet_at("pipe");
}

/* More than the queue of a 16K ring holds, and less than the ring does. */
static void backlog_fills_the_whole_ring(void)
{
    static const char data[500];
    if (peer)
        poke(ep, 0);
    else
        await_count(1);
    meet_at("pipe");
    for (int i = 0; i < BACKLOG && peer; i++)
        OK(weft_am_request(ep, peer, HANDLER, NULL, 0, data, sizeof data, 0));
    meet_at("second-pipe");
    await_count(peer ? 0 : 1 + BACKLOG);
}

/* No retry could ever succeed where a transfer needs its peer. */
static void trying_needs_a_way_to_complete(void)
{
    void *base;
    uint64_t word = 0;
    OK(weft_segment_alloc(ep, sizeof word, &base));
    OK(weft_put(ep, peer, 0, &word, sizeof word, 0, NULL));
    MUST(weft_put(ep, peer, 0, &word, sizeof word, WEFT_TRY, NULL) == WEFT_ERR_ARGUMENT);
    MUST(weft_get(ep, peer, 0, &word, sizeof word, WEFT_TRY, NULL) == WEFT_ERR_ARGUMENT);
    MUST(weft_atomic(ep, peer, 0, WEFT_ATOMIC_SWAP, 1, 0, NULL, WEFT_TRY, NULL) ==
         WEFT_ERR_ARGUMENT);
    OK(weft_put(ep, peer, 0, &word, sizeof word, WEFT_TRY | WEFT_IMPLICIT, NULL));
}

static void on_reply_wanted(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->is_request)
        OK(weft_am_reply(msg, HANDLER, NULL, 0, NULL, 0, 0));
}

static void every_stall_is_counted(void)
{
    weft_ep_t *echo = open_endpoint(on_reply_wanted);
    for (int lap = 0; lap < 3 && peer; lap++) {
        while (weft_am_request(echo, peer, HANDLER, NULL, 0, NULL, 0, WEFT_TRY) != WEFT_OK)
            OK(weft_wait(w, WEFT_FOREVER));
        while (weft_am_request(echo, peer, HANDLER, NULL, 0, NULL, 0, WEFT_TRY) == WEFT_OK)
            continue;
    }
    weft_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_ep_stats(echo, peer, &stats));
    MUST(stats.stalls == (peer ? 3 : 0));
}

static void on_long_wanted(weft_msg_t *msg, void *user)
{
    static const char data[WEFT_MAX_MEDIUM];
    (void)user;
    if (msg->kind == WEFT_KIND_LONG)
        count++;
    else
        OK(weft_am_request_long(msg->ep, peer, HANDLER, NULL, 0, data, sizeof data, 0, 0, NULL));
}

/* A handler starts the Long after its own rank has flushed. */
static void release_waits_for_handlers(void)
{
    weft_ep_t *asking = open_endpoint(on_long_wanted);
    for (unsigned lap = 1; lap <= 20; lap++) {
        void *base;
        OK(weft_segment_alloc(asking, WEFT_MAX_MEDIUM, &base));
        poke(asking, 0);
        OK(weft_segment_release(asking));
        MUST(count == lap);
    }
}

static void on_echo(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->is_request)
        OK(weft_am_reply(msg, HANDLER, NULL, 0, NULL, 0, 0));
    else
        count++;
}

/* Rank 0's endpoint is left disabled, holding the reply to its request. */
static void hold_a_reply(weft_ep_t *holder)
{
    if (!peer)
        return;
    OK(weft_ep_disable(holder));
    poke(holder, 0);
    OK(weft_flush(holder));
}

static void flush_runs_replies_that_were_held(void)
{
    weft_ep_t *holder = open_endpoint(on_echo);
    hold_a_reply(holder);
    MUST(count == 0);
    OK(weft_ep_enable(holder));
    OK(weft_flush(holder));
    MUST(count == (unsigned)peer);
}

static uint8_t pattern[WEFT_MAX_MEDIUM];
static unsigned refusals;

static void on_refusal(weft_msg_t *msg, void *user)
{
    (void)user;
    MUST(msg->refusal == WEFT_REFUSAL_SEGMENT);
    refusals++;
}

/* A request's argument counts the hops that it makes to itself, before it sends a Long. */
static void on_pattern(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->kind == WEFT_KIND_LONG) {
        MUST(memcmp(msg->data, pattern, sizeof pattern) == 0);
        count++;
    } else if (!msg->nargs) {
        OK(weft_am_reply_long(msg, HANDLER, NULL, 0, pattern, sizeof pattern, 0, 0));
    } else if (msg->args[0]) {
        OK(weft_am_request(msg->ep, !peer, HANDLER, &(uint32_t){msg->args[0] - 1}, 1, NULL, 0, 0));
    } else {
        OK(weft_am_request_long(msg->ep, peer, HANDLER, NULL, 0, pattern, sizeof pattern, 0, 0,
                                NULL));
    }
}

/* Waits until that many Longs have been handled or refused, on both ranks together. */
static void await_outcomes(weft_ep_t *through, uint32_t wanted)
{
    for (uint32_t total = 0; total != wanted;) {
        OK(weft_flush(through));
        total = count + refusals;
        OK(weft_allreduce(ep, &total, &total, 1, WEFT_NUMBER_UINT32, WEFT_REDUCE_SUM, NULL));
    }
}

static void a_long_never_runs_without_its_data(void)
{
    static uint8_t next[sizeof pattern];
    void *base;
    memset(pattern, 0x5A, sizeof pattern);
    weft_ep_t *through = open_endpoint(on_pattern);
    OK(weft_am_register(through, 0, on_refusal, NULL));
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    hold_a_reply(through);
    OK(weft_segment_release(through));
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    OK(weft_ep_enable(through));
    await_outcomes(through, 1);

    for (uint32_t lap = 1; lap <= LAPS; lap++) {
        OK(weft_am_request(through, !peer, HANDLER, &(uint32_t){lap % (peer ? 61 : 7)}, 1, NULL, 0,
                           0));
        OK(weft_segment_release(through));
        memset(next, 0, sizeof next);
        OK(weft_segment_attach(through, next, sizeof next));
        await_outcomes(through, 1 + 2 * lap);
        OK(weft_segment_release(through));
        OK(weft_segment_alloc(through, sizeof pattern, &base));
    }
}

static void on_feed(weft_msg_t *msg, void *user)
{
    (void)user;
    weft_status_t status = weft_put(msg->ep, peer, 0, pattern, sizeof pattern, WEFT_IMPLICIT, NULL);
    MUST(status == WEFT_OK || status == WEFT_ERR_AGAIN);
    count++;
}

/* Rank 1 has rank 0's handler start puts until it is told to stop. */
static void handlers_cannot_prolong_a_flush(void)
{
    static uint8_t memory[sizeof pattern];
    weft_ep_t *fed = open_endpoint(on_feed);
    OK(weft_segment_attach(fed, memory, sizeof memory));
    while (!peer && !count)
        poke(fed, 0);
    if (peer) {
        await_count(LAPS);
        OK(weft_flush(fed));
        poke(ep, 0);
    }
}

static void *poke_past_the_window(void *held)
{
    for (int i = 0; i < LAPS; i++)
        poke(held, 0);
    return NULL;
}

static void a_blocked_request_holds_no_transfer_back(void)
{
    weft_ep_t *held = open_endpoint(on_count);
    if (!peer)
        OK(weft_ep_disable(held));
    OK(weft_barrier(ep, NULL));
    if (!peer) {
        await_count(1);
        OK(weft_ep_enable(held));
        return;
    }
    pthread_t other;
    MUST(pthread_create(&other, NULL, poke_past_the_window, held) == 0);
    for (weft_stats_t stats = {.struct_size = sizeof stats}; !stats.stalls;)
        OK(weft_ep_stats(held, peer, &stats));
    OK(weft_segment_query(held, peer, &(size_t){0}, NULL));
    poke(ep, 0);
    pthread_join(other, NULL);
}

static void finalize_reports_a_put_out_of_range(void)
{
    OK(weft_put(ep, peer, 0, pattern, 1, WEFT_IMPLICIT, NULL));
    MUST(weft_finalize(w) == WEFT_ERR_RANGE);
    w = NULL;
}

static void arm(void)
{
    int timeout_ms;
    while (weft_arm(w, &timeout_ms) != WEFT_OK)
        OK(weft_progress(w));
}

static void *wake_and_progress(void *user)
{
    weft_wake(w);
    OK(weft_wait(w, WEFT_FOREVER));
    OK(weft_progress(w));
    return user;
}

/* Another thread takes the wake-up before the sleeper has looked. */
static void threads_leave_the_descriptor_ready(void)
{
    struct pollfd watch = {.fd = weft_fd(w), .events = POLLIN};
    arm();
    pthread_t other;
    MUST(pthread_create(&other, NULL, wake_and_progress, NULL) == 0);
    pthread_join(other, NULL);
    MUST(poll(&watch, 1, 0) == 1);
}

static void descriptor_shows_the_progress_thread(void)
{
    struct pollfd watch = {.fd = weft_fd(w), .events = POLLIN};
    for (unsigned lap = 1; lap <= LAPS; lap++) {
        poke(ep, 0);
        for (int timeout_ms; count < lap;) {
            if (weft_arm(w, &timeout_ms) == WEFT_OK)
                poll(&watch, 1, timeout_ms);
            OK(weft_progress(w));
        }
    }
}

static const struct {
    const char *name;
    void (*run)(void);
    uint64_t flags;
} corners[] = {
    {"destroy", destroy_refuses_what_is_held, 0},
    {"more", wait_sends_what_is_held, 0},
    {"backlog", backlog_fills_the_whole_ring, 0},
    {"try", trying_needs_a_way_to_complete, 0},
    {"stalls", every_stall_is_counted, 0},
    {"release", release_waits_for_handlers, 0},
    {"held", flush_runs_replies_that_were_held, 0},
    {"stale", a_long_never_runs_without_its_data, 0},
    {"fed", handlers_cannot_prolong_a_flush, 0},
    {"slot", a_blocked_request_holds_no_transfer_back, WEFT_THREAD_SAFE},
    {"range", finalize_reports_a_put_out_of_range, 0},
    {"armed", threads_leave_the_descriptor_ready, WEFT_THREAD_SAFE},
    {"served", descriptor_shows_the_progress_thread, WEFT_PROGRESS_THREAD},
};

int main(int argc, char **argv)
{
    size_t i = 0;
    while (argc == 2 && strcmp(corners[i].name, argv[1]) != 0)
        MUST(++i < sizeof corners / sizeof *corners);
    if (strcmp(corners[i].name, "slot") == 0)
        setenv("WEFT_MCA_conduit_transfers", "1", 1);
    w = join_job(corners[i].flags);
    peer = 1 - weft_rank(w);
    ep = open_endpoint(on_count);
    corners[i].run();
    OK(weft_finalize(w));
    return 0;
}
