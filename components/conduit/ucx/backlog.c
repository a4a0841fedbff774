/*
 * The backlog: frames that wait in Weft, and not in UCX.
 *
 * Before UCX 1.13 queues a message or packs one, it asks the peer for its endpoint's id. On tcp the
 * answer has to wait for a round trip, and an assertion aborts the peer if the asker dies in that
 * time. A message that leaves at once needs no id, so each frame waits here until it can do that.
 */
#include "ucx.h"

#include <string.h>

static ucs_status_t send_empty(const struct peer *peer)
{
    return send_at_once(peer, (struct part){0}, (struct part){"", 0});
}

/* Sends what is left of a frame. Sets `too_large` instead if UCX can never send it at once. */
static ucs_status_t send_rest(struct op *op, bool *too_large)
{
    if (!op->taken) {
        /* The chunk begins with the prefix and the head, and the body is sent from where it is. */
        const struct part header = {op->chunk, sizeof op->prefix + op->head.size};
        ucs_status_t status = send_at_once(op->peer, header, op->body);
        if (status == UCS_ERR_NO_RESOURCE) {
            /* If an empty message finds room, then the frame was refused for its size. */
            status = send_empty(op->peer);
            *too_large = status == UCS_OK;
            return status;
        }
        if (status)
            return status;
        op->taken = true;
    }
    /* A system frame ends with a trailer, for the reason that send_trailer in frames.c gives. */
    return frame_is_system(op) ? send_empty(op->peer) : UCS_OK;
}

/* Returns false if the operation has to wait. Otherwise it is no longer the backlog's. */
static bool offer(struct op *op)
{
    struct peer *peer = op->peer;
    bool too_large = false;
    ucs_status_t status =
        peer->gone || peer->failure ? UCS_ERR_CANCELED : send_rest(op, &too_large);
    if (status == UCS_ERR_NO_RESOURCE)
        return false;

    peer->system_sends -= frame_is_system(op);
    if (too_large)
        status = frame_post(op);
    else if (!status && op->sending)
        op_push(&peer->ucx->ended, op);
    else
        op_release(op);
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
