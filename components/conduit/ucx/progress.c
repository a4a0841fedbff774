/* Progressing UCX, telling the framework what has ended, and preparing to sleep. */
#include "ucx.h"

#include <stdio.h>

/* A failure is reported once UCX is idle, or after this many polls if others keep it busy. */
#define GRACE_POLLS 4096

/* The framework itself fails what a lost peer leaves unfinished. */
static void report_ended(struct ucx *ucx)
{
    while (ucx->ended) {
        struct op *op = ucx->ended;
        weft_transfer_t *transfer = op->transfer;
        weft_sending_t *sending = op->sending;
        bool succeeded = !op->peer->gone && !op->peer->failure;
        ucx->ended = op->next;
        op->peer->transfers_ended += transfer != NULL;
        op_release(op);
        if (succeeded && transfer)
            weft_conduit_complete(transfer, WEFT_OK);
        else if (succeeded)
            weft_conduit_sent(sending, WEFT_OK);
    }
}

static void report_failed(struct ucx *ucx)
{
    ucx->failed_polls = 0;
    while (ucx->failed) {
        struct peer *peer = ucx->failed;
        ucx->failed = peer->next_failed;
        char reason[128];
        snprintf(reason, sizeof reason, "UCX's connection to it failed: %s",
                 ucx->ucp.status_string(peer->failure));
        if (!peer->gone)
            weft_conduit_lost(ucx->conduit, peer->rank, reason);
    }
}

bool progress_holding(struct ucx *ucx)
{
    ucx->holding = true;
    unsigned events = ucx->ucp.worker_progress(ucx->worker);
    ucx->holding = false;
    return events > 0;
}

/*
 * Other threads may send while a handler runs. UCX can hold a lock of its own during its callback,
 * which they would wait for, so with threads the handlers run afterwards.
 */
__attribute__((noinline)) static bool progress_then_deliver(struct ucx *ucx)
{
    bool worked = progress_holding(ucx) || ucx->held;
    frames_deliver_held(ucx);
    return worked;
}

__attribute__((noinline)) static bool report(struct ucx *ucx, bool worked)
{
    worked |= backlog_poll(ucx);
    if (ucx->ended) {
        report_ended(ucx);
        worked = true;
    }
    if (ucx->failed && (!worked || ++ucx->failed_polls == GRACE_POLLS)) {
        report_failed(ucx);
        worked = true;
    }
    return worked;
}

bool progress_poll(void *user)
{
    struct ucx *ucx = user;
    bool worked = ucx->held || ucx->conduit->threaded ? progress_then_deliver(ucx)
                                                      : ucx->ucp.worker_progress(ucx->worker) > 0;
    if (ucx->ended || ucx->failed || ucx->backlogged)
        worked = report(ucx, worked);
    ucx->nap.worked |= worked;
    return worked;
}

/* The descriptor stays readable until the next ucp_worker_arm, so it is watched only in a sleep. */
static void woken(unsigned events, void *user)
{
    (void)events;
    struct ucx *ucx = user;
    weft_watch_change(ucx->watch, 0);
}

weft_status_t progress_watch(struct ucx *ucx)
{
    int fd;
    ucs_status_t error = ucx->ucp.worker_get_efd(ucx->worker, &fd);
    return error ? ucx_fail(ucx, "ucp_worker_get_efd", error)
                 : weft_watch_create(ucx->conduit->job->loop, fd, 0, woken, ucx, &ucx->watch);
}

static bool has_news(const struct ucx *ucx)
{
    return ucx->held || ucx->ended || ucx->failed;
}

weft_status_t progress_arm(void *user, int *timeout_ms)
{
    struct ucx *ucx = user;
    if (has_news(ucx))
        return WEFT_ERR_AGAIN;
    ucs_status_t error = ucx->ucp.worker_arm(ucx->worker);
    /* Verbs promise an event only for what completes after arming, and UCX does not look again. */
    if (error == UCS_ERR_BUSY || progress_holding(ucx) || has_news(ucx))
        return WEFT_ERR_AGAIN;
    /* Not every transport has an event for the room that a waiting operation needs. */
    if (error || weft_watch_change(ucx->watch, WEFT_READABLE) || ucx->in_flight)
        *timeout_ms = weft_nap_ms(&ucx->nap);
    return WEFT_OK;
}
