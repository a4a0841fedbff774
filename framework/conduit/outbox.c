#include "framework/conduit/outbox.h"

#include "framework/conduit/bundle.h"
#include "framework/conduit/op.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/transfer.h"

#include <stdlib.h>
#include <string.h>

#define FRAMES_PER_PUMP 64 /* from one queue, so that a huge transfer leaves turns for arrivals */
#define STARVED_NS 1000000000

_Static_assert(offsetof(struct outgoing, head) ==
                   offsetof(struct outgoing, part) + sizeof(struct wire_part),
               "a part and its head are sent as one piece");

static struct outgoing *first(const struct list *queue)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves its list before it is freed
    return list_empty(queue) ? NULL : CONTAINER_OF(queue->next, struct outgoing, node);
}

static size_t bytes_left(const struct outgoing *outgoing)
{
    return outgoing->part.total - outgoing->part.at;
}

weft_status_t outgoing_create(const struct message *message, enum keep keep, struct outgoing **out)
{
    bool copied = keep == KEEP_COPY && message->size;
    struct outgoing *made = malloc(sizeof *made);
    uint8_t *copy = made && copied ? malloc(message->size) : NULL;
    if (!made || (copied && !copy)) {
        free(made);
        return WEFT_FAIL_MEMORY("a queued message");
    }
    *made = (struct outgoing){
        .header = message->header,
        .body = message->body,
        .copy = copy,
        .head_size = message->head_size,
        .part.total = message->size,
    };
    if (message->head_size)
        memcpy(made->head, message->head, message->head_size);
    *out = made;
    return WEFT_OK;
}

void outgoing_destroy(struct outgoing *outgoing)
{
    if (!outgoing)
        return;
    list_remove(&outgoing->node);
    if (outgoing->serving)
        outgoing->serving->serving--;
    free(outgoing->copy);
    free(outgoing);
}

/* Called only once it is plain that the message must wait, and so copies only what is unsent. */
static void use_copy(struct outgoing *outgoing)
{
    if (outgoing->copy)
        outgoing->body = memcpy(outgoing->copy, outgoing->body, bytes_left(outgoing));
}

static void finish(struct outgoing *outgoing, weft_status_t status)
{
    op_complete(outgoing->op, status);
    outgoing_destroy(outgoing);
}

static void finish_request(weft_ep_t *ep, struct outgoing *outgoing, weft_status_t status)
{
    ep->queued_bytes -= outgoing->charge;
    op_relieve(ep);
    finish(outgoing, status);
}

weft_status_t outbox_lose_on_fault(struct peer *peer, weft_status_t status)
{
    if (status == WEFT_OK || status == WEFT_ERR_AGAIN || status == WEFT_ERR_NO_MEMORY)
        return status;
    peer_lose(peer, weft_last_error());
    if (peer->reaped) /* its link was kept only to say that it was dropped */
        peer_disconnect(peer);
    return peer_error(peer);
}

void outbox_note_starvation(struct peer *peer, weft_status_t status)
{
    if (status != WEFT_ERR_NO_MEMORY) {
        peer->starved_since_ns = 0;
        return;
    }
    peer->all->starved = true;
    if (!peer->starved_since_ns)
        peer->starved_since_ns = weft_now_ns();
    else if (weft_now_ns() - peer->starved_since_ns > STARVED_NS)
        peer_lose(peer, weft_last_error());
}

weft_status_t outbox_try(struct peer *peer, const struct message *message)
{
    if (!peer->transport || (peer->loss && wire_type(message->header) != WIRE_DROPPED))
        return peer_error(peer);
    return outbox_lose_on_fault(peer, peer->transport->ops.send(peer->link.link, message->header,
                                                                message->head, message->head_size,
                                                                message->body, message->size));
}

