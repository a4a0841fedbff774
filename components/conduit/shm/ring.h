/*
 * A ring carries frames one way between two ranks. Its sender makes it, in sealed shared memory:
 *
 *   struct ring | queue | overhang | bulk
 *
 * Each frame is a record in the queue, which the sender publishes by a release store to its word.
 * Before that it has zeroed the next record's word, which the receiver will poll. Small records
 * share cache lines, as moving a line costs more than handling a frame. A record never wraps: it
 * runs into the overhang, and as much of the queue's start is skipped. A frame past MAX_INLINE, or
 * one that would crowd the queue, is in the bulk, and its record says where. The receiver handles
 * either in place, and then gives the room back by release stores to the counters.
 *
 * A side that is about to stop polling (it sleeps, or the ring is idle) sets AWAY in its flags and
 * polls once more. The other side stores and then loads those flags. If any is set, it clears AWAY
 * with an atomic operation, and if that was set, writes a byte to the pair's connection. The plain
 * load could pass the store, so whoever sets the first flag must call membarrier. A receiver leaves
 * FENCE set until the ring is busy again, and so one that sleeps often seldom calls it. If either
 * side lacks membarrier, FENCE is always set.
 *
 * On a weakly ordered processor these pairs order every plain access to the ring:
 *
 *   release                            acquire                      orders
 *   the sender's store of a word       the receiver's load of it    the frame, the next word's zero
 *   the receiver's store of a counter  the sender's load of it      handling a frame before reuse
 *   one side's update of the flags     the other side's update      all before it, under FENCE
 *
 * A sender that dies leaves at most a record that was never published. Nobody waits for anybody.
 */
#ifndef SHM_RING_H
#define SHM_RING_H

#include <weft/component/conduit.h>

#include <stdatomic.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define LINE 64
#define APART 128 /* separates fields with different writers: processors fetch lines in pairs */
#define CELL 16   /* records start at multiples of this */

/* The largest frames that fit in one cell, and in one line. */
#define ONE_CELL (CELL - sizeof(struct record))
#define ONE_LINE (LINE - sizeof(struct record))
#define MAX_INLINE (ONE_LINE + 7 * (size_t)LINE)
#define OVERHANG (MAX_INLINE + sizeof(struct record))

/* A record's word: the frame's header, and above it the frame's size plus one, or IN_BULK. */
#define HEADER_MASK ((UINT64_C(1) << WEFT_FRAME_HEADER_BITS) - 1)
#define IN_BULK UINT64_C(0xFFFF)

#define AWAY 0x1U
#define FENCE 0x2U

struct extent {
    uint64_t offset;
    uint64_t size;
    uint64_t end; /* the value for bulk_taken once the frame is handled */
};

struct record {
    _Atomic uint64_t word;
    uint8_t frame[]; /* or an extent */
};

struct shape {
    uint32_t queue; /* bytes, a power of two */
    uint32_t bulk;
    uint32_t always_fenced;
};

struct ring {
    _Alignas(APART) _Atomic uint64_t taken; /* the receiver writes both counters */
    _Atomic uint64_t bulk_taken;
    _Alignas(APART) _Atomic uint32_t receiver_flags;
    _Atomic uint32_t sender_flags;
    struct shape shape; /* the receiver reads it once, when the ring is passed */
    _Alignas(APART) uint8_t queue[];
};

_Static_assert(sizeof(struct ring) == 2 * (size_t)APART && OVERHANG % LINE == 0,
               "both sides must see one layout");

static inline size_t ring_size(const struct shape *shape)
{
    return sizeof(struct ring) + shape->queue + OVERHANG + shape->bulk;
}

/* One side's position in a ring. */
struct cursor {
    uint64_t passed; /* total bytes of the queue that this side has passed */
    uint64_t mask;
    struct ring *ring;
    struct shape shape;
};

static inline struct cursor cursor_at_start(struct ring *ring, const struct shape *shape)
{
    return (struct cursor){0, shape->queue - 1, ring, *shape};
}

static inline struct record *cursor_record(const struct cursor *cursor, uint64_t position)
{
    return (struct record *)(cursor->ring->queue + (position & cursor->mask));
}

/*
 * Returns the position after a frame's record. Records are padded so that a run of equal ones
 * touches few cache lines.
 */
static inline uint64_t cursor_after(const struct cursor *cursor, size_t size)
{
    if (LIKELY(size <= ONE_CELL))
        return cursor->passed + CELL;
    size_t length = sizeof(struct record) + size;
    uint64_t padding = length <= LINE / 2 ? LINE / 2 - 1 : LINE - 1;
    return ((cursor->passed + length - 1) | padding) + 1;
}

static inline struct record *cursor_next(const struct cursor *cursor)
{
    return cursor_record(cursor, cursor->passed);
}

static inline uint8_t *cursor_bulk(const struct cursor *cursor)
{
    return cursor->ring->queue + cursor->shape.queue + OVERHANG;
}

/* On x86-64 the builtin prefetches for reading, unless the whole build is for a newer processor. */
static inline void prefetch_for_writing(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Call after a store that the other side may be waiting for. Returns whether it has set a flag. */
static inline bool is_flagged(const _Atomic uint32_t *flags)
{
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(flags, memory_order_relaxed);
}

/* Call if it has. Returns whether to wake that side. */
static inline bool must_wake(_Atomic uint32_t *flags)
{
    return atomic_fetch_and(flags, FENCE) & AWAY;
}

#endif
