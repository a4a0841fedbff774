/*
 * Calls on different teams may be begun in different orders, so no sequence number shows that they
 * are wrong. Instead, a rank that has waited for a second sends a probe along the chain of waits.
 * This is edge chasing (Chandy, Misra and Haas, "Distributed deadlock detection", 1983).
 *
 * A probe says "my collective waits for your message". Its receiver:
 *   - drops it if any message of a collective is still on its way to the sender;
 *   - reports a mismatch, if it is running or has finished another call in that place;
 *   - passes it on, if its own running collective on that team waits for another member;
 *   - reports a mismatch, if it never began the collective and is in finalize, with no callback of
 *     weft_op_then left that could begin it;
 *   - passes it on to another team, if it never began the collective, has no threads, and is
 *     blocked there. Such a rank is a holder, and `hops` counts the holders that a probe passes.
 *
 * A probe that meets the same holder twice, in the same call, has found a cycle. It remembers one
 * holder, its `origin`, and takes a new one whenever `hops` is a power of two (Brent's method), so
 * it also finds a cycle that its first sender only waits on. It then goes round once more, as
 * `confirmed`, and breaks each team on leaving it. Breaking them earlier would erase its path.
 *
 * A broken team has no collectives, but its members still wait in rounds of agreement. No round
 * ends until every survivor has begun it, so probes follow those waits in the same way.
 *
 * A rank that merely computes drops every probe, so it is never taken for a mismatch.
 */
#include "framework/conduit/team/stall.h"

#include "framework/conduit/team/roll.h"
#include "framework/conduit/team/schedule.h"
#include "framework/conduit/team/survivors.h"

#include <string.h>

/* After this many ticks a wait has lasted at least a second, whenever the first tick came. */
#define STALLED_TICKS 3

/* Whether the team's running collective has been waited for long enough to send its own probes. */
static bool is_stalled(const struct team *team)
{
    return team->wait_ticks >= STALLED_TICKS;
}

/*
 * Describes this rank's wait: the team's round of agreement if one is active, or else its
 * collective.
 */
static struct wire_party waiting_party(const struct team *team)
{
    return team_party(team, survivors_are_awaited(team) ? survivors_round(team)
                                                        : schedule_running(team)->head);
}

/* Sends a probe to the member that this rank waits for on the team, if it waits for one. */
static void send_probe(struct team *team, struct wire_probe probe)
{
    int awaited = survivors_are_awaited(team) ? survivors_awaited(team) : schedule_awaited(team);
    struct peer *peer = awaited == NOBODY ? NULL : team->teams->worker->peers[awaited];
    /* Probes are repeated, so none need pile up for a rank that is not reading. */
    if (!peer || (!probe.confirmed && !list_empty(&peer->outbox[WEFT_FRAME_SYSTEM])))
        return;
    const struct channel *channel = team->ep->channels[awaited];
    probe.received = channel ? channel->stats.requests_received[WEFT_KIND_COLLECTIVE].messages : 0;
    probe.sender = waiting_party(team);
    outbox_signal(peer, WIRE_PROBE | team->ep->header, &probe, sizeof probe);
}

static bool is_asked_for(const struct team *team)
{
    LIST_EACH_ITEM (const struct collective, collective, node, &team->queue)
        if (collective->op->asked)
            return true;
    return false;
}

/*
 * Returns the collective of the team that this rank cannot go on without, or NULL. Finalize waits
 * for those that have a callback, and no other thread may be in Weft by then.
 */
static const struct collective *blocker_on(const struct team *team)
{
    const struct teams *teams = team->teams;
    LIST_EACH_ITEM (const struct collective, collective, node, &team->queue)
        if (teams->finalizing ? collective->op->use == OP_CALLBACK : collective->op->blocking)
            return collective;
    return NULL;
}

void stall_tick(void *user)
{
    struct teams *teams = user;
    teams->stall_timer_running = false;
    LIST_EACH_ITEM (struct team, team, node, &teams->all) {
        bool agreeing = survivors_are_awaited(team);
        bool waits = agreeing || is_asked_for(team);
        const struct wire_party own = waits ? waiting_party(team) : (struct wire_party){0};
        roll_tick(team, waits ? &own.collective : NULL);
        if (!agreeing && !schedule_running(team))
            continue;
        stall_watch(teams);
        /* Finalize's own waits need no probe: any rank that waits for this one finds the cause. */
        if (teams->finalizing && !blocker_on(team))
            continue;
        team->wait_ticks += waits;
        if (!is_stalled(team) || team->wait_ticks % 2 == 0)
            continue;
        if (team->wait_ticks == STALLED_TICKS)
            JOB_LOG(teams->worker->job, LOG_RARE,
                    "has waited a second in a collective on endpoint %u, and asks why",
                    endpoint_id(team->ep));
        if (agreeing)
            survivors_poll(team);
        send_probe(team, (struct wire_probe){0});
    }
}

/* Returns the team on which this rank is blocked, or NULL. Stores the blocking call in `own`. */
static struct team *find_blocking(const struct teams *teams, struct wire_party *own)
{
    if (teams->worker->loop->threaded && !teams->finalizing)
        return NULL;
    LIST_EACH_ITEM (struct team, team, node, &teams->all) {
        if (!is_stalled(team))
            continue;
        if (survivors_are_awaited(team) && !teams->finalizing) {
            *own = waiting_party(team);
            return team;
        }
        const struct collective *blocker = blocker_on(team);
        if (blocker) {
            *own = team_party(team, blocker->head);
            return team;
        }
    }
    return NULL;
}

