/* The notes on one track of a board, as track.c and the express path both use them. */
#ifndef FRAMEWORK_COLL_TRACK_H
#define FRAMEWORK_COLL_TRACK_H

#include "framework/coll/board.h"

#include <sys/param.h>

_Static_assert(sizeof(struct note) == LINE, "a note is one line");

/* What tells one team's calls apart: a wire_collective, in a form that stays in registers. */
struct signature {
    uint16_t sequence;
    uint64_t size;
    uint64_t what;
};

static inline uint64_t signature_what(const struct wire_collective *head)
{
    return (uint64_t)head->root << 32 | (uint32_t)head->reduction << 16 | head->call;
}

static inline struct signature signature_of(const struct traffic *traffic)
{
    const struct wire_collective *head = &traffic->collective.head;
    return (struct signature){(uint16_t)head->sequence, head->size, signature_what(head)};
}

static inline void track_changed(struct board *board, struct edge *edge)
{
    if (edge->next_changed)
        return;
    edge->next_changed = board->changed;
    board->changed = edge;
}

static inline void track_read_count(struct edge *edge)
{
    edge->sent_taken = atomic_load_explicit(&edge->out->taken, memory_order_acquire);
}

static inline uint32_t *track_mark(const struct board *board, const struct edge *edge,
                                   uint32_t note)
{
    return &board->marks[edge - board->edges].staged_before[note % NOTES];
}

/* Returns the next note, if it is free. */
static inline struct note *track_claim(const struct board *board, struct edge *edge)
{
    if (UNLIKELY(edge->sent - edge->sent_taken >= NOTES)) {
        track_read_count(edge);
        if (edge->sent - edge->sent_taken == NOTES)
            return NULL;
    }
    *track_mark(board, edge, edge->sent) = edge->staged;
    return &edge->out->notes[edge->sent % NOTES];
}

/*
 * A part lies after the last, or else at the stage's start. Small parts go back there early, so
 * that they stay within a few pages, which stay in the cache.
 */
static inline uint32_t part_start(const struct board *board, uint32_t position, size_t size)
{
    uint32_t offset = position & (board->stage_size - 1);
    size_t end = MIN(PARTS_PER_LAP * roundup(size, LINE), board->stage_size);
    return offset + size <= end ? position : position - offset + board->stage_size;
}

static inline uint32_t part_end(uint32_t start, size_t size)
{
    return start + (uint32_t)roundup(size, LINE);
}

/* The address of a position in a track's stage. */
static inline uint8_t *part_address(const struct board *board, const struct track *track,
                                    uint32_t position)
{
    return board->stages + (size_t)(track - board->tracks) * board->stage_size +
           (position & (board->stage_size - 1));
}

/* Copies a part into the stage and returns the note for it, if both have room. */
static inline struct note *track_stage(const struct board *board, struct edge *edge,
                                       const void *bytes, size_t size)
{
    const uint32_t start = part_start(board, edge->staged, size);
    const uint32_t end = part_end(start, size);
    struct note *note = track_claim(board, edge);
    if (note && end - *track_mark(board, edge, edge->sent_taken) > board->stage_size)
        track_read_count(edge);
    if (!note || end - *track_mark(board, edge, edge->sent_taken) > board->stage_size)
        return NULL;
    memcpy(part_address(board, edge->out, start), bytes, size);
    edge->staged = end;
    note->start = start;
    return note;
}

static inline const struct note *track_front(const struct edge *edge)
{
    return &edge->in->notes[edge->taken % NOTES];
}

/* The part that the front note stands for. It lasts until track_pop. */
static inline const uint8_t *track_unstage(const struct board *board, struct edge *edge,
                                           size_t size)
{
    const uint32_t start = track_front(edge)->start;
    edge->unstaged = part_end(start, size);
    return part_address(board, edge->in, start);
}

static inline void track_publish(struct board *board, struct edge *edge, struct signature signature,
                                 struct note *note, uint64_t left)
{
    note->taken = (uint16_t)edge->taken;
    note->sequence = signature.sequence;
    note->size = signature.size;
    note->what = signature.what;
    note->left = left;
    atomic_store_explicit(&note->serial, ++edge->sent, memory_order_release);
    track_changed(board, edge);
}

static inline bool note_is_for(const struct note *note, struct signature signature)
{
    return note->sequence == signature.sequence && note->size == signature.size &&
           note->what == signature.what;
}

/*
 * Learns from a note how many of this member's notes its sender had taken. Reading the track's own
 * count would delay the sender's next store to it. The note's count may be the older of the two.
 */
static inline void track_hear(struct edge *edge, const struct note *note)
{
    uint32_t out = (uint16_t)(edge->sent - note->taken);
    if (out < edge->sent - edge->sent_taken)
        edge->sent_taken = edge->sent - out;
}

static inline void track_pop(struct board *board, struct edge *edge)
{
    atomic_store_explicit(&edge->in->taken, ++edge->taken, memory_order_release);
    track_changed(board, edge);
}

#endif
