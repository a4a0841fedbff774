/* Segments: this rank's, and what it knows of its peers'. */
#ifndef FRAMEWORK_CONDUIT_SEGMENT_H
#define FRAMEWORK_CONDUIT_SEGMENT_H

#include "framework/conduit/state.h"

static inline bool segment_holds(uint64_t segment_size, uint64_t offset, uint64_t size)
{
    return offset <= segment_size && size <= segment_size - offset;
}

/* What was sent to an allocated segment must not reach the one after it. */
static inline bool segment_is_meant(const struct segment *segment, uint32_t serial)
{
    return !serial || serial == segment->serial;
}

/* Why a Long cannot land there, if it cannot. */
static inline weft_refusal_t segment_refusal(const struct segment *segment, uint32_t serial,
                                             uint64_t offset, uint64_t size)
{
    if (!segment->present || !segment_is_meant(segment, serial))
        return WEFT_REFUSAL_SEGMENT;
    if (offset > segment->size || (size && offset == segment->size))
        return WEFT_REFUSAL_OFFSET;
    return segment_holds(segment->size, offset, size) ? WEFT_REFUSAL_NONE : WEFT_REFUSAL_LENGTH;
}

/* Whether the bytes, at least one, can be reached through channel->mapped. */
static inline bool segment_is_mapped(const struct channel *channel, size_t offset, size_t size)
{
    return offset < channel->mapped_size && size - 1 < channel->mapped_size - offset;
}

/* Before an access: checks the bounds that are known here, and maps the segment on first use. */
weft_status_t segment_prepare(struct channel *channel, size_t offset, size_t size);

weft_status_t segment_range_error(int rank, uint64_t segment_size, uint64_t offset, uint64_t size);

/* The key by which the peer's transport reaches its segment, or NULL if it does not, or may not. */
const void *segment_key(const struct channel *channel);

/* Local. Gives up the endpoint's segment, whichever kind it is. */
void segment_destroy(weft_ep_t *ep);

/* Frees the segments that were given up after a loss. No peer may be using them any more. */
void segment_free_retired(struct conduits *all);

#endif
