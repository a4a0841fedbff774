/*
 * The target's side of a split Long, whose data and header come in different classes. Either may
 * overtake the other, but each class is in order, so the nth data belongs to the nth header.
 */
#ifndef FRAMEWORK_CONDUIT_AM_SPLIT_H
#define FRAMEWORK_CONDUIT_AM_SPLIT_H

#include "framework/conduit/am/inbox.h"

/* Takes a WIRE_LONG_DATA. Returns false if it is malformed. */
bool split_store(struct channel *channel, struct frame *frame);

/* Whether all the data for the next header has come. */
static inline bool split_has_arrived(const struct channel *channel)
{
    return channel->inbox && channel->inbox->longs_stored != channel->inbox->longs_run;
}

/*
 * Call this once for each header whose data has come. Returns why that data was not stored, or
 * WEFT_REFUSAL_NONE.
 */
weft_refusal_t split_take_outcome(struct channel *channel, uint64_t offset);

/*
 * Refuses the Longs whose data has been stored in the segment so far, because it has been replaced.
 * Those for added regions are left alone.
 */
void split_void_all(weft_ep_t *ep);

#endif
