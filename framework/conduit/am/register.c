/* The public calls that say which of an endpoint's handlers run. */
#include "framework/conduit/am/hold.h"

#define ANY_HANDLER (WEFT_MAX_HANDLER + 1U)

/* The program may free what a handler uses once it has withdrawn it. The caller holds no lock. */
static void await_handler(weft_ep_t *ep, unsigned id)
{
    REPLICAS_EACH(each, ep)
    {
        LOOP_LOCKED(endpoint_loop(each));
        const struct dispatcher *dispatcher = each->dispatcher;
        if (dispatcher->running == each && (id == ANY_HANDLER || id == dispatcher->running_id))
            loop_await_callback(endpoint_loop(each), &dispatcher->unlocked.msg);
    }
}

static void set_handler(weft_ep_t *ep, unsigned id, struct handler handler)
{
    LOOP_LOCKED(endpoint_loop(ep));
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        *(id ? &each->handlers[id] : &each->on_refusal) = handler;
    }
}

weft_status_t weft_am_register(weft_ep_t *ep, unsigned id, weft_handler_fn *fn, void *user)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    if (id > WEFT_MAX_HANDLER)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "handler %u is not between 0 and %d", id,
                         WEFT_MAX_HANDLER);
    set_handler(ep, id, (struct handler){fn, user});
    await_handler(ep, id);
    return WEFT_OK;
}

static void set_tracer(weft_ep_t *ep, weft_trace_fn *before, weft_trace_fn *after, void *user)
{
    LOOP_LOCKED(endpoint_loop(ep));
    REPLICAS_EACH(each, ep)
    {
        REPLICA_LOCKED(each);
        each->before = before;
        each->after = after;
        each->trace_user = user;
        endpoint_set_enabled(each, each->enabled);
    }
}

weft_status_t weft_am_trace(weft_ep_t *ep, weft_trace_fn *before, weft_trace_fn *after, void *user)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    set_tracer(ep, before, after, user);
    await_handler(ep, ANY_HANDLER);
    return WEFT_OK;
}

weft_status_t weft_ep_enable(weft_ep_t *ep)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    hold_set_enabled(ep, true);
    return WEFT_OK;
}

weft_status_t weft_ep_disable(weft_ep_t *ep)
{
    if (!endpoint_is_primary(ep))
        return ENDPOINT_UNFIT(ep);
    hold_set_enabled(ep, false);
    await_handler(ep, ANY_HANDLER);
    return WEFT_OK;
}
