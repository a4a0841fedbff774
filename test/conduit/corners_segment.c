/* The sequences of `corners` in which a segment goes while something is on its way to it. */
#include "test/conduit/corners.h"

#include <string.h>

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
void release_waits_for_handlers(void)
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

void a_long_never_runs_without_its_data(void)
{
    static uint8_t next[sizeof pattern];
    void *base;
    weft_ep_t *through = open_endpoint(on_pattern);
    OK(weft_am_register(through, 0, on_refusal, NULL));
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    hold_a_reply(through);
    OK(weft_segment_release(through));
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    OK(weft_ep_enable(through));
    await_outcomes(through, 1);
    MUST(count == 0 && !memchr(base, 0x5A, sizeof pattern));
    OK(weft_barrier(ep, NULL));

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

static weft_op_t *late[2];

/* A request's argument counts the hops that it makes to itself, before it writes to the peer. */
static void on_write_wanted(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->args[0]) {
        OK(weft_am_request(msg->ep, !peer, HANDLER, &(uint32_t){msg->args[0] - 1}, 1, NULL, 0, 0));
        return;
    }
    size_t size;
    OK(weft_segment_query(msg->ep, !peer, &size, NULL));
    if (size == sizeof pattern) { /* the allocated segment is still here */
        OK(weft_put(msg->ep, peer, 0, pattern, sizeof pattern, 0, &late[0]));
        OK(weft_atomic(msg->ep, peer, 1, WEFT_ATOMIC_SWAP, 0x5A, 0, NULL, 0, &late[1]));
    }
    count++;
}

void late_transfers_miss_the_next_segment(void)
{
    void *base;
    weft_ep_t *through = open_endpoint(on_write_wanted);
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    for (uint32_t lap = 1; lap <= LAPS; lap++) {
        OK(weft_am_request(through, !peer, HANDLER, &(uint32_t){lap % (peer ? 61 : 7)}, 1, NULL, 0,
                           0));
        OK(weft_segment_release(through));
        static uint8_t next[2 * sizeof pattern];
        OK(weft_segment_attach(through, next, sizeof next));
        while (count < lap)
            OK(weft_progress(w));
        for (int i = 0; i < 2; i++) {
            weft_status_t status = weft_op_wait(&late[i], WEFT_FOREVER);
            MUST(status == WEFT_OK || status == WEFT_ERR_RANGE);
        }
        OK(weft_barrier(ep, NULL));
        MUST(!memchr(next, 0x5A, sizeof next));
        OK(weft_segment_release(through));
        OK(weft_segment_alloc(through, sizeof pattern, &base));
    }
}

static void send_pattern(weft_ep_t *through, int rank)
{
    OK(weft_am_request_long(through, rank, HANDLER, NULL, 0, pattern, sizeof pattern, 0,
                            WEFT_IMPLICIT, NULL));
}

void a_long_is_refused_if_its_memory_has_gone(void)
{
    static uint8_t memory[3][sizeof pattern];
    weft_ep_t *through = open_endpoint(on_pattern);
    OK(weft_am_register(through, 0, on_refusal, NULL));
    OK(weft_segment_attach(through, memory[0], sizeof pattern));

    send_pattern(through, !peer);
    OK(weft_segment_attach(through, memory[0], sizeof memory));
    OK(weft_flush(through));
    MUST(count == 1 && refusals == 0);

    send_pattern(through, !peer);
    OK(weft_segment_attach(through, memory[1], sizeof pattern));
    OK(weft_flush(through));
    MUST(count == 1 && refusals == 1);

    /* With one credit, the header waits for rank 1 to come back. */
    OK(weft_segment_attach(through, memory[2], sizeof pattern));
    OK(weft_barrier(ep, NULL));
    if (peer) {
        while (!memory[2][0])
            OK(weft_progress(w));
        OK(weft_segment_release(through));
        OK(weft_segment_attach(through, memory[0], sizeof pattern));
    } else {
        send_pattern(through, peer);
    }
    meet_at("pipe");
    await_outcomes(through, 5);
    MUST(count == 1);
}

/* With one credit, the header waits for rank 1 to come back. By then the data is in the region. */
void a_long_for_a_region_outlives_the_segment(void)
{
    static uint8_t memory[2][sizeof pattern];
    weft_ep_t *through = open_endpoint(on_pattern);
    weft_region_t region = WEFT_REGION_INIT;
    region.flags = WEFT_REGION_EXISTING | WEFT_REGION_UNMOVED;
    region.address = memory[0];
    region.size = sizeof pattern;
    size_t offset;
    OK(weft_segment_add(through, &region, NULL, &offset));
    if (peer) {
        while (!memory[0][0])
            OK(weft_progress(w));
        OK(weft_segment_attach(through, memory[1], sizeof pattern));
    } else {
        OK(weft_am_request_long(through, peer, HANDLER, NULL, 0, pattern, sizeof pattern, offset,
                                WEFT_IMPLICIT, NULL));
    }
    meet_at("pipe");
    OK(weft_quiesce(through, NULL));
    OK(weft_flush(through));
    MUST(count == (unsigned)peer);
}

/* Ranks leave a release at different times, so a quick one's request can find another still in it.
 */
void answers_reach_what_is_attached_next(void)
{
    static uint8_t next[sizeof pattern];
    void *base;
    weft_ep_t *through = open_endpoint(on_pattern);
    for (unsigned lap = 1; lap <= 100; lap++) {
        OK(weft_segment_alloc(through, sizeof pattern, &base));
        OK(weft_segment_release(through));
        OK(weft_segment_attach(through, next, sizeof next));
        OK(weft_am_request(through, (weft_rank(w) + 1) % weft_size(w), HANDLER, NULL, 0, NULL, 0,
                           0));
        OK(weft_flush(through));
        MUST(count == lap);
        OK(weft_segment_release(through));
    }
}

static void on_displace(weft_msg_t *msg, void *user)
{
    (void)user;
    MUST(weft_segment_attach(msg->ep, pattern, sizeof pattern) == WEFT_ERR_STATE);
    MUST(weft_segment_release(msg->ep) == WEFT_ERR_STATE);
    count++;
}

void an_allocation_cannot_be_displaced(void)
{
    void *base;
    weft_ep_t *through = open_endpoint(on_displace);
    OK(weft_am_request(through, !peer, HANDLER, NULL, 0, NULL, 0, 0));
    OK(weft_segment_alloc(through, sizeof pattern, &base));
    MUST(count == 1);
    meet_at("pipe"); /* or the peer's part could be here already, and the call need not wait */
    OK(weft_am_request(through, !peer, HANDLER, NULL, 0, NULL, 0, 0));
    MUST(weft_segment_alloc(through, sizeof pattern, &base) == WEFT_ERR_EXISTS);
    MUST(count == 2);
    OK(weft_segment_release(through));
}
