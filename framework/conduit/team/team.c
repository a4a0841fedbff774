#include "framework/conduit/team/team.h"

#include "framework/conduit/am/hold.h"
#include "framework/conduit/team/describe.h"
#include "framework/conduit/team/roll.h"
#include "framework/conduit/team/schedule.h"
#include "framework/conduit/team/stall.h"
#include "framework/conduit/team/survivors.h"

#include <weft/team.h>

#include <assert.h>
#include <stdlib.h>

struct mismatch_news {
    uint64_t key;
    struct wire_mismatch mismatch;
};

weft_status_t teams_init(struct teams *teams, struct worker *worker)
{
    *teams = (struct teams){.worker = worker};
    list_init(&teams->all);
    list_init(&teams->runnable);
    list_init(&teams->unready);
    weft_status_t status = roster_init(&teams->roster, worker);
    return status ? status
                  : weft_timer_create(worker->loop, stall_tick, teams, &teams->stall_timer);
}

void teams_fini(struct teams *teams)
{
    assert(list_empty(&teams->all));
    weft_timer_destroy(teams->stall_timer);
    roster_fini(&teams->roster);
}

/* Returns whether the rank is a member. */
static bool note_loss(struct team *team, int rank)
{
    if (members_find(&team->members, rank) == NOBODY)
        return false;
    if (team->lost_rank == NOBODY)
        team->lost_rank = rank;
    agreement_lose(&team->agreement);
    return true;
}

weft_status_t team_create(struct teams *teams, uint64_t key, const int *ranks, int count,
                          struct team **team)
{
    struct team *made = malloc(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("a team");
    *made = (struct team){.teams = teams, .key = key, .lost_rank = NOBODY, .revoked_by = NOBODY};
    list_init(&made->provisional);
    list_init(&made->queue);
    list_init(&made->arrivals);
    weft_status_t status = members_init(&made->members, teams->worker->job, ranks, count);
    if (status) {
        team_destroy(made);
        return status;
    }
    survivors_init(made);
    for (int i = 0; i < teams->roster.count; i++)
        note_loss(made, (int)teams->roster.log[i].rank);
    *team = made;
    return WEFT_OK;
}

void team_bind(struct team *team, weft_ep_t *ep)
{
    team->ep = ep;
    list_append(&team->teams->all, &team->node);
    if (team->key & TEAM_PROVISIONAL)
        list_append(&ep->team->provisional, &team->provisional_node);
}

void team_destroy(struct team *team)
{
    if (!team)
        return;
    assert(list_empty(&team->provisional));
    if (team->ep)
        schedule_fini(team);
    if (team->crew)
        team->destroy_crew(team->crew);
    list_remove(&team->node);
    list_remove(&team->provisional_node);
    roll_fini(team);
    members_fini(&team->members);
    free(team->own_failure);
    free(team);
}

struct team *team_find(const weft_ep_t *ep, uint64_t key)
{
    if (ep->team->key == key)
        return ep->team;
    LIST_EACH_ITEM (struct team, team, provisional_node, &ep->team->provisional)
        if (team->key == key)
            return team;
    return NULL;
}

weft_status_t team_check(const struct team *team)
{
    const struct team *carrier = team_carrier(team);
    if (carrier->mismatched)
        return describe_mismatch(&carrier->mismatch);
    if (team->lost_rank != NOBODY && team->teams->roster.removed)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "%s", team->teams->roster.removed);
    if (team->lost_rank != NOBODY)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "a collective needs every member, and rank %d is lost",
                         team->lost_rank);
    if (carrier->own_failure)
        return WEFT_FAIL(WEFT_ERR_REVOKED, "rank %d has revoked the team: %s",
                         endpoint_job(team->ep)->rank, carrier->own_failure);
    if (carrier->revoked_by != NOBODY)
        return WEFT_FAIL(WEFT_ERR_REVOKED,
                         carrier->dissolved ? "rank %d could not make the team, or has destroyed it"
                                            : "rank %d has revoked the team",
                         carrier->revoked_by);
    return WEFT_OK;
}

bool teams_lose(struct teams *teams, struct wire_loss loss)
{
    if (!roster_add(&teams->roster, loss))
        return false;
    LIST_EACH_ITEM (struct team, team, node, &teams->all) {
        if (!note_loss(team, (int)loss.rank))
            continue;
        schedule_fail_all(team);
        schedule_wake(team);
    }
    return true;
}

static void abandon(struct team *team)
{
    team_check(team);
    JOB_LOG(endpoint_job(team->ep), LOG_RARE, "fails the collectives of endpoint %u: %s",
            endpoint_id(team->ep), weft_last_error());
    schedule_fail_all(team);
    LIST_EACH_ITEM (struct team, subset, provisional_node, &team->provisional)
        schedule_fail_all(subset);
    loop_note_event(endpoint_loop(team->ep));
}

/* Sends the reason why the team is abandoned to one rank or, for NOBODY, spreads it. */
static void send_news(struct team *team, int rank)
{
    const struct mismatch_news mismatch = {team->key, team->mismatch};
    const struct wire_revoked revoked = {team->key, (uint32_t)team->revoked_by, team->dissolved};
    struct message news = {WIRE_REVOKED | team->ep->header, &revoked, sizeof revoked, NULL, 0};
    if (team->mismatched)
        news =
            (struct message){WIRE_MISMATCH | team->ep->header, &mismatch, sizeof mismatch, NULL, 0};
    if (rank == NOBODY)
        roster_spread(&team->teams->roster, &team->members, &news);
    else
        roster_send(&team->teams->roster, rank, &news);
}

void team_revoke(struct team *team, int by, bool dissolve)
{
    team = team_carrier(team);
    if (team->mismatched || (team->revoked_by != NOBODY && (team->dissolved || !dissolve)))
        return;
    team->revoked_by = by;
    team->dissolved = dissolve;
    abandon(team);
    send_news(team, NOBODY);
}

void team_mismatch(struct team *team, const struct wire_mismatch *mismatch)
{
    team = team_carrier(team);
    if (team->mismatched)
        return;
    /*
     * Finalize need not report a cycle: each rank in it is blocked in a call that fails, though
     * perhaps on another team. Nor need it report a mismatch on a team that was broken already.
     */
    team->mismatch_untold = mismatch->conflict != CONFLICT_CYCLE && !team_is_broken(team);
    team->mismatched = true;
    team->mismatch = *mismatch;
    abandon(team);
    if (!team->teams->parting)
        send_news(team, NOBODY);
}

void team_repeat_news(struct team *team, int rank)
{
    if (team->mismatched || team->dissolved)
        send_news(team, rank);
}

bool team_receive_news(struct team *team, struct frame *frame)
{
    if (wire_type(frame->header) == WIRE_MISMATCH) {
        const struct mismatch_news *news = frame_open(frame, sizeof *news);
        if (news && news->key == team->key)
            team_mismatch(team, &news->mismatch);
        return news;
    }
    const struct wire_revoked *news = frame_open(frame, sizeof *news);
    if (!news || news->by >= (uint32_t)endpoint_job(team->ep)->size)
        return false;
    if (news->key == team->key)
        team_revoke(team, (int)news->by, news->dissolved);
    return true;
}

weft_status_t weft_ep_revoke(weft_ep_t *ep)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    LOOP_LOCKED(endpoint_loop(ep));
    team_revoke(ep->team, endpoint_job(ep)->rank, false);
    /* This rank may never enable the team now, and a member's flush would wait for that. */
    hold_revoke(ep);
    return WEFT_OK;
}
