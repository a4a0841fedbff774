/* The conduit framework, as the rest of the library sees it. Callers hold the context's lock. */
#ifndef FRAMEWORK_CONDUIT_CONDUIT_H
#define FRAMEWORK_CONDUIT_CONDUIT_H

#include "framework/context.h"

#include <weft/component/stream.h>

#include <sched.h>

extern const weft_framework_desc_t conduit_framework;

/*
 * Collective, through boot. Opens conduits until every pair of ranks is reached. Sends nothing. If
 * `status` is a failure, with the last error, it makes the call fail on every rank.
 */
weft_status_t conduit_open(weft_t *w, weft_status_t status);

/*
 * Opens those conduits for each further worker, or sets w->workers to 1 if some cannot be. It may
 * fail on one rank alone. boot_agree must follow.
 */
weft_status_t conduit_open_workers(weft_t *w);

/*
 * Finds a core near this rank's on which no rank of the job runs, for the progress thread. The
 * ranks of a host get different ones. Returns false if there is none, or this rank has several.
 */
bool conduit_find_free_core(weft_t *w, cpu_set_t *cpus);

/* Prints the choice for each peer, if conduit_report asks for it, and warns of missing workers. */
void conduit_report(weft_t *w);

/*
 * Finalize begins: serves peers until every rank that is left has called this too. It does not
 * flush, because the traffic may be with a hung rank that the others are about to drop.
 */
void conduit_finalize_begin(weft_t *w);

/*
 * One round of finalize. Finishes this rank's traffic, and then votes with the remaining ranks on
 * whether any has sent anything. `busy` says that this rank has, outside the conduit framework.
 * Returns true if another round is needed.
 */
bool conduit_finalize_round(weft_t *w, bool busy);

/*
 * After the last round: sets w->leaving, waits until every rank has done so and is quiet, and says
 * goodbye to each peer. Returns a failure that no earlier call has reported, if there is one.
 */
weft_status_t conduit_leave(weft_t *w);

/* Frees everything, endpoints included, even if conduit_open failed or never ran. */
void conduit_close(weft_t *w);

/* For weft_exit: disables every endpoint of the program's, so that no handler runs again. */
void conduit_disable_program(weft_t *w);

/* For weft_exit: closes the components that no callback is using. No loop may turn again. */
void conduit_close_transports(weft_t *w);

/* The parameter conduit_peer_timeout. */
uint64_t conduit_peer_timeout_ns(const weft_t *w);

/* The parameters PREFIX_if_include and PREFIX_if_exclude. */
struct interface_lists {
    const char *prefix;
    const char *const *include;
    const char *const *exclude;
};

struct interface_lists conduit_lifeline_lists(const weft_t *w);

/*
 * Listens on the interfaces that `lists` select. Between hosts, if the lists are empty, the tcp
 * conduit's apply, or else the lifelines'. So a user who keeps a job off a network says so only
 * once.
 */
weft_status_t conduit_listen_tcp(weft_t *w, weft_mesh_t *mesh, struct interface_lists lists);

/* Reports a death that was seen some other way. It takes effect in the next turn of the loop. */
void conduit_peer_lost(weft_t *w, int rank, const char *reason);

/* Connects to a rank, so that its death is noticed, even if it has died already. */
void conduit_peer_watch(weft_t *w, int rank);

/* Whether this rank has heard that the others have lost it, and go on without it. */
bool conduit_is_removed(const weft_t *w);

/* Gives the lost ranks that the loss callback or weft_wait has reported. Returns their number. */
int conduit_losses_told(const weft_t *w, const int **ranks);

#endif
