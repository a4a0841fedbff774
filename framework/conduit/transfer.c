#include "framework/conduit/transfer.h"

#include "framework/conduit/channel.h"
#include "framework/conduit/op.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/segment.h"
#include "framework/conduit/serve.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct weft_transfer {
    /* The caller's request. */
    enum wire_type type; /* WIRE_PUT, WIRE_GET, WIRE_ATOMIC or WIRE_QUERY */
    struct wire_ask ask;
    const uint8_t *src;
    uint8_t *dst;
    uint64_t *result;
    size_t size;

    struct channel *channel;
    struct list node;
    weft_op_t *op;

    /* For a native one, which the component may take in pieces. */
    const void *key;
    struct list unissued_node;
    size_t issued;
    size_t pieces; /* in flight */
    bool failed;   /* it ends when its peer is reaped */
    struct outgoing *gated;
};

static void finish(weft_transfer_t *transfer, weft_status_t status)
{
    if (transfer->gated && !status) {
        transfer->gated->gated = false;
        outbox_review(transfer->channel);
    }
    op_complete(transfer->op, status);
    list_remove(&transfer->node);
    list_remove(&transfer->unissued_node);
    free(transfer);
}

static weft_status_t issue_piece(struct peer *peer, weft_transfer_t *transfer)
{
    const weft_conduit_ops_t *ops = &peer->transport->ops;
    size_t at = transfer->issued;
    size_t size = transfer->size - at;
    if (peer->link.max_transfer && size > peer->link.max_transfer)
        size = peer->link.max_transfer;
    uint64_t offset = transfer->ask.offset + at;
    weft_status_t status =
        transfer->type == WIRE_PUT
            ? ops->put(peer->link.link, transfer->key, offset, transfer->src + at, size, transfer)
            : ops->get(peer->link.link, transfer->key, offset, transfer->dst + at, size, transfer);
    outbox_note_starvation(peer, status);
    if (status)
        return outbox_lose_on_fault(peer, status);
    transfer->pieces++;
    transfer->issued += size;
    if (transfer->issued == transfer->size)
        list_remove(&transfer->unissued_node);
    return WEFT_OK;
}

bool transfer_issue(struct peer *peer)
{
    bool moved = false;
    while (!list_empty(&peer->unissued) && !peer->loss &&
           !issue_piece(peer, CONTAINER_OF(peer->unissued.next, weft_transfer_t, unissued_node)))
        moved = true;
    return moved;
}

void weft_conduit_complete(weft_transfer_t *transfer, weft_status_t status)
{
    transfer->pieces--;
    if (status)
        peer_drop(transfer->channel->peer, weft_last_error());
    transfer->failed |= status != WEFT_OK;
    if (!transfer->failed && !transfer->pieces && transfer->issued == transfer->size)
        finish(transfer, WEFT_OK);
}

static weft_status_t send_message(weft_transfer_t *transfer)
{
    const struct channel *channel = transfer->channel;
    struct wire_data head = {transfer->ask.token, transfer->ask.segment, transfer->ask.offset};
    struct message message = {transfer->type | channel->ep->header, &transfer->ask,
                              sizeof transfer->ask, NULL, 0};
    if (transfer->type == WIRE_PUT)
        message = (struct message){message.header | WIRE_PART, &head, sizeof head, transfer->src,
                                   transfer->size};
    return outbox_send(channel->peer, &message, KEEP_BORROW, NULL);
}

static bool is_native(const weft_transfer_t *transfer)
{
    const weft_conduit_ops_t *ops = &transfer->channel->peer->transport->ops;
    return transfer->size && segment_key(transfer->channel) &&
           ((transfer->type == WIRE_PUT && ops->put) || (transfer->type == WIRE_GET && ops->get));
}

static weft_status_t start(const weft_transfer_t *request)
{
    struct peer *peer = request->channel->peer;
    if (peer->loss)
        return peer_error(peer);
    weft_transfer_t *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return WEFT_FAIL_MEMORY("a transfer");
    *transfer = *request;
    transfer->ask.token = peer->next_token++;
    transfer->ask.segment = request->channel->ep->segment.serial;

    if (is_native(transfer)) {
        transfer->key = segment_key(transfer->channel);
        list_append(&peer->unissued, &transfer->unissued_node);
        transfer_issue(peer);
        if (!list_empty(&peer->unissued))
            chore_add(peer->all, &peer->all->busy, &peer->busy_node);
    } else {
        weft_status_t status = send_message(transfer);
        if (status) {
            free(transfer);
            return status;
        }
    }
    list_append(&peer->transfers, &transfer->node);
    return WEFT_OK;
}

