/* Sending replies. They come only from handlers, which hold the lock unless they are threaded. */
#include "framework/conduit/am/dispatcher.h"
#include "framework/conduit/am/send.h"

static struct delivery *delivery_of(weft_msg_t *msg)
{
    return CONTAINER_OF(msg, struct delivery, msg);
}

/*
 * Returns the channel to reply on, or NULL. `msg` may be the program's own copy, which is not part
 * of a delivery.
 */
static struct channel *reply_channel(weft_msg_t *msg)
{
    return msg->ep && msg == &msg->ep->dispatcher->delivery.msg ? delivery_of(msg)->reply_to : NULL;
}

static weft_status_t check_reply(struct channel *channel, struct am *am, unsigned flags)
{
    if (!channel)
        return WEFT_FAIL(WEFT_ERR_STATE, "only a request's handler may reply, and only once");
    weft_status_t status = am_check(am, WEFT_MAX_MEDIUM);
    if (!status)
        status = op_check_flags(flags, WEFT_MORE, NULL);
    if (!status && am->is_long)
        status = segment_locate(channel, am->offset, am->size, &am->place);
    return status;
}

static weft_status_t place_and_send(const struct channel *channel, const struct am *am,
                                    const struct message *message)
{
    if (channel->peer->bye_sent)
        return peer_error(channel->peer);
    struct outgoing *outgoing;
    weft_status_t status = outgoing_create(message, KEEP_BORROW, &outgoing);
    if (status)
        return status;
    am_copy_into_place(am);
    outbox_post(channel->peer, outgoing);
    return WEFT_OK;
}

static weft_status_t send_reply(weft_msg_t *msg, struct channel *channel, struct am *am,
                                unsigned flags)
{
    weft_status_t status = check_reply(channel, am, flags);
    if (status)
        return status;
    enum wire_type type = am->is_long ? WIRE_REPLY_PACKED : WIRE_REPLY;
    if (am_is_mapped(channel, am))
        type = WIRE_REPLY_PLACED;
    struct am_head head;
    struct message message = am_message(channel->ep, am, type | channel_repay(channel), &head);

    status = type == WIRE_REPLY_PLACED ? place_and_send(channel, am, &message)
                                       : outbox_send(channel->peer, &message, KEEP_COPY);
    if (status) {
        /* The credits were not sent after all. */
        channel_owe(channel, wire_credits(message.header));
        return status;
    }
    delivery_of(msg)->reply_to = NULL;
    count_traffic(channel->stats.replies_sent, am_kind(am), am->size);
    return WEFT_OK;
}

OUT_OF_LINE static weft_status_t reply_without_room(weft_msg_t *msg, uint64_t header,
                                                    const uint32_t *args, const void *data,
                                                    size_t size)
{
    struct am am = {wire_handler(header), wire_nargs(header), args, data, size, .is_long = false};
    return send_reply(msg, delivery_of(msg)->reply_to, &am, 0);
}

/* These two are the fast path, as in weft_am_request. */
ALWAYS_INLINE bool is_plain(const struct channel *channel, unsigned id, const uint32_t *args,
                            unsigned nargs, const void *data, size_t size, unsigned flags)
{
    return channel && size < channel->gate.fast_limit && !flags &&
           am_is_plain(id, args, nargs, data, size) &&
           list_empty(&channel->peer->outbox[WEFT_FRAME_REPLY]);
}

ALWAYS_INLINE weft_status_t send_plain(weft_msg_t *msg, struct channel *channel, unsigned id,
                                       const uint32_t *args, unsigned nargs, const void *data,
                                       size_t size)
{
    uint64_t header = WIRE_REPLY | channel->ep->header | wire_am(id, nargs) |
                      (uint64_t)channel->loan.owed << WIRE_CREDITS_SHIFT;
    weft_status_t status =
        channel->gate.send(channel->gate.link, header, args, nargs * sizeof *args, data, size);
    if (LIKELY(!status)) {
        credit_repay(&channel->ep->bank, &channel->loan);
        delivery_of(msg)->reply_to = NULL;
        count_message(channel->stats.replies_sent, size);
        return WEFT_OK;
    }
    return status == WEFT_ERR_AGAIN ? reply_without_room(msg, header, args, data, size)
                                    : outbox_lose_on_fault(channel->peer, status);
}

static weft_status_t reply(weft_msg_t *msg, struct am *am, unsigned flags)
{
    if (!msg)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the message is NULL");
    struct channel *channel = reply_channel(msg);
    weft_loop_t *loop = channel ? NULL : loop_of_callback(msg);
    if (!loop)
        return send_reply(msg, channel, am, flags);
    LOOP_LOCKED(loop);
    channel = delivery_of(msg)->reply_to;
    return !am->is_long && is_plain(channel, am->id, am->args, am->nargs, am->data, am->size, flags)
               ? send_plain(msg, channel, am->id, am->args, am->nargs, am->data, am->size)
               : send_reply(msg, channel, am, flags);
}

OUT_OF_LINE static weft_status_t reply_slowly(weft_msg_t *msg, unsigned id, const uint32_t *args,
                                              unsigned nargs, const void *data, size_t size,
                                              unsigned flags)
{
    return reply(msg, &(struct am){id, nargs, args, data, size, .is_long = false}, flags);
}

weft_status_t weft_am_reply(weft_msg_t *msg, unsigned id, const uint32_t *args, unsigned nargs,
                            const void *data, size_t size, unsigned flags)
{
    struct channel *channel = msg ? reply_channel(msg) : NULL;
    if (LIKELY(is_plain(channel, id, args, nargs, data, size, flags)))
        return send_plain(msg, channel, id, args, nargs, data, size);
    return reply_slowly(msg, id, args, nargs, data, size, flags);
}

weft_status_t weft_am_reply_long(weft_msg_t *msg, unsigned id, const uint32_t *args, unsigned nargs,
                                 const void *data, size_t size, size_t offset, unsigned flags)
{
    return reply(msg, &(struct am){id, nargs, args, data, size, offset, .is_long = true}, flags);
}
