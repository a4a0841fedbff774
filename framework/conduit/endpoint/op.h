/* Operations. One type covers every way to complete: in the call, by a handle, at a flush. */
#ifndef FRAMEWORK_CONDUIT_ENDPOINT_OP_H
#define FRAMEWORK_CONDUIT_ENDPOINT_OP_H

#include "util/loop/lock.h"

#include <weft/endpoint.h>

enum op_use {
    OP_WAITED,   /* the call that made it is waiting for it */
    OP_HANDLE,   /* the program has it */
    OP_CALLBACK, /* the program gave the handle to weft_op_then */
    OP_IMPLICIT  /* it frees itself, and leaves a failure for the next flush */
};

/* What a flush must know about an endpoint's traffic to one rank. A channel has one. */
struct ledger {
    struct list implicit; /* oldest first */

    weft_status_t failure; /* the first since the last flush */
    char *failure_text;
    uint32_t failure_kinds;  /* a bit for each status since the last flush */
    struct list failed_node; /* in its endpoint's `failed`, if there is a failure */
};

struct weft_op {
    struct list node; /* in its endpoint's `implicit`, or the context's `handles` or `due` */
    weft_loop_t *loop;
    weft_ep_t *ep; /* may be gone once the operation is done */
    enum op_use use;
    size_t weight; /* in its endpoint's in_flight */
    bool asked;    /* the program has waited for it, or tested it */
    bool blocking; /* the program is waiting for it without a timeout */
    bool done;
    weft_status_t status;
    char *error;

    union {
        struct { /* OP_IMPLICIT */
            uint64_t ordinal;
            struct ledger *ledger;
            struct list ledger_node;
        };
        struct { /* OP_CALLBACK */
            weft_op_fn *fn;
            void *user;
        };
    };
};

/* An endpoint's unfinished operations, and the failures that its next flush will report. */
struct operations {
    int64_t copy_budget;       /* see op_may_copy */
    unsigned finished_at_once; /* calls that gave a handle, and had nothing left to wait for */
    bool room_wanted;          /* it or a lane got WEFT_ERR_AGAIN, so more room ends a weft_wait */
    size_t in_flight;          /* Longs and transfers */
    struct list implicit;      /* oldest first */
    uint64_t implicit_begun;
    size_t callbacks_due; /* of operations that are complete; one that runs counts too */
    struct list failed;   /* ledgers, in the order of their first failures */
};

void operations_init(struct operations *operations);
void operations_fini(weft_ep_t *ep);

void ledger_init(struct ledger *ledger);
void ledger_fini(struct ledger *ledger);

/* Checks that a call's flags are among `allowed`, and agree with `handle`. */
weft_status_t op_check_flags(unsigned flags, unsigned allowed, weft_op_t *const *handle);

/* Returns WEFT_ERR_AGAIN, and has weft_wait return after the next op_signal_room. */
weft_status_t op_again(weft_ep_t *ep, const char *why);
void op_signal_room(weft_ep_t *ep);

/* Whether the endpoint has fewer than conduit_transfers in flight. */
bool op_has_room(const weft_ep_t *ep);

/* These count traffic that is in flight without an operation. */
void op_add_weight(weft_ep_t *ep, size_t weight);
void op_drop_weight(weft_ep_t *ep, size_t weight);

/* Holds a call back while the endpoint has too much in flight, or refuses it if it may not wait. */
weft_status_t op_admit(weft_ep_t *ep, unsigned flags, weft_op_t *const *handle);

/* Makes an operation that is not implicit, and that does not count against conduit_transfers. */
weft_status_t op_create(weft_ep_t *ep, weft_op_t **op);

/* Makes one for traffic to the ledger's rank. It counts as `weight` against conduit_transfers. */
weft_status_t op_create_for(weft_ep_t *ep, struct ledger *ledger, unsigned flags, size_t weight,
                            weft_op_t **op);

/*
 * For a call that blocks, and keeps its operation on the stack. op_wait_here ends the call: it
 * waits, and gives the result.
 */
static inline void op_init_here(weft_op_t *op, weft_ep_t *ep, weft_loop_t *loop)
{
    op->loop = loop;
    op->ep = ep;
    op->use = OP_WAITED;
    op->weight = 0;
    op->asked = op->blocking = true;
    op->done = false;
    op->error = NULL;
}

weft_status_t op_wait_here(weft_op_t *op);

/* Undoes op_create, for a call that failed before anything began. Accepts NULL. */
void op_discard(weft_op_t *op);

/* A failure takes the last error as its text. Accepts NULL. */
void op_complete(weft_op_t *op, weft_status_t status);

/* Ends the call that made `op`: waits for it, hands it over, or leaves it to the next flush. */
weft_status_t op_return(weft_op_t *op, unsigned flags, weft_op_t **handle);

/*
 * The end of a call that may wait. As loop_serve, it now and then turns the loop. It comes after
 * the call's own work, which callbacks therefore cannot overtake, and it keeps the call's result.
 */
weft_status_t op_serve(weft_ep_t *ep, weft_status_t status);

/*
 * The fast paths of put and get never turn the loop, so each copy is charged to a budget. When that
 * runs out, a call takes the slow path, where op_serve refills it.
 */
#define OP_COPY_BUDGET (4 << 20)
#define OP_COPY_COST 4096 /* on top of its bytes */

static inline bool op_may_copy(struct operations *operations, size_t size)
{
    return (operations->copy_budget -= (int64_t)size + OP_COPY_COST) >= 0;
}

/*
 * The handle for a call that may not wait, and has finished at once. It is usually NULL. Now and
 * then it is a complete operation, so that a loop of such calls serves peers in weft_op_wait.
 */
weft_op_t *op_finished_handle(weft_ep_t *ep);

struct endpoints;

/* Whether a worker has a callback of weft_op_then yet to run, be it due or not. */
bool op_owes_callback(const struct endpoints *table);

/* Runs the callbacks of weft_op_then that are due. */
void op_run_callbacks(struct list *due);

/*
 * Waits for the implicit operations begun so far: those of one ledger, or for NULL all. Callbacks
 * and threads may begin more.
 */
weft_status_t op_await_implicit(weft_ep_t *ep, const struct ledger *ledger);

/* Has the next flush report `status` and the last error, unless an earlier failure is waiting. */
void op_fail_flush(weft_ep_t *ep, struct ledger *ledger, weft_status_t status);

/* The failure that the next flush will report, or WEFT_OK. */
weft_status_t op_first_failure(const weft_ep_t *ep);

/* Whether a failure with this status is waiting for the next flush, as the first or a later one. */
bool op_flush_has_failed(const weft_ep_t *ep, weft_status_t status);

/* These return the first failure since the last flush, of all ranks or one, and forget the rest. */
weft_status_t op_take_failure(weft_ep_t *ep);
weft_status_t ledger_take_failure(struct ledger *ledger);

/* Moves any failures to a ledger of `ep`. It may change the last error. */
void ledger_pass_on(struct ledger *from, weft_ep_t *ep, struct ledger *to);

/* Frees the handles that the program never waited for, or whose callbacks never ran. */
void op_free_handles(struct list *handles);

#endif
