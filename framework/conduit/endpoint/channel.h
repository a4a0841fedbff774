/*
 * A channel is what an endpoint keeps about one peer: credits in both directions, and counters. A
 * lane's channel has no credits and no queues: its requests go by its *carrier*, its base's
 * channel.
 */
#ifndef FRAMEWORK_CONDUIT_ENDPOINT_CHANNEL_H
#define FRAMEWORK_CONDUIT_ENDPOINT_CHANNEL_H

#include "framework/conduit/endpoint/endpoint.h"
#include "framework/conduit/link/outbox.h"

struct channel {
    /* These first fields are all that a small request, a reply or a mapped put needs. */
    struct credit_window window; /* this rank's credits for sending to the peer */
    uint32_t holding;            /* frames that wait in the inbox */
    weft_ep_t *ep;
    struct peer *peer;
    struct credit_loan loan; /* the peer's credits for sending to this rank */
    struct gate gate;

    struct channel *carrier; /* itself, unless it is a lane's */
    uint64_t flushed;        /* how many of its requests are known to have been answered */
    int member;              /* the peer's index among the endpoint's members */
    struct list requests;    /* the send queue: see sendq.h */
    struct source source;    /* scheduled while the first request waits only for the link */
    bool stalled;            /* the current stall has been counted */
    struct list markers;     /* unanswered flush markers, its lanes' too */
    struct inbox *inbox;     /* belongs to am/; NULL until a frame has to wait or be assembled */
    struct transfers *transfers; /* belongs to rma/; NULL until a transfer is not a mere copy */
    struct ledger ledger;

    struct list ep_node;
    weft_stats_t stats;
    uint64_t contribution; /* belongs to team/: which agreement the peer last contributed to */
};

_Static_assert(offsetof(struct channel, gate.added) < 128,
               "the fast paths reach these fields with one-byte displacements, in two cache lines");

/* Finds or makes the channel with a member. NULL, with the last error set, if there is no memory.
 */
struct channel *channel_with(weft_ep_t *ep, struct peer *peer);

/* As channel_with, for a public call: it fails if the rank is not a member, or is lost. */
weft_status_t channel_get(weft_ep_t *ep, int rank, struct channel **channel);

/* Fails all that is pending on the channel with `status` and the last error. */
void channel_fail(struct channel *channel, weft_status_t status);

/* The channel must have no inbox, and no transfers. A lane's leaves its counts and failure behind.
 */
void channel_destroy(struct channel *channel);

/* Returns the header bits of a reply: the endpoint, and all the credits owed, which it clears. */
static inline uint64_t channel_repay(struct channel *channel)
{
    uint64_t credits = credit_repay(&channel->ep->bank, &channel->loan);
    return channel->ep->header | credits << WIRE_CREDITS_SHIFT;
}

/* Counts credits that this rank must return to the peer. */
static inline void channel_owe(struct channel *channel, uint32_t credits)
{
    channel->loan.owed += credits;
}

/* After a frame's credit has been counted as owed: returns or lends credits, if that is due. */
void channel_acknowledge(struct channel *channel, uint64_t header);

/* Takes the credits that a reply's header carries. Returns false if the count is impossible. */
bool channel_regain(struct channel *channel, uint64_t header);

/* Handles WIRE_FLUSHED, WIRE_GRANT, WIRE_REVOKE and WIRE_RETURN. Returns false if malformed. */
bool channel_receive(struct channel *channel, struct frame *frame);

/* Whether the channel has requests that no flush has found to be answered. */
bool channel_has_unflushed(const struct channel *channel);

/*
 * Follows the requests sent so far with a marker, which the peer answers once it has run them.
 * `with_lanes` says that those which the channel has carried for lanes count too.
 */
weft_status_t channel_flush(struct channel *channel, bool with_lanes);

/*
 * Has a flush report that the peer refused a message, with the last error. A refusal does not say
 * which lane sent a request, so each that may have is told. Returns whether that is news to any.
 */
bool channel_note_refusal(struct channel *carrier, bool is_request, weft_status_t status);

/* Shuts the gates of a carrier and of its lanes, for all transfers. */
void channel_unmap(struct channel *carrier);

/* Whether, of the endpoint's first `count` markers, all or one channel's are answered or failed. */
bool channel_markers_answered(const weft_ep_t *ep, const struct channel *only, uint64_t count);

/* The kind of a message that is not a Long. A function would cost the fast path an instruction. */
#define KIND_OF_SIZE(size) ((size) ? WEFT_KIND_MEDIUM : WEFT_KIND_SHORT)

static inline void count_traffic(weft_traffic_t *table, weft_kind_t kind, size_t bytes)
{
    table[kind].messages++;
    atomic_signal_fence(memory_order_seq_cst); /* or gcc would add a vector, in six instructions */
    table[kind].bytes += bytes;
}

/* Counts a message that is not a Long, and returns its kind. */
static inline weft_kind_t count_message(weft_traffic_t *table, size_t size)
{
    if (UNLIKELY(!size)) {
        table[WEFT_KIND_SHORT].messages++;
        return WEFT_KIND_SHORT;
    }
    count_traffic(table, WEFT_KIND_MEDIUM, size);
    return WEFT_KIND_MEDIUM;
}

/* These visit the channels of an endpoint or a peer. The body may destroy only the current one. */
#define CHANNELS_EACH(each, ep) LIST_EACH_ITEM (struct channel, each, ep_node, &(ep)->channel_list)
#define PEER_CHANNELS_EACH(each, peer)                                                             \
    LIST_EACH_ITEM (struct channel, each, gate.node, &(peer)->gates)

#endif
