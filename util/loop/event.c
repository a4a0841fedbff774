/* The events that end weft_wait. With threads, each thread sees each of them once. */
#include "util/loop/private.h"

#define QUICK_TURNS 64

bool loop_take_wake(weft_loop_t *loop)
{
    return atomic_load_explicit(&loop->woken, memory_order_relaxed) &&
           atomic_exchange(&loop->woken, false);
}

static bool take_own_event(void *user)
{
    weft_loop_t *loop = user;
    bool event = loop_take_wake(loop) || loop->user_event;
    loop->user_event = false;
    return event;
}

bool loop_take_event(void *user)
{
    weft_loop_t *loop = user;
    loop->event_count += loop_take_wake(loop);
    lock_publish_events(loop);
    if ((uintptr_t)pthread_getspecific(loop->seen) == loop->event_count)
        return false;
    pthread_setspecific(loop->seen, (void *)loop->event_count);
    return true;
}

static void describe(void *user, struct wait_facts *facts)
{
    (void)user;
    facts->call = "weft_wait";
    facts->cause = CAUSE_EVENT;
}

/*
 * Spins until a turn does work, but only for a moment. An answer from a neighbour comes so soon
 * that the bookkeeping of a full wait would add a tenth to its latency. Returns whether there is an
 * event.
 */
static bool comes_quickly(weft_loop_t *loop)
{
    bool worked = loop_turn_first(loop);
    for (unsigned turns = 1; turns < QUICK_TURNS && !worked; turns++)
        worked = loop_turn_again(loop);
    return take_own_event(loop);
}

weft_status_t loop_wait_event(weft_loop_t *loop, int timeout_ms)
{
    if (loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait");
    loop_done_fn *take = loop->threaded ? loop_take_event : take_own_event;
    if (take(loop)) {
        /* An earlier event ends the wait at once. Turn the loop all the same, since the caller
         * relies on weft_wait to send what is queued. */
        loop_turn(loop);
        take(loop);
        return WEFT_OK;
    }
    if (timeout_ms && !loop->threaded && !loop->traced && loop_may_spin(loop) &&
        comes_quickly(loop))
        return WEFT_OK;
    weft_status_t status = loop_wait_shown(loop, take, loop, timeout_ms, describe);
    if (!status || !loop->neighbours)
        return status;
    tend_take_events(loop);
    return take(loop) ? WEFT_OK : status;
}

static void wake(weft_loop_t *loop)
{
    atomic_store(&loop->woken, true);
    watches_signal(loop);
    if (loop->threaded) /* during a callback, no thread is watching the descriptor */
        lock_wake_followers(loop);
}

void loop_wake(weft_loop_t *loop)
{
    if (!loop->threaded) {
        wake(loop);
        return;
    }
    GROUP_EACH(each, loop->group)
    wake(each);
}
