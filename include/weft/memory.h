/*
 * Remote memory. Peers address an endpoint's memory by offset. Its segment starts at offset 0, and
 * weft_segment_add gives it further regions, each at an offset of its own. A transfer or a Long
 * stays within the segment or within one region.
 */
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include <weft/collective.h>

WEFT_BEGIN_DECLS

/*
 * Collective: it succeeds on every member or on none, unless the team breaks meanwhile. Gives
 * zeroed, page-aligned memory that peers reach directly where the transport can. Sizes may differ
 * between ranks; 0 gives NULL. WEFT_ERR_EXISTS if the endpoint has a segment. Until it returns, an
 * attach or release from a callback or another thread gives WEFT_ERR_STATE.
 */
WEFT_API weft_status_t weft_segment_alloc(weft_ep_t *ep, size_t size, void **base);

/*
 * Local. Makes the caller's memory the segment, in place of any attached before; it must stay
 * valid until replaced or released. Peers reach it through messages, while this rank is inside
 * Weft. So if the base changes, a put that is arriving may land partly in each, and a Long whose
 * data has reached the old memory but whose handler has not run is refused (WEFT_REFUSAL_SEGMENT).
 * WEFT_ERR_EXISTS if the endpoint has an allocated segment.
 */
WEFT_API weft_status_t weft_segment_attach(weft_ep_t *ep, void *base, size_t size);

/*
 * The size of a rank's segment (0 if it has none), and where it is mapped in this process (NULL if
 * it is not), until this rank releases its own. Either output may be NULL. Unless segments are
 * allocated, it asks the rank and waits.
 */
WEFT_API weft_status_t weft_segment_query(weft_ep_t *ep, int rank, size_t *size, void **mapped);

/*
 * Gives the segment up, and leaves added regions alone. For an attached one it is local, and
 * refuses Longs as a change of base does.
 *
 * For an allocated one it is collective: it flushes, finishes the Longs and transfers of every
 * rank, and returns once all have given theirs up. A transfer that a handler starts too late may
 * fail with WEFT_ERR_RANGE. Such a Long may be refused, and so may a Long reply that a disabled
 * endpoint holds. What a rank starts while it still has the segment never touches the next one.
 * After a loss it waits for the surviving members. If it fails, it gives the segment up all the
 * same.
 */
WEFT_API weft_status_t weft_segment_release(weft_ep_t *ep);

/* Flags of weft_region_t. */
#define WEFT_REGION_HUGE 0x1U     /* new memory in huge pages; without any, it warns and goes on */
#define WEFT_REGION_EXISTING 0x2U /* not new memory, but the program's own at `address` */
#define WEFT_REGION_UNMOVED 0x4U  /* with EXISTING: never move the pages onto shared memory */
#define WEFT_REGION_LASTING 0x8U  /* with EXISTING: once moved, the pages never move back */

/* One member's part of a region. Start from WEFT_REGION_INIT. Members may differ in every field. */
typedef struct weft_region {
    size_t struct_size;
    uint64_t flags;
    size_t size;
    /*
     * For new memory: NULL, or a page-aligned address at which the caller has mapped enough whole
     * pages, as with PROT_NONE. They are replaced, and are PROT_NONE after the region is removed.
     */
    void *address;
    size_t alignment; /* of new memory: a power of two, or 0 for a page */
} weft_region_t;

#define WEFT_REGION_INIT                                                                           \
    {                                                                                              \
        sizeof(weft_region_t), 0, 0, NULL, 0                                                       \
    }

