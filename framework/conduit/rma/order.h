/*
 * Starting accesses in the order that fences ask for.
 *
 * A store through a mapping is visible at once, and messages stay in order, so most fences have
 * nothing to do. But a write that goes another way could overtake an unfinished one. It is held,
 * with all the writes after it, until the earlier ones are visible. Meanwhile the channel's gate is
 * shut, so that the fast paths need not know of fences.
 */
#ifndef FRAMEWORK_CONDUIT_RMA_ORDER_H
#define FRAMEWORK_CONDUIT_RMA_ORDER_H

#include "framework/conduit/rma/transfer.h"

/*
 * Does an access whose arguments are sound, and ends the call as its flags and `handle` ask. The
 * context must be locked.
 */
weft_status_t order_run(weft_ep_t *ep, int rank, struct access *access, weft_op_t **handle);

/* The pump of a `struct transfers`. */
bool order_pump(struct source *source);

/*
 * The short way for a stream of small implicit puts to attached memory, which only messages reach.
 * It makes every check of order_run, and returns false if it has left the put to that.
 */
bool order_put_quickly(weft_ep_t *ep, int rank, const struct access *put);

#endif
