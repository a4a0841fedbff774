/* The public collectives. Each checks its arguments, and starts a task. */
#include "framework/coll/arithmetic.h"
#include "framework/coll/components.h"
#include "framework/coll/express.h"

#include <sys/param.h>

/* No buffer is larger, so a spot can hold any offset. */
#define MAX_BYTES ((size_t)MIN((uint64_t)PTRDIFF_MAX, SPOT_OF(1) - 1))

_Static_assert((int)CALL_BARRIER == (int)WEFT_COLL_BARRIER &&
                   (int)CALL_EXSCAN == (int)WEFT_COLL_EXSCAN,
               "a kind of call is its own name on the wire");

/* The bytes that a member uses of its two buffers, and where its own block is in the larger. */
struct extents {
    size_t src;
    size_t dst;
    size_t own;
};

ALWAYS_INLINE void describe(struct task *task, weft_coll_kind_t kind, const void *src, void *dst,
                            size_t size)
{
    struct traffic *traffic = &task->run.traffic;
    task->call = (struct call){.kind = kind, .size = size, .src = src, .dst = dst};
    traffic->collective.head = (struct wire_collective){.size = size, .call = (uint16_t)kind};
    traffic->reduction = (struct reduction){.element = 1, .commutative = true};
}

ALWAYS_INLINE bool overlap(const struct call *call, struct extents extents)
{
    return (uintptr_t)call->src - (uintptr_t)call->dst < extents.dst ||
           (uintptr_t)call->dst - (uintptr_t)call->src < extents.src;
}

ALWAYS_INLINE weft_status_t check_buffers(const struct call *call, struct extents extents)
{
    if (UNLIKELY((extents.src && !call->src) || (extents.dst && !call->dst)))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the source or the destination is NULL");
    return WEFT_OK;
}

ALWAYS_INLINE weft_status_t dispatch(weft_ep_t *ep, struct task *task, weft_op_t **op)
{
    const struct coll_plan *plan = op ? NULL : express_plan(ep->team, endpoint_loop(ep), task);
    return LIKELY(plan) ? express_run(ep->team, task, plan) : task_start(ep, task, NULL, 0, op);
}

ALWAYS_INLINE weft_status_t start(weft_ep_t *ep, struct task *task, struct extents extents,
                                  weft_op_t **op)
{
    struct call *call = &task->call;
    weft_status_t status = check_buffers(call, extents);
    if (status)
        return status;
    call->in_place = extents.src && extents.dst && overlap(call, extents);
    if (LIKELY(!call->in_place ||
               (extents.src > extents.dst ? call->dst == call->src + extents.own
                                          : call->src == call->dst + extents.own)))
        return dispatch(ep, task, op);
    if (call->kind == WEFT_COLL_ALLGATHER || call->kind == WEFT_COLL_ALLGATHERV ||
        call->kind == WEFT_COLL_ALLREDUCE)
        return task_start(ep, task, call->dst + extents.own, extents.src, op);
    return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the source and the destination overlap, and %s",
                     extents.src == extents.dst
                         ? "do not start at the same byte"
                         : "the smaller is not this rank's block of the larger");
}

ALWAYS_INLINE size_t bytes_of(enum extent extent, size_t size, size_t total)
{
    return extent == EXTENT_NONE ? 0 : extent == EXTENT_ONE ? size : total;
}

/*
 * Finds the member that is the root. Like all that may call a function, it comes before the task is
 * described. The compiler would otherwise load the task's fields again, which stalls the processor.
 */
ALWAYS_INLINE weft_status_t find_root(const weft_ep_t *ep, int root, int *member)
{
    const struct members *members = ep->members;
    *member = root;
    return LIKELY(!members->ranks && (unsigned)root < (unsigned)members->count)
               ? WEFT_OK
               : members_check(members, endpoint_job(ep), root, member);
}

/* Starts a call whose blocks have one size. The task's kind is a constant. */
ALWAYS_INLINE weft_status_t start_even(weft_ep_t *ep, struct task *task, int root, int root_member,
                                       weft_op_t **op)
{
    const struct members *members = ep->members;
    struct call *call = &task->call;
    const weft_coll_kind_t kind = call->kind;
    call->root = root_member;
    task->run.traffic.collective.head.root = (uint32_t)root;
    bool has_blocks =
        call_src_extent(kind, true) == EXTENT_ALL || call_dst_extent(kind, true) == EXTENT_ALL;
    size_t total;
    if (UNLIKELY(__builtin_mul_overflow(call->size, has_blocks ? members->count : 1, &total) ||
                 total > MAX_BYTES))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu bytes%s cannot fit in memory", call->size,
                         has_blocks ? " for each rank" : "");
    enum extent src = call_src_extent(kind, call->root == members->self);
    enum extent dst = call_dst_extent(kind, call->root == members->self);
    return start(ep, task,
                 (struct extents){bytes_of(src, call->size, total),
                                  bytes_of(dst, call->size, total),
                                  src == dst ? 0 : (size_t)members->self * call->size},
                 op);
}

