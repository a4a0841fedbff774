/*
 * An endpoint's own state: its channels, its credit bank, its handlers and its unfinished
 * operations. It points to the state of higher folders. core/lifecycle.c makes and frees all of it.
 *
 * The struct has three uses. The program knows an endpoint by its *primary*, on the first worker.
 * Each further worker has a *replica* of it, with the same id, members, handlers and memory, but
 * its own channels. A *lane* sends by the channels of the primary or of one replica, its *base*,
 * and has channels of its own only to keep its order, its flush and its counts apart.
 */
#ifndef FRAMEWORK_CONDUIT_ENDPOINT_ENDPOINT_H
#define FRAMEWORK_CONDUIT_ENDPOINT_ENDPOINT_H

#include "framework/conduit/endpoint/credit.h"
#include "framework/conduit/endpoint/members.h"
#include "framework/conduit/endpoint/op.h"
#include "framework/conduit/link/worker.h"
#include "framework/conduit/wire.h"

#define ENDPOINT_MISSING WEFT_FAIL(WEFT_ERR_ARGUMENT, "the endpoint is NULL")

struct handler {
    weft_handler_fn *fn;
    void *user;
};

struct weft_ep {
    /* What the fast paths read. */
    struct worker *worker;
    uint64_t header;           /* the endpoint's id, shifted to its place in a frame's header */
    struct channel **channels; /* by rank; NULL until the first frame to or from that rank */
    /* Each of these is the job's size if that fast path may be tried, and otherwise 0. */
    unsigned fast_ranks;     /* requests, without the lock */
    unsigned direct_ranks;   /* mapped transfers, without the lock */
    unsigned locked_ranks;   /* either, with it */
    unsigned direct_sources; /* arrivals, whose handlers run with the lock held, if there is one */
    unsigned unlocked_sources; /* arrivals, whose handlers run without it */
    bool is_private;           /* it is a lane with WEFT_PRIVATE */
    bool enabled;
    bool traced;       /* the context has a trace */
    bool closing;      /* it is being destroyed, so it refuses what it would otherwise hold */
    bool revoked_here; /* this rank has revoked it, and so refuses those frames too */
    bool of_program;   /* it was made after weft_init, and so not by Weft or a component */
    struct dispatcher *dispatcher; /* belongs to am/ */
    struct credit_bank bank;

    const struct members *members; /* belong to the team */
    struct segment *segment;       /* belongs to rma/ */
    struct team *team;             /* belongs to team/; NULL but in a primary */

    weft_ep_t *primary;
    weft_ep_t
        *next_replica; /* a ring, in the order of the workers. The first one's lock guards it */
    weft_ep_t *base;   /* itself, unless it is a lane */
    struct list lanes;
    uint64_t private_transfers; /* those of its private lanes that were not mere copies */
    struct list flushing_node;  /* belongs to core/quiesce.c */
    bool refused_reply;         /* since core/quiesce.c last cleared this */

    struct record_team *shown; /* the primary's entry in the status record */

    struct endpoints *table;
    struct list node; /* in the table, or in its base's lanes */
    struct list channel_list;
    struct operations operations;
    struct list
        writing; /* belongs to rma/: the `struct transfers` that may have unfinished writes */
    struct list markers; /* the unanswered flush markers of all its channels, oldest first */
    uint64_t markers_sent;
    unsigned
        flushes; /* those that wait for replies to finish, which a later one must wait for too */
    size_t queued_bytes; /* the size of the requests copied into its send queues */

    weft_trace_fn *before;
    weft_trace_fn *after;
    void *trace_user;
    struct handler on_refusal; /* handler 0, which no arrival may name */
    struct handler handlers[]; /* by id; the first stays empty, and a lane has none */
};

/* Says what an operation waits for; or with NULL, what the endpoint's traffic does. */
typedef void endpoint_describe_fn(const weft_ep_t *ep, const weft_op_t *op,
                                  struct wait_facts *facts);

