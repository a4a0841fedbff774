/* Bundles: which handlers may run, polls and waits. */
#include "contrib/am2/layer.h"

#include <weft/component/loop.h>

#include <sched.h>
#include <stdlib.h>

#define IDLE_POLLS_PER_YIELD 512
#define LONG_YIELD_NS UINT64_C(1000000)
#define PAUSE_PER_LONG_YIELD 8 /* as a multiple of its length */

bool bundle_exists(eb_t eb)
{
    eb_t each = layer.bundles;
    while (each && each != eb)
        each = each->next;
    return each != NULL;
}

void bundle_serve(eb_t eb)
{
    if (layer.served == eb)
        return;
    layer.served = eb;
    for (ep_t ep = layer.endpoints; ep; ep = ep->next)
        endpoint_review(ep);
}

int AM_AllocateBundle(int mode, eb_t *eb)
{
    REQUIRE_INIT();
    REQUIRE_POINTER(eb);
    REQUIRE(mode != AM_PAR, AM_ERR_RESOURCE, "AM_PAR is not supported");
    REQUIRE(mode == AM_SEQ, AM_ERR_BAD_ARG, "%d is not a mode", mode);
    eb_t made = malloc(sizeof *made);
    REQUIRE(made, AM_ERR_RESOURCE, "out of memory");
    *made = (struct amx_bundle){.next = layer.bundles, .mask = AM_NOEVENTS};
    *eb = layer.bundles = made;
    return AM_OK;
}

int AM_FreeBundle(eb_t eb)
{
    REQUIRE_BUNDLE(eb);
    REQUIRE_NO_HANDLER();
    if (layer.served == eb)
        bundle_serve(NULL);
    for (ep_t ep = layer.endpoints; ep; ep = ep->next)
        if (ep->bundle == eb)
            endpoint_free(ep);
    eb_t *link = &layer.bundles;
    while (*link != eb)
        link = &(*link)->next;
    *link = eb->next;
    free(eb);
    return AM_OK;
}

int AM_SetEventMask(eb_t eb, int mask)
{
    REQUIRE_BUNDLE(eb);
    REQUIRE(mask == AM_NOEVENTS || mask == AM_NOTEMPTY, AM_ERR_BAD_ARG, "%d is not a mask", mask);
    eb->mask = mask;
    return AM_OK;
}

int AM_GetEventMask(eb_t eb, int *mask)
{
    REQUIRE_BUNDLE(eb);
    REQUIRE_POINTER(mask);
    *mask = eb->mask;
    return AM_OK;
}

/*
 * Programs spin on AM_Poll, which would starve the ranks that share their processor, so it yields.
 * A yield to a process that computes costs a whole time slice, so after one it stops for a while.
 */
static void give_way(void)
{
    static uint64_t resume_ns;
    uint64_t before_ns = weft_now_ns();
    if (before_ns < resume_ns)
        return;
    sched_yield();
    uint64_t taken_ns = weft_now_ns() - before_ns;
    if (taken_ns > LONG_YIELD_NS)
        resume_ns = before_ns + PAUSE_PER_LONG_YIELD * taken_ns;
}

int AM_Poll(eb_t eb)
{
    static unsigned idle_polls;
    REQUIRE_NO_HANDLER();
    if (UNLIKELY(!eb || eb != layer.served)) {
        REQUIRE_BUNDLE(eb);
        bundle_serve(eb);
    }
    CALL_WEFT(weft_progress(layer.w));
    if (UNLIKELY(layer.ending) && (layer.deaf || !eb->arrived))
        exit_if_due();
    if (eb->arrived)
        idle_polls = 0;
    else if (++idle_polls % IDLE_POLLS_PER_YIELD == 0)
        give_way();
    eb->arrived = false;
    return AM_OK;
}

/* A message that was handled inside a request counts: it may be the reply that is awaited. */
int AM_WaitSema(eb_t eb)
{
    REQUIRE_BUNDLE(eb);
    REQUIRE_NO_HANDLER();
    REQUIRE(eb->mask == AM_NOTEMPTY, AM_ERR_RESOURCE, "the event mask is not AM_NOTEMPTY");
    bundle_serve(eb);
    do {
        REQUIRE(eb->arrived || !job_wait(), AM_ERR_RESOURCE, "%s", weft_last_error());
        if (layer.ending && (layer.deaf || !eb->arrived))
            exit_if_due();
    } while (!eb->arrived);
    eb->arrived = false;
    return AM_OK;
}
