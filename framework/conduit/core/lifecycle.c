/*
 * Making and freeing an endpoint with the parts from each folder. form.c has the collective calls
 * that make one.
 */
#include "framework/conduit/am/inbox.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/endpoint/stats.h"
#include "framework/conduit/rma/transfer.h"
#include "util/call.h"
#include "util/status.h"

/* Makes the primary or replica of one station. `parts` lacks what belongs to the station. */
static weft_status_t create_at(struct station *station, unsigned id, struct endpoint_parts parts,
                               weft_ep_t **ep)
{
    LOOP_LOCKED(station->worker.loop);
    parts.dispatcher = &station->dispatcher;
    parts.segment = segment_create(&station->receipts);
    weft_status_t status =
        parts.segment ? endpoint_create(&station->endpoints, &station->worker, id, &parts, ep)
                      : WEFT_FAIL_MEMORY("an endpoint");
    if (status)
        segment_destroy(parts.segment);
    return status;
}

weft_status_t lifecycle_create(struct conduits *conduits, uint64_t serial, const int *ranks,
                               int count, weft_ep_t **ep)
{
    struct team *team;
    weft_status_t status = team_create(&conduits->teams, serial, ranks, count, &team);
    if (status)
        return status;
    unsigned id = serial % WIRE_ENDPOINTS;
    weft_ep_t *primary = NULL;
    status = create_at(&conduits->first, id,
                       (struct endpoint_parts){serial, &team->members, .team = team}, &primary);
    if (status) {
        team_destroy(team);
        return status;
    }
    team_bind(team, primary);
    weft_ep_t *last = primary;
    OTHER_STATIONS_EACH(station, conduits)
    if (!status && primary->of_program)
        status = create_at(station, id,
                           (struct endpoint_parts){.members = &team->members, .last = last}, &last);
    if (status)
        lifecycle_destroy(primary);
    else
        *ep = primary;
    return status;
}

static void destroy_one(weft_ep_t *ep)
{
    /* Requests and markers of lanes wait in their carriers. */
    if (!list_empty(&ep->lanes))
        CHANNELS_EACH (channel, ep)
            channel_fail(channel, WEFT_ERR_CANCELLED);
    lanes_end(ep);
    if (endpoint_job(ep)->config->stats && ep != conduits_of(ep->worker)->system)
        stats_print(ep);
    team_destroy(ep->team);
    memory_retire(ep);
    CHANNELS_EACH (channel, ep) {
        transfers_fail(channel, WEFT_ERR_CANCELLED);
        inbox_discard(channel);
        channel_destroy(channel);
    }
    segment_destroy(ep->segment);
    endpoint_destroy(ep);
}

void lifecycle_destroy(weft_ep_t *ep)
{
    if (!ep)
        return;
    for (weft_ep_t *replica; (replica = endpoint_take_replica(ep));) {
        REPLICA_VISITING(replica);
        destroy_one(replica);
    }
    destroy_one(ep);
}

/* Ends the lanes, and returns the first failure that no flush has reported, or else `status`. */
static weft_status_t take_failure(weft_ep_t *ep, weft_status_t status)
{
    struct saved_error cause;
    error_save(&cause);
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        lanes_end(each);
        if (op_first_failure(each) && status != WEFT_ERR_ARGUMENT) {
            status = op_take_failure(each);
            error_save(&cause);
        }
    }
    weft_error_set(cause.text);
    return status;
}

weft_status_t weft_ep_destroy(weft_ep_t *ep)
{
    if (!ep)
        return WEFT_OK;
    if (endpoint_is_lane(ep))
        return lane_destroy(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    if (!loop_exclude(endpoint_loop(ep)))
        return CONTEXT_IN_CALLBACK;
    CALL_NAMED(__func__);
    memory_prepare_end(ep);
    bool parting = ep->team->teams->parting;
    weft_status_t status = parting ? WEFT_OK : quiesce_endpoint(ep);
    bool has_voted = !parting && !status;
    /*
     * Some member has no such endpoint any more. Either it saw the last vote end, or it could not
     * make the team, which then has no regions. So no survivor still uses the memory.
     */
    if (status == WEFT_ERR_REVOKED)
        status = WEFT_OK;
    if (!status)
        memory_end(ep);
    if (has_voted)
        status = quiesce_check_late_replies(ep);
    status = take_failure(ep, status);
    struct saved_error cause;
    error_save(&cause);
    lifecycle_destroy(ep);
    weft_error_set(cause.text);
    return status;
}
