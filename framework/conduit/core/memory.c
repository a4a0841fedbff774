/* Giving an endpoint its segment and regions, and taking them away. */
#include "framework/conduit/am/split.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/rma/reader.h"
#include "framework/conduit/team/basic.h"
#include "framework/conduit/team/failure.h"
#include "framework/conduit/team/survivors.h"
#include "util/sized.h"

#define STILL_ALLOCATING WEFT_FAIL(WEFT_ERR_STATE, "the endpoint's segment is being allocated")
#define REGION_FLAGS                                                                               \
    (WEFT_REGION_HUGE | WEFT_REGION_EXISTING | WEFT_REGION_UNMOVED | WEFT_REGION_LASTING)

/* One region's part on each worker. */
struct parts {
    struct region *on[WEFT_MAX_WORKERS];
};

/* No survivor uses the region any more, but a lost member's last native put may still arrive. */
static void dispose(weft_ep_t *ep, struct region *region)
{
    /* A replica's part goes first, and leaves the pages to the primary's. */
    if (!ep->team || ep->team->lost_rank == NOBODY || !region_is_native(region)) {
        region_free(region);
        return;
    }
    region_hollow(region);
    list_append(&station_of(ep->worker)->retired, &region->node);
}

void memory_conceal_retired(struct station *station)
{
    LIST_EACH_ITEM (struct region, region, node, &station->retired)
        region_conceal(region);
}

void memory_free_retired(struct station *station)
{
    for (struct list *node; (node = list_pop(&station->retired));)
        region_free(CONTAINER_OF(node, struct region, node));
}

static void dispose_unreleased(weft_ep_t *ep)
{
    for (struct list *node; (node = list_pop(&ep->segment->unreleased));)
        dispose(ep, CONTAINER_OF(node, struct region, node));
}

static void take_out(weft_ep_t *ep, struct region *region)
{
    readers_detach_or_drop(&region->readers);
    segment_uninstall(ep, region);
    if (region->start == 0)
        split_void_all(ep);
}

/*
 * Ends a region that has been taken out. `agreed` says that every survivor has stopped using it,
 * and those before it.
 */
static void let_go(weft_ep_t *ep, struct region *region, bool agreed)
{
    /* A fabric breaks the connection of a peer that writes to memory which has gone. */
    if (region_can_linger(region))
        list_append(&ep->segment->unreleased, &region->node);
    else
        region_free(region);
    if (agreed)
        dispose_unreleased(ep);
}

/* Takes the region at an offset out of every worker. */
static void take_out_everywhere(weft_ep_t *ep, size_t start, struct parts *parts)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        take_out(each, parts->on[each->worker->index] = segment_find(each, start));
    }
}

static void let_go_everywhere(weft_ep_t *ep, const struct parts *parts, bool agreed)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        let_go(each, parts->on[each->worker->index], agreed);
    }
}

/* Longs whose data is in the old memory will be refused, unless the base stays the same. */
static void attach(weft_ep_t *ep, void *base, size_t size, bool present)
{
    readers_detach_or_drop(&ep->segment->attached.readers);
    uint32_t moves = ep->segment->moves;
    segment_attach(ep, base, size, present);
    if (ep->segment->moves != moves)
        split_void_all(ep);
}

static weft_status_t replace_attached(weft_ep_t *ep, void *base, size_t size, bool present)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        weft_status_t status = readers_detach(&each->segment->attached.readers);
        if (status)
            return status;
    }
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        attach(each, base, size, present);
    }
    return WEFT_OK;
}

/* Takes all the regions out of one primary or replica, and lists them. */
static void take_out_all(weft_ep_t *ep, struct list *taken)
{
    struct segment *segment = ep->segment;
    list_init(taken);
    for (size_t slot = segment->added ? SLOTS : 1; slot-- > 0;) {
        struct region *region = slot ? segment->added[slot] : segment->first;
        if (region && region != &segment->attached) {
            take_out(ep, region);
            list_append(taken, &region->node);
        }
    }
    attach(ep, NULL, 0, false);
}

static void let_go_all(weft_ep_t *ep, struct list *taken, bool agreed)
{
    for (struct list *node; (node = list_pop(taken));)
        let_go(ep, CONTAINER_OF(node, struct region, node), agreed);
}

void memory_prepare_end(weft_ep_t *ep)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        for (size_t slot = 0; slot < SLOTS; slot++)
            segment_begin_release(segment_find(each, slot << SLOT_SHIFT));
    }
}

