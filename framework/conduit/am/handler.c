#include "framework/conduit/am/handler.h"

#include "framework/conduit/am/dispatcher.h"
#include "framework/conduit/am/split.h"
#include "framework/conduit/rma/segment.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

const char *weft_refusal_text(weft_refusal_t refusal)
{
    static const char *const texts[] = {
        [WEFT_REFUSAL_NONE] = "not refused",
        [WEFT_REFUSAL_ENDPOINT] = "the endpoint is gone, or was closed while disabled",
        [WEFT_REFUSAL_HANDLER] = "no such handler",
        [WEFT_REFUSAL_SEGMENT] = "the endpoint has no segment, or has given up the one meant",
        [WEFT_REFUSAL_OFFSET] = "the offset is outside the segment",
        [WEFT_REFUSAL_LENGTH] = "the data does not fit",
        [WEFT_REFUSAL_MEMORY] = "the receiver is out of memory",
        [WEFT_REFUSAL_REVOKED] = "the receiver has revoked the team",
    };
    return (size_t)refusal < sizeof texts / sizeof *texts ? texts[refusal] : "an unknown refusal";
}

static void run(struct channel *channel, const struct handler *handler, const weft_msg_t *msg)
{
    weft_ep_t *ep = channel->ep;
    struct dispatcher *dispatcher = ep->dispatcher;
    bool unlocks = endpoint_unlocks(ep);
    struct delivery *delivery = unlocks ? &dispatcher->unlocked : &dispatcher->delivery;
    assert(endpoint_loop(ep)->inside && !delivery->reply_to);
    const struct handler chosen = *handler;
    weft_trace_fn *before = ep->before;
    void *trace_user = ep->trace_user;
    delivery->msg = *msg;
    if (UNLIKELY(ep->traced))
        trace_handler(endpoint_trace(ep), TRACE_HANDLER, ep->shown, msg->handler, msg->source);
    struct callout callout;
    if (unlocks)
        dispatcher_unlock(ep, &callout);
    if (before)
        before(&delivery->msg, trace_user);
    delivery->reply_to = msg->is_request && !msg->refusal ? channel : NULL;
    chosen.fn(&delivery->msg, chosen.user);
    delivery->reply_to = NULL;
    if (unlocks)
        loop_call_in(&callout);
    weft_trace_fn *after = ep->after;
    trace_user = ep->trace_user;
    if (after)
        LOOP_CALL_OUT(endpoint_loop(ep), &delivery->msg, after(&delivery->msg, trace_user));
    if (UNLIKELY(ep->traced))
        trace_handler(endpoint_trace(ep), TRACE_HANDLER_END, ep->shown, msg->handler, msg->source);
    dispatcher->running = NULL;
    loop_note_event(endpoint_loop(ep));
}

/* Reads the head of a request or reply. Returns false if the frame's sizes do not add up. */
static bool read_message(struct frame *frame, weft_msg_t *msg)
{
    enum wire_type type = wire_type(frame->header);
    bool is_long = wire_is_long(type);
    size_t place_size = is_long ? sizeof(struct wire_long) : 0;
    unsigned nargs = wire_nargs(frame->header);
    *msg = (weft_msg_t){
        .struct_size = sizeof *msg,
        .handler = wire_handler(frame->header),
        .kind = is_long ? WEFT_KIND_LONG : WEFT_KIND_SHORT,
        .is_request = wire_class(frame->header) == WEFT_FRAME_REQUEST,
    };
    /* With no data to align, a sender may leave the padding out. */
    size_t args_size = nargs * sizeof(uint32_t);
    if (frame->size != args_size)
        args_size = wire_padded(args_size);
    const uint8_t *head = nargs <= WEFT_MAX_ARGS ? frame_open(frame, place_size + args_size) : NULL;
    if (!head)
        return false;
    msg->args = (const uint32_t *)(head + place_size);
    msg->nargs = nargs;
    msg->size = frame->total;
    if (!is_long) {
        msg->kind = KIND_OF_SIZE(msg->size);
        return frame->total <= WEFT_MAX_MEDIUM;
    }
    msg->offset = ((const struct wire_long *)head)->offset;
    msg->size = ((const struct wire_long *)head)->size;
    return frame->total == (wire_carries_data(type) ? msg->size : 0) &&
           frame->total <= WEFT_MAX_MEDIUM;
}