static weft_kind_t kind_of(enum wire_type type)
{
    if (type == WIRE_ATOMIC)
        return WEFT_KIND_ATOMIC;
    return type == WIRE_PUT ? WEFT_KIND_PUT : WEFT_KIND_GET;
}

static void count_transfer(const weft_transfer_t *request)
{
    if (request->type != WIRE_QUERY)
        count_traffic(request->channel->stats.requests_sent, kind_of(request->type), request->size);
}

static weft_status_t run_remotely(weft_transfer_t *request, unsigned flags, weft_op_t **handle)
{
    weft_ep_t *ep = request->channel->ep;
    weft_status_t status = op_admit(ep, flags, handle);
    if (!status)
        status = op_create(ep, flags, true, &request->op);
    if (!status)
        status = start(request);
    if (status) {
        op_discard(request->op);
        return status;
    }
    count_transfer(request);
    return op_return(request->op, flags, handle);
}

/* A put is visible before anything that this rank does next. A flush does it for implicit ones. */
static void publish(unsigned flags)
{
    if (!(flags & WEFT_IMPLICIT))
        atomic_thread_fence(memory_order_seq_cst);
}

/* Returns false unless the whole job could be done through a mapping. */
static bool run_directly(const weft_transfer_t *request, unsigned flags)
{
    const struct channel *channel = request->channel;
    if (!request->size)
        return channel->ep->segment.records != NULL;
    if (!segment_is_mapped(channel, request->ask.offset, request->size))
        return false;
    uint8_t *remote = channel->mapped + request->ask.offset;
    if (request->type == WIRE_PUT) {
        memmove(remote, request->src, request->size);
        publish(flags);
    } else if (request->type == WIRE_GET) {
        memmove(request->dst, remote, request->size);
    } else {
        /* Only its owner touches a misaligned word: no instruction is sure to be atomic there. */
        if ((uintptr_t)remote % sizeof(uint64_t) && channel->peer->rank != channel->ep->all->rank)
            return false;
        uint64_t old = serve_atomic(remote, &request->ask);
        if (request->result)
            *request->result = old;
    }
    return true;
}

static weft_status_t run(weft_ep_t *ep, int rank, weft_transfer_t *request, unsigned flags,
                         weft_op_t **handle)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if (request->type != WIRE_ATOMIC && request->size && !request->src && !request->dst)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the local memory is NULL");
    /* On every transport, as on some no second try could ever succeed. */
    if (flags == WEFT_TRY && !handle)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_TRY needs a handle or WEFT_IMPLICIT, as a "
                                            "transfer may have to wait for its peer");
    LOOP_LOCKED(ep->all->loop);
    weft_status_t status = op_check_flags(flags, WEFT_TRY | WEFT_IMPLICIT, handle);
    if (!status)
        status = channel_get(ep, rank, &request->channel);
    if (!status)
        status = segment_prepare(request->channel, request->ask.offset, request->size);
    if (status)
        return status;
    if (!run_directly(request, flags))
        return run_remotely(request, flags, handle);
    count_transfer(request);
    if (handle)
        *handle = NULL;
    return WEFT_OK;
}

/* The channel, if a put or get with no handle is nothing but a copy. */
static inline struct channel *mapped_channel(weft_ep_t *ep, int rank, size_t offset, size_t size,
                                             unsigned flags)
{
    if (!ep || (unsigned)rank >= ep->fast_ranks || (flags & ~WEFT_IMPLICIT))
        return NULL;
    struct channel *channel = ep->channels[rank];
    return channel && segment_is_mapped(channel, offset, size) ? channel : NULL;
}

OUT_OF_LINE static weft_status_t put_slowly(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                            size_t size, unsigned flags, weft_op_t **op)
{
    weft_transfer_t request = {.type = WIRE_PUT, .ask.offset = offset, .src = src, .size = size};
    return run(ep, rank, &request, flags, op);
}

weft_status_t weft_put(weft_ep_t *ep, int rank, size_t offset, const void *src, size_t size,
                       unsigned flags, weft_op_t **op)
{
    struct channel *channel = mapped_channel(ep, rank, offset, size, flags);
    if (UNLIKELY(!channel || !src || op))
        return put_slowly(ep, rank, offset, src, size, flags, op);
    count_traffic(channel->stats.requests_sent, WEFT_KIND_PUT, size);
    memmove(channel->mapped + offset, src, size);
    publish(flags);
    return WEFT_OK;
}

