/* The flows on one track of a board. */
#include "framework/coll/track.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

/* The receiver copies one part out of the stage while the sender copies the next in. */
#define STAGE_PART ((size_t)32 << 10)

/* One read of an offer. What must be reduced goes through a buffer that stays in the cache. */
#define READ_SIZE ((size_t)1 << 20)
#define BOUNCE_SIZE ((size_t)128 << 10)

static inline size_t staged_part(const struct board *board, const struct traffic *traffic,
                                 size_t left)
{
    return flow_part(traffic, left, MIN(STAGE_PART, board->stage_size / 2));
}

/*
 * A flow starts an empty stage afresh, so that all the stages together may stay in the cache. Those
 * of two members do anyway, and are quicker without this.
 */
static void rewind_stage(const struct board *board, struct edge *edge)
{
    track_read_count(edge);
    if (edge->sent_taken == edge->sent)
        edge->staged += -edge->staged & (board->stage_size - 1);
}

static enum flow_result send_staged(struct board *board, struct edge *edge, struct traffic *traffic,
                                    struct outflow *flow)
{
    if (board->count > 2 && flow->state == OUTFLOW_UNBEGUN && flow->left > EXPRESS_SIZE)
        rewind_stage(board, edge);
    while (flow->left > NOTE_BYTES) {
        size_t size = staged_part(board, traffic, flow->left);
        struct note *note = traffic->budget > 0 ? track_stage(board, edge, flow->at, size) : NULL;
        if (!note)
            return FLOW_BLOCKED;
        track_publish(board, edge, signature_of(traffic), note, flow->left);
        flow->state = OUTFLOW_STREAMING;
        outflow_advance(traffic, flow, size);
        /* A receiver that sleeps should not have to wait until the stage is full. */
        if (flow->left)
            board_ring(board, traffic->collective.team);
    }
    return FLOW_DONE;
}

static bool should_offer(const struct board *board, const struct edge *edge,
                         const struct traffic *traffic, const struct outflow *flow)
{
    const enum wire_call call = traffic->collective.head.call;
    bool is_exchange = call == CALL_ALLGATHER || call == CALL_ALLGATHERV || call == CALL_ALLTOALL ||
                       call == CALL_ALLTOALLV;
    return flow->state == OUTFLOW_UNBEGUN && !edge->refuses_offers &&
           flow->left >= (is_exchange ? board->exchange_offer_size : board->offer_size);
}

OUT_OF_LINE static enum flow_result send_large(struct board *board, struct edge *edge,
                                               struct traffic *traffic, struct outflow *flow)
{
    if (should_offer(board, edge, traffic, flow)) {
        struct note *note = track_claim(board, edge);
        if (!note)
            return FLOW_BLOCKED;
        note->offer =
            (struct offer){(uintptr_t)flow->at, (uintptr_t)&board->nonce, board->nonce, getpid()};
        track_publish(board, edge, signature_of(traffic), note, flow->left | NOTE_OFFERS);
        board_ring(board, traffic->collective.team);
        flow->state = OUTFLOW_AWAITING;
        return FLOW_BLOCKED;
    }
    if (flow->state == OUTFLOW_AWAITING) {
        track_read_count(edge);
        if (edge->sent_taken != edge->sent)
            return FLOW_BLOCKED;
        size_t refused = (size_t)atomic_load_explicit(&edge->out->refused, memory_order_relaxed);
        assert(refused <= flow->left);
        edge->refuses_offers = refused > 0;
        flow->at += flow->left - refused;
        flow->left = refused;
        flow->state = OUTFLOW_STREAMING;
    }
    return send_staged(board, edge, traffic, flow);
}

enum flow_result board_send(struct board *board, struct edge *edge, struct traffic *traffic,
                            struct outflow *flow)
{
    if (flow->left > NOTE_BYTES) {
        enum flow_result result = send_large(board, edge, traffic, flow);
        if (result != FLOW_DONE || !flow->left)
            return result;
    }
    struct note *note = track_claim(board, edge);
    if (!note)
        return FLOW_BLOCKED;
    flow_copy(note->bytes, flow->at, flow->left);
    track_publish(board, edge, signature_of(traffic), note, flow->left);
    return FLOW_DONE;
}

/*
 * Judges a note that is not what this member expects. One for a later call shows that its sender
 * ended this one without sending; that mismatch is found by a member that can name both calls.
 */
