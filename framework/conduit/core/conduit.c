/* The framework's opening and closing, and its share of each turn of the loop. */
#include "framework/conduit/am/hold.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/core/hearsay.h"
#include "framework/conduit/core/status.h"
#include "framework/conduit/endpoint/stats.h"
#include "framework/conduit/link/loopback.h"
#include "framework/conduit/rma/transfer.h"
#include "framework/conduit/team/schedule.h"
#include "util/sized.h"

#include <stdlib.h>

#define STARVED_RETRY_MS 10

/* A rank that is in weft_exit runs none of the program's callbacks. */
static bool callbacks_are_due(const struct station *station)
{
    return !list_empty(&station->endpoints.due) && !station->worker.job->w->exiting;
}

/* The teams, if they are this station's to run, and otherwise NULL. */
static struct teams *teams_at(const struct station *station)
{
    return station_is_first(station) ? &station->conduits->teams : NULL;
}

/* Whether there is work that needs a turn, and not merely room on a link. */
static bool has_local_work(const struct station *station)
{
    const struct teams *teams = teams_at(station);
    return !list_empty(&station->dispatcher.resumable) || station->worker.loopback.size ||
           !list_empty(&station->worker.lost_pending) || (teams && !list_empty(&teams->runnable)) ||
           callbacks_are_due(station);
}

/* Looks at the waits that no arrival would continue by itself. */
static void poll_waiting(struct station *station, bool sleeping)
{
    struct teams *teams = teams_at(station);
    if (teams)
        schedule_poll(teams, sleeping);
    else
        quiesce_poll(station);
}

OUT_OF_LINE static bool do_pending_work(struct station *station)
{
    struct teams *teams = teams_at(station);
    bool worked = outbox_pump(&station->worker);
    poll_waiting(station, false);
    worked |= has_local_work(station);
    hold_release(&station->dispatcher);
    loopback_poll(&station->worker);
    if (teams)
        schedule_run(teams);
    if (callbacks_are_due(station))
        op_run_callbacks(&station->endpoints.due);
    /* A peer's held frames run before its loss is reported. */
    if (list_empty(&station->dispatcher.resumable))
        losses_handle_pending(station);
    worker_end_turn(&station->worker,
                    has_local_work(station) ||
                        !list_empty(teams ? &teams->unready : &station->flushing));
    return worked;
}

static bool poll_work(void *user)
{
    struct station *station = user;
    return station->worker.work_pending && do_pending_work(station);
}

/* This runs before the components are armed, so that they know of every send that is blocked. */
static weft_status_t arm_work(void *user, int *timeout_ms)
{
    struct station *station = user;
    struct worker *worker = &station->worker;
    poll_waiting(station, true);
    if (worker->work_pending && (outbox_pump(worker) || has_local_work(station)))
        return WEFT_ERR_AGAIN;
    if (worker->work_pending && worker->starved)
        *timeout_ms = STARVED_RETRY_MS;
    return WEFT_OK;
}

/* Every part is initialised even after a failure, since conduit_close frees them all. */
static weft_status_t add_station(struct conduits *conduits, struct station *station)
{
    station->conduits = conduits;
    station->size = (unsigned)conduits->job.size;
    dispatcher_init(&station->dispatcher);
    endpoints_init(&station->endpoints, status_describe);
    list_init(&station->retired);
    list_init(&station->flushing);
    hearsay_init(station);
    weft_status_t status = worker_init(&station->worker, &conduits->job, conduits->station_count);
    conduits->stations[conduits->station_count++] = station;
    weft_loop_t *loop = station->worker.loop;
    if (!status)
        status = receipts_init(&station->receipts, loop);
    return status ? status
                  : weft_poller_create(loop, poll_work, arm_work, station, &station->poller);
}

weft_status_t conduit_open(weft_t *w, weft_status_t status)
{
    struct conduits *conduits = w->conduits = calloc(1, sizeof *conduits);
    if (!conduits)
        return WEFT_FAIL_MEMORY("the conduit framework");
    job_init(&conduits->job, w);
    weft_status_t station_status = add_station(conduits, &conduits->first);
    weft_status_t teams_status = teams_init(&conduits->teams, &conduits->first.worker);
    if (!status)
        status = station_status;
    if (!status)
        status = teams_status;
    if (!status)
        status = status_open_trace(&conduits->job);
    if (!status)
        status = lifecycle_create(conduits, 0, NULL, 0, &conduits->system);
    if (!status)
        status = losses_init(&conduits->losses, conduits);
    return worker_open(&conduits->first.worker, status);
}

