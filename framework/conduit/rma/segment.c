#include "framework/conduit/rma/segment.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

struct segment *segment_create(struct receipts *receipts)
{
    struct segment *segment = calloc(1, sizeof *segment);
    if (segment) {
        region_init_attached(&segment->attached, NULL, 0, false);
        segment->first = &segment->attached;
        segment->receipts = receipts;
        list_init(&segment->unreleased);
    }
    return segment;
}

void segment_destroy(struct segment *segment)
{
    if (!segment)
        return;
    assert(!segment->first->present && list_empty(&segment->unreleased));
    free(segment->added);
    free(segment);
}

bool segment_has_added(const weft_ep_t *ep)
{
    for (size_t slot = 1; ep->segment->added && slot < SLOTS; slot++)
        if (ep->segment->added[slot])
            return true;
    return false;
}

weft_status_t segment_check_first(const weft_ep_t *ep, size_t size)
{
    struct region *const *added = ep->segment->added;
    for (size_t slot = 1; added && slot < SLOTS && slot << SLOT_SHIFT < size; slot++)
        if (added[slot])
            return WEFT_FAIL(WEFT_ERR_LIMIT,
                             "a segment of %zu bytes would reach the region at offset %zu", size,
                             added[slot]->start);
    return WEFT_OK;
}

weft_status_t segment_prepare_adding(weft_ep_t *ep)
{
    if (!ep->segment->added && !(ep->segment->added = calloc(SLOTS, sizeof(struct region *))))
        return WEFT_FAIL_MEMORY("the table of regions");
    return WEFT_OK;
}

size_t segment_free_start(const weft_ep_t *ep, uint64_t first_size)
{
    for (size_t slot = 1; slot < SLOTS; slot++)
        if (!ep->segment->added[slot] && slot << SLOT_SHIFT >= first_size)
            return slot << SLOT_SHIFT;
    return 0;
}

void segment_install(weft_ep_t *ep, struct region *region, size_t start)
{
    struct segment *segment = ep->segment;
    assert(start ? !segment->added[start >> SLOT_SHIFT] : !segment->first->present);
    region->serial = ++segment->serials;
    region->start = start;
    *(start ? &segment->added[start >> SLOT_SHIFT] : &segment->first) = region;
}

void segment_uninstall(weft_ep_t *ep, struct region *region)
{
    struct segment *segment = ep->segment;
    assert(list_empty(&region->readers) && region == segment_find(ep, region->start));
    CHANNELS_EACH (channel, ep) {
        channel_unmap(channel);
        region_forget(region, channel->member, channel->peer);
    }
    if (region->start) {
        segment->added[region->start >> SLOT_SHIFT] = NULL;
    } else {
        segment->first = &segment->attached;
        segment->moves++;
    }
}

void segment_attach(weft_ep_t *ep, void *base, size_t size, bool present)
{
    struct segment *segment = ep->segment;
    assert(!segment_is_allocated(ep) && list_empty(&segment->attached.readers));
    struct channel *own = ep->channels[endpoint_job(ep)->rank];
    if (own)
        channel_unmap(own);
    segment->moves += !base || base != segment->attached.base;
    region_init_attached(&segment->attached, base, size, present);
}

weft_status_t segment_range_error(int rank, uint64_t room, uint64_t offset, uint64_t size)
{
    return WEFT_FAIL(
        WEFT_ERR_RANGE,
        "%" PRIu64 " bytes at offset %" PRIu64 " are outside rank %d's %s of %" PRIu64 " bytes",
        size, offset, rank, offset >> SLOT_SHIFT ? "segment or region" : "segment", room);
}

size_t segment_size_at(const struct channel *channel, const struct region *region)
{
    return region->published ? (size_t)region_size_at(region, channel->member) : region->size;
}

static uint8_t *mapped_base(const struct channel *channel, struct region *region)
{
    if (peer_is_self(channel->peer))
        return region->base;
    return region->published ? region_map(region, channel->member, channel->peer) : NULL;
}

weft_status_t segment_locate(struct channel *channel, size_t offset, size_t size,
                             struct place *place)
{
    if (size > SIZE_MAX - offset)
        return WEFT_FAIL(WEFT_ERR_RANGE, "%zu bytes at offset %zu wrap around", size, offset);
    struct region *region = segment_find(channel->ep, offset);
    size_t room = segment_size_at(channel, region);
    bool fits = region_holds(room, offset - region->start, size);
    if (region->published && !fits)
        return segment_range_error(channel->peer->rank, room, offset, size);
    uint8_t *base = fits ? mapped_base(channel, region) : NULL;
    *place = (struct place){region, base ? base + (offset - region->start) : NULL};
    return WEFT_OK;
}

void segment_open_gate(struct channel *channel, struct region *region)
{
    gate_map(&channel->gate, channel->peer, region->start, mapped_base(channel, region),
             segment_size_at(channel, region));
}

bool segment_is_native(const struct channel *channel, const struct region *region, bool put,
                       size_t size)
{
    const struct peer *peer = channel->peer;
    return size >= peer->route.link.min_transfer && !region->releasing &&
           region_key(region, channel->member, peer, &(uint64_t){0}) &&
           (put ? peer->route.transport->ops.put != NULL : peer->route.transport->ops.get != NULL);
}