void memory_end(weft_ep_t *ep)
{
    struct list taken[WEFT_MAX_WORKERS];
    bool has_added = segment_has_added(ep);
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        take_out_all(each, &taken[each->worker->index]);
    }
    /*
     * Until now, a callback of another endpoint's could store through a mapping of a neighbour's
     * moved pages. Those must not move back before every member has come this far.
     */
    if (has_added && !ep->team->teams->parting) {
        survivors_vote(ep->team, CALL_EP_DESTROY, &(bool){false});
        quiesce_locally(ep);
    }
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        let_go_all(each, &taken[each->worker->index], true);
        dispose_unreleased(each); /* those whose allocation failed part of the way through */
    }
}

void memory_retire(weft_ep_t *ep)
{
    struct list taken;
    take_out_all(ep, &taken);
    let_go_all(ep, &taken, false);
    for (struct list *node; (node = list_pop(&ep->segment->unreleased));)
        list_append(&station_of(ep->worker)->retired, node);
}

static void free_parts(weft_ep_t *ep, const struct parts *parts)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        region_free(parts->on[each->worker->index]);
    }
}

/* `parts` starts as zeros. It may hold some regions after a failure too. */
static weft_status_t make_parts(weft_ep_t *ep, const weft_region_t *wanted, bool adding,
                                struct parts *parts)
{
    weft_status_t status = region_create(&ep->worker->transports, ep->members, wanted, parts->on);
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        if (!status && adding)
            status = segment_prepare_adding(each);
        if (!status && each != ep)
            status = region_replicate(&each->worker->transports, ep->members, parts->on[0],
                                      &parts->on[each->worker->index]);
    }
    return status;
}

/* A peer that leaves the allgather first may send at once, so the region is installed before it. */
static weft_status_t install_and_publish(weft_ep_t *ep, enum wire_call call, struct parts *parts,
                                         size_t start)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        segment_install(each, parts->on[each->worker->index], start);
    }
    REPLICAS_EACH(each, ep)
    {
        const struct region *part = parts->on[each->worker->index];
        weft_status_t status =
            basic_gather(ep->team, call, part->records, region_record_size(part));
        if (status) {
            struct saved_error cause;
            error_save(&cause);
            take_out_everywhere(ep, start, parts);
            let_go_everywhere(ep, parts, false);
            return WEFT_FAIL(status, "%s", cause.text);
        }
    }
    /*
     * If the team breaks now, some members may fail, and their own memory cannot linger. So a rank
     * reaches an added region directly only once it knows that all have it, and else by messages.
     */
    if (call == CALL_SEGMENT_ADD && basic_max(ep->team, call, &(uint64_t){0}, 1) != WEFT_OK)
        return WEFT_OK;
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        segment_publish(parts->on[each->worker->index]);
    }
    return WEFT_OK;
}

/* The collective part of allocating or adding. `status` is this rank's verdict on its arguments. */
static weft_status_t make_region(weft_ep_t *ep, enum wire_call call, const weft_region_t *wanted,
                                 weft_status_t status, struct region **made)
{
    bool adding = call == CALL_SEGMENT_ADD;
    struct parts parts = {0};
    segment_set_allocating(ep, true);
    if (!status)
        status = make_parts(ep, wanted, adding, &parts);

    struct failure failure;
    uint64_t words[] = {failure_encode(&failure, endpoint_job(ep), status),
                        ep->segment->first->size};
    status = basic_max(ep->team, call, words, 2);
    status = failure_decode(&failure, status, words[0],
                            adding ? "add its region" : "allocate its segment");
    size_t start = adding && !status ? segment_free_start(ep, words[1]) : 0;
    if (adding && !status && !start)
        status = WEFT_FAIL(WEFT_ERR_LIMIT,
                           "the endpoint has no offset left for another region; it "
                           "can have %u, past the end of its segment",
                           SLOTS - 1);
    if (status || !parts.on[0])
        free_parts(ep, &parts);
    else if ((status = install_and_publish(ep, call, &parts, start)) == WEFT_OK)
        *made = parts.on[0];
    segment_set_allocating(ep, false);
    return status;
}

weft_status_t weft_segment_alloc(weft_ep_t *ep, size_t size, void **base)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    if (!loop_exclude(endpoint_loop(ep)))
        return CONTEXT_IN_CALLBACK;
    weft_status_t status;
    if (!base)
        status = WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer for the segment's address is NULL");
    else if (ep->segment->first->present)
        status = WEFT_FAIL(WEFT_ERR_EXISTS, "the endpoint has a segment already");
    else
        status = segment_check_first(ep, size);
    struct region *region = NULL;
    status = make_region(ep, CALL_SEGMENT_ALLOC, &(weft_region_t){.size = size}, status, &region);
    if (region && base)
        *base = region->base;
    return status;
}

static weft_status_t check_bytes(const void *base, size_t size)
{
    if ((size && !base) || size > UINTPTR_MAX - (uintptr_t)base)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there are no %zu bytes at %p", size, base);
    return WEFT_OK;
}

