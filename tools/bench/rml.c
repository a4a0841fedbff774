/* Control messages: their latency, and whether other tags' queues slow their matching. */
#include "tools/bench/bench.h"

#define TAG 1
#define CROWD 10000

struct rally {
    const struct bench *b;
    weft_name_t partner;
    weft_bytes_t data;
    uint64_t received;
};

static void serve(const struct rally *rally, uint32_t tag)
{
    weft_buffer_t *buffer;
    BENCH_OK(weft_buffer_create(rally->b->w, &buffer));
    BENCH_OK(weft_dss_pack(buffer, &rally->data, 1, WEFT_TYPE_BYTES));
    BENCH_OK(weft_rml_send(rally->b->w, rally->partner, tag, &buffer, NULL, NULL));
}

/* Every message's length is checked, and the last one's bytes. */
static void on_message(weft_rml_msg_t *msg, void *user)
{
    struct rally *rally = user;
    weft_view_t data;
    BENCH_OK(msg->status);
    BENCH_OK(weft_dss_unpack_view(msg->buffer, &data, NULL, WEFT_TYPE_BYTES));
    if (data.size != rally->data.size)
        tool_fail("a message of %zu bytes arrived with %zu", rally->data.size, data.size);
    bool last = ++rally->received == rally->b->iters;
    if (!last || rally->b->rank != 0)
        serve(rally, TAG);
    if (last)
        bench_verify(data.data, data.size, 0);
}

static uint64_t play(const struct bench *b, int partner)
{
    struct rally rally = {b, weft_rml_name(b->w, partner), {bench_alloc(b->size), b->size}, 0};
    bench_fill(rally.data.data, b->size, 0);
    BENCH_OK(weft_rml_recv(b->w, rally.partner, TAG, WEFT_RML_PERSISTENT, on_message, &rally));
    uint64_t start = weft_now_ns();
    if (b->rank == 0)
        serve(&rally, TAG);
    while (rally.received < b->iters)
        BENCH_OK(weft_wait(b->w, WEFT_FOREVER));
    uint64_t ns = weft_now_ns() - start;
    BENCH_OK(weft_rml_cancel(b->w, rally.partner, TAG));
    free(rally.data.data);
    return ns;
}

static uint64_t latency(const struct bench *b)
{
    return b->rank < 2 ? play(b, 1 - b->rank) : 0;
}

/* A message to oneself makes no system call, so matching is as much of its cost as it can be. */
static uint64_t match(const struct bench *b)
{
    return b->rank == 0 ? play(b, 0) : 0;
}

static uint64_t match_among_messages(const struct bench *b)
{
    const struct rally crowd = {.b = b, .partner = weft_rml_name(b->w, b->rank)};
    for (uint32_t i = 1; i <= CROWD; i++)
        serve(&crowd, TAG + i);
    BENCH_OK(weft_rml_ping(b->w, crowd.partner, WEFT_FOREVER));
    uint64_t ns = match(b);
    for (uint32_t i = 1; i <= CROWD; i++)
        BENCH_OK(weft_rml_recv_wait(b->w, crowd.partner, TAG + i, WEFT_FOREVER, NULL, NULL));
    return ns;
}

static void on_stray(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    tool_fail("a message reached the receive of tag %u", msg->tag);
}

static uint64_t match_among_receives(const struct bench *b)
{
    for (uint32_t i = 1; i <= CROWD; i++)
        BENCH_OK(weft_rml_recv(b->w, WEFT_NAME_ANY, TAG + i, 0, on_stray, NULL));
    uint64_t ns = match(b);
    for (uint32_t i = 1; i <= CROWD; i++)
        BENCH_OK(weft_rml_cancel(b->w, WEFT_NAME_ANY, TAG + i));
    return ns;
}

static const char *served_by(const struct bench *b)
{
    return bench_selected(b, "rml");
}

const struct bench_test bench_rml_latency = {
    .name = "rml-latency",
    .summary = "a control message and its answer: half a round trip",
    .unit = BENCH_HALF_TRIP,
    .ranks = 2,
    .max_size = WEFT_RML_MAX_MESSAGE / 2,
    .run = latency,
    .served_by = served_by,
};

#define MATCH_TEST(name_, summary_, run_)                                                          \
    {                                                                                              \
        .name = (name_), .summary = (summary_), .unit = BENCH_TIME, .ranks = 1, .run = (run_),     \
        .served_by = served_by                                                                     \
    }

const struct bench_test bench_rml_match =
    MATCH_TEST("rml-match", "a control message to oneself", match);
const struct bench_test bench_rml_match_messages =
    MATCH_TEST("rml-match-messages", "the same, with 10,000 messages kept on other tags",
               match_among_messages);
const struct bench_test bench_rml_match_receives = MATCH_TEST(
    "rml-match-receives", "the same, with 10,000 receives on other tags", match_among_receives);