/* Sends the next frame of a queued message, with `flags` added to its header. */
static weft_status_t send_frame(struct peer *peer, struct outgoing *outgoing, uint64_t flags)
{
    struct message frame = {outgoing->header | flags, outgoing->head, outgoing->head_size,
                            outgoing->body, bytes_left(outgoing)};
    if (frame.head_size + frame.size > peer->link.max_frame) {
        outgoing->header |= WIRE_PART;
        frame.header |= WIRE_PART;
    }
    if (frame.header & WIRE_PART) {
        frame.head = (const uint8_t *)outgoing + offsetof(struct outgoing, part);
        frame.head_size += sizeof outgoing->part;
        size_t room = (peer->link.max_frame - frame.head_size) & ~(size_t)63;
        if (frame.size > room) {
            /* Credits ride on the last part: the reply is parked until that has gone. */
            frame.size = room;
            frame.header &= ((uint64_t)1 << WIRE_CREDITS_SHIFT) - 1;
        }
    }
    weft_status_t status = outbox_try(peer, &frame);
    outbox_note_starvation(peer, status);
    if (status)
        return status;
    if (frame.size)
        outgoing->body += frame.size;
    outgoing->part.at += frame.size;
    outgoing->sent = !bytes_left(outgoing);
    return WEFT_OK;
}

static bool drained(struct peer *peer)
{
    return peer->transport &&
           (!peer->transport->ops.drain ||
            !outbox_lose_on_fault(peer, peer->transport->ops.drain(peer->link.link)));
}

static bool pump_class(struct peer *peer, struct list *queue)
{
    unsigned moves = 0;
    for (struct outgoing *next; moves < FRAMES_PER_PUMP && (next = first(queue)); moves++) {
        if (!next->sent && send_frame(peer, next, 0) != WEFT_OK)
            break;
        if (next->sent && next->drain && !drained(peer))
            break;
        if (next->sent)
            finish(next, WEFT_OK);
    }
    return moves > 0;
}

static bool may_send(const struct channel *channel, const struct outgoing *next)
{
    return next && !next->gated && (channel->window.available || !wire_spends_credit(next->header));
}

void outbox_review(struct channel *channel)
{
    struct peer *peer = channel->peer;
    const struct outgoing *next = first(&channel->requests);
    size_t room = peer->link.max_frame - WIRE_MAX_ARGS_SIZE;
    bool clear = !next && !peer->loss && !channel->window.debt;
    channel->fast_limit = clear ? 1 + (room < WEFT_MAX_MEDIUM ? room : WEFT_MAX_MEDIUM) : 0;

    if (channel->window.available) {
        channel->stalled = false;
    } else if (next && wire_spends_credit(next->header) && !channel->stalled) {
        channel->stalled = true;
        channel->stats.stalls++;
    }
    if (may_send(channel, next)) {
        chore_add(peer->all, &peer->ready, &channel->ready_node);
        chore_add(peer->all, &peer->all->busy, &peer->busy_node);
    } else {
        list_remove(&channel->ready_node);
    }
}

static bool pump_requests(struct channel *channel)
{
    unsigned moves = 0;
    for (; moves < FRAMES_PER_PUMP && !channel->peer->bundle; moves++) {
        struct outgoing *next = first(&channel->requests);
        if (!may_send(channel, next))
            break;
        bool last_credit = wire_spends_credit(next->header) && channel->window.available == 1;
        if (send_frame(channel->peer, next, last_credit ? WIRE_STALLED : 0) != WEFT_OK)
            break;
        channel->window.available -= wire_spends_credit(next->header);
        if (next->sent)
            finish_request(channel->ep, next, WEFT_OK);
    }
    outbox_review(channel);
    return moves > 0;
}

static void enqueue(struct list *queue, struct outgoing *outgoing)
{
    list_append(queue, &outgoing->node);
    if (outgoing->op)
        outgoing->op->outgoing = outgoing;
    if (outgoing->serving)
        outgoing->serving->serving++;
}

/* A message joins its queue at the end, so it is still there exactly if the queue is not empty. */
void outbox_post(struct peer *peer, struct outgoing *outgoing)
{
    struct list *queue = &peer->outbox[wire_class(outgoing->header)];
    bool is_first = list_empty(queue);
    enqueue(queue, outgoing);
    if (is_first)
        pump_class(peer, queue);
    if (list_empty(queue))
        return;
    use_copy(CONTAINER_OF(queue->prev, struct outgoing, node));
    chore_add(peer->all, &peer->all->busy, &peer->busy_node);
}

void outbox_post_request(struct channel *channel, struct outgoing *outgoing)
{
    bool is_first = list_empty(&channel->requests);
    enqueue(&channel->requests, outgoing);
    if (is_first)
        pump_requests(channel);
    if (list_empty(&channel->requests))
        return;
    struct outgoing *last = CONTAINER_OF(channel->requests.prev, struct outgoing, node);
    use_copy(last);
    if (!last->op) {
        last->charge = sizeof *last + (last->copy ? bytes_left(last) : 0);
        channel->ep->queued_bytes += last->charge;
    }
}