ALWAYS_INLINE weft_status_t move(weft_ep_t *ep, weft_coll_kind_t kind, bool has_root, int root,
                                 const void *src, void *dst, size_t size, weft_op_t **op)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    int member = 0;
    weft_status_t status = has_root ? find_root(ep, root, &member) : WEFT_OK;
    if (status)
        return status;
    struct task task;
    describe(&task, kind, src, dst, size);
    return start_even(ep, &task, root, member, op);
}

weft_status_t weft_barrier(weft_ep_t *ep, weft_op_t **op)
{
    return move(ep, WEFT_COLL_BARRIER, false, 0, NULL, NULL, 0, op);
}

weft_status_t weft_broadcast(weft_ep_t *ep, int root, void *data, size_t size, weft_op_t **op)
{
    return move(ep, WEFT_COLL_BROADCAST, true, root, NULL, data, size, op);
}

weft_status_t weft_gather(weft_ep_t *ep, int root, const void *src, void *dst, size_t size,
                          weft_op_t **op)
{
    return move(ep, WEFT_COLL_GATHER, true, root, src, dst, size, op);
}

weft_status_t weft_scatter(weft_ep_t *ep, int root, const void *src, void *dst, size_t size,
                           weft_op_t **op)
{
    return move(ep, WEFT_COLL_SCATTER, true, root, src, dst, size, op);
}

weft_status_t weft_allgather(weft_ep_t *ep, const void *src, void *dst, size_t size, weft_op_t **op)
{
    return move(ep, WEFT_COLL_ALLGATHER, false, 0, src, dst, size, op);
}

weft_status_t weft_alltoall(weft_ep_t *ep, const void *src, void *dst, size_t size, weft_op_t **op)
{
    return move(ep, WEFT_COLL_ALLTOALL, false, 0, src, dst, size, op);
}

/* Gives the end of a layout's last byte. */
ALWAYS_INLINE weft_status_t measure(struct layout layout, int count, size_t *extent)
{
    if (UNLIKELY(!layout.sizes))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the list of sizes is NULL");
    *extent = 0;
    for (int i = 0; i < count; i++) {
        size_t offset = layout.offsets ? layout.offsets[i] : *extent;
        if (!layout.sizes[i])
            continue;
        if (UNLIKELY(offset > MAX_BYTES || layout.sizes[i] > MAX_BYTES - offset))
            return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the block of member %d cannot fit in memory", i);
        *extent = MAX(*extent, offset + layout.sizes[i]);
    }
    return WEFT_OK;
}

weft_status_t weft_allgatherv(weft_ep_t *ep, const void *src, void *dst, const size_t *sizes,
                              weft_op_t **op)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    const struct members *members = ep->members;
    const struct layout layout = {sizes, NULL};
    struct extents extents = {0};
    weft_status_t status = measure(layout, members->count, &extents.dst);
    if (status)
        return status;
    uint64_t hash = 0;
    for (int i = 0; i < members->count; i++) {
        extents.own += i < members->self ? sizes[i] : 0;
        hash = (hash ^ hash >> 32 ^ sizes[i]) * UINT64_C(0x9E3779B97F4A7C15) + 1;
    }
    extents.src = sizes[members->self];
    LOOP_LOCKED(endpoint_loop(ep));
    struct task task;
    describe(&task, WEFT_COLL_ALLGATHERV, src, dst, 0);
    task.call.dst_layout = layout;
    task.run.traffic.collective.head.size = hash >> 1;
    return start(ep, &task, extents, op);
}

static bool are_alike(struct layout a, struct layout b, int count)
{
    size_t packed = 0;
    for (int i = 0; i < count; packed += a.sizes[i++])
        if (a.sizes[i] != b.sizes[i] || (a.sizes[i] && (a.offsets ? a.offsets[i] : packed) !=
                                                           (b.offsets ? b.offsets[i] : packed)))
            return false;
    return true;
}

/* Blocks at offsets may lie between each other's, which would take sorting to check. */
ALWAYS_INLINE bool blocks_overlap(const struct call *call, struct extents extents)
{
    return !call->src_layout.offsets && !call->dst_layout.offsets && extents.src && extents.dst &&
           overlap(call, extents);
}

OUT_OF_LINE static weft_status_t start_uneven(weft_ep_t *ep, struct task *task, weft_op_t **op)
{
    const struct members *members = ep->members;
    struct call *call = &task->call;
    struct extents extents = {0};
    weft_status_t status = measure(call->src_layout, members->count, &extents.src);
    if (!status)
        status = measure(call->dst_layout, members->count, &extents.dst);
    if (!status)
        status = check_buffers(call, extents);
    if (status)
        return status;
    // NOLINTBEGIN(clang-analyzer-core.NullDereference): measure has refused a NULL list
    size_t sent = call->src_layout.sizes[members->self];
    size_t received = call->dst_layout.sizes[members->self];
    // NOLINTEND(clang-analyzer-core.NullDereference)
    if (sent != received)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                         "this rank would send itself %zu bytes, and receive %zu", sent, received);
    call->in_place =
        call->src == call->dst && are_alike(call->src_layout, call->dst_layout, members->count);
    if (!call->in_place && blocks_overlap(call, extents))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                         "the source and the destination overlap, and are not the same blocks");
    return dispatch(ep, task, op);
}

