/*
 * The lock is a futex, as in Drepper's "Futexes Are Tricky", so that the fast paths can take it in
 * a few instructions.
 */
#include "util/loop/private.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A driver hands the lock over after its turn, which takes less time than this many reads. */
#define SPINS 2000

/* The innermost callback that this thread is running. */
static _Thread_local const struct callout *callouts;

static void futex_wait(atomic_uint *word, unsigned expected, uint64_t deadline_ns)
{
    /* This is the system call's own struct, whatever the size of the C library's time_t. */
    long at[] = {(long)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline_ns == NEVER ? NULL : at,
            NULL, FUTEX_BITSET_MATCH_ANY);
}

static void futex_wake(atomic_uint *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

weft_status_t loop_wake_contender(weft_loop_t *loop)
{
    futex_wake(&loop->word, 1);
    return WEFT_OK;
}

static bool is_free(const weft_loop_t *loop)
{
    return atomic_load_explicit(&loop->word, memory_order_relaxed) == LOCK_FREE;
}

static bool contend(weft_loop_t *loop, uint64_t deadline_ns)
{
    for (unsigned spins = 0; spins < SPINS; spins++)
        if (is_free(loop) && loop_enter(loop))
            return true;
    while (atomic_exchange_explicit(&loop->word, LOCK_CONTENDED, memory_order_acquire)) {
        if (weft_now_ns() >= deadline_ns)
            return false;
        futex_wait(&loop->word, LOCK_CONTENDED, deadline_ns);
    }
    atomic_store_explicit(&loop->owner, this_thread(), memory_order_relaxed);
    return true;
}

__attribute__((noinline)) static bool acquire_slowly(weft_loop_t *loop, uint64_t deadline_ns)
{
    atomic_fetch_add_explicit(&loop->contenders, 1, memory_order_relaxed);
    bool locked = contend(loop, deadline_ns);
    atomic_fetch_sub_explicit(&loop->contenders, 1, memory_order_relaxed);
    return locked;
}

static inline bool acquire(weft_loop_t *loop, uint64_t deadline_ns)
{
    return loop_enter(loop) || acquire_slowly(loop, deadline_ns);
}

static inline struct hold release(weft_loop_t *loop)
{
    assert(loop_is_held(loop) && !loop->seized);
    const struct hold hold = {loop->depth, loop->exclusive, loop->inside};
    loop->depth = 0;
    loop->exclusive = loop->inside = false;
    loop_leave(loop);
    return hold;
}

struct hold lock_release(weft_loop_t *loop)
{
    return release(loop);
}

void lock_retake(weft_loop_t *loop, struct hold hold)
{
    acquire(loop, NEVER);
    loop->depth = hold.depth;
    loop->exclusive = hold.exclusive;
    loop->inside = hold.inside;
}

static inline bool lock_by(weft_loop_t *loop, uint64_t deadline_ns)
{
    if (loop_is_held(loop)) {
        loop->depth++;
        return true;
    }
    if (!acquire(loop, deadline_ns))
        return false;
    if (!loop->suspended && !loop->neighbours)
        return true; /* no callback of this context's is running */
    for (const struct callout *each = callouts; each; each = each->outer)
        loop->inside |= each->loop->group == loop->group;
    return true;
}

void loop_lock_threaded(weft_loop_t *loop)
{
    lock_by(loop, NEVER);
}

bool loop_lock_within(weft_loop_t *loop, int timeout_ms)
{
    return !loop->threaded || lock_by(loop, deadline_after(timeout_ms));
}

void lock_unlock_quietly(weft_loop_t *loop)
{
    if (loop->depth)
        loop->depth--;
    else
        release(loop);
}

/* A foreign loop that sleeps sets must_rouse too. */
static inline bool has_news(const weft_loop_t *loop)
{
    return loop->must_rouse || loop->followed || loop->user_event;
}

void loop_unlock_threaded(weft_loop_t *loop)
{
    if (!loop->depth && has_news(loop))
        lock_wake_all(loop);
    lock_unlock_quietly(loop);
}

weft_status_t loop_leave_rousing(weft_loop_t *loop)
{
    loop_unlock_threaded(loop);
    return WEFT_OK;
}

/*
 * A fence and group_rouse_relying must follow. Then a thread that is about to sleep on another loop
 * either sees the event or is woken.
 */
static inline void count_event(weft_loop_t *loop)
{
    loop->user_event = false;
    loop->event_count++;
    unsigned events = atomic_load_explicit(&loop->events, memory_order_relaxed);
    atomic_store_explicit(&loop->events, events + 1, memory_order_release);
}

/* On x86-64 the exchange that releases the lock is a fence already. */
static inline void fence_after_release(void)
{
#ifdef __x86_64__
    atomic_signal_fence(memory_order_seq_cst);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

void lock_publish_events(weft_loop_t *loop)
{
    if (!loop->user_event)
        return;
    count_event(loop);
    if (loop->group->count > 1) {
        atomic_thread_fence(memory_order_seq_cst);
        group_rouse_relying(loop->group);
    }
}

void lock_wake_followers(weft_loop_t *loop)
{
    loop->changes++;
    futex_wake(&loop->changes, INT_MAX);
}

void lock_wake_waiters(weft_loop_t *loop)
{
    lock_publish_events(loop);
    if (loop->followed) {
        loop->followed = false;
        lock_wake_followers(loop);
    }
    if (loop->foreign_asleep)
        foreign_wake_if_needed(loop);
}

void lock_wake_all(weft_loop_t *loop)
{
    lock_wake_waiters(loop);
    if (!loop->must_rouse)
        return;
    loop->must_rouse = loop->foreign_asleep;
    const weft_loop_t *sleeper = atomic_exchange(&loop->sleeper, NULL);
    if (sleeper)
        eventfd_write(sleeper->rouse_fd, 1);
}

void lock_yield(weft_loop_t *loop)
{
    if (!lock_is_wanted(loop))
        return;
    const struct hold hold = lock_release(loop);
    for (unsigned spins = 0; lock_is_wanted(loop) && is_free(loop); spins++)
        if (spins >= SPINS)
            sched_yield();
    lock_retake(loop, hold);
}

void lock_follow(weft_loop_t *loop, uint64_t deadline_ns)
{
    unsigned changes = loop->changes;
    /* weft_wake takes no lock, so it may have come since the caller tested its condition. */
    if (loop_take_wake(loop)) {
        loop->event_count++;
        lock_wake_waiters(loop);
        return;
    }
    loop->followed = true;
    const struct hold hold = lock_release(loop);
    futex_wait(&loop->changes, changes, deadline_ns);
    lock_retake(loop, hold);
}

bool loop_exclude(weft_loop_t *loop)
{
    if (loop->inside)
        return false;
    loop_outlast_turn(loop);
    loop->exclusive = loop->threaded;
    return true;
}

struct visit loop_begin_visit(weft_loop_t *from, weft_loop_t *to)
{
    struct visit visit = {.from = from, .to = to};
    if (from == to)
        return visit;
    assert(!from->inside);
    lock_wake_all(from);
    visit.hold = lock_release(from);
    loop_lock(to);
    loop_exclude(to);
    return visit;
}

void loop_end_visit(const struct visit *visit)
{
    if (visit->from == visit->to)
        return;
    loop_unlock(visit->to);
    lock_retake(visit->from, visit->hold);
    if (visit->hold.exclusive)
        loop_outlast_turn(visit->from);
}

void loop_call_out(weft_loop_t *loop, struct callout *callout, const void *subject)
{
    assert(loop->inside && !loop->suspended);
    *callout = (struct callout){.loop = loop, .subject = subject, .outer = callouts};
    callouts = callout;
    if (loop->seized)
        return;
    if (loop->user_event)
        count_event(loop);
    if (has_news(loop))
        lock_wake_all(loop);
    loop->suspended = true;
    loop->subject = subject;
    callout->hold = release(loop);
    fence_after_release();
    /* The callback may take long, so nobody may go on relying on this thread. */
    group_rouse_relying(loop->group);
}

void loop_call_in(const struct callout *callout)
{
    weft_loop_t *loop = callout->loop;
    callouts = callout->outer;
    if (!loop_is_held(loop))
        lock_retake(loop, callout->hold);
    loop->suspended = false;
    loop->callback_ran = true;
    loop_beat(loop); /* a turn of many callbacks is long, and must not look like no turn */
}

void loop_await_callback(weft_loop_t *loop, const void *subject)
{
    unsigned beats = loop->beats;
    while (!loop->inside && loop->suspended && loop->subject == subject && loop->beats == beats)
        lock_follow(loop, NEVER);
}

weft_loop_t *loop_of_callback(const void *subject)
{
    for (const struct callout *each = callouts; each; each = each->outer)
        if (each->subject == subject)
            return each->loop;
    return NULL;
}

/* A callback of this thread's will never return, so its turn need not be waited for. */
static void disregard_own_callback(weft_loop_t *loop)
{
    for (const struct callout *each = callouts; each; each = each->outer)
        loop->suspended &= each->loop != loop;
}

bool loop_seize(weft_loop_t *first, int timeout_ms)
{
    if (!first->threaded)
        return true;
    uint64_t deadline_ns = deadline_after(timeout_ms);
    if (!lock_by(first, deadline_ns))
        return false;
    disregard_own_callback(first);
    first->excluders++;
    while (first->suspended && weft_now_ns() < deadline_ns)
        lock_follow(first, deadline_ns);
    first->excluders--;
    if (first->suspended) {
        loop_unlock(first);
        return false;
    }
    GROUP_EACH(loop, first->group)
    {
        loop_lock(loop);
        disregard_own_callback(loop);
        loop->seized = true;
        loop->excluders = 0; /* they never get the lock again, and must not prevent turns */
    }
    return true;
}
