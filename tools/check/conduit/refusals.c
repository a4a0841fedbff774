/* A message that its receiver cannot take comes back, as it was sent, and costs no credit. */
#include "tools/check/conduit/cases.h"

#include <string.h>

#define SEGMENT_SIZE (100 * KIB)
#define REPEATS 5 /* more than the window that these cases allow */

enum {
    KNOWN = 1,
    ASK,
    UNKNOWN = 200
};

static const char *const few_credits[] = {"conduit_credits=2", "conduit_credit_bank=0", NULL};
static uint8_t data[2 * SEGMENT_SIZE];

static const struct bad {
    weft_refusal_t refusal;
    weft_kind_t kind;
    unsigned id;
    unsigned nargs;
    size_t size;
    size_t offset;
} bads[] = {
    {WEFT_REFUSAL_SEGMENT, WEFT_KIND_LONG, KNOWN, 1, 8, 0},
    {WEFT_REFUSAL_SEGMENT, WEFT_KIND_LONG, KNOWN, 16, 60000, 8},
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_SHORT, UNKNOWN, 0, 0, 0},
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_SHORT, WEFT_MAX_HANDLER, 16, 0, 0},
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_MEDIUM, UNKNOWN, 3, 13, 0},
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_MEDIUM, UNKNOWN, 15, WEFT_MAX_MEDIUM, 0},
    {WEFT_REFUSAL_OFFSET, WEFT_KIND_LONG, KNOWN, 2, 8, SEGMENT_SIZE + 1},
    {WEFT_REFUSAL_OFFSET, WEFT_KIND_LONG, KNOWN, 0, 60000, SIZE_MAX / 2},
    {WEFT_REFUSAL_LENGTH, WEFT_KIND_LONG, KNOWN, 5, 8, SEGMENT_SIZE - 7},
    {WEFT_REFUSAL_LENGTH, WEFT_KIND_LONG, KNOWN, 4, 60000, SEGMENT_SIZE - 59999},
    {WEFT_REFUSAL_LENGTH, WEFT_KIND_LONG, KNOWN, 7, SEGMENT_SIZE + 1, 0},
    /* These are within bounds, so their data may land. */
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_LONG, UNKNOWN, 6, 8, 16},
    {WEFT_REFUSAL_HANDLER, WEFT_KIND_LONG, UNKNOWN, 9, 60000, 3},
};

struct returns {
    const struct bad *bad;
    bool requests;
    int refuser;
    unsigned count;
    uint32_t args[WEFT_MAX_ARGS];
};

static void on_return(weft_msg_t *msg, void *user)
{
    struct returns *returns = user;
    const struct bad *bad = returns->bad;
    CHECK(msg->refusal == bad->refusal, "%zu bytes for handler %u came back for '%s', not '%s'",
          bad->size, bad->id, weft_refusal_text(msg->refusal), weft_refusal_text(bad->refusal));
    CHECK_EQUAL(msg->is_request, returns->requests);
    CHECK_EQUAL(msg->source, returns->refuser);
    CHECK_EQUAL(msg->kind, bad->kind);
    CHECK_EQUAL(msg->handler, bad->id);
    CHECK_EQUAL(msg->nargs, bad->nargs);
    CHECK_EQUAL(msg->size, bad->size);
    CHECK_EQUAL(msg->offset, bad->offset);
    CHECK(!msg->data, "a refused message came back with data");
    for (unsigned i = 0; i < bad->nargs; i++)
        CHECK_EQUAL(msg->args[i], returns->args[i]);
    CHECK_STATUS(weft_am_reply(msg, KNOWN, NULL, 0, NULL, 0, 0), WEFT_ERR_STATE);
    returns->count++;
}

static void reply_badly(weft_msg_t *msg, void *user)
{
    const struct returns *returns = user;
    const struct bad *b = returns->bad;
    if (b->kind == WEFT_KIND_LONG)
        CHECK_OK(
            weft_am_reply_long(msg, b->id, returns->args, b->nargs, data, b->size, b->offset, 0));
    else
        CHECK_OK(weft_am_reply(msg, b->id, returns->args, b->nargs, data, b->size, 0));
}

static void request_badly(weft_ep_t *ep, int rank, const struct returns *returns)
{
    const struct bad *b = returns->bad;
    if (!returns->requests)
        poke(ep, rank, ASK);
    else if (b->kind == WEFT_KIND_LONG)
        CHECK_OK(weft_am_request_long(ep, rank, b->id, returns->args, b->nargs, data, b->size,
                                      b->offset, 0, NULL));
    else
        CHECK_OK(weft_am_request(ep, rank, b->id, returns->args, b->nargs, data, b->size, 0));
}

