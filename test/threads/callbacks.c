/* What other threads can do while a callback runs. A call that waited for it would hang. */
#include "test/threads/scenes.h"

#include <weft/rml.h>

#include <unistd.h>

#define LETTER 1

static sem_t entered;
static sem_t released;
static atomic_bool has_ended;

static void block(void)
{
    sem_post(&entered);
    sem_wait(&released);
    has_ended = true;
}

static void block_in_handler(weft_msg_t *msg, void *user)
{
    (void)user;
    block();
    MUST(weft_flush(msg->ep) == WEFT_ERR_IN_CALLBACK && weft_progress(w) == WEFT_ERR_IN_CALLBACK);
}

static void block_in_completion(weft_status_t status, void *user)
{
    (void)user;
    OK(status);
    block();
}

static void block_in_receive(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    OK(msg->status);
    block();
}

static void send_letter(int rank, uint32_t tag)
{
    weft_buffer_t *buffer;
    OK(weft_buffer_create(w, &buffer));
    OK(weft_rml_send(w, weft_rml_name(w, rank), tag, &buffer, NULL, NULL));
}

static void start_blocking(const char *how)
{
    if (is(how, "handler")) {
        poke(ep, me, OWN_HANDLER);
    } else if (is(how, "completion")) {
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, block_in_completion, NULL));
    } else {
        OK(weft_rml_recv(w, weft_rml_name(w, me), LETTER, 0, block_in_receive, NULL));
        send_letter(me, LETTER);
    }
}

/* The delay only makes it likely that the wait has begun. */
static void *wake_later(void *user)
{
    usleep(20000);
    weft_wake(w);
    return user;
}

static void make_calls_that_need_no_arrival(void)
{
    const uint64_t word = 7;
    uint64_t old;
    weft_ep_t *lane = new_lane(ep, WEFT_PRIVATE);
    for (int i = 0; i < 3000; i++) { /* enough for each to try to serve peers */
        OK(weft_put(ep, 1, 0, &word, sizeof word, i % 2 ? WEFT_TRY | WEFT_IMPLICIT : 0, NULL));
        OK(weft_get(lane, 1, 0, &old, sizeof old, 0, NULL));
        OK(weft_atomic(ep, 1, 8, WEFT_ATOMIC_FETCH_ADD, 1, 0, &old, 0, NULL));
        MUST(old == (uint64_t)i);
    }
    OK(weft_fence(lane, WEFT_ALL_RANKS));
    OK(weft_flush(lane));
    OK(weft_ep_destroy(lane));
    OK(weft_progress(w));
    OK(weft_am_register(ep, OWN_HANDLER + 1, NULL, NULL));
    OK(weft_ep_stats(ep, 1, &(weft_stats_t){.struct_size = sizeof(weft_stats_t)}));
    int timeout_ms;
    while (weft_wait(w, 1) == WEFT_OK || weft_arm(w, &timeout_ms) == WEFT_ERR_AGAIN)
        continue;
    pthread_t waker = spawn(wake_later, NULL);
    OK(weft_wait(w, WEFT_FOREVER));
    join(waker);
    poke(ep, me, COUNTED);
    poke(ep, 1, COUNTED);
    weft_status_t status;
    while ((status = weft_am_request(ep, 1, COUNTED, NULL, 0, NULL, 0, WEFT_TRY)) == WEFT_OK)
        continue;
    MUST(status == WEFT_ERR_AGAIN);
}

void blocked(const char *how)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    OK(weft_am_register(ep, OWN_HANDLER, block_in_handler, NULL));
    if (me == 1) {
        while (!counted)
            OK(weft_wait(w, WEFT_FOREVER));
        raise_flag("received");
        return;
    }
    /* This makes the connection, and leaves the blocking to the progress thread. */
    poke(ep, 1, ECHOED);
    OK(weft_flush(ep));
    counted = 0;
    start_blocking(how);
    OK(weft_progress_thread_start(w));
    sem_wait(&entered);
    make_calls_that_need_no_arrival();
    await_flag("received");
    MUST(!counted); /* callbacks still run one at a time */
    sem_post(&released);
    OK(weft_flush(ep));
    MUST(has_ended && counted == 1);
}

static void answer_with_blocker(weft_msg_t *msg, void *user)
{
    (void)user;
    OK(weft_am_reply(msg, OWN_HANDLER, NULL, 0, NULL, 0, 0));
}

/* The delay only makes it likely that the flush has begun. */
static void *release_later(void *user)
{
    usleep(50000);
    sem_post(&released);
    return user;
}

