/* Operations: the three ways to complete (wait, handle, implicit) behind one type. */
#ifndef FRAMEWORK_CONDUIT_OP_H
#define FRAMEWORK_CONDUIT_OP_H

#include "framework/conduit/state.h"

enum op_use {
    OP_WAITED,   /* its caller is waiting */
    OP_HANDLE,   /* the program has it */
    OP_IMPLICIT, /* frees itself, and leaves a failure for the next flush */
    OP_STEP      /* embedded in a collective, for its current send */
};

struct weft_op {
    struct list node; /* in the endpoint's `implicit`, or else in the context's `ops` */
    struct conduits *all;
    weft_ep_t *ep;
    enum op_use use;
    uint64_t ordinal; /* among the implicit ones */
    bool counted;     /* in the endpoint's in_flight */
    bool done;
    weft_status_t status;
    char *error;
    struct outgoing *outgoing; /* the queued message that will complete it, if one will */
};

/* Checks that a call's flags are among `allowed`, and agree with `handle`. */
weft_status_t op_check_flags(unsigned flags, unsigned allowed, weft_op_t *const *handle);

/* Returns WEFT_ERR_AGAIN, and has weft_wait return when it is worth trying again. */
weft_status_t op_again(weft_ep_t *ep, const char *why);
void op_relieve(weft_ep_t *ep);

/* Holds a call back while the endpoint has too much in flight; refuses one that may not wait. */
weft_status_t op_admit(weft_ep_t *ep, unsigned flags, weft_op_t *const *handle);

weft_status_t op_create(weft_ep_t *ep, unsigned flags, bool counted, weft_op_t **op);

/* Undoes op_create, for a call that failed before anything began. Accepts NULL. */
void op_discard(weft_op_t *op);

/* A failure takes the last error as its text. Accepts NULL. */
void op_complete(weft_op_t *op, weft_status_t status);

/* Ends the call that made `op`: waits for it, hands it over or leaves it to the next flush. */
weft_status_t op_return(weft_op_t *op, unsigned flags, weft_op_t **handle);

/* Waits for the implicit operations begun so far. Callbacks and threads may begin more. */
weft_status_t op_await_implicit(weft_ep_t *ep);

/* Keeps the last error for the next flush, unless one is waiting. */
void op_fail_flush(weft_ep_t *ep, weft_status_t status);
weft_status_t op_take_failure(weft_ep_t *ep);

void op_free_all(struct conduits *all);

#endif
