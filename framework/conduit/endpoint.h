/* An endpoint's local life; weft_ep_create and weft_ep_destroy add the collective part. */
#ifndef FRAMEWORK_CONDUIT_ENDPOINT_H
#define FRAMEWORK_CONDUIT_ENDPOINT_H

#include "framework/conduit/state.h"

weft_status_t endpoint_create(struct conduits *all, unsigned id, weft_ep_t **ep);

/* No transfer may be in flight. Accepts NULL. */
void endpoint_destroy(weft_ep_t *ep);

#endif
