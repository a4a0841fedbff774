#include "framework/conduit/core/quiesce.h"

#include "framework/conduit/am/hold.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/core/flush.h"
#include "framework/conduit/core/status.h"
#include "framework/conduit/endpoint/stats.h"
#include "framework/conduit/rma/posted.h"
#include "framework/conduit/team/basic.h"
#include "framework/conduit/team/describe.h"
#include "framework/conduit/team/survivors.h"
#include "util/call.h"
#include "util/status.h"

#include <weft/team.h>

static bool is_idle(const weft_ep_t *ep)
{
    return !ep->operations.in_flight && !ep->operations.callbacks_due &&
           list_empty(&ep->operations.implicit) && list_empty(&ep->markers);
}

/* Whether a primary or replica, and its lanes, have nothing unfinished. */
static bool is_flushed(void *user)
{
    const weft_ep_t *ep = user;
    LANES_EACH(lane, ep)
    if (!is_idle(lane))
        return false;
    /* A reply that was held has returned its credit already, so no marker waits for it. */
    return is_idle(ep) && !hold_replies_are_due(ep) && ep->dispatcher->running != ep;
}

static void ask_for_receipts(const weft_ep_t *ep)
{
    LIST_EACH_ITEM (struct transfers, transfers, writing_node, &ep->writing)
        posted_ask(transfers);
}

/* This flush is part of a call that cannot fail, so it drops a peer instead. */
static void begin_flush(weft_ep_t *ep)
{
    ask_for_receipts(ep);
    LANES_EACH(lane, ep)
    ask_for_receipts(lane);
    CHANNELS_EACH (channel, ep)
        if (channel_flush(channel, !endpoint_is_lane(ep)) != WEFT_OK)
            peer_drop(channel->peer, weft_last_error());
}

static void begin_flush_everywhere(weft_ep_t *ep)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        begin_flush(each);
    }
}

static void describe_traffic(void *ep, struct wait_facts *facts)
{
    facts->call = "weft_ep_destroy"; /* of a lane; the other calls that flush name themselves */
    status_describe(ep, NULL, facts);
}

static void await_everywhere(weft_ep_t *ep, loop_done_fn *done)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_VISITING(each);
        loop_wait_shown(endpoint_loop(each), done, each, WEFT_FOREVER, describe_traffic);
    }
    after_store(0); /* for implicit puts through a mapping */
}

void quiesce_flush(weft_ep_t *ep)
{
    begin_flush_everywhere(ep);
    await_everywhere(ep, is_flushed);
}

static bool lane_is_idle(void *lane)
{
    return is_idle(lane);
}

/* Unlike is_idle, this counts the requests and lazy writes that no flush has asked about yet. */
static bool has_traffic(const weft_ep_t *ep)
{
    CHANNELS_EACH (channel, ep)
        if (channel_has_unflushed(channel) && !channel->peer->loss)
            return true;
    return !is_idle(ep) || !list_empty(&ep->writing);
}

/* The callbacks that this waits for may send on the lane again. */
void quiesce_lane(weft_ep_t *lane)
{
    do {
        begin_flush(lane);
        loop_wait_shown(endpoint_loop(lane), lane_is_idle, lane, WEFT_FOREVER, describe_traffic);
        flush_await_replies(lane);
    } while (has_traffic(lane));
    after_store(0);
}

void quiesce_poll(struct station *station)
{
    LIST_EACH_ITEM (weft_ep_t, replica, flushing_node, &station->flushing) {
        if (is_flushed(replica)) {
            list_remove(&replica->flushing_node);
            station_report(station);
        }
    }
}

/* For the first worker's turn, which may not wait. The others report when they are done. */
static bool is_flushed_everywhere(weft_ep_t *ep)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        if (is_flushed(each))
            continue;
        if (each != ep)
            worker_defer(each->worker, &station_of(each->worker)->flushing, &each->flushing_node);
        return false;
    }
    return true;
}

/* Returns whether any worker has refused a reply since the last call. */
static bool take_refused_reply(weft_ep_t *ep)
{
    bool refused = false;
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        refused |= each->refused_reply;
        each->refused_reply = false;
    }
    return refused;
}

weft_status_t quiesce_check_late_replies(weft_ep_t *ep)
{
    if (!take_refused_reply(ep))
        return WEFT_OK;
    return WEFT_FAIL(WEFT_ERR_REFUSED, "this rank refused the reply to a request that a callback "
                                       "sent while the endpoint was being destroyed");
}

