/*
 * Handlers can send, so one flush is not the end. Ranks flush and then vote, and stop when none has
 * sent anything since the flush before last: what that one covered has run, and set off nothing.
 */
#include "framework/conduit/settle.h"

#include "framework/conduit/ballot.h"
#include "framework/conduit/channel.h"
#include "framework/conduit/hold.h"
#include "framework/conduit/op.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"

struct flush {
    const weft_ep_t *ep;
    uint64_t markers; /* those sent later are another thread's */
    bool handles;
};

/* A reply that was held has returned its credit, and so has no marker after it. */
static bool is_flushed(void *user)
{
    const struct flush *flush = user;
    return channel_markers_answered(flush->ep, flush->markers) &&
           !hold_replies_are_due(flush->ep) && !(flush->handles && flush->ep->in_flight);
}

/* As weft_flush, but failures stay with the endpoint. With `handles`, it waits for those too. */
static weft_status_t settle_flush(weft_ep_t *ep, bool handles)
{
    if (ep->all->loop->inside)
        return CONTEXT_IN_CALLBACK;
    LIST_EACH (node, &ep->channel_list) {
        struct channel *channel = CONTAINER_OF(node, struct channel, ep_node);
        weft_status_t status = channel_flush(channel);
        if (status && !handles)
            return status;
        if (status)
            peer_drop(channel->peer, weft_last_error());
    }
    struct flush flush = {ep, ep->markers_sent, handles};
    weft_status_t status = loop_wait(ep->all->loop, is_flushed, &flush, WEFT_FOREVER);
    if (!status)
        status = op_await_implicit(ep);
    atomic_thread_fence(memory_order_seq_cst); /* for implicit puts through a mapping */
    return status;
}

weft_status_t weft_flush(weft_ep_t *ep)
{
    if (!ep)
        return ENDPOINT_MISSING;
    LOOP_LOCKED(ep->all->loop);
    weft_status_t status = settle_flush(ep, false);
    return status ? status : op_take_failure(ep);
}

/* Of this kind and those after it. */
static uint64_t messages_sent(const weft_ep_t *ep, weft_kind_t first)
{
    uint64_t count = 0;
    LIST_EACH (node, &ep->channel_list) {
        const weft_stats_t *stats = &CONTAINER_OF(node, struct channel, ep_node)->stats;
        count += stats->refusals_sent;
        for (unsigned kind = first; kind < WEFT_KIND_COLLECTIVE; kind++)
            count += stats->requests_sent[kind].messages + stats->replies_sent[kind].messages;
    }
    return count;
}

static void begin_closing(weft_ep_t *ep)
{
    ep->closing = true;
    hold_review_all(ep);
}

static void flush_for_round(weft_ep_t *ep, weft_kind_t first)
{
    ep->sent_before_last = ep->sent_before_flush;
    ep->sent_before_flush = messages_sent(ep, first);
    settle_flush(ep, true);
}

static bool was_active(const weft_ep_t *ep, weft_kind_t first)
{
    return messages_sent(ep, first) != ep->sent_before_last;
}

static weft_status_t run_rounds(weft_ep_t *ep, weft_kind_t first)
{
    weft_status_t status = WEFT_OK;
    for (uint32_t busy = true; busy && !status;) {
        flush_for_round(ep, first);
        busy = was_active(ep, first);
        status = ballot_on_tree(ep, &busy);
    }
    return status;
}

weft_status_t settle_segment(weft_ep_t *ep)
{
    /* The first round cannot be the last, as any request that it flushes may set off a put. */
    ep->sent_before_flush = UINT64_MAX;
    return run_rounds(ep, WEFT_KIND_LONG);
}

static bool is_empty(void *user)
{
    const weft_ep_t *ep = user;
    bool empty = is_flushed(&(struct flush){ep, ep->markers_sent, true});
    LIST_EACH (node, &ep->channel_list)
        empty &= !CONTAINER_OF(node, struct channel, ep_node)->holding;
    return empty;
}

