#include "test/coll/call.h"

#include <string.h>

#define GUARD 0xA5

/* The map x -> scale * x + shift. Composing them is associative, but not commutative. */
struct affine {
    uint32_t scale;
    uint32_t shift;
    uint32_t total;
};

uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a ^ b * UINT64_C(0x9E3779B97F4A7C15)) * UINT64_C(0xBF58476D1CE4E5B9);
    return (x ^ x >> 29) * UINT64_C(0x94D049BB133111EB) >> 8;
}

static void compose(void *dst, const void *first, const void *second, size_t count, void *user)
{
    (void)user;
    for (size_t at = 0; at < count * sizeof(struct affine); at += sizeof(struct affine)) {
        struct affine a;
        struct affine b;
        memcpy(&a, (const uint8_t *)first + at, sizeof a);
        memcpy(&b, (const uint8_t *)second + at, sizeof b);
        a = (struct affine){a.scale * b.scale, a.shift * b.scale + b.shift, a.total + b.total};
        memcpy((uint8_t *)dst + at, &a, sizeof a);
    }
}

/* The block that one member has for another. Its bytes are odd, so that no scale is ever 0. */
static void fill(const struct call *call, uint8_t *block, size_t size, int from, int to)
{
    uint64_t word = mix(call->seed, (uint64_t)from * MAX_MEMBERS + (uint64_t)to);
    for (size_t at = 0; at < size; at += sizeof word) {
        word = word * UINT64_C(6364136223846793005) + 1;
        uint64_t odd = (word ^ word >> 32) | UINT64_C(0x0101010101010101);
        memcpy(block + at, &odd, size - at < sizeof odd ? size - at : sizeof odd);
    }
}

/* The reduction of the first `members` members' blocks for `to`. */
static void expect_reduced(const struct call *call, uint8_t *result, int members, int to)
{
    uint8_t *next = malloc(call->size + 1);
    MUST(next);
    for (int member = 0; member < members; member++) {
        fill(call, member ? next : result, call->size, member, to);
        if (member && call->ordered)
            compose(result, result, next, call->size / sizeof(struct affine), NULL);
        for (size_t at = 0; member && !call->ordered && at < call->size; at++)
            result[at] += next[at];
    }
    free(next);
}

size_t random_size(uint64_t seed, size_t largest)
{
    size_t limit = largest >> mix(seed, 1) % 20;
    size_t size = (size_t)(mix(seed, 2) % (limit + 1));
    while (mix(seed, 3) % 3 == 0 && (size & (size - 1)))
        size &= size - 1;
    return size;
}

static size_t pair_size(const struct call *call, int from, int to)
{
    bool symmetric = call->seed % 2;
    uint64_t pair = symmetric && from > to ? mix((uint64_t)to, (uint64_t)from + 1)
                                           : mix((uint64_t)from, (uint64_t)to + 1);
    uint64_t seed = mix(call->seed, pair);
    return seed % 3 ? call->size - (size_t)(seed % (call->size / 2 + 1))
                    : random_size(seed, call->size);
}

/* Sets the blocks of one buffer, and returns its size. Only an ALLTOALLV has gaps. */
static size_t lay_out(struct call *call, const struct team *team, int side, int blocks, size_t gap)
{
    size_t end = 0;
    for (int i = 0; i < blocks; i++) {
        size_t size = call->size;
        if (call->kind == ALLTOALLV)
            size = side ? pair_size(call, i, team->self) : pair_size(call, team->self, i);
        else if (call->kind == ALLGATHERV)
            size = pair_size(call, side ? i : team->self, 0);
        call->sizes[side][i] = size;
        call->offsets[side][i] = end + gap;
        end += gap + size;
    }
    return end;
}

static void expect(const struct call *call, const struct team *team, uint8_t *dst, int blocks)
{
    const int self = team->self;
    if (call->kind == BROADCAST || call->kind == SCATTER)
        fill(call, dst, call->size, call->root, call->kind == SCATTER ? self : 0);
    else if (call->kind == SCAN || call->kind == EXSCAN)
        expect_reduced(call, dst, self + (call->kind == SCAN), 0);
    else if (call->kind >= ALLREDUCE && blocks)
        expect_reduced(call, dst, team->count, call->kind == REDUCE_SCATTER ? self : 0);
    else
        for (int i = 0; i < blocks; i++)
            fill(call, dst + call->offsets[1][i], call->sizes[1][i], i,
                 call->kind >= ALLTOALL ? self : 0);
}

