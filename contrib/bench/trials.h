/* How the rivals are timed: as weft-bench times Weft, by the median of five trials. */
#ifndef CONTRIB_BENCH_TRIALS_H
#define CONTRIB_BENCH_TRIALS_H

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define TRIALS 5
#define TRIAL_NS 20e6

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `trial` does `iters` iterations and returns the nanoseconds of one, and so does this. */
static inline double median_trial(double (*trial)(uint64_t iters), double trial_ns)
{
    uint64_t iters = 1;
    double ns;
    while (trial(iters) * (double)iters < trial_ns / 4 ||
           (ns = trial(iters)) * (double)iters < trial_ns / 4)
        iters *= 4;
    double times[TRIALS];
    for (size_t i = 0; i < TRIALS; i++)
        times[i] = trial((uint64_t)(trial_ns / ns) + 1);
    qsort(times, TRIALS, sizeof *times, ascending);
    return times[TRIALS / 2];
}

#endif
