/* weft_wait, which ends at any event that the program can see, and reports losses. */
#include "framework/conduit/core/conduits.h"

static bool has_lost_all(const struct conduits *conduits)
{
    int count = conduits->losses.count;
    return count && count >= conduits->job.size - 1;
}

/* Whether an endless wait must fail, as nothing could end it and no callback has told of that. */
static bool is_abandoned(const struct conduits *conduits)
{
    return !conduits->losses.callback && has_lost_all(conduits);
}

static weft_status_t wait_on_first(weft_t *w, int timeout_ms, bool endless)
{
    LOOP_LOCKED(w->loop);
    if (w->loop->inside)
        return CONTEXT_IN_CALLBACK;
    struct conduits *conduits = w->conduits;
    /* A server's end is normal for its client, so the client first sees all earlier events. */
    if (endless && w->is_orphaned && w->is_orphaned(w))
        return loop_wait_event(w->loop, 0) == WEFT_OK
                   ? WEFT_OK
                   : WEFT_FAIL(WEFT_ERR_PEER_LOST, "the job that this client connected to is gone");
    bool must_fail =
        conduits->losses.told < conduits->losses.count || (endless && is_abandoned(conduits));
    weft_status_t status = loop_wait_event(w->loop, must_fail ? 0 : timeout_ms);
    if (LIKELY(!conduits->losses.count))
        return status;
    if (losses_take_untold(conduits))
        return WEFT_ERR_PEER_LOST;
    if (endless && is_abandoned(conduits))
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "every other rank is lost");
    /* A callback in that turn may have set the loss callback. That counts as an event. */
    return must_fail ? WEFT_OK : status;
}

static weft_status_t wait_on_other(weft_loop_t *loop, int timeout_ms)
{
    LOOP_LOCKED(loop);
    return loop_wait_event(loop, timeout_ms);
}

/* Whether a wait may have a failure to report. That takes the first worker's lock. */
static bool may_fail(const weft_t *w)
{
    const struct conduits *conduits = w->conduits;
    return conduits->losses.told < conduits->losses.count || has_lost_all(conduits) ||
           w->is_orphaned;
}

weft_status_t weft_wait(weft_t *w, int timeout_ms)
{
    if (!w)
        return CONTEXT_MISSING;
    losses_begin_wait(w->conduits);
    weft_loop_t *home = loop_home(w->loop);
    if (home == w->loop || may_fail(w))
        return wait_on_first(w, timeout_ms, timeout_ms < 0);
    weft_status_t status = wait_on_other(home, timeout_ms);
    if (status == WEFT_ERR_IN_CALLBACK || !may_fail(w))
        return status;
    return wait_on_first(w, 0, timeout_ms < 0) == WEFT_ERR_PEER_LOST ? WEFT_ERR_PEER_LOST : status;
}
