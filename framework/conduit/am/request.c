/*
 * Sending requests. Most go straight to the component, from weft_am_request. send_request takes the
 * rest, which it admits and then sends at once, adds to a bundle or leaves in the send queue.
 */
#include "framework/conduit/am/send.h"
#include "framework/conduit/link/bundle.h"
#include "framework/conduit/rma/native.h"

/* How the caller learns that it may reuse its data, if the request cannot be sent at once. */
enum ending {
    ENDING_WAITED,  /* the call returns when the request has been sent */
    ENDING_TRACKED, /* by a handle, or the next flush */
    ENDING_COPIED   /* at once: the call may not wait, so the data is copied */
};

/* One call to send a request. */
struct request {
    struct am am;
    struct channel *own;     /* of the endpoint or lane that the call names */
    struct channel *channel; /* its carrier */
    unsigned flags;
    weft_op_t **handle;
    enum ending ending;
};

static enum ending choose_ending(const struct request *request, const weft_loop_t *loop)
{
    if (request->handle || (request->flags & WEFT_IMPLICIT))
        return ENDING_TRACKED;
    return loop->inside || (request->flags & WEFT_TRY) ? ENDING_COPIED : ENDING_WAITED;
}

static enum keep keep_of(const struct request *request)
{
    return request->ending == ENDING_COPIED ? KEEP_COPY : KEEP_BORROW;
}

static void count_request(const struct request *request)
{
    count_traffic(request->own->stats.requests_sent, am_kind(&request->am), request->am.size);
}

/* Makes a request wait until there is room for it, or fails it. Nothing has been sent yet. */
static weft_status_t admit(const struct request *request)
{
    struct channel *channel = request->channel;
    weft_ep_t *ep = request->own->ep;
    bool tracked = request->ending == ENDING_TRACKED;
    if (sendq_is_clear(channel) && !tracked)
        return WEFT_OK;
    if (!sendq_is_clear(channel) && !endpoint_loop(ep)->inside && (request->flags & WEFT_TRY)) {
        sendq_note_stall(channel);
        return op_again(ep, "the peer has no room for another request yet");
    }
    if (request->ending == ENDING_COPIED &&
        ep->base->queued_bytes >= endpoint_job(ep)->config->queue_size)
        return op_again(ep, "callbacks have queued conduit_queue_size bytes of requests");
    weft_status_t status = tracked ? op_admit(ep, request->flags, request->handle) : WEFT_OK;
    return !status && channel->peer->loss ? peer_error(channel->peer) : status;
}

static enum wire_type choose_type(const struct request *request)
{
    const struct channel *channel = request->channel;
    const struct am *am = &request->am;
    if (!am->is_long)
        return WIRE_REQUEST;
    if (am_is_packed(channel, am))
        return WIRE_REQUEST_PACKED;
    bool native = request->ending != ENDING_COPIED &&
                  segment_is_native(channel, am->place.region, true, am->size);
    return native || am_is_mapped(channel, am) ? WIRE_REQUEST_PLACED : WIRE_REQUEST_SPLIT;
}

static bool bundle_gone(void *user)
{
    return !((const struct peer *)user)->bundle;
}

static void describe_bundle(void *user, struct wait_facts *facts)
{
    *facts = (struct wait_facts){"weft_am_request", CAUSE_ROOM,
                                 .rank = ((const struct peer *)user)->rank};
}

/* Puts a request in a bundle, or on the wire as one frame; or returns WEFT_ERR_AGAIN. */
static weft_status_t send_at_once(const struct request *request, struct message message)
{
    struct channel *channel = request->channel;
    struct peer *peer = channel->peer;
    bool more = request->flags & WEFT_MORE;
    if (channel->window.available == 1)
        message.header |= WIRE_STALLED;

    /* A request without WEFT_MORE still joins an open bundle, as its last member. */
    bool bundled =
        sendq_is_clear(channel) && (more || peer->bundle) && bundle_add_request(peer, &message);
    if (!bundled || !more)
        bundle_send_all(peer->worker);
    if (!bundled) {
        if (!sendq_is_clear(channel) || peer->bundle ||
            message.head_size + message.size > peer->route.link.max_frame)
            return WEFT_ERR_AGAIN;
        weft_status_t status = outbox_try(peer, &message);
        if (status)
            return status;
    }
    sendq_spend(channel);
    count_request(request);
    /* The caller may stay outside Weft for a long time, so wait until the bundle has been sent. */
    if (!more && request->ending == ENDING_WAITED)
        loop_wait_shown(peer->worker->loop, bundle_gone, peer, WEFT_FOREVER, describe_bundle);
    return WEFT_OK;
}

