/* The calls that a rank makes on its own, on the endpoint and on lanes, and from several threads.
 */
#include "test/random/arena.h"

static void make_lane(struct sender *sender)
{
    sender->stream = ++sender->arena->streams;
    for (int rank = 0; rank < MAX_RANKS; rank++)
        sender->numbers[rank] = 0;
    sender->lane = sender->arena->ep;
    if (sender != sender->arena->senders)
        OK(weft_ep_lane(sender->arena->ep, one_in(&sender->dice, 2) ? WEFT_PRIVATE : 0,
                        &sender->lane));
}

void senders_create(struct arena *arena, struct dice *dice)
{
    for (int i = 0; i < SENDERS; i++) {
        struct sender *sender = &arena->senders[i];
        sender->arena = arena;
        sender->dice.state = roll(dice);
        sender->writer = writer_create(&(struct writer_setup){
            .w = w,
            .ranks = arena->members.ranks,
            .count = arena->members.count,
            .memory_size = memory_size(arena),
            .place = place_of_cells(arena, arena->members.self, i),
            .size = arena->cells_size,
            .seed = (unsigned)roll(dice),
            .may_fail = arena_may_fail,
            .user = arena,
        });
        make_lane(sender);
    }
}

/* Each sender can take one more stream after this test, and there is room for those. */
static void replace_lane(struct sender *sender)
{
    if (sender->lane == sender->arena->ep || sender->arena->streams >= STREAMS - SENDERS)
        return;
    writer_take_result(sender->writer, weft_ep_destroy(sender->lane));
    writer_check(sender->writer);
    for (int i = 0; i < sender->arena->members.count; i++)
        messages_check_flushed(sender, sender->arena->members.ranks[i]);
    make_lane(sender);
}

static void look_at(const struct sender *sender, int rank)
{
    const struct arena *arena = sender->arena;
    const struct memory *first = &arena->memories[0];
    weft_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_ep_stats(sender->lane, rank, &stats));
    if (!first->is_usable)
        return;
    void *address = NULL;
    size_t size = 0;
    weft_status_t status =
        first->kind == REGION ? weft_segment_map(sender->lane, rank, first->offset, &address, &size)
                              : weft_segment_query(sender->lane, rank, &size, NULL);
    MUST((!status && (size == memory_size(arena) || (first->kind == REGION && !address))) ||
         arena_may_fail(rank, arena));
}

/* Most runs are short. Some have only messages or only transfers, or one target, to fill queues. */
static void *run(void *user)
{
    struct sender *sender = user;
    struct arena *arena = sender->arena;
    struct dice *dice = &sender->dice;
    for (int i = 0; i < MEMORIES; i++)
        if (arena->memories[i].is_usable)
            writer_add(sender->writer, i, arena->memories[i].offset);
    const int share_of_messages = 25 * below(dice, 5);
    const bool has_one_target = one_in(dice, 3);
    int rank = me;
    for (int calls = below(dice, one_in(dice, 12) ? 150 : 16), i = 0; i < calls; i++) {
        seat_tick(0);
        if (i == 0 || !has_one_target)
            rank = arena->members.ranks[below(dice, arena->members.count)];
        if (one_in(dice, 150)) {
            replace_lane(sender);
        } else if (one_in(dice, 60)) {
            writer_complete(sender->writer, sender->lane, rank);
            messages_check_flushed(sender, rank);
        } else if (one_in(dice, 60)) {
            look_at(sender, rank);
        } else if (one_in(dice, 30)) {
            OK(weft_progress(w));
        } else if (below(dice, 100) < share_of_messages) {
            message_send(sender, rank);
        } else {
            writer_step(sender->writer, sender->lane);
        }
    }
    return NULL;
}

void senders_run(struct arena *arena, struct dice *dice)
{
    struct sender *sender = &arena->senders[below(dice, SENDERS)];
    run(sender->has_thread ? arena->senders : sender);
}

void senders_start_threads(struct arena *arena, struct dice *dice)
{
    senders_join_threads(arena);
    for (struct sender *sender = arena->senders + 1; sender < arena->senders + SENDERS; sender++) {
        sender->has_thread = !one_in(dice, 4);
        MUST(!sender->has_thread || pthread_create(&sender->thread, NULL, run, sender) == 0);
    }
}

void senders_join_threads(struct arena *arena)
{
    for (struct sender *sender = arena->senders; sender < arena->senders + SENDERS; sender++) {
        MUST(!sender->has_thread || pthread_join(sender->thread, NULL) == 0);
        sender->has_thread = false;
    }
}

void senders_complete(struct arena *arena)
{
    for (struct sender *sender = arena->senders; sender < arena->senders + SENDERS; sender++)
        writer_complete(sender->writer, sender->lane, WEFT_ALL_RANKS);
}
