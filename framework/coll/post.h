/*
 * Flows by messages. A flow's first part goes at once, and the receiver keeps it until it is
 * wanted. If that part is WIRE_CONTINUED, the rest waits for a WIRE_READY, which the receiver sends
 * once it has reached the step. So a late member holds only first parts.
 *
 * A flow has one part queued at a time, so other traffic passes between the parts.
 */
#ifndef FRAMEWORK_COLL_POST_H
#define FRAMEWORK_COLL_POST_H

#include "framework/coll/flow.h"

/*
 * An optional receipt lets its receiver send some more bytes without one. Both members count down
 * what is left of that leeway, so they agree on which receipts are left out.
 */
struct leeway {
    uint32_t own;
    uint32_t theirs;
};

/* The leeway that a receipt gives. */
uint32_t post_leeway(const struct traffic *traffic);

/* Takes the call's bytes from the leeway. If it returns false, the receipt is due. */
bool post_spend_leeway(const struct traffic *traffic, uint32_t *leeway);

/* The flow must stay at its address while its `sending` is queued. */
enum flow_result post_send(struct traffic *traffic, struct outflow *flow);

enum flow_result post_receive(struct traffic *traffic, struct inflow *flow, int member);

/* Where the flow's next part can be stored as it arrives, if it has this size; or NULL. */
uint8_t *post_place(const struct traffic *traffic, const struct inflow *flow, size_t size);

#endif
