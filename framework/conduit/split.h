/*
 * The target's side of a split Long, whose data and header come in different classes. Either may
 * overtake the other, but each class is in order, so the nth data belongs to the nth header.
 */
#ifndef FRAMEWORK_CONDUIT_SPLIT_H
#define FRAMEWORK_CONDUIT_SPLIT_H

#include "framework/conduit/state.h"

/* Takes a WIRE_LONG_DATA. Returns false if it is malformed. */
bool split_store(struct channel *channel, struct frame *frame);

/* Whether all the data for the next header has come. */
static inline bool split_has_arrived(const struct channel *channel)
{
    return channel->longs_stored != channel->longs_run;
}

/* Once for each header, after that: why its data could not be stored, if it could not. */
weft_refusal_t split_take_outcome(struct channel *channel);

/* The segment has gone with the data stored so far, whose headers are therefore to be refused. */
static inline void split_void(struct channel *channel)
{
    channel->longs_void = channel->longs_stored + channel->long_begun;
}

void split_discard(struct channel *channel);

#endif