/* The extents of an all-to-all whose layouts are those of a cached plan. */
ALWAYS_INLINE struct extents listed_extents(const struct coll_plan *plan, size_t count)
{
    const size_t *lists = CONTAINER_OF(plan, struct cached_plan, plan)->lists;
    return (struct extents){.src = lists[2 * count], .dst = lists[4 * count + 1]};
}

weft_status_t weft_alltoallv(weft_ep_t *ep, const void *src, const size_t *src_sizes,
                             const size_t *src_offsets, void *dst, const size_t *dst_sizes,
                             const size_t *dst_offsets, weft_op_t **op)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    struct task task;
    describe(&task, WEFT_COLL_ALLTOALLV, src, dst, 0);
    task.call.src_layout = (struct layout){src_sizes, src_offsets};
    task.call.dst_layout = (struct layout){dst_sizes, dst_offsets};
    /* Layouts that match a cached plan's have passed their checks, so only the buffers need any. */
    const struct coll_plan *plan = !op && src && dst && src != dst && src_sizes && dst_sizes
                                       ? express_plan(ep->team, endpoint_loop(ep), &task)
                                       : NULL;
    if (LIKELY(plan &&
               !blocks_overlap(&task.call, listed_extents(plan, (size_t)ep->members->count))))
        return express_run(ep->team, &task, plan);
    return start_uneven(ep, &task, op);
}

OUT_OF_LINE static weft_status_t find_defined(const weft_ep_t *ep, weft_number_t number,
                                              weft_reduce_t reduce, const struct reduction **found)
{
    const struct coll *coll = endpoint_job(ep)->w->coll;
    size_t index = (unsigned)reduce - (unsigned)WEFT_REDUCE_FIRST_DEFINED;
    bool is_defined = index < coll->defined_count;
    if (is_defined != (number == WEFT_NUMBER_DEFINED))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_NUMBER_DEFINED goes with a reduction from "
                                            "weft_reduce_define, and with no other");
    if (!is_defined && arithmetic_width(number) && arithmetic_find(WEFT_NUMBER_INT32, reduce))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                         "AND, OR and XOR are for integers, not floats or doubles");
    if (!is_defined)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there is no reduction %d of number type %d",
                         (int)reduce, (int)number);
    *found = &coll->defined[index];
    return WEFT_OK;
}

ALWAYS_INLINE weft_status_t combine(weft_ep_t *ep, weft_coll_kind_t kind, int root, const void *src,
                                    void *dst, size_t count, weft_number_t number,
                                    weft_reduce_t reduce, weft_op_t **op)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    struct reduction reduction = {arithmetic_find(number, reduce), NULL, arithmetic_width(number),
                                  true};
    size_t code = (unsigned)reduce << 8 | (unsigned)number;
    if (!reduction.fn) {
        const struct reduction *defined;
        weft_status_t status = find_defined(ep, number, reduce, &defined);
        if (status)
            return status;
        reduction = *defined;
        code = WIRE_REDUCTION_DEFINED | reduction.element |
               (reduction.commutative ? WIRE_REDUCTION_COMMUTES : 0);
    }
    size_t size;
    if (UNLIKELY(__builtin_mul_overflow(count, reduction.element, &size)))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu numbers cannot fit in memory", count);
    int member = 0;
    weft_status_t status = kind == WEFT_COLL_REDUCE ? find_root(ep, root, &member) : WEFT_OK;
    if (status)
        return status;
    struct task task;
    describe(&task, kind, src, dst, size);
    task.run.traffic.reduction = reduction;
    task.run.traffic.collective.head.reduction = (uint16_t)code;
    return start_even(ep, &task, root, member, op);
}

weft_status_t weft_allreduce(weft_ep_t *ep, const void *src, void *dst, size_t count,
                             weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    return combine(ep, WEFT_COLL_ALLREDUCE, 0, src, dst, count, number, reduce, op);
}

weft_status_t weft_reduce(weft_ep_t *ep, int root, const void *src, void *dst, size_t count,
                          weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    return combine(ep, WEFT_COLL_REDUCE, root, src, dst, count, number, reduce, op);
}

weft_status_t weft_reduce_scatter(weft_ep_t *ep, const void *src, void *dst, size_t count,
                                  weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    return combine(ep, WEFT_COLL_REDUCE_SCATTER, 0, src, dst, count, number, reduce, op);
}

weft_status_t weft_scan(weft_ep_t *ep, const void *src, void *dst, size_t count,
                        weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    return combine(ep, WEFT_COLL_SCAN, 0, src, dst, count, number, reduce, op);
}

weft_status_t weft_exscan(weft_ep_t *ep, const void *src, void *dst, size_t count,
                          weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    return combine(ep, WEFT_COLL_EXSCAN, 0, src, dst, count, number, reduce, op);
}
