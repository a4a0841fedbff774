/*
 * A block's bytes follow from the seed, its sender and its receiver, so each member works out its
 * own result. Both buffers lie in one arena, between guards, and the whole arena is compared.
 */
#include "tools/check/coll/call.h"

#include <stdio.h>
#include <string.h>

#define GUARD ((size_t)32)

/* How many blocks a buffer has. */
enum extent {
    NONE,
    ONE,
    EACH
};

static const struct shape {
    const char *name;
    enum extent src;
    enum extent dst;
    bool from_root; /* only the root has a source */
    bool to_root;   /* only the root has a destination */
} shapes[KINDS] = {
    [WEFT_COLL_BARRIER] = {"weft_barrier", .src = NONE, .dst = NONE},
    [WEFT_COLL_BROADCAST] = {"weft_broadcast", .src = ONE, .dst = ONE, .from_root = true},
    [WEFT_COLL_GATHER] = {"weft_gather", .src = ONE, .dst = EACH, .to_root = true},
    [WEFT_COLL_SCATTER] = {"weft_scatter", .src = EACH, .dst = ONE, .from_root = true},
    [WEFT_COLL_ALLGATHER] = {"weft_allgather", .src = ONE, .dst = EACH},
    [WEFT_COLL_ALLGATHERV] = {"weft_allgatherv", .src = ONE, .dst = EACH},
    [WEFT_COLL_ALLTOALL] = {"weft_alltoall", .src = EACH, .dst = EACH},
    [WEFT_COLL_ALLTOALLV] = {"weft_alltoallv", .src = EACH, .dst = EACH},
    [WEFT_COLL_ALLREDUCE] = {"weft_allreduce", .src = ONE, .dst = ONE},
    [WEFT_COLL_REDUCE] = {"weft_reduce", .src = ONE, .dst = ONE, .to_root = true},
    [WEFT_COLL_REDUCE_SCATTER] = {"weft_reduce_scatter", .src = EACH, .dst = ONE},
    [WEFT_COLL_SCAN] = {"weft_scan", .src = ONE, .dst = ONE},
    [WEFT_COLL_EXSCAN] = {"weft_exscan", .src = ONE, .dst = ONE},
};

struct buffer {
    enum extent extent;
    size_t start; /* in the arena */
    size_t size;
    size_t *sizes; /* of its blocks */
    size_t *offsets;
};

struct call {
    const struct team *team;
    struct call_spec spec;
    bool in_place;
    struct buffer src;
    struct buffer dst;
    uint8_t *arena;
    size_t arena_size;
    weft_op_t *op;
};

static void xor_bytes(void *dst, const void *first, const void *second, size_t count, void *user)
{
    (void)user;
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)dst)[i] = ((const uint8_t *)first)[i] ^ ((const uint8_t *)second)[i];
}

static void add_words(void *dst, const void *first, const void *second, size_t count, void *user)
{
    (void)user;
    for (size_t at = 0; at < count * sizeof(uint64_t); at += sizeof(uint64_t)) {
        uint64_t a;
        uint64_t b;
        memcpy(&a, (const char *)first + at, sizeof a);
        memcpy(&b, (const char *)second + at, sizeof b);
        a += b;
        memcpy((char *)dst + at, &a, sizeof a);
    }
}

/* The product of 3 by 3 matrices with ones on the diagonal and zeros below it. */
static void multiply(void *dst, const void *first, const void *second, size_t count, void *user)
{
    (void)user;
    for (size_t at = 0; at < count * MAX_ELEMENT; at += MAX_ELEMENT) {
        uint32_t a[3];
        uint32_t b[3];
        memcpy(a, (const char *)first + at, sizeof a);
        memcpy(b, (const char *)second + at, sizeof b);
        const uint32_t product[3] = {a[0] + b[0], a[1] + b[1], a[2] + b[2] + a[0] * b[1]};
        memcpy((char *)dst + at, product, sizeof product);
    }
}