static weft_ep_t *open_returns(weft_t *w, struct returns *returns)
{
    weft_ep_t *ep = open_endpoint(w);
    check_fill(returns->args, sizeof returns->args, 1);
    CHECK_OK(weft_am_register(ep, 0, on_return, returns));
    CHECK_OK(weft_am_register(ep, KNOWN, on_unexpected, NULL));
    CHECK_OK(weft_am_register(ep, ASK, reply_badly, returns));
    CHECK_OK(weft_am_register(ep, UNKNOWN, on_unexpected, NULL));
    CHECK_OK(weft_am_register(ep, UNKNOWN, NULL, NULL));
    return ep;
}

static void refuse_all(const struct check *c, weft_t *w, int distance, bool requests)
{
    static uint8_t memory[2 * SEGMENT_SIZE]; /* the segment, and as much again to stay untouched */
    struct returns returns = {.requests = requests,
                              .refuser = rank_at(c, requests ? distance : -distance)};
    weft_ep_t *ep = open_returns(w, &returns);
    memset(memory, 0, sizeof memory);
    memset(data, 0xEE, sizeof data);
    size_t untouched = 0;
    unsigned sent = 0;
    for (const struct bad *bad = bads; bad < bads + COUNT(bads); bad++) {
        if (!requests && bad->size > WEFT_MAX_MEDIUM)
            continue;
        if (bad->refusal != WEFT_REFUSAL_SEGMENT)
            CHECK_OK(weft_segment_attach(ep, memory, SEGMENT_SIZE));
        if (bad->refusal == WEFT_REFUSAL_HANDLER && bad->kind == WEFT_KIND_LONG)
            untouched = SEGMENT_SIZE;
        returns.bad = bad;
        CHECK_OK(weft_barrier(ep, NULL));
        for (int i = 0; i < REPEATS; i++, sent++)
            request_badly(ep, rank_at(c, distance), &returns);
        CHECK_OK(weft_flush(ep));
        CHECK(!requests || returns.count == sent, "a flush ended before a refusal came back");
        CHECK_AWAIT(w, returns.count >= sent);
        CHECK_OK(weft_barrier(ep, NULL));
        require_zeros(memory + untouched, sizeof memory - untouched, "a refuser's memory");
    }
    weft_stats_t stats = stats_of(ep, WEFT_ALL_RANKS);
    CHECK_EQUAL(stats.refusals_sent, sent);
    CHECK_EQUAL(stats.refusals_received, sent);
    CHECK_OK(weft_ep_destroy(ep));
    CHECK_EQUAL(returns.count, sent);
}

static void refuse_near_and_far(const struct check *c, bool requests)
{
    weft_t *w = open_context(c, 0, few_credits);
    refuse_all(c, w, 1, requests);
    refuse_all(c, w, 0, requests);
    CHECK_OK(weft_finalize(w));
}

void case_refusals(const struct check *c)
{
    refuse_near_and_far(c, true);
}

void case_refused_replies(const struct check *c)
{
    refuse_near_and_far(c, false);
}

void case_refused_held(const struct check *c)
{
    static const struct bad held = {WEFT_REFUSAL_ENDPOINT, WEFT_KIND_MEDIUM, KNOWN, 3, 100, 0};
    for (int finalize = 0; finalize < 2; finalize++) {
        struct returns returns = {.bad = &held, .requests = true, .refuser = 0};
        weft_t *w = open_context(c, 0, few_credits);
        weft_ep_t *ep = open_returns(w, &returns);
        if (c->rank == 0)
            CHECK_OK(weft_ep_disable(ep));
        else
            request_badly(ep, 0, &returns);
        CHECK_OK(finalize ? weft_finalize(w) : weft_ep_destroy(ep));
        CHECK_EQUAL(returns.count, c->rank != 0);
        if (!finalize)
            CHECK_OK(weft_finalize(w));
    }
}

void case_refused_default(const struct check *c)
{
    weft_t *w = open_context(c, 0, NULL);
    weft_ep_t *ep = open_endpoint(w);
    if (c->rank == 0) {
        poke(ep, 1, UNKNOWN);
        CHECK_STATUS(weft_flush(ep), WEFT_ERR_REFUSED);
        CHECK(strstr(weft_last_error(), weft_refusal_text(WEFT_REFUSAL_HANDLER)),
              "the flush does not give the cause: %s", weft_last_error());
        CHECK_OK(weft_flush(ep));
        poke(ep, 1, UNKNOWN);
    }
    CHECK_STATUS(weft_finalize(w), c->rank == 0 ? WEFT_ERR_REFUSED : WEFT_OK);
}
