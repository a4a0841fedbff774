/* The event loop as the library drives it: turns and waiting. lock.h has the rules for threads. */
#ifndef UTIL_LOOP_LOOP_H
#define UTIL_LOOP_LOOP_H

#include "util/lines.h"
#include "util/list.h"
#include "util/record/record.h"

#include <weft/component/loop.h>

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define NS_PER_US 1000U
#define NS_PER_MS 1000000U
#define NS_PER_S 1000000000U

/* One in this many calls of loop_serve turns the loop. */
#define LOOP_CALLS_PER_TURN 64

#define LOOP_MAX_GROUP 64

/* Work that another thread hands to a loop. Start from zeros, and set `run`. */
struct post {
    void (*run)(struct post *self);
    struct post *next;
    atomic_bool queued;
};

/* Other folders may read `threaded` and `inside`. Only util/loop writes any field. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads off each other's lines
struct weft_loop {
    bool threaded; /* constant */
    bool traced;   /* its record has a trace */

    /* The lock: lock.c. */
    bool must_rouse;  /* someone may be asleep, with the pollers armed */
    bool exclusive;   /* the holder has called loop_exclude */
    atomic_uint word; /* an enum lock_word */
    _Atomic(const void *) owner;
    unsigned depth; /* how many more times the owner has taken it */
    atomic_uint contenders;

    bool inside;       /* the caller is a callback */
    bool user_event;   /* something that the program can see has happened: see weft_wait */
    bool poll_fds;     /* the next turn must ask the kernel about descriptors */
    bool callback_ran; /* a watch or timer has run in this turn */
    unsigned turns;
    unsigned serve_calls;
    struct list pollers;
    struct list *next_poller; /* kept here so that a poller may destroy any poller */
    struct list due;          /* timers with no delay */
    struct list due_now;      /* the timers that the current turn has yet to run */
    uint64_t fds_polled_ns;
    uint64_t watch_ran_ns;
    long tick; /* the coarse clock, when last read */

    /* State that all the sockets of a context share. */
    bool shortage_reported; /* a shortage of descriptors has been reported */
    uint16_t first_port;    /* for TCP listeners; 0 lets the kernel choose */
    uint16_t last_port;
    int callers; /* how many may connect to one listener at once */

    /* Waiting: wait.c. */
    struct status_record *record; /* shows the waits; may be NULL */
    uint64_t spin_ns;
    unsigned core_shared;       /* 0 if the core is not shared; else yields until the next check */
    long switches;              /* the kernel's count of context switches, when last read */
    uint64_t no_yield_until_ns; /* a yield cost a time slice, so waits sleep until then */
    uint64_t no_yield_ns;       /* the length of that while */

    struct event_base *base;
    struct event *alarm;     /* ends a sleep, for the caller's timeout or the first timer */
    struct event *old_alarm; /* leads a leak checker to a base that has been replaced */
    struct list watches;
    struct list timers; /* soonest first */
    int mirror_fd;      /* an epoll set of every watch, for sleeping outside libevent */
    int wake_fd;
    weft_watch_t *wake_watch;
    atomic_bool woken;

    _Atomic(struct post *) posts; /* newest first */

    /* Threads. Of those that wait, one drives the loop, and the others follow. */
    bool suspended;      /* a callback is running, and has released the lock */
    const void *subject; /* that callback's */
    bool seized;         /* the process is ending, and the lock is never released again */
    unsigned excluders;  /* threads that wait for the turn to end; no other starts meanwhile */
    const void *driver;  /* the wait that drives, or NULL */
    bool asleep;         /* the driver is */
    bool followed;       /* a follower sleeps on `changes` */
    atomic_uint changes;
    int rouse_fd;          /* ends the driver's sleep. Only the driver reads it */
    uintptr_t event_count; /* counts user events, so that each thread sees each once */
    pthread_key_t seen;    /* the event_count that a thread last saw */
    bool foreign_asleep;   /* a foreign loop has armed the pollers: see foreign.c */
    uintptr_t foreign_event_count;
    uint64_t foreign_deadline_ns;

    /* The other loops of the context: tend.c. */
    struct loop_group *group;
    struct neighbour *neighbours; /* what it knows of each; NULL if it has none to tend */
    uint64_t looked_ns;
    bool is_helper; /* it has no work of its own */

    /* Other threads read these without the lock. */
    atomic_uint beats;              /* counts turns and callbacks */
    _Atomic uint64_t turned_ns;     /* the time of a recent turn; there may have been later ones */
    atomic_uint events;             /* counts this loop's own user events */
    _Atomic(weft_loop_t *) sleeper; /* the loop whose driver sleeps on this one's descriptors */
    _Alignas(LINES_SIZE) _Atomic(const void *) attendant; /* the thread that last used it */
};

/* A threaded loop is the first of a new group. */
weft_status_t loop_create(weft_loop_t **loop, bool threaded);
void loop_destroy(weft_loop_t *loop);

/*
 * Adds `count` loops to the first one's group, which no other thread may be using yet. They are
 * freed with the first.
 */
weft_status_t loop_add_siblings(weft_loop_t *first, unsigned count);

/* The loop with this index in the first one's group. */
weft_loop_t *loop_sibling(weft_loop_t *first, unsigned index);

/*
 * The loop for a thread that only tends the group's loops, by waiting on this one. It is made at
 * the first call, and freed with the first loop.
 */
