#include "framework/conduit/rma/order.h"

#include "framework/conduit/link/bundle.h"
#include "framework/conduit/number.h"
#include "framework/conduit/rma/message.h"
#include "framework/conduit/rma/native.h"
#include "framework/conduit/rma/posted.h"

#include <stdlib.h>

/* With WEFT_REUSE, copying more than this would take longer than waiting for the target. */
#define MAX_COPY ((size_t)256 * 1024)

/* A copy counts as one more transfer in flight for each of these, which bounds their memory. */
#define COPY_PER_WEIGHT 16384

/* A put of this size is a posted write on every link that takes it as one frame. */
#define MAX_QUICK (BUNDLE_MAX_MEMBER / 2)

static bool has_fence(const struct transfers *transfers)
{
    return transfers && (transfers->fenced || !list_empty(&transfers->held));
}

static bool could_overtake(const struct transfers *transfers, enum way way)
{
    return transfers->fenced && (way != WAY_MESSAGE || transfers->native_writes);
}

static bool must_hold(const struct transfers *transfers, const struct access *access, enum way way)
{
    return has_fence(transfers) && access_writes(access) &&
           (!list_empty(&transfers->held) || could_overtake(transfers, way));
}

static void fence(struct transfers *transfers)
{
    if (!list_empty(&transfers->held)) {
        transfers->fence_last = true;
    } else if (!transfers->fenced && transfers_are_writing(transfers)) {
        transfers->fenced = true;
        gate_unmap(&transfers->channel->gate);
    }
}

weft_status_t weft_fence(weft_ep_t *ep, int rank)
{
    if (!ep)
        return ENDPOINT_MISSING;
    LOOP_LOCKED(endpoint_loop(ep));
    before_store(); /* for the program's own stores through a mapping */
    if (rank == WEFT_ALL_RANKS) {
        LIST_EACH_ITEM (struct transfers, transfers, writing_node, &ep->writing)
            fence(transfers);
        return WEFT_OK;
    }
    weft_status_t status = members_check(ep->members, endpoint_job(ep), rank, &(int){0});
    if (!status && ep->channels[rank] && ep->channels[rank]->transfers)
        fence(ep->channels[rank]->transfers);
    return status;
}

static void hold(weft_transfer_t *transfer)
{
    struct transfers *owner = transfer->owner;
    transfer->after_fence = owner->fence_last;
    owner->fence_last = false;
    transfers_note_write(owner);
    list_append(&owner->held, &transfer->node);
    posted_ask(owner);
}

/* If it fails, nothing has begun. */
static weft_status_t launch(weft_transfer_t *transfer, const struct plan *plan)
{
    weft_status_t status = WEFT_OK;
    if (plan->way == WAY_DIRECT) {
        access_directly(&transfer->access, plan);
        transfer_finish(transfer, WEFT_OK);
    } else if (plan->way == WAY_NATIVE) {
        native_begin(transfer, plan->data.region);
    } else if (!(status = message_send(transfer->owner->channel, &transfer->access, transfer))) {
        transfer_begin(transfer);
    }
    return status;
}

/* Launches the first write that is held, and returns whether it could. */
static bool release_one(struct transfers *transfers)
{
    if (list_empty(&transfers->held) || transfers->channel->peer->loss)
        return false;
    weft_transfer_t *next = CONTAINER_OF(transfers->held.next, weft_transfer_t, node);
    transfers->fenced |= next->after_fence && transfers_are_writing(transfers);
    next->after_fence = false;
    struct plan plan;
    access_plan_again(transfers->channel, &next->access, &plan);
    if (could_overtake(transfers, plan.way))
        return false;
    list_remove(&next->node);
    weft_status_t status = launch(next, &plan);
    /* Later writes must not be seen without this one, and only a loss stops them all. */
    if (status) {
        peer_drop(transfers->channel->peer, weft_last_error());
        transfer_finish(next, peer_error(transfers->channel->peer));
    }
    if (list_empty(&transfers->held)) {
        transfers->fenced |= transfers->fence_last && transfers_are_writing(transfers);
        transfers->fence_last = false;
    }
    return true;
}

bool order_pump(struct source *source)
{
    struct transfers *transfers = CONTAINER_OF(source, struct transfers, source);
    bool moved = native_issue(transfers);
    while (release_one(transfers))
        moved = true;
    if (list_empty(&transfers->unissued))
        source_unschedule(source);
    return moved;
}

static void count_access(struct channel *channel, const struct access *access)
{
    weft_traffic_t *sent = channel->stats.requests_sent;
    if (access->type == WIRE_PUT || access->is_signal)
        count_traffic(sent, WEFT_KIND_PUT, access->size);
    else if (access->type == WIRE_GET)
        count_traffic(sent, WEFT_KIND_GET, access->size);
    else if (access->type == WIRE_ATOMIC)
        count_traffic(sent, WEFT_KIND_ATOMIC, number_width(access->atomic.number));
}

