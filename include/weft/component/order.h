/*
 * Restores the order of frames, for a conduit whose fabric delivers each once but perhaps out of
 * turn. The conduit keeps a weft_order_t for each peer, and sends a sequence number with each
 * frame.
 */
#ifndef WEFT_COMPONENT_ORDER_H
#define WEFT_COMPONENT_ORDER_H

#include <weft/component/conduit.h>

WEFT_BEGIN_DECLS

typedef struct weft_order {
    /* By class: the number for the next frame to the peer. Add 1 when that frame is taken. */
    uint32_t sent[WEFT_FRAME_CLASSES];
    uint32_t expected[WEFT_FRAME_CLASSES]; /* private to Weft, as the fields after it are */
    int rank;
    weft_conduit_t *conduit;
    struct weft_early_frame *early;
    uint64_t reserved[2];
} weft_order_t;

/* The numbers start from the job's id, so a stray frame of another job is unlikely to fit. */
WEFT_API void weft_order_init(weft_order_t *order, weft_conduit_t *conduit, int rank);

/* Frees the frames that still wait for their turn. It may be called more than once. */
WEFT_API void weft_order_clear(weft_order_t *order);

/*
 * As weft_conduit_deliver. A frame that is early is copied, and delivered after those before it;
 * if memory is short, the peer is lost. A frame whose class or number is impossible is dropped.
 */
WEFT_API void weft_order_deliver(weft_order_t *order, uint64_t header, uint32_t sequence,
                                 void *data, size_t size);

/* For the operation `tally`: sets `sent` and `delivered`. */
WEFT_API void weft_order_tally(const weft_order_t *order, weft_conduit_tally_t *tally);

WEFT_END_DECLS

#endif
