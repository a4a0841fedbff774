/* Bringing traffic to an end: a flush, an endpoint's last rounds, and the job's. */
#ifndef FRAMEWORK_CONDUIT_SETTLE_H
#define FRAMEWORK_CONDUIT_SETTLE_H

#include "framework/conduit/state.h"

/* Collective. Returns once no rank has a Long or a transfer in flight, or collectives fail. */
weft_status_t settle_segment(weft_ep_t *ep);

/*
 * Collective. Returns once no rank's endpoint has anything in flight, or collectives fail. Either
 * way, this rank's is left disabled, with nothing held or unfinished.
 */
weft_status_t settle_endpoint(weft_ep_t *ep);

void settle_receive_bye(struct peer *peer);

#endif
