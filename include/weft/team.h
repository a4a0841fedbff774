/*
 * Teams, and carrying on after a loss.
 *
 * A team is an endpoint over an ordered subset of the ranks, so every call that takes an endpoint
 * works on one, and it counts against WEFT_MAX_ENDPOINTS. An endpoint from weft_ep_create is a team
 * of the whole job. A rank is always a job rank: in sends, in msg->source and as a root. One that
 * is not a member is WEFT_ERR_ARGUMENT. Gathered data is in member order. A new team starts
 * disabled, and has no segment.
 *
 * A team is broken once a member is lost (WEFT_ERR_PEER_LOST) or it is revoked (WEFT_ERR_REVOKED).
 * Its collectives then fail, and so do weft_ep_split, weft_quiesce and the calls that add memory.
 * Messages and transfers among its survivors still work. So do weft_ep_agree, weft_ep_shrink,
 * weft_ep_destroy and the calls that give memory up, which are collective among the survivors.
 */
#ifndef WEFT_TEAM_H
#define WEFT_TEAM_H

#include <weft/endpoint.h>

WEFT_BEGIN_DECLS

/*
 * Collective on `parent`. The members that give the same `color` form a team, ordered by `key` and
 * then by rank. A negative color gives NULL. If the parent breaks meanwhile, the call may succeed
 * on some members only. Their new team is then revoked, and they can only destroy it.
 */
WEFT_API weft_status_t weft_ep_split(weft_ep_t *parent, int color, int key, weft_ep_t **team);

/*
 * Makes a team of `ranks`, in that order. They must be distinct members of `parent`, and include
 * this rank. They alone call it, each with the same list and `tag`; threads that make teams of the
 * same list at once need different tags. The loss of a parent's member that is not in the list does
 * not hinder it, but revoking the parent does. It can succeed in part, as weft_ep_split can.
 */
WEFT_API weft_status_t weft_ep_subset(weft_ep_t *parent, const int *ranks, int count, uint32_t tag,
                                      weft_ep_t **team);

/* The members, in order, lost ones included. The array lives as long as the endpoint. */
WEFT_API weft_status_t weft_ep_members(weft_ep_t *ep, const int **ranks, int *count);

/* The ranks that share this host, this one included, in order. The array lives until finalize. */
WEFT_API weft_status_t weft_host_ranks(weft_t *w, const int **ranks, int *count);

/*
 * Local, and allowed in a callback. Breaks the team on every member, which ends their waits in its
 * collectives. Call it before leaving a team to recover from a loss elsewhere. From then on, while
 * the team is disabled on this rank, it refuses the messages that it would hold. Their senders'
 * flushes return WEFT_ERR_REVOKED.
 */
WEFT_API weft_status_t weft_ep_revoke(weft_ep_t *ep);

/*
 * These two are collective among the survivors, and give all of them the same result, whoever is
 * lost meanwhile. Each loss that the result takes into account has been reported to the program by
 * then. A member may return before the others, and must go on making progress for them if yet
 * another is lost. On a rank that has heard that it is dropped, they fail with WEFT_ERR_PEER_LOST.
 *
 * weft_ep_agree replaces *bits with the AND of every survivor's. A member that is lost during the
 * call may count too. weft_ep_shrink makes a team of the survivors, in their old order. `ep` stays
 * as it is.
 */
WEFT_API weft_status_t weft_ep_agree(weft_ep_t *ep, uint32_t *bits);
WEFT_API weft_status_t weft_ep_shrink(weft_ep_t *ep, weft_ep_t **team);

/*
 * Collective. Complete once no member has a request, reply or transfer of this endpoint queued or
 * in flight, even if handlers send more. Like a flush, it waits while a disabled endpoint holds a
 * request, but not for a reply that one holds. Failures of that traffic are left for the next
 * weft_flush.
 */
WEFT_API weft_status_t weft_quiesce(weft_ep_t *ep, weft_op_t **op);

WEFT_END_DECLS

#endif
