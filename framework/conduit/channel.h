/* Channels: their lives, and the frames that move their credits. */
#ifndef FRAMEWORK_CONDUIT_CHANNEL_H
#define FRAMEWORK_CONDUIT_CHANNEL_H

#include "framework/conduit/state.h"

#define ENDPOINT_MISSING WEFT_FAIL(WEFT_ERR_ARGUMENT, "the endpoint is NULL")

/* Finds or makes the channel with a peer. NULL, with the last error set, if there is no memory. */
struct channel *channel_with(weft_ep_t *ep, struct peer *peer);

/* For a public call: checks the rank, and fails if it is lost. */
weft_status_t channel_get(weft_ep_t *ep, int rank, struct channel **channel);

/* Fails what is pending with `status` and the last error, and drops what is held. */
void channel_fail(struct channel *channel, weft_status_t status);
void channel_destroy(struct channel *channel);

/* The header bits that every reply has: the endpoint, and all the credits that are owed. */
static inline uint64_t channel_repay(struct channel *channel)
{
    uint64_t credits = credit_repay(&channel->ep->bank, &channel->loan);
    return channel->ep->header | credits << WIRE_CREDITS_SHIFT;
}

/* After a frame that spent a credit has been counted as owed: returns or lends credits if due. */
void channel_acknowledge(struct channel *channel, uint64_t header);

/* Takes the credits that a reply's header carries. Returns false if they cannot be true. */
bool channel_regain(struct channel *channel, uint64_t header);

/* Handles WIRE_FLUSHED, WIRE_GRANT, WIRE_REVOKE and WIRE_RETURN. Returns false if malformed. */
bool channel_receive(struct channel *channel, struct frame *frame);

/* Follows the requests sent so far with a marker, which the peer answers once it has run them. */
weft_status_t channel_flush(struct channel *channel);

/* Whether the endpoint's first `count` markers have been answered, or have failed. */
bool channel_markers_answered(const weft_ep_t *ep, uint64_t count);

/* Of a message that is not a Long. As a function, it costs weft_am_request an instruction. */
#define KIND_OF_SIZE(size) ((size) ? WEFT_KIND_MEDIUM : WEFT_KIND_SHORT)

static inline void count_traffic(weft_traffic_t *table, weft_kind_t kind, size_t bytes)
{
    table[kind].messages++;
    table[kind].bytes += bytes;
}

#endif