/* Sends a large Long's data, ahead of its header: by a copy, a native put, or data frames. */
static weft_status_t send_long_data(const struct request *request, struct queued_request *header)
{
    struct channel *channel = request->channel;
    const struct am *am = &request->am;
    if (am_is_mapped(channel, am)) {
        am_copy_into_place(am);
        return WEFT_OK;
    }
    if (wire_type(header->outgoing.header) == WIRE_REQUEST_PLACED)
        return native_begin_long(header, am->place.region, am->offset, am->data, am->size);

    struct wire_data head = {.segment = am->place.region->serial, .offset = am->offset};
    struct message message = {WIRE_LONG_DATA | WIRE_PART | channel->ep->header, &head, sizeof head,
                              am->data, am->size};
    struct queued_request *data;
    weft_status_t status = sendq_prepare(channel, &message, keep_of(request), &data);
    if (status)
        return status;
    if (keep_of(request) == KEEP_BORROW)
        data->outgoing.lender = &header->lender;
    sendq_post(data, NULL);
    return WEFT_OK;
}

static weft_status_t send_queued(const struct request *request, const struct message *message)
{
    struct queued_request *queued = NULL;
    weft_op_t *op = NULL;
    weft_status_t status = sendq_prepare(request->channel, message, keep_of(request), &queued);
    if (!status && request->ending != ENDING_COPIED)
        status = op_create_for(request->own->ep, &request->own->ledger, request->flags,
                               request->am.is_long, &op);
    if (!status && !wire_carries_data(wire_type(message->header)))
        status = send_long_data(request, queued);
    if (status) {
        sendq_discard(queued);
        op_discard(op);
        return status;
    }
    count_request(request);
    sendq_post(queued, op);
    return op ? op_return(op, request->flags, request->handle) : WEFT_OK;
}

static weft_status_t send_request(weft_ep_t *ep, int rank, struct request *request)
{
    if (!ep)
        return ENDPOINT_MISSING;
    LOOP_LOCKED(endpoint_loop(ep));
    loop_attend(endpoint_loop(ep));
    request->ending = choose_ending(request, endpoint_loop(ep));
    struct am *am = &request->am;
    unsigned allowed = WEFT_TRY | WEFT_MORE | (am->is_long ? WEFT_IMPLICIT : 0);
    weft_status_t status = am_check(am, am->is_long ? SIZE_MAX : WEFT_MAX_MEDIUM);
    if (!status)
        status = op_check_flags(request->flags, allowed, request->handle);
    if (!status)
        status = channel_get(ep, rank, &request->own);
    if (!status)
        request->channel = request->own->carrier;
    if (!status && am->is_long)
        status = segment_locate(request->channel, am->offset, am->size, &am->place);
    bool may_wait = am->is_long && !op_has_room(ep);
    if (!status)
        status = admit(request);
    /* Callbacks and other threads run during a wait, and may have changed the segment. */
    if (!status && may_wait)
        status = segment_locate(request->channel, am->offset, am->size, &am->place);
    /* A loop of failures serves peers here, and one of successes when its credits run out. */
    if (status)
        return request->flags & WEFT_TRY ? status : op_serve(ep, status);

    struct am_head head;
    struct message message = am_message(ep, am, choose_type(request) | ep->header, &head);
    if (!wire_carries_data(wire_type(message.header))) {
        bundle_send_all(ep->worker);
        return send_queued(request, &message);
    }
    status = send_at_once(request, message);
    if (status == WEFT_ERR_AGAIN)
        return send_queued(request, &message);
    if (!status && request->handle)
        *request->handle = NULL;
    return status;
}

OUT_OF_LINE static weft_status_t request_slowly(weft_ep_t *ep, int rank, unsigned id,
                                                const uint32_t *args, unsigned nargs,
                                                const void *data, size_t size, unsigned flags)
{
    struct request request = {.am = {id, nargs, args, data, size, .is_long = false},
                              .flags = flags};
    return send_request(ep, rank, &request);
}

/*
 * The fast path makes every check of the slow one, and leaves to it all that is rare, such as
 * spending the last credit.
 */
ALWAYS_INLINE bool is_plain(const struct worker *worker, const struct channel *carrier, unsigned id,
                            const uint32_t *args, unsigned nargs, const void *data, size_t size,
                            unsigned flags)
{
    return LIKELY(size < carrier->gate.fast_limit) && LIKELY(carrier->window.available > 1) &&
           LIKELY(!(flags & ~WEFT_TRY)) && LIKELY(list_empty(&worker->bundles)) &&
           am_is_plain(id, args, nargs, data, size);
}

/*
 * What the slow path needs if the component has no room. A store to the stack costs a third of what
 * it takes to keep a value in a register across the call of `send`.
 */
struct attempt {
    struct channel *own;
    uint64_t header;
    const void *data;
    size_t size;
};

/* Counts the request first, so that nothing is left to do when `send` succeeds. */
ALWAYS_INLINE weft_status_t send_plain(const struct attempt *attempt, struct channel *carrier,
                                       const uint32_t *args, unsigned nargs)
{
    const struct attempt made = *attempt;
    carrier->window.available--;
    count_message(made.own->stats.requests_sent, made.size);
    return carrier->gate.send(carrier->gate.link, made.header, args, nargs * sizeof *args,
                              made.data, made.size);
}

