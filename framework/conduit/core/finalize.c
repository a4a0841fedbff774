/* The conduit framework's part in weft_finalize: the rounds of quiesce.h, over all endpoints. */
#include "framework/conduit/am/hold.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/endpoint/stats.h"
#include "framework/conduit/team/schedule.h"
#include "framework/conduit/team/survivors.h"

#include <limits.h>
#include <sys/param.h>

static void begin_closing_all(struct conduits *conduits)
{
    ENDPOINTS_EACH (ep, &conduits->first.endpoints)
        hold_begin_closing(ep);
}

/* Returns whether another round is needed. A rank that has been dropped needs none. */
static bool vote(struct conduits *conduits, bool busy)
{
    return survivors_vote(conduits->system->team, CALL_FINALIZE, &busy) == WEFT_OK && busy;
}

void conduit_finalize_begin(weft_t *w)
{
    struct conduits *conduits = w->conduits;
    teams_begin_finalize(&conduits->teams);
    begin_closing_all(conduits);
    bool met;
    survivors_meet(conduits->system->team, CALL_FINALIZE, &met);
    /* If the meeting failed, a vote takes its place. Ranks on which it succeeded match this vote
     * with that of their first round. */
    if (!met)
        vote(conduits, true);
}

static uint64_t messages_sent(struct conduits *conduits)
{
    uint64_t count = 0;
    ENDPOINTS_EACH (ep, &conduits->first.endpoints)
        count += stats_messages_sent(ep, WEFT_KIND_SHORT);
    return count;
}

/*
 * A flush waits for no collective, and a callback may add another to an endpoint that has been
 * flushed already. Any of those may still send.
 */
static bool owes_callbacks(struct conduits *conduits)
{
    STATIONS_EACH(station, conduits)
    {
        LOOP_LOCKED(station->worker.loop);
        if (op_owes_callback(&station->endpoints))
            return true;
    }
    return false;
}

bool conduit_finalize_round(weft_t *w, bool busy)
{
    struct conduits *conduits = w->conduits;
    begin_closing_all(conduits);
    /* One that runs in the flush may send a control message, which these rounds do not count. */
    busy |= owes_callbacks(conduits);
    rounds_begin(&conduits->rounds, messages_sent(conduits));
    ENDPOINTS_EACH (ep, &conduits->first.endpoints)
        quiesce_flush(ep);
    busy |= owes_callbacks(conduits);
    return vote(conduits, busy || rounds_were_busy(&conduits->rounds, messages_sent(conduits)));
}

static bool all_have_parted(void *user)
{
    const struct worker *worker = user;
    bool parted = true;
    LIST_EACH_ITEM (struct peer, peer, known_node, &worker->known) {
        peer_say_bye(peer);
        parted &= peer_has_parted(peer);
    }
    return parted;
}

static void describe_parting(void *user, struct wait_facts *facts)
{
    facts->cause = CAUSE_AGREEMENT;
    LIST_EACH_ITEM (const struct peer, peer, known_node, &((const struct worker *)user)->known)
        if (!peer_has_parted(peer))
            facts->rank = peer->rank;
}

/*
 * No rank has anything left to send, and no callback could drop one that hangs now. So a peer that
 * has not said goodbye by the deadline is given up. If it wakes, it leaves without a complaint.
 */
static void part(struct worker *worker, uint64_t deadline_ns)
{
    uint64_t left_ms = (deadline_ns - MIN(deadline_ns, weft_now_ns())) / NS_PER_MS;
    if (!loop_wait_shown(worker->loop, all_have_parted, worker, (int)MIN(left_ms, INT_MAX),
                         describe_parting))
        return;
    LIST_EACH_ITEM (struct peer, peer, known_node, &worker->known)
        if (!peer_has_parted(peer))
            peer_lose(peer, "it has not said goodbye within the peer timeout");
}

static weft_status_t unreported_on(weft_ep_t *ep)
{
    if (ep->team && ep->team->mismatch_untold)
        return team_check(ep->team);
    weft_status_t first = op_first_failure(ep);
    if (first == WEFT_ERR_REFUSED || first == WEFT_ERR_REVOKED || first == WEFT_ERR_RANGE)
        return op_take_failure(ep);
    if (op_flush_has_failed(ep, WEFT_ERR_REFUSED) || op_flush_has_failed(ep, WEFT_ERR_REVOKED))
        return WEFT_FAIL(WEFT_ERR_REFUSED, "a message was refused, and no flush reported that");
    if (op_flush_has_failed(ep, WEFT_ERR_RANGE))
        return WEFT_FAIL(WEFT_ERR_RANGE, "a transfer was out of range, and no flush reported that");
    return WEFT_OK;
}

static bool traffic_was_lost(const struct endpoints *endpoints)
{
    ENDPOINTS_EACH (ep, endpoints) {
        bool lost = op_flush_has_failed(ep, WEFT_ERR_PEER_LOST);
        LANES_EACH(lane, ep)
        lost |= op_flush_has_failed(lane, WEFT_ERR_PEER_LOST);
        if (lost && ep->of_program)
            return true;
    }
    LIST_EACH_ITEM (const weft_op_t, op, node, &endpoints->handles)
        if (op->status == WEFT_ERR_PEER_LOST)
            return true;
    return false;
}

/* The failure, if there is one, that no call has returned and no callback has been given. */
static weft_status_t unreported_failure(struct conduits *conduits)
{
    bool lost_traffic = false;
    STATIONS_EACH(station, conduits)
    {
        LOOP_LOCKED(station->worker.loop);
        ENDPOINTS_EACH (ep, &station->endpoints) {
            weft_status_t status = unreported_on(ep);
            LANES_EACH(lane, ep)
            status = status ? status : unreported_on(lane);
            if (status)
                return status;
        }
        lost_traffic |= traffic_was_lost(&station->endpoints);
    }
    if (lost_traffic && losses_take_untold(conduits))
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "some of this rank's traffic may not have arrived: %s",
                         weft_last_error());
    return WEFT_OK;
}

weft_status_t conduit_leave(weft_t *w)
{
    struct conduits *conduits = w->conduits;
    w->leaving = true;
    /*
     * No rank may leave until all have stopped taking a closed connection for a loss. A loss
     * callback may have sent a message just before `leaving` was set, so this needs rounds too.
     */
    while (conduit_finalize_round(w, schedule_find_unbegun(&conduits->teams)))
        continue;
    teams_begin_parting(&conduits->teams);
    uint64_t deadline_ns = weft_now_ns() + conduits->job.config->peer_timeout_ns;
    STATIONS_EACH(station, conduits)
    {
        LOOP_VISITING(w->loop, station->worker.loop);
        part(&station->worker, deadline_ns);
    }
    /* Only now has every message surely arrived. */
    schedule_find_unbegun(&conduits->teams);
    return unreported_failure(conduits);
}
