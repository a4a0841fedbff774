/* Rank 0's part in choosing conduits: it alone reads every card, and tells the rest what to do. */
#ifndef FRAMEWORK_CONDUIT_TRANSPORT_DECIDE_H
#define FRAMEWORK_CONDUIT_TRANSPORT_DECIDE_H

#include "framework/conduit/transport/transport.h"

struct decision {
    int32_t status;
    /* These three describe the transport that was opened last. */
    int32_t neighbours;
    uint32_t key_size;
    uint32_t single; /* some rank can open it only once */
    /* These three describe the conduit to open next. Its name is empty if every pair is reached. */
    uint32_t everyone;
    uint32_t in_reserve;
    char next[WEFT_COMPONENT_NAME_SIZE];
    char error[4096]; /* published only as far as its NUL */
};

struct reach_row;

/* Decides the current round. *rows starts as NULL and lasts between rounds; then free it. */
void decide_round(const struct transports *transports, struct reach_row **rows,
                  struct decision *decision);

#endif
