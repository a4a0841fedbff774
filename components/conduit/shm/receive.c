/* Reads frames from the active rings, and prepares them for a sleep. */
#include "shm.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BATCH 64
#define FETCHED_AT_ONCE 16 /* cache lines; more would delay a frame that arrives */
/* FENCE stays set for this many bytes, which cost about one membarrier. */
#define FENCED_BYTES 8192
/*
 * One line in this many bytes of a large frame is fetched before its handler runs, which makes
 * reading it all 7% quicker. Fetching more gains nothing, and delays a handler that reads little.
 */
#define TOUCH_STRIDE 1024
#define ALWAYS_POLLED 4 /* this many idle rings cost less to poll than one wake-up */

/*
 * Sweeps are spaced by polls and not by time, so that rings stay active while the program computes.
 */
#define POLLS_PER_SWEEP 8192

void inlet_activate(struct inlet *in)
{
    if (in->active)
        return;
    in->active = true;
    in->passed_at_sweep = UINT64_MAX;
    TAILQ_INSERT_TAIL(&in->end.shm->active, in, active_node);
}

void inlet_deactivate(struct inlet *in)
{
    if (in->active)
        TAILQ_REMOVE(&in->end.shm->active, in, active_node);
    in->active = false;
}

static inline bool has_frame(const struct cursor *cursor, uint64_t *word)
{
    *word = atomic_load_explicit(&cursor_next(cursor)->word, memory_order_acquire);
    return *word;
}

static inline void release_room(struct inlet *in)
{
    struct ring *ring = in->end.cursor.ring;
    atomic_store_explicit(&ring->taken, in->end.cursor.passed, memory_order_release);
    if (UNLIKELY(is_flagged(&ring->sender_flags)) && must_wake(&ring->sender_flags))
        end_wake(&in->end);
    if (UNLIKELY(in->end.cursor.passed >= in->fenced_until)) {
        ring->receiver_flags = 0;
        in->fenced_until = UINT64_MAX;
    }
}

static void take_from_bulk(struct end *end, uint64_t word)
{
    struct cursor *cursor = &end->cursor;
    weft_conduit_t *conduit = end->shm->conduit;
    struct record *record = cursor_next(cursor);
    const struct extent extent = *(const volatile struct extent *)record->frame;
    if (word >> WEFT_FRAME_HEADER_BITS != IN_BULK || extent.offset % LINE ||
        extent.offset > cursor->shape.bulk || extent.size > cursor->shape.bulk - extent.offset) {
        weft_conduit_lost(conduit, end->rank, "it wrote a frame that lies outside its ring");
        record->word = 0; /* nothing more is read from this ring */
        return;
    }
    cursor->passed = cursor_after(cursor, sizeof extent);
    uint8_t *frame = cursor_bulk(cursor) + extent.offset;
    for (size_t at = 0; at < extent.size; at += TOUCH_STRIDE)
        __builtin_prefetch(frame + at);
    weft_conduit_deliver(conduit, end->rank, word & HEADER_MASK, frame, extent.size);
    atomic_store_explicit(&cursor->ring->bulk_taken, extent.end, memory_order_release);
}

static inline size_t inline_size(uint64_t word)
{
    return (size_t)(word >> WEFT_FRAME_HEADER_BITS) - 1;
}

static inline void take_inline(struct end *end, weft_conduit_t *conduit, struct record *record,
                               uint64_t word)
{
    end->cursor.passed = cursor_after(&end->cursor, inline_size(word));
    weft_conduit_deliver(conduit, end->rank, word & HEADER_MASK, record->frame, inline_size(word));
}

OUT_OF_LINE static void take_large(struct end *end, uint64_t word)
{
    if (inline_size(word) > MAX_INLINE) {
        take_from_bulk(end, word);
        return;
    }
    struct record *record = cursor_next(&end->cursor);
    __builtin_prefetch(record->frame + inline_size(word) - 1);
    take_inline(end, end->shm->conduit, record, word);
}

