/* The votes by which ranks agree that traffic has ended. */
#ifndef FRAMEWORK_CONDUIT_BALLOT_H
#define FRAMEWORK_CONDUIT_BALLOT_H

#include "framework/conduit/state.h"

/* Collective. Replaces `votes` with the union of everyone's. It fails as collectives do. */
weft_status_t ballot_on_tree(weft_ep_t *ep, uint32_t *votes);

/*
 * Takes this rank's bits of enum wire_vote, and returns the union of the survivors'. A loss that
 * kept a rank from voting has taken effect by then, and the first union after it has VOTE_BUSY.
 */
uint32_t ballot_hold(struct conduits *all, uint32_t votes);

/* Handles WIRE_VOTE, WIRE_VERDICT and WIRE_ABSENT. Returns false if the frame is malformed. */
bool ballot_receive(struct peer *peer, struct frame *frame);

#endif
