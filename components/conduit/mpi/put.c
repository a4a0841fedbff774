/*
 * Large puts. The origin copies each piece to a stage and sends it from there, after a notice that
 * says where it belongs. Notices and pieces each keep their order, so the target's nth receive gets
 * the nth piece. The target tells how many it has stored, which completes them.
 */
#include "state.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The stages fill one huge page, as whoever reads them for MPI must first pin every page. */
#define STAGES 8
#define STAGES_SIZE (STAGES * MAX_PIECE)
#define NO_STAGE (-1)

/* The body of NOTICE_PUT, little-endian. That of the others is a count of 32 bits. */
struct place {
    uint64_t window;
    uint64_t offset;
    uint64_t size;
};

struct piece {
    STAILQ_ENTRY(piece) link;
    MPI_Request request;
    struct window *window; /* of an incoming one */

    /* Of an outgoing one. */
    weft_transfer_t *transfer;
    int stage;
    char bytes[]; /* if it has NO_STAGE */
};

static void watch(struct peer *peer)
{
    if (peer->is_putting)
        return;
    peer->is_putting = true;
    peer->next_putting = peer->mpi->putting;
    peer->mpi->putting = peer;
}

/* After a failure, pieces no longer match their notices. So nothing more may be stored or ended. */
static void lose(struct peer *peer)
{
    if (peer->gone)
        return;
    peer->gone = true;
    peer->unsaid++;
    watch(peer);
    weft_conduit_lost(peer->mpi->conduit, peer->rank, weft_last_error());
}

static void make_stages(struct mpi *mpi)
{
    if (!(mpi->stages = aligned_alloc(STAGES_SIZE, STAGES_SIZE)))
        return;
    madvise(mpi->stages, STAGES_SIZE, MADV_HUGEPAGE);
    mpi->free_stages = (1U << STAGES) - 1;
}

/*
 * A peer may take a stage while it holds fewer than are free. It may always have one piece, so that
 * no number of stopped peers holds up the rest.
 */
static weft_status_t make_outgoing(struct peer *peer, size_t size, struct piece **piece)
{
    struct mpi *mpi = peer->mpi;
    if (!mpi->stages)
        make_stages(mpi);
    bool staged = peer->stages < __builtin_popcount(mpi->free_stages);
    if (!frames_have_room(peer) || (!staged && !STAILQ_EMPTY(&peer->outgoing)))
        return WEFT_ERR_AGAIN;
    if (!(*piece = malloc(sizeof **piece + (staged ? 0 : size))))
        return WEFT_FAIL_MEMORY("a piece of a put");
    (*piece)->stage = staged ? __builtin_ctz(mpi->free_stages) : NO_STAGE;
    mpi->free_stages &= mpi->free_stages - staged;
    peer->stages += staged;
    return WEFT_OK;
}