OUT_OF_LINE static enum flow_result judge(const struct edge *edge, const struct note *note,
                                          struct traffic *traffic)
{
    const struct wire_collective *own = &traffic->collective.head;
    int16_t ahead = (int16_t)(uint16_t)(note->sequence - own->sequence);
    if (ahead > 0)
        return FLOW_BLOCKED;
    const struct wire_collective theirs = {.key = own->key,
                                           .sequence = own->sequence + (uint64_t)(int64_t)ahead,
                                           .size = note->size,
                                           .call = (uint16_t)note->what,
                                           .reduction = (uint16_t)(note->what >> 16),
                                           .root = (uint32_t)(note->what >> 32)};
    return flow_mismatch(traffic, edge->member, &theirs);
}

bool board_find_mismatch(const struct board *board, struct traffic *traffic)
{
    for (const struct edge *edge = board->edges; edge < board->edges + board->count; edge++) {
        const struct note *note = edge->in ? track_front(edge) : NULL;
        if (note && atomic_load_explicit(&note->serial, memory_order_acquire) == edge->taken + 1 &&
            !note_is_for(note, signature_of(traffic)) &&
            judge(edge, note, traffic) == FLOW_MISMATCH)
            return true;
    }
    return false;
}

/* Returns false if the kernel refuses, as Yama may have it do, or if the offer no longer stands. */
static bool read_part(struct board *board, const struct offer *offer, struct traffic *traffic,
                      struct inflow *flow)
{
    if (flow->blend && !board->bounce && !(board->bounce = malloc(BOUNCE_SIZE)))
        return false;
    size_t size = flow_part(traffic, inflow_left(flow), flow->blend ? BOUNCE_SIZE : READ_SIZE);
    uint8_t *bytes = flow->blend ? board->bounce : flow->to + flow->done;
    uint64_t nonce = 0;
    const struct iovec local[] = {{bytes, size}, {&nonce, sizeof nonce}};
    const struct iovec remote[] = {{(void *)(uintptr_t)(offer->address + flow->done), size},
                                   {(void *)(uintptr_t)offer->nonce_address, sizeof nonce}};
    if (process_vm_readv((pid_t)offer->pid, local, 2, remote, 2, 0) < 0 || nonce != offer->nonce)
        return false;
    inflow_take(traffic, flow, bytes, size);
    return true;
}

/* Returns false if the budget ran out. What cannot be read is left for the sender to stage. */
OUT_OF_LINE static bool read_offer(struct board *board, struct edge *edge, const struct note *note,
                                   struct traffic *traffic, struct inflow *flow)
{
    while (inflow_left(flow)) {
        if (traffic->budget <= 0)
            return false;
        if (!read_part(board, &note->offer, traffic, flow)) {
            atomic_store_explicit(&edge->in->refused, inflow_left(flow), memory_order_relaxed);
            break;
        }
    }
    return true;
}

OUT_OF_LINE static bool read_stage(const struct board *board, struct edge *edge,
                                   struct traffic *traffic, struct inflow *flow)
{
    if (traffic->budget <= 0)
        return false;
    size_t size = staged_part(board, traffic, inflow_left(flow));
    inflow_take(traffic, flow, track_unstage(board, edge, size), size);
    return true;
}

enum flow_result board_receive(struct board *board, struct edge *edge, struct traffic *traffic,
                               struct inflow *flow)
{
    for (;;) {
        const struct note *note = track_front(edge);
        board->watched = &note->serial;
        board->watched_value = atomic_load_explicit(&note->serial, memory_order_acquire);
        if (board->watched_value != edge->taken + 1)
            return FLOW_BLOCKED;
        bool offers = note->left == (flow->size | NOTE_OFFERS);
        if (UNLIKELY(!note_is_for(note, signature_of(traffic)) ||
                     (!offers && note->left != inflow_left(flow))))
            return judge(edge, note, traffic);
        if (LIKELY(note->left <= sizeof note->bytes))
            inflow_take(traffic, flow, note->bytes, inflow_left(flow));
        else if (offers ? !read_offer(board, edge, note, traffic, flow)
                        : !read_stage(board, edge, traffic, flow))
            return FLOW_BLOCKED;
        track_pop(board, edge);
        if (!inflow_left(flow))
            return FLOW_DONE;
    }
}