static const struct arithmetic {
    const char *name;
    weft_reduce_fn *fn;
    size_t element;
    weft_number_t number;
    weft_reduce_t reduce;
} arithmetics[OPERATIONS] = {
    [OPERATION_XOR] = {", by exclusive or", xor_bytes, 1, WEFT_NUMBER_UINT8, WEFT_REDUCE_XOR},
    [OPERATION_SUM] = {", by sum", add_words, 8, WEFT_NUMBER_UINT64, WEFT_REDUCE_SUM},
    [OPERATION_ORDERED] = {", by a function that does not commute", multiply, MAX_ELEMENT,
                           .number = WEFT_NUMBER_DEFINED},
};

struct team team_of(weft_t *w, weft_ep_t *ep)
{
    struct team team = {.w = w, .ep = ep};
    CHECK_OK(weft_ep_members(ep, &team.ranks, &team.count));
    while (team.ranks[team.self] != weft_rank(w))
        team.self++;
    team.seed = (uint64_t)team.count;
    return team;
}

bool call_has_root(weft_coll_kind_t kind)
{
    return shapes[kind].from_root || shapes[kind].to_root;
}

bool call_reduces(weft_coll_kind_t kind)
{
    return kind >= WEFT_COLL_ALLREDUCE;
}

struct call_spec call_draw(struct team *team, weft_coll_kind_t kind, size_t size)
{
    struct call_spec spec = {.kind = kind, .size = size};
    spec.root = (int)(check_random(&team->seed) % (uint64_t)team->count);
    spec.operation = (enum operation)(check_random(&team->seed) % OPERATIONS);
    spec.overlay = (enum overlay)(check_random(&team->seed) % OVERLAYS);
    spec.seed = check_random(&team->seed);
    return spec;
}

static uint64_t pair_seed(const struct call *call, int from, int to)
{
    uint64_t seed = call->spec.seed + ((uint64_t)from << 32 | (unsigned)to);
    return check_random(&seed);
}

/* In a V call a block is empty, or up to the full size. In place, partners must swap equal ones. */
static size_t block_size(const struct call *call, int from, int to)
{
    const struct call_spec *spec = &call->spec;
    if (spec->kind != WEFT_COLL_ALLGATHERV && spec->kind != WEFT_COLL_ALLTOALLV)
        return spec->size;
    if (spec->kind == WEFT_COLL_ALLGATHERV)
        to = 0;
    bool mirrored = spec->kind == WEFT_COLL_ALLTOALLV && spec->overlay != OVERLAY_NONE && to < from;
    return spec->size * (size_t)(pair_seed(call, mirrored ? to : from, mirrored ? from : to) % 4) /
           3;
}

/* Such blocks lie in reverse order, with gaps. */
static bool has_offsets(const struct call *call)
{
    return call->spec.kind == WEFT_COLL_ALLTOALLV && call->spec.seed % 2;
}

static struct buffer lay_out(const struct call *call, enum extent extent, bool is_source)
{
    const int self = call->team->self;
    const int blocks = extent == EACH ? call->team->count : extent == ONE;
    struct buffer buffer = {.extent = extent};
    buffer.sizes = check_alloc(2 * (size_t)blocks * sizeof(size_t));
    buffer.offsets = buffer.sizes + blocks;
    for (int i = 0; i < blocks; i++) {
        int other = has_offsets(call) ? blocks - 1 - i : i;
        buffer.sizes[other] =
            is_source ? block_size(call, self, other) : block_size(call, other, self);
        buffer.offsets[other] = buffer.size + (has_offsets(call) ? 3 : 0);
        buffer.size = buffer.offsets[other] + buffer.sizes[other];
    }
    return buffer;
}

