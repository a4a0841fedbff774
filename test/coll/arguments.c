/* Arguments that are wrong, and sizes that are extreme. */
#include "test/coll/member.h"

#include <string.h>

#define BAD(call) MUST((call) == WEFT_ERR_ARGUMENT)
#define SUM WEFT_NUMBER_INT32, WEFT_REDUCE_SUM

static uint8_t a[64];
static uint8_t b[64];
static const size_t ones[] = {1, 1};

static void take_first(void *dst, const void *first, const void *second, size_t count, void *user)
{
    (void)second, (void)user;
    memmove(dst, first, count);
}

static void give_bad_buffers(weft_ep_t *ep)
{
    BAD(weft_broadcast(ep, 0, NULL, 1, NULL));
    BAD(weft_gather(ep, 0, a, NULL, 1, NULL));
    BAD(weft_gather(ep, 1, NULL, b, 1, NULL));
    BAD(weft_scatter(ep, 0, NULL, b, 1, NULL));
    BAD(weft_allgather(ep, NULL, b, 1, NULL));
    BAD(weft_alltoall(ep, a, NULL, 1, NULL));
    BAD(weft_allreduce(ep, NULL, b, 1, SUM, NULL));
    BAD(weft_reduce(ep, 0, a, NULL, 1, SUM, NULL));

    BAD(weft_gather(ep, 0, a + 4, a, 4, NULL));
    BAD(weft_scatter(ep, 0, a, a + 4, 4, NULL));
    BAD(weft_alltoall(ep, a, a + 1, 4, NULL));
    BAD(weft_reduce(ep, 0, a + 4, a, 2, SUM, NULL));
    BAD(weft_reduce_scatter(ep, a, a + 4, 1, SUM, NULL));
    BAD(weft_scan(ep, a, a + 4, 2, SUM, NULL));
    BAD(weft_exscan(ep, a + 4, a, 2, SUM, NULL));
}

static void give_bad_sizes(weft_ep_t *ep)
{
    BAD(weft_broadcast(ep, 0, a, SIZE_MAX, NULL));
    BAD(weft_allgather(ep, a, b, SIZE_MAX / 2 + 1, NULL));
    BAD(weft_allreduce(ep, a, b, SIZE_MAX / 4 + 1, SUM, NULL));
    BAD(weft_reduce_scatter(ep, a, b, SIZE_MAX / 8 + 1, SUM, NULL));

    const size_t vast[] = {1, SIZE_MAX};
    BAD(weft_allgatherv(ep, a, b, NULL, NULL));
    BAD(weft_allgatherv(ep, a, b, vast, NULL));
    BAD(weft_allgatherv(ep, NULL, b, ones, NULL));
    BAD(weft_alltoallv(ep, a, NULL, NULL, b, ones, NULL, NULL));
    BAD(weft_alltoallv(ep, a, ones, NULL, b, NULL, NULL, NULL));
    BAD(weft_alltoallv(ep, a, ones, vast, b, ones, NULL, NULL));
    BAD(weft_alltoallv(ep, a, ones, NULL, NULL, ones, NULL, NULL));
    BAD(weft_alltoallv(ep, a, ones, NULL, a + 1, ones, NULL, NULL));
    BAD(weft_alltoallv(ep, a, ones, NULL, b, (const size_t[]){2, 1}, NULL, NULL));
}

static void give_bad_reductions(weft_ep_t *ep)
{
    weft_reduce_t defined;
    weft_reduce_t again;
    BAD(weft_reduce_define(NULL, 1, 0, take_first, NULL, &defined));
    BAD(weft_reduce_define(w, 1, 0, NULL, NULL, &defined));
    BAD(weft_reduce_define(w, 1, 0, take_first, NULL, NULL));
    BAD(weft_reduce_define(w, 0, 0, take_first, NULL, &defined));
    BAD(weft_reduce_define(w, 1, 2, take_first, NULL, &defined));
    MUST(weft_reduce_define(w, WEFT_MAX_ELEMENT + 1, 0, take_first, NULL, &defined) ==
         WEFT_ERR_LIMIT);
    OK(weft_reduce_define(w, 1, 0, take_first, NULL, &defined));
    OK(weft_reduce_define(w, 1, 0, take_first, NULL, &again));
    MUST(again == defined);

    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_INT8, defined, NULL));
    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_DEFINED, defined + 1, NULL));
    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_DEFINED, WEFT_REDUCE_SUM, NULL));
    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_DEFINED + 1, WEFT_REDUCE_SUM, NULL));
    BAD(weft_allreduce(ep, a, b, 1, (weft_number_t)-1, WEFT_REDUCE_SUM, NULL));
    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_INT8, WEFT_REDUCE_PRODUCT + 1, NULL));
    BAD(weft_allreduce(ep, a, b, 1, WEFT_NUMBER_INT8, (weft_reduce_t)-1, NULL));
}