OUT_OF_LINE static weft_status_t get_slowly(weft_ep_t *ep, int rank, size_t offset, void *dst,
                                            size_t size, unsigned flags, weft_op_t **op)
{
    weft_transfer_t request = {
        .type = WIRE_GET,
        .ask = {.offset = offset, .value = size},
        .dst = dst,
        .size = size,
    };
    return run(ep, rank, &request, flags, op);
}

weft_status_t weft_get(weft_ep_t *ep, int rank, size_t offset, void *dst, size_t size,
                       unsigned flags, weft_op_t **op)
{
    struct channel *channel = mapped_channel(ep, rank, offset, size, flags);
    if (UNLIKELY(!channel || !dst || op))
        return get_slowly(ep, rank, offset, dst, size, flags, op);
    count_traffic(channel->stats.requests_sent, WEFT_KIND_GET, size);
    memmove(dst, channel->mapped + offset, size);
    return WEFT_OK;
}

weft_status_t weft_atomic(weft_ep_t *ep, int rank, size_t offset, weft_atomic_t kind,
                          uint64_t value, uint64_t expected, uint64_t *old, unsigned flags,
                          weft_op_t **op)
{
    if ((unsigned)kind > WEFT_ATOMIC_COMPARE_SWAP)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there is no atomic operation %d", (int)kind);
    weft_transfer_t request = {
        .type = WIRE_ATOMIC,
        .ask = {.offset = offset, .value = value, .expected = expected, .atomic = kind},
        .size = sizeof value,
    };
    request.result = old;
    return run(ep, rank, &request, flags, op);
}

weft_status_t transfer_query(struct channel *channel, uint64_t *size)
{
    weft_transfer_t request = {.type = WIRE_QUERY, .channel = channel};
    request.result = size;
    return run_remotely(&request, 0, NULL);
}

weft_status_t transfer_long(struct channel *channel, size_t offset, const void *src, size_t size,
                            struct outgoing *header)
{
    header->gated = true;
    return start(&(weft_transfer_t){
        .type = WIRE_PUT,
        .ask.offset = offset,
        .src = src,
        .size = size,
        .channel = channel,
        .gated = header,
    });
}

bool transfer_fail_all(struct peer *peer, weft_status_t status)
{
    bool in_use = false;
    for (struct list *node; (node = list_pop(&peer->transfers));) {
        weft_transfer_t *transfer = CONTAINER_OF(node, weft_transfer_t, node);
        in_use |= transfer->pieces > 0;
        finish(transfer, status);
    }
    return in_use;
}

/* Answers come almost in order, so the search is short. */
static weft_transfer_t *find(struct peer *peer, uint64_t token)
{
    LIST_EACH (node, &peer->transfers) {
        weft_transfer_t *transfer = CONTAINER_OF(node, weft_transfer_t, node);
        if (transfer->ask.token == token)
            return transfer->key ? NULL : transfer;
    }
    return NULL;
}

bool transfer_receive_result(struct peer *peer, struct frame *frame)
{
    const struct wire_result *result = frame_open(frame, sizeof *result);
    weft_transfer_t *transfer = result ? find(peer, result->token) : NULL;
    if (!transfer)
        return false;
    weft_status_t status = WEFT_OK;
    if (result->failed)
        status =
            segment_range_error(peer->rank, result->value, transfer->ask.offset, transfer->size);
    else if (transfer->result)
        *transfer->result = result->value;
    finish(transfer, status);
    return true;
}

void *transfer_place(struct peer *peer, const struct wire_data *head, const struct frame *frame)
{
    const weft_transfer_t *transfer = find(peer, head->token);
    if (!transfer || transfer->type != WIRE_GET || !frame->total || frame->total != transfer->size)
        return NULL;
    return transfer->dst + frame->at;
}

void transfer_placed(struct peer *peer, const struct wire_data *head, const struct frame *frame)
{
    weft_transfer_t *transfer = find(peer, head->token);
    if (transfer && frame_is_last(frame))
        finish(transfer, WEFT_OK);
}

bool transfer_receive_data(struct peer *peer, struct frame *frame)
{
    const struct wire_data *head = frame_open(frame, sizeof *head);
    void *place = head ? transfer_place(peer, head, frame) : NULL;
    if (!place)
        return false;
    memcpy(place, frame->data, frame->size);
    transfer_placed(peer, head, frame);
    return true;
}