/*
 * Collective, as weft_segment_alloc. Adds a region, and gives this rank's address of it (NULL for a
 * size of 0; `base` may be NULL) and its offset, which is the same on all members. An endpoint can
 * have 255 regions, each below 256 TiB; with 32-bit addresses, 15 below 256 MiB.
 *
 * New memory is zeroed, and a forked child shares it. Existing memory, static data for one, keeps
 * its address and contents, and must stay mapped and writable until the region is removed. So that
 * neighbours can map it, the pages that hold it are moved onto shared memory, and back when it is
 * removed. NO OTHER THREAD MAY WRITE TO THOSE PAGES DURING THIS CALL OR THE ONE THAT REMOVES THEM,
 * nor may a get into them be unfinished, as the write could be lost. A forked child gets its own
 * copy of moved pages, provided that the stack which calls fork is not among them.
 *
 * WEFT_REGION_UNMOVED leaves the pages alone, and neighbours then use messages. They also do where
 * pages cannot be moved: those of a stack, a mapped file or an unmoved region, and a page of the
 * heap that is partly in another region. conduit_base_verbose tells why.
 *
 * With WEFT_REGION_LASTING there is no move back, so other threads may write during the removal.
 * The memory must then stay mapped for good. A later region within it needs no move either.
 *
 * Regions may overlap, even those of different endpoints, and a page moves back with the last that
 * has it. Existing memory may also lie in new memory or an allocated segment, and then keeps all of
 * that from being freed.
 */
WEFT_API weft_status_t weft_segment_add(weft_ep_t *ep, const weft_region_t *region, void **base,
                                        size_t *offset);

/*
 * Collective. Removes the region that starts at `offset`, in the way of weft_segment_release. If
 * members name different regions, or none, all get WEFT_ERR_ARGUMENT and nothing is removed.
 * weft_ep_destroy and weft_finalize remove the regions that are left.
 */
WEFT_API weft_status_t weft_segment_remove(weft_ep_t *ep, size_t offset);

/*
 * Local. Where a rank's byte at `offset` is mapped in this process, and how many bytes of its
 * segment or region start there; or NULL and 0 if it is not mapped. `size` may be NULL. The address
 * lasts until this rank gives that memory up. WEFT_ERR_RANGE if the byte is known not to exist.
 */
WEFT_API weft_status_t weft_segment_map(weft_ep_t *ep, int rank, size_t offset, void **address,
                                        size_t *size);

/*
 * Copy to or from a rank's memory: any size, any alignment, any local memory. The rest of this
 * comment holds for every transfer, which is a put, a get or an atomic of any kind.
 *
 * A complete put is visible at its target. Transfers are ordered only by completion and by
 * weft_fence. One that leaves its segment or region fails with WEFT_ERR_RANGE and moves nothing.
 * Past conduit_transfers in flight, a call waits first, or returns WEFT_ERR_AGAIN in a callback.
 *
 * Flags: WEFT_IMPLICIT, WEFT_MORE, WEFT_REUSE, WEFT_LAZY; and WEFT_TRY, which needs WEFT_IMPLICIT
 * or a handle. In a callback a call needs one of those two as well, unless the memory is mapped in
 * this process and no fence holds the call back. With WEFT_REUSE, a put that must wait is copied;
 * or, if it is large and the call may wait, it is complete on return.
 */
WEFT_API weft_status_t weft_put(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                size_t size, unsigned flags, weft_op_t **op);
WEFT_API weft_status_t weft_get(weft_ep_t *ep, int rank, size_t offset, void *dst, size_t size,
                                unsigned flags, weft_op_t **op);

#define WEFT_MAX_DIMENSIONS 8

/* One dimension of a shape. Strides are in bytes, and may be negative. */
typedef struct weft_stride {
    size_t count;
    ptrdiff_t local;  /* in this rank's memory */
    ptrdiff_t remote; /* in the peer's */
} weft_stride_t;

/*
 * Copy blocks of `block` bytes at strides, as one operation. `offset` and the local address are
 * those of the first block. `strides` is not kept, and its first dimension varies fastest. Blocks
 * may overlap at the source. If they do at the destination, it is WEFT_ERR_ARGUMENT; and if the
 * shape's size or extent overflows, WEFT_ERR_RANGE. Dimensions that interleave too finely to be
 * checked in 2^26 steps are WEFT_ERR_LIMIT. Nothing is moved in any of these cases.
 */
WEFT_API weft_status_t weft_put_strided(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                        size_t block, const weft_stride_t *strides,
                                        unsigned dimensions, unsigned flags, weft_op_t **op);
