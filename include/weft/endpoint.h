/* Endpoints, each with its own handlers, segment, credits and statistics; and completion. */
#ifndef WEFT_ENDPOINT_H
#define WEFT_ENDPOINT_H

#include <weft/context.h>

WEFT_BEGIN_DECLS

typedef struct weft_ep weft_ep_t;
typedef struct weft_op weft_op_t;

#define WEFT_MAX_ENDPOINTS 1024 /* alive at once in a context */

/* Flags of sends and transfers. A call given one that it does not list fails. */
#define WEFT_TRY 0x1U      /* return WEFT_ERR_AGAIN instead of waiting */
#define WEFT_MORE 0x2U     /* may be held until the next message without it, or the next progress */
#define WEFT_IMPLICIT 0x4U /* take no handle (`op` is NULL) and complete at weft_flush */
#define WEFT_REUSE 0x8U    /* a transfer's source is the caller's again on return */
#define WEFT_LAZY 0x10U    /* the target may confirm an implicit transfer only when a flush asks */

/*
 * Collective. An endpoint talks to the one made by the same call on each rank. It starts
 * disabled, so that handlers and a segment can be put in place before anything runs. Once a rank
 * is lost this fails, and the calls of weft/team.h make endpoints instead.
 */
WEFT_API weft_status_t weft_ep_create(weft_t *w, weft_ep_t **ep);

/*
 * Collective. Finishes the endpoint's traffic, refuses what it still holds, and frees it with its
 * segment, whatever it returns, except for WEFT_ERR_IN_CALLBACK. After a loss it waits for the
 * surviving members, but on a rank that they have dropped it fails with WEFT_ERR_PEER_LOST. Accepts
 * NULL. An endpoint that is never destroyed ends with weft_finalize.
 *
 * If another endpoint's callback sends on `ep` during this call, that may come too late. The call
 * then returns WEFT_ERR_REFUSED or WEFT_ERR_RANGE.
 */
WEFT_API weft_status_t weft_ep_destroy(weft_ep_t *ep);

/* A flag of weft_ep_lane: one thread at a time uses the lane, so mapped transfers take no lock. */
#define WEFT_PRIVATE 0x1U

/*
 * Local. Makes a lane of an endpoint, or of a lane's endpoint: a weft_ep_t for sending, with the
 * endpoint's members, memory and handlers. It goes to the worker that has the fewest lanes, and its
 * messages and their replies are handled on that worker, with the endpoint as `msg->ep`.
 *
 * A lane has its own order, fence, flush and limit of conduit_transfers. The endpoint's flush and
 * fence do not cover it; weft_quiesce, weft_ep_destroy and weft_finalize do, and the last two end
 * it. weft_ep_destroy on a lane is local: it waits for the lane's traffic, and for what callbacks
 * send on it meanwhile, and returns as a flush.
 *
 * Collective calls, and those that set handlers, memory or the enabled state, refuse a lane.
 */
WEFT_API weft_status_t weft_ep_lane(weft_ep_t *ep, unsigned flags, weft_ep_t **lane);

/*
 * Local. A disabled endpoint holds its messages, in order, and their senders run out of credits;
 * no other endpoint is slowed. Puts, gets, atomics and collectives work either way.
 */
WEFT_API weft_status_t weft_ep_enable(weft_ep_t *ep);
WEFT_API weft_status_t weft_ep_disable(weft_ep_t *ep);

/*
 * Calls that take `weft_op_t **op` wait until they are done if it is NULL. Otherwise they store a
 * handle there (it may be NULL if they finished at once), and their buffers are Weft's until it
 * completes. Once an operation has completed, by any outcome, Weft does not touch its buffers.
 *
 * weft_op_wait waits for *op, frees it, stores NULL and returns the operation's result; or it
 * returns WEFT_ERR_TIMEOUT and keeps the handle. A NULL handle is complete. A timeout of 0 tests,
 * and is allowed in callbacks. A handle stays valid until then or until finalize.
 */
WEFT_API weft_status_t weft_op_wait(weft_op_t **op, int timeout_ms);

/*
 * Takes over a handle of this endpoint's or lane's, and has `fn` called once with the result;
 * weft_last_error then describes a failure. `fn` is a callback like any other, so it never runs
 * inside this call, even for a handle that is NULL or complete. weft_flush does not wait for it;
 * weft_quiesce and weft_ep_destroy wait for those of Longs and transfers. weft_finalize waits for
 * all, and for any that they add, so a chain of callbacks must come to an end.
 */
typedef void weft_op_fn(weft_status_t status, void *user);
WEFT_API weft_status_t weft_op_then(weft_ep_t *ep, weft_op_t **op, weft_op_fn *fn, void *user);

/*
 * Waits until the requests sent so far have been handled and their replies have run, or are held by
 * this endpoint while it is disabled; then until the implicit operations begun by that time are
 * complete. Returns the first failure since the last flush: WEFT_ERR_PEER_LOST, WEFT_ERR_RANGE, or
 * from the default handler 0, WEFT_ERR_REFUSED or WEFT_ERR_REVOKED (see weft_ep_revoke).
 */
WEFT_API weft_status_t weft_flush(weft_ep_t *ep);

/* The same for one rank, or WEFT_ALL_RANKS. Failures of other ranks are left for a later flush. */
WEFT_API weft_status_t weft_flush_rank(weft_ep_t *ep, int rank);

/* Kinds of traffic. */
typedef enum weft_kind {
    WEFT_KIND_SHORT = 0, /* an active message without data */
    WEFT_KIND_MEDIUM = 1,
    WEFT_KIND_LONG = 2,
    WEFT_KIND_PUT = 3,
    WEFT_KIND_GET = 4,
    WEFT_KIND_ATOMIC = 5,
    WEFT_KIND_COLLECTIVE = 6
} weft_kind_t;

#define WEFT_KINDS 8 /* rows in a table of traffic, in every release; spare ones are zero */

typedef struct weft_traffic {
    uint64_t messages;
    uint64_t bytes; /* of data, without arguments and headers */
} weft_traffic_t;

/* Set struct_size before asking. Tables are indexed by weft_kind_t. */
typedef struct weft_stats {
    size_t struct_size;
    weft_traffic_t requests_sent[WEFT_KINDS];     /* all the traffic that this rank began */
    weft_traffic_t requests_received[WEFT_KINDS]; /* a direct put or get is not seen here */
    weft_traffic_t replies_sent[WEFT_KINDS];
    weft_traffic_t replies_received[WEFT_KINDS];
    uint64_t stalls;            /* times that a request found no credit */
    uint64_t loans_received;    /* credits that peers lent to this rank */
    uint64_t loans_returned;    /* of those credits, the ones that peers took back */
    uint64_t loans_granted;     /* credits that this rank lent */
    uint64_t refusals_sent;     /* arrivals that this rank refused */
    uint64_t refusals_received; /* this rank's messages that were refused */
    uint64_t window;            /* this rank's credits for sending, spent or not */
} weft_stats_t;

/*
 * Traffic with one rank, or with WEFT_ALL_RANKS. weft_ep_stats counts one endpoint, and
 * weft_peer_stats all that have not been destroyed. A lane counts only what it has sent. That is
 * also part of its endpoint's traffic, but a private lane's transfers are added to that only when
 * the lane is destroyed.
 */
WEFT_API weft_status_t weft_ep_stats(weft_ep_t *ep, int rank, weft_stats_t *stats);
WEFT_API weft_status_t weft_peer_stats(weft_t *w, int rank, weft_stats_t *stats);

WEFT_END_DECLS

#endif
