#ifndef FRAMEWORK_CONDUIT_STATS_H
#define FRAMEWORK_CONDUIT_STATS_H

#include "framework/conduit/state.h"

/* Writes an endpoint's statistics to standard error, a line for each of its peers. */
void stats_print(const weft_ep_t *ep);

#endif
