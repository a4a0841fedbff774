/* An arena's segment and regions, which come and go while others are in use. */
#include "test/random/arena.h"

#include <sys/mman.h>

#define LEAD 64 /* the most bytes of a mapping that come before its memory */
#define LONGS_SIZE ((size_t)4 * LARGEST)

/* A member's share holds the cells of its senders, and then the room for its Longs. */
size_t place_of_cells(const struct arena *arena, int member, int sender)
{
    return sizeof(struct mailbox) + (size_t)member * (SENDERS * arena->cells_size + LONGS_SIZE) +
           (size_t)sender * arena->cells_size;
}

size_t memory_size(const struct arena *arena)
{
    return place_of_cells(arena, arena->members.count, 0);
}

bool memory_claim(struct arena *arena, int index, int rank, size_t size, size_t *offset)
{
    struct memory *memory = &arena->memories[index];
    if (!memory->is_usable)
        return false;
    size_t at = atomic_fetch_add(&memory->claimed[rank], size);
    *offset = memory->offset + place_of_cells(arena, arena->members.self, SENDERS) + at;
    return at + size < LONGS_SIZE;
}

static uint8_t *map(const struct arena *arena, struct memory *memory, int protection)
{
    memory->mapping =
        mmap(NULL, memory_size(arena) + LEAD, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory->mapping != MAP_FAILED);
    memory->is_existing = protection != PROT_NONE;
    return memory->mapping;
}

/* Each member chooses for itself what its part is made of. */
static weft_status_t add_region(struct arena *arena, struct memory *memory, struct dice *dice)
{
    weft_region_t region = WEFT_REGION_INIT;
    region.size = memory_size(arena);
    int way = below(dice, 6);
    if (way == 0) {
        region.address = map(arena, memory, PROT_NONE);
    } else if (way == 1) {
        region.alignment = (size_t)1 << below(dice, 22);
    } else if (way > 2) {
        region.flags = WEFT_REGION_EXISTING | (way == 3 ? WEFT_REGION_UNMOVED : 0);
        region.address = map(arena, memory, PROT_READ | PROT_WRITE) + (way == 4 ? LEAD : 0);
    }
    return weft_segment_add(arena->ep, &region, (void **)&memory->base, &memory->offset);
}

static weft_status_t add(struct arena *arena, struct memory *memory, struct dice *dice)
{
    if (memory->kind == REGION)
        return add_region(arena, memory, dice);
    if (memory->kind == ALLOCATED)
        return weft_segment_alloc(arena->ep, memory_size(arena), (void **)&memory->base);
    memory->base = map(arena, memory, PROT_READ | PROT_WRITE);
    OK(weft_segment_attach(arena->ep, memory->base, memory_size(arena)));
    return weft_barrier(arena->ep, NULL);
}

void memory_add(struct player *player, struct arena *arena, int index, struct dice dice)
{
    if (arena->memories_added == MAX_ADDED)
        return;
    bool is_segment = one_in(&dice, 2);
    for (int i = 0; i < MEMORIES; i++)
        is_segment &= arena->memories[i].kind == ABSENT || arena->memories[i].kind == REGION;
    struct memory *memory = &arena->memories[index];
    memory->kind = !is_segment ? REGION : one_in(&dice, 3) ? ATTACHED : ALLOCATED;
    memory->serial = arena->memories_added++;
    arena->is_confirmed = false;
    if (arena->ep && !player->gave_up)
        memory->is_usable = worked(player, &arena->members, add(arena, memory, &player->own));
}

/* Handlers use only the first memory, so the others can be closed to all. */
void memory_retire(struct arena *arena, int index)
{
    struct memory *memory = &arena->memories[index];
    if (!memory->is_usable)
        return;
    memory->is_usable = index == 0;
    for (int member = 0; member < arena->members.count; member++) {
        const int rank = arena->members.ranks[member];
        uint64_t sum = 0;
        for (int i = 0; i < SENDERS; i++)
            sum = sum * 3 + writer_hash(arena->senders[i].writer, rank, index);
        arena->ledger->hashes[memory->serial][me][rank] = sum;
    }
    for (int i = 0; i < SENDERS; i++)
        writer_remove(arena->senders[i].writer, index);
}

/* The owner looks at its memory itself, so that a get cannot hide a put's mistake. */
static void compare(const struct arena *arena, const struct memory *memory)
{
    for (int member = 0; member < arena->members.count && memory->base; member++) {
        const int rank = arena->members.ranks[member];
        uint64_t sum = 0;
        for (int i = 0; i < SENDERS; i++)
            sum = sum * 3 +
                  hash_cells(memory->base + place_of_cells(arena, member, i), arena->cells_size);
        MUST(sum == arena->ledger->hashes[memory->serial][rank][me] || arena_may_fail(rank, arena));
    }
}

void memory_free(struct arena *arena, int index)
{
    struct memory *memory = &arena->memories[index];
    if (memory->is_existing)
        compare(arena, memory);
    MUST(!memory->mapping || munmap(memory->mapping, memory_size(arena) + LEAD) == 0);
    memory->base = memory->mapping = NULL;
    memory->offset = 0;
    memory->is_existing = false;
    for (int rank = 0; rank < MAX_RANKS; rank++)
        memory->claimed[rank] = 0;
}

/*
 * Either the traffic is complete by the checkpoint, and all memories can be compared. Or the
 * removal has to finish it, and only those that keep their contents can.
 */
bool memory_remove(struct player *player, struct arena *arena, int index, struct dice dice)
{
    struct memory *memory = &arena->memories[index];
    const bool completes = one_in(&dice, 2) || memory->kind == ATTACHED;
    if (arena->ep && completes) {
        senders_join_threads(arena);
        senders_complete(arena);
        memory_retire(arena, index);
    }
    if (!checkpoint(player))
        return false;
    if (arena->ep) {
        if (completes) {
            compare(arena, memory);
        } else {
            senders_run(arena, &player->own);
            senders_join_threads(arena);
            memory_retire(arena, index);
        }
        if (player->has_threads && one_in(&player->own, 2))
            senders_start_threads(arena, &player->own);
        seat_tick(3);
        weft_status_t status = memory->kind == REGION
                                   ? weft_segment_remove(arena->ep, memory->offset)
                                   : weft_segment_release(arena->ep);
        writer_take_result(arena->senders[0].writer, status);
        memory_free(arena, index);
    }
    memory->kind = ABSENT;
    return true;
}
