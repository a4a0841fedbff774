/* Which conduit serves which peer. */
#ifndef FRAMEWORK_CONDUIT_CHOICE_H
#define FRAMEWORK_CONDUIT_CHOICE_H

#include "framework/conduit/state.h"

/*
 * Collective. In each round every rank publishes its card, and rank 0 names the next conduit for
 * all to open, until every pair is reached. A `status` from before fails every rank.
 */
weft_status_t choice_open(struct conduits *all, weft_status_t status);
void choice_close(struct conduits *all);

/* Fetches a peer's address and makes its link. */
weft_status_t choice_connect(struct peer *peer);

#endif
