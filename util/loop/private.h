/* What the loop's own files share. */
#ifndef UTIL_LOOP_PRIVATE_H
#define UTIL_LOOP_PRIVATE_H

#include "util/loop/lock.h"

#include <poll.h>

#define NEVER UINT64_MAX

#define TURNS_PER_CLOCK 128

struct weft_poller {
    struct list node;
    weft_poll_fn *poll;
    void *user;
    weft_arm_fn *arm;
    weft_loop_t *loop;
};

/* The time at which a timeout ends. A negative one never does. */
static inline uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : weft_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

/* Returns the milliseconds left, rounded up so that a sleep never ends early. */
int ms_until(uint64_t deadline_ns);

/*
 * Sleeps until the descriptor is readable, or the deadline. Returns false only if the descriptor is
 * known not to be readable, which a negative one never is.
 */
bool sleep_on(int fd, uint64_t deadline_ns);
bool sleep_on_any(struct pollfd *fds, nfds_t count, uint64_t deadline_ns);

/* Arms every poller, and lowers *deadline_ns to when the loop next has work of its own. */
weft_status_t loop_prepare_sleep(weft_loop_t *loop, uint64_t *deadline_ns);

/* Runs the watches that are ready, waiting for one until the deadline. 0 does not wait. */
void watches_run(weft_loop_t *loop, uint64_t deadline_ns);
weft_status_t watches_init(weft_loop_t *loop);
weft_status_t watches_replace_base(weft_loop_t *loop); /* for loop_abandon_turn */
void watches_fini(weft_loop_t *loop);
int watches_mirror(weft_loop_t *loop); /* returns mirror_fd, or a negative status */
void watches_signal(const weft_loop_t *loop);

void timers_expire(weft_loop_t *loop, uint64_t now_ns);
void timers_run_due(weft_loop_t *loop);
uint64_t timers_first_ns(const weft_loop_t *loop);

/* Runs ready watches and expires timers, if `poll_fds` is set or enough time has passed. */
void loop_poll_fds(weft_loop_t *loop);

/* A turn, which the caller must be free to make. */
bool loop_turn_first(weft_loop_t *loop);

/*
 * A turn that directly follows another, and so need not read the coarse clock. Keep it short: on
 * average, half of its time is added to a message's latency.
 */
static inline bool loop_turn_again(weft_loop_t *loop)
{
    assert(!loop->inside);
    loop->inside = true;
    loop->callback_ran = false;
    if (++loop->turns % TURNS_PER_CLOCK == 0 || loop->poll_fds)
        loop_poll_fds(loop);
    bool worked = false;
    for (struct list *node = loop->pollers.next; node != &loop->pollers; node = loop->next_poller) {
        const weft_poller_t *poller = CONTAINER_OF(node, weft_poller_t, node);
        loop->next_poller = node->next;
        worked |= poller->poll(poller->user);
    }
    if (!list_empty(&loop->due))
        timers_run_due(loop);
    loop->inside = false;
    return worked || loop->callback_ran;
}

/* The rest is for threaded loops. */

struct loop_group {
    unsigned count;
    atomic_bool relied_on; /* a thread sleeps, and leaves some loop to another that sleeps */
    weft_loop_t *loops[LOOP_MAX_GROUP];
    _Atomic(weft_loop_t *) helper;
    atomic_uint homes_given;
    int foreign_fd; /* an epoll set of each mirror_fd, and of foreign_wake_fd */
    int foreign_wake_fd;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define GROUP_EACH(loop, group)                                                                    \
    for (weft_loop_t *const *loop##_at = (group)->loops, *loop;                                    \
         loop##_at < (group)->loops + (group)->count && (loop = *loop##_at); loop##_at++)
// NOLINTEND(bugprone-macro-parentheses)

weft_status_t group_create(weft_loop_t *first);
void group_leave(weft_loop_t *loop);

static inline bool loop_may_turn(const weft_loop_t *loop)
{
    return !loop->suspended && !loop->excluders;
}

/* Counts a turn, for tenders to see. */
static inline void loop_beat(weft_loop_t *loop)
{
    unsigned beats = atomic_load_explicit(&loop->beats, memory_order_relaxed);
    atomic_store_explicit(&loop->beats, beats + 1, memory_order_relaxed);
}

static inline bool loop_is_attended_by_caller(const weft_loop_t *loop)
{
    return atomic_load_explicit(&loop->attendant, memory_order_relaxed) == this_thread();
}

/* event.c. loop_take_event is a loop_done_fn: whether there is one that this thread has not seen.
 */
bool loop_take_wake(weft_loop_t *loop);
bool loop_take_event(void *user);

/* lock.c. These two release the lock, however many times the caller holds it, and take it again. */
struct hold lock_release(weft_loop_t *loop);
void lock_retake(weft_loop_t *loop, struct hold hold);

/* As loop_unlock, but wakes nobody. */
void lock_unlock_quietly(weft_loop_t *loop);

static inline bool lock_is_wanted(const weft_loop_t *loop)
{
    return atomic_load_explicit(&loop->contenders, memory_order_relaxed);
}

/* Each of these releases the lock for a time. */
void lock_yield(weft_loop_t *loop);                        /* if another thread wants it */
void lock_follow(weft_loop_t *loop, uint64_t deadline_ns); /* until something changes */

/* Counts the user event that has been noted, if there is one. */
void lock_publish_events(weft_loop_t *loop);

/* Wakes the followers to test their conditions again. Needs no lock, and is safe in a signal. */
void lock_wake_followers(weft_loop_t *loop);

/* The same, and a foreign loop if it may have work. */
void lock_wake_waiters(weft_loop_t *loop);

/* The same, and a sleeper too, so that it arms the pollers and computes its timeout again. */
void lock_wake_all(weft_loop_t *loop);

/* foreign.c */
void foreign_wake_if_needed(weft_loop_t *loop);
void foreign_close(const struct loop_group *group);

/* Restores what a turn has undone for a foreign loop. False if that loop must be woken instead. */
bool foreign_arm_again(weft_loop_t *loop);

/* tend.c */

/* How long a thread leaves a loop to others. Two such naps, and their slack, are under 1 ms. */
#define STAND_BACK_NS (350 * (uint64_t)NS_PER_US)

/* What a loop knows of another. */
struct neighbour {
    unsigned beats;
    unsigned events;
    uint64_t due_ns; /* until then, a turn that has been seen makes another needless */
    bool adopted;
    bool was_armed; /* so its descriptors must be polled in its next turn */
};

/* Turns the loops that the caller uses or has adopted. Releases the lock, and returns as a turn. */
bool tend(weft_loop_t *loop);
bool tend_has_adopted(const weft_loop_t *loop);

/* Counts the other loops' user events as this one's too. */
void tend_take_events(weft_loop_t *loop);

/* The sleep of a driver, which has armed its own loop. */
struct sleep {
    struct pollfd fds[LOOP_MAX_GROUP + 2];
    nfds_t count;
};

/* Lowers the deadline as the other loops need. False if one has work. Always call sleep_end. */
bool sleep_begin(weft_loop_t *loop, struct sleep *sleep, uint64_t *deadline_ns);

/* Sleeps without the lock, and returns whether a descriptor ended that. It may be repeated. */
bool sleep_until(weft_loop_t *loop, struct sleep *sleep, uint64_t deadline_ns);
void sleep_end(weft_loop_t *loop, const struct sleep *sleep);

void group_rouse_all(struct loop_group *group);

/* Wakes the threads that may be relying on this one. */
static inline void group_rouse_relying(struct loop_group *group)
{
    if (group->relied_on)
        group_rouse_all(group);
}

#endif
