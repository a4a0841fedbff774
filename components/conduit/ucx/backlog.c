/*
 * Frames that wait here, and not in UCX.
 *
 * Before UCX 1.13 queues a message or packs one, it asks the peer for its endpoint's id. On tcp the
 * answer has to wait for a round trip, and an assertion aborts the peer if the asker dies in that
 * time. A message that goes at once needs no id, so each frame is offered until UCX takes it so.
 */
#include "ucx.h"

#include <string.h>

/* UCX's header is the prefix and the head, which the chunk joins. The body is sent in place. */
static ucs_status_t send_at_once(const struct op *op, bool empty)
{
    static const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL,
        .flags = UCP_AM_SEND_FLAG_EAGER,
    };
    const struct peer *peer = op->peer;
    return UCS_PTR_RAW_STATUS(peer->ucx->ucp.am_send_nbx(
        peer->ep, MESSAGE_ID, op->chunk, empty ? 0 : sizeof op->prefix + op->head.size,
        op->body.bytes, empty ? 0 : op->body.size, &param));
}

/* Returns false if the operation has to wait. A system frame ends with a trailer: see frames.c. */
static bool offer(struct op *op)
{
    struct peer *peer = op->peer;
    const bool system = frame_is_system(op);
    ucs_status_t status = peer->gone ? UCS_ERR_CANCELED : peer->failure;
    if (!status && !op->taken) {
        status = send_at_once(op, false);
        op->taken = status == UCS_OK;
    }
    if (op->taken ? system && !status : status == UCS_ERR_NO_RESOURCE)
        status = send_at_once(op, true);
    if (status == UCS_ERR_NO_RESOURCE)
        return false;

    peer->system_sends -= system;
    if (!status && !op->taken) {
        /* There was room for an empty message, so UCX's settings make this one too large. */
        status = frame_post(op);
    } else if (!status && op->sending) {
        op_push(&peer->ucx->ended, op);
    } else {
        op_release(op);
    }
    if (status)
        peer_fail(peer, status);
    return true;
}

void backlog_send(struct op *op)
{
    struct peer *peer = op->peer;
    memcpy(op->chunk, &op->prefix, sizeof op->prefix);
    part_move(&op->head, op->chunk + sizeof op->prefix);
    op->taken = false;
    peer->system_sends += frame_is_system(op);
    if (!peer->backlog && offer(op))
        return;

    if (!op->sending && !op->taken)
        frame_keep(op);
    if (!peer->backlog) {
        peer->backlog_end = &peer->backlog;
        peer->next_backlogged = peer->ucx->backlogged;
        peer->ucx->backlogged = peer;
    }
    op->next = NULL;
    *peer->backlog_end = op;
    peer->backlog_end = &op->next;
}

bool backlog_poll(struct ucx *ucx)
{
    bool worked = false;
    for (struct peer **link = &ucx->backlogged; *link;) {
        struct peer *peer = *link;
        while (peer->backlog) {
            struct op *next = peer->backlog->next;
            if (!offer(peer->backlog))
                break;
            peer->backlog = next;
            worked = true;
        }
        if (peer->backlog)
            link = &peer->next_backlogged;
        else
            *link = peer->next_backlogged;
    }
    return worked;
}