static weft_status_t open_station(struct conduits *conduits)
{
    struct station *station = lines_allocate(sizeof *station);
    weft_status_t status = station ? add_station(conduits, station) : WEFT_FAIL_MEMORY("a worker");
    if (status)
        return status;
    struct worker *worker = &station->worker;
    return transports_reopen(&worker->transports, &conduits->first.worker.transports, worker,
                             worker->index, worker->loop);
}

weft_status_t conduit_open_workers(weft_t *w)
{
    struct conduits *conduits = w->conduits;
    if (conduits->first.worker.transports.single)
        w->workers = 1;
    weft_status_t status = w->workers > 1 ? loop_add_siblings(w->loop, w->workers - 1) : WEFT_OK;
    while (!status && conduits->station_count < w->workers)
        status = open_station(conduits);
    return status;
}

void conduit_disable_program(weft_t *w)
{
    ENDPOINTS_EACH (ep, &w->conduits->first.endpoints) {
        if (ep->of_program) {
            endpoint_set_enabled(ep, false);
            endpoint_set_closing(ep, false);
        }
    }
}

void conduit_close_transports(weft_t *w)
{
    STATIONS_EACH(station, w->conduits)
    if (!loop_is_in_use(station->worker.loop))
        transports_close(&station->worker.transports);
}

static void cancel_traffic(struct station *station)
{
    LOOP_LOCKED(station->worker.loop);
    LIST_EACH_ITEM (struct peer, peer, known_node, &station->worker.known) {
        if (transfers_fail_all(peer, WEFT_ERR_CANCELLED) || peer_has_lent(peer))
            peer_disconnect(peer);
        outbox_purge(peer, WEFT_ERR_CANCELLED);
    }
}

static void close_station(struct station *station)
{
    LOOP_LOCKED(station->worker.loop);
    hearsay_fini(station);
    memory_conceal_retired(station);
    worker_fini(&station->worker);
    memory_free_retired(
        station); /* only now, as a conduit may take in a late put while it closes */
    op_free_handles(&station->endpoints.handles);
    op_free_handles(&station->endpoints.due);
    receipts_fini(&station->receipts);
    weft_poller_destroy(station->poller);
}

void conduit_close(weft_t *w)
{
    struct conduits *conduits = w->conduits;
    if (!conduits)
        return;
    /* Transfers and queued frames refer to endpoints, and channels to peers. Hence this order. */
    STATIONS_EACH(station, conduits)
    cancel_traffic(station);
    ENDPOINTS_EACH (ep, &conduits->first.endpoints)
        lifecycle_destroy(ep);
    teams_begin_parting(&conduits->teams);
    loop_run_posts(w->loop);
    STATIONS_EACH(station, conduits)
    close_station(station);
    OTHER_STATIONS_EACH(station, conduits)
    free(station);
    free(conduits->all_ranks);
    free(conduits->host_ranks);
    losses_fini(&conduits->losses);
    teams_fini(&conduits->teams);
    free(conduits);
    w->conduits = NULL;
}

uint64_t conduit_peer_timeout_ns(const weft_t *w)
{
    return w->conduits->job.config->peer_timeout_ns;
}

weft_status_t weft_peer_stats(weft_t *w, int rank, weft_stats_t *stats)
{
    if (!w)
        return CONTEXT_MISSING;
    struct conduits *conduits = w->conduits;
    weft_status_t status = rank == WEFT_ALL_RANKS ? WEFT_OK : job_check_rank(&conduits->job, rank);
    if (status)
        return status;
    LOOP_LOCKED(w->loop);
    weft_stats_t sum = {0};
    ENDPOINTS_EACH (ep, &conduits->first.endpoints)
        if (ep != conduits->system)
            stats_add(&sum, ep, rank);
    return sized_give(stats, &sum, sizeof sum, "weft_stats_t");
}
