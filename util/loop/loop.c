/* A turn of the loop. It runs the pollers every time, and polls descriptors only now and then. */
#include "util/loop/private.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>

/* Descriptors are polled by the clock: every 64th turn would double shared-memory latency. */
#define POLL_FDS_NS (100 * (uint64_t)NS_PER_US)

#define TURNS_PER_NOTE 8

uint64_t weft_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

int ms_until(uint64_t deadline_ns)
{
    if (deadline_ns == NEVER)
        return WEFT_FOREVER;
    uint64_t now = weft_now_ns();
    uint64_t ms = deadline_ns > now ? (deadline_ns - now + NS_PER_MS - 1) / NS_PER_MS : 0;
    return ms > INT_MAX ? INT_MAX : (int)ms;
}

bool sleep_on_any(struct pollfd *fds, nfds_t count, uint64_t deadline_ns)
{
    uint64_t now_ns = weft_now_ns();
    uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    const struct timespec left = {(time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S)};
    return ppoll(fds, count, deadline_ns == NEVER ? NULL : &left, NULL) != 0;
}

bool sleep_on(int fd, uint64_t deadline_ns)
{
    return sleep_on_any(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, deadline_ns) || fd < 0;
}

weft_status_t loop_create(weft_loop_t **loop, bool threaded)
{
    weft_loop_t *made = lines_allocate(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("the event loop");
    list_init(&made->pollers);
    list_init(&made->due);
    list_init(&made->due_now);
    list_init(&made->timers);

    weft_status_t status = watches_init(made);
    if (!status && threaded)
        status = group_create(made);
    if (status) {
        loop_destroy(made);
        return status;
    }
    *loop = made;
    return WEFT_OK;
}

void loop_destroy(weft_loop_t *loop)
{
    if (!loop)
        return;
    watches_fini(loop);
    if (loop->threaded)
        group_leave(loop);
    free(loop);
}

weft_status_t weft_poller_create(weft_loop_t *loop, weft_poll_fn *poll, weft_arm_fn *arm,
                                 void *self, weft_poller_t **poller)
{
    weft_poller_t *made = malloc(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("a poller");
    *made = (weft_poller_t){.poll = poll, .user = self, .arm = arm, .loop = loop};
    list_append(&loop->pollers, &made->node);
    *poller = made;
    return WEFT_OK;
}

void weft_poller_destroy(weft_poller_t *poller)
{
    if (!poller)
        return;
    if (poller->loop->next_poller == &poller->node)
        poller->loop->next_poller = poller->node.next;
    list_remove(&poller->node);
    free(poller);
}

/*
 * Also polls descriptors whenever the coarse clock has ticked. Counting turns alone would starve
 * the watches of a program that seldom calls weft_progress.
 */
bool loop_turn_first(weft_loop_t *loop)
{
    struct timespec coarse;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
    loop->poll_fds |= coarse.tv_nsec != loop->tick;
    loop->tick = coarse.tv_nsec;
    return loop_turn_again(loop);
}

static void note_turn(weft_loop_t *loop, uint64_t now_ns)
{
    atomic_store_explicit(&loop->turned_ns, now_ns, memory_order_relaxed);
}

__attribute__((noinline)) static bool turn_threaded(weft_loop_t *loop)
{
    bool worked = false;
    loop_attend(loop);
    if (loop_may_turn(loop)) {
        worked = loop_turn_first(loop);
        loop_beat(loop);
        if (loop->turns % TURNS_PER_NOTE == 0)
            note_turn(loop, weft_now_ns());
        /* The turn has disarmed the pollers, and the caller may go on holding the lock. */
        lock_wake_all(loop);
    }
    return (loop->neighbours && !loop->exclusive && !loop->seized && tend(loop)) || worked;
}

bool loop_turn(weft_loop_t *loop)
{
    return loop->threaded ? turn_threaded(loop) : loop_turn_first(loop);
}

void loop_poll_fds(weft_loop_t *loop)
{
    uint64_t now_ns = weft_now_ns();
    note_turn(loop, now_ns);
    if (!loop->poll_fds && now_ns - loop->fds_polled_ns < POLL_FDS_NS)
        return;
    loop->poll_fds = false;
    loop->fds_polled_ns = now_ns;
    if (loop->record)
        record_note_polling(loop->record, now_ns);
    watches_run(loop, 0);
    timers_expire(loop, now_ns);
}

weft_status_t loop_abandon_turn(weft_loop_t *loop)
{
    if (!loop->inside)
        return WEFT_OK;
    loop->inside = false;
    for (struct list *node; (node = list_pop(&loop->due_now));)
        list_append(&loop->due, node);
    return watches_replace_base(loop);
}

weft_status_t loop_prepare_sleep(weft_loop_t *loop, uint64_t *deadline_ns)
{
    for (struct list *node = loop->pollers.next; node != &loop->pollers; node = loop->next_poller) {
        const weft_poller_t *poller = CONTAINER_OF(node, weft_poller_t, node);
        loop->next_poller = node->next;
        int timeout_ms = WEFT_FOREVER;
        if (poller->arm && poller->arm(poller->user, &timeout_ms) != WEFT_OK)
            return WEFT_ERR_AGAIN;
        if (timeout_ms < 0)
            continue;
        uint64_t wanted_ns = weft_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
        if (wanted_ns < *deadline_ns)
            *deadline_ns = wanted_ns;
    }
    if (!list_empty(&loop->due))
        return WEFT_ERR_AGAIN;
    if (timers_first_ns(loop) < *deadline_ns)
        *deadline_ns = timers_first_ns(loop);
    return WEFT_OK;
}
