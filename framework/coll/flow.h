/* A flow is the bytes of one step on their way, by messages (post.h) or over a board (board.h). */
#ifndef FRAMEWORK_COLL_FLOW_H
#define FRAMEWORK_COLL_FLOW_H

#include "framework/coll/plan.h"
#include "framework/coll/stream.h"
#include "framework/conduit/team/schedule.h"

#include <string.h>

struct reduction {
    weft_reduce_fn *fn; /* NULL if the call is no reduction */
    void *user;
    size_t element; /* 1 if the call is no reduction */
    bool commutative;
};

/* What the flows of one collective have in common. */
struct traffic {
    struct collective collective;
    struct reduction reduction;
    ptrdiff_t budget;   /* the bytes that may still be moved before the loop has a turn */
    size_t stream_size; /* from this size, a flow is stored past the cache */

    /* What went wrong. */
    weft_status_t failure;
    int culprit;                   /* the member whose call differs */
    struct wire_collective theirs; /* and that call */
};

enum flow_result {
    FLOW_DONE,
    FLOW_BLOCKED, /* by the other member, or by the budget */
    FLOW_MISMATCH,
    FLOW_FAILED
};

struct outflow {
    struct list node;
    int member;
    const uint8_t *at;
    size_t left;
    enum {
        OUTFLOW_UNBEGUN,
        OUTFLOW_AWAITING, /* for the receiver to ask for the rest, or to read it */
        OUTFLOW_STREAMING,
        OUTFLOW_ENDED
    } state;
    bool behind; /* an earlier flow to the member is unfinished */
    struct sending sending;
};

struct inflow {
    uint8_t *to;
    const uint8_t *other;
    enum blend blend;
    bool begun; /* some part has come */
    size_t size;
    size_t done;
};

static inline size_t inflow_left(const struct inflow *flow)
{
    return flow->size - flow->done;
}

/* How much of `left` goes in one part of at most `limit` bytes. No element is ever divided. */
static inline size_t flow_part(const struct traffic *traffic, size_t left, size_t limit)
{
    return left <= limit ? left : limit - limit % traffic->reduction.element;
}

/* Most small collectives move one word, for which a call of memcpy costs more than the copy. */
static inline void flow_copy(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size)
        memcpy(to, from, size);
}

/* Stores a step's input, which may be in its place already. `size` is not 0. */
static inline void flow_blend(const struct reduction *reduction, enum blend blend, uint8_t *to,
                              const uint8_t *input, const uint8_t *other, size_t size)
{
    if (blend) {
        bool first = blend == BLEND_INPUT_FIRST;
        size_t count = size == reduction->element ? 1 : size / reduction->element;
        reduction->fn(to, first ? input : other, first ? other : input, count, reduction->user);
    } else if (input != to) {
        flow_copy(to, input, size);
    }
}

static inline void inflow_take(struct traffic *traffic, struct inflow *flow, const uint8_t *bytes,
                               size_t size)
{
    if (flow->size >= traffic->stream_size && !flow->blend && bytes != flow->to + flow->done)
        stream_copy(flow->to + flow->done, bytes, size);
    else if (size)
        flow_blend(&traffic->reduction, flow->blend, flow->to + flow->done, bytes,
                   flow->blend ? flow->other + flow->done : NULL, size);
    flow->begun = true;
    flow->done += size;
    traffic->budget -= (ptrdiff_t)size;
}

static inline void outflow_advance(struct traffic *traffic, struct outflow *flow, size_t size)
{
    if (size)
        flow->at += size;
    flow->left -= size;
    traffic->budget -= (ptrdiff_t)size;
}

static inline enum flow_result flow_mismatch(struct traffic *traffic, int member,
                                             const struct wire_collective *theirs)
{
    traffic->culprit = member;
    traffic->theirs = *theirs;
    return FLOW_MISMATCH;
}

#endif
