/*
 * weft_exit: ending the job from one rank.
 *
 * The ranks form a binomial tree, and three waves of rml messages cross it:
 *
 *   NOTICE  spreads from the caller. A rank that receives it never returns to its program.
 *   READY   climbs to rank 0, from each rank that has flushed stdio and whose children are ready.
 *   GO      descends with the status that rank 0 has chosen. Each rank then leaves its launcher in
 *           good order and exits, so that no launcher takes status 0 for a failure.
 *
 * A rank that computes, is stopped or is dead passes nothing on. So if it does not confirm a NOTICE
 * soon, the sender tells that rank's own parent and children instead. READY cannot pass such a
 * rank, and a watchdog thread has the launcher abort the job when the time is up. The watchdog also
 * bounds all else that can block here: the context's lock, stdio, the function of weft_on_exit, and
 * closing a component.
 *
 * A rank that the job has removed can tell nobody. It leaves alone, as an abort would end the
 * survivors without their output.
 *
 * All this may start inside a callback, which never returns. So the turn of the loop that is in
 * progress is abandoned, and the program's callbacks are turned off before the next.
 */
#include "framework/exit.h"

#include "framework/boot/boot.h"
#include "framework/conduit/conduit.h"
#include "framework/notifier/notifier.h"
#include "framework/rml/rml.h"
#include "framework/thread.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BYPASS_NS (250 * (uint64_t)NS_PER_MS) /* the wait for a rank to confirm a NOTICE */
#define RECHECK_MS 20                         /* the longest sleep during that wait */
#define LOCK_PATIENCE_MS 250
#define NO_RANK (-1)

/*
 * How long to wait for the launcher to act on an abort. If this rank exited sooner, a rank that
 * woke meanwhile would report it lost. Ranks that did not call weft_exit also wait this much longer
 * before they abort.
 */
#define ABORT_NS (2 * (uint64_t)NS_PER_S)

enum wave {
    WAVE_NOTICE,
    WAVE_READY,
    WAVE_GO
};

/* A NOTICE that its addressee has yet to confirm. */
struct notice {
    struct list node;
    int rank;
    uint64_t bypass_at_ns;
};

struct job_exit {
    weft_t *w;

    /* The watchdog and any thread that calls weft_exit share these, without the lock. */
    atomic_int code;
    atomic_bool watchdog_started;
    atomic_bool launcher_taken; /* set by whichever comes first: the abort or the orderly leave */
    uint64_t patience_ns;       /* set before the watchdog starts */

    weft_exit_fn *last_words;
    void *last_words_user;
    struct list notices;
    int unready_children;
    int unconfirmed_gos;
    bool go;
};

/* The tree. The subtree of a rank is the range that starts with it and has this width. */

static int64_t width_of(int rank)
{
    return rank ? rank & -rank : (int64_t)INT_MAX + 1;
}

static int parent_of(int rank)
{
    return rank ? rank & (rank - 1) : NO_RANK;
}

