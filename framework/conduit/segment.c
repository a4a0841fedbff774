#include "framework/conduit/segment.h"

#include "framework/conduit/ballot.h"
#include "framework/conduit/channel.h"
#include "framework/conduit/collective.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/settle.h"
#include "framework/conduit/split.h"
#include "framework/conduit/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define STILL_ALLOCATING WEFT_FAIL(WEFT_ERR_STATE, "the endpoint's segment is being allocated")

/* What each rank tells the others of an allocated segment. Every transport's key follows. */
struct record {
    uint64_t size;
    uint64_t exposed;
};

static size_t record_size(const struct conduits *all)
{
    return sizeof(struct record) + all->keys_size;
}

static struct record *record_of(const weft_ep_t *ep, int rank)
{
    return (struct record *)(ep->segment.records + (size_t)rank * record_size(ep->all));
}

static const void *key_of(const struct channel *channel)
{
    const weft_ep_t *ep = channel->ep;
    const struct transport *transport = channel->peer->transport;
    if (!ep->segment.records || !transport || transport == &ep->all->self)
        return NULL;
    const struct record *record = record_of(ep, channel->peer->rank);
    bool exposed = record->exposed >> (transport - ep->all->transports) & 1;
    return exposed ? (const uint8_t *)(record + 1) + transport->key_offset : NULL;
}

/* What a handler starts during a release can outlast it, and only messages fail cleanly then. */
const void *segment_key(const struct channel *channel)
{
    return channel->ep->segment.going ? NULL : key_of(channel);
}

static void map(struct channel *channel)
{
    const weft_ep_t *ep = channel->ep;
    const struct peer *peer = channel->peer;
    const void *key = key_of(channel);
    void *base;
    channel->map_tried = true;
    if (peer->rank == ep->all->rank) {
        channel->mapped = ep->segment.base;
        channel->mapped_size = ep->segment.size;
    } else if (key && peer->transport->ops.map && !peer->loss) {
        size_t size = record_of(ep, peer->rank)->size;
        if (peer->transport->ops.map(peer->link.link, key, size, &base) != WEFT_OK) {
            weft_log(peer->transport->conduit.component, 1, "rank %d's segment is not mapped: %s",
                     peer->rank, weft_last_error());
            return;
        }
        channel->mapped = base;
        channel->mapped_size = size;
        channel->mapper = peer->transport;
    }
}

static void unmap(struct channel *channel)
{
    const struct transport *mapper = channel->mapper;
    if (mapper && mapper->ops.unmap)
        mapper->ops.unmap(mapper->self, channel->mapped,
                          record_of(channel->ep, channel->peer->rank)->size);
    channel->mapper = NULL;
    channel->mapped = NULL;
    channel->mapped_size = 0;
    channel->map_tried = false;
}

static void unmap_all(weft_ep_t *ep)
{
    LIST_EACH (node, &ep->channel_list)
        unmap(CONTAINER_OF(node, struct channel, ep_node));
}

weft_status_t segment_range_error(int rank, uint64_t segment_size, uint64_t offset, uint64_t size)
{
    return WEFT_FAIL(WEFT_ERR_RANGE,
                     "%" PRIu64 " bytes at offset %" PRIu64
                     " are outside rank %d's segment of %" PRIu64 " bytes",
                     size, offset, rank, segment_size);
}

weft_status_t segment_prepare(struct channel *channel, size_t offset, size_t size)
{
    const weft_ep_t *ep = channel->ep;
    int rank = channel->peer->rank;
    if (size > SIZE_MAX - offset)
        return WEFT_FAIL(WEFT_ERR_RANGE, "%zu bytes at offset %zu wrap around", size, offset);
    if (ep->segment.records && !segment_holds(record_of(ep, rank)->size, offset, size))
        return segment_range_error(rank, record_of(ep, rank)->size, offset, size);
    if (!channel->map_tried)
        map(channel);
    return WEFT_OK;
}

