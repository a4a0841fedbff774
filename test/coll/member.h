/* The scenes of test/coll/member, and what they share. */
#ifndef TEST_COLL_MEMBER_H
#define TEST_COLL_MEMBER_H

#include "test/coll/call.h"
#include "test/teams/scene.h"

/* Sizes of a block: one that goes in one piece by any way, and one that never does. */
#define SMALL ((size_t)24)
#define LARGE ((size_t)600000)

/* Whether this job's teams get a board in their first collective. If not, they never do. */
bool uses_boards(void);
int count_boards(void);

/* A team of all the ranks. A warm one has run a collective, and has its board if it will. */
struct team cold_team(void);
struct team warm_team(void);

/* A warm one that has broadcast from each root, so that its next broadcasts need few receipts. */
struct team trusting_team(void);

/* Prepares a call and starts it with a handle. */
weft_status_t start(struct call *call, const struct team *team);

/* Waits for a call that must succeed, checks it and frees it. */
void finish(struct call *call);

/* mismatches.c */
void play_other_calls(void);
void play_other_arguments(void);
void play_other_blocks(void);
void play_two_roots(void);
void play_old_roots(void);
void play_skipped_broadcast(void);

/* failures.c */
void play_small_death(void);
void play_large_death(void);
void play_unheard_death(void);
void play_reuse(void);
void play_staging(void);
void play_refusal(void);

/* shortages.c */
void play_shortage(void);
void play_famine(void);

/* waits.c */
void play_serving(void);
void play_waking(void);
void play_leaving(void);
void play_overtaking(void);
void play_running_ahead(void);

/* footprint.c */
void play_scratch(void);
void play_boards(void);

/* arguments.c */
void play_bad_arguments(void);
void play_wide_swap(void);
void play_huge(void);

/* numbers.c */
void play_numbers(void);

#endif
