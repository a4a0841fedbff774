/*
 * Tending: a thread that turns one loop also turns those of its group that nobody else does.
 *
 * Every so often it looks at how many turns each has had. If that has not changed, it adopts the
 * loop, until someone else turns it or wants its lock. So a loop has one tender at a time, and a
 * thread that attends to its own loop pays for one cache miss at each look.
 *
 * Before it sleeps, a thread arms the loops that it has adopted, and sleeps on their descriptors
 * too. It may rely on a thread that is asleep on another loop, which wakes it before it stops
 * serving that one. Any other loop could be abandoned without notice, so then it only naps.
 */
#include "util/loop/private.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#define LOOK_NS (100 * (uint64_t)NS_PER_US)

/* The longest that the helper leaves a loop without a turn. With a sleep's slack it is under 1 ms.
 */
#define UNTENDED_NS (700 * (uint64_t)NS_PER_US)

/* A tended loop's turns are irregular, so its descriptors are polled by the clock. */
#define POLL_NS (20 * (uint64_t)NS_PER_US)

// NOLINTBEGIN(bugprone-macro-parentheses): the first two arguments are declared
#define NEIGHBOURS_EACH(known, other, loop)                                                        \
    GROUP_EACH(other, (loop)->group)                                                               \
    for (struct neighbour *known = &(loop)->neighbours[other##_at - (loop)->group->loops];         \
         known && other != (loop); known = NULL)
// NOLINTEND(bugprone-macro-parentheses)

static unsigned beats_of(const weft_loop_t *loop)
{
    return atomic_load_explicit(&loop->beats, memory_order_relaxed);
}

static void take_events(weft_loop_t *loop, struct neighbour *known, const weft_loop_t *other)
{
    unsigned events = other->events;
    if (events == known->events)
        return;
    known->events = events;
    loop->event_count++;
    lock_wake_waiters(loop);
}

void tend_take_events(weft_loop_t *loop)
{
    if (loop->neighbours)
        NEIGHBOURS_EACH(known, other, loop)
    take_events(loop, known, other);
}

static void look(weft_loop_t *loop, uint64_t now_ns)
{
    NEIGHBOURS_EACH(known, other, loop)
    {
        unsigned beats = beats_of(other);
        uint64_t turned_ns = atomic_load_explicit(&other->turned_ns, memory_order_relaxed);
        if (beats != known->beats)
            known->due_ns = MAX(turned_ns, loop->looked_ns) + UNTENDED_NS;
        bool is_left = beats == known->beats || (loop->is_helper && now_ns >= known->due_ns);
        known->adopted = is_left && !other->sleeper;
        known->beats = beats;
        take_events(loop, known, other);
    }
    loop->looked_ns = now_ns;
}

/* Whether a loop whose lock the caller has is still left to it. */
static bool is_left_to_caller(const weft_loop_t *other, const struct neighbour *known)
{
    return loop_may_turn(other) && !other->sleeper &&
           (beats_of(other) == known->beats || loop_is_attended_by_caller(other));
}

/* Turns another loop, if it is still adopted. The caller holds no lock. */
static bool turn_other(weft_loop_t *other, struct neighbour *known, uint64_t now_ns)
{
    known->adopted = false;
    if (!loop_enter(other))
        return false;
    bool worked = false;
    if (is_left_to_caller(other, known)) {
        other->poll_fds |= known->was_armed || now_ns - other->fds_polled_ns >= POLL_NS;
        worked = loop_turn_again(other);
        loop_beat(other);
        known->beats = beats_of(other);
        known->adopted = !lock_is_wanted(other);
        known->was_armed = false;
        if (worked || (other->foreign_asleep && !foreign_arm_again(other)))
            lock_wake_all(other);
    }
    lock_release(other);
    return worked;
}

bool tend(weft_loop_t *loop)
{
    uint64_t now_ns = weft_now_ns();
    if (now_ns - loop->looked_ns >= LOOK_NS)
        look(loop, now_ns);
    bool worked = false;
    NEIGHBOURS_EACH(known, other, loop)
    {
        if (!known->adopted && !loop_is_attended_by_caller(other))
            continue;
        struct neighbour copy = *known;
        lock_wake_waiters(loop);
        const struct hold hold = lock_release(loop);
        worked |= turn_other(other, &copy, now_ns);
        lock_retake(loop, hold);
        copy.events = known->events;
        *known = copy;
        take_events(loop, known, other);
    }
    return worked;
}

bool tend_has_adopted(const weft_loop_t *loop)
{
    NEIGHBOURS_EACH(known, other, loop)
    if (known->adopted)
        return true;
    return false;
}

enum cover {
    COVER_ARMED,
    COVER_RELIED, /* another thread sleeps on it */
    COVER_NONE,
    COVER_BUSY /* it has work now */
};

/* This only tries for the other lock, so the caller may keep its own. */
static enum cover cover(weft_loop_t *loop, weft_loop_t *other, struct neighbour *known,
                        uint64_t *deadline_ns)
{
    if (other->sleeper)
        return COVER_RELIED;
    if (!known->adopted || !loop_enter(other))
        return COVER_NONE;
    enum cover result = COVER_NONE;
    if (is_left_to_caller(other, known))
        result = loop_prepare_sleep(other, deadline_ns) == WEFT_OK ? COVER_ARMED : COVER_BUSY;
    /* Arming sends queued frames, which may have finished another thread's wait. */
    if (result == COVER_BUSY)
        lock_wake_waiters(other);
    if (result == COVER_ARMED) {
        other->sleeper = loop;
        other->must_rouse = known->was_armed = true;
    }
    lock_release(other);
    return result;
}

/* Asks to be woken by the threads that sleep on the other loops. False if one has woken already. */
static bool rely(const weft_loop_t *loop)
{
    loop->group->relied_on = true;
    GROUP_EACH(other, loop->group)
    if (!other->sleeper)
        return false;
    return true;
}

/*
 * When to look again at a loop that nobody covers. Each of the helper's looks may interrupt the
 * program, so it sleeps until a turn is due. Other threads must also hear of that loop's events.
 */
static uint64_t next_look_ns(const weft_loop_t *loop, const struct neighbour *known)
{
    uint64_t now_ns = weft_now_ns();
    return loop->is_helper && known->due_ns > now_ns ? MAX(known->due_ns, loop->looked_ns + LOOK_NS)
                                                     : now_ns + STAND_BACK_NS;
}

static bool cover_others(weft_loop_t *loop, struct sleep *sleep, uint64_t *deadline_ns)
{
    bool relies = false;
    NEIGHBOURS_EACH(known, other, loop)
    {
        enum cover result = cover(loop, other, known, deadline_ns);
        if (result == COVER_BUSY)
            return false;
        if (result == COVER_ARMED)
            sleep->fds[sleep->count++] = (struct pollfd){other->mirror_fd, POLLIN, 0};
        relies |= result == COVER_RELIED;
        if (result == COVER_NONE)
            *deadline_ns = MIN(*deadline_ns, next_look_ns(loop, known));
    }
    if (relies && !rely(loop))
        *deadline_ns = MIN(*deadline_ns, weft_now_ns() + STAND_BACK_NS);
    tend_take_events(loop);
    return true;
}

bool sleep_begin(weft_loop_t *loop, struct sleep *sleep, uint64_t *deadline_ns)
{
    assert(!loop->asleep && !loop->inside);
    sleep->fds[0] = (struct pollfd){loop->rouse_fd, POLLIN, 0};
    sleep->fds[1] = (struct pollfd){loop->mirror_fd, POLLIN, 0};
    sleep->count = 2;
    if (loop->sleeper)
        lock_wake_all(loop);
    loop->asleep = loop->must_rouse = true;
    loop->sleeper = loop;
    return !loop->neighbours || cover_others(loop, sleep, deadline_ns);
}

bool sleep_until(weft_loop_t *loop, struct sleep *sleep, uint64_t deadline_ns)
{
    const struct hold hold = lock_release(loop);
    bool ready = sleep_on_any(sleep->fds, sleep->count, deadline_ns);
    lock_retake(loop, hold);
    return ready;
}

void sleep_end(weft_loop_t *loop, const struct sleep *sleep)
{
    GROUP_EACH(other, loop->group)
    atomic_compare_exchange_strong(&other->sleeper, &(weft_loop_t *){loop}, NULL);
    if (loop->is_helper)
        loop->sleeper = NULL;
    if (sleep->fds[0].revents)
        eventfd_read(loop->rouse_fd, &(eventfd_t){0});
    loop->asleep = false;
    loop->poll_fds |= !loop->is_helper;
    /* Followers rely on a driver only while it sleeps. */
    if (loop->neighbours)
        lock_wake_waiters(loop);
}

static void rouse(const weft_loop_t *loop)
{
    if (loop && loop->sleeper == loop)
        eventfd_write(loop->rouse_fd, 1);
}

void group_rouse_all(struct loop_group *group)
{
    if (!atomic_exchange(&group->relied_on, false))
        return;
    GROUP_EACH(loop, group)
    rouse(loop);
    rouse(group->helper);
}
