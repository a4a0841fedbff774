#include "framework/conduit/collective.h"

#include "framework/conduit/channel.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"
#include "util/status.h"

#include <stdlib.h>
#include <string.h>

/* One rank's message for one collective. It is kept here unless its step was waiting for it. */
struct arrival {
    struct list node;
    struct wire_collective head;
    int source;
    uint64_t total;
    uint64_t filled;
    uint8_t *bytes;
    uint8_t kept[];
};

static struct collective *running(const weft_ep_t *ep)
{
    const struct list *queue = &ep->collectives.queue;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves its list before it is freed
    return list_empty(queue) ? NULL : CONTAINER_OF(queue->next, struct collective, node);
}

static void destroy(struct collective *collective)
{
    outgoing_destroy(collective->sending.outgoing);
    list_remove(&collective->node);
    free(collective->scratch);
    free(collective);
}

static weft_status_t check_sound(const weft_ep_t *ep)
{
    if (ep->all->lost_rank != NOBODY)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "a collective needs every rank, and rank %d is lost%s",
                         ep->all->lost_rank,
                         ep->all->lost_rank == ep->all->rank
                             ? " to the others, or ran out of memory in one"
                             : "");
    if (ep->collectives.mismatch_rank != NOBODY)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                         "ranks made different collective calls, or gave them different sizes, "
                         "roots or operations (seen by rank %d)",
                         ep->collectives.mismatch_rank);
    return WEFT_OK;
}

void collective_fail(weft_ep_t *ep, weft_status_t status)
{
    for (struct list *node; (node = list_pop(&ep->collectives.queue));) {
        struct collective *collective = CONTAINER_OF(node, struct collective, node);
        op_complete(collective->op, status);
        destroy(collective);
    }
    for (struct list *node; (node = list_pop(&ep->collectives.arrivals));)
        free(node);
}

static void tell_neighbours(struct conduits *all, uint64_t header, int subject)
{
    for (int64_t distance = 1; distance < all->size; distance *= 2) {
        const int64_t ranks[] = {all->rank + distance, all->rank + (all->size - distance)};
        for (unsigned i = 0; i < 2; i++) {
            struct peer *peer;
            if (peer_get(all, (int)(ranks[i] % all->size), &peer) == WEFT_OK)
                outbox_signal_number(peer, header, (uint64_t)subject);
        }
    }
}

void collective_break(struct conduits *all, int lost_rank)
{
    if (all->lost_rank != NOBODY)
        return;
    all->lost_rank = lost_rank;
    LIST_EACH (node, &all->ep_list) {
        weft_ep_t *ep = CONTAINER_OF(node, weft_ep_t, node);
        collective_fail(ep, check_sound(ep));
    }
    if (!all->left)
        tell_neighbours(all, WIRE_BROKEN, lost_rank);
}

static void mismatch(weft_ep_t *ep, int seen_by)
{
    if (ep->collectives.mismatch_rank != NOBODY)
        return;
    ep->collectives.mismatch_rank = seen_by;
    collective_fail(ep, check_sound(ep));
    tell_neighbours(ep->all, WIRE_MISMATCH | ep->header, seen_by);
}

bool collective_receive_notice(weft_ep_t *ep, struct frame *frame)
{
    const struct wire_number *rank = frame_open(frame, sizeof *rank);
    if (!rank || rank->value >= (uint64_t)ep->all->size)
        return false;
    if (wire_type(frame->header) == WIRE_MISMATCH) {
        mismatch(ep, (int)rank->value);
        return true;
    }
    /* Hearsay stops collectives, but only this rank's own link can lose the peer. */
    collective_break(ep->all, (int)rank->value);
    if (!ep->all->left)
        peer_watch(ep->all, (int)rank->value);
    return true;
}