/* Of two ranks, only the first makes the bad calls. They must take no place in the team's order. */
void play_bad_arguments(void)
{
    struct team team = warm_team();
    for (int i = 0; i < COUNT(a); i++)
        a[i] = b[i] = (uint8_t)i;
    for (enum kind kind = 0; me == 0 && kind < KINDS; kind++) {
        struct call call = {kind, .size = SMALL};
        struct team wrong = team;
        call_prepare(&call, &team);
        wrong.ranks = (const int[]){kind % 2 ? size : -1};
        if (kind == BROADCAST || kind == GATHER || kind == SCATTER || kind == REDUCE)
            BAD(call_issue(&call, &wrong, NULL));
        wrong = team;
        wrong.ep = NULL;
        BAD(call_issue(&call, &wrong, NULL));
        call_free(&call);
    }
    /* Bad buffers must be found even when a plan for their layout is cached. */
    OK(weft_alltoallv(team.ep, a, ones, NULL, (uint8_t[2]){0}, ones, NULL, NULL));
    if (me == 0) {
        give_bad_buffers(team.ep);
        give_bad_sizes(team.ep);
        give_bad_reductions(team.ep);
    }
    for (int i = 0; i < COUNT(a); i++)
        MUST(a[i] == i && b[i] == i);

    for (enum kind kind = 0; kind < KINDS; kind++)
        OK(call_issue(&(struct call){kind, .number = WEFT_NUMBER_UINT8}, &team, NULL));
}

/* An all-to-all of this size goes in parts, and in another way on the members that are in place. */
void play_wide_swap(void)
{
    struct team team = warm_team();
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct call call = {seed % 2 ? ALLTOALLV : ALLTOALL, seed, .size = (4 << 20) + seed * 1000};
        OK(start(&call, &team));
        finish(&call);
    }
}

/* No part's size is a multiple of this, so a part in the wrong place shows. */
#define PERIOD 251

static void write_pattern(uint8_t *data, size_t count, unsigned factor)
{
    for (unsigned i = 0; i < PERIOD; i++)
        data[i] = (uint8_t)(i * factor);
    for (size_t done = PERIOD; done < count; done *= 2)
        memcpy(data + done, data, done < count - done ? done : count - done);
}

static void check_pattern(const uint8_t *data, size_t count, unsigned factor)
{
    for (unsigned i = 0; i < PERIOD; i++)
        MUST(data[i] == (uint8_t)(i * factor));
    MUST(memcmp(data, data + PERIOD, count - PERIOD) == 0);
}

/* Two ranks, with more than 2^32 elements: in pieces, and as one block. */
void play_huge(void)
{
    const size_t count = (size_t)UINT32_MAX + 1000;
    uint8_t *data = malloc(count);
    MUST(data);
    write_pattern(data, count, (unsigned)me + 1);
    OK(weft_allreduce(world, data, data, count, WEFT_NUMBER_UINT8, WEFT_REDUCE_SUM, NULL));
    check_pattern(data, count, 3);
    OK(weft_scan(world, data, data, count, WEFT_NUMBER_UINT8, WEFT_REDUCE_SUM, NULL));
    check_pattern(data, count, me ? 6 : 3);
    OK(weft_broadcast(world, 1, data, count, NULL));
    check_pattern(data, count, 6);

    write_pattern(data, count, (unsigned)me + 7);
    OK(weft_allgatherv(world, data, data, (const size_t[]){count, 0}, NULL));
    check_pattern(data, count, 7);
    write_pattern(data, count, (unsigned)me + 9);
    const size_t sizes[] = {me ? count : 0, me ? 0 : count};
    OK(weft_alltoallv(world, data, sizes, NULL, data, sizes, NULL, NULL));
    check_pattern(data, count, 10 - (unsigned)me);
    free(data);
}
