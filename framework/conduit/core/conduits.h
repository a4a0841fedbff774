/* The conduit framework's whole state: one struct from each lower folder. Only core/ sees this. */
#ifndef FRAMEWORK_CONDUIT_CORE_CONDUITS_H
#define FRAMEWORK_CONDUIT_CORE_CONDUITS_H

#include "framework/conduit/am/dispatcher.h"
#include "framework/conduit/conduit.h"
#include "framework/conduit/core/loss.h"
#include "framework/conduit/core/quiesce.h"
#include "framework/conduit/rma/posted.h"
#include "framework/conduit/team/team.h"

/* All that the framework keeps for one worker, under that worker's lock. */
struct station {
    struct worker worker;
    struct dispatcher dispatcher;
    struct conduits *conduits;
    unsigned size; /* the job's */
    struct receipts receipts;
    weft_poller_t *poller;
    atomic_uint lanes;

    struct list retired;    /* memory.c: regions that a peer might still write to */
    struct list flushing;   /* quiesce.c: replicas whose flush the first worker waits for */
    struct list suspicions; /* hearsay.c */
    struct post report;     /* hearsay.c: has the first worker read what this one has to tell */

    struct endpoints endpoints;
};

/* The first worker's lock guards all but the other stations. */
struct conduits {
    struct conduit_job job;
    struct teams teams;

    weft_ep_t *system;    /* endpoint 0, for the calls on the context */
    uint64_t next_serial; /* form.c: the lowest serial that a new endpoint may have */
    unsigned forming;     /* form.c: the calls that are making an endpoint */

    /* ranks.c */
    int *all_ranks;
    int *host_ranks;
    int host_count;

    struct losses losses;

    /* finalize.c */
    struct rounds rounds;

    unsigned station_count;
    struct station *stations[WEFT_MAX_WORKERS];
    struct station first;
};

static inline struct station *station_of(const struct worker *worker)
{
    return CONTAINER_OF(worker, struct station, worker);
}

static inline struct conduits *conduits_of(const struct worker *worker)
{
    return station_of(worker)->conduits;
}

static inline bool station_is_first(const struct station *station)
{
    return station->worker.index == 0;
}

/* These visit every station, and all but the first. */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define STATIONS_FROM(start, each, conduits)                                                       \
    for (struct station *const *each##_at = (conduits)->stations + (start), *each;                 \
         each##_at < (conduits)->stations + (conduits)->station_count && (each = *each##_at);      \
         each##_at++)
// NOLINTEND(bugprone-macro-parentheses)
#define STATIONS_EACH(each, conduits) STATIONS_FROM(0, each, conduits)
#define OTHER_STATIONS_EACH(each, conduits) STATIONS_FROM(1, each, conduits)

/* Has a turn of the first worker follow, in which it also learns of this one's lost peers. */
static inline void station_report(struct station *station)
{
    loop_post(station->conduits->first.worker.loop, &station->report);
}

/*
 * lifecycle.c: these make and free an endpoint with all its parts, on this rank alone. The members
 * are as members_init takes them. No transfer may be in flight at the end. NULL is accepted. With
 * several workers, freeing counts as a wait.
 */
weft_status_t lifecycle_create(struct conduits *conduits, uint64_t serial, const int *ranks,
                               int count, weft_ep_t **ep);
void lifecycle_destroy(weft_ep_t *ep);

/* receive.c: the peer and channel that a frame belongs to. NULL if the frame is to be ignored. */
struct peer *receive_find_source(struct station *station, int rank, uint64_t header,
                                 struct channel **channel);

/* lanes.c: frees a lane, or all of a base's. A failure that they have yet to report passes to it.
 */
void lane_end(weft_ep_t *lane);
void lanes_end(weft_ep_t *base);

/* lanes.c: weft_ep_destroy for a lane. */
weft_status_t lane_destroy(weft_ep_t *lane);

/*
 * memory.c: has a primary's later transfers go by messages. Another endpoint's callback may start
 * one after the last vote, and a native one would then meet memory that has gone.
 */
void memory_prepare_end(weft_ep_t *ep);

/* memory.c: gives up all of a primary's memory. Collective, after quiesce_endpoint has succeeded.
 */
void memory_end(weft_ep_t *ep);

/*
 * memory.c: gives up what one primary or replica still has, on this rank alone. What a peer might
 * still write to stays until finalize, which conceals it, closes the transports and then frees it.
 */
void memory_retire(weft_ep_t *ep);
void memory_conceal_retired(struct station *station);
void memory_free_retired(struct station *station);

#endif
