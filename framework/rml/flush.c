/* The rml's part in finalize: waiting until all that was sent has arrived. */
#include "framework/rml/state.h"

/* What services have sent out of the job is not waited for: a question may never be read. */
static bool is_pending(const struct lane *lane)
{
    const struct peer *peer = lane->peer;
    return lane->acked < lane->end &&
           (is_rank(peer->rml, peer->name) || lane == &peer->lanes[LANE_PROGRAM]);
}

/* The conduit has lost it, and the component has yet to: its exception is still to come. */
static bool is_failing(const struct peer *peer)
{
    return peer->reason[0];
}

static bool is_flushed(void *user)
{
    struct rml *rml = user;
    if (rml_has_work(rml))
        return false;
    LIST_EACH (node, &rml->living) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, node);
        if (is_failing(peer) || is_pending(&peer->lanes[LANE_PROGRAM]) ||
            is_pending(&peer->lanes[LANE_SERVICE]))
            return false;
    }
    return true;
}

/* A client that is stopped or busy must not keep a job from ending. */
static unsigned give_up_on_clients(struct rml *rml)
{
    unsigned count = 0;
    LIST_EACH (node, &rml->living) {
        struct peer *peer = CONTAINER_OF(node, struct peer, node);
        if (!is_client(rml, peer->name) || !is_pending(&peer->lanes[LANE_PROGRAM]))
            continue;
        lane_fail(&peer->lanes[LANE_PROGRAM], WEFT_ERR_TIMEOUT, "the job is ending");
        count++;
    }
    return count;
}

static void begin_closing(struct rml *rml)
{
    rml->closing = true;
    LIST_EACH (node, &rml->living) {
        struct peer *peer = CONTAINER_OF(node, struct peer, node);
        rml_peer_restore(peer);
        for (int id = 0; id < LANES; id++) {
            struct lane *lane = &peer->lanes[id];
            if (is_pending(lane))
                lane_probe(lane);
            else if (lane->owed)
                lane_schedule(lane);
        }
    }
}

bool rml_flush(weft_t *w)
{
    struct rml *rml = w->rml;
    if (rml->stopped)
        return false;
    if (!rml->closing)
        begin_closing(rml);
    int linger_ms = (int)(rml->config->client_linger_ns / NS_PER_MS) + 1;
    while (loop_wait(w->loop, is_flushed, rml, linger_ms) == WEFT_ERR_TIMEOUT) {
        unsigned abandoned = give_up_on_clients(rml);
        if (abandoned)
            context_warn(w, WEFT_ERR_TIMEOUT,
                         "%u of the job's clients did not confirm their messages within "
                         "rml_client_linger",
                         abandoned);
    }
    bool sent = rml->sent;
    rml->sent = false;
    return sent;
}