/* Sends a message back. `header` has the endpoint, and the credits to return. */
static void refuse(struct peer *peer, uint64_t header, const weft_msg_t *msg, weft_refusal_t why)
{
    struct {
        struct wire_refusal refusal;
        uint32_t args[WEFT_MAX_ARGS];
    } head = {{{msg->offset, msg->size, 0, 0}, why, (uint16_t)msg->kind, msg->is_request}, {0}};
    if (msg->nargs)
        memcpy(head.args, msg->args, msg->nargs * sizeof *msg->args);
    outbox_signal(peer, WIRE_REFUSAL | header | wire_am(msg->handler, msg->nargs), &head,
                  sizeof head.refusal + wire_args_size(msg->nargs));
}

/* Returns why a Long that read_message has accepted must be refused, or WEFT_REFUSAL_NONE. */
static weft_refusal_t long_refusal(const weft_ep_t *ep, enum wire_type type, const weft_msg_t *msg)
{
    const struct wire_long *place = (const struct wire_long *)msg->args - 1;
    /* Only this rank itself places data in an attached segment, and the segment may have moved
     * since. */
    bool placed = type == WIRE_REQUEST_PLACED || type == WIRE_REPLY_PLACED;
    if (placed && !place->segment && place->moves != ep->segment->moves)
        return WEFT_REFUSAL_SEGMENT;
    return region_refusal(segment_find(ep, msg->offset), place->segment, msg->offset, msg->size);
}

/* Checks a whole message, and runs its handler or sends it back. */
static void dispatch(struct channel *channel, weft_msg_t *msg, const struct frame *body,
                     weft_refusal_t refusal)
{
    weft_ep_t *ep = channel->ep;
    const struct handler *handler = &ep->handlers[msg->handler];
    if (!ep->enabled)
        refusal = ep->revoked_here ? WEFT_REFUSAL_REVOKED : WEFT_REFUSAL_ENDPOINT;
    else if (!handler->fn)
        refusal = WEFT_REFUSAL_HANDLER;
    else if (!refusal && msg->kind == WEFT_KIND_LONG)
        refusal = long_refusal(ep, wire_type(body->header), msg);
    if (refusal) {
        channel->stats.refusals_sent++;
        ep->refused_reply |= !msg->is_request;
        refuse(channel->peer, channel_repay(channel), msg, refusal);
        return;
    }

    msg->ep = ep->primary;
    msg->source = channel->peer->rank;
    msg->data = body->total ? body->data : (void *)msg->args;
    if (msg->kind == WEFT_KIND_LONG) {
        msg->data = region_address(segment_find(ep, msg->offset), msg->offset);
        if (body->total && msg->data)
            memcpy(msg->data, body->data, body->total);
    }
    weft_stats_t *stats = &channel->stats;
    count_traffic(msg->is_request ? stats->requests_received : stats->replies_received, msg->kind,
                  msg->size);
    run(channel, handler, msg);
}

/* Gathers a message's parts, each of which repeats its head, and dispatches it at the last. */
static bool take_part(struct channel *channel, weft_msg_t *msg, struct frame *frame)
{
    struct inbox *inbox = inbox_get(channel);
    if (!inbox)
        return true;
    struct assembly *assembly = &inbox->assemblies[wire_class(frame->header)];
    if (frame->at != assembly->filled || !frame->size ||
        (frame->at && frame->total != assembly->total))
        return false;
    if (!frame->at)
        *assembly = (struct assembly){.bytes = malloc(frame->total), .total = frame->total};
    if (assembly->bytes)
        memcpy(assembly->bytes + frame->at, frame->data, frame->size);
    assembly->filled += frame->size;
    if (frame_is_last(frame)) {
        frame->data = assembly->bytes;
        *assembly = (struct assembly){0};
        dispatch(channel, msg, frame, frame->data ? WEFT_REFUSAL_NONE : WEFT_REFUSAL_MEMORY);
        free(frame->data);
    }
    return true;
}

