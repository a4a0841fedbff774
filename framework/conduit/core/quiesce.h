/*
 * Bringing traffic to an end. Handlers can send, so one flush is not enough. Instead ranks flush
 * and then vote, in rounds. They stop when no rank has sent anything since the flush before last:
 * every message that it covered has then run, and has caused no other.
 */
#ifndef FRAMEWORK_CONDUIT_CORE_QUIESCE_H
#define FRAMEWORK_CONDUIT_CORE_QUIESCE_H

#include "framework/conduit/endpoint/endpoint.h"

struct station;

/* A rank's count of sent messages, at the start of its last two flushes. Starts as zeros. */
struct rounds {
    uint64_t before_flush;
    uint64_t before_last;
};

/* Call this before a round's flush. */
static inline void rounds_begin(struct rounds *rounds, uint64_t sent)
{
    *rounds = (struct rounds){.before_flush = sent, .before_last = rounds->before_flush};
}

/* After the flush: whether this rank must vote for another round. */
static inline bool rounds_were_busy(const struct rounds *rounds, uint64_t sent)
{
    return sent != rounds->before_last;
}

/*
 * As weft_flush, but it also waits for handles, and leaves failures where they are. The first takes
 * a primary, and covers its replicas and lanes too.
 */
void quiesce_flush(weft_ep_t *ep);
void quiesce_lane(weft_ep_t *lane);

/* For a further worker: reports to the first when a flush that weft_quiesce waits for has ended. */
void quiesce_poll(struct station *station);

/* Leaves the endpoint disabled on this rank, with nothing held or unfinished. */
void quiesce_locally(weft_ep_t *ep);

/*
 * These two are collective among the survivors, and fail only if the team cannot agree. The first
 * returns once no member has a Long or a transfer in flight. The second returns once none has
 * anything in flight, and ends with quiesce_locally even if it fails.
 */
weft_status_t quiesce_memory(weft_ep_t *ep, enum wire_call call);
weft_status_t quiesce_endpoint(weft_ep_t *ep);

/*
 * For after quiesce_endpoint has succeeded. Fails if this rank has refused a reply since it began
 * the last vote, as the reply's sender may have left without hearing of that.
 */
weft_status_t quiesce_check_late_replies(weft_ep_t *ep);

#endif
