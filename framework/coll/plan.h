/* A plan is one member's steps for one piece of a call. Making it takes no I/O. */
#ifndef FRAMEWORK_COLL_PLAN_H
#define FRAMEWORK_COLL_PLAN_H

#include <weft/component/coll.h>

/* The top bits of a spot name its buffer, and the rest are an offset in it. */
enum buffer {
    BUFFER_SRC,
    BUFFER_DST,
    BUFFER_SCRATCH,
    BUFFERS
};

#define SPOT_SHIFT 62
#define SPOT_OF(buffer) ((weft_spot_t)(buffer) << SPOT_SHIFT)
#define SPOT_OFFSET(spot) ((size_t)((spot) & (SPOT_OF(1) - 1)))

enum step_kind {
    STEP_SEND,    /* `from` goes to `member` */
    STEP_WAIT,    /* for the sends so far */
    STEP_RECEIVE, /* the input comes from `member` */
    STEP_LOCAL    /* the input is `from` */
};

/* How a step's input becomes its `to`. */
enum blend {
    BLEND_NONE,
    BLEND_INPUT_FIRST, /* it is reduced with `other`, as the first operand */
    BLEND_INPUT_SECOND
};

struct coll_step {
    enum step_kind kind;
    enum blend blend;
    int member;       /* of the team */
    bool is_optional; /* a receipt that only keeps a sender from running far ahead */
    size_t size;
    weft_spot_t from;
    weft_spot_t to;
    weft_spot_t other;
};

struct coll_plan {
    struct coll_step *steps;
    size_t count;
    size_t scratch_size;
    const weft_component_t *author; /* NULL if every component declined */
};

/* The components that are asked for plans, in falling priority. */
struct planners {
    struct planner {
        const weft_component_t *component;
        weft_coll_ops_t ops;
    } * items;
    size_t count;
};

/* The radix of the standard algorithms, and the size from which they save bytes, by default. */
#define FALLBACK_RADIX 4
#define FALLBACK_LARGE ((size_t)64 << 10)

/*
 * Plans `call`, whose `src` and `dst` have the given extents. Its group must be the team or part of
 * it. Fails for lack of memory, or with WEFT_ERR_COMPONENT for a step that is out of bounds.
 */
weft_status_t plan_make(const struct planners *planners, const weft_plan_t *call, size_t src_extent,
                        size_t dst_extent, struct coll_plan *plan);
void plan_fini(struct coll_plan *plan);

/* The most bytes of a call's `size` that are planned at once. It is a multiple of `element`. */
size_t plan_piece_size(weft_coll_kind_t kind, int members, size_t element);

#endif
