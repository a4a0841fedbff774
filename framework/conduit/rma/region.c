#include "framework/conduit/rma/region.h"

#include "framework/conduit/rma/pages.h"

#include <assert.h>
#include <stdlib.h>

/* What each member tells the others about its part. Every transport's key follows. */
struct record {
    uint64_t size;
    uint64_t page_lead; /* the bytes of its pages that come before it */
    uint64_t file_lead; /* and the bytes of their file */
    uint64_t file_size;
    uint32_t exposed;
    uint32_t by_file; /* the transports whose keys open the whole file, and not just the pages */
};

/* One peer's pages, in this process. */
struct mapping {
    const struct transport *transport; /* NULL until mapping has been tried */
    uint8_t *base;                     /* NULL if that failed */
};

void region_init_attached(struct region *region, void *base, size_t size, bool present)
{
    *region = (struct region){.base = base, .size = size, .present = present};
    list_init(&region->readers);
}

size_t region_record_size(const struct region *region)
{
    return sizeof(struct record) + region->transports->keys_size;
}

static struct record *record_of(const struct region *region, int member)
{
    return (struct record *)(region->records + (size_t)member * region_record_size(region));
}

uint64_t region_size_at(const struct region *region, int member)
{
    assert(region->published);
    return record_of(region, member)->size;
}

/* The file of moved pages may be far larger than they are, and a fabric would pin all of it. */
static bool needs_file(const struct transport *transport, const struct pages *pages)
{
    const weft_conduit_ops_t *ops = &transport->ops;
    return pages->file.fd >= 0 && ops->expose &&
           (pages->kind != PAGES_MOVED || ops->map || !ops->expose_private);
}

/* Returns whether the transport now reaches the pages. */
static bool expose(const struct transport *transport, const struct pages *pages, void *key,
                   void **exposure)
{
    const weft_conduit_ops_t *ops = &transport->ops;
    const struct backing *file = &pages->file;
    struct extent extent = pages->extent;
    if ((transport->address.flags & WEFT_CONDUIT_LATE_PUTS) && pages->kind != PAGES_NEW)
        return false;
    weft_status_t status;
    if (needs_file(transport, pages))
        status =
            ops->expose(transport->exposer, file->view, file->span.size, file->fd, key, exposure);
    else if (pages->kind != PAGES_UNSTABLE && ops->expose_private)
        status = ops->expose_private(transport->self, extent.start, extent.size, key, exposure);
    else
        return false;
    if (status && status != WEFT_ERR_DECLINED)
        context_warn(transport->conduit.weft, WEFT_ERR_SYSTEM,
                     "%s will reach the segment by messages: %s",
                     weft_component_name(transport->conduit.component), weft_last_error());
    return !status;
}

/* The open transports that can map memory, with a bit for each. */
static uint32_t mappers(const struct transports *transports)
{
    uint32_t found = 0;
    for (unsigned i = 0; i < transports->count; i++)
        found |= (uint32_t)(transports->items[i].open && transports->items[i].ops.map) << i;
    return found;
}

/*
 * The transports that are worth exposing memory to, with a bit for each. One that is in reserve
 * would pin the same pages again, against the same limit, so it counts only once it has a peer.
 */
static uint32_t in_use(const struct transports *transports)
{
    uint32_t found = 0;
    for (unsigned i = 0; i < transports->count; i++)
        found |= (uint32_t)!transports->items[i].in_reserve << i;
    LIST_EACH_ITEM (const struct peer, peer, known_node, &transports->worker->known)
        if (peer->route.transport && !peer_is_self(peer))
            found |= 1U << (peer->route.transport - transports->items);
    return found;
}

/* Exposes the region's pages to the `wanted` transports, and writes this rank's record. */
static void expose_all(struct region *region, int self, uint32_t wanted)
{
    const struct transports *transports = region->transports;
    const struct pages *pages = region->pages;
    struct record *mine = record_of(region, self);
    uint32_t by_file = 0;
    for (unsigned i = 0; i < transports->count; i++) {
        const struct transport *transport = &transports->items[i];
        void *key = (uint8_t *)(mine + 1) + transport->key_offset;
        if (transport->open && (wanted >> i & 1) &&
            expose(transport, pages, key, &region->exposures[i])) {
            region->exposed |= 1U << i;
            by_file |= (uint32_t)needs_file(transport, pages) << i;
        }
    }
    *mine = (struct record){.size = region->size,
                            .page_lead = extent_offset(pages->extent, region->base),
                            .file_lead = extent_offset(pages->file.span, region->base),
                            .file_size = pages->file.span.size,
                            .exposed = region->exposed,
                            .by_file = by_file};
}