static struct arrival *find_arrival(const weft_ep_t *ep, uint64_t sequence, int source)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves its list before it is freed
    LIST_EACH (node, &ep->collectives.arrivals) {
        struct arrival *arrival = CONTAINER_OF(node, struct arrival, node);
        if (arrival->head.sequence == sequence && arrival->source == source)
            return arrival;
    }
    return NULL;
}

/* Whether something has arrived that no call made here so far can account for. */
static bool has_stray(const weft_ep_t *ep)
{
    const struct collective *collective = running(ep);
    LIST_EACH (node, &ep->collectives.arrivals) {
        const struct wire_collective *head = &CONTAINER_OF(node, struct arrival, node)->head;
        if (head->sequence < ep->collectives.finished ||
            (collective && head->sequence == collective->head.sequence &&
             memcmp(head, &collective->head, sizeof *head) != 0))
            return true;
    }
    return false;
}

static struct peer *need(weft_ep_t *ep, int rank)
{
    struct peer *peer = ep->all->peers[rank];
    return peer && peer->pinged ? peer : peer_watch(ep->all, rank);
}

static void begin_step(struct collective *collective, const struct step *step)
{
    weft_ep_t *ep = collective->ep;
    collective->step_begun = true;
    collective->sending = (weft_op_t){.all = ep->all, .use = OP_STEP, .done = step->to == NOBODY};
    if (step->to == NOBODY)
        return;
    struct message message = {WIRE_COLLECTIVE | ep->header, &collective->head,
                              sizeof collective->head, step->src, step->src_size};
    struct channel *channel;
    weft_status_t status = channel_get(ep, step->to, &channel);
    if (!status)
        status = outbox_send(channel->peer, &message, KEEP_BORROW, &collective->sending);
    if (status)
        op_complete(&collective->sending, status);
    else
        count_traffic(channel->stats.requests_sent, WEFT_KIND_COLLECTIVE, step->src_size);
}

static void take_arrival(struct collective *collective, const struct step *step,
                         struct arrival *arrival)
{
    /* Both ranks put the lower one's numbers first, and so get the same bits. */
    bool is_lower = step->from < collective->ep->all->rank;
    if (step->combine)
        reduce_arrays(collective, step->dst, is_lower ? arrival->bytes : step->dst,
                      is_lower ? step->dst : arrival->bytes, step->dst_size);
    else if (arrival->bytes != step->dst && step->dst_size)
        memcpy(step->dst, arrival->bytes, step->dst_size);
    list_remove(&arrival->node);
    free(arrival);
}

/* Returns whether the step is done. If not, the collective may have failed and be gone. */
static bool run_step(struct collective *collective, const struct step *step)
{
    weft_ep_t *ep = collective->ep;
    struct conduits *all = ep->all;
    if (!collective->step_begun)
        begin_step(collective, step);
    if (collective->sending.status) {
        /* A loss that has yet to take effect will fail this after the program's callback. */
        const struct peer *peer = all->peers[step->to];
        if (!peer || !peer->loss || peer->reaped)
            collective_break(all, collective->sending.status == WEFT_ERR_PEER_LOST ? step->to
                                                                                   : all->rank);
        return false;
    }
    if (step->from == NOBODY)
        return collective->sending.done;

    struct arrival *arrival = find_arrival(ep, collective->head.sequence, step->from);
    if (!arrival || arrival->filled < arrival->total) {
        const struct peer *peer = need(ep, step->from);
        if (!peer || peer->reaped)
            collective_break(all, peer ? step->from : all->rank);
        return false;
    }
    if (arrival->total != step->dst_size) {
        mismatch(ep, all->rank);
        return false;
    }
    if (collective->sending.done)
        take_arrival(collective, step, arrival);
    return collective->sending.done;
}

static void advance(weft_ep_t *ep)
{
    for (;;) {
        if (has_stray(ep))
            mismatch(ep, ep->all->rank);
        struct collective *collective = running(ep);
        if (!collective)
            return;
        for (; collective->current < collective->step_count; collective->current++) {
            if (!run_step(collective, &collective->steps[collective->current]))
                return;
            collective->step_begun = false;
        }
        if (collective->finish)
            collective->finish(collective);
        ep->collectives.finished++;
        op_complete(collective->op, WEFT_OK);
        list_pop(&ep->collectives.queue);
        destroy(collective);
    }
}

