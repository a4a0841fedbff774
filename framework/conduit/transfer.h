/* The initiator's side of put, get and atomics, where a mapping does not do the work. */
#ifndef FRAMEWORK_CONDUIT_TRANSFER_H
#define FRAMEWORK_CONDUIT_TRANSFER_H

#include "framework/conduit/state.h"

#include <weft/memory.h>

struct outgoing;

/* Starts a native put of a Long's data, and gates its header until that is complete. */
weft_status_t transfer_long(struct channel *channel, size_t offset, const void *src, size_t size,
                            struct outgoing *header);

/* Asks a peer for the size of its segment, and waits. */
weft_status_t transfer_query(struct channel *channel, uint64_t *size);

/* Offers the component the native transfers that it has not taken. Returns whether it took any. */
bool transfer_issue(struct peer *peer);

/* Fails them all with the last error. Returns whether the component was still working on any. */
bool transfer_fail_all(struct peer *peer, weft_status_t status);

/* These return false if the frame is malformed. */
bool transfer_receive_result(struct peer *peer, struct frame *frame);
bool transfer_receive_data(struct peer *peer, struct frame *frame);

/* The two halves of transfer_receive_data, for a body that the component stores itself. */
void *transfer_place(struct peer *peer, const struct wire_data *head, const struct frame *frame);
void transfer_placed(struct peer *peer, const struct wire_data *head, const struct frame *frame);

#endif
