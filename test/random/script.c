/* The scenes of a round. Only dice that every member rolls alike may choose a collective call. */
#include "test/random/arena.h"
#include "test/random/post.h"

static weft_ep_t *make_subset(struct player *player, struct dice dice)
{
    struct members chosen = player->members;
    weft_ep_t *ep = NULL;
    for (int i = 1; i < chosen.count; i++) {
        int other = below(&dice, i + 1);
        chosen.ranks[i] = chosen.ranks[other];
        chosen.ranks[other] = player->members.ranks[i];
    }
    chosen.count -= below(&dice, (chosen.count + 1) / 2);
    for (int i = 0; i < chosen.count; i++)
        if (chosen.ranks[i] == me)
            worked(player, &chosen,
                   weft_ep_subset(player->team, chosen.ranks, chosen.count, 0, &ep));
    return ep;
}

static weft_ep_t *make_split(struct player *player, weft_ep_t *parent, struct dice dice)
{
    const struct members members = members_of(parent);
    const int colors = 1 + below(&dice, 2);
    weft_ep_t *ep = NULL;
    dice = fork_dice(dice, (uint64_t)me);
    const int color = one_in(&dice, 10) ? -1 : below(&dice, colors);
    worked(player, &members, weft_ep_split(parent, color, below(&dice, 4), &ep));
    return ep;
}

/* Revoking does not end a wait in the first two ways, so a member that gave up still takes part. */
static weft_ep_t *make_team(struct player *player, struct dice dice)
{
    const int way = below(&dice, 8);
    const struct arena *parent = player->arenas[below(&dice, ARENAS)];
    weft_ep_t *ep = NULL;
    if (way == 0)
        return shrink(player);
    if (way == 1 && player->number == 0 && player->members.count == table->size) {
        worked(player, &player->members, weft_ep_create(w, &ep));
        return ep;
    }
    if (player->gave_up)
        return NULL;
    if (way < 4)
        return make_subset(player, dice);
    if (way == 4 && parent)
        return parent->ep ? make_split(player, parent->ep, dice) : NULL;
    return make_split(player, player->team, dice);
}

/* Some arenas hold their first messages while they get their memory. */
static bool open_arena(struct player *player, int index, struct dice dice)
{
    if (player->arenas_made == MAX_ARENAS)
        return true;
    seat_tick(3);
    weft_ep_t *ep = make_team(player, fork_dice(dice, 0));
    struct arena *arena = player->arenas[index] = arena_open(player, ep, fork_dice(dice, 1));
    const bool enables_early = !arena->pauses || one_in(&player->own, 2);
    if (ep && enables_early)
        OK(weft_ep_enable(ep));
    if (player->gave_up)
        give_up(player);
    memory_add(player, arena, 0, fork_dice(dice, 2));
    if (ep && !enables_early)
        OK(weft_ep_enable(ep));
    return one_in(&dice, 2) || checkpoint(player);
}

static void close_arena(struct player *player, int index)
{
    struct arena *arena = player->arenas[index];
    if (!arena)
        return;
    arena_stop(arena, one_in(&player->own, 4));
    player->arenas[index] = NULL;
    arena_destroy(arena);
    arena_check_and_free(arena);
}

/* Returns false if a checkpoint has failed. */
static bool play_scene(struct player *player, struct dice dice)
{
    const int index = below(&dice, ARENAS);
    const int memory = 1 + below(&dice, MEMORIES - 1);
    const int choice = below(&dice, 100);
    struct arena *arena = player->arenas[index];
    const bool is_sound = arena && arena->ep && !player->gave_up;
    if (!arena)
        return open_arena(player, index, dice);
    if (choice < 5) {
        close_arena(player, index);
    } else if (choice < 22) {
        if (arena->memories[memory].kind != ABSENT)
            return memory_remove(player, arena, memory, dice);
        memory_add(player, arena, memory, dice);
    } else if (choice < 26) {
        return checkpoint(player);
    } else if (choice < 30) {
        post_pass(player, dice);
    } else if (choice < 40) {
        collective_begin(player, player->team, dice);
    } else if (choice < 52 && is_sound) {
        arena_quiesce(player, arena);
    } else if (choice < 64 && is_sound) {
        signals_pass(player, arena, dice);
    } else if (is_sound) {
        collective_begin(player, arena->ep, dice);
    }
    return true;
}

/* What a member does between two scenes, whatever the others do. */
static void improvise(struct player *player)
{
    struct dice *dice = &player->own;
    for (int runs = below(dice, 4); runs > 0; runs--) {
        struct arena *arena = player->arenas[below(dice, ARENAS)];
        if (arena && arena->ep && player->has_threads && one_in(dice, 3))
            senders_start_threads(arena, dice);
        else if (arena && arena->ep)
            senders_run(arena, dice);
    }
    if (one_in(dice, 8))
        post_send(player);
    if (one_in(dice, 30 * table->size))
        seat_drop(below(dice, table->size));
    if (player->has_threads && one_in(dice, 500))
        OK(weft_progress_thread_start(w));
    if (one_in(dice, 200 * table->size))
        give_up(player);
}

static bool play_scenes(struct player *player)
{
    struct dice dice = fork_dice(player->script, (uint64_t)player->round);
    for (int scenes = 8 + below(&dice, MAX_SCENES - 8); scenes > 0 && !player->is_out; scenes--) {
        seat_tick(1);
        if (!play_scene(player, (struct dice){roll(&dice)}))
            return false;
        improvise(player);
    }
    return true;
}

static void replace_team(struct player *player)
{
    weft_ep_t *team = shrink(player);
    if (!team)
        return;
    seat_tick(3);
    is_still_in(player, weft_ep_destroy(player->team));
    player->team = team;
}

static void leave_to_finalize(struct player *player)
{
    collectives_finish(player);
    for (int i = 0; i < ARENAS; i++) {
        struct arena *arena = player->arenas[i];
        if (!arena || !arena->ep)
            continue;
        arena_stop(arena, true);
        for (int count = below(&player->own, 30); count > 0; count--)
            message_send(&arena->senders[below(&player->own, SENDERS)],
                         arena->members.ranks[below(&player->own, arena->members.count)]);
    }
    post_send(player);
}

void play(struct player *player, int rounds)
{
    struct dice dice = player->script;
    for (; player->round < rounds && !player->is_out; player->round++) {
        player->members = members_of(player->team);
        player->gave_up = false;
        player->arenas_made = 0;
        const bool sound = play_scenes(player);
        if (player->round == rounds - 1 && one_in(&dice, 2)) {
            leave_to_finalize(player);
            return;
        }
        for (int i = 0; i < ARENAS; i++)
            close_arena(player, i);
        collectives_finish(player);
        if (!sound || !checkpoint(player))
            replace_team(player);
    }
}
