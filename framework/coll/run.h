/* Running one plan. */
#ifndef FRAMEWORK_COLL_RUN_H
#define FRAMEWORK_COLL_RUN_H

#include "framework/coll/board.h"

struct run {
    struct traffic traffic;
    struct board *board; /* NULL if every flow goes by messages */
    uint8_t *buffers[BUFFERS];
    const struct coll_step *step;
    const struct coll_step *end;
    bool entered;     /* `inflow` is the current step's */
    bool has_omitted; /* it has left out a receipt */
    struct inflow inflow;
    struct list sends;     /* the unfinished outflows, oldest first */
    struct outflow *spare; /* the next of the outflows that are reserved for the plan */
};

static inline uint8_t *run_address(const struct run *run, weft_spot_t spot)
{
    return (uint8_t *)((uintptr_t)run->buffers[spot >> SPOT_SHIFT] + SPOT_OFFSET(spot));
}

/* `buffers` must be set, and the last plan must be done. */
static inline void run_begin(struct run *run, const struct coll_plan *plan,
                             struct outflow *outflows)
{
    run->spare = outflows;
    run->step = plan->steps;
    run->end = plan->steps + plan->count;
    run->entered = false;
}

/* Does what it can within the traffic's budget. */
enum flow_result run_advance(struct run *run);

/* These are for a run that is blocked, and has budget left. */
int run_awaited(const struct run *run);
bool run_is_ready(const struct run *run); /* only a board can make it so */

/* As a runner's `place`. */
uint8_t *run_place(const struct run *run, size_t size);

/* Ends the sends of a run that has failed. */
void run_cancel(struct run *run);

#endif
