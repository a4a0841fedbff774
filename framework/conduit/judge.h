/* Rank 0's part in choosing conduits: it alone reads every card, and tells the rest what to do. */
#ifndef FRAMEWORK_CONDUIT_JUDGE_H
#define FRAMEWORK_CONDUIT_JUDGE_H

#include "framework/conduit/state.h"

struct verdict {
    int32_t status;
    /* Of the transport that was opened last. */
    int32_t neighbours;
    uint32_t key_size;
    /* The one to open next; none if every pair is reached. */
    uint32_t everyone;
    char next[WEFT_COMPONENT_NAME_SIZE];
    char error[4096]; /* sent only up to its end */
};

/* Judges the current round. *rows starts as NULL, lasts between rounds, and is then freed. */
struct reach_row;
void judge_round(const struct conduits *all, struct reach_row **rows, struct verdict *verdict);

#endif