/* Makes a region that has no memory yet. */
static weft_status_t create(const struct transports *transports, const struct members *members,
                            struct region **region)
{
    struct region *made = malloc(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("a segment");
    region_init_attached(made, NULL, 0, true);
    made->transports = transports;
    made->exposures = calloc(MAX_TRANSPORTS, sizeof *made->exposures);
    made->records = calloc((size_t)members->count, region_record_size(made));
    made->mappings = calloc((size_t)members->count, sizeof *made->mappings);
    if (!made->exposures || !made->records || !made->mappings) {
        region_free(made);
        return WEFT_FAIL_MEMORY("the table of segments");
    }
    *region = made;
    return WEFT_OK;
}

weft_status_t region_create(const struct transports *transports, const struct members *members,
                            const weft_region_t *wanted, struct region **region)
{
    struct region *made = NULL;
    weft_status_t status = create(transports, members, &made);
    if (!status && wanted->size)
        status = pages_get(transports->job, wanted, mappers(transports), &made->pages);
    if (status) {
        region_free(made);
        return status;
    }
    if (made->pages) {
        made->base = wanted->address ? wanted->address : made->pages->extent.start;
        made->size = wanted->size;
        expose_all(made, members->self, in_use(transports));
        /* Further workers have yet to expose the file. */
        if (!(made->exposed & mappers(transports)) && transports->job->w->workers <= 1)
            pages_close_file(made->pages);
    }
    *region = made;
    return WEFT_OK;
}

weft_status_t region_replicate(const struct transports *transports, const struct members *members,
                               const struct region *first, struct region **region)
{
    weft_status_t status = create(transports, members, region);
    if (status || !first->pages)
        return status;
    (*region)->pages = pages_share(first->pages);
    (*region)->base = first->base;
    (*region)->size = first->size;
    expose_all(*region, members->self, first->exposed);
    return WEFT_OK;
}

bool region_is_native(const struct region *region)
{
    for (unsigned i = 0; i < region->transports->count; i++)
        if (region->exposed >> i & 1 && region->transports->items[i].ops.put)
            return true;
    return false;
}

bool region_can_linger(const struct region *region)
{
    return region->pages && region->pages->kind == PAGES_NEW;
}

bool region_is_moved(const struct region *region)
{
    return region->pages && region->pages->kind == PAGES_MOVED;
}

void region_conceal(struct region *region)
{
    assert(list_empty(&region->readers));
    for (unsigned i = 0; i < region->transports->count; i++) {
        const struct transport *transport = &region->transports->items[i];
        if (region->exposed >> i & 1 && transport->ops.conceal)
            transport->ops.conceal(transport->self, region->exposures[i]);
    }
    region->exposed = 0;
    free(region->records);
    free(region->mappings);
    region->records = NULL;
    region->mappings = NULL;
}

void region_hollow(struct region *region)
{
    region_conceal(region);
    if (!pages_hollow(region->pages))
        JOB_LOG(region->transports->job, LOG_RARE, "keeps a segment's memory until finalize");
}

void region_free(struct region *region)
{
    if (!region)
        return;
    region_conceal(region);
    pages_put(region->pages);
    free(region->exposures);
    free(region);
}

static bool has_bit(uint32_t bits, const struct region *region, const struct transport *transport)
{
    return bits >> (transport - region->transports->items) & 1;
}

const void *region_key(const struct region *region, int member, const struct peer *peer,
                       uint64_t *lead)
{
    const struct transport *transport = peer->route.transport;
    if (!region->published || !transport || peer->trial || peer_is_self(peer))
        return NULL;
    const struct record *record = record_of(region, member);
    if (!has_bit(record->exposed, region, transport))
        return NULL;
    *lead = has_bit(record->by_file, region, transport) ? record->file_lead : record->page_lead;
    return (const uint8_t *)(record + 1) + transport->key_offset;
}

static void try_mapping(struct region *region, int member, const struct peer *peer)
{
    const struct transport *transport = peer->route.transport;
    const struct record *record = record_of(region, member);
    const void *key = region_key(region, member, peer, &(uint64_t){0});
    region->mappings[member].transport = transport;
    if (!key || !transport->ops.map || !has_bit(record->by_file, region, transport))
        return;
    void *base;
    if (transport->ops.map(peer->route.link.link, key, (size_t)record->file_size, &base) == WEFT_OK)
        region->mappings[member].base = base;
    else
        weft_log(transport->conduit.component, 1, "rank %d's segment is not mapped: %s", peer->rank,
                 weft_last_error());
}

uint8_t *region_map(struct region *region, int member, const struct peer *peer)
{
    const struct mapping *mapping = &region->mappings[member];
    if (!mapping->transport && !peer->loss && !peer->trial)
        try_mapping(region, member, peer);
    return mapping->base ? mapping->base + record_of(region, member)->file_lead : NULL;
}

void region_forget(struct region *region, int member, const struct peer *peer)
{
    const void *key = region_key(region, member, peer, &(uint64_t){0});
    if (key && peer->route.transport->ops.forget)
        peer->route.transport->ops.forget(peer->route.link.link, key);
    struct mapping *mapping = &region->mappings[member];
    if (mapping->base && mapping->transport->ops.unmap)
        mapping->transport->ops.unmap(mapping->transport->self, mapping->base,
                                      (size_t)record_of(region, member)->file_size);
    *mapping = (struct mapping){0};
}

weft_refusal_t region_refusal(const struct region *region, uint32_t serial, uint64_t offset,
                              uint64_t size)
{
    if (!region->present || !region_is_meant(region, serial))
        return WEFT_REFUSAL_SEGMENT;
    offset -= region->start;
    if (offset > region->size || (size && offset == region->size))
        return WEFT_REFUSAL_OFFSET;
    return region_holds(region->size, offset, size) ? WEFT_REFUSAL_NONE : WEFT_REFUSAL_LENGTH;
}
