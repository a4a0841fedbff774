/*
 * The public calls that reach a peer's memory. Each has a fast path for mapped memory, which makes
 * every check of the slow one, and leaves to it all that is rare. In a threaded context the same
 * path is tried a second time, with the lock.
 */
#include "framework/conduit/rma/atomic.h"
#include "framework/conduit/rma/order.h"

/* These flags change nothing about a copy. */
#define PLAIN_FLAGS (WEFT_IMPLICIT | WEFT_MORE | WEFT_REUSE | WEFT_LAZY)

static weft_status_t run(weft_ep_t *ep, int rank, struct access *access, weft_op_t **handle)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if (access->size && !access->local)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the local memory is NULL");
    /* Without a mapping no retry could ever succeed, so every transport refuses this alike. */
    if ((access->flags & (WEFT_TRY | WEFT_IMPLICIT)) == WEFT_TRY && !handle)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_TRY needs a handle or WEFT_IMPLICIT, as a "
                                            "transfer may have to wait for its peer");
    LOOP_LOCKED(endpoint_loop(ep));
    loop_attend(endpoint_loop(ep));
    if (access->type == WIRE_PUT && !access->shape && !handle &&
        order_put_quickly(ep, rank, access))
        return op_serve(ep, WEFT_OK);
    weft_status_t status = op_check_flags(access->flags, PLAIN_FLAGS | WEFT_TRY, handle);
    return status ? status : order_run(ep, rank, access, handle);
}

/* Whether a call without a handle can reach the bytes through a mapping, and needs nothing else. */
static inline bool is_mapped(weft_ep_t *ep, int rank, size_t offset, size_t size, unsigned flags,
                             struct channel **channel, uint8_t **remote)
{
    return !(flags & ~PLAIN_FLAGS) && (*channel = ep->channels[(unsigned)rank]) &&
           gate_reach(&(*channel)->gate, offset, size, remote);
}

static inline bool is_direct(const weft_ep_t *ep, int rank)
{
    return ep && (unsigned)rank < ep->direct_ranks;
}

/* Takes the lock for a second try at a fast path, if that could succeed. */
static inline bool enter(const weft_ep_t *ep, int rank)
{
    return ep && (unsigned)rank < ep->locked_ranks && loop_enter(endpoint_loop(ep));
}

/* Releases that lock, and returns `done`. */
static inline bool leave(const weft_ep_t *ep, bool done)
{
    loop_leave(endpoint_loop(ep));
    return done;
}

ALWAYS_INLINE bool put_mapped(weft_ep_t *ep, int rank, size_t offset, const void *src, size_t size,
                              unsigned flags, weft_op_t *const *op)
{
    struct channel *channel;
    uint8_t *remote;
    if (UNLIKELY(!is_mapped(ep, rank, offset, size, flags, &channel, &remote) || !src || op ||
                 !op_may_copy(&ep->operations, size)))
        return false;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_PUT, size);
    before_store();
    access_copy(remote, src, size);
    after_store(flags);
    return true;
}

OUT_OF_LINE static weft_status_t put_slowly(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                            size_t size, unsigned flags, weft_op_t **op)
{
    struct access access = {WIRE_PUT, flags, .offset = offset, .local = (void *)src, .size = size};
    return run(ep, rank, &access, op);
}

OUT_OF_LINE static weft_status_t put_locked(weft_ep_t *ep, int rank, size_t offset, const void *src,
                                            size_t size, unsigned flags, weft_op_t **op)
{
    if (enter(ep, rank) && leave(ep, put_mapped(ep, rank, offset, src, size, flags, op)))
        return WEFT_OK;
    return put_slowly(ep, rank, offset, src, size, flags, op);
}

weft_status_t weft_put(weft_ep_t *ep, int rank, size_t offset, const void *src, size_t size,
                       unsigned flags, weft_op_t **op)
{
    if (LIKELY(is_direct(ep, rank) && put_mapped(ep, rank, offset, src, size, flags, op)))
        return WEFT_OK;
    return put_locked(ep, rank, offset, src, size, flags, op);
}

ALWAYS_INLINE bool get_mapped(weft_ep_t *ep, int rank, size_t offset, void *dst, size_t size,
                              unsigned flags, weft_op_t *const *op)
{
    struct channel *channel;
    uint8_t *remote;
    if (UNLIKELY(!is_mapped(ep, rank, offset, size, flags, &channel, &remote) || !dst || op ||
                 !op_may_copy(&ep->operations, size)))
        return false;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_GET, size);
    access_copy(dst, remote, size);
    after_load();
    return true;
}

