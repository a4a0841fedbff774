/* Repeatable choices. */
#ifndef TEST_RANDOM_DICE_H
#define TEST_RANDOM_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

static inline uint64_t roll(struct dice *dice)
{
    uint64_t x = dice->state += UINT64_C(0xD1342543DE82EF95);
    x = (x ^ x >> 32) * UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 29) * UINT64_C(6364136223846793005);
    return x ^ x >> 32;
}

/* Dice that follow from `dice` and `salt`, and leave `dice` as they are. */
static inline struct dice fork_dice(struct dice dice, uint64_t salt)
{
    dice.state = roll(&dice) + salt;
    return (struct dice){roll(&dice)};
}

static inline int below(struct dice *dice, int limit)
{
    return (int)(roll(dice) % (uint64_t)limit);
}

static inline bool one_in(struct dice *dice, int odds)
{
    return below(dice, odds) == 0;
}

/* A size of up to `most`. Large ones are rare, as with small buffers they take most of the time. */
static inline size_t any_size(struct dice *dice, size_t most)
{
    const size_t limits[] = {0, 8, 8, 64, 64, 520, 1100, 5000};
    size_t limit = limits[below(dice, sizeof limits / sizeof *limits)];
    if (one_in(dice, 15))
        limit = one_in(dice, 3) ? most : 20000;
    limit = limit < most ? limit : most;
    return one_in(dice, 8) ? limit : (size_t)(roll(dice) % (limit + 1));
}

#endif
