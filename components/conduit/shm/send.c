/* Writing frames into a ring. */
#include "shm.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#define MAX_QUICK 64                     /* weft_frame_copy makes no call up to this size */
#define QUICK_REACH (3 * (uint64_t)LINE) /* covers such a record, its padding and the next word */
#define MARGIN (OVERHANG + LINE)         /* cleared in advance if free; enough for any record */
#define CLEARED_AT_ONCE 512              /* bytes; many more stores would delay the next send */

OUT_OF_LINE static weft_status_t wake_receiver(const struct outlet *out)
{
    if (must_wake(&out->end.cursor.ring->receiver_flags))
        end_wake(&out->end);
    return WEFT_OK;
}

static inline weft_status_t publish(struct outlet *out, struct record *record, uint64_t header,
                                    uint64_t tag, uint64_t after)
{
    struct cursor *cursor = &out->end.cursor;
    assert(after < out->cleared); /* the receiver will poll the word there, so it must be zero */
    atomic_store_explicit(&record->word, header | tag << WEFT_FRAME_HEADER_BITS,
                          memory_order_release);
    cursor->passed = after;
    return UNLIKELY(is_flagged(&cursor->ring->receiver_flags)) ? wake_receiver(out) : WEFT_OK;
}

/*
 * Reads the receiver's counters, which costs a cache miss. Returns whether the receiver has
 * advanced.
 */
static bool read_counters(struct outlet *out)
{
    const struct ring *ring = out->end.cursor.ring;
    uint64_t before = out->taken;
    out->taken = atomic_load(&ring->taken);
    out->bulk_taken = atomic_load(&ring->bulk_taken);
    return out->taken != before;
}

/* Returns the position up to which the queue's lines are known to be free. */
static uint64_t queue_limit(const struct outlet *out)
{
    return out->taken / LINE * LINE + out->end.cursor.shape.queue;
}

static bool has_room(const struct outlet *out, uint64_t after, size_t bulk)
{
    return after < queue_limit(out) &&
           out->bulk_passed + bulk - out->bulk_taken <= out->end.cursor.shape.bulk;
}

/*
 * Zeroes the record word at `position` and some after it, as far as they are free. Sends then find
 * those lines cached.
 */
static void clear_past(struct outlet *out, uint64_t position)
{
    if (position < out->cleared)
        return;
    const struct cursor *cursor = &out->end.cursor;
    uint64_t to = MIN(position / LINE * LINE + CLEARED_AT_ONCE, queue_limit(out));
    while (out->cleared < to) {
        uint64_t end = MIN(to, (out->cleared | cursor->mask) + 1);
        memset(cursor_record(cursor, out->cleared), 0, end - out->cleared);
        out->cleared = end;
    }
}

static weft_status_t make_room(struct outlet *out, uint64_t after, size_t bulk)
{
    weft_status_t status = out->memory_fd < 0 ? WEFT_OK : outlet_hand_over(out);
    if (!status && !has_room(out, after, bulk)) {
        read_counters(out);
        status = has_room(out, after, bulk) ? WEFT_OK : WEFT_ERR_AGAIN;
    }
    if (!status)
        clear_past(out, after);
    if (status == WEFT_ERR_AGAIN && !out->blocked) {
        out->blocked = true;
        LIST_INSERT_HEAD(&out->end.shm->blocked, out, blocked_node);
    }
    return status;
}

static void copy_parts(uint8_t *to, const void *head, size_t head_size, const void *body,
                       size_t body_size)
{
    if (head_size)
        memcpy(to, head, head_size);
    if (body_size)
        memcpy(to + head_size, body, body_size);
}

static weft_status_t send_inline(struct outlet *out, uint64_t header, const void *head,
                                 size_t head_size, const void *body, size_t body_size)
{
    size_t size = head_size + body_size;
    uint64_t after = cursor_after(&out->end.cursor, size);
    weft_status_t status = make_room(out, after, 0);
    if (status)
        return status;
    struct record *record = cursor_next(&out->end.cursor);
    copy_parts(record->frame, head, head_size, body, body_size);
    return publish(out, record, header, size + 1, after);
}

/*
 * Records the free lines that another frame of this size would take, for an idle poll to prefetch.
 */
static void plan_prefetch(const struct outlet *out, size_t padded)
{
    const struct cursor *cursor = &out->end.cursor;
    size_t vacant = cursor->shape.bulk - (out->bulk_passed - out->bulk_taken);
    size_t size = MIN(padded, MIN(vacant, cursor->shape.bulk - out->offset));
    out->end.shm->prefetch = (struct lines){cursor_bulk(cursor) + out->offset, size / LINE};
}

