#include "framework/coll/post.h"

#include <sys/param.h>

#define PART_SIZE ((size_t)512 << 10)

/* The first parts of all the members together fit in this. */
#define FIRST_PARTS_SIZE ((size_t)8 << 20)

/* A sender is one call ahead at most; or, in small broadcasts, these many calls or bytes more. */
#define CALLS_AHEAD 32
#define BYTES_AHEAD ((size_t)1 << 20)
#define ALL_BYTES_AHEAD ((size_t)4 << 20) /* of all the members together */

uint32_t post_leeway(const struct traffic *traffic)
{
    return (uint32_t)MIN(BYTES_AHEAD,
                         ALL_BYTES_AHEAD / (size_t)traffic->collective.team->members.count);
}

bool post_spend_leeway(const struct traffic *traffic, uint32_t *leeway)
{
    uint64_t cost = MAX(traffic->collective.head.size, post_leeway(traffic) / CALLS_AHEAD + 1);
    if (cost > *leeway)
        return false;
    *leeway -= (uint32_t)cost;
    return true;
}

static size_t part_size(const struct traffic *traffic, size_t left, bool is_first)
{
    size_t members = (size_t)traffic->collective.team->members.count;
    return flow_part(traffic, left,
                     is_first ? MIN(PART_SIZE, FIRST_PARTS_SIZE / members) : PART_SIZE);
}

/* A loss breaks the team by itself, once the peer's last frames have run. */
static enum flow_result fail(struct traffic *traffic, weft_status_t status)
{
    traffic->failure = status;
    return status == WEFT_ERR_PEER_LOST ? FLOW_BLOCKED : FLOW_FAILED;
}

enum flow_result post_send(struct traffic *traffic, struct outflow *flow)
{
    while (!flow->sending.queued) {
        if (flow->sending.failure)
            return fail(traffic, flow->sending.failure);
        if (flow->state == OUTFLOW_ENDED)
            return FLOW_DONE;
        if (flow->state == OUTFLOW_AWAITING) {
            struct arrival *ready = schedule_arrival(&traffic->collective, flow->member, true);
            if (!ready)
                break;
            arrival_destroy(ready);
            flow->state = OUTFLOW_STREAMING;
        }
        bool is_first = flow->state == OUTFLOW_UNBEGUN;
        if (!is_first && traffic->budget <= 0)
            break;
        size_t size = part_size(traffic, flow->left, is_first);
        schedule_send(&traffic->collective, &flow->sending, flow->member,
                      size < flow->left ? WIRE_CONTINUED : 0, flow->at, size);
        outflow_advance(traffic, flow, size);
        if (!flow->left)
            flow->state = OUTFLOW_ENDED;
        else if (is_first)
            flow->state = OUTFLOW_AWAITING;
    }
    return FLOW_BLOCKED;
}

/* The sender's answer proves that this has arrived, so nothing need wait for it to drain. */
static weft_status_t ask_for_rest(const struct collective *collective, int member)
{
    weft_ep_t *ep = collective->team->ep;
    struct channel *channel;
    weft_status_t status = channel_get(ep, members_rank(ep->members, member), &channel);
    if (status)
        return status;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_COLLECTIVE, 0);
    outbox_signal(channel->peer, WIRE_COLLECTIVE | WIRE_READY | ep->header, &collective->head,
                  sizeof collective->head);
    return WEFT_OK;
}

enum flow_result post_receive(struct traffic *traffic, struct inflow *flow, int member)
{
    for (struct arrival *arrival;
         (arrival = schedule_arrival(&traffic->collective, member, false));) {
        size_t size = part_size(traffic, inflow_left(flow), !flow->begun);
        bool is_continued = size < inflow_left(flow);
        if (arrival->total != size || arrival->flags != (is_continued ? WIRE_CONTINUED : 0))
            return flow_mismatch(traffic, member, &arrival->head);
        weft_status_t status =
            is_continued && !flow->begun ? ask_for_rest(&traffic->collective, member) : WEFT_OK;
        if (status)
            return fail(traffic, status);
        inflow_take(traffic, flow, arrival->bytes, size);
        arrival_destroy(arrival);
        if (!is_continued)
            return FLOW_DONE;
    }
    return FLOW_BLOCKED;
}

uint8_t *post_place(const struct traffic *traffic, const struct inflow *flow, size_t size)
{
    bool fits = size && size == part_size(traffic, inflow_left(flow), !flow->begun);
    return fits && !flow->blend ? flow->to + flow->done : NULL;
}
