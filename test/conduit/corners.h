/* What the sequences of `corners` share. */
#ifndef TEST_CONDUIT_CORNERS_H
#define TEST_CONDUIT_CORNERS_H

#include "test/support/rank.h"

#include <stdatomic.h>

#define HANDLER 1
#define LAPS 500

extern weft_t *w;
extern weft_ep_t *ep; /* its handler adds to `count` */
extern int peer;
extern atomic_uint count;
extern uint8_t pattern[WEFT_MAX_MEDIUM];

weft_ep_t *open_endpoint(weft_handler_fn *fn);
void poke(weft_ep_t *through, unsigned flags);

/* Neither rank is in Weft while it waits here for the other. */
void meet_at(const char *fifo);

/* Rank 0's endpoint is left disabled, holding the reply to its request. */
void hold_a_reply(weft_ep_t *holder);

/* In corners_segment.c. */
void release_waits_for_handlers(void);
void a_long_never_runs_without_its_data(void);
void late_transfers_miss_the_next_segment(void);
void a_long_is_refused_if_its_memory_has_gone(void);
void a_long_for_a_region_outlives_the_segment(void);
void answers_reach_what_is_attached_next(void);
void an_allocation_cannot_be_displaced(void);

#endif
