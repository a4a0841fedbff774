/* Keeps a rank's children, and its earlier contexts, from disturbing its link to the launcher. */
#ifndef PMIX_PROCESS_H
#define PMIX_PROCESS_H

#include <weft/status.h>

/*
 * A child inherits the variables that name the rank, and the server would take it for that rank.
 * This fails if another process has claimed the rank. Otherwise the claim lasts until `*claim` is
 * released; that is -1 if the server has no folder here, which leaves the rank unguarded.
 */
weft_status_t process_claim_rank(int *claim);

/*
 * Waits until no other rank of this host is in an earlier context. Call it before the first fence.
 * A rank is in a context from process_enter_context, which must follow a fence, until it releases
 * its claim after PMIx_Finalize.
 */
void process_await_neighbours(int claim);
void process_enter_context(int claim);
void process_release_claim(int claim);

/*
 * Sets close-on-exec on the descriptors that PMIx_Init leaves inheritable: the socket to the server
 * at `uri`, which ends in ":PORT", and the file `topology`. Either may be NULL.
 */
void process_close_on_exec(const char *uri, const char *topology);

#endif
