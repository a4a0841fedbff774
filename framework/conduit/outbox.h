/*
 * Messages on their way to the wire. One that cannot go at once waits in order with its class: in
 * its channel if it needs credits, otherwise with its peer.
 */
#ifndef FRAMEWORK_CONDUIT_OUTBOX_H
#define FRAMEWORK_CONDUIT_OUTBOX_H

#include "framework/conduit/state.h"

/* What happens to a body that must wait. Heads are always copied. */
enum keep {
    KEEP_BORROW,
    KEEP_COPY
};

struct outgoing {
    struct list node;
    uint64_t header;
    const uint8_t *body; /* what is left of it */
    uint8_t *copy;
    size_t head_size;
    bool sent;  /* its last frame has gone */
    bool drain; /* it is finished only when the link has drained */
    bool gated; /* a Long's header, waiting for the put that carries its data */
    weft_op_t *op;
    struct segment *serving; /* the segment that `body` points into */
    size_t charge;           /* to the endpoint's queued_bytes */
    struct wire_part part;
    uint8_t head[WIRE_MAX_HEAD]; /* follows `part`, so that they go as one piece */
};

/* With KEEP_COPY the memory is taken now, so that posting cannot fail half-way. */
weft_status_t outgoing_create(const struct message *message, enum keep keep, struct outgoing **out);

/* Takes it out of any queue, without completing its operation. Accepts NULL. */
void outgoing_destroy(struct outgoing *outgoing);

/* Send what they can and queue the rest. The message is theirs from here on. */
void outbox_post(struct peer *peer, struct outgoing *outgoing);
void outbox_post_request(struct channel *channel, struct outgoing *outgoing);

/* Sends one frame if the component takes it. A fault loses the peer. */
weft_status_t outbox_try(struct peer *peer, const struct message *message);

/* Takes a component's result. Any failure but for room or memory loses the peer, and becomes that.
 */
weft_status_t outbox_lose_on_fault(struct peer *peer, weft_status_t status);

/* Takes the result of trying what is queued. A shortage of memory that lasts loses the peer. */
void outbox_note_starvation(struct peer *peer, weft_status_t status);

/* Sends or queues a message that needs no credit. `op`, if any, completes once the link drains. */
weft_status_t outbox_send(struct peer *peer, const struct message *message, enum keep keep,
                          weft_op_t *op);

/* Sends a protocol message that is only a head. If it cannot be kept, the peer is lost. */
void outbox_signal(struct peer *peer, uint64_t header, const void *head, size_t head_size);
void outbox_signal_number(struct peer *peer, uint64_t header, uint64_t value);

/*
 * Call when a channel's credits, queue or peer have changed. Schedules what can now be sent, and
 * opens the fast paths only while nothing is queued, owed back or lost.
 */
void outbox_review(struct channel *channel);

/* Tries every peer that has something waiting. Returns whether anything moved. */
bool outbox_pump(struct conduits *all);

/* Gives queued messages that point into a segment their own copies. */
weft_status_t outbox_stop_serving(struct conduits *all, struct segment *segment);

/* Empty a queue, failing its operations with `status` and the last error. */
void outbox_purge(struct peer *peer, weft_status_t status);
void outbox_purge_requests(struct channel *channel, weft_status_t status);

#endif