/* Buffers start at any alignment. In place, the smaller is this member's block of the larger. */
static void place_buffers(struct call *call)
{
    struct buffer *outer = call->src.extent > call->dst.extent ? &call->src : &call->dst;
    struct buffer *inner = outer == &call->src ? &call->dst : &call->src;
    outer->start = GUARD + (call->spec.seed % 4 ? 0 : (size_t)call->team->self % 8);
    call->arena_size = outer->start + outer->size + GUARD;
    if (!call->in_place) {
        inner->start = call->arena_size + GUARD - outer->size % GUARD;
        call->arena_size = inner->start + inner->size + GUARD;
    } else {
        inner->start =
            outer->start + (inner->extent == outer->extent ? 0 : outer->offsets[call->team->self]);
    }
}

/* Writes what member `from` has for member `to`. */
static void write_block(const struct call *call, uint8_t *at, int from, int to)
{
    check_fill(at, block_size(call, from, to),
               pair_seed(call, from, shapes[call->spec.kind].src == EACH ? to : 0));
}

static uint8_t *make_arena(const struct call *call)
{
    uint8_t *arena = check_alloc(call->arena_size);
    memset(arena, 0xA0 + call->team->self % 16, call->arena_size);
    const int blocks = call->src.extent == EACH ? call->team->count : call->src.extent == ONE;
    for (int to = 0; to < blocks; to++)
        write_block(call, arena + call->src.start + call->src.offsets[to], call->team->self, to);
    return arena;
}

static struct call *call_create(const struct team *team, struct call_spec spec)
{
    const struct shape *shape = &shapes[spec.kind];
    const bool is_root = spec.root == team->self;
    if (call_reduces(spec.kind))
        spec.size -= spec.size % arithmetics[spec.operation].element;
    struct call *call = check_alloc(sizeof *call);
    *call = (struct call){.team = team, .spec = spec};
    call->src = lay_out(call, is_root || !shape->from_root ? shape->src : NONE, true);
    call->dst = lay_out(call, is_root || !shape->to_root ? shape->dst : NONE, false);
    call->in_place = call->src.extent && call->dst.extent &&
                     (spec.kind == WEFT_COLL_BROADCAST || spec.overlay == OVERLAY_ALL ||
                      (spec.overlay == OVERLAY_SOME && pair_seed(call, team->self, -1) % 2));
    place_buffers(call);
    call->arena = make_arena(call);
    return call;
}

static void call_destroy(struct call *call)
{
    free(call->src.sizes);
    free(call->dst.sizes);
    free(call->arena);
    free(call);
}

static weft_status_t start_reduction(const struct call *call, const void *src, void *dst,
                                     weft_op_t **op)
{
    const struct arithmetic *how = &arithmetics[call->spec.operation];
    const size_t count = call->spec.size / how->element;
    weft_ep_t *ep = call->team->ep;
    weft_reduce_t reduce = how->reduce;
    if (how->number == WEFT_NUMBER_DEFINED)
        CHECK_OK(weft_reduce_define(call->team->w, how->element, 0, how->fn, NULL, &reduce));
    switch (call->spec.kind) {
    case WEFT_COLL_ALLREDUCE:
        return weft_allreduce(ep, src, dst, count, how->number, reduce, op);
    case WEFT_COLL_REDUCE:
        return weft_reduce(ep, call->team->ranks[call->spec.root], src, dst, count, how->number,
                           reduce, op);
    case WEFT_COLL_REDUCE_SCATTER:
        return weft_reduce_scatter(ep, src, dst, count, how->number, reduce, op);
    case WEFT_COLL_SCAN:
        return weft_scan(ep, src, dst, count, how->number, reduce, op);
    default:
        return weft_exscan(ep, src, dst, count, how->number, reduce, op);
    }
}