static weft_status_t check_region(const weft_region_t *region)
{
    bool existing = region->flags & WEFT_REGION_EXISTING;
    if (region->flags & ~(uint64_t)REGION_FLAGS)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a region has no flags 0x%llx",
                         (unsigned long long)(region->flags & ~(uint64_t)REGION_FLAGS));
    if (existing && ((region->flags & WEFT_REGION_HUGE) || region->alignment))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "huge pages and an alignment are for new memory");
    if (!existing && (region->flags & WEFT_REGION_UNMOVED))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_REGION_UNMOVED needs WEFT_REGION_EXISTING");
    if (!existing && (region->flags & WEFT_REGION_LASTING))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_REGION_LASTING needs WEFT_REGION_EXISTING");
    if (region->alignment & (region->alignment - 1))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the alignment %zu is not a power of two",
                         region->alignment);
    /* The offset just past a region must not be the next one's first. */
    if (region->size >> SLOT_SHIFT)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a region must be smaller than %zu bytes",
                         (size_t)1 << SLOT_SHIFT);
    return existing || region->address ? check_bytes(region->address, region->size) : WEFT_OK;
}

weft_status_t weft_segment_add(weft_ep_t *ep, const weft_region_t *region, void **base,
                               size_t *offset)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    if (!loop_exclude(endpoint_loop(ep)))
        return CONTEXT_IN_CALLBACK;
    weft_region_t wanted = {0};
    weft_status_t status =
        region && offset
            ? sized_take(&wanted, sizeof wanted, region, region->struct_size, "weft_region_t")
            : WEFT_FAIL(WEFT_ERR_ARGUMENT, "the region, or the pointer for its offset, is NULL");
    if (!status)
        status = check_region(&wanted);
    struct region *made = NULL;
    status = make_region(ep, CALL_SEGMENT_ADD, &wanted, status, &made);
    if (made && offset)
        *offset = made->start;
    if (made && base)
        *base = made->base;
    return status;
}

weft_status_t weft_segment_attach(weft_ep_t *ep, void *base, size_t size)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    weft_status_t status = check_bytes(base, size);
    if (!status)
        status = segment_check_first(ep, size);
    if (status)
        return status;
    if (ep->segment->allocating)
        return STILL_ALLOCATING;
    if (segment_is_allocated(ep))
        return WEFT_FAIL(WEFT_ERR_EXISTS, "the endpoint has an allocated segment");
    return replace_attached(ep, base, size, true);
}

static weft_status_t release_together(weft_ep_t *ep, enum wire_call call, struct region *region)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        segment_begin_release(segment_find(each, region->start));
    }
    weft_status_t status = quiesce_memory(ep, call);
    bool agreed = !status;
    struct saved_error cause;
    error_save(&cause);
    struct parts parts;
    take_out_everywhere(ep, region->start, &parts);
    /* Moved pages outlast their region, so they must not miss a neighbour's last store. */
    bool stays_for_vote = agreed && region_is_moved(region);
    if (!stays_for_vote)
        let_go_everywhere(ep, &parts, agreed);
    if (status)
        return WEFT_FAIL(status, "%s", cause.text);
    /*
     * Wait until every rank has released. Until then a peer tags its transfers with the old
     * region's serial, and the next one there would reject them.
     */
    status = survivors_vote(ep->team, call, &(bool){false});
    if (stays_for_vote)
        let_go_everywhere(ep, &parts, agreed);
    return status;
}

weft_status_t weft_segment_release(weft_ep_t *ep)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    if (ep->segment->allocating)
        return STILL_ALLOCATING;
    if (!segment_is_allocated(ep))
        return replace_attached(ep, NULL, 0, false);
    if (!loop_exclude(endpoint_loop(ep)))
        return CONTEXT_IN_CALLBACK;
    return release_together(ep, CALL_SEGMENT_RELEASE, ep->segment->first);
}

weft_status_t weft_segment_remove(weft_ep_t *ep, size_t offset)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    if (!loop_exclude(endpoint_loop(ep)))
        return CONTEXT_IN_CALLBACK;
    struct region *region = segment_find(ep, offset);
    bool found = offset && region->start == offset;
    /* The maxima of a number and of its complement show whether all members gave the same. */
    const uint64_t own = found ? region->serial : 0;
    struct agreement_value all = {.serial = own, .failure = ~own};
    weft_status_t status = survivors_meet(ep->team, CALL_SEGMENT_REMOVE, NULL);
    if (!status)
        status = survivors_agree(ep->team, CALL_SEGMENT_REMOVE, &all);
    if (!found)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "no region starts at offset %zu", offset);
    if (!status && all.serial != ~all.failure)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "some member did not name the region at offset %zu",
                         offset);
    /* A team that could not agree fails again at once, and the region is given up all the same. */
    return release_together(ep, CALL_SEGMENT_REMOVE, region);
}
