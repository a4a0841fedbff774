/*
 * A board is shared memory through which an island's members run their flows. Each sender and
 * receiver have a track of their own, so no cache line has two writers, and a small flow costs the
 * transfer of one line. A larger flow is copied through the track's stage, in parts. A still larger
 * one is offered: the receiver reads it from the sender's own buffer, by process_vm_readv.
 *
 * Nothing on a board wakes anybody. A member that is about to sleep says so there, and whoever then
 * changes one of its tracks sends it a message.
 */
#ifndef FRAMEWORK_COLL_BOARD_H
#define FRAMEWORK_COLL_BOARD_H

#include "framework/coll/flow.h"
#include "framework/conduit/link/island.h"

#include <stdatomic.h>

#define LINE ((size_t)64)
#define APART 128 /* some processors fetch lines in pairs */
#define NOTES 16
#define NOTE_BYTES 32U
#define PARTS_PER_LAP 8

/* The express path takes messages up to this size. Any stage holds one as a single part. */
#define EXPRESS_SIZE 4096U

/* One part of a flow. It is valid once `serial` counts it. */
struct note {
    _Alignas(LINE) _Atomic uint32_t serial;
    uint16_t taken;    /* the low bits of the sender's count on the opposite track */
    uint16_t sequence; /* this and the next two are its call's signature: see track.h */
    uint64_t size;
    uint64_t what;
    uint64_t left; /* the flow's bytes from this part on, and NOTE_OFFERS */
    union {
        uint8_t bytes[NOTE_BYTES];
        uint32_t start; /* of a part in the stage */
        struct offer {
            uint64_t address;
            uint64_t nonce_address;
            uint64_t nonce;
            int64_t pid;
        } offer;
    };
};

#define NOTE_OFFERS (UINT64_C(1) << 63)

struct track {
    struct note notes[NOTES];
    /* The receiver writes these. All the counts wrap. */
    _Alignas(APART) _Atomic uint32_t taken;
    _Atomic uint64_t refused; /* the bytes of an offer that could not be read */
};

/* This member's dealings with one other. Every member has one, so it is kept small. */
struct edge {
    struct track *out;
    struct track *in;
    _Atomic uint32_t *asleep; /* the other's */
    int member;

    uint32_t sent;
    uint32_t sent_taken; /* as last heard */
    uint32_t taken;
    /* Positions in the stages count their bytes, with those that are skipped, and wrap. */
    uint32_t staged;
    uint32_t unstaged;
    bool refuses_offers;
    struct edge *next_changed; /* NULL unless it is in the board's `changed` */
};

/* An edge's `staged` before each note that is out. Only their sender reads and writes these. */
struct marks {
    uint32_t staged_before[NOTES];
};

struct board {
    struct island_memory memory;
    struct track *tracks;
    struct marks *marks; /* one for each edge; in `memory`, where unused ones cost nothing */
    uint8_t *stages;     /* one for each track */
    uint32_t stage_size; /* a power of two */
    /* From these sizes a flow is offered: in an allgather or an all-to-all, and in other calls. */
    size_t exchange_offer_size;
    size_t offer_size;
    _Atomic uint32_t *asleep;
    bool dozing;          /* `asleep` may be set */
    struct edge *changed; /* the edges whose members may have to be woken, and then `none` */
    struct edge none;
    uint8_t *bounce; /* for reducing what is offered */

    /* A receiver reads this after the data. It so learns that it has read the right process, and
     * that the offer still stood. */
    volatile uint64_t nonce;

    /* What the last blocked receive waits for: this word to differ from `watched_value`. */
    const _Atomic uint32_t *watched;
    uint32_t watched_value;

    struct edge **by_member; /* NULL for those of other islands */
    int count;
    struct edge edges[]; /* by place in the island */
};

/* Makes a board that has no memory yet, for an island of a team. NULL for lack of memory. */
struct board *board_create(const weft_coll_group_t *island, int team_size,
                           const weft_coll_board_t *wanted);
void board_destroy(struct board *board); /* accepts NULL */

/* The size that `memory` must have, or 0 if that does not fit. Then board_open readies it. */
size_t board_size(const struct board *board);
void board_open(struct board *board, int self);

enum flow_result board_send(struct board *board, struct edge *edge, struct traffic *traffic,
                            struct outflow *flow);
enum flow_result board_receive(struct board *board, struct edge *edge, struct traffic *traffic,
                               struct inflow *flow);

/* Whether the receiver has taken anything since board_send was last blocked. */
static inline bool board_has_room(const struct edge *edge)
{
    return atomic_load_explicit(&edge->out->taken, memory_order_relaxed) != edge->sent_taken;
}

/* Whether something has come since board_receive was last blocked. */
static inline bool board_has_news(const struct board *board)
{
    return atomic_load_explicit(board->watched, memory_order_relaxed) != board->watched_value;
}

void board_wake(const struct edge *edge, struct team *team);

/*
 * Wakes the members that sleep, and whose tracks have changed. Call it before waiting or leaving.
 * Its fence pairs with board_doze's: either the sleeper sees the change, or this sees it sleep.
 */
static inline void board_ring(struct board *board, struct team *team)
{
    const struct edge *end = &board->none;
    if (board->changed == end)
        return;
    atomic_thread_fence(memory_order_seq_cst);
    for (struct edge *edge; (edge = board->changed) != end; edge->next_changed = NULL) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): track_changed lists an edge once
        board->changed = edge->next_changed;
        if (UNLIKELY(atomic_load_explicit(edge->asleep, memory_order_relaxed)))
            board_wake(edge, team);
    }
}

/* Says that this member will sleep. It must then look again for what it waits for. */
void board_doze(struct board *board);

static inline void board_rouse(struct board *board)
{
    if (board->dozing)
        atomic_store_explicit(board->asleep, 0, memory_order_relaxed);
    board->dozing = false;
}

/* Looks on every track for a note of another call at this one's place. */
bool board_find_mismatch(const struct board *board, struct traffic *traffic);

/* Takes back every offer, for good, as a failed collective's buffers are the program's again. */
static inline void board_withdraw(struct board *board)
{
    board->nonce = 0;
    atomic_thread_fence(memory_order_seq_cst);
}

#endif
