/* corners NAME: one of two ranks, or of four for "after", in an unusual sequence of calls. Most
 * fail by hanging. */
#include "test/conduit/corners.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 12

weft_t *w;
weft_ep_t *ep;
int peer;
atomic_uint count;
uint8_t pattern[WEFT_MAX_MEDIUM];

static void on_count(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    count++;
}

weft_ep_t *open_endpoint(weft_handler_fn *fn)
{
    weft_ep_t *made;
    OK(weft_ep_create(w, &made));
    OK(weft_am_register(made, HANDLER, fn, NULL));
    OK(weft_ep_enable(made));
    return made;
}

void poke(weft_ep_t *through, unsigned flags)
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

void meet_at(const char *fifo)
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

static void on_echo(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->is_request)
        OK(weft_am_reply(msg, HANDLER, NULL, 0, NULL, 0, 0));
    else
        count++;
}

void hold_a_reply(weft_ep_t *holder)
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

static weft_ep_t *shared;

/* Leaves held frames to be looked at after every turn, as a stream of large Longs can. */
static void on_stir(weft_msg_t *msg, void *user)
{
    (void)user;
    if (count)
        return;
    OK(weft_ep_enable(shared));
    OK(weft_ep_disable(shared));
    OK(weft_am_request(msg->ep, !peer, HANDLER, NULL, 0, NULL, 0, 0));
}

static void held_requests_cannot_prolong_a_flush(void)
{
    weft_ep_t *stirring = open_endpoint(on_stir);
    shared = open_endpoint(on_count);
    OK(weft_ep_disable(shared));
    OK(weft_am_request(shared, !peer, HANDLER, NULL, 0, NULL, 0, 0));
    OK(weft_am_request(stirring, !peer, HANDLER, NULL, 0, NULL, 0, 0));
    OK(weft_progress(w));
    OK(weft_flush(ep));
    OK(weft_ep_enable(shared));
}

/* Its request to its own rank is held until the first flush has returned. */
static void *flush_second(void *user)
{
    while (!count)
        usleep(1000);
    OK(weft_am_request(shared, 0, HANDLER, NULL, 0, NULL, 0, 0));
    poke(ep, WEFT_MORE);
    OK(weft_flush(shared));
    return user;
}

/* Nothing but a flush sends what WEFT_MORE holds, so rank 1 can tell when each has begun. */
static void a_flush_does_not_wait_for_a_later_one(void)
{
    OK(weft_ep_create(w, &shared));
    OK(weft_am_register(shared, HANDLER, on_count, NULL));
    if (!peer) {
        await_count(1);
        poke(ep, 0);
        await_count(2);
        OK(weft_ep_enable(shared));
        return;
    }
    pthread_t other;
    MUST(pthread_create(&other, NULL, flush_second, NULL) == 0);
    poke(shared, 0);
    poke(ep, WEFT_MORE);
    OK(weft_flush(shared));
    OK(weft_ep_enable(shared));
    pthread_join(other, NULL);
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

static void a_loss_does_not_hide_a_put_out_of_range(void)
{
    weft_ep_t *held;
    OK(weft_ep_create(w, &held));
    OK(weft_barrier(ep, NULL));
    if (peer) {
        poke(held, 0);
        OK(weft_peer_drop(w, peer));
        OK(weft_progress(w));
        OK(weft_put(held, 0, 0, pattern, 1, WEFT_IMPLICIT, NULL));
    }
    meet_at("pipe");
    MUST(weft_finalize(w) == (peer ? WEFT_ERR_RANGE : WEFT_OK));
    w = NULL;
}

/* A chain of callbacks, whose last one sends more requests than there are credits. */
static struct {
    weft_ep_t *endpoints[2];
    bool by_barriers;
    int links;
    int64_t sent;
} chain;

static void extend_chain(weft_status_t status, void *user)
{
    (void)user;
    OK(status);
    if (chain.links-- == 0) {
        for (; chain.sent < 200; chain.sent++)
            poke(ep, 0);
        return;
    }
    weft_ep_t *next = chain.endpoints[chain.links % 2];
    weft_op_t *op = NULL;
    if (chain.by_barriers)
        OK(weft_barrier(next, &op));
    OK(weft_op_then(next, &op, extend_chain, NULL));
}

static void finalize_delivers_what_callbacks_send(void)
{
    for (int round = 0; round < 24; round++) {
        chain.endpoints[0] = ep;
        chain.endpoints[1] = open_endpoint(on_count);
        chain.by_barriers = round % 2;
        chain.links = round / 2;
        chain.sent = 0;
        count = 0;
        OK(weft_barrier(ep, NULL));
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, extend_chain, NULL));
        OK(weft_finalize(w));
        MUST(chain.sent);
        int64_t missing = chain.sent - count;
        w = join_job(0);
        ep = open_endpoint(on_count);
        OK(weft_allreduce(ep, &missing, &missing, 1, WEFT_NUMBER_INT64, WEFT_REDUCE_SUM, NULL));
        MUST(missing == 0);
    }
}

static void keep_status(weft_status_t status, void *kept)
{
    *(weft_status_t *)kept = status;
}

