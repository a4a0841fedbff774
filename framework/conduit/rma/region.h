/*
 * A region is memory that peers address by offset. An attached one is the program's own, and only
 * messages reach it. Any other exists on every member: each knows the sizes and keys of all the
 * others' parts, so that a transport can map them or reach them natively.
 */
#ifndef FRAMEWORK_CONDUIT_RMA_REGION_H
#define FRAMEWORK_CONDUIT_RMA_REGION_H

#include "framework/conduit/endpoint/members.h"
#include "framework/conduit/link/peer.h"

#include <weft/am.h>
#include <weft/memory.h>

struct region {
    uint8_t *base;
    size_t size;
    size_t start;        /* the offset of its first byte */
    bool present;        /* false if it stands for an endpoint's lack of a segment */
    bool releasing;      /* ranks are giving it up, so new transfers go by messages */
    uint32_t serial;     /* which of its endpoint's regions it is; 0 if it is attached */
    struct list readers; /* see reader.h */

    /* The rest is not for an attached region. */
    const struct transports *transports;
    struct pages *pages; /* NULL if this rank's part is empty */
    uint32_t exposed;    /* a bit for each transport */
    void **exposures;
    uint8_t *records; /* each member's size and keys */
    bool published;   /* the other ranks' records are there */
    struct mapping *mappings;
    struct list node; /* for its owner, once no endpoint has it */
};

void region_init_attached(struct region *region, void *base, size_t size, bool present);

/* Makes this rank's part of a region, exposes it, and writes its record. */
weft_status_t region_create(const struct transports *transports, const struct members *members,
                            const weft_region_t *wanted, struct region **region);

/* The same for a further worker, whose transports expose the pages that `first` has. */
weft_status_t region_replicate(const struct transports *transports, const struct members *members,
                               const struct region *first, struct region **region);

/* Frees a region in which no peer is mapped and no answer is queued. Accepts NULL. */
void region_free(struct region *region);

/* Frees all but the pages, so that region_free may come after the transports have closed. */
void region_conceal(struct region *region);

/* Whether a transport lets peers write to the region without this rank's help or a mapping. */
bool region_is_native(const struct region *region);

/* Whether the region can outlast its removal, as its addresses are not the program's. */
bool region_can_linger(const struct region *region);

/* Whether the region is the program's own pages, moved onto shared memory. */
bool region_is_moved(const struct region *region);

/*
 * Frees the memory of a region that can linger, but keeps its addresses from being used again until
 * region_free. A provider may go on with a put that it had begun to receive from a lost peer.
 */
void region_hollow(struct region *region);

/* The records are an array in member order, for an allgather to fill. */
size_t region_record_size(const struct region *region);

/* The size of a member's part of a published region. */
uint64_t region_size_at(const struct region *region, int member);

/*
 * The key by which the peer's transport reaches its part, or NULL if it does not. *lead is set to
 * the offset of the part's first byte in what the key opens.
 */
const void *region_key(const struct region *region, int member, const struct peer *peer,
                       uint64_t *lead);

/* Where the peer's part of a published region is mapped, or NULL. The first call maps it. */
uint8_t *region_map(struct region *region, int member, const struct peer *peer);

/* Ends this rank's use of the peer's part: its mapping, and its key. */
void region_forget(struct region *region, int member, const struct peer *peer);

static inline bool region_holds(uint64_t region_size, uint64_t offset, uint64_t size)
{
    return offset <= region_size && size <= region_size - offset;
}

/* A frame names the region that it was sent to, so that it never reaches the next one there. */
static inline bool region_is_meant(const struct region *region, uint32_t serial)
{
    return !serial || serial == region->serial;
}

/* The address of an endpoint's offset that lies in this rank's part. */
static inline uint8_t *region_address(const struct region *region, uint64_t offset)
{
    return region->base ? region->base + (offset - region->start) : NULL;
}

/* Why a Long cannot land in the region, if it cannot. */
weft_refusal_t region_refusal(const struct region *region, uint32_t serial, uint64_t offset,
                              uint64_t size);

#endif
