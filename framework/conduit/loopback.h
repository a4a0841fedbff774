/* The transport from a rank to itself: a queue, so that handlers still run only in progress. */
#ifndef FRAMEWORK_CONDUIT_LOOPBACK_H
#define FRAMEWORK_CONDUIT_LOOPBACK_H

#include "framework/conduit/state.h"

void loopback_init(struct conduits *all);
void loopback_fini(struct conduits *all);
void loopback_connect(struct peer *peer);

/* Delivers what was queued before the call. */
void loopback_poll(struct conduits *all);

#endif
