/*
 * thread-bench TEST NUMBER: what threads gain and cost. Rank 0 prints the value.
 *
 *   self, put, atomic   millions of operations a second, from NUMBER threads on their own lanes:
 *                       8-byte messages to their own rank, or to a neighbour that sleeps
 *   rate                the same for messages from rank 0's threads, which rank 1's receive
 *   barrier             nanoseconds for one, with NUMBER as weft_init's flags
 *   lane                nanoseconds to make and destroy one, with NUMBER others alive
 */
#include "contrib/bench/check.h"
#include "contrib/bench/crew.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define SHARE 4096 /* bytes of the segment for each thread */
#define WINDOW 64  /* messages in an iteration, as in mpi-bench */
#define BATCHES 32 /* for each thread, in a trial */

enum {
    COUNT = 1
};

static weft_t *w;
static weft_ep_t *ep;
static weft_ep_t *lanes[CREW_MAX];
static int target;
static struct crew crew;

static struct {
    _Alignas(128) atomic_uint_fast64_t taken;
    crew_fn *work;
} pile;

static struct {
    _Alignas(128) atomic_uint_fast64_t handled;
    uint64_t wanted;
} counts[CREW_MAX];

/* One thread's messages all come to one worker, so its count needs no atomic addition. */
static void on_count(weft_msg_t *msg, void *user)
{
    (void)user;
    atomic_uint_fast64_t *handled = &counts[*(const uint64_t *)msg->data].handled;
    atomic_store_explicit(handled, atomic_load_explicit(handled, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static void send_or_receive(int thread, uint64_t iters)
{
    const uint64_t data = (uint64_t)thread;
    counts[thread].wanted += iters * WINDOW;
    if (weft_rank(w) == 0) {
        for (uint64_t i = 0; i < iters * WINDOW; i++)
            check(weft_am_request(lanes[thread], target, COUNT, NULL, 0, &data, sizeof data, 0));
        check(weft_flush(lanes[thread]));
    }
    while (weft_rank(w) == target && counts[thread].handled < counts[thread].wanted)
        check(weft_wait(w, WEFT_FOREVER));
}

static void put(int thread, uint64_t iters)
{
    for (uint64_t i = 0; i < iters * WINDOW; i++)
        check(
            weft_put(lanes[thread], 1, (size_t)thread * SHARE, &i, sizeof i, WEFT_IMPLICIT, NULL));
    check(weft_flush(lanes[thread]));
}

static void add(int thread, uint64_t iters)
{
    for (uint64_t old, i = 0; i < iters * WINDOW; i++)
        check(weft_atomic(lanes[thread], 1, (size_t)thread * SHARE, WEFT_ATOMIC_FETCH_ADD, 1, 0,
                          &old, 0, NULL));
}

/*
 * The threads take batches from one pile, as a runtime's would. With equal shares, the rate would
 * be twice that of the slower core, and the cores of a virtual machine can differ by a quarter.
 */
static void take_batches(int thread, uint64_t iters)
{
    const uint64_t total = iters * (uint64_t)crew.count;
    const uint64_t batch = iters / BATCHES + 1;
    for (uint64_t first; (first = atomic_fetch_add(&pile.taken, batch)) < total;)
        pile.work(thread, MIN(batch, total - first));
}

static double trial_alone(uint64_t iters, void *user)
{
    pile.taken = 0;
    return crew_trial(iters, user);
}

/* Every rank gets rank 0's time, so that all choose the same count for the next trial. */
static double shared(double ns)
{
    check(weft_broadcast(ep, 0, &ns, sizeof ns, NULL));
    return ns;
}

static double trial_together(uint64_t iters, void *user)
{
    check(weft_barrier(ep, NULL));
    return shared(crew_trial(iters, user));
}

static double barriers(uint64_t iters, void *user)
{
    (void)user;
    double start = now_ns();
    for (uint64_t i = 0; i < iters; i++)
        check(weft_barrier(ep, NULL));
    return shared((now_ns() - start) / (double)iters);
}

static double make_lanes(uint64_t iters, void *user)
{
    (void)user;
    double start = now_ns();
    for (uint64_t i = 0; i < iters; i++) {
        check(weft_ep_lane(ep, WEFT_PRIVATE, lanes));
        check(weft_ep_destroy(*lanes));
    }
    return (now_ns() - start) / (double)iters;
}

static double rate(crew_fn *work, int threads, bool together)
{
    if (threads < 1 || threads > CREW_MAX)
        errx(2, "give from 1 to %d threads", CREW_MAX);
    if (!together && weft_rank(w) != 0)
        return 0;
    for (int i = 0; i < threads; i++)
        check(weft_ep_lane(ep, WEFT_PRIVATE, &lanes[i]));
    pile.work = work;
    crew_start(&crew, together ? work : take_batches, threads);
    double ns = timing_measure(together ? trial_together : trial_alone, &crew, TIMING_TRIAL_NS);
    crew_stop(&crew);
    return 1e3 * WINDOW * threads / ns;
}

static double measure(const char *test, int number)
{
    target = strcmp(test, "rate") == 0;
    if (target || strcmp(test, "self") == 0)
        return rate(send_or_receive, number, target);
    if (strcmp(test, "put") == 0 || strcmp(test, "atomic") == 0)
        return rate(*test == 'p' ? put : add, number, false);
    if (strcmp(test, "barrier") == 0)
        return timing_measure(barriers, NULL, TIMING_TRIAL_NS);
    if (strcmp(test, "lane") != 0)
        errx(2, "the tests are self, put, atomic, rate, barrier and lane");
    for (int i = 0; i < number; i++)
        check(weft_ep_lane(ep, 0, lanes));
    return timing_measure(make_lanes, NULL, TIMING_TRIAL_NS);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "give a test and a number");
    int number = (int)strtol(argv[2], NULL, 10);
    weft_options_t options = WEFT_OPTIONS_INIT;
    if (strcmp(argv[1], "barrier") == 0)
        options.flags = (uint64_t)number;
    else
        options.workers = CREW_MAX;
    void *segment;
    check(weft_init(&w, &options));
    check(weft_ep_create(w, &ep));
    check(weft_segment_alloc(ep, (size_t)CREW_MAX * SHARE, &segment));
    check(weft_am_register(ep, COUNT, on_count, NULL));
    check(weft_ep_enable(ep));
    double value = measure(argv[1], number);
    if (weft_rank(w) == 0)
        printf("{\"test\": \"%s\", \"value\": %g}\n", argv[1], value);
    check(weft_finalize(w));
}
