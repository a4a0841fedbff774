/*
 * Active messages between ranks 0 and 1. Each carries its number in its first 8 bytes, if it has
 * that many, and the receiver checks it. A last, untimed message is checked whole.
 */
#include "tools/bench/bench.h"

#include <inttypes.h>
#include <string.h>

#define SEED 1
#define CHATTER 16 /* messages to each peer */

enum handler {
    ECHO = 1,
    ECHOED,
    ANSWER,
    COUNT,
    REPORT,
    VERIFY
};

struct flow {
    size_t size;
    uint64_t received;
    void *data;
};

static inline void stamp(void *data, uint64_t number)
{
    memcpy(data, &number, sizeof number); /* bench_alloc leaves room, whatever the size */
}

static void on_count(weft_msg_t *msg, void *user)
{
    struct flow *flow = user;
    uint64_t due = flow->received++;
    uint64_t number = due;
    if (msg->size >= sizeof number)
        memcpy(&number, msg->data, sizeof number);
    if (number != due || msg->size != flow->size)
        tool_fail("message %" PRIu64 " is missing or damaged", due);
}

static void on_echo(weft_msg_t *msg, void *user)
{
    BENCH_OK(weft_am_reply(msg, ECHOED, NULL, 0, msg->data, msg->size, 0));
    ((struct flow *)user)->received++;
}

/* Bytes in shared memory that nobody reads would never leave the sender's cache. */
static void on_echoed(weft_msg_t *msg, void *user)
{
    on_count(msg, user);
    if (msg->size > sizeof(uint64_t))
        memcpy(((struct flow *)user)->data, msg->data, msg->size);
}

/* Replies with as many bytes of its own. */
static void on_answer(weft_msg_t *msg, void *user)
{
    struct flow *flow = user;
    stamp(flow->data, flow->received);
    BENCH_OK(weft_am_reply(msg, COUNT, NULL, 0, flow->data, msg->size, 0));
    on_count(msg, flow);
}

/* Tells rank 0 how many messages arrived. */
static void on_report(weft_msg_t *msg, void *user)
{
    struct flow *flow = user;
    if (msg->is_request)
        BENCH_OK(weft_am_reply(msg, REPORT, NULL, 0, &flow->received, sizeof flow->received, 0));
    else
        memcpy(&flow->received, msg->data, sizeof flow->received);
}

static void on_verify(weft_msg_t *msg, void *user)
{
    (void)user;
    bench_verify(msg->data, msg->size, SEED);
    if (msg->is_request)
        BENCH_OK(weft_am_reply(msg, VERIFY, NULL, 0, msg->data, msg->size, 0));
}

static inline void await(weft_t *w, const struct flow *flow, uint64_t count)
{
    while (flow->received < count)
        BENCH_OK(weft_wait(w, WEFT_FOREVER));
}

static void ping_pong(const struct bench *b, const struct flow *flow, enum handler handler)
{
    void *data = flow->data;
    for (uint64_t i = 0; i < b->iters; i++) {
        stamp(data, i);
        BENCH_OK(weft_am_request(b->ep, 1, handler, NULL, 0, data, b->size, 0));
        await(b->w, flow, i + 1);
    }
}

static void stream(const struct bench *b, const struct flow *flow, enum handler handler)
{
    void *data = flow->data;
    weft_ep_t *ep = b->ep;
    size_t size = b->size;
    unsigned flags = b->options & BENCH_MORE ? WEFT_MORE : 0;
    for (uint64_t i = 0, iters = b->iters; i < iters; i++) {
        stamp(data, i);
        BENCH_OK(weft_am_request(ep, 1, handler, NULL, 0, data, size, flags));
    }
    BENCH_OK(weft_am_request(ep, 1, REPORT, NULL, 0, NULL, 0, 0));
    BENCH_OK(weft_flush(ep));
    if (flow->received != b->iters)
        tool_fail("%" PRIu64 " of %" PRIu64 " messages arrived", flow->received, b->iters);
}

/* In a larger job, the result should show what peers cost that were active and are now idle. */
static void chatter(const struct bench *b)
{
    for (int i = 0; i < CHATTER * b->ranks; i++)
        BENCH_OK(weft_am_request(b->ep, i % b->ranks, VERIFY, NULL, 0, NULL, 0, 0));
    BENCH_OK(weft_flush(b->ep));
    BENCH_OK(weft_barrier(b->ep, NULL));
}

static uint64_t run(const struct bench *b,
                    void (*send)(const struct bench *, const struct flow *, enum handler),
                    enum handler handler)
{
    void *data = bench_alloc(b->size);
    struct flow flow = {.size = b->size, .data = data};
    BENCH_OK(weft_am_register(b->ep, ECHO, on_echo, &flow));
    BENCH_OK(weft_am_register(b->ep, ECHOED, on_echoed, &flow));
    BENCH_OK(weft_am_register(b->ep, ANSWER, on_answer, &flow));
    BENCH_OK(weft_am_register(b->ep, COUNT, on_count, &flow));
    BENCH_OK(weft_am_register(b->ep, REPORT, on_report, &flow));
    BENCH_OK(weft_am_register(b->ep, VERIFY, on_verify, NULL));
    BENCH_OK(weft_barrier(b->ep, NULL));
    if (b->ranks > 2)
        chatter(b);
    uint64_t ns = 0;
    if (b->rank == 0) {
        uint64_t start = weft_now_ns();
        send(b, &flow, handler);
        ns = weft_now_ns() - start;
        bench_fill(data, b->size, SEED);
        BENCH_OK(weft_am_request(b->ep, 1, VERIFY, NULL, 0, data, b->size, 0));
        BENCH_OK(weft_flush(b->ep));
    } else if (b->rank == 1) {
        await(b->w, &flow, b->iters);
    }
    BENCH_OK(weft_barrier(b->ep, NULL)); /* the handlers need `flow` until here */
    free(data);
    return ns;
}

static uint64_t run_latency(const struct bench *b)
{
    return run(b, ping_pong, ECHO);
}

static uint64_t run_latency_unread(const struct bench *b)
{
    return run(b, ping_pong, ANSWER);
}

static uint64_t run_rate(const struct bench *b)
{
    return run(b, stream, COUNT);
}

const struct bench_test bench_am_latency = {
    .name = "am-latency",
    .summary = "a request and its reply: half the round trip",
    .unit = BENCH_HALF_TRIP,
    .ranks = 2,
    .max_size = WEFT_MAX_MEDIUM,
    .run = run_latency,
};

const struct bench_test bench_am_latency_unread = {
    .name = "am-latency-unread",
    .summary = "the same, where each side reads only the first 8 bytes",
    .unit = BENCH_HALF_TRIP,
    .ranks = 2,
    .max_size = WEFT_MAX_MEDIUM,
    .run = run_latency_unread,
};

const struct bench_test bench_am_rate = {
    .name = "am-rate",
    .summary = "a stream of requests, until the receiver confirms the count",
    .unit = BENCH_RATE,
    .ranks = 2,
    .options = BENCH_MORE,
    .max_size = WEFT_MAX_MEDIUM,
    .run = run_rate,
};