static weft_status_t start(const struct call *call, weft_op_t **op)
{
    weft_ep_t *ep = call->team->ep;
    const void *src = call->src.extent ? call->arena + call->src.start : NULL;
    void *dst = call->dst.extent ? call->arena + call->dst.start : NULL;
    const int root = call->team->ranks[call->spec.root];
    const size_t size = call->spec.size;
    switch (call->spec.kind) {
    case WEFT_COLL_BARRIER:
        return weft_barrier(ep, op);
    case WEFT_COLL_BROADCAST:
        return weft_broadcast(ep, root, dst, size, op);
    case WEFT_COLL_GATHER:
        return weft_gather(ep, root, src, dst, size, op);
    case WEFT_COLL_SCATTER:
        return weft_scatter(ep, root, src, dst, size, op);
    case WEFT_COLL_ALLGATHER:
        return weft_allgather(ep, src, dst, size, op);
    case WEFT_COLL_ALLGATHERV:
        return weft_allgatherv(ep, src, dst, call->dst.sizes, op);
    case WEFT_COLL_ALLTOALL:
        return weft_alltoall(ep, src, dst, size, op);
    case WEFT_COLL_ALLTOALLV:
        return weft_alltoallv(ep, src, call->src.sizes,
                              has_offsets(call) ? call->src.offsets : NULL, dst, call->dst.sizes,
                              has_offsets(call) ? call->dst.offsets : NULL, op);
    default:
        return start_reduction(call, src, dst, op);
    }
}

static void write_reduction(const struct call *call, uint8_t *dst)
{
    const struct arithmetic *how = &arithmetics[call->spec.operation];
    const int self = call->team->self;
    const int members = call->spec.kind == WEFT_COLL_SCAN     ? self + 1
                        : call->spec.kind == WEFT_COLL_EXSCAN ? self
                                                              : call->team->count;
    uint8_t *operand = check_alloc(call->spec.size);
    for (int from = 0; from < members; from++) {
        write_block(call, from ? operand : dst, from, self);
        if (from)
            how->fn(dst, dst, operand, call->spec.size / how->element, NULL);
    }
    free(operand);
}

static void write_result(const struct call *call, uint8_t *dst)
{
    if (call->dst.extent == EACH)
        for (int from = 0; from < call->team->count; from++)
            write_block(call, dst + call->dst.offsets[from], from, call->team->self);
    else if (call->dst.extent == ONE && call_reduces(call->spec.kind))
        write_reduction(call, dst);
    else if (call->dst.extent == ONE)
        write_block(call, dst, call->spec.root, call->team->self);
}

static _Noreturn void fail(const struct call *call, const char *fault)
{
    const struct call_spec *spec = &call->spec;
    char root[32] = "";
    if (call_has_root(spec->kind))
        snprintf(root, sizeof root, ", with member %d as root", spec->root);
    check_fail("%s of %zu bytes%s%s%s, on member %d of %d: %s", shapes[spec->kind].name, spec->size,
               call_reduces(spec->kind) ? arithmetics[spec->operation].name : "", root,
               call->in_place ? ", in place" : "", call->team->self, call->team->count, fault);
}

static void conclude(struct call *call, weft_status_t status)
{
    if (status)
        fail(call, weft_last_error());
    uint8_t *wanted = make_arena(call);
    write_result(call, wanted + call->dst.start);
    if (memcmp(call->arena, wanted, call->arena_size) != 0) {
        size_t at = 0;
        while (call->arena[at] == wanted[at])
            at++;
        char fault[96] = "a byte outside the destination has changed";
        if (at - call->dst.start < call->dst.size)
            snprintf(fault, sizeof fault, "byte %zu of the destination is 0x%02x, not 0x%02x",
                     at - call->dst.start, call->arena[at], wanted[at]);
        fail(call, fault);
    }
    free(wanted);
    call_destroy(call);
    check_alive();
}

struct call *call_begin(const struct team *team, struct call_spec spec)
{
    struct call *call = call_create(team, spec);
    if (start(call, &call->op))
        fail(call, weft_last_error());
    return call;
}

void call_finish(struct call *call)
{
    conclude(call, weft_op_wait(&call->op, WEFT_FOREVER));
}

void call_check(const struct team *team, struct call_spec spec)
{
    struct call *call = call_create(team, spec);
    conclude(call, start(call, NULL));
}

weft_status_t call_attempt(const struct team *team, struct call_spec spec)
{
    struct call *call = call_create(team, spec);
    weft_status_t status = start(call, NULL);
    call_destroy(call);
    return status;
}
