#include "framework/conduit/rma/access.h"

#include "framework/conduit/rma/atomic.h"

#include <assert.h>
#include <sys/param.h>

#define MAX_IN_PIECES ((size_t)4 << 20)

static weft_status_t locate_data(struct channel *channel, const struct access *access,
                                 struct place *place)
{
    const struct shape *shape = access->shape;
    if (!shape)
        return segment_locate(channel, access->offset, access->size, place);
    if (shape->below > access->offset)
        return WEFT_FAIL(WEFT_ERR_RANGE, "the shape starts %zu bytes before offset 0",
                         shape->below - access->offset);
    weft_status_t status =
        segment_locate(channel, access->offset - shape->below, shape->extent, place);
    if (!status && place->mapped)
        place->mapped += shape->below;
    return status;
}

/* Small blocks go faster packed into messages, as does a small put that a signal must follow. */
static bool suits_native(const struct channel *channel, const struct access *access,
                         const struct region *region)
{
    size_t piece = access->shape ? access->shape->block : access->size;
    bool packs = access->shape || access->type == WIRE_ATOMIC;
    return piece > (packs ? endpoint_job(channel->ep)->config->packed_size : 0) &&
           segment_is_native(channel, region, access->type != WIRE_GET, piece);
}

static enum way choose_way(const struct channel *channel, const struct access *access,
                           const struct plan *plan)
{
    bool direct = access->size ? plan->data.mapped != NULL
                               : !plan->data.region || plan->data.region->published;
    /* No instruction is sure to be atomic on a misaligned word, so only its owner changes it. */
    if (access->type == WIRE_ATOMIC)
        direct = direct && plan->word.mapped &&
                 (atomic_is_aligned(plan->word.mapped, number_width(access->atomic.number)) ||
                  peer_is_self(channel->peer));
    if (direct)
        return WAY_DIRECT;
    return suits_native(channel, access, plan->data.region) ? WAY_NATIVE : WAY_MESSAGE;
}

weft_status_t access_plan(struct channel *channel, const struct access *access, struct plan *plan)
{
    *plan = (struct plan){.way = WAY_MESSAGE};
    if (access->type == WIRE_QUERY)
        return WEFT_OK;
    bool is_atomic = access->type == WIRE_ATOMIC;
    weft_status_t status =
        is_atomic && !access->size ? WEFT_OK : locate_data(channel, access, &plan->data);
    if (!status && is_atomic)
        status = segment_locate(channel, (size_t)access->atomic.offset,
                                number_width(access->atomic.number), &plan->word);
    if (!status)
        plan->way = choose_way(channel, access, plan);
    return status;
}

static uint32_t serial_of(const struct place *place)
{
    return place->region ? place->region->serial : 0;
}

void access_stamp(struct access *access, const struct plan *plan)
{
    access->serial = serial_of(&plan->data);
    access->atomic.segment = serial_of(&plan->word);
}

void access_plan_again(struct channel *channel, const struct access *access, struct plan *plan)
{
    if (access_plan(channel, access, plan) != WEFT_OK || access->serial != serial_of(&plan->data) ||
        access->atomic.segment != serial_of(&plan->word))
        plan->way = WAY_MESSAGE;
}

/*
 * On AMD's processors glibc gives up its quickest copy at the size of the level 2 cache, which
 * costs a sixth. A much larger copy stays whole, so that glibc can choose to bypass the cache.
 */
void access_copy_large(uint8_t *to, const uint8_t *from, size_t size)
{
    bool goes_forward = (uintptr_t)to - (uintptr_t)from >= size;
    size_t piece = goes_forward && size <= MAX_IN_PIECES ? ACCESS_PIECE : size;
    for (size_t at = 0; at < size; at += piece)
        memmove(to + at, from + at, MIN(piece, size - at));
}

static void copy(const struct access *access, struct shape_end to, struct shape_end from)
{
    if (access->shape)
        shape_copy(access->shape, to, from, 0, access->size);
    else if (access->size)
        access_copy((void *)to.base, from.base, access->size);
}

void access_directly(const struct access *access, const struct plan *plan)
{
    assert(plan->way == WAY_DIRECT);
    const struct shape_end local = {access->local, SIDE_LOCAL};
    const struct shape_end remote = {plan->data.mapped, SIDE_REMOTE};
    if (access->type == WIRE_GET) {
        copy(access, local, remote);
        after_load();
        return;
    }
    before_store();
    copy(access, remote, local);
    if (access->type == WIRE_ATOMIC)
        atomic_apply(plan->word.mapped, &access->atomic, access->result);
    else
        after_store(access->flags);
}
