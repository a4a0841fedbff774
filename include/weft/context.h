/*
 * The context: one process's part in a job.
 *
 * Progress. Any operation may need both ranks to be inside Weft. Callbacks run only inside calls
 * that make progress or that may wait, and never nest. A call that may wait serves peers now and
 * then even if it finishes at once. In a callback, a call that would have to wait returns
 * WEFT_ERR_IN_CALLBACK.
 *
 * Threads. One thread at a time uses a context and its endpoints and operations, unless it was made
 * with WEFT_THREAD_SAFE. Any thread may call weft_wake. With threads, callbacks run on any thread
 * that is inside Weft, one at a time on each worker. They hold no lock of Weft's, so another
 * thread's call waits for one only if it needs an arrival on that worker, or replaces, disables or
 * cancels that callback. A call from another callback never waits.
 *
 * Forking. A context stays with the process that made it. In a forked child, weft_finalize does
 * nothing, and no other call on the context is allowed.
 *
 * Collective calls are made by every rank. <weft/collective.h> says in which order.
 */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include <weft/status.h>

WEFT_BEGIN_DECLS

typedef struct weft weft_t;

/* Flags of weft_options_t. */
#define WEFT_THREAD_SAFE 0x1U     /* any thread may call at any time */
#define WEFT_PROGRESS_THREAD 0x2U /* a thread of Weft's makes progress; implies THREAD_SAFE */

#define WEFT_MAX_WORKERS 64

/* Gathers `size` bytes from every rank into `all`, in rank order. Returns 0 on success. */
typedef int weft_allgather_fn(const void *mine, void *all, size_t size, void *user);

/* Start from WEFT_OPTIONS_INIT: zero is every field's default. */
typedef struct weft_options {
    size_t struct_size;
    uint64_t flags;
    /* Parameter settings as "name=value", ended by NULL. Only the override file beats them. */
    const char *const *settings;
    /* To embed Weft in a job that exists already. `allgather` is called only inside weft_init. */
    weft_allgather_fn *allgather;
    void *allgather_user;
    int rank;
    int size;
    /*
     * The loops, each with its own lock and transports, over which lanes are dealt out; 0 means
     * one. It must be the same on all ranks. More than one implies WEFT_THREAD_SAFE.
     */
    uint64_t workers;
} weft_options_t;

#define WEFT_OPTIONS_INIT                                                                          \
    {                                                                                              \
        sizeof(weft_options_t), 0, NULL, NULL, NULL, 0, 0, 0                                       \
    }

/*
 * Joins the job. Collective; `options` may be NULL and is not kept. Contexts that are made with an
 * allgather are independent of each other. A process can have only one context at a time from its
 * launcher.
 */
WEFT_API weft_status_t weft_init(weft_t **w, const weft_options_t *options);

/*
 * Leaves the job. Collective: it serves peers until nothing is queued or in flight anywhere and
 * every callback of weft_op_then has run, and tolerates lost ranks. It frees the context, its
 * endpoints and unfinished operations whatever it returns, except for WEFT_ERR_IN_CALLBACK. Accepts
 * NULL.
 *
 * It returns a failure that nothing else has reported: WEFT_ERR_REFUSED, WEFT_ERR_REVOKED or
 * WEFT_ERR_RANGE, as a flush would have; WEFT_ERR_ARGUMENT, if ranks made different collective
 * calls; or WEFT_ERR_PEER_LOST, if traffic was pending on a lost peer, and the loss callback or
 * weft_wait has not told of that loss.
 */
WEFT_API weft_status_t weft_finalize(weft_t *w);

/*
 * As weft_finalize, for a process that will end by _exit or exec. It does now what weft_finalize
 * leaves to exit handlers: it leaves the launcher for good, and finalizes an MPI that Weft started.
 * The process must not call weft_init or MPI afterwards.
 */
WEFT_API weft_status_t weft_finalize_for_exit(weft_t *w);

