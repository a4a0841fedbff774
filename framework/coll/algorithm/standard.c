/* Which algorithm serves each kind of call, for each aim. */
#include "framework/coll/algorithm/algorithm.h"

#define CHAIN_SHARE ((size_t)64 << 10)

/*
 * Recursive doubling, for a power of two. It has the rounds of the circulant algorithm, but each is
 * an exchange of one message, which also carries the acknowledgement that TCP would send apart.
 */
static void allgather_doubling(const weft_plan_t *plan, const struct blocks *blocks)
{
    const int self = plan->group.self;
    weft_plan_copy(plan, block_start(blocks, self), plan->src, block_size(blocks, self));
    for (int have = 1; have < plan->group.count; have *= 2) {
        weft_spot_t own = block_start(blocks, self & -have);
        weft_spot_t theirs = block_start(blocks, (self ^ have) & -have);
        weft_plan_send(plan, self ^ have, own,
                       (size_t)(block_start(blocks, (self & -have) + have) - own));
        weft_plan_receive(plan, self ^ have, theirs,
                          (size_t)(block_start(blocks, ((self ^ have) & -have) + have) - theirs));
    }
}

static void allgather(const weft_plan_t *plan, int radix)
{
    const struct blocks blocks = {
        .base = plan->dst,
        .offsets = plan->kind == WEFT_COLL_ALLGATHERV ? plan->dst_offsets : NULL,
        .size = plan->kind == WEFT_COLL_BARRIER ? 0 : plan->size,
    };
    if (radix == 2 && plan->group.count > 2 && is_cube(plan))
        allgather_doubling(plan, &blocks);
    else
        circulant_allgather(plan, &blocks, plan->src, radix);
}

/* A chain has a stage for each member, and only a call of many pieces keeps those busy. */
static bool fills_chain(const weft_plan_t *plan, int radix)
{
    return plan->group.count <= radix || plan->whole / (size_t)plan->group.count >= CHAIN_SHARE;
}

void weft_plan_standard(const weft_plan_t *plan, weft_coll_aim_t aim, int radix)
{
    const int count = plan->group.count;
    const bool few_rounds = aim == WEFT_COLL_FEW_ROUNDS;
    const bool gathers = few_rounds && plan->size <= MAX_GATHERED / (size_t)count;
    if (radix < 2)
        radix = 2;
    switch (plan->kind) {
    case WEFT_COLL_BARRIER:
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLGATHERV:
        allgather(plan, radix);
        break;
    case WEFT_COLL_BROADCAST:
        few_rounds ? tree_broadcast(plan, radix) : binary_broadcast(plan);
        break;
    case WEFT_COLL_REDUCE:
        few_rounds ? tree_reduce(plan, radix) : binary_reduce(plan);
        break;
    case WEFT_COLL_GATHER:
        tree_gather(plan, gathers ? radix : count);
        break;
    case WEFT_COLL_SCATTER:
        tree_scatter(plan, gathers ? radix : count);
        break;
    case WEFT_COLL_ALLTOALL:
        (gathers && count > radix) ? alltoall_bruck(plan) : alltoall_direct(plan, radix);
        break;
    case WEFT_COLL_ALLTOALLV:
        alltoall_direct(plan, radix);
        break;
    case WEFT_COLL_ALLREDUCE:
        few_rounds ? allreduce_doubling(plan, radix) : allreduce_in_shares(plan, radix);
        break;
    case WEFT_COLL_REDUCE_SCATTER:
        reduce_scatter(plan, radix);
        break;
    case WEFT_COLL_SCAN:
    case WEFT_COLL_EXSCAN:
        few_rounds || !fills_chain(plan, radix) ? scan_doubling(plan) : scan_chain(plan);
        break;
    }
    weft_plan_wait(plan);
}
