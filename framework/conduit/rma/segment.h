/*
 * An endpoint's memory, which its transfers and Longs address. Each added region starts a slot of
 * offsets. Every other offset belongs to the first region, which programs know as the segment.
 */
#ifndef FRAMEWORK_CONDUIT_RMA_SEGMENT_H
#define FRAMEWORK_CONDUIT_RMA_SEGMENT_H

#include "framework/conduit/endpoint/channel.h"
#include "framework/conduit/rma/region.h"

struct segment {
    struct region *first; /* an allocated one, or else `attached` */
    struct region attached;
    struct region **added;  /* by slot; NULL until one is added */
    struct list unreleased; /* regions given up here, which other members may still have */
    bool allocating;        /* a collective call is making a region */
    uint32_t serials;       /* the regions made so far, which is the same on every rank */
    uint32_t moves;         /* times that the first region has left the memory that it was in */

    struct receipts *receipts; /* the worker's: see posted.h */
};

/* Makes a segment that has no memory. NULL if there is no memory for that. */
struct segment *segment_create(struct receipts *receipts);

/* The segment must have no regions. Accepts NULL. */
void segment_destroy(struct segment *segment);

/* The region that an offset belongs to, though it may lie past that region's end. */
static inline struct region *segment_find(const weft_ep_t *ep, uint64_t offset)
{
    const struct segment *segment = ep->segment;
    uint64_t slot = offset >> SLOT_SHIFT;
    struct region *added = segment->added && slot < SLOTS ? segment->added[slot] : NULL;
    return added ? added : segment->first;
}

static inline bool segment_is_allocated(const weft_ep_t *ep)
{
    return ep->segment->first != &ep->segment->attached;
}

bool segment_has_added(const weft_ep_t *ep);

static inline void segment_set_allocating(weft_ep_t *ep, bool allocating)
{
    ep->segment->allocating = allocating;
}

/* Checks that a first region of this size would end before the added ones. */
weft_status_t segment_check_first(const weft_ep_t *ep, size_t size);

/* Makes room for added regions, so that segment_install cannot fail. */
weft_status_t segment_prepare_adding(weft_ep_t *ep);

/* The start of the first free slot past a first region of this size, or 0 if there is none. */
size_t segment_free_start(const weft_ep_t *ep, uint64_t first_size);

/* Puts a region at an offset, as the first if that is 0. Peers may send to it from now on. */
void segment_install(weft_ep_t *ep, struct region *region, size_t start);

/* Says that the region's records are all there, so that this rank can reach its peers directly. */
static inline void segment_publish(struct region *region)
{
    region->published = true;
}

/* Has later transfers go by messages, which fail cleanly if they outlast the release. */
static inline void segment_begin_release(struct region *region)
{
    region->releasing = true;
}

/* Takes an installed region out, for the caller to free. It must have no readers. */
void segment_uninstall(weft_ep_t *ep, struct region *region);

/*
 * Makes the program's memory the first region or, if not `present`, leaves the endpoint without
 * one. The old one must be attached, and have no readers.
 */
void segment_attach(weft_ep_t *ep, void *base, size_t size, bool present);

/* Some bytes of a peer's memory. */
struct place {
    struct region *region;
    uint8_t *mapped; /* the first of them, or NULL if they are not mapped in this process */
};

/* Checks the bounds that are known here, and maps the region on first use. */
weft_status_t segment_locate(struct channel *channel, size_t offset, size_t size,
                             struct place *place);

/* Lets the fast paths reach the region, in which segment_locate has found a mapping. */
void segment_open_gate(struct channel *channel, struct region *region);

/* The size of the peer's part of a region that is published, or that is this rank's own. */
size_t segment_size_at(const struct channel *channel, const struct region *region);

weft_status_t segment_range_error(int rank, uint64_t room, uint64_t offset, uint64_t size);

/* Whether the peer's transport takes a put to the region, or a get, in pieces of this size. */
bool segment_is_native(const struct channel *channel, const struct region *region, bool put,
                       size_t size);

#endif