/* The sum takes many rounds of messages. Only rank 0 has a callback, and neither waits. */
static void finalize_finishes_a_collective_for_its_callback(void)
{
    static int64_t numbers[1 << 17];
    for (size_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = (int64_t)i;
    weft_op_t *op;
    weft_status_t result = WEFT_ERR_STATE;
    OK(weft_allreduce(ep, numbers, numbers, COUNT(numbers), WEFT_NUMBER_INT64, WEFT_REDUCE_SUM,
                      &op));
    if (peer)
        OK(weft_op_then(ep, &op, keep_status, &result));
    OK(weft_finalize(w));
    w = NULL;
    for (size_t i = 0; peer && i < COUNT(numbers); i++)
        MUST(result == WEFT_OK && numbers[i] == 2 * (int64_t)i);
}

/* Each rank begins a barrier that the other never does. */
static void finalize_fails_a_collective_that_cannot_finish(void)
{
    weft_ep_t *other = open_endpoint(on_count);
    weft_ep_t *own = peer ? ep : other;
    weft_op_t *op;
    weft_status_t result = WEFT_OK;
    OK(weft_barrier(own, &op));
    OK(weft_op_then(own, &op, keep_status, &result));
    OK(weft_finalize(w));
    w = NULL;
    MUST(result == WEFT_ERR_ARGUMENT);
}

static void meet_again(weft_status_t status, void *left)
{
    OK(status);
    if ((*(int *)left)-- == 0)
        return;
    weft_op_t *op;
    OK(weft_barrier(ep, &op));
    OK(weft_op_then(ep, &op, meet_again, left));
}

/* Rank 1 is away for so long that rank 0 asks why, before the callback has begun its barrier. */
static void finalize_takes_no_slow_chain_for_a_mismatch(void)
{
    int left = 3;
    OK(weft_barrier(ep, NULL));
    OK(weft_barrier(ep, NULL));
    usleep(peer ? 100000 : 0);
    meet_again(WEFT_OK, &left);
    usleep(peer ? 0 : 2000000);
    OK(weft_finalize(w));
    w = NULL;
    MUST(left == -1);
}

static void on_control(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    count += msg->status == WEFT_OK;
}

static void send_control_at_last(weft_status_t status, void *left)
{
    OK(status);
    weft_buffer_t *buffer;
    if ((*(int *)left)-- > 0) {
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, send_control_at_last, left));
        return;
    }
    OK(weft_buffer_create(w, &buffer));
    OK(weft_rml_send(w, weft_rml_name(w, peer), 1, &buffer, NULL, NULL));
}

/* The chains' lengths differ, so that their ends fall in different parts of finalize. */
static void finalize_delivers_a_callbacks_control_message(void)
{
    for (int round = 0; round < 16; round++) {
        int left = round * round * round;
        count = 0;
        OK(weft_rml_recv(w, weft_rml_name(w, peer), 1, 0, on_control, NULL));
        OK(weft_barrier(ep, NULL));
        send_control_at_last(WEFT_OK, &left);
        OK(weft_finalize(w));
        MUST(count == 1);
        w = join_job(0);
        ep = open_endpoint(on_count);
    }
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
    {"next", late_transfers_miss_the_next_segment, 0},
    {"moved", a_long_is_refused_if_its_memory_has_gone, 0},
    {"beside", a_long_for_a_region_outlives_the_segment, 0},
    {"later", a_flush_does_not_wait_for_a_later_one, WEFT_THREAD_SAFE},
    {"hidden", a_loss_does_not_hide_a_put_out_of_range, 0},
    {"stirred", held_requests_cannot_prolong_a_flush, 0},
    {"after", answers_reach_what_is_attached_next, 0},
    {"during", an_allocation_cannot_be_displaced, 0},
    {"fed", handlers_cannot_prolong_a_flush, 0},
    {"slot", a_blocked_request_holds_no_transfer_back, WEFT_THREAD_SAFE},
    {"range", finalize_reports_a_put_out_of_range, 0},
    {"chain", finalize_delivers_what_callbacks_send, 0},
    {"owed", finalize_finishes_a_collective_for_its_callback, 0},
    {"lonely", finalize_fails_a_collective_that_cannot_finish, WEFT_THREAD_SAFE},
    {"slow", finalize_takes_no_slow_chain_for_a_mismatch, 0},
    {"control", finalize_delivers_a_callbacks_control_message, 0},
    {"armed", threads_leave_the_descriptor_ready, WEFT_THREAD_SAFE},
    {"served", descriptor_shows_the_progress_thread, WEFT_PROGRESS_THREAD},
};

int main(int argc, char **argv)
{
    size_t i = 0;
    while (argc == 2 && strcmp(corners[i].name, argv[1]) != 0)
        MUST(++i < COUNT(corners));
    if (strcmp(corners[i].name, "moved") == 0 || strcmp(corners[i].name, "beside") == 0)
        setenv("WEFT_MCA_conduit_credits", "1", 1);
    if (strcmp(corners[i].name, "slot") == 0)
        setenv("WEFT_MCA_conduit_transfers", "1", 1);
    memset(pattern, 0x5A, sizeof pattern);
    w = join_job(corners[i].flags);
    peer = 1 - weft_rank(w);
    ep = open_endpoint(on_count);
    corners[i].run();
    OK(weft_finalize(w));
    return 0;
}
