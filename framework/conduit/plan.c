/* The collective calls, each of which checks its arguments and writes out its steps. */
#include "framework/conduit/channel.h"
#include "framework/conduit/collective.h"
#include "framework/conduit/peer.h"

#include <stdlib.h>
#include <string.h>

enum shape {
    SHAPE_BARRIER,
    SHAPE_BROADCAST,
    SHAPE_ALLGATHER,
    SHAPE_ALLREDUCE
};

static int around(const struct conduits *all, int64_t distance)
{
    return (int)((all->rank + distance + all->size) % all->size);
}

static weft_status_t create(weft_ep_t *ep, enum shape shape, uint64_t detail, size_t size,
                            weft_op_t *const *op, struct collective **collective)
{
    if (!op && ep->all->loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait: take a handle");
    size_t rounds = 32 - (size_t)__builtin_clz((unsigned)ep->all->size);
    struct collective *made = malloc(sizeof *made + (3 * rounds) * sizeof(struct step));
    if (!made)
        return WEFT_FAIL_MEMORY("a collective");
    *made = (struct collective){.head = {.size = size, .shape = detail << 8 | shape}, .ep = ep};
    *collective = made;
    return WEFT_OK;
}

static void add(struct collective *collective, struct step step)
{
    collective->steps[collective->step_count++] = step;
}

static void add_send(struct collective *collective, int to, const void *src, size_t size)
{
    add(collective, (struct step){.to = to, .from = NOBODY, .src = src, .src_size = size});
}

static void add_receive(struct collective *collective, int from, void *dst, size_t size,
                        bool combine)
{
    add(collective, (struct step){NOBODY, from, NULL, 0, dst, size, combine});
}

/*
 * Dissemination (Hensgen, Finkel and Manber). Every round may cost a wait for a processor, so two
 * go as one where the size is a power of two. Other sizes would hear from some rank twice.
 */
static void plan_barrier(struct collective *collective)
{
    const struct conduits *all = collective->ep->all;
    int64_t reach = 1;
    for (; !(all->size & (all->size - 1)) && 4 * reach <= all->size; reach *= 4) {
        const int64_t distances[] = {reach, -reach, 2 * reach};
        for (int i = 0; i < 3; i++)
            add_send(collective, around(all, -distances[i]), NULL, 0);
        for (int i = 0; i < 3; i++)
            add_receive(collective, around(all, distances[i]), NULL, 0, false);
    }
    for (; reach < all->size; reach *= 2)
        add(collective, (struct step){.to = around(all, -reach), .from = around(all, reach)});
}

weft_status_t weft_barrier(weft_ep_t *ep, weft_op_t **op)
{
    if (!ep)
        return ENDPOINT_MISSING;
    const struct conduits *all = ep->all;
    LOOP_LOCKED(all->loop);
    struct collective *collective;
    weft_status_t status = create(ep, SHAPE_BARRIER, 0, 0, op, &collective);
    if (status)
        return status;
    plan_barrier(collective);
    return collective_start(collective, op);
}

/*
 * A binomial tree. Each rank also reports to its parent, so that a root cannot run ahead and fill
 * the others' memory.
 */
weft_status_t weft_broadcast(weft_ep_t *ep, int root, void *data, size_t size, weft_op_t **op)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if ((size && !data) || size > PTRDIFF_MAX)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there are no %zu bytes at %p", size, data);
    const struct conduits *all = ep->all;
    LOOP_LOCKED(all->loop);
    struct collective *collective;
    weft_status_t status = peer_check_rank(all, root);
    if (!status)
        status = create(ep, SHAPE_BROADCAST, (uint64_t)root, size, op, &collective);
    if (status)
        return status;

    int64_t place = around(all, -root);
    int64_t span = 1;
    while (span < all->size && !(place & span))
        span *= 2;
    if (place)
        add(collective,
            (struct step){around(all, -span), around(all, -span), NULL, 0, data, size, false});
    for (int64_t distance = span / 2; distance; distance /= 2)
        if (place + distance < all->size)
            add_send(collective, around(all, distance), data, size);
    for (int64_t distance = span / 2; distance; distance /= 2)
        if (place + distance < all->size)
            add_receive(collective, around(all, distance), NULL, 0, false);
    return collective_start(collective, op);
}