static weft_status_t run_directly(struct channel *channel, const struct access *access,
                                  const struct plan *plan, weft_op_t **handle)
{
    access_directly(access, plan);
    count_access(channel, access);
    if (plan->data.mapped && !has_fence(channel->transfers))
        segment_open_gate(channel, plan->data.region);
    if (plan->word.mapped && !has_fence(channel->transfers))
        segment_open_gate(channel, plan->word.region);
    if (handle)
        *handle = access->flags & WEFT_TRY ? op_finished_handle(channel->ep) : NULL;
    return WEFT_OK;
}

/* Makes a transfer and its operation, and begins or holds it. */
static weft_status_t track(struct transfers *transfers, const struct access *access,
                           const struct plan *plan, bool copy, weft_op_t **op)
{
    struct channel *channel = transfers->channel;
    size_t weight = 1 + (copy ? access->size / COPY_PER_WEIGHT : 0);
    weft_transfer_t *transfer;
    weft_status_t status = transfer_create(transfers, access, copy, &transfer);
    if (status)
        return status;
    status = op_create_for(channel->ep, &channel->ledger, access->flags, weight, &transfer->op);
    *op = transfer->op;
    if (!status && must_hold(transfers, access, plan->way))
        hold(transfer);
    else if (!status)
        status = launch(transfer, plan);
    if (status) {
        op_discard(*op);
        free(transfer);
    }
    return status;
}

static weft_status_t run_later(struct channel *channel, struct access *access,
                               const struct plan *plan, weft_op_t **handle)
{
    struct transfers *transfers = transfers_get(channel);
    if (!transfers)
        return WEFT_ERR_NO_MEMORY;
    channel->ep->base->private_transfers += channel->ep->is_private;
    access_stamp(access, plan);
    bool goes_whole = plan->way == WAY_MESSAGE && message_is_small(channel, access) &&
                      !must_hold(transfers, access, plan->way);
    bool implicit = access->flags & WEFT_IMPLICIT;
    weft_status_t status;
    if (goes_whole && implicit && access_writes(access) && !access->result) {
        if ((status = posted_send(transfers, access)) == WEFT_OK)
            count_access(channel, access);
        return status;
    }

    bool copy = (access->flags & WEFT_REUSE) && (implicit || handle) && access_writes(access) &&
                access->size && !goes_whole;
    bool waits = copy && access->size > MAX_COPY && !(access->flags & WEFT_TRY) &&
                 !endpoint_loop(channel->ep)->inside;
    if (waits)
        access->flags &= ~WEFT_IMPLICIT;
    weft_op_t *op;
    if ((status = track(transfers, access, plan, copy && !waits, &op)) != WEFT_OK)
        return status;
    count_access(channel, access);
    status = op_return(op, access->flags, waits ? NULL : handle);
    if (!status && waits && handle)
        *handle = NULL;
    return status;
}

static weft_status_t prepare(weft_ep_t *ep, int rank, const struct access *access,
                             struct channel **channel, struct plan *plan)
{
    weft_status_t status = channel_get(ep, rank, channel);
    return status ? status : access_plan(*channel, access, plan);
}

static bool is_immediate(const struct channel *channel, const struct access *access,
                         const struct plan *plan)
{
    return plan->way == WAY_DIRECT && !must_hold(channel->transfers, access, plan->way);
}

bool order_put_quickly(weft_ep_t *ep, int rank, const struct access *put)
{
    struct channel *channel =
        (unsigned)rank < (unsigned)endpoint_job(ep)->size ? ep->channels[rank] : NULL;
    if (!channel || !channel->transfers || (put->flags & ~WEFT_REUSE) != WEFT_IMPLICIT)
        return false;
    const struct peer *peer = channel->peer;
    const struct region *region = segment_find(ep, put->offset);
    if (region->published || peer_is_self(peer) || peer->loss || peer->bye_sent ||
        put->size > MAX_QUICK || put->size > SIZE_MAX - put->offset ||
        has_fence(channel->transfers) || !op_has_room(ep) || !list_empty(&ep->worker->bundles) ||
        !posted_put_next(channel->transfers, put, region->serial))
        return false;
    ep->base->private_transfers += ep->is_private;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_PUT, put->size);
    return true;
}

weft_status_t order_run(weft_ep_t *ep, int rank, struct access *access, weft_op_t **handle)
{
    struct channel *channel;
    struct plan plan;
    weft_status_t status = prepare(ep, rank, access, &channel, &plan);
    if (!status && !is_immediate(channel, access, &plan)) {
        bool waits = !op_has_room(ep);
        status = op_admit(ep, access->flags, handle);
        /* Callbacks and other threads run during a wait, and may change anything. */
        if (!status && waits)
            status = prepare(ep, rank, access, &channel, &plan);
    }
    bool only_held = false;
    if (!status && is_immediate(channel, access, &plan)) {
        status = run_directly(channel, access, &plan, handle);
    } else if (!status && !(status = run_later(channel, access, &plan, handle))) {
        only_held = access->flags & WEFT_MORE;
        if (!only_held)
            bundle_send_all(ep->worker);
    }
    /* A turn would send a bundle early. A loop of such calls serves peers when it has to wait. */
    return (access->flags & WEFT_TRY) || only_held ? status : op_serve(ep, status);
}