OUT_OF_LINE static void take_batch(struct inlet *in, uint64_t word)
{
    struct end *end = &in->end;
    weft_conduit_t *conduit = end->shm->conduit;
    /*
     * A frame is often answered, so fetch the line for the answer while the handler runs. For a
     * large frame that is useless: the polling peer takes the line back before the handler ends.
     */
    const struct outlet *out = end->shm->pairs[end->rank].out;
    if (out && inline_size(word) <= ONE_LINE)
        prefetch_for_writing(cursor_next(&out->end.cursor));
    unsigned left = BATCH;
    struct record *record = cursor_next(&end->cursor);
    do {
        if (UNLIKELY(inline_size(word) > ONE_CELL) && inline_size(word) > ONE_LINE)
            take_large(end, word);
        else
            take_inline(end, conduit, record, word);
        record = cursor_next(&end->cursor);
    } while (--left && (word = atomic_load_explicit(&record->word, memory_order_acquire)));
    release_room(in);
}

void inlet_drain(struct inlet *in)
{
    uint64_t word;
    uint64_t limit = in->end.cursor.passed + in->end.cursor.shape.queue;
    while (in->end.cursor.passed < limit && has_frame(&in->end.cursor, &word))
        take_batch(in, word);
}

/* Sets AWAY, and returns whether the sender could miss it unless membarrier is called. */
static bool set_away(struct inlet *in)
{
    const struct cursor *cursor = &in->end.cursor;
    if (!cursor->shape.always_fenced)
        in->fenced_until = cursor->passed + FENCED_BYTES;
    return !atomic_fetch_or(&cursor->ring->receiver_flags, AWAY | FENCE);
}

static bool call_membarrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}

/* Stops polling the rings that have been idle since the last sweep. */
OUT_OF_LINE static void sweep(struct shm *shm)
{
    struct inlet *in;
    bool needs_membarrier = false;
    unsigned idle = 0;
    TAILQ_FOREACH(in, &shm->active, active_node)
    {
        if (in->passed_at_sweep == in->end.cursor.passed && ++idle > ALWAYS_POLLED)
            needs_membarrier |= set_away(in);
    }
    if (needs_membarrier && !call_membarrier())
        return;
    idle = 0;
    for (struct inlet *next = TAILQ_FIRST(&shm->active); (in = next);) {
        next = TAILQ_NEXT(in, active_node);
        uint64_t word;
        if (in->passed_at_sweep == in->end.cursor.passed && ++idle > ALWAYS_POLLED &&
            !has_frame(&in->end.cursor, &word))
            inlet_deactivate(in);
        in->passed_at_sweep = in->end.cursor.passed;
    }
}

OUT_OF_LINE static void clear_away(struct shm *shm)
{
    struct inlet *in;
    TAILQ_FOREACH(in, &shm->active, active_node)
    atomic_fetch_and(&in->end.cursor.ring->receiver_flags, FENCE);
    shm->armed = false;
}

/* A large send spends most of its time on cache misses, so an idle rank prefetches those lines. */
static void prefetch_some(struct lines *lines)
{
    for (unsigned i = 0; i < FETCHED_AT_ONCE && lines->count; i++, lines->count--) {
        prefetch_for_writing(lines->first);
        lines->first += LINE;
    }
}

bool rings_poll(void *user)
{
    struct shm *shm = user;
    if (UNLIKELY(shm->armed))
        clear_away(shm);
    if (UNLIKELY(++shm->polls % POLLS_PER_SWEEP == 0))
        sweep(shm);
    bool worked = false;
    struct inlet *in;
    TAILQ_FOREACH(in, &shm->active, active_node)
    {
        uint64_t word;
        if (has_frame(&in->end.cursor, &word)) {
            take_batch(in, word);
            worked = true;
        }
    }
    if (!worked && UNLIKELY(shm->prefetch.count))
        prefetch_some(&shm->prefetch);
    return worked;
}

weft_status_t rings_arm(void *user, int *timeout_ms)
{
    struct shm *shm = user;
    bool needs_membarrier = outlets_set_away(shm, timeout_ms);
    struct inlet *in;
    TAILQ_FOREACH(in, &shm->active, active_node)
    needs_membarrier |= set_away(in);
    shm->armed = true;
    if (needs_membarrier && !call_membarrier())
        *timeout_ms = RETRY_MS;

    uint64_t word;
    TAILQ_FOREACH(in, &shm->active, active_node)
    {
        if (has_frame(&in->end.cursor, &word))
            return WEFT_ERR_AGAIN;
    }
    return outlets_have_room(shm) ? WEFT_ERR_AGAIN : WEFT_OK;
}