/* Only messages of kind `first` or higher keep the rounds going. */
static weft_status_t run_rounds(weft_ep_t *ep, enum wire_call call, struct rounds rounds,
                                weft_kind_t first)
{
    /* Members meet before they flush, since one that is in another call might block the flush. */
    weft_status_t status = survivors_meet(ep->team, call, NULL);
    for (bool busy = true; busy && !status;) {
        rounds_begin(&rounds, stats_messages_sent(ep, first));
        quiesce_flush(ep);
        take_refused_reply(ep); /* a refusal so far is counted below, so its sender hears of it */
        busy = rounds_were_busy(&rounds, stats_messages_sent(ep, first));
        status = survivors_vote(ep->team, call, &busy);
    }
    return status;
}

weft_status_t quiesce_memory(weft_ep_t *ep, enum wire_call call)
{
    CALL_NAMED(describe_call_name(call));
    /* The first round cannot be the last, as any request that it flushes may cause a put. */
    const struct rounds rounds = {.before_flush = UINT64_MAX};
    weft_status_t status = run_rounds(ep, call, rounds, WEFT_KIND_LONG);
    if (!status)
        return WEFT_OK;
    struct saved_error cause;
    error_save(&cause);
    quiesce_flush(ep);
    return WEFT_FAIL(status, "%s", cause.text);
}

static bool is_empty(void *ep)
{
    return is_flushed(ep) && !hold_has_any(ep);
}

static bool is_empty_everywhere(weft_ep_t *ep)
{
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        if (!is_empty(each) || has_traffic(each))
            return false;
        LANES_EACH(lane, each)
        if (has_traffic(lane))
            return false;
    }
    return true;
}

/* Callbacks that run during the waits may send again, on any worker. */
static void drain(weft_ep_t *ep)
{
    do {
        REPLICAS_EACH(each, ep)
        {
            REPLICA_LOCKED(each);
            begin_flush(each);
            /* Only a lane's own flush records that its requests have run. */
            LANES_EACH(lane, each)
            begin_flush(lane);
        }
        await_everywhere(ep, is_empty);
    } while (!is_empty_everywhere(ep));
}

void quiesce_locally(weft_ep_t *ep)
{
    hold_begin_closing(ep);
    hold_set_enabled(ep, false);
    drain(ep);
}

weft_status_t quiesce_endpoint(weft_ep_t *ep)
{
    hold_begin_closing(ep);
    weft_status_t status = run_rounds(ep, CALL_EP_DESTROY, (struct rounds){0}, WEFT_KIND_SHORT);
    struct saved_error cause;
    error_save(&cause);
    /*
     * Other endpoints' callbacks may have sent during the last vote. The replies to that must run,
     * as a peer that has left would not hear of their refusal.
     */
    if (!status)
        drain(ep);
    quiesce_locally(ep);
    return status ? WEFT_FAIL(status, "%s", cause.text) : WEFT_OK;
}

/* The state of weft_quiesce, whose rounds run inside a collective so that it can give a handle. */
struct quiescence {
    struct repeater repeater;
    weft_ep_t *ep;
    enum {
        MEETING,
        TO_FLUSH,
        FLUSHING
    } phase;
    struct rounds rounds;
};

static bool prepare_round(struct repeater *repeater)
{
    struct quiescence *state = CONTAINER_OF(repeater, struct quiescence, repeater);
    if (state->phase == MEETING)
        return true;
    if (state->phase == TO_FLUSH) {
        rounds_begin(&state->rounds, stats_messages_sent(state->ep, WEFT_KIND_SHORT));
        begin_flush_everywhere(state->ep);
        state->phase = FLUSHING;
    }
    if (!is_flushed_everywhere(state->ep))
        return false;
    after_store(0);
    repeater->busy =
        rounds_were_busy(&state->rounds, stats_messages_sent(state->ep, WEFT_KIND_SHORT));
    return true;
}

static void conclude_round(struct repeater *repeater)
{
    struct quiescence *state = CONTAINER_OF(repeater, struct quiescence, repeater);
    if (state->phase == FLUSHING)
        JOB_LOG(endpoint_job(state->ep), LOG_STEADY,
                "votes in weft_quiesce on endpoint %u, and the result is %s",
                endpoint_id(state->ep), repeater->busy ? "busy" : "quiet");
    state->phase = TO_FLUSH;
}

weft_status_t weft_quiesce(weft_ep_t *ep, weft_op_t **op)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    const struct quiescence state = {{prepare_round, conclude_round, .busy = true}, .ep = ep};
    return basic_repeat(ep->team, CALL_QUIESCE, &state.repeater, sizeof state, op);
}