OUT_OF_LINE static weft_status_t get_slowly(weft_ep_t *ep, int rank, size_t offset, void *dst,
                                            size_t size, unsigned flags, weft_op_t **op)
{
    if (enter(ep, rank) && leave(ep, get_mapped(ep, rank, offset, dst, size, flags, op)))
        return WEFT_OK;
    struct access access = {WIRE_GET, flags, .offset = offset, .size = size};
    access.local = dst;
    return run(ep, rank, &access, op);
}

weft_status_t weft_get(weft_ep_t *ep, int rank, size_t offset, void *dst, size_t size,
                       unsigned flags, weft_op_t **op)
{
    if (LIKELY(is_direct(ep, rank) && get_mapped(ep, rank, offset, dst, size, flags, op)))
        return WEFT_OK;
    return get_slowly(ep, rank, offset, dst, size, flags, op);
}

static weft_status_t run_strided(weft_ep_t *ep, int rank, struct access access, size_t block,
                                 const weft_stride_t *strides, unsigned dimensions, weft_op_t **op)
{
    struct shape shape;
    enum side destination = access.type == WIRE_PUT ? SIDE_REMOTE : SIDE_LOCAL;
    weft_status_t status = shape_init(&shape, block, strides, dimensions, destination);
    if (status)
        return status;
    access.size = shape.size;
    access.shape = shape.dimensions ? &shape : NULL;
    return run(ep, rank, &access, op);
}

weft_status_t weft_put_strided(weft_ep_t *ep, int rank, size_t offset, const void *src,
                               size_t block, const weft_stride_t *strides, unsigned dimensions,
                               unsigned flags, weft_op_t **op)
{
    const struct access access = {WIRE_PUT, flags, .offset = offset, .local = (void *)src};
    return run_strided(ep, rank, access, block, strides, dimensions, op);
}

weft_status_t weft_get_strided(weft_ep_t *ep, int rank, size_t offset, void *dst, size_t block,
                               const weft_stride_t *strides, unsigned dimensions, unsigned flags,
                               weft_op_t **op)
{
    const struct access access = {WIRE_GET, flags, .offset = offset, .local = dst};
    return run_strided(ep, rank, access, block, strides, dimensions, op);
}

OUT_OF_LINE static weft_status_t signal_slowly(weft_ep_t *ep, int rank, size_t offset,
                                               const void *src, size_t size, size_t signal_offset,
                                               weft_signal_t kind, uint64_t value, unsigned flags,
                                               weft_op_t **op)
{
    if ((unsigned)kind > WEFT_SIGNAL_ADD)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there is no kind of signal %d", (int)kind);
    struct access access = {
        WIRE_ATOMIC,
        flags,
        .is_signal = true,
        .offset = offset,
        .local = (void *)src,
        .size = size,
        .atomic = {.offset = signal_offset,
                   .kind = kind == WEFT_SIGNAL_ADD ? WEFT_ATOMIC_FETCH_ADD : WEFT_ATOMIC_SWAP,
                   .number = WEFT_NUMBER_UINT64,
                   .value = value},
    };
    return run(ep, rank, &access, op);
}

weft_status_t weft_put_signal(weft_ep_t *ep, int rank, size_t offset, const void *src, size_t size,
                              size_t signal_offset, weft_signal_t kind, uint64_t value,
                              unsigned flags, weft_op_t **op)
{
    struct channel *channel;
    uint8_t *remote;
    uint8_t *word;
    if (UNLIKELY(!is_direct(ep, rank) ||
                 !is_mapped(ep, rank, offset, size, flags, &channel, &remote) ||
                 !gate_reach(&channel->gate, signal_offset, sizeof value, &word) ||
                 !atomic_is_aligned(word, sizeof value) || (unsigned)kind > WEFT_SIGNAL_ADD ||
                 !src || op || !op_may_copy(&ep->operations, size)))
        return signal_slowly(ep, rank, offset, src, size, signal_offset, kind, value, flags, op);
    count_traffic(channel->stats.requests_sent, WEFT_KIND_PUT, size);
    before_store();
    access_copy(remote, src, size);
    if (kind == WEFT_SIGNAL_ADD)
        __atomic_fetch_add((uint64_t *)word, value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint64_t *)word, value, __ATOMIC_RELEASE);
    after_store(flags);
    return WEFT_OK;
}

/* The word, if an atomic without a handle can change it through a mapping. That counts it too. */
static inline bool take_mapped_word(weft_ep_t *ep, int rank, size_t offset, size_t width,
                                    unsigned flags, uint8_t **word)
{
    struct channel *channel;
    if (!is_mapped(ep, rank, offset, width, flags, &channel, word) ||
        !atomic_is_aligned(*word, width) || !op_may_copy(&ep->operations, 0))
        return false;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_ATOMIC, width);
    return true;
}

