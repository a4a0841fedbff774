/* Transports: the conduit components that are open, and the choice of one for each peer. */
#ifndef FRAMEWORK_CONDUIT_TRANSPORT_TRANSPORT_H
#define FRAMEWORK_CONDUIT_TRANSPORT_TRANSPORT_H

#include "framework/conduit/job.h"

#include <weft/component/conduit.h>

#define MAX_TRANSPORTS 16

struct transport {
    weft_conduit_t conduit; /* the component hands this back in its upcalls */
    struct worker *worker;  /* receives those upcalls */
    weft_conduit_ops_t ops;
    void *self;
    void *exposer; /* what `expose` is given: `self`, unless local.h has replaced that operation */
    bool open;     /* open on this rank; the index is the same on every rank */
    bool in_reserve; /* it is no pair's first choice, and is open only to fall back to */
    weft_conduit_address_t address;
    weft_poller_t *poller;
    struct lifeline *lifeline; /* NULL unless the component cannot see a peer die */
    size_t key_offset;         /* where its key lies among the keys of a region */
};

struct transports {
    const struct conduit_job *job;
    struct worker *worker;
    unsigned index;  /* the worker's */
    weft_job_t view; /* for a further worker's components: the job, with that worker's loop */
    const struct transport *single; /* NULL, or one that keeps the context to one worker */
    unsigned count;                 /* also the number of the last round of start-up */
    size_t keys_size;               /* the size of all transports' keys for one region */
    struct transport items[MAX_TRANSPORTS];
};

/* The transport and link that reach one peer. */
struct route {
    const struct transport *transport;
    weft_conduit_link_t link;
    uint32_t first_window; /* the credits that the peer gives each sender at first */
    bool has_next;         /* it may have no path, and the pair has a later transport */
};

static inline struct transport *transport_of(weft_conduit_t *conduit)
{
    return CONTAINER_OF(conduit, struct transport, conduit);
}

/*
 * Collective. Opens conduits until every pair of ranks has one in common. In each round every rank
 * publishes its card, and rank 0 names the next conduit for all to open. If `status` is a failure
 * from earlier in start-up, every rank fails with it.
 */
weft_status_t transports_open(struct transports *transports, const struct conduit_job *job,
                              struct worker *worker, weft_status_t status);

/*
 * Opens the first worker's transports again for another, and publishes its card. Every rank calls
 * it for each worker, before boot_agree.
 */
weft_status_t transports_reopen(struct transports *transports, const struct transports *first,
                                struct worker *worker, unsigned index, weft_loop_t *loop);
void transports_close(struct transports *transports);

/* Whether a pair that this transport cannot connect may fall back to another. */
static inline bool transport_is_unsure(const struct transport *transport,
                                       const struct conduit_job *job)
{
    return (transport->address.flags & WEFT_CONDUIT_UNSURE) && !transport->ops.map &&
           job->config->fallback;
}

/* Starts a route to another rank, by the first transport from index `first` on that reaches it. */
weft_status_t transports_choose(const struct transports *transports, int rank, unsigned first,
                                struct route *route);

/* Makes the link of a route that has been chosen. It never waits. */
weft_status_t transports_connect(const struct transports *transports, int rank,
                                 struct route *route);

/* Ends the connection with a rank for good. If the rank is alive, it loses this one. */
void transport_hang_up(const struct transport *transport, int rank);

/* As transport_hang_up, for the open transports from index `first` up to, and without, `end`. */
void transports_hang_up(const struct transports *transports, int rank, unsigned first,
                        unsigned end);

#endif