static bool take_message(struct channel *channel, struct frame *frame)
{
    weft_msg_t msg;
    bool adds_up = read_message(frame, &msg);
    weft_refusal_t refusal = WEFT_REFUSAL_NONE;
    if (wire_type(frame->header) == WIRE_REQUEST_SPLIT)
        refusal = split_take_outcome(channel, msg.offset);
    if (!adds_up)
        refusal = WEFT_REFUSAL_LENGTH;
    if (frame->header & WIRE_PART)
        return !refusal && take_part(channel, &msg, frame);
    dispatch(channel, &msg, frame, refusal);
    return true;
}

/* Handles one of this rank's messages that its target has sent back. */
static bool take_refusal(struct channel *channel, struct frame *frame)
{
    weft_ep_t *ep = channel->ep;
    unsigned nargs = wire_nargs(frame->header);
    const struct wire_refusal *head = frame_open(frame, sizeof *head + wire_args_size(nargs));
    if (!head || nargs > WEFT_MAX_ARGS || !head->refusal || head->kind > WEFT_KIND_LONG)
        return false;
    weft_msg_t msg = {
        .struct_size = sizeof msg,
        .ep = ep->primary,
        .args = (const uint32_t *)(head + 1),
        .size = head->place.size,
        .offset = head->place.offset,
        .source = channel->peer->rank,
        .handler = wire_handler(frame->header),
        .nargs = nargs,
        .kind = (weft_kind_t)head->kind,
        .refusal = (weft_refusal_t)head->refusal,
        .is_request = head->is_request,
    };
    channel->stats.refusals_received++;
    if (ep->enabled && ep->on_refusal.fn) {
        run(channel, &ep->on_refusal, &msg);
    } else {
        weft_status_t status =
            msg.refusal == WEFT_REFUSAL_REVOKED ? WEFT_ERR_REVOKED : WEFT_ERR_REFUSED;
        weft_error_format("rank %d refused a %s for handler %u: %s", msg.source,
                          msg.is_request ? "request" : "reply", msg.handler,
                          weft_refusal_text(msg.refusal));
        if (!channel_note_refusal(channel, msg.is_request, status))
            return true;
        if (status == WEFT_ERR_REFUSED) /* the other kind is a normal part of a recovery */
            context_warn(endpoint_job(ep)->w, status, "%s", weft_last_error());
        loop_note_event(endpoint_loop(ep));
    }
    return true;
}

bool handler_receive(struct channel *channel, struct frame frame)
{
    enum wire_type type = wire_type(frame.header);
    if (type == WIRE_REFUSAL)
        return take_refusal(channel, &frame);
    if (type == WIRE_FLUSH) {
        outbox_signal(channel->peer, WIRE_FLUSHED | channel_repay(channel), NULL, 0);
        return true;
    }
    /* The credit is counted first, so that the handler's reply returns it. */
    channel_owe(channel, wire_spends_credit(frame.header));
    bool sound =
        type == WIRE_LONG_DATA ? split_store(channel, &frame) : take_message(channel, &frame);
    if (sound && wire_spends_credit(frame.header))
        channel_acknowledge(channel, frame.header);
    return sound;
}

bool handler_receive_orphan(const struct endpoints *table, struct peer *peer, struct frame *frame)
{
    enum wire_type type = wire_type(frame->header);
    uint64_t header = wire_same_endpoint(frame->header) |
                      (uint64_t)wire_spends_credit(frame->header) << WIRE_CREDITS_SHIFT;
    if (type == WIRE_REFUSAL)
        return true;
    if (type == WIRE_FLUSH || type == WIRE_LONG_DATA) {
        outbox_signal(peer, (type == WIRE_FLUSH ? WIRE_FLUSHED : WIRE_CREDITS) | header, NULL, 0);
        return true;
    }
    weft_msg_t msg;
    if (!read_message(frame, &msg))
        return false;
    bool was_revoked = table->was_revoked[wire_endpoint(header)];
    if (frame_is_last(frame))
        refuse(peer, header, &msg, was_revoked ? WEFT_REFUSAL_REVOKED : WEFT_REFUSAL_ENDPOINT);
    else
        outbox_signal(peer, WIRE_CREDITS | header, NULL, 0);
    return true;
}