/*
 * Ends the whole job with exit status `code`, where 0 is no failure. One rank's call is enough, and
 * it may be made in a callback, but not in a signal handler. If several ranks call it, the status
 * is one of their codes.
 *
 * Every rank that is inside Weft, or enters it in time, flushes stdio and ends there. It runs no
 * atexit handler and no further callback but that of weft_on_exit, and messages on their way may be
 * lost. If some rank is dead, or stays outside Weft for boot_exit_timeout, the launcher then ends
 * the job as for weft_abort. Each rank starts a thread to enforce that timeout.
 *
 * A rank that the others have dropped is no part of the job, so its call ends only itself.
 */
WEFT_API void weft_exit(weft_t *w, int code) __attribute__((noreturn));

/* `code` is that of a rank's weft_exit. If several ranks call that, the job's status may differ. */
typedef void weft_exit_fn(weft_t *w, int code, void *user);

/*
 * Sets the one callback for weft_exit, whether this rank or another calls that; NULL clears it. It
 * runs once, on a thread that is inside Weft, and stdio is flushed before and after it. No rank
 * exits until every rank's has returned, or boot_exit_timeout has passed. It must not communicate
 * or make progress. Other threads go on running, but their calls into Weft may never return.
 */
WEFT_API weft_status_t weft_on_exit(weft_t *w, weft_exit_fn *fn, void *user);

/*
 * Flushes this process's stdio, and has the launcher end the whole job at once with exit status
 * `code`. Other ranks lose their buffered output.
 */
WEFT_API void weft_abort(weft_t *w, int code) __attribute__((noreturn));

/*
 * Flushes stdio as weft_exit and weft_abort do, for a runtime that has its own way to end. Unlike
 * fflush(NULL), it does not wait for a thread that is blocked in a read.
 */
WEFT_API void weft_stdio_flush(void);

/* This process's rank, from 0, and the number of ranks, lost ones included. Neither changes. */
WEFT_API int weft_rank(const weft_t *w);
WEFT_API int weft_size(const weft_t *w);

/* The number of workers: as asked for, or one if a conduit in use cannot be opened for each. */
WEFT_API int weft_workers(const weft_t *w);

/*
 * Starts the thread of WEFT_PROGRESS_THREAD, unless it is running. Local. WEFT_ERR_STATE if the
 * context is not thread-safe.
 */
WEFT_API weft_status_t weft_progress_thread_start(weft_t *w);

/* In place of a rank, for the calls that say so. */
#define WEFT_ALL_RANKS (-1)

/* Sends what is queued, and runs the callbacks that are due. Never waits. */
WEFT_API weft_status_t weft_progress(weft_t *w);

/*
 * Makes progress, spinning and then sleeping, until something happens that the program can see: a
 * callback ran, a handle completed, a call that got WEFT_ERR_AGAIN can go on, or weft_wake was
 * called. Returns at once if that happened since this thread's last wait. Else WEFT_ERR_TIMEOUT.
 *
 * Unless a loss callback is set (see weft_on_peer_lost), it returns WEFT_ERR_PEER_LOST once for
 * each lost peer, and from every wait without a timeout once no other rank is left. So does
 * such a wait in a client whose server has gone, unless it has an rml exception callback.
 */
WEFT_API weft_status_t weft_wait(weft_t *w, int timeout_ms);

/* Ends the current or next weft_wait or armed sleep. Safe in any thread and in signal handlers. */
WEFT_API void weft_wake(weft_t *w);

/*
 * For a foreign event loop. weft_fd gives a descriptor to watch for reading, which Weft owns, or a
 * negative status. Before each sleep, call weft_arm: WEFT_ERR_AGAIN says to call weft_progress
 * instead. On WEFT_OK, sleep at most *timeout_ms (WEFT_FOREVER for no bound), and then call
 * weft_progress. Any other call on the context in between needs a new weft_arm. With threads, only
 * one at a time may sleep in this way. The calls of other threads, the progress thread included,
 * make the descriptor ready when they leave work for it.
 */
WEFT_API int weft_fd(weft_t *w);
WEFT_API weft_status_t weft_arm(weft_t *w, int *timeout_ms);

WEFT_END_DECLS

#endif
