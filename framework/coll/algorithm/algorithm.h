/*
 * The standard algorithms, which see only what a component does. Each keeps the group's order in a
 * reduction, unless it says that it is for commutative ones.
 */
#ifndef FRAMEWORK_COLL_ALGORITHM_ALGORITHM_H
#define FRAMEWORK_COLL_ALGORITHM_ALGORITHM_H

#include <weft/component/coll.h>

/* An algorithm that would need more scratch memory than this gives way to one that needs none. */
#define MAX_GATHERED ((size_t)4 << 20)

/* weft_plan_send, weft_plan_receive or their like. */
typedef void message_fn(const weft_plan_t *plan, int member, weft_spot_t spot, size_t size);

/* The member that is `distance` after this one, around the group. It may be negative. */
static inline int member_at(const weft_plan_t *plan, int64_t distance)
{
    return (int)((plan->group.self + distance + plan->group.count) % plan->group.count);
}

/* Whether the members are a power of two, and so can pair up by the bits of their indices. */
static inline bool is_cube(const weft_plan_t *plan)
{
    return !(plan->group.count & (plan->group.count - 1));
}

/* A buffer that is divided into a block for each member, without gaps. */
struct blocks {
    weft_spot_t base;
    const size_t *offsets; /* one more than the members; or NULL, and the rest apply */
    size_t size;
    size_t longer; /* this many blocks, the first ones, have `extra` more bytes */
    size_t extra;
};

static inline weft_spot_t block_start(const struct blocks *blocks, int64_t member)
{
    size_t index = (size_t)member;
    if (blocks->offsets)
        return blocks->base + blocks->offsets[index];
    return blocks->base + index * blocks->size +
           (index < blocks->longer ? index : blocks->longer) * blocks->extra;
}

static inline size_t block_size(const struct blocks *blocks, int member)
{
    return (size_t)(block_start(blocks, member + 1) - block_start(blocks, member));
}

/* A reduction that grows outwards from this member's own data, and so needs no second buffer. */
struct fold {
    weft_spot_t result;
    weft_spot_t so_far;
    size_t size;
};

/* Takes in a member's data. On each side of this member, nearer ones must come first. */
static inline void fold_in(const weft_plan_t *plan, struct fold *fold, int member)
{
    (member < plan->group.self ? weft_plan_prepend : weft_plan_append)(plan, member, fold->result,
                                                                       fold->so_far, fold->size);
    fold->so_far = fold->result;
}

/* tree.c */
void tree_broadcast(const weft_plan_t *plan, int radix);
void tree_reduce(const weft_plan_t *plan, int radix);
void tree_gather(const weft_plan_t *plan, int radix);
void tree_scatter(const weft_plan_t *plan, int radix);
void binary_broadcast(const weft_plan_t *plan);
void binary_reduce(const weft_plan_t *plan);

/* circulant.c. The allgather takes this member's block from `own`, which may be in its place. */
void circulant_allgather(const weft_plan_t *plan, const struct blocks *blocks, weft_spot_t own,
                         int radix);
/* For commutative reductions. It works in place, and leaves partial results in the other blocks. */
void circulant_reduce_scatter(const weft_plan_t *plan, const struct blocks *blocks, int radix);

/* alltoall.c */
void alltoall_direct(const weft_plan_t *plan, int radix);
void alltoall_bruck(const weft_plan_t *plan);

/* reduction.c */
void allreduce_doubling(const weft_plan_t *plan, int radix);
void allreduce_in_shares(const weft_plan_t *plan, int radix);
void reduce_scatter(const weft_plan_t *plan, int radix);
void scan_doubling(const weft_plan_t *plan);
void scan_chain(const weft_plan_t *plan);

#endif