weft_status_t settle_endpoint(weft_ep_t *ep)
{
    begin_closing(ep);
    weft_status_t status = run_rounds(ep, WEFT_KIND_SHORT);

    /* The rounds may have failed at once, and other callbacks may have sent since the last. */
    ep->enabled = ep->fast_arrivals = false;
    settle_flush(ep, true);
    loop_wait(ep->all->loop, is_empty, ep, WEFT_FOREVER);
    return status;
}

static void begin_closing_all(struct conduits *all)
{
    LIST_EACH (node, &all->ep_list)
        begin_closing(CONTAINER_OF(node, weft_ep_t, node));
}

void conduit_muster(weft_t *w)
{
    begin_closing_all(w->conduits);
    ballot_hold(w->conduits, VOTE_SETTLING | VOTE_BUSY);
}

static uint32_t flush_and_vote(struct conduits *all, uint32_t votes)
{
    begin_closing_all(all);
    LIST_EACH (node, &all->ep_list)
        flush_for_round(CONTAINER_OF(node, weft_ep_t, node), WEFT_KIND_SHORT);
    LIST_EACH (node, &all->ep_list)
        if (was_active(CONTAINER_OF(node, weft_ep_t, node), WEFT_KIND_SHORT))
            votes |= VOTE_BUSY;
    return ballot_hold(all, votes);
}

bool conduit_settle(weft_t *w, bool busy)
{
    struct conduits *all = w->conduits;
    /* VOTE_LEAVING is repeated, as a counter can die having told only some ranks. */
    uint32_t votes = flush_and_vote(all, VOTE_SETTLING | (busy ? VOTE_BUSY : 0U) |
                                             (all->ballot.some_leaving ? VOTE_LEAVING : 0U));
    all->ballot.some_leaving = votes & VOTE_LEAVING;
    return votes & VOTE_BUSY;
}

bool conduit_some_leaving(const weft_t *w)
{
    return w->conduits->ballot.some_leaving;
}

/*
 * BYE is the last frame each way. Closing with anything unread could reset a stream and destroy
 * what the peer has yet to read.
 */
static void say_bye(struct peer *peer)
{
    if (peer->bye_sent || peer->loss || peer->rank == peer->all->rank)
        return;
    struct outgoing *bye;
    if (outgoing_create(&(struct message){.header = WIRE_BYE}, KEEP_BORROW, &bye) != WEFT_OK) {
        peer_lose(peer, weft_last_error());
        return;
    }
    bye->drain = true;
    peer->bye_sent = true;
    outbox_post(peer, bye);
}

static bool all_gone(void *user)
{
    const struct conduits *all = user;
    bool gone = true;
    LIST_EACH (node, &all->known) {
        struct peer *peer = CONTAINER_OF(node, struct peer, known_node);
        say_bye(peer);
        gone &= peer->rank == all->rank || peer->loss ||
                (peer->bye_received && list_empty(&peer->outbox[WEFT_FRAME_SYSTEM]));
    }
    return gone;
}

weft_status_t conduit_leave(weft_t *w)
{
    struct conduits *all = w->conduits;
    w->leaving = true;
    /*
     * A death can fail the last round on some ranks only. They would take a close for a loss, and
     * their callbacks can set off handlers here.
     */
    while (flush_and_vote(all, VOTE_LEAVING) & (VOTE_SETTLING | VOTE_BUSY))
        continue;
    all->left = true;
    loop_wait(all->loop, all_gone, all, WEFT_FOREVER);
    LIST_EACH (node, &all->ep_list) {
        weft_ep_t *ep = CONTAINER_OF(node, weft_ep_t, node);
        if (ep->failure == WEFT_ERR_REFUSED || ep->failure == WEFT_ERR_RANGE)
            return op_take_failure(ep);
        if (ep->refused)
            return WEFT_FAIL(WEFT_ERR_REFUSED, "a message was refused, and no flush reported that");
        if (ep->out_of_range)
            return WEFT_FAIL(WEFT_ERR_RANGE,
                             "a transfer was out of range, and no flush reported that");
    }
    return WEFT_OK;
}

void settle_receive_bye(struct peer *peer)
{
    peer->bye_received = true;
    say_bye(peer);
}