/* Undoes send_plain after a failure, and releases the lock if the fast path took it. */
OUT_OF_LINE static weft_status_t take_back(const struct attempt *attempt, weft_status_t status,
                                           const uint32_t *args, unsigned flags)
{
    struct channel *own = attempt->own;
    weft_ep_t *ep = own->ep;
    int rank = own->peer->rank;
    weft_traffic_t *sent = &own->stats.requests_sent[KIND_OF_SIZE(attempt->size)];
    sent->messages--;
    sent->bytes -= attempt->size;
    own->carrier->window.available++;
    status = outbox_lose_on_fault(own->peer, status);
    if (ep->locked_ranks)
        loop_leave_after_send(endpoint_loop(ep));
    if (status != WEFT_ERR_AGAIN)
        return status;
    return request_slowly(ep, rank, wire_handler(attempt->header), args,
                          wire_nargs(attempt->header), attempt->data, attempt->size, flags);
}

/* Leaves the locked fast path for the slow one. */
OUT_OF_LINE static weft_status_t request_unlocked(weft_ep_t *ep, int rank, unsigned id,
                                                  const uint32_t *args, unsigned nargs,
                                                  const void *data, size_t size, unsigned flags)
{
    loop_leave(endpoint_loop(ep));
    return request_slowly(ep, rank, id, args, nargs, data, size, flags);
}

/* The fast path of a lane, and of a threaded context. */
ALWAYS_INLINE weft_status_t request_locked(weft_ep_t *ep, int rank, unsigned id,
                                           const uint32_t *args, unsigned nargs, const void *data,
                                           size_t size, unsigned flags)
{
    const struct worker *worker = ep->worker;
    weft_loop_t *loop = worker->loop;
    if (UNLIKELY((unsigned)rank >= ep->locked_ranks || !loop_enter(loop)))
        return request_slowly(ep, rank, id, args, nargs, data, size, flags);
    struct channel *own = ep->channels[(unsigned)rank];
    if (UNLIKELY(!own || !is_plain(worker, own->carrier, id, args, nargs, data, size, flags)))
        return request_unlocked(ep, rank, id, args, nargs, data, size, flags);
    struct attempt attempt = {own, ep->header | wire_am(id, nargs), data, size};
    weft_status_t status = send_plain(&attempt, own->carrier, args, nargs);
    return LIKELY(!status) ? loop_leave_after_send(loop) : take_back(&attempt, status, args, flags);
}

ALWAYS_INLINE weft_status_t request_quickly(weft_ep_t *ep, int rank, unsigned id,
                                            const uint32_t *args, unsigned nargs, const void *data,
                                            size_t size, unsigned flags)
{
    if (UNLIKELY(!ep))
        return request_slowly(ep, rank, id, args, nargs, data, size, flags);
    if ((unsigned)rank >= ep->fast_ranks)
        return request_locked(ep, rank, id, args, nargs, data, size, flags);
    struct channel *channel = ep->channels[(unsigned)rank];
    if (UNLIKELY(!channel || !is_plain(ep->worker, channel, id, args, nargs, data, size, flags)))
        return request_slowly(ep, rank, id, args, nargs, data, size, flags);
    struct attempt attempt = {channel, ep->header | wire_am(id, nargs), data, size};
    weft_status_t status = send_plain(&attempt, channel, args, nargs);
    return LIKELY(!status) ? WEFT_OK : take_back(&attempt, status, args, flags);
}

/* A Short, a Medium and the rest each have a copy, which saves only the registers that it needs. */
OUT_OF_LINE static weft_status_t request_args(weft_ep_t *ep, int rank, unsigned id,
                                              const uint32_t *args, unsigned nargs)
{
    return request_quickly(ep, rank, id, args, nargs, NULL, 0, 0);
}

OUT_OF_LINE static weft_status_t request_data(weft_ep_t *ep, int rank, unsigned id,
                                              const void *data, size_t size)
{
    if (UNLIKELY(!size))
        return request_args(ep, rank, id, NULL, 0);
    return request_quickly(ep, rank, id, NULL, 0, data, size, 0);
}

OUT_OF_LINE static weft_status_t request_any(weft_ep_t *ep, int rank, unsigned id,
                                             const uint32_t *args, unsigned nargs, const void *data,
                                             size_t size, unsigned flags)
{
    return request_quickly(ep, rank, id, args, nargs, data, size, flags);
}

weft_status_t weft_am_request(weft_ep_t *ep, int rank, unsigned id, const uint32_t *args,
                              unsigned nargs, const void *data, size_t size, unsigned flags)
{
    if (UNLIKELY(flags) || (UNLIKELY(nargs) && size))
        return request_any(ep, rank, id, args, nargs, data, size, flags);
    return UNLIKELY(nargs) ? request_args(ep, rank, id, args, nargs)
                           : request_data(ep, rank, id, data, size);
}

weft_status_t weft_am_request_long(weft_ep_t *ep, int rank, unsigned id, const uint32_t *args,
                                   unsigned nargs, const void *data, size_t size, size_t offset,
                                   unsigned flags, weft_op_t **op)
{
    struct request request = {
        .am = {id, nargs, args, data, size, offset, .is_long = true},
        .flags = flags,
        .handle = op,
    };
    return send_request(ep, rank, &request);
}