WEFT_API weft_status_t weft_get_strided(weft_ep_t *ep, int rank, size_t offset, void *dst,
                                        size_t block, const weft_stride_t *strides,
                                        unsigned dimensions, unsigned flags, weft_op_t **op);

typedef enum weft_signal {
    WEFT_SIGNAL_SET = 0,
    WEFT_SIGNAL_ADD = 1
} weft_signal_t;

/*
 * A put, and then an atomic set or add on the 64-bit word at `signal_offset`, which may be in
 * another region. The word never changes before the data is visible, nor if the put fails. It
 * orders no other put: that takes weft_fence. If the word is outside an attached segment, only the
 * target can tell, and data for another region may have been stored.
 *
 * With WEFT_IMPLICIT the target may confirm the put only when a flush asks it to.
 */
WEFT_API weft_status_t weft_put_signal(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                       size_t size, size_t signal_offset, weft_signal_t kind,
                                       uint64_t value, unsigned flags, weft_op_t **op);

typedef enum weft_atomic {
    WEFT_ATOMIC_FETCH_ADD = 0, /* integers wrap */
    WEFT_ATOMIC_SWAP = 1,
    WEFT_ATOMIC_COMPARE_SWAP = 2, /* stores `value` if the word equals `expected` */
    WEFT_ATOMIC_FETCH = 3,        /* changes nothing */
    WEFT_ATOMIC_AND = 4,
    WEFT_ATOMIC_OR = 5,
    WEFT_ATOMIC_XOR = 6,
    WEFT_ATOMIC_MIN = 7,
    WEFT_ATOMIC_MAX = 8
} weft_atomic_t;

/*
 * Changes the unsigned 64-bit word at `offset`, and stores what it held in *old (which may be
 * NULL). An aligned word is atomic against the owner's own C11 atomics too; a misaligned one, only
 * against other atomics of Weft's on the same word. Only its owner changes a misaligned word, so
 * for that another rank's memory does not count as mapped.
 */
WEFT_API weft_status_t weft_atomic(weft_ep_t *ep, int rank, size_t offset, weft_atomic_t kind,
                                   uint64_t value, uint64_t expected, uint64_t *old, unsigned flags,
                                   weft_op_t **op);

/*
 * The same for a word of type `number`, to which the three pointers point. `value` and `expected`
 * are read before the return, and may be NULL if `kind` does not use them. WEFT_NUMBER_FLOAT and
 * WEFT_NUMBER_DOUBLE take only FETCH, SWAP and FETCH_ADD.
 */
WEFT_API weft_status_t weft_atomic_typed(weft_ep_t *ep, int rank, size_t offset, weft_atomic_t kind,
                                         weft_number_t number, const void *value,
                                         const void *expected, void *old, unsigned flags,
                                         weft_op_t **op);

/*
 * This endpoint's earlier puts and atomics to a rank, or to each for WEFT_ALL_RANKS, become visible
 * there before its later ones, in whatever regions. It does not order gets or Longs. It never
 * waits: a later operation that could overtake is held, and goes while this rank is inside Weft.
 */
WEFT_API weft_status_t weft_fence(weft_ep_t *ep, int rank);

/*
 * Serve peers until `test` returns true, or until the aligned *word differs from `old`; or return
 * WEFT_ERR_TIMEOUT. What was put before the change can then be read. `test` runs often, on the
 * calling thread. It must use atomic or volatile loads, and must neither block nor call Weft.
 *
 * A put that arrives as a message ends the wait at once. A direct store wakes nobody, so after
 * spinning they nap, for at most an eighth of the time waited so far, and at most 1 ms.
 *
 * They return WEFT_ERR_PEER_LOST if a peer is lost during the wait, or was lost before and neither
 * a loss callback nor a wait has said so. Without a timeout they also do once no other rank is
 * left.
 */
typedef bool weft_test_fn(void *user);
WEFT_API weft_status_t weft_wait_until(weft_t *w, weft_test_fn *test, void *user, int timeout_ms);
WEFT_API weft_status_t weft_wait_word(weft_t *w, const uint64_t *word, uint64_t old,
                                      int timeout_ms);

WEFT_END_DECLS

#endif
