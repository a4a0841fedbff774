#include "tools/bench/bench.h"

static uint64_t run(const struct bench *b)
{
    BENCH_OK(weft_barrier(b->ep, NULL));
    uint64_t start = weft_now_ns();
    for (uint64_t i = 0; i < b->iters; i++)
        BENCH_OK(weft_barrier(b->ep, NULL));
    return weft_now_ns() - start;
}

const struct bench_test bench_barrier = {
    .name = "barrier",
    .summary = "a barrier of all ranks",
    .unit = BENCH_TIME,
    .ranks = 2,
    .run = run,
};