/* Frees what allocate made. No channel may be using it. */
static void deallocate(const struct conduits *all, struct segment *segment)
{
    for (unsigned i = 0; i < all->transport_count; i++) {
        const struct transport *transport = &all->transports[i];
        if (segment->exposed >> i & 1 && transport->ops.conceal)
            transport->ops.conceal(transport->self, segment->regions[i]);
    }
    if (segment->base)
        munmap(segment->base, segment->size);
    if (segment->fd >= 0)
        close(segment->fd);
    free(segment->records);
}

struct retired {
    struct list node;
    struct segment segment;
};

/*
 * After a loss, ranks cannot agree that a segment is out of use. A fabric breaks the connection of
 * one that still writes to it, so it stays exposed until finalize.
 */
static void retire(struct conduits *all, struct segment *segment)
{
    struct retired *retired = all->lost_rank == NOBODY ? NULL : malloc(sizeof *retired);
    if (!retired) {
        deallocate(all, segment);
        return;
    }
    retired->segment = *segment;
    list_append(&all->retired, &retired->node);
}

void segment_free_retired(struct conduits *all)
{
    for (struct list *node; (node = list_pop(&all->retired));) {
        deallocate(all, &CONTAINER_OF(node, struct retired, node)->segment);
        free(node);
    }
}

/* Longs whose data is in the segment will be refused, unless the next starts where it did. */
static weft_status_t segment_free(weft_ep_t *ep, const void *next_base)
{
    weft_status_t status = outbox_stop_serving(ep->all, &ep->segment);
    if (status)
        return status;
    unmap_all(ep);
    if (!next_base || next_base != ep->segment.base) {
        ep->vacated++;
        LIST_EACH (node, &ep->channel_list)
            split_void(CONTAINER_OF(node, struct channel, ep_node));
    }
    if (ep->segment.records)
        retire(ep->all, &ep->segment);
    ep->segment = (struct segment){0};
    return WEFT_OK;
}

void segment_destroy(weft_ep_t *ep)
{
    if (segment_free(ep, NULL) == WEFT_OK)
        return;
    LIST_EACH (node, &ep->channel_list) {
        struct peer *peer = CONTAINER_OF(node, struct channel, ep_node)->peer;
        if (!list_empty(&peer->outbox[WEFT_FRAME_DATA])) {
            peer_drop(peer, "there was no memory to finish its get");
            outbox_purge(peer, WEFT_ERR_NO_MEMORY);
        }
    }
    segment_free(ep, NULL);
}

static void expose(const struct conduits *all, struct segment *segment, uint8_t *keys)
{
    for (unsigned i = 0; i < all->transport_count; i++) {
        const struct transport *transport = &all->transports[i];
        if (!transport->open || !transport->ops.expose)
            continue;
        if (transport->ops.expose(transport->self, segment->base, segment->size, segment->fd,
                                  keys + transport->key_offset, &segment->regions[i]) == WEFT_OK)
            segment->exposed |= 1U << i;
        else
            context_warn(all->w, WEFT_ERR_SYSTEM, "%s will reach the segment by messages: %s",
                         weft_component_name(transport->conduit.component), weft_last_error());
    }
}

/* This rank's part of weft_segment_alloc, with its record in place among the others. */
static weft_status_t allocate(const struct conduits *all, size_t size, struct segment *segment)
{
    segment->records = calloc((size_t)all->size, record_size(all));
    if (!segment->records)
        return WEFT_FAIL_MEMORY("the table of segments");
    if (!size)
        return WEFT_OK;
    void *base;
    if (weft_shared_memory_create("weft-segment", size, &segment->fd, &base) != WEFT_OK) {
        base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED) {
            weft_error_system("cannot allocate a segment of %zu bytes", size);
            return WEFT_ERR_NO_MEMORY;
        }
    }
    segment->base = base;
    segment->size = size;
    struct record *mine =
        (struct record *)(segment->records + (size_t)all->rank * record_size(all));
    expose(all, segment, (uint8_t *)(mine + 1));
    *mine = (struct record){size, segment->exposed};
    return WEFT_OK;
}