static void rotate_into_place(const struct collective *collective)
{
    const struct conduits *all = collective->ep->all;
    size_t before = (size_t)all->rank * collective->head.size;
    size_t from_here = (size_t)(all->size - all->rank) * collective->head.size;
    memcpy(collective->result + before, collective->scratch, from_here);
    memcpy(collective->result, collective->scratch + from_here, before);
}

/* Bruck's algorithm: blocks are gathered starting from this rank's own, doubling each round. */
weft_status_t weft_allgather(weft_ep_t *ep, const void *src, void *dst, size_t size, weft_op_t **op)
{
    if (!ep)
        return ENDPOINT_MISSING;
    const struct conduits *all = ep->all;
    if (size && (!src || !dst))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the source or the destination is NULL");
    if (size > PTRDIFF_MAX / (size_t)all->size)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu bytes from each rank cannot fit in memory", size);
    LOOP_LOCKED(all->loop);
    struct collective *collective;
    weft_status_t status = create(ep, SHAPE_ALLGATHER, 0, size, op, &collective);
    if (status)
        return status;
    uint8_t *blocks = collective->scratch = malloc(size * (size_t)all->size + 1);
    if (!blocks) {
        free(collective);
        return WEFT_FAIL_MEMORY("an allgather");
    }
    if (size) {
        memcpy(blocks, src, size);
        collective->result = dst;
        collective->finish = rotate_into_place;
    }
    for (int64_t have = 1; have < all->size; have *= 2) {
        size_t bytes = (size_t)(have < all->size - have ? have : all->size - have) * size;
        add(collective, (struct step){around(all, -have), around(all, have), blocks, bytes,
                                      blocks + (size_t)have * size, bytes, false});
    }
    return collective_start(collective, op);
}

/* Recursive doubling among a power of two of ranks; each of the rest leans on one of those. */
static void plan_allreduce(struct collective *collective, void *data, size_t size)
{
    const struct conduits *all = collective->ep->all;
    int core = 1 << (31 - __builtin_clz((unsigned)all->size));
    if (all->rank >= core) {
        add_send(collective, all->rank - core, data, size);
        add_receive(collective, all->rank - core, data, size, false);
        return;
    }
    bool leaned_on = all->rank < all->size - core;
    if (leaned_on)
        add_receive(collective, all->rank + core, data, size, true);
    for (int bit = 1; bit < core; bit *= 2)
        add(collective,
            (struct step){all->rank ^ bit, all->rank ^ bit, data, size, data, size, true});
    if (leaned_on)
        add_send(collective, all->rank + core, data, size);
}

weft_status_t weft_allreduce(weft_ep_t *ep, const void *src, void *dst, size_t count,
                             weft_number_t number, weft_reduce_t reduce, weft_op_t **op)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if ((unsigned)number > WEFT_NUMBER_DOUBLE || (unsigned)reduce > WEFT_REDUCE_OR)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there is no reduction %d of number type %d",
                         (int)reduce, (int)number);
    if (number == WEFT_NUMBER_DOUBLE && reduce >= WEFT_REDUCE_AND)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "AND and OR are for integers, not doubles");
    if (count && (!src || !dst))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the source or the destination is NULL");
    size_t width = number <= WEFT_NUMBER_UINT32 ? sizeof(uint32_t) : sizeof(uint64_t);
    if (count > PTRDIFF_MAX / width)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu numbers cannot fit in memory", count);
    LOOP_LOCKED(ep->all->loop);
    struct collective *collective;
    weft_status_t status =
        create(ep, SHAPE_ALLREDUCE, (uint64_t)number << 8 | reduce, count * width, op, &collective);
    if (status)
        return status;
    collective->number = number;
    collective->reduce = reduce;
    if (count)
        memmove(dst, src, count * width);
    plan_allreduce(collective, dst, count * width);
    return collective_start(collective, op);
}