/* A worker's primaries or replicas. */
struct endpoints {
    endpoint_describe_fn *describe;
    struct list all;
    unsigned program_count; /* the program's endpoints, which alone count against the limit */
    struct list handles; /* operations that are not implicit; a handle may outlive its endpoint */
    struct list due;     /* complete operations whose callbacks have yet to run */
    weft_ep_t *by_id[WIRE_ENDPOINTS];
    uint32_t destroyed;                    /* how many have been destroyed; it wraps */
    uint32_t destroyed_at[WIRE_ENDPOINTS]; /* by id: `destroyed` when last freed, or 0 */
    bool was_revoked[WIRE_ENDPOINTS];      /* by id: `revoked_here` of the last one destroyed */
};

/* The state of higher folders, which endpoint_create stores in the endpoint. */
struct endpoint_parts {
    uint64_t key; /* of its team */
    const struct members *members;
    struct dispatcher *dispatcher;
    struct segment *segment;
    struct team *team;
    weft_ep_t *last; /* for a replica: that of the worker before */
};

void endpoints_init(struct endpoints *table, endpoint_describe_fn *describe);

/* An id is not reused at once, so that a late frame for a destroyed endpoint reaches no new one. */
bool endpoints_id_is_free(const struct endpoints *table, uint64_t id);

/* Makes a disabled endpoint under an id that is free. */
weft_status_t endpoint_create(struct endpoints *table, struct worker *worker, unsigned id,
                              const struct endpoint_parts *parts, weft_ep_t **ep);

/* Makes a lane, with no channels yet. */
weft_status_t endpoint_create_lane(weft_ep_t *base, bool is_private, weft_ep_t **lane);

/* Takes the replica that follows the primary out of the ring. NULL if there is none. */
weft_ep_t *endpoint_take_replica(weft_ep_t *primary);

/* The endpoint must have no lanes, no channels and no unfinished operations. */
void endpoint_destroy(weft_ep_t *ep);

static inline bool endpoint_is_lane(const weft_ep_t *ep)
{
    return ep->base != ep;
}

/* For a public call that a lane does not take: whether the argument will do, and why it will not.
 */
static inline bool endpoint_is_primary(const weft_ep_t *ep)
{
    return ep && ep->team;
}

#define ENDPOINT_UNFIT(ep)                                                                         \
    ((ep) ? WEFT_FAIL(WEFT_ERR_ARGUMENT, "this call takes an endpoint, and not one of its lanes")  \
          : ENDPOINT_MISSING)

/* Whether handlers run without the lock. Those of the library and of components never do. */
static inline bool endpoint_unlocks(const weft_ep_t *ep)
{
    return ep->of_program && ep->worker->loop->threaded;
}

void endpoint_set_enabled(weft_ep_t *ep, bool enabled);

static inline void endpoint_set_closing(weft_ep_t *ep, bool closing)
{
    ep->closing = closing;
}

static inline unsigned endpoint_id(const weft_ep_t *ep)
{
    return wire_endpoint(ep->header);
}

static inline weft_loop_t *endpoint_loop(const weft_ep_t *ep)
{
    return ep->worker->loop;
}

static inline const struct conduit_job *endpoint_job(const weft_ep_t *ep)
{
    return ep->worker->job;
}

static inline struct trace *endpoint_trace(const weft_ep_t *ep)
{
    return endpoint_job(ep)->w->record->trace;
}

/* Visits each endpoint of a table. The body may destroy the current one, and no other. */
#define ENDPOINTS_EACH(ep, table) LIST_EACH_ITEM (weft_ep_t, ep, node, &(table)->all)

#define LANES_EACH(lane, base) LIST_EACH_ITEM (weft_ep_t, lane, node, &(base)->lanes)

/* Visits each replica of a primary, and then the primary itself. The body takes the lock of each.
 */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define REPLICAS_EACH(each, primary)                                                               \
    for (weft_ep_t *each = (primary)->next_replica; each;                                          \
         each = each == (primary) ? NULL : each->next_replica)
// NOLINTEND(bugprone-macro-parentheses)

#define REPLICA_LOCKED(each) LOOP_ALSO_LOCKED(endpoint_loop(each))

/* For such a body, if it may wait or must not meet another thread's turn. */
#define REPLICA_VISITING(each) LOOP_VISITING(endpoint_loop((each)->primary), endpoint_loop(each))

#endif
