/*
 * The eyes of a transport that is WEFT_CONDUIT_BLIND: an idle stream to each peer, which the peer's
 * kernel keeps alive while it is busy or stopped, and closes when it dies.
 *
 * The calls that take a lifeline accept NULL, for a transport that has none.
 */
#ifndef FRAMEWORK_CONDUIT_LIFELINE_H
#define FRAMEWORK_CONDUIT_LIFELINE_H

#include "framework/conduit/state.h"

/* Sets transport->lifeline if it needs one. That is to be closed even after a failure. */
weft_status_t lifeline_open(struct transport *transport);
void lifeline_close(struct lifeline *lifeline);

/* For this rank's card; empty if there is no lifeline. */
const char *lifeline_addresses(const struct lifeline *lifeline);

/* Sees to it that the rank is lost if it dies, or has died, unless it gave no addresses. */
weft_status_t lifeline_watch(struct lifeline *lifeline, int rank, const char *addresses);

/* Stops watching for good. If the rank is alive and watching too, it loses this one. */
void lifeline_forget(struct lifeline *lifeline, int rank);

#endif
