/* member SCENE: a rank of a job that holds the collectives to one of their promises. */
#include "test/coll/member.h"

#include <string.h>

bool uses_boards(void)
{
    return getenv("WEFT_MCA_coll_shm_board_after");
}

int count_boards(void)
{
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    MUST(maps);
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "weft-board") != NULL;
    fclose(maps);
    return count;
}

struct team cold_team(void)
{
    weft_ep_t *ep;
    OK(weft_ep_create(w, &ep));
    return team_of(w, ep);
}

struct team warm_team(void)
{
    struct team team = cold_team();
    OK(weft_barrier(team.ep, NULL));
    return team;
}

struct team trusting_team(void)
{
    struct team team = warm_team();
    for (int root = 0; root < size; root++)
        OK(weft_broadcast(team.ep, root, &(int){0}, sizeof(int), NULL));
    return team;
}

weft_status_t start(struct call *call, const struct team *team)
{
    call_prepare(call, team);
    return call_issue(call, team, &call->op);
}

void finish(struct call *call)
{
    OK(weft_op_wait(&call->op, WEFT_FOREVER));
    call_check(call);
    call_free(call);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"other-calls", play_other_calls, 0},
        {"other-arguments", play_other_arguments, 0},
        {"other-blocks", play_other_blocks, 0},
        {"two-roots", play_two_roots, 0},
        {"old-roots", play_old_roots, 0},
        {"skipped-broadcast", play_skipped_broadcast, 0},
        {"small-death", play_small_death, 0},
        {"large-death", play_large_death, 0},
        {"unheard-death", play_unheard_death, 0},
        {"reuse", play_reuse, 0},
        {"staging", play_staging, 0},
        {"refusal", play_refusal, 0},
        {"shortage", play_shortage, 0},
        {"famine", play_famine, 0},
        {"serving", play_serving, 0},
        {"waking", play_waking, 0},
        {"leaving", play_leaving, 0},
        {"overtaking", play_overtaking, 0},
        {"running-ahead", play_running_ahead, 0},
        {"scratch", play_scratch, 0},
        {"boards", play_boards, 0},
        {"bad-arguments", play_bad_arguments, 0},
        {"wide-swap", play_wide_swap, 0},
        {"huge", play_huge, 0},
        {"numbers", play_numbers, 0},
    };
    return play_scene(argc, argv, scenes, COUNT(scenes));
}
