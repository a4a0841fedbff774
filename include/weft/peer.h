/* The other ranks: which transport serves each, and what happens when one is lost. */
#ifndef WEFT_PEER_H
#define WEFT_PEER_H

#include <weft/context.h>

WEFT_BEGIN_DECLS

/* Runs once for a lost peer, after its last handler. `reason` lives until it returns. */
typedef void weft_peer_lost_fn(weft_t *w, int rank, const char *reason, void *user);

/*
 * Sets the one callback for lost peers; NULL clears it. A peer that finalizes is not lost. A rank
 * is told if it has exchanged anything with the peer or waits on it. What was pending on the peer
 * fails with WEFT_ERR_PEER_LOST, and so does every collective from then on. Other traffic carries
 * on, if the launcher lets the job live, as weft-run --keep-going does.
 */
WEFT_API weft_status_t weft_on_peer_lost(weft_t *w, weft_peer_lost_fn *fn, void *user);

/*
 * Treats a peer as lost from now on. If it is alive, it loses this rank in turn. Other ranks keep
 * both until weft_finalize, where they drop whom the lowest surviving rank has lost.
 */
WEFT_API weft_status_t weft_peer_drop(weft_t *w, int rank);

/* The name of the conduit that serves a peer ("self" for this rank), valid until finalize. */
WEFT_API weft_status_t weft_peer_conduit(weft_t *w, int rank, const char **name);

/* Lines that say which conduit serves a peer and why each other does not. Free with free(). */
WEFT_API weft_status_t weft_peer_explain(weft_t *w, int rank, char **text);

WEFT_END_DECLS

#endif
