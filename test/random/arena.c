/* The life of an arena. */
#include "test/random/arena.h"

struct arena *arena_open(struct player *player, weft_ep_t *ep, struct dice dice)
{
    static const size_t cells_sizes[] = {512, 512, 4096, 20000, 20000, 80000};
    struct arena *arena = calloc(1, sizeof *arena);
    MUST(arena && pthread_mutex_init(&arena->mutex, NULL) == 0);
    arena->ep = ep;
    arena->team = player->members;
    arena->player = player->number;
    arena->round = player->round;
    arena->control = player->control;
    arena->ledger = &table->ledgers[player->number][player->round][player->arenas_made++];
    arena->cells_size = one_in(&dice, 30) ? 640000 : cells_sizes[below(&dice, COUNT(cells_sizes))];
    arena->pauses = one_in(&dice, 3);
    arena->dice.state = roll(&player->own);
    if (ep) {
        arena->members = members_of(ep);
        senders_create(arena, &player->own);
        messages_register(arena);
    }
    return arena;
}

bool arena_is_troubled(const struct arena *arena)
{
    return is_troubled(&arena->team, arena->player, arena->round);
}

bool arena_may_fail(int rank, const void *user)
{
    const struct arena *arena = user;
    return is_gone(rank) || ((arena->pauses || !arena->is_confirmed) && arena_is_troubled(arena));
}

/* With a handle, the traffic of the next epoch may begin at once. */
void arena_quiesce(struct player *player, struct arena *arena)
{
    weft_op_t *op = NULL;
    senders_join_threads(arena);
    const int epoch = arena->epoch;
    arena->epoch = (epoch + 1) % EPOCHS;
    weft_status_t status = weft_quiesce(arena->ep, one_in(&player->own, 2) ? &op : NULL);
    if (op)
        senders_run(arena, &player->own);
    /* A quiesce does not wait for a reply that a disabled endpoint holds. */
    if (worked(player, &arena->members, status ? status : weft_op_wait(&op, WEFT_FOREVER)) &&
        !arena->pauses)
        messages_check_quiet(arena, epoch);
}

void arena_stop(struct arena *arena, bool completes)
{
    if (!arena->ep)
        return;
    senders_join_threads(arena);
    if (completes)
        senders_complete(arena);
    pthread_mutex_lock(&arena->mutex);
    arena->is_closing = true;
    OK(weft_ep_enable(arena->ep));
    pthread_mutex_unlock(&arena->mutex);
    OK(weft_flush(arena->control));
    for (int i = 0; i < MEMORIES; i++)
        memory_retire(arena, i);
}

void arena_destroy(struct arena *arena)
{
    seat_tick(3);
    weft_status_t status = weft_ep_destroy(arena->ep);
    for (int i = 0; i < SENDERS && arena->ep; i++)
        writer_take_result(arena->senders[i].writer, status);
}

void arena_check_and_free(struct arena *arena)
{
    if (arena->ep) {
        for (int i = 0; i < SENDERS; i++) {
            writer_check(arena->senders[i].writer);
            writer_destroy(arena->senders[i].writer);
        }
        messages_check_quiet(arena, EPOCHS);
        for (int i = 0; i < MEMORIES; i++)
            memory_free(arena, i);
    }
    pthread_mutex_destroy(&arena->mutex);
    free(arena);
}
