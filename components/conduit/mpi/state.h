/*
 * The mpi conduit. A frame is one message, and a large put is a notice among the frames and then a
 * message with another tag, which its target receives straight into place.
 *
 * MPI cannot cancel a transfer reliably, so it is given only addresses that this component owns,
 * never a caller's. For that reason there is no native get, and nothing is borrowed.
 */
#ifndef STATE_H
#define STATE_H

#include "world.h"

#include <weft/component/conduit.h>

#include <sys/queue.h>

#define HEADER_SIZE sizeof(uint64_t)

/* A header word with one of these bits is a notice of put.c, and no frame. */
#define NOTICE_PUT (UINT64_C(1) << WEFT_FRAME_HEADER_BITS)
#define NOTICE_STORED (NOTICE_PUT << 1)
#define NOTICE_REFUSED                                                                             \
    (NOTICE_PUT << 2) /* answers a peer that is gone, so that it does not wait                     \
                       */

#define MAX_PIECE ((size_t)256 << 10) /* the most that one message of a put carries */

struct config {
    uint64_t frame_size;
    uint64_t sync_threshold;
    int64_t sends;
    int64_t receives;
    int thread_level;
};

STAILQ_HEAD(pieces, piece);

struct peer {
    struct mpi *mpi;
    int rank;
    bool gone;            /* it is disconnected, or reported lost for a put */
    int sends;            /* its frames that are in flight */
    uint64_t last_system; /* the serial number of its last system frame */

    /* Puts. Each queue has its oldest piece first. */
    struct pieces outgoing;
    struct pieces incoming;
    int stages;      /* those that its outgoing pieces hold */
    uint32_t stored; /* how many outgoing pieces it has said are in place */
    uint32_t unsaid; /* the incoming pieces for which it has no answer yet */
    bool is_putting; /* it is in mpi->putting */
    struct peer *next_putting;
};

struct send {
    char *buffer; /* made on first use */
    struct peer *peer;
    uint64_t serial;
};

struct mpi {
    weft_conduit_t *conduit;
    const struct config *config;
    MPI_Comm comm; /* MPI_COMM_NULL once stopped */
    /* From the job's id, as a new communicator can get a freed one's late messages. */
    int frame_tag;
    int piece_tag;
    int keyval;
    bool abandoned; /* a transfer with a lost peer is unfinished, so MPI may still use its memory */
    size_t buffer_size;
    uint32_t address;    /* the frame size, little-endian */
    struct peer **peers; /* by rank; each is made on first use, and kept until close */
    weft_nap_t nap;

    char *receive_buffers;
    MPI_Request *receives;
    int posted;
    int oldest;
    MPI_Request *spent; /* the receive that was delivered last, until it is restarted */
    int streak;         /* how many polls in a row have delivered something, up to 2 */

    struct send *sends; /* the first `busy` are in flight, each with the request at its index */
    MPI_Request *requests;
    int *indices;
    MPI_Status *statuses;
    int busy;
    uint64_t serial;

    struct peer *putting; /* the peers that have pieces under way */
    char *stages;         /* made for the first put */
    unsigned free_stages; /* a bit for each */
    struct window *windows;
    uint64_t last_window; /* the id of the latest */
};

/* component.c */
struct peer *peer_get(struct mpi *mpi, int rank); /* NULL if memory is short */

/* Frees a request, and notes whether MPI may go on using its memory. Only a receive is to be
 * cancelled. */
void request_end(struct mpi *mpi, MPI_Request *request, bool cancel);

/* frames.c */
weft_status_t frames_open(struct mpi *mpi);
void frames_stop(struct mpi *mpi);
void frames_close(struct mpi *mpi);
weft_status_t frame_send(void *link, uint64_t header, const void *head, size_t head_size,
                         const void *body, size_t body_size);
weft_status_t frames_drain(void *link);
weft_poll_fn frames_poll;

/*
 * A peer may take a buffer while it holds fewer than are left, so one that stops keeps at most
 * half. It may always have one, so that no number of stopped peers holds up the rest.
 */
static inline bool frames_have_room(const struct peer *peer)
{
    return !peer->sends || peer->sends < peer->mpi->config->sends - peer->mpi->busy;
}

/* window.c */

/* A second mapping of a segment, through which MPI writes to it. */
struct window {
    struct window *next;
    uint64_t id; /* its key; 0 once it is concealed */
    char *base;
    size_t size;
    int pieces; /* the receives into it that MPI has not finished */
};

weft_status_t window_expose(void *self, void *base, size_t size, int fd, void *key, void **region);
void window_conceal(void *self, void *region);
struct window *window_find(const struct mpi *mpi, uint64_t id);
void window_end_piece(struct mpi *mpi, struct window *window);
void windows_close(struct mpi *mpi);

/* put.c */
weft_status_t put_begin(void *link, const void *key, uint64_t offset, const void *src, size_t size,
                        weft_transfer_t *transfer);
void put_receive_notice(struct mpi *mpi, int rank, uint64_t header, const void *data, size_t size);
bool puts_poll(struct mpi *mpi); /* returns whether there was work */
void puts_disconnect(struct peer *peer);
void puts_stop(struct peer *peer);
void puts_free(struct peer *peer);

#endif
