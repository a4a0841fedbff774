/*
 * Posted writes. A small implicit put or atomic that goes as a message needs no record, as its
 * source has been copied and only a flush asks about it. Both sides just count such writes, and the
 * target sends one receipt for all that it applied in a turn of its loop.
 *
 * A put with a signal is usually answered by another, which a receipt would delay. So it is lazy:
 * its receipt waits until a later write, a flush or a fence needs one.
 */
#ifndef FRAMEWORK_CONDUIT_RMA_POSTED_H
#define FRAMEWORK_CONDUIT_RMA_POSTED_H

#include "framework/conduit/rma/transfer.h"

/* The receipts that a worker must send before its turn ends, as the program may then compute. */
struct receipts {
    struct list due; /* of struct transfers */
    weft_timer_t *timer;
};

/* receipts_fini accepts a struct for which this failed. */
weft_status_t receipts_init(struct receipts *receipts, weft_loop_t *loop);
void receipts_fini(struct receipts *receipts);

/* Sends a small write. If it fails, nothing has begun. */
weft_status_t posted_send(struct transfers *transfers, const struct access *access);

/*
 * The same in short, for a contiguous put that is not lazy, to the region with this serial. Returns
 * false, with nothing begun, unless it follows an unconfirmed write and the link takes it at once.
 */
bool posted_put_next(struct transfers *transfers, const struct access *put, uint32_t serial);

/* Makes sure that every write so far will be confirmed. Until then they count as in flight. */
void posted_ask(struct transfers *transfers);

/* The same, and begins an implicit operation that completes when they have been confirmed. */
weft_status_t posted_track(struct transfers *transfers);

/* For transfers_fail. Unconfirmed writes fail the next flush. */
void posted_fail(struct transfers *transfers, weft_status_t status);

/* The target's side. `channel` is NULL if the endpoint does not exist. */
void posted_note_applied(struct peer *peer, struct channel *channel, uint64_t header);

/* Confirms the earlier writes at once, so that a WIRE_REJECTED is for the oldest that is left. */
void posted_send_receipt(const struct channel *channel);

/* Handles WIRE_CONFIRM, WIRE_APPLIED and WIRE_REJECTED. Returns false if the frame is malformed. */
bool posted_receive(struct channel *channel, struct frame *frame);

#endif