/* Returns the child of `rank` after `child`, or the first if `child` is the rank itself. */
static int next_child(const weft_t *w, int rank, int child)
{
    int64_t distance = child == rank ? 1 : 2 * (int64_t)(child - rank);
    return distance < width_of(rank) && rank + distance < w->job.size ? (int)(rank + distance)
                                                                      : NO_RANK;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define EACH_CHILD(child, w, rank)                                                                 \
    for (int child = next_child(w, rank, rank); (child) != NO_RANK;                                \
         (child) = next_child(w, rank, child))
// NOLINTEND(bugprone-macro-parentheses)

static bool subtree_holds(int root, int rank)
{
    return rank >= root && rank - root < width_of(root);
}

/* The waves. */

static bool send_wave(struct job_exit *state, int rank, enum wave wave, weft_rml_fn *on_sent)
{
    weft_t *w = state->w;
    const int32_t words[] = {(int32_t)wave, state->code};
    weft_buffer_t *buffer = NULL;
    bool sent = !weft_buffer_create(w, &buffer) &&
                !weft_dss_pack(buffer, words, 2, WEFT_TYPE_INT32) &&
                !weft_rml_send(w, weft_rml_name(w, rank), RML_TAG_EXIT, &buffer, on_sent, state);
    weft_buffer_destroy(buffer);
    return sent;
}

static struct notice *notice_of(struct list *node)
{
    return CONTAINER_OF(node, struct notice, node);
}

static void on_notice_sent(weft_rml_msg_t *msg, void *user)
{
    struct job_exit *state = user;
    LIST_EACH (node, &state->notices) {
        struct notice *notice = notice_of(node);
        if (notice->rank != (int)msg->peer.vpid)
            continue;
        if (msg->status) {
            notice->bypass_at_ns = 0;
        } else {
            list_remove(node);
            free(notice);
        }
        return;
    }
}

static void send_notice(struct job_exit *state, int rank)
{
    bool sent = send_wave(state, rank, WAVE_NOTICE, on_notice_sent);
    struct notice *notice = malloc(sizeof *notice);
    if (!notice)
        return;
    *notice = (struct notice){.rank = rank, .bypass_at_ns = sent ? weft_now_ns() + BYPASS_NS : 0};
    list_append(&state->notices, &notice->node);
}

/* Sends a NOTICE to the parent and children of `rank`, except the one on the way to `informed`. */
static void spread(struct job_exit *state, int rank, int informed)
{
    if (rank != 0 && subtree_holds(rank, informed))
        send_notice(state, parent_of(rank));
    EACH_CHILD (child, state->w, rank)
        if (!subtree_holds(child, informed))
            send_notice(state, child);
}

/* Sends NOTICEs on behalf of each rank whose confirmation is overdue. */
static void bypass_silent_ranks(struct job_exit *state)
{
    LIST_EACH (node, &state->notices) {
        struct notice *notice = notice_of(node);
        if (notice->bypass_at_ns > weft_now_ns())
            continue;
        list_remove(node);
        spread(state, notice->rank, state->w->job.rank);
        free(notice);
    }
}

static void on_go_sent(weft_rml_msg_t *msg, void *user)
{
    (void)msg;
    ((struct job_exit *)user)->unconfirmed_gos--;
}

/*
 * Turns the loop until `done`, or until this rank is removed. Unlike loop_wait it keeps the lock,
 * so that the program's other threads stay where they are.
 */
static void serve_until(struct job_exit *state, bool (*done)(const struct job_exit *state))
{
    weft_loop_t *loop = state->w->loop;
    for (;;) {
        loop_turn(loop);
        bypass_silent_ranks(state);
        if (done(state) || conduit_is_removed(state->w))
            return;
        int sleep_ms;
        if (loop_arm(loop, &sleep_ms) != WEFT_OK)
            continue;
        if (!list_empty(&state->notices) && (sleep_ms == WEFT_FOREVER || sleep_ms > RECHECK_MS))
            sleep_ms = RECHECK_MS;
        poll(&(struct pollfd){.fd = loop_fd(loop), .events = POLLIN}, 1, sleep_ms);
    }
}

static bool notices_are_out(const struct job_exit *state)
{
    return list_empty(&state->notices);
}

static bool children_are_ready(const struct job_exit *state)
{
    return state->unready_children == 0;
}

static bool may_go(const struct job_exit *state)
{
    return state->go;
}

static bool children_may_go(const struct job_exit *state)
{
    return state->unconfirmed_gos == 0;
}

/* The end of the process. */

static void sleep_for(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static void *watchdog(void *user)
{
    struct job_exit *state = user;
    sleep_for(state->patience_ns);
    if (!atomic_exchange(&state->launcher_taken, true))
        boot_abort(state->w, state->code);
    sleep_for(ABORT_NS);
    _exit(state->code);
}

/*
 * The time allowed includes the longest path of a NOTICE: up the tree and down, past silent ranks.
 */
static void start_watchdog(struct job_exit *state, uint64_t extra_ns)
{
    if (atomic_exchange(&state->watchdog_started, true))
        return;
    state->patience_ns = boot_exit_timeout_ns(state->w) + extra_ns;
    for (int64_t width = 1; width < state->w->job.size; width *= 2)
        state->patience_ns += 2 * BYPASS_NS;
    pthread_t id;
    if (thread_create(&id, watchdog, state) != 0)
        weft_abort(state->w, state->code);
}

/* The first failure is kept, so that a rank which ends with success does not hide it. */
static void merge_code(struct job_exit *state, int code)
{
    atomic_compare_exchange_strong(&state->code, &(int){0}, code);
}

static void ignore_warning(weft_t *w, weft_status_t code, const char *text)
{
    (void)w, (void)code, (void)text;
}

/*
 * Turns off the program's callbacks and abandons the current turn. Returns false if the loop cannot
 * run again, for lack of memory or descriptors.
 */
static bool take_over(weft_t *w)
{
    w->exiting = w->leaving = true;
    w->on_warning = ignore_warning;
    conduit_disable_program(w);
    rml_begin_exit(w);
    return loop_abandon_turn(w->loop) == WEFT_OK && loop_fd(w->loop) >= 0;
}

static atomic_bool process_exiting;

void exit_mark_process(void)
{
    process_exiting = true;
}

bool weft_exiting(void)
{
    return process_exiting;
}

/* Segments stay mapped, as the program's other threads may still be using them. */
static _Noreturn void leave(struct job_exit *state)
{
    weft_t *w = state->w;
    exit_mark_process();
    rml_close(w);
    conduit_close_transports(w);
    fflush(stdout);
    if (!atomic_exchange(&state->launcher_taken, true))
        boot_close(w, true);
    _exit(state->code);
}

static void pass_ready_and_go(struct job_exit *state)
{
    weft_t *w = state->w;
    serve_until(state, children_are_ready);
    if (w->job.rank != 0 && !conduit_is_removed(w)) {
        send_wave(state, parent_of(w->job.rank), WAVE_READY, NULL);
        serve_until(state, may_go);
    }
    if (conduit_is_removed(w))
        return;
    EACH_CHILD (child, w, w->job.rank)
        state->unconfirmed_gos += send_wave(state, child, WAVE_GO, on_go_sent);
    serve_until(state, children_may_go);
}

/* Called after loop_seize. `informed` is the rank that told this one, or this one if none did. */
static _Noreturn void end_job(struct job_exit *state, int informed)
{
    weft_t *w = state->w;
    int rank = w->job.rank;
    if (!take_over(w))
        weft_abort(w, state->code);
    spread(state, rank, informed);
    serve_until(state, notices_are_out);

    /* Flushing follows the NOTICEs because it can block, as when a pipe is full. */
    notifier_abort();
    weft_stdio_flush();
    weft_exit_fn *last_words = state->last_words;
    state->last_words = NULL; /* it may call weft_exit */
    if (last_words) {
        last_words(w, state->code, state->last_words_user);
        weft_stdio_flush();
    }

    pass_ready_and_go(state);
    leave(state);
}

static void on_wave(weft_rml_msg_t *msg, void *user)
{
    struct job_exit *state = user;
    int32_t words[2];
    if (msg->status || weft_dss_unpack(msg->buffer, words, &(size_t){2}, WEFT_TYPE_INT32))
        return;
    merge_code(state, words[1]);
    if (words[0] == WAVE_READY) {
        state->unready_children--;
    } else if (words[0] == WAVE_GO) {
        state->code = words[1];
        state->go = true;
    }
    if (state->w->exiting)
        return;
    start_watchdog(state, ABORT_NS);
    fflush(stdout);
    loop_seize(state->w->loop, WEFT_FOREVER);
    end_job(state, (int)msg->peer.vpid);
}

void weft_exit(weft_t *w, int code)
{
    if (!w)
        weft_abort(w, code);
    merge_code(w->exit, code);
    start_watchdog(w->exit, 0);
    fflush(stdout);
    if (!loop_seize(w->loop, LOCK_PATIENCE_MS)) {
        /* The loop may never come: another thread is stuck in a callback, or is ending the job. */
        weft_stdio_flush();
        loop_seize(w->loop, WEFT_FOREVER);
    }
    end_job(w->exit, w->job.rank);
}

weft_status_t weft_on_exit(weft_t *w, weft_exit_fn *fn, void *user)
{
    if (!w)
        return CONTEXT_MISSING;
    LOOP_LOCKED(w->loop);
    w->exit->last_words = fn;
    w->exit->last_words_user = user;
    return WEFT_OK;
}

weft_status_t exit_open(weft_t *w)
{
    struct job_exit *state = w->exit = calloc(1, sizeof *state);
    if (!state)
        return WEFT_FAIL_MEMORY("the state of weft_exit");
    state->w = w;
    list_init(&state->notices);
    EACH_CHILD (child, w, w->job.rank)
        state->unready_children++;
    return weft_rml_recv(w, weft_rml_name(w, WEFT_ALL_RANKS), RML_TAG_EXIT, WEFT_RML_PERSISTENT,
                         on_wave, state);
}

void exit_close(weft_t *w)
{
    free(w->exit);
    w->exit = NULL;
}
