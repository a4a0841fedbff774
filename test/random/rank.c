/*
 * rank SEED ROUNDS: a rank of the random program, which uses all of Weft at once and checks every
 * result. It runs under test/random/referee. The seed also picks its threads and workers.
 */
#include "test/random/arena.h"
#include "test/random/post.h"

#define TICKS_IN_A_ROUND 60 /* about */

static struct player players[PLAYERS];
static int rounds;

static void *play_all(void *player)
{
    play(player, rounds);
    return NULL;
}

static void prepare(struct player *player, struct dice dice, bool has_threads)
{
    player->number = (int)(player - players);
    player->has_threads = has_threads;
    player->script = fork_dice(dice, (uint64_t)player->number);
    player->own = fork_dice(player->script, 1000 + (uint64_t)me);
    OK(weft_ep_create(w, &player->team));
    OK(weft_ep_create(w, &player->control));
    OK(weft_am_register(player->control, REOPEN, on_reopen, NULL));
    OK(weft_ep_enable(player->control));
}

/* Finalize returns the failures of the arenas that were left to it, except for losses. */
static void finalize(void)
{
    weft_status_t status = weft_finalize(w);
    bool excused = status == WEFT_OK;
    for (int i = 0; i < PLAYERS * ARENAS; i++) {
        struct arena *arena = players[i / ARENAS].arenas[i % ARENAS];
        if (!arena)
            continue;
        excused |= status != WEFT_ERR_PEER_LOST && arena_may_fail(me, arena);
        arena_check_and_free(arena);
    }
    MUST(excused);
}

int main(int argc, char **argv)
{
    static const uint64_t flag_choices[] = {0, 0, WEFT_THREAD_SAFE, WEFT_THREAD_SAFE,
                                            WEFT_PROGRESS_THREAD};
    MUST(argc == 3);
    struct dice dice = {strtoull(argv[1], NULL, 10)};
    rounds = (int)strtol(argv[2], NULL, 10);
    MUST(rounds > 0 && rounds <= MAX_ROUNDS);
    const uint64_t flags = flag_choices[below(&dice, COUNT(flag_choices))];
    const int workers = flags && one_in(&dice, 2) ? 2 + below(&dice, 2) : 1;
    const int count = flags && one_in(&dice, 2) ? PLAYERS : 1;

    seat_take(flags, (uint64_t)workers);
    if (me == 0)
        fprintf(stderr, "flags %d, workers %d, players %d\n", (int)flags, workers, count);
    for (int i = 0; i < count; i++)
        prepare(&players[i], dice, flags != 0);
    post_open();
    seat_begin(TICKS_IN_A_ROUND * rounds * count * weft_size(w));

    for (int i = 1; i < count; i++)
        MUST(pthread_create(&players[i].thread, NULL, play_all, &players[i]) == 0);
    play_all(players);
    for (int i = 1; i < count; i++)
        MUST(pthread_join(players[i].thread, NULL) == 0);
    seat_tick(TICKS_IN_A_ROUND / 4);
    finalize();
    post_check();
    seat_leave();
    return EXIT_SUCCESS;
}
