/* How a player gives a round up, agrees with the others and shrinks its team. */
#include "test/random/arena.h"

#include <string.h>

#define SUCCESS_BIT (UINT32_C(1) << MAX_RANKS)
#define VERDICT_BIT (UINT64_C(1) << 63)

struct members members_of(weft_ep_t *ep)
{
    struct members members = {0};
    const int *ranks;
    OK(weft_ep_members(ep, &ranks, &members.count));
    memcpy(members.ranks, ranks, (size_t)members.count * sizeof *ranks);
    while (ranks[members.self] != me)
        MUST(++members.self < members.count);
    return members;
}

bool is_troubled(const struct members *members, int player, int round)
{
    for (int i = 0; i < members->count; i++)
        if (table->seats[members->ranks[i]].gave_up[player] > round)
            return true;
    return any_is_gone(members->ranks, members->count);
}

void give_up(struct player *player)
{
    player->gave_up = true;
    table->seats[me].gave_up[player->number] = player->round + 1;
    OK(weft_ep_revoke(player->team));
    for (int i = 0; i < ARENAS; i++)
        if (player->arenas[i] && player->arenas[i]->ep)
            OK(weft_ep_revoke(player->arenas[i]->ep));
}

bool worked(struct player *player, const struct members *members, weft_status_t status)
{
    if (status == WEFT_OK)
        return true;
    MUST(status == WEFT_ERR_PEER_LOST || status == WEFT_ERR_REVOKED);
    MUST(status == WEFT_ERR_PEER_LOST
             ? any_is_gone(members->ranks, members->count)
             : is_troubled(&player->members, player->number, player->round));
    give_up(player);
    return false;
}

/* Of any two members, at least one sees the other's verdict. */
static void compare_verdicts(struct player *player, uint64_t verdict)
{
    int index = player->verdicts++;
    table->seats[me].verdicts[player->number][index] = verdict | VERDICT_BIT;
    for (int rank = 0; rank < table->size; rank++) {
        uint64_t other = table->seats[rank].verdicts[player->number][index];
        MUST(!other || other == (verdict | VERDICT_BIT) || is_gone(rank));
    }
}

bool is_still_in(struct player *player, weft_status_t status)
{
    MUST(!status || (status == WEFT_ERR_PEER_LOST && table->seats[me].dropped));
    player->is_out |= status != WEFT_OK;
    return !status;
}

/* Each member also clears a bit of its own, so the result shows whose values were counted. */
bool checkpoint(struct player *player)
{
    uint32_t bits = (player->gave_up ? SUCCESS_BIT - 1 : 2 * SUCCESS_BIT - 1) & ~(1U << me);
    seat_tick(3);
    if (!is_still_in(player, weft_ep_agree(player->team, &bits)))
        return false;
    compare_verdicts(player, bits);
    for (int i = 0; i < player->members.count; i++)
        MUST(!(bits >> player->members.ranks[i] & 1) || is_lost(player->members.ranks[i]));
    if (!(bits & SUCCESS_BIT)) {
        MUST(is_troubled(&player->members, player->number, player->round));
        return false;
    }
    MUST(!player->gave_up);
    for (int i = 0; i < ARENAS; i++)
        if (player->arenas[i])
            player->arenas[i]->is_confirmed = true;
    return true;
}

weft_ep_t *shrink(struct player *player)
{
    weft_ep_t *team;
    seat_tick(10);
    if (!is_still_in(player, weft_ep_shrink(player->team, &team)))
        return NULL;
    const struct members after = members_of(team);
    uint64_t verdict = 0;
    int kept = 0;
    for (int i = 0; i < player->members.count; i++) {
        if (kept < after.count && after.ranks[kept] == player->members.ranks[i])
            verdict |= 1U << after.ranks[kept++];
        else
            MUST(is_lost(player->members.ranks[i]));
    }
    MUST(kept == after.count);
    compare_verdicts(player, verdict);
    return team;
}
