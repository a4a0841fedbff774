/* Several endpoints and bundles: whose handlers run, and when. */
#include "program.h"

#include <time.h>

#define FETCHES 500 /* of the largest replies: far more than conduit_queue_size by default */
#define NAP_NS 300000000

enum {
    COUNT = 1,
    FETCH,
    FETCHED
};

static eb_t bundles[2];
static ep_t endpoints[2];
static int counts[2];

static void on_count(void *token)
{
    ep_t destination;
    OK(AM_GetDestEndpoint(token, &destination));
    counts[destination == endpoints[1]]++;
}

/* Endpoint i is in bundle i, and talks to its own kind or to the other. */
static void open_pair(bool crossed)
{
    en_t names[2][MAX_RANKS];
    for (int i = 0; i < 2; i++) {
        OK(AM_AllocateBundle(AM_SEQ, &bundles[i]));
        endpoints[i] = allocate(bundles[i], names[i]);
        OK(AM_SetHandler(endpoints[i], COUNT, on_count));
        counts[i] = 0;
    }
    for (int i = 0; i < 2; i++)
        map_all(endpoints[i], names[i != crossed]);
}

static void close_pair(void)
{
    OK(AMX_SPMDBarrier());
    OK(AM_FreeBundle(bundles[0]));
    OK(AM_FreeBundle(bundles[1]));
}

static void test_a_poll_runs_its_own_bundle(void)
{
    open_pair(true);
    OK(AM_Request0(endpoints[1], next, COUNT));
    OK(AMX_SPMDBarrier());
    OK(AM_Request0(endpoints[1], next, COUNT));
    for (int i = 0; i < 100; i++)
        OK(AM_Poll(bundles[1]));
    OK(AMX_SPMDBarrier());
    CHECK(counts[0] == 0);

    /* What is waiting moves with the endpoint. */
    OK(AM_MoveEndpoint(endpoints[0], bundles[0], bundles[1]));
    OK(AM_Poll(bundles[0]));
    CHECK(counts[0] == 0);
    POLL_UNTIL(bundles[1], counts[0] == 2);
    CHECK(counts[1] == 0);
    close_pair();
}

static void test_a_held_endpoint_stalls_no_other(void)
{
    open_pair(false);
    OK(AMX_SPMDBarrier());
    if (me == 0)
        OK(AM_Request0(endpoints[0], ranks - 1, COUNT));
    for (int i = 0; i < 1000; i++)
        OK(AM_Request0(endpoints[1], next, COUNT));
    POLL_UNTIL(bundles[1], counts[1] == 1000);
    CHECK(counts[0] == (ranks == 1));
    POLL_UNTIL(bundles[0], counts[0] == (me == ranks - 1));
    close_pair();
}

/* The sender never polls the bundle of its own endpoint of the destination's allocation. */
static void test_a_flood_between_allocations(void)
{
    open_pair(true);
    for (int i = 0; me == 0 && ranks > 1 && i < 1000; i++)
        OK(AM_Request0(endpoints[0], 1, COUNT));
    POLL_UNTIL(bundles[1], me != 1 || counts[1] == 1000);
    close_pair();
}

static int fetches, fetched;

static void on_fetch(void *token, int number)
{
    static const char data[MAX_DATA];
    OK(AM_ReplyI1(token, FETCHED, data, sizeof data, number));
    fetches++;
}

static void on_fetched(void *token, void *data, size_t size, int number)
{
    (void)data;
    CHECK(size == MAX_DATA && number == fetched++);
    GIVES(AM_Reply0(token, COUNT), AM_ERR_RESOURCE);
    on_count(token);
}

static void test_replies_between_allocations(void)
{
    open_pair(true);
    OK(AM_MoveEndpoint(endpoints[1], bundles[1], eb));
    OK(AM_MoveEndpoint(endpoints[0], bundles[0], eb));
    OK(AM_SetHandler(endpoints[1], FETCH, on_fetch));
    OK(AM_SetHandler(endpoints[0], FETCHED, on_fetched));
    for (int number = 0; number < FETCHES; number++)
        OK(AM_Request1(endpoints[0], next, FETCH, number));
    POLL_UNTIL(eb, fetches == FETCHES && fetched == FETCHES);
    CHECK(counts[0] == FETCHES && counts[1] == 0);
    close_pair();
    OK(AM_FreeEndpoint(endpoints[0]));
    OK(AM_FreeEndpoint(endpoints[1]));
}

static void test_only_the_barrier_runs_handlers(void)
{
    int all[MAX_RANKS];
    counts[0] = 0;
    endpoints[1] = NULL;
    OK(AM_SetHandler(ep, COUNT, on_count));
    OK(AMX_SPMDBarrier());
    OK(AMX_SPMDAllGather(&me, all, sizeof me));
    for (int rank = 1; me == 0 && rank < ranks; rank++)
        OK(AM_Request0(ep, rank, COUNT));
    OK(AMX_SPMDBroadcast(all, sizeof all, 0));
    OK(AMX_SPMDAllGather(&me, all, sizeof me));
    CHECK(counts[0] == 0);
    OK(AMX_SPMDBarrier());
    CHECK(counts[0] == (me != 0));
}

/* Rank 0 is late on purpose. A wait that spun would use the processor for much of that time. */
static void test_a_wait_sleeps_until_its_own_message(void)
{
    open_pair(false);
    GIVES(AM_WaitSema(bundles[1]), AM_ERR_RESOURCE);
    OK(AM_SetEventMask(bundles[1], AM_NOTEMPTY));
    for (int i = 0; i < 2; i++) {
        for (int rank = 0; me == 0 && rank < ranks; rank++)
            OK(AM_Request0(endpoints[i], rank, COUNT));
        if (me == 0 && i == 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    clock_t start = clock();
    OK(AM_WaitSema(bundles[1]));
    if (getenv("SLEEPS"))
        CHECK((double)(clock() - start) / CLOCKS_PER_SEC < NAP_NS / 2e9);
    OK(AM_Poll(bundles[1]));
    CHECK(counts[1] == 1 && counts[0] == (me == 0));
    close_pair();
}

static void test_arrivals_wait_for_the_endpoint_to_open(void)
{
    en_t names[MAX_RANKS];
    counts[1] = 0;
    endpoints[1] = allocate(eb, names);
    if (me == 0) {
        OK(AM_SetHandler(endpoints[1], COUNT, on_count));
        map_all(endpoints[1], names);
        for (int rank = 0; rank < ranks; rank++)
            OK(AM_Request0(endpoints[1], rank, COUNT));
    }
    OK(AMX_SPMDBarrier());
    if (me != 0) {
        map_all(endpoints[1], names);
        OK(AM_SetHandler(endpoints[1], COUNT, on_count));
    }
    POLL_UNTIL(eb, counts[1]);
    OK(AM_FreeEndpoint(endpoints[1]));
}

void test_bundles(void)
{
    test_a_poll_runs_its_own_bundle();
    test_a_held_endpoint_stalls_no_other();
    test_a_flood_between_allocations();
    test_replies_between_allocations();
    test_only_the_barrier_runs_handlers();
    test_a_wait_sleeps_until_its_own_message();
    test_arrivals_wait_for_the_endpoint_to_open();
}
