/* The mapping of segments, for a conduit with WEFT_CONDUIT_ONE_HOST. */
#ifndef FRAMEWORK_CONDUIT_TRANSPORT_LOCAL_H
#define FRAMEWORK_CONDUIT_TRANSPORT_LOCAL_H

#include "framework/conduit/transport/transport.h"

/* Replaces the transport's operations for remote memory, its `exposer` and the size of its keys. */
void local_take_over(struct transport *transport);

#endif