weft_status_t loop_helper(weft_loop_t *first, weft_loop_t **helper);

/* The loop of the group on which this thread should wait, if it waits for none in particular. */
weft_loop_t *loop_home_threaded(weft_loop_t *first);

static inline weft_loop_t *loop_home(weft_loop_t *first)
{
    return first->threaded ? loop_home_threaded(first) : first;
}

/* Has a turn of the loop call post->run, unless that is due already. Needs no lock. */
void loop_post(weft_loop_t *loop, struct post *post);

/* Runs the posts that are due, without waiting for a turn. */
void loop_run_posts(weft_loop_t *loop);

/* True at the first call only, so that a shortage of descriptors is reported once. */
static inline bool loop_first_shortage(weft_loop_t *loop)
{
    bool first = !loop->shortage_reported;
    loop->shortage_reported = true;
    return first;
}

/*
 * Runs one turn, unless another thread is in one, and tends the group's other loops. Returns
 * whether it did any work. A callback must not call this.
 */
bool loop_turn(weft_loop_t *loop);

/* Has the next turn ask the kernel about descriptors, without waiting for the usual interval. */
static inline void loop_request_fd_poll(weft_loop_t *loop)
{
    loop->poll_fds = true;
}

/* Confines the TCP listeners of every mesh on this loop to these ports. */
static inline void loop_set_ports(weft_loop_t *loop, uint16_t first, uint16_t last)
{
    loop->first_port = first;
    loop->last_port = last;
}

/* Has those listeners hold this many connections, even while nobody accepts them. */
static inline void loop_set_callers(weft_loop_t *loop, int callers)
{
    loop->callers = callers;
}

/* Sets how long a wait polls before it sleeps. A new loop sleeps at once. */
static inline void loop_set_spin(weft_loop_t *loop, uint64_t spin_ns)
{
    loop->spin_ns = spin_ns;
}

/* Has the loop show its waits in a record, and in the trace if that has one by now. */
static inline void loop_set_record(weft_loop_t *loop, struct status_record *record)
{
    loop->record = record;
    loop->traced = record->trace;
}

/* Whether a wait does well to spin on a word for a moment, before it turns the loop. */
static inline bool loop_may_spin(const weft_loop_t *loop)
{
    return loop->spin_ns && !loop->core_shared;
}

/* Yields the core without a turn, if that is how a wait would go on. Returns whether it did. */
bool loop_give_way(weft_loop_t *loop);

/* Counts a call for loop_serve, and returns whether that call should turn the loop. */
static inline bool loop_serve_is_due(weft_loop_t *loop)
{
    return !loop->inside && ++loop->serve_calls % LOOP_CALLS_PER_TURN == 0;
}

/*
 * For the entry of a public call that may wait, but often finishes at once. Now and then it turns
 * the loop, so that a program which only repeats such calls still serves its peers and sees them
 * die. Callbacks may therefore run inside. It does nothing in a callback.
 */
static inline void loop_serve(weft_loop_t *loop)
{
    if (loop_serve_is_due(loop))
        loop_turn(loop);
}

/* Records an event that the program can see, so that the current or next weft_wait returns. */
static inline void loop_note_event(weft_loop_t *loop)
{
    loop->user_event = true;
}

static inline void loop_forget_events(weft_loop_t *loop)
{
    loop->user_event = false;
    loop->event_count = 0;
    loop->events = 0;
}

/*
 * These two surround callbacks that run outside a turn, so that the same rules apply to them. Call
 * loop_exclude first.
 */
static inline void loop_enter_callbacks(weft_loop_t *loop)
{
    assert(!loop->inside);
    loop->inside = true;
}

static inline void loop_leave_callbacks(weft_loop_t *loop)
{
    loop->inside = false;
}

/*
 * Turns the loop, spinning and then sleeping, until `done` returns true. Other threads get the lock
 * meanwhile. Returns WEFT_ERR_TIMEOUT, or WEFT_ERR_IN_CALLBACK if a callback would have to wait.
 */
typedef bool loop_done_fn(void *user);
weft_status_t loop_wait(weft_loop_t *loop, loop_done_fn *done, void *user, int timeout_ms);

/*
 * The same for a wait that may last, and can say why. `describe` is called only while `done` is
 * false, and only once the wait is slow. It fills in what it knows.
 */
typedef void loop_describe_fn(void *user, struct wait_facts *facts);
weft_status_t loop_wait_shown(weft_loop_t *loop, loop_done_fn *done, void *user, int timeout_ms,
                              loop_describe_fn *describe);

/* The same for a condition that can come true without any event. It naps in place of sleeping. */
weft_status_t loop_wait_napping(weft_loop_t *loop, loop_done_fn *done, void *user, int timeout_ms,
                                loop_describe_fn *describe);

/*
 * Lets the loop turn again from inside a callback that will never return, because the process is
 * ending. The poller, watch or timer that made the callback is left half done, and may be called
 * again. Does nothing outside a turn.
 */
weft_status_t loop_abandon_turn(weft_loop_t *loop);

/* As weft_wait. */
weft_status_t loop_wait_event(weft_loop_t *loop, int timeout_ms);

/* As weft_fd, weft_arm and weft_wake, for the whole group. They take the lock themselves. */
int loop_fd(weft_loop_t *loop);
weft_status_t loop_arm(weft_loop_t *loop, int *timeout_ms);
void loop_wake(weft_loop_t *loop);

#endif