static inline bool take_word(weft_ep_t *ep, int rank, size_t offset, size_t width, unsigned flags,
                             uint8_t **word)
{
    return is_direct(ep, rank) && take_mapped_word(ep, rank, offset, width, flags, word);
}

OUT_OF_LINE static weft_status_t atomic_slowly(weft_ep_t *ep, int rank, size_t offset,
                                               weft_atomic_t kind, weft_number_t number,
                                               const void *value, const void *expected, void *old,
                                               unsigned flags, weft_op_t **op)
{
    if (!atomic_find(kind, WEFT_NUMBER_UINT64))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "there is no atomic operation %d", (int)kind);
    if (!atomic_find(kind, number))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "number type %d does not have the atomic operation %d",
                         (int)number, (int)kind);
    if ((!value && kind != WEFT_ATOMIC_FETCH) || (!expected && kind == WEFT_ATOMIC_COMPARE_SWAP))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer to the %s is NULL",
                         value ? "expected value" : "value");
    if (!op && enter(ep, rank)) {
        uint8_t *word;
        bool done = take_mapped_word(ep, rank, offset, number_width(number), flags, &word);
        if (done)
            atomic_find(kind, number)(word, value, expected, old);
        if (leave(ep, done))
            return WEFT_OK;
    }
    struct access access = {
        WIRE_ATOMIC,
        flags,
        .atomic = {.offset = offset, .kind = (uint16_t)kind, .number = (uint16_t)number},
        .result = old,
    };
    if (kind != WEFT_ATOMIC_FETCH)
        memcpy(&access.atomic.value, value, number_width(number));
    if (kind == WEFT_ATOMIC_COMPARE_SWAP)
        memcpy(&access.atomic.expected, expected, number_width(number));
    return run(ep, rank, &access, op);
}

/* Floating point has few operations, and is kept out of the way of the integers. */
OUT_OF_LINE static weft_status_t atomic_real(weft_ep_t *ep, int rank, size_t offset,
                                             weft_atomic_t kind, weft_number_t number,
                                             const void *value, const void *expected, void *old,
                                             unsigned flags)
{
    atomic_fn *apply = atomic_find(kind, number);
    uint8_t *word;
    if (apply && take_word(ep, rank, offset, number_width(number), flags, &word))
        return apply(word, value, expected, old);
    return atomic_slowly(ep, rank, offset, kind, number, value, expected, old, flags, NULL);
}

/*
 * The last four arguments arrive on the stack. `volatile` leaves them there until they are used,
 * where gcc would spend a dozen instructions to free registers for them.
 */
weft_status_t weft_atomic_typed(weft_ep_t *ep, int rank, size_t offset, weft_atomic_t kind,
                                weft_number_t number, const void *value,
                                const void *volatile expected, void *volatile old,
                                volatile unsigned flags, weft_op_t **volatile op)
{
    uint8_t *word;
    if (LIKELY(!op && (unsigned)kind < ATOMICS && (LIKELY(value) || kind == WEFT_ATOMIC_FETCH) &&
               (kind != WEFT_ATOMIC_COMPARE_SWAP || expected))) {
        /* The branches have constant widths. Integers have every kind of operation. */
        if (LIKELY((unsigned)number <= WEFT_NUMBER_UINT32)) {
            if (LIKELY(take_word(ep, rank, offset, sizeof(uint32_t), flags, &word)))
                return atomic_table[ATOMIC_ENTRY(kind, number)](word, value, expected, old);
        } else if (LIKELY((unsigned)number <= WEFT_NUMBER_UINT64)) {
            if (LIKELY(take_word(ep, rank, offset, sizeof(uint64_t), flags, &word)))
                return atomic_table[ATOMIC_ENTRY(kind, number)](word, value, expected, old);
        } else {
            return atomic_real(ep, rank, offset, kind, number, value, expected, old, flags);
        }
    }
    return atomic_slowly(ep, rank, offset, kind, number, value, expected, old, flags, op);
}

weft_status_t weft_atomic(weft_ep_t *ep, int rank, size_t offset, weft_atomic_t kind,
                          uint64_t value, uint64_t expected, uint64_t *old, unsigned flags,
                          weft_op_t **op)
{
    uint8_t *word;
    if (LIKELY((unsigned)kind < ATOMICS && !op &&
               take_word(ep, rank, offset, sizeof value, flags, &word)))
        return atomic_table[ATOMIC_ENTRY(kind, WEFT_NUMBER_UINT64)](word, &value, &expected, old);
    return atomic_slowly(ep, rank, offset, kind, WEFT_NUMBER_UINT64, &value, &expected, old, flags,
                         op);
}