/* The reply has returned its credit by the time that it runs, and a flush must still wait for it.
 */
void reply_running(const char *how)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    OK(weft_am_register(ep, OWN_HANDLER, me ? answer_with_blocker : block_in_handler, NULL));
    OK(weft_barrier(ep, NULL));
    if (me == 1)
        return;
    weft_ep_t *lane = new_lane(ep, 0);
    poke(lane, 1, OWN_HANDLER);
    OK(weft_progress_thread_start(w));
    sem_wait(&entered);
    pthread_t releaser = spawn(release_later, NULL);
    OK(is(how, "destroy") ? weft_ep_destroy(lane) : weft_flush(lane));
    MUST(has_ended);
    join(releaser);
}

static void block_on_loss(weft_t *context, int rank, const char *reason, void *user)
{
    (void)context, (void)rank, (void)reason, (void)user;
    block();
}

/* A program may free a callback's state as soon as it has withdrawn the callback. */
void withdrawn(const char *how)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    OK(weft_am_register(ep, OWN_HANDLER, block_in_handler, NULL));
    if (me == 1)
        return;
    if (is(how, "loss")) {
        OK(weft_on_peer_lost(w, block_on_loss, NULL));
        OK(weft_peer_drop(w, 1));
    } else if (is(how, "cancel")) {
        OK(weft_rml_recv(w, weft_rml_name(w, me), LETTER, WEFT_RML_PERSISTENT, block_in_receive,
                         NULL));
        send_letter(me, LETTER);
    } else {
        poke(new_lane(ep, 0), me, OWN_HANDLER);
    }
    OK(weft_progress_thread_start(w));
    sem_wait(&entered);
    pthread_t releaser = spawn(release_later, NULL);
    if (is(how, "loss"))
        OK(weft_on_peer_lost(w, NULL, NULL));
    else if (is(how, "cancel"))
        OK(weft_rml_cancel(w, weft_rml_name(w, me), LETTER));
    else
        OK(is(how, "disable") ? weft_ep_disable(ep)
                              : weft_am_register(ep, OWN_HANDLER, NULL, NULL));
    MUST(has_ended);
    join(releaser);
}

static void await_first_worker(weft_msg_t *msg, void *user)
{
    (void)user;
    poke(msg->ep, me, COUNTED);
    sem_post(&released);
    while (!counted)
        usleep(1000);
}

/*
 * This thread waits for the first worker's handler to end, and meanwhile runs one of the second's.
 * The progress thread must then be free to serve the first.
 */
void between_handlers(const char *how)
{
    (void)how;
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    OK(weft_am_register(ep, OWN_HANDLER, block_in_handler, NULL));
    OK(weft_am_register(ep, OWN_HANDLER + 1, await_first_worker, NULL));
    poke(ep, me, OWN_HANDLER);
    OK(weft_progress_thread_start(w));
    sem_wait(&entered);
    poke(new_lane(ep, 0), me, OWN_HANDLER + 1);
    OK(weft_ep_create(w, &(weft_ep_t *){NULL}));
    MUST(has_ended && counted == 1);
}

/* The delay only makes it likely that the other thread has begun to wait. */
static void end_job_later(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    sem_post(&entered);
    usleep(50000);
    weft_exit(w, 0);
}

static void await_exit_in_handler(void)
{
    sem_init(&entered, 0, 0);
    OK(weft_am_register(ep, OWN_HANDLER, end_job_later, NULL));
    poke(ep, me, OWN_HANDLER);
    OK(weft_progress_thread_start(w));
    sem_wait(&entered);
    weft_ep_create(w, &(weft_ep_t *){NULL});
}

static void end_job(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    weft_exit(w, 3);
}

static void *keep_sending(void *lane)
{
    for (;;)
        weft_am_request(lane, !me, ECHOED, NULL, 0, NULL, 0, 0);
    return NULL;
}

void exit_in_handler(const char *how)
{
    OK(weft_am_register(ep, OWN_HANDLER, end_job, NULL));
    printf("rank %d was here", me);
    OK(weft_barrier(ep, NULL));
    if (me == 0 && is(how, "awaited"))
        await_exit_in_handler();
    weft_ep_t *lane = new_lane(ep, 0);
    pthread_detach(spawn(keep_sending, new_lane(ep, WEFT_PRIVATE)));
    if (me == 0)
        poke(lane, 1, OWN_HANDLER);
    for (;;)
        weft_wait(w, WEFT_FOREVER);
}