static uint32_t highest_bit(uint32_t number)
{
    return UINT32_C(1) << (31 - __builtin_clz(number));
}

/* Follows a probe that is not yet confirmed, if this rank is a holder. */
static void chase(const struct teams *teams, struct wire_probe probe)
{
    struct wire_party own;
    struct team *blocking = find_blocking(teams, &own);
    if (!blocking)
        return;
    if (probe.hops && memcmp(&probe.origin, &own, sizeof own) == 0) {
        /* From here on, `hops` is the number of the cycle's teams that are still to be broken. */
        probe.hops = probe.hops + 1 - highest_bit(probe.hops);
        probe.confirmed = true;
    } else if (++probe.hops && probe.hops == highest_bit(probe.hops)) {
        probe.origin = own;
    }
    send_probe(blocking, probe);
}

/*
 * Handles a confirmed probe that has reached a holder on `team`: passes it on, and breaks the team.
 */
static void break_cycle(struct team *team, struct wire_probe probe)
{
    struct wire_mismatch mismatch = {probe.sender, probe.origin, CONFLICT_CYCLE};
    struct team *next = find_blocking(team->teams, &mismatch.second);
    /* Break the cycle's last team here too. Otherwise the origin would be freed first, and might
     * begin its call after all. */
    if (next && probe.hops-- > 2)
        send_probe(next, probe);
    else if (next)
        team_mismatch(next, &mismatch);
    team_mismatch(team, &mismatch);
}

static void answer_unbegun(struct team *team, const struct wire_probe *probe)
{
    if (team->teams->finalizing && !op_owes_callback(team->ep->table)) {
        const struct wire_party own = {{.call = CALL_FINALIZE},
                                       .rank = (uint32_t)endpoint_job(team->ep)->rank};
        if (probe->sender.collective.call != CALL_FINALIZE)
            team_mismatch(team, &(struct wire_mismatch){probe->sender, own, CONFLICT_FINALIZE});
        return;
    }
    chase(team->teams, *probe);
}

/*
 * Passes a probe on within a team. If this rank is stalled, its own probes cover the rest of the
 * chain, so one that has passed no holder is dropped.
 */
static void pass_on(struct team *team, const struct wire_probe *probe)
{
    if (probe->hops || !is_stalled(team) || team->teams->finalizing)
        send_probe(team, *probe);
}

/* A rank in finalize need not answer this probe, as survivors_poll finds that rank. */
static void receive_for_round(struct team *team, const struct wire_probe *probe)
{
    if (team->agreement.rounds != probe->sender.collective.sequence || team->mismatched ||
        team->dissolved)
        return;
    if (survivors_are_awaited(team))
        pass_on(team, probe);
    else if (probe->confirmed)
        break_cycle(team, *probe);
    else if (!team->teams->finalizing)
        chase(team->teams, *probe);
}

/*
 * Whether this rank has finished another call in the place of a member's. Nothing announces what
 * is left in shared memory, so only that member's probe makes this rank look.
 */
static bool finished_otherwise(const struct team *team, int rank,
                               const struct wire_collective *theirs)
{
    if (team->finished == theirs->sequence + 1)
        return memcmp(&team->last_finished, theirs, sizeof *theirs) != 0;
    int member = members_find(&team->members, rank);
    return team->crew && member != NOBODY &&
           team->crew_has_unread(team->crew, member, theirs->sequence);
}

bool stall_receive(struct channel *channel, struct frame *frame)
{
    const struct wire_probe *probe = frame_open(frame, sizeof *probe);
    if (!probe)
        return false;
    const struct wire_collective *theirs = &probe->sender.collective;
    struct team *carrier = channel->ep->team;
    struct team *team = team_find(channel->ep, theirs->key);
    if (survivors_is_round(theirs)) {
        if (team)
            receive_for_round(team, probe);
        return true;
    }
    bool is_unbegun_subset =
        !team && (theirs->key & TEAM_PROVISIONAL) && !team_is_abandoned(carrier);
    if ((!is_unbegun_subset && (!team || team_is_broken(team))) ||
        probe->received != channel->stats.requests_sent[WEFT_KIND_COLLECTIVE].messages)
        return true;

    /* The counts leave out what went through shared memory, which the sender has yet to see. */
    if (team && theirs->sequence < team->finished && !(theirs->key & TEAM_PROVISIONAL)) {
        if (finished_otherwise(team, channel->peer->rank, theirs))
            schedule_mismatch(team, channel->peer->rank, theirs);
        return true;
    }

    const struct collective *own = team ? schedule_running(team) : NULL;
    if (own && own->head.sequence == theirs->sequence &&
        memcmp(&own->head, theirs, sizeof *theirs) != 0) {
        schedule_mismatch(team, channel->peer->rank, theirs);
    } else if (own) {
        pass_on(team, probe);
    } else if (probe->confirmed) {
        break_cycle(carrier, *probe);
    } else {
        answer_unbegun(carrier, probe);
    }
    return true;
}