static void free_outgoing(struct peer *peer, struct piece *piece)
{
    if (piece->stage != NO_STAGE) {
        peer->mpi->free_stages |= 1U << piece->stage;
        peer->stages--;
    }
    free(piece);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot see that a later poll tests these */
weft_status_t put_begin(void *link, const void *key, uint64_t offset, const void *src, size_t size,
                        weft_transfer_t *transfer)
{
    struct peer *peer = link;
    struct mpi *mpi = peer->mpi;
    struct piece *piece = NULL;
    weft_status_t status = make_outgoing(peer, size, &piece);
    if (!piece)
        return status;
    char *copy =
        piece->stage == NO_STAGE ? piece->bytes : mpi->stages + (size_t)piece->stage * MAX_PIECE;
    memcpy(copy, src, size);
    struct place place = {.offset = htole64(offset), .size = htole64(size)};
    memcpy(&place.window, key, sizeof place.window);
    status = frame_send(peer, NOTICE_PUT, &place, sizeof place, NULL, 0);
    int error = status ? MPI_SUCCESS
                       : MPI_Isend(copy, (int)size, MPI_BYTE, peer->rank, mpi->piece_tag, mpi->comm,
                                   &piece->request);
    if (status || error) {
        free_outgoing(peer, piece);
        return status ? status : world_fail("an MPI send", error);
    }
    piece->transfer = transfer;
    STAILQ_INSERT_TAIL(&peer->outgoing, piece, link);
    watch(peer);
    return WEFT_OK;
}

/* Takes the oldest piece from a queue if MPI has finished with it. */
static struct piece *take_finished(struct peer *peer, struct pieces *queue)
{
    struct piece *piece = peer->mpi->comm != MPI_COMM_NULL ? STAILQ_FIRST(queue) : NULL;
    int done = 0;
    int error = piece ? MPI_Test(&piece->request, &done, MPI_STATUS_IGNORE) : MPI_SUCCESS;
    if (error) {
        world_fail("a put by MPI", error);
        lose(peer);
    }
    if (error || !done)
        return NULL;
    STAILQ_REMOVE_HEAD(queue, link);
    return piece;
}

static bool settle_outgoing(struct peer *peer)
{
    bool worked = false;
    struct piece *piece;
    while ((peer->stored || peer->gone) && (piece = take_finished(peer, &peer->outgoing))) {
        weft_transfer_t *transfer = piece->transfer;
        free_outgoing(peer, piece);
        if (!peer->gone) {
            peer->stored--;
            weft_conduit_complete(transfer, WEFT_OK);
        }
        worked = true;
    }
    return worked;
}

static bool settle_incoming(struct peer *peer)
{
    bool worked = false;
    for (struct piece *piece; (piece = take_finished(peer, &peer->incoming)); worked = true) {
        window_end_piece(peer->mpi, piece->window);
        free(piece);
        peer->unsaid++;
    }
    if (peer->unsaid && frames_have_room(peer)) {
        uint32_t count = htole32(peer->unsaid);
        peer->unsaid = 0;
        if (frame_send(peer, peer->gone ? NOTICE_REFUSED : NOTICE_STORED, &count, sizeof count,
                       NULL, 0))
            lose(peer);
    }
    return worked;
}

static weft_status_t receive_piece(struct peer *peer, const struct place *place)
{
    struct mpi *mpi = peer->mpi;
    struct window *window = window_find(mpi, le64toh(place->window));
    uint64_t offset = le64toh(place->offset);
    uint64_t size = le64toh(place->size);
    if (!window || size > MAX_PIECE || offset > window->size || size > window->size - offset)
        return WEFT_FAIL(WEFT_ERR_RANGE, "it put to memory that is not exposed");
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return WEFT_FAIL_MEMORY("a piece of its put");
    int error = MPI_Irecv(window->base + offset, (int)size, MPI_BYTE, peer->rank, mpi->piece_tag,
                          mpi->comm, &piece->request);
    if (error) {
        free(piece);
        return world_fail("an MPI receive", error);
    }
    piece->window = window;
    window->pieces++;
    STAILQ_INSERT_TAIL(&peer->incoming, piece, link);
    watch(peer);
    /* The origin can refill a stage while further notices are served. */
    settle_incoming(peer);
    return WEFT_OK;
}

static weft_status_t receive_notice(struct peer *peer, uint64_t header, const void *data,
                                    size_t size)
{
    if (header == NOTICE_PUT && size == sizeof(struct place))
        return receive_piece(peer, data);
    if (header == NOTICE_REFUSED)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "it takes no more puts from this rank");
    if (header != NOTICE_STORED || size != sizeof(uint32_t))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "it sent a malformed notice");
    peer->stored += le32toh(*(const uint32_t *)data);
    return WEFT_OK;
}

void put_receive_notice(struct mpi *mpi, int rank, uint64_t header, const void *data, size_t size)
{
    struct peer *peer = peer_get(mpi, rank);
    if (!peer) {
        weft_conduit_lost(mpi->conduit, rank, "out of memory for its first put");
    } else if (peer->gone) {
        peer->unsaid += header == NOTICE_PUT;
        watch(peer);
    } else if (receive_notice(peer, header, data, size)) {
        lose(peer);
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool puts_poll(struct mpi *mpi)
{
    bool worked = false;
    struct peer *next = mpi->putting;
    mpi->putting = NULL;
    for (struct peer *peer; (peer = next);) {
        next = peer->next_putting;
        peer->is_putting = false;
        worked |= settle_incoming(peer);
        worked |= settle_outgoing(peer);
        if (peer->unsaid || !STAILQ_EMPTY(&peer->incoming) || !STAILQ_EMPTY(&peer->outgoing))
            watch(peer);
    }
    return worked;
}

void puts_disconnect(struct peer *peer)
{
    peer->gone = true;
    struct piece *piece;
    STAILQ_FOREACH(piece, &peer->incoming, link)
    if (piece->request != MPI_REQUEST_NULL)
        MPI_Cancel(&piece->request);
}

void puts_stop(struct peer *peer)
{
    struct piece *piece;
    STAILQ_FOREACH(piece, &peer->incoming, link)
    request_end(peer->mpi, &piece->request, !peer->gone);
    STAILQ_FOREACH(piece, &peer->outgoing, link)
    request_end(peer->mpi, &piece->request, false);
}

void puts_free(struct peer *peer)
{
    STAILQ_CONCAT(&peer->incoming, &peer->outgoing);
    for (struct piece *piece; (piece = STAILQ_FIRST(&peer->incoming));) {
        STAILQ_REMOVE_HEAD(&peer->incoming, link);
        free(piece);
    }
}
