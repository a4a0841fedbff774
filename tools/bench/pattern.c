/* Data whose every byte depends on its place, so that a shifted or stale copy is noticed. */
#include "tools/bench/bench.h"

static uint8_t pattern_at(size_t place, unsigned seed)
{
    return (uint8_t)(((uint64_t)place * UINT64_C(0x9e3779b97f4a7c15) >> 56) + seed);
}

void bench_fill(void *data, size_t size, unsigned seed)
{
    uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_at(i, seed);
}

void bench_verify(const void *data, size_t size, unsigned seed)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != pattern_at(i, seed))
            tool_fail("byte %zu of %zu arrived wrong", i, size);
}