weft_status_t outbox_send(struct peer *peer, const struct message *message, enum keep keep,
                          weft_op_t *op)
{
    if (peer->loss || peer->bye_sent)
        return peer_error(peer);
    bool drain = op && peer->transport->ops.drain;
    if (!drain && !(message->header & WIRE_PART) &&
        list_empty(&peer->outbox[wire_class(message->header)]) &&
        message->head_size + message->size <= peer->link.max_frame) {
        weft_status_t status = outbox_try(peer, message);
        if (!status)
            op_complete(op, WEFT_OK);
        if (status != WEFT_ERR_AGAIN)
            return status;
    }
    struct outgoing *outgoing;
    weft_status_t status = outgoing_create(message, keep, &outgoing);
    if (status)
        return status;
    outgoing->op = op;
    outgoing->drain = drain;
    outbox_post(peer, outgoing);
    return WEFT_OK;
}

void outbox_signal(struct peer *peer, uint64_t header, const void *head, size_t head_size)
{
    struct message message = {.header = header, .head = head, .head_size = head_size};
    if (outbox_send(peer, &message, KEEP_BORROW, NULL) == WEFT_ERR_NO_MEMORY)
        peer_lose(peer, weft_last_error());
}

void outbox_signal_number(struct peer *peer, uint64_t header, uint64_t value)
{
    outbox_signal(peer, header, &(struct wire_number){value}, sizeof(struct wire_number));
}

static bool pump_peer(struct peer *peer)
{
    bool moved = pump_class(peer, &peer->outbox[WEFT_FRAME_SYSTEM]);
    moved |= pump_class(peer, &peer->outbox[WEFT_FRAME_REPLY]);
    LIST_EACH (node, &peer->ready)
        moved |= pump_requests(CONTAINER_OF(node, struct channel, ready_node));
    moved |= pump_class(peer, &peer->outbox[WEFT_FRAME_DATA]);
    moved |= transfer_issue(peer);

    bool idle = list_empty(&peer->ready) && list_empty(&peer->unissued);
    for (unsigned i = 0; i < WEFT_FRAME_CLASSES; i++)
        idle &= list_empty(&peer->outbox[i]);
    if (peer->reaped && (idle || !peer->transport)) {
        outbox_purge(peer, WEFT_ERR_PEER_LOST);
        peer_disconnect(peer);
    } else if (idle) {
        list_remove(&peer->busy_node);
    }
    return moved;
}

bool outbox_pump(struct conduits *all)
{
    all->starved = false;
    bool moved = bundle_send_all(all);
    LIST_EACH (node, &all->busy)
        moved |= pump_peer(CONTAINER_OF(node, struct peer, busy_node));
    return moved;
}

weft_status_t outbox_stop_serving(struct conduits *all, struct segment *segment)
{
    if (!segment->serving)
        return WEFT_OK;
    LIST_EACH (busy, &all->busy) {
        struct peer *peer = CONTAINER_OF(busy, struct peer, busy_node);
        LIST_EACH (node, &peer->outbox[WEFT_FRAME_DATA]) {
            struct outgoing *outgoing = CONTAINER_OF(node, struct outgoing, node);
            if (outgoing->serving != segment)
                continue;
            outgoing->copy = malloc(bytes_left(outgoing) + 1);
            if (!outgoing->copy)
                return WEFT_FAIL_MEMORY("the rest of a peer's get");
            use_copy(outgoing);
            outgoing->serving = NULL;
            segment->serving--;
        }
    }
    return WEFT_OK;
}

void outbox_purge(struct peer *peer, weft_status_t status)
{
    for (unsigned i = 0; i < WEFT_FRAME_CLASSES; i++)
        for (struct list *node; (node = list_pop(&peer->outbox[i]));)
            finish(CONTAINER_OF(node, struct outgoing, node), status);
    list_remove(&peer->busy_node);
}

void outbox_purge_requests(struct channel *channel, weft_status_t status)
{
    for (struct list *node; (node = list_pop(&channel->requests));)
        finish_request(channel->ep, CONTAINER_OF(node, struct outgoing, node), status);
    outbox_review(channel);
}
