/*
 * What start-up costs: weft-run -n 128 startup, or under any other launcher. It prints rank 0's
 * figures, as that rank reads every other's, and the greatest of the rest. They cover weft_init
 * and a first endpoint, whose creation is a collective.
 */
#include "contrib/bench/check.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum figure {
    WALL_MS,
    CPU_MS,
    HEAP_KIB,
    SHARED_KIB,
    DESCRIPTORS,
    FIGURES
};

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double shared_kib(void)
{
    static const char name[] = "RssShmem:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        err(EXIT_FAILURE, "/proc/self/status");
    double kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, name, strlen(name)) == 0)
            kib = strtod(line + strlen(name), NULL);
    fclose(status);
    return kib;
}

static double descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        err(EXIT_FAILURE, "/proc/self/fd");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void measure(double figures[FIGURES])
{
    struct mallinfo2 heap = mallinfo2();
    figures[WALL_MS] = milliseconds(CLOCK_MONOTONIC);
    figures[CPU_MS] = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    figures[HEAP_KIB] = (double)(heap.uordblks + heap.hblkhd) / 1024;
    figures[SHARED_KIB] = shared_kib();
    figures[DESCRIPTORS] = descriptors();
}

static void print(int ranks, const char *who, const double figures[FIGURES])
{
    printf("%d ranks, %s: %.1f ms, %.1f ms of CPU, %.0f KiB of heap, %.0f KiB shared, "
           "%.0f descriptors\n",
           ranks, who, figures[WALL_MS], figures[CPU_MS], figures[HEAP_KIB], figures[SHARED_KIB],
           figures[DESCRIPTORS]);
}

int main(void)
{
    double before[FIGURES];
    double mine[FIGURES];
    weft_t *w;
    weft_ep_t *ep;
    measure(before);
    check(weft_init(&w, NULL));
    check(weft_ep_create(w, &ep));
    measure(mine);

    double others[FIGURES];
    for (int i = 0; i < FIGURES; i++) {
        mine[i] -= before[i];
        others[i] = weft_rank(w) == 0 ? 0 : mine[i];
    }
    check(weft_allreduce(ep, others, others, FIGURES, WEFT_NUMBER_DOUBLE, WEFT_REDUCE_MAX, NULL));
    if (weft_rank(w) == 0) {
        print(weft_size(w), "rank 0", mine);
        print(weft_size(w), "others", others);
    }
    check(weft_finalize(w));
    return EXIT_SUCCESS;
}
