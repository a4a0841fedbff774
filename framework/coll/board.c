/* A board's layout, and the waking of its members. track.c runs the flows. */
#include "framework/coll/board.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A member's stages together are at most this large, until each is down to the least size. */
#define STAGES_SIZE ((uint64_t)8 << 20)
#define MIN_STAGE_SIZE (2U * WEFT_MAX_ELEMENT)

/*
 * The kernel's one copy is slower than either copy through a stage. It pays in an exchange, where
 * each member would make both of those, of blocks that overflow its core's own cache. Elsewhere the
 * sender and the receiver copy side by side, or reduce within the stage, or share a core's cache.
 */
static void choose_offer_sizes(struct board *board, uint64_t wanted, int members)
{
    board->offer_size = wanted ? (size_t)MIN(wanted, SIZE_MAX) : SIZE_MAX;
    board->exchange_offer_size =
        !wanted && members <= sysconf(_SC_NPROCESSORS_ONLN) ? (size_t)512 << 10 : board->offer_size;
}

struct board *board_create(const weft_coll_group_t *island, int team_size,
                           const weft_coll_board_t *wanted)
{
    struct board *board = calloc(1, sizeof *board + (size_t)island->count * sizeof(struct edge));
    struct edge **by_member = calloc((size_t)team_size, sizeof(struct edge *));
    if (!board || !by_member) {
        free(board);
        free(by_member);
        return NULL;
    }
    board->by_member = by_member;
    board->count = island->count;
    board->changed = &board->none;
    choose_offer_sizes(board, wanted->single_copy_size, island->count);
    board->stage_size = MIN_STAGE_SIZE;
    while (2 * (uint64_t)board->stage_size <=
           MIN(wanted->stage_size, STAGES_SIZE / (uint64_t)island->count))
        board->stage_size *= 2;
    for (int i = 0; i < island->count; i++) {
        board->edges[i].member = island->members[i];
        by_member[island->members[i]] = &board->edges[i];
    }
    uint64_t nonce;
    randombytes_buf(&nonce, sizeof nonce);
    board->nonce = nonce | 1;
    return board;
}

void board_destroy(struct board *board)
{
    if (!board)
        return;
    island_memory_fini(&board->memory);
    free(board->bounce);
    free(board->by_member);
    free(board);
}

/*
 * First come the members' words for sleep, then their marks, the tracks, and last the stages. Only
 * the pages that are used take memory.
 */
static uint64_t count_tracks(const struct board *board)
{
    return (uint64_t)board->count * (uint64_t)(board->count - 1);
}

static uint64_t marks_start(const struct board *board, int member)
{
    return (uint64_t)board->count * APART +
           (uint64_t)member *
               roundup((uint64_t)board->count * sizeof(struct marks), (uint64_t)APART);
}

static uint64_t tracks_start(const struct board *board)
{
    return marks_start(board, board->count);
}

static uint64_t stages_start(const struct board *board)
{
    return roundup(tracks_start(board) + count_tracks(board) * sizeof(struct track),
                   (uint64_t)getpagesize());
}

size_t board_size(const struct board *board)
{
    uint64_t size = stages_start(board) + count_tracks(board) * board->stage_size;
    return size <= PTRDIFF_MAX / 4 ? (size_t)size : 0;
}

static size_t track_index(const struct board *board, int sender, int receiver)
{
    return (size_t)receiver * (size_t)(board->count - 1) + (size_t)(sender - (sender > receiver));
}

void board_open(struct board *board, int self)
{
    uint8_t *base = board->memory.base;
    struct track *tracks = board->tracks = (struct track *)(base + tracks_start(board));
    board->marks = (struct marks *)(base + marks_start(board, self));
    board->stages = base + stages_start(board);
    for (int other = 0; other < board->count; other++) {
        struct edge *edge = &board->edges[other];
        edge->asleep = (_Atomic uint32_t *)(base + (size_t)other * APART);
        if (other == self)
            continue;
        edge->out = &tracks[track_index(board, self, other)];
        edge->in = &tracks[track_index(board, other, self)];
    }
    board->asleep = board->edges[self].asleep;
}

void board_wake(const struct edge *edge, struct team *team)
{
    struct peer *peer;
    int rank = members_rank(&team->members, edge->member);
    /* Without memory for a peer, the sleeper wakes by the timer that looks for stalls. */
    if (atomic_exchange(edge->asleep, 0) && peer_get(team->teams->worker, rank, &peer) == WEFT_OK)
        outbox_signal(peer, WIRE_PING, NULL, 0);
    /* The member that comes last never waits, so nothing else would show that it was in Weft. */
    record_note_activity(endpoint_job(team->ep)->w->record);
}

void board_doze(struct board *board)
{
    board->dozing = true;
    atomic_store_explicit(board->asleep, 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}
