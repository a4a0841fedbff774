/*
 * Frames that have arrived and must wait: for their endpoint to be enabled, for a split Long's
 * data, or behind another of their class. Their sender gets no credit back meanwhile, which bounds
 * their number.
 */
#ifndef FRAMEWORK_CONDUIT_HOLD_H
#define FRAMEWORK_CONDUIT_HOLD_H

#include "framework/conduit/state.h"

/* Returns whether the frame must wait. If so it has been copied or, for memory, its peer dropped.
 */
bool hold_if_needed(struct channel *channel, const struct frame *frame);

/* These have the next turn of the loop look at what is held. */
void hold_review(struct channel *channel);
void hold_review_all(weft_ep_t *ep);

/* Whether replies that the endpoint held are waiting for that turn. */
bool hold_replies_are_due(const weft_ep_t *ep);

/* In that turn: passes what need wait no longer to handler_receive. */
void hold_release(struct conduits *all);

void hold_discard(struct channel *channel);

#endif
