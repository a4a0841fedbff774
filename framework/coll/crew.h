/*
 * A crew is what the coll framework keeps for a team. It is set up in the course of the program's
 * calls, which may not block, by exchanges that run as their first plans:
 *
 *   - In the first call, a census tells every member the others' islands and settings.
 *   - Once the team has proved busy, each island's first member makes a board and sends its key.
 *     The members then vote on whether all have mapped it. They use messages until it is agreed.
 */
#ifndef FRAMEWORK_COLL_CREW_H
#define FRAMEWORK_COLL_CREW_H

#include "framework/coll/cache.h"
#include "framework/coll/post.h"
#include "framework/coll/run.h"

enum crew_phase {
    CREW_NEW,
    CREW_IN_CENSUS,
    CREW_WITHOUT_BOARD, /* so far */
    CREW_IN_OFFER,
    CREW_IN_VOTE,
    CREW_SETTLED
};

struct crew {
    enum crew_phase phase;
    struct board *board; /* NULL unless every member of the island has it */
    struct cache cache;  /* its group is the team */
    struct team *team;
    uint64_t calls;          /* that have ended as tasks */
    struct setup *setup;     /* NULL once it is settled */
    struct leeway leeways[]; /* by member */
};

weft_status_t crew_create(struct team *team);

/*
 * Continues the set-up for a call, after the last plan that this gave has run. It gives the next
 * plan, and sets the run's buffers; or it stores NULL, when the call's own plans may run. No plan
 * of the set-up reduces, or needs scratch memory. A failure changes nothing, so it may be tried
 * again.
 */
weft_status_t crew_prepare(struct crew *crew, const struct call *call, struct run *run,
                           const struct coll_plan **plan);

#endif
