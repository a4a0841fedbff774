/*
 * All-to-all: directly, by the pairwise exchange of Thakur, Rabenseifner and Gropp ("Optimization
 * of collective communication operations in MPICH", 2005); or in few rounds, by the index algorithm
 * of Bruck and others, whose paper circulant.c names.
 */
#include "framework/coll/algorithm/algorithm.h"

#include <sys/param.h>

#define PART_SIZE ((size_t)4 << 20)

/*
 * A block of this size keeps a link busy by itself, so members meet one at a time. It then arrives
 * when it is awaited, and is still in the cache when it is taken.
 */
#define FILLING_SIZE ((size_t)128 << 10)

struct block {
    weft_spot_t spot;
    size_t size;
};

static struct block src_block(const weft_plan_t *plan, int member)
{
    if (plan->kind == WEFT_COLL_ALLTOALLV)
        return (struct block){plan->src + plan->src_offsets[member], plan->src_sizes[member]};
    return (struct block){plan->src + (size_t)member * plan->size, plan->size};
}

static struct block dst_block(const weft_plan_t *plan, int member)
{
    if (plan->kind == WEFT_COLL_ALLTOALLV)
        return (struct block){plan->dst + plan->dst_offsets[member], plan->dst_sizes[member]};
    return (struct block){plan->dst + (size_t)member * plan->size, plan->size};
}

/*
 * The paper pairs members by exclusive or, which needs a power of two. Otherwise, those whose
 * indices add up to the round are partners. In one round each member is its own.
 */
static int partner_in(const weft_plan_t *plan, int64_t round)
{
    if (is_cube(plan))
        return plan->group.self ^ (int)round;
    return (int)((round - plan->group.self + plan->group.count) % plan->group.count);
}

/*
 * A block goes in parts, since the partner may be working in place. The last part is never full, so
 * that members who disagree on a block's size also disagree on some message's.
 */
static void move_block(const weft_plan_t *plan, message_fn *move, int member, struct block block)
{
    for (size_t at = 0; member != plan->group.self && at <= block.size; at += PART_SIZE)
        move(plan, member, block.spot + at, MIN(block.size - at, PART_SIZE));
}

static void exchange(const weft_plan_t *plan, int at_once)
{
    const int self = plan->group.self;
    for (int64_t first = 0, end; first < plan->group.count; first = end) {
        end = first;
        for (int met = 0; met < at_once && end < plan->group.count; end++)
            met += partner_in(plan, end) != self;
        for (int64_t round = first; round < end; round++)
            move_block(plan, weft_plan_send, partner_in(plan, round),
                       src_block(plan, partner_in(plan, round)));
        if (first == 0)
            weft_plan_copy(plan, dst_block(plan, self).spot, src_block(plan, self).spot,
                           src_block(plan, self).size);
        for (int64_t round = first; round < end; round++)
            move_block(plan, weft_plan_receive, partner_in(plan, round),
                       dst_block(plan, partner_in(plan, round)));
    }
}

static void swap_in_place(const weft_plan_t *plan)
{
    weft_spot_t spare = weft_plan_scratch(plan, PART_SIZE);
    for (int round = 0; round < plan->group.count; round++) {
        int partner = partner_in(plan, round);
        struct block block = dst_block(plan, partner);
        for (size_t at = 0; partner != plan->group.self && at <= block.size; at += PART_SIZE) {
            size_t size = MIN(block.size - at, PART_SIZE);
            weft_plan_copy(plan, spare, block.spot + at, size);
            weft_plan_send(plan, partner, spare, size);
            weft_plan_receive(plan, partner, block.spot + at, size);
            weft_plan_wait(plan);
        }
    }
}

static size_t src_extent(const weft_plan_t *plan)
{
    size_t extent = 0;
    for (int member = 0; member < plan->group.count; member++) {
        struct block block = src_block(plan, member);
        if (block.size)
            extent = MAX(extent, (size_t)(block.spot - plan->src) + block.size);
    }
    return extent;
}

void alltoall_direct(const weft_plan_t *plan, int radix)
{
    weft_plan_t apart = *plan;
    size_t extent = plan->src == plan->dst ? src_extent(plan) : 0;
    if (extent > PART_SIZE) {
        swap_in_place(plan);
        return;
    }
    if (extent) {
        apart.src = weft_plan_scratch(plan, extent);
        for (int member = 0; member < plan->group.count; member++)
            weft_plan_copy(plan, src_block(&apart, member).spot, src_block(plan, member).spot,
                           src_block(plan, member).size);
    }
    exchange(&apart, plan->size < FILLING_SIZE ? radix - 1 : 1);
}

/* Copies the blocks whose index has `bit` set, to or from `packed`. Returns their size. */
static size_t pack(const weft_plan_t *plan, weft_spot_t blocks, int64_t bit, weft_spot_t packed,
                   bool back)
{
    size_t used = 0;
    for (int64_t first = bit; first < plan->group.count; first += 2 * bit) {
        weft_spot_t run = blocks + (size_t)first * plan->size;
        size_t size = (size_t)MIN(bit, plan->group.count - first) * plan->size;
        weft_plan_copy(plan, back ? run : packed + used, back ? packed + used : run, size);
        used += size;
    }
    return used;
}

/*
 * Among a power of two, a round can be an exchange, which also carries the acknowledgement that TCP
 * would send apart. Partners differ in one bit, and swap the blocks that are for the other's side.
 */
static void swap_halves(const weft_plan_t *plan)
{
    const int self = plan->group.self;
    const size_t total = (size_t)plan->group.count * plan->size;
    weft_spot_t out = weft_plan_scratch(plan, total / 2);
    weft_spot_t in = weft_plan_scratch(plan, total / 2);
    weft_plan_copy(plan, plan->dst, plan->src, total);
    for (int bit = 1; bit < plan->group.count; bit *= 2) {
        weft_spot_t blocks = plan->dst - (size_t)(self & bit) * plan->size;
        size_t size = pack(plan, blocks, bit, out, false);
        weft_plan_send(plan, self ^ bit, out, size);
        weft_plan_receive(plan, self ^ bit, in, size);
        pack(plan, blocks, bit, in, true);
        weft_plan_wait(plan);
    }
}

/* Block i has i members to go, and moves on by each bit of i in turn. */
void alltoall_bruck(const weft_plan_t *plan)
{
    if (is_cube(plan)) {
        swap_halves(plan);
        return;
    }
    const size_t total = (size_t)plan->group.count * plan->size;
    const size_t before = (size_t)plan->group.self * plan->size;
    weft_spot_t blocks = weft_plan_scratch(plan, total);
    weft_spot_t out = weft_plan_scratch(plan, total / 2);
    weft_spot_t in = weft_plan_scratch(plan, total / 2);
    weft_plan_copy(plan, blocks, plan->src + before, total - before);
    weft_plan_copy(plan, blocks + total - before, plan->src, before);
    for (int64_t bit = 1; bit < plan->group.count; bit *= 2) {
        size_t size = pack(plan, blocks, bit, out, false);
        weft_plan_send(plan, member_at(plan, bit), out, size);
        weft_plan_receive(plan, member_at(plan, -bit), in, size);
        pack(plan, blocks, bit, in, true);
        weft_plan_wait(plan);
    }
    for (int i = 0; i < plan->group.count; i++)
        weft_plan_copy(plan, dst_block(plan, member_at(plan, -i)).spot,
                       blocks + (size_t)i * plan->size, plan->size);
}
