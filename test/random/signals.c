/* Data that a signal or a fence vouches for, as its receiver sees it when the word changes. */
#include "test/random/arena.h"

#include <string.h>

#define SIGNAL_BIT (UINT64_C(1) << 63) /* the rest of the word is the data's place and size */
#define SIZE_BITS 20

struct watch {
    const struct arena *arena;
    const uint64_t *word;
};

static bool has_come_or_never_will(void *user)
{
    const struct watch *watch = user;
    return __atomic_load_n(watch->word, __ATOMIC_ACQUIRE) || arena_is_troubled(watch->arena);
}

static weft_status_t send(struct arena *arena, struct dice *dice, int rank, int index, int slot)
{
    weft_ep_t *ep = arena->ep;
    const size_t word = arena->memories[0].offset + offsetof(struct mailbox, signals) +
                        (size_t)slot * sizeof(uint64_t);
    const size_t start = arena->memories[index].offset;
    const uint8_t *data = data_of((uint32_t)slot);
    const unsigned flags =
        WEFT_IMPLICIT | (one_in(dice, 2) ? WEFT_REUSE : 0) | (one_in(dice, 2) ? WEFT_LAZY : 0);
    size_t size = any_size(dice, LARGEST);
    size_t offset;
    if (!memory_claim(arena, index, rank, size, &offset)) {
        size = 0;
        offset = start;
    }
    const uint64_t value = SIGNAL_BIT | (uint64_t)(offset - start) << SIZE_BITS | size;
    if (one_in(dice, 2))
        return weft_put_signal(ep, rank, offset, data, size, word, (weft_signal_t)below(dice, 2),
                               value, flags, NULL);
    weft_status_t status = weft_put(ep, rank, offset, data, size, flags | WEFT_MORE, NULL);
    if (!status)
        status = weft_fence(ep, rank);
    return status ? status
                  : weft_atomic(ep, rank, word, WEFT_ATOMIC_SWAP, value, 0, NULL, flags, NULL);
}

void signals_pass(struct player *player, struct arena *arena, struct dice dice)
{
    const struct members *members = &arena->members;
    const int slot = arena->signals++;
    const int rank = members->ranks[(members->self + 1 + below(&dice, 2)) % members->count];
    int index = below(&dice, MEMORIES);
    index = arena->memories[index].is_usable ? index : 0;
    MUST(send(arena, &player->own, rank, index, slot) == WEFT_OK || arena_may_fail(rank, arena));

    const struct mailbox *mailbox = (const struct mailbox *)arena->memories[0].base;
    struct watch watch = {arena, &mailbox->signals[slot]};
    weft_status_t status;
    while ((status = weft_wait_until(w, has_come_or_never_will, &watch, WEFT_FOREVER)))
        MUST(status == WEFT_ERR_PEER_LOST);
    const uint64_t value = __atomic_load_n(watch.word, __ATOMIC_ACQUIRE);
    if (!value) {
        give_up(player);
        return;
    }
    MUST(memcmp(arena->memories[index].base + (size_t)((value & ~SIGNAL_BIT) >> SIZE_BITS),
                data_of((uint32_t)slot), (size_t)(value % (1U << SIZE_BITS))) == 0);
}