static weft_status_t send_in_bulk(struct outlet *out, uint64_t header, const void *head,
                                  size_t head_size, const void *body, size_t body_size)
{
    /* A frame is handled in place, so one that would wrap skips to the start. */
    const struct cursor *cursor = &out->end.cursor;
    size_t size = head_size + body_size;
    size_t padded = (size + LINE - 1) / LINE * LINE;
    size_t left = cursor->shape.bulk - out->offset;
    size_t offset = padded > left ? 0 : out->offset;
    size_t used = padded > left ? left + padded : padded;
    uint64_t after = cursor_after(cursor, sizeof(struct extent));
    weft_status_t status = make_room(out, after, used);
    if (status)
        return status;

    copy_parts(cursor_bulk(cursor) + offset, head, head_size, body, body_size);
    out->offset = offset + padded;
    out->bulk_passed += used;
    struct record *record = cursor_next(cursor);
    *(struct extent *)record->frame = (struct extent){offset, size, out->bulk_passed};
    plan_prefetch(out, padded);
    return publish(out, record, header, IN_BULK, after);
}

/* Once the queue is half full, all but small frames go in the bulk, so that a backlog fits. */
static bool goes_inline(struct outlet *out, size_t size)
{
    if (size <= MAX_QUICK || size > MAX_INLINE)
        return size <= MAX_QUICK;
    uint64_t half = out->end.cursor.shape.queue / 2;
    if (out->end.cursor.passed - out->taken >= half)
        read_counters(out);
    return out->end.cursor.passed - out->taken < half;
}

/* Lets small frames take the quick way, until the cleared cells or this lap of the queue end. */
static void prepare_quick_sends(struct outlet *out)
{
    const struct cursor *cursor = &out->end.cursor;
    clear_past(out, cursor->passed + MARGIN);
    out->lap = (uintptr_t)cursor_next(cursor) - (uintptr_t)cursor->passed;
    out->quick_until =
        MIN(out->cleared - MIN(out->cleared, QUICK_REACH), (cursor->passed | cursor->mask) + 1);
}

OUT_OF_LINE static weft_status_t send_slowly(struct outlet *out, uint64_t header, const void *head,
                                             size_t head_size, const void *body, size_t body_size)
{
    weft_status_t status = goes_inline(out, head_size + body_size)
                               ? send_inline(out, header, head, head_size, body, body_size)
                               : send_in_bulk(out, header, head, head_size, body, body_size);
    if (!status) /* only after publishing, so that these stores do not delay the frame */
        prepare_quick_sends(out);
    return status;
}

ALWAYS_INLINE weft_status_t send_quickly(struct outlet *out, uint64_t header, const void *head,
                                         size_t head_size, const void *body, size_t body_size)
{
    const struct cursor *cursor = &out->end.cursor;
    size_t size = head_size + body_size;
    struct record *record = (struct record *)(out->lap + (uintptr_t)cursor->passed);
    uint64_t after = cursor_after(cursor, size);
    if (head_size > MAX_QUICK || body_size > MAX_QUICK)
        __builtin_unreachable(); /* so that no registers are saved for a call of memcpy */
    weft_frame_copy(record->frame, head, head_size);
    weft_frame_copy(record->frame + head_size, body, body_size);
    return publish(out, record, header, size + 1, after);
}

/* The compiler makes a copy of send_quickly for a frame of one cell, which then has few tests. */
ALWAYS_INLINE weft_status_t send_frame(struct outlet *out, uint64_t header, const void *head,
                                       size_t head_size, const void *body, size_t body_size)
{
    size_t size = head_size + body_size;
    if (UNLIKELY(out->end.cursor.passed >= out->quick_until))
        return send_slowly(out, header, head, head_size, body, body_size);
    if (LIKELY(size <= ONE_CELL))
        return send_quickly(out, header, head, head_size, body, body_size);
    return size <= MAX_QUICK ? send_quickly(out, header, head, head_size, body, body_size)
                             : send_slowly(out, header, head, head_size, body, body_size);
}

OUT_OF_LINE static weft_status_t send_with_head(struct outlet *out, uint64_t header,
                                                const void *head, size_t head_size,
                                                const void *body, size_t body_size)
{
    return send_frame(out, header, head, head_size, body, body_size);
}

/* A frame with no head has its own path, which saves no registers: stores limit the send rate. */
weft_status_t outlet_send(void *link, uint64_t header, const void *head, size_t head_size,
                          const void *body, size_t body_size)
{
    return UNLIKELY(head_size) ? send_with_head(link, header, head, head_size, body, body_size)
                               : send_frame(link, header, NULL, 0, body, body_size);
}

bool outlets_set_away(struct shm *shm, int *timeout_ms)
{
    bool first = false;
    struct outlet *out;
    LIST_FOREACH(out, &shm->blocked, blocked_node)
    {
        if (out->memory_fd < 0)
            first |= !atomic_fetch_or(&out->end.cursor.ring->sender_flags, AWAY);
        else
            *timeout_ms = RETRY_MS;
    }
    return first;
}

bool outlets_have_room(struct shm *shm)
{
    bool room = false;
    for (struct outlet *out = LIST_FIRST(&shm->blocked), *next; out; out = next) {
        next = LIST_NEXT(out, blocked_node);
        if (out->memory_fd < 0 && read_counters(out)) {
            LIST_REMOVE(out, blocked_node);
            out->blocked = false;
            room = true;
        }
    }
    return room;
}