weft_status_t weft_segment_alloc(weft_ep_t *ep, size_t size, void **base)
{
    if (!ep)
        return ENDPOINT_MISSING;
    struct conduits *all = ep->all;
    LOOP_LOCKED(all->loop);
    if (all->loop->inside)
        return CONTEXT_IN_CALLBACK;
    struct segment made = {.present = true, .fd = -1};
    weft_status_t status;
    if (!base)
        status = WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer for the segment's address is NULL");
    else if (ep->segment.present)
        status = WEFT_FAIL(WEFT_ERR_EXISTS, "the endpoint has a segment already");
    else
        status = allocate(all, size, &made);

    ep->allocating = true;
    status = collective_agree(ep, status, "allocate its segment");
    if (!status) {
        /* A peer that finishes the allgather first may send at once, so the memory is ready. */
        made.serial = ++ep->allocations;
        ep->segment = (struct segment){
            .base = made.base, .size = made.size, .serial = made.serial, .present = true};
        status = weft_allgather(ep, made.records + (size_t)all->rank * record_size(all),
                                made.records, record_size(all), NULL);
        status = collective_insist(ep, status);
        made.serving = ep->segment.serving;
        ep->segment = made;
        unmap_all(ep);
        if (status)
            segment_destroy(ep);
    } else {
        deallocate(all, &made);
    }
    ep->allocating = false;
    if (!status && base)
        *base = made.base;
    return status;
}

weft_status_t weft_segment_attach(weft_ep_t *ep, void *base, size_t size)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if ((size && !base) || size > UINTPTR_MAX - (uintptr_t)base)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there are no %zu bytes at %p", size, base);
    LOOP_LOCKED(ep->all->loop);
    if (ep->allocating)
        return STILL_ALLOCATING;
    if (ep->segment.records)
        return WEFT_FAIL(WEFT_ERR_EXISTS, "the endpoint has an allocated segment");
    weft_status_t status = segment_free(ep, base);
    if (!status)
        ep->segment = (struct segment){.base = base, .size = size, .present = true};
    return status;
}

weft_status_t weft_segment_release(weft_ep_t *ep)
{
    if (!ep)
        return ENDPOINT_MISSING;
    LOOP_LOCKED(ep->all->loop);
    if (ep->allocating)
        return STILL_ALLOCATING;
    if (!ep->segment.records)
        return segment_free(ep, NULL);
    if (ep->all->loop->inside)
        return CONTEXT_IN_CALLBACK;

    /* Nobody may still be writing to memory that is about to go. */
    ep->segment.going = true;
    weft_status_t status = settle_segment(ep);
    segment_destroy(ep);
    /* A rank that still had it would aim its answers at it, and not at what is attached next. */
    return status ? status : ballot_on_tree(ep, &(uint32_t){0});
}

weft_status_t weft_segment_query(weft_ep_t *ep, int rank, size_t *size, void **mapped)
{
    if (!ep)
        return ENDPOINT_MISSING;
    LOOP_LOCKED(ep->all->loop);
    uint64_t found = ep->segment.size;
    struct channel *channel = NULL;
    weft_status_t status = peer_check_rank(ep->all, rank);
    if (!status && (mapped || !ep->segment.records))
        status = channel_get(ep, rank, &channel);
    if (status)
        return status;

    if (ep->segment.records)
        found = record_of(ep, rank)->size;
    else if (rank != ep->all->rank)
        status = transfer_query(channel, &found);
    if (!status && mapped)
        status = segment_prepare(channel, 0, 0);
    if (!status && mapped)
        *mapped = channel->mapped;
    if (!status && size)
        *size = found;
    return status;
}
