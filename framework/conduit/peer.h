/* Peers: made on first use, and lost once. */
#ifndef FRAMEWORK_CONDUIT_PEER_H
#define FRAMEWORK_CONDUIT_PEER_H

#include "framework/conduit/state.h"

weft_status_t peer_check_rank(const struct conduits *all, int rank);

/* Finds a peer, or makes it and its link. It may be lost; only memory makes this fail. */
weft_status_t peer_get(struct conduits *all, int rank, struct peer **peer);

/* As peer_get, and makes sure of a connection, so that its end will be seen. NULL for memory. */
struct peer *peer_watch(struct conduits *all, int rank);

/*
 * Stops all sending to a peer. The rest waits for peer_reap, so that this is safe anywhere and
 * frames that are already here still run.
 */
void peer_lose(struct peer *peer, const char *reason);

/* Loses a peer that is alive, and tells it so. */
void peer_drop(struct peer *peer, const char *reason);

/* Drops a peer that sent what no correct rank would. */
void peer_reject(struct peer *peer, uint64_t header);

/* Sets the last error to why the peer cannot be sent to, and returns WEFT_ERR_PEER_LOST. */
weft_status_t peer_error(const struct peer *peer);

/* Fails all that was pending on doomed peers, and tells the program. */
void peer_reap(struct conduits *all);

void peer_disconnect(struct peer *peer);
void peer_destroy(struct peer *peer);

#endif