weft_status_t call_issue(const struct call *call, const struct team *team, weft_op_t **op)
{
    const void *src = call->src;
    void *dst = call->dst;
    bool gaps = call->has_gaps;
    weft_ep_t *ep = team->ep;
    int root = team->ranks[call->root];
    size_t count = call->ordered ? call->size / sizeof(struct affine) : call->size;
    weft_number_t number = call->number;
    weft_reduce_t reduce = call->reduce;
    switch (call->kind) {
    case BROADCAST:
        return weft_broadcast(ep, root, dst, call->size, op);
    case GATHER:
        return weft_gather(ep, root, src, dst, call->size, op);
    case SCATTER:
        return weft_scatter(ep, root, src, dst, call->size, op);
    case ALLGATHER:
        return weft_allgather(ep, src, dst, call->size, op);
    case ALLGATHERV:
        return weft_allgatherv(ep, src, dst, call->sizes[1], op);
    case ALLTOALL:
        return weft_alltoall(ep, src, dst, call->size, op);
    case ALLTOALLV:
        return weft_alltoallv(ep, src, call->sizes[0], gaps ? call->offsets[0] : NULL, dst,
                              call->sizes[1], gaps ? call->offsets[1] : NULL, op);
    case ALLREDUCE:
        return weft_allreduce(ep, src, dst, count, number, reduce, op);
    case REDUCE:
        return weft_reduce(ep, root, src, dst, count, number, reduce, op);
    case REDUCE_SCATTER:
        return weft_reduce_scatter(ep, src, dst, count, number, reduce, op);
    case SCAN:
        return weft_scan(ep, src, dst, count, number, reduce, op);
    case EXSCAN:
        return weft_exscan(ep, src, dst, count, number, reduce, op);
    default:
        return weft_barrier(ep, op);
    }
}

static int count_blocks(const struct call *call, const struct team *team, int side)
{
    const enum kind kind = call->kind;
    const bool is_root = call->root == team->self;
    if (kind == BARRIER || (side ? !is_root && (kind == GATHER || kind == REDUCE)
                                 : kind == BROADCAST || (!is_root && kind == SCATTER)))
        return 0;
    if (kind == ALLTOALL || kind == ALLTOALLV)
        return team->count;
    return (side ? kind == GATHER || kind == ALLGATHER || kind == ALLGATHERV
                 : kind == SCATTER || kind == REDUCE_SCATTER)
               ? team->count
               : 1;
}

struct team team_of(weft_t *context, weft_ep_t *ep)
{
    struct team team = {.ep = ep};
    OK(weft_reduce_define(context, sizeof(struct affine), 0, compose, NULL, &team.composition));
    OK(weft_ep_members(ep, &team.ranks, &team.count));
    MUST(team.count <= MAX_MEMBERS);
    while (team.ranks[team.self] != weft_rank(context))
        team.self++;
    return team;
}

struct call random_call(const struct team *team, uint64_t seed, size_t largest)
{
    return (struct call){.kind = (enum kind)(mix(seed, 10) % KINDS),
                         .seed = seed,
                         .root = (int)(mix(seed, 11) % (uint64_t)team->count),
                         .size = random_size(seed, largest),
                         .ordered = mix(seed, 12) % 2};
}

void call_prepare(struct call *call, const struct team *team)
{
    const uint64_t own = mix(call->seed, 100 + (uint64_t)team->self);
    call->ordered &= call->kind >= ALLREDUCE;
    call->number = call->ordered ? WEFT_NUMBER_DEFINED : WEFT_NUMBER_UINT8;
    call->reduce = call->ordered ? team->composition : WEFT_REDUCE_SUM;
    call->size -= call->ordered ? call->size % sizeof(struct affine) : 0;
    const size_t gap = call->kind == ALLTOALLV ? own % 3 : 0;
    const int blocks[] = {count_blocks(call, team, 0), count_blocks(call, team, 1)};
    const size_t src_size = lay_out(call, team, 0, blocks[0], gap);
    const size_t dst_size = lay_out(call, team, 1, blocks[1], gap);

    size_t src = 1 + own % 16;
    size_t dst = src + src_size + own % 5;
    call->total = dst + dst_size + 1;
    if (mix(own, 1) % 2 && blocks[0] && blocks[1] && (call->kind != ALLTOALLV || call->seed % 2)) {
        dst = src + (blocks[0] > blocks[1] ? call->offsets[0][team->self] : 0);
        src += blocks[1] > blocks[0] ? call->offsets[1][team->self] : 0;
    }
    MUST((call->memory = malloc(call->total)) && (call->wanted = malloc(call->total)));
    memset(call->memory, GUARD, call->total);
    for (int i = 0; i < blocks[0]; i++)
        fill(call, call->memory + src + call->offsets[0][i], call->sizes[0][i], team->self, i);
    if (call->kind == BROADCAST && call->root == team->self)
        fill(call, call->memory + dst, call->size, team->self, 0);
    memcpy(call->wanted, call->memory, call->total);
    expect(call, team, call->wanted + dst, blocks[1]);
    call->has_gaps = gap;
    call->src = blocks[0] ? call->memory + src : NULL;
    call->dst = blocks[1] ? call->memory + dst : NULL;
}

void call_check(const struct call *call)
{
    if (memcmp(call->memory, call->wanted, call->total) != 0) {
        fprintf(stderr, "kind %d, root %d, size %zu\n", call->kind, call->root, call->size);
        not_so(__FILE__, __LINE__, "the result is right");
    }
}

void call_free(struct call *call)
{
    free(call->memory);
    free(call->wanted);
    call->memory = call->wanted = NULL;
}