void collective_advance_all(struct conduits *all)
{
    all->collective_sent = false;
    LIST_EACH (node, &all->ep_list)
        advance(CONTAINER_OF(node, weft_ep_t, node));
}

/* Where a message belongs, if the running step is waiting to store exactly that. */
static uint8_t *awaited_place(const weft_ep_t *ep, const struct wire_collective *head, int source,
                              uint64_t total)
{
    const struct collective *collective = running(ep);
    if (!collective || memcmp(head, &collective->head, sizeof *head) != 0)
        return NULL;
    const struct step *step = &collective->steps[collective->current];
    return step->from == source && step->dst_size == total && !step->combine ? step->dst : NULL;
}

bool collective_receive(struct channel *channel, struct frame *frame)
{
    weft_ep_t *ep = channel->ep;
    int source = channel->peer->rank;
    const struct wire_collective *head = frame_open(frame, sizeof *head);
    if (!head || frame->total > PTRDIFF_MAX)
        return false;
    if (ep->all->lost_rank != NOBODY || ep->collectives.mismatch_rank != NOBODY)
        return true;

    struct arrival *arrival = find_arrival(ep, head->sequence, source);
    if (!arrival) {
        uint8_t *place = awaited_place(ep, head, source, frame->total);
        arrival = malloc(sizeof *arrival + (place ? 0 : frame->total));
        if (!arrival) {
            peer_drop(channel->peer, "there was no memory for its part of a collective");
            return true;
        }
        *arrival = (struct arrival){.head = *head, .source = source, .total = frame->total};
        arrival->bytes = place ? place : arrival->kept;
        list_append(&ep->collectives.arrivals, &arrival->node);
    }
    if (frame->total != arrival->total || frame->at != arrival->filled)
        return false;
    memcpy(arrival->bytes + frame->at, frame->data, frame->size);
    arrival->filled += frame->size;
    if (frame_is_last(frame)) {
        count_traffic(channel->stats.requests_received, WEFT_KIND_COLLECTIVE, frame->total);
        advance(ep);
    }
    return true;
}

weft_status_t collective_start(struct collective *collective, weft_op_t **op)
{
    weft_ep_t *ep = collective->ep;
    weft_status_t status = check_sound(ep);
    if (!status)
        status = op_create(ep, 0, false, &collective->op);
    if (status) {
        destroy(collective);
        return status;
    }
    weft_op_t *started = collective->op;
    collective->head.sequence = ep->collectives.started++;
    list_append(&ep->collectives.queue, &collective->node);
    advance(ep);
    return op_return(started, 0, op);
}

weft_status_t collective_insist(weft_ep_t *ep, weft_status_t status)
{
    if (status != WEFT_ERR_NO_MEMORY)
        return status;
    collective_break(ep->all, ep->all->rank);
    return WEFT_FAIL_MEMORY("a collective");
}

weft_status_t collective_agree(weft_ep_t *ep, weft_status_t status, const char *deed)
{
    struct saved_error cause;
    error_save(&cause);
    uint64_t worst = status ? (uint64_t)ep->all->rank << 32 | (uint32_t)-status : UINT64_MAX;
    weft_status_t agreed = collective_insist(
        ep, weft_allreduce(ep, &worst, &worst, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_MIN, NULL));
    if (status)
        weft_error_set(cause.text);
    if (status || agreed || worst == UINT64_MAX)
        return status ? status : agreed;
    status = (weft_status_t) - (int32_t)(worst & INT32_MAX);
    return WEFT_FAIL(status, "rank %d could not %s (%s)", (int)(worst >> 32), deed,
                     weft_status_name(status));
}
