/*
 * Checked traffic. Every rank sends each partner the same script of exchanges, again and again. A
 * receiver works out from its own count what must come next, down to the last byte, so it sees any
 * message that is lost, repeated, reordered or changed.
 */
#ifndef TOOLS_CHECK_CONDUIT_TRAFFIC_H
#define TOOLS_CHECK_CONDUIT_TRAFFIC_H

#include "tools/check/conduit/cases.h"

enum form {
    FORM_NONE,
    FORM_MEDIUM,
    FORM_LONG
}; /* a Short is a Medium of no bytes */

struct message {
    enum form form;
    unsigned nargs;
    size_t size;
    unsigned flags;
};

struct exchange {
    struct message request;
    struct message reply;
};

struct script {
    const struct exchange *exchanges; /* must outlive the traffic */
    size_t count;
    int reach; /* partners are this rank and the next reach - 1; 0 for all */
    enum segment segment;
};

struct partner {
    size_t sent;
    size_t received;
    size_t answered; /* the exchange after that of the last reply */
};

struct traffic {
    const struct check *c;
    struct script script;
    weft_ep_t *ep;
    struct partner *partners; /* by rank */
    size_t handled;           /* requests and replies */

    /* Longs in flight must not overlap, so each of a round has its own place. */
    size_t *places; /* of each exchange within a span */
    size_t span;
    uint8_t *segment;
    uint8_t *sources;
    weft_op_t **ops;

    uint8_t *request_data;
    uint8_t *reply_data;
};

/* Collective. Makes an endpoint, which stays disabled. */
struct traffic *traffic_open(const struct check *c, weft_t *w, struct script script);

/* Sends the next request of the script. Returns false for WEFT_ERR_AGAIN. */
bool traffic_send(struct traffic *t, int rank, unsigned flags);

/* Sends the whole script to each partner, and waits for the replies. */
void traffic_round(struct traffic *t);

/* Collective. Enables the endpoint, finishes the traffic, accounts for all of it and frees it. */
void traffic_close(struct traffic *t);

/* Collective. Opens, runs some rounds and closes. */
void traffic_run(const struct check *c, weft_t *w, struct script script, int rounds);

#endif
