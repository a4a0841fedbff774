/* Where every frame comes in: weft_conduit_deliver runs a plain message, and routes the rest. */
#include "framework/conduit/am/handler.h"
#include "framework/conduit/am/hold.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/link/bundle.h"
#include "framework/conduit/link/trial.h"
#include "framework/conduit/rma/message.h"
#include "framework/conduit/rma/serve.h"
#include "framework/conduit/team/roll.h"
#include "framework/conduit/team/schedule.h"
#include "framework/conduit/team/stall.h"
#include "framework/conduit/team/survivors.h"

static bool receive_bundle(const struct peer *peer, struct frame *bundle)
{
    bool is_data = wire_type(bundle->header) == WIRE_DATA_BUNDLE;
    for (struct frame member; bundle_next(bundle, &member);)
        weft_conduit_deliver(&peer->worker->self.conduit, peer->rank,
                             member.header | (is_data ? WIRE_BUNDLED : 0), member.data,
                             member.size);
    /* The answers must not stay in their bundle, as the program may compute after this turn. */
    if (is_data)
        bundle_send_all(peer->worker);
    return bundle->size == 0;
}

/*
 * Routes news of losses, agreements and broken teams. Once any rank has reported a peer lost, the
 * peer's last messages still run, but its news is ignored.
 */
static bool route_news(struct conduits *conduits, struct peer *peer, struct channel *channel,
                       struct frame *frame)
{
    enum wire_type type = wire_type(frame->header);
    if (conduits->teams.roster.lost[peer->rank] || peer_is_self(peer))
        return true;
    if (type == WIRE_LOST)
        return losses_receive(conduits, frame);
    if (type == WIRE_POLL)
        return survivors_receive_poll(&conduits->teams, peer, channel, frame);
    if (type == WIRE_AGREEMENT)
        return !channel || survivors_receive(channel, frame);
    return !channel || team_receive_news(channel->ep->team, frame);
}

/* Routes the frames of teams, which only the first worker has. */
static bool route_to_teams(struct conduits *conduits, struct peer *peer, struct channel *channel,
                           struct frame *frame)
{
    if (wire_type(frame->header) == WIRE_COLLECTIVE)
        return !channel || schedule_receive(channel, frame);
    if (wire_type(frame->header) == WIRE_PROBE)
        return !channel || stall_receive(channel, frame);
    if (wire_type(frame->header) == WIRE_ROLL)
        return !channel || roll_receive(channel, frame);
    return route_news(conduits, peer, channel, frame);
}

/*
 * Routes a frame, and returns false if it is malformed. `channel` is NULL if the endpoint does not
 * exist here, or does not have the peer as a member.
 */
static bool route(struct peer *peer, struct channel *channel, struct frame *frame)
{
    struct station *station = station_of(peer->worker);
    struct conduits *conduits = station->conduits;
    if (channel && wire_class(frame->header) == WEFT_FRAME_REPLY &&
        !channel_regain(channel, frame->header))
        return false;

    switch (wire_type(frame->header)) {
    case WIRE_REQUEST:
    case WIRE_REQUEST_PACKED:
    case WIRE_REQUEST_PLACED:
    case WIRE_REQUEST_SPLIT:
    case WIRE_LONG_DATA:
    case WIRE_FLUSH:
    case WIRE_REPLY:
    case WIRE_REPLY_PACKED:
    case WIRE_REPLY_PLACED:
    case WIRE_REFUSAL:
        if (!channel)
            return handler_receive_orphan(&station->endpoints, peer, frame);
        return hold_if_needed(channel, frame) || handler_receive(channel, *frame);
    case WIRE_BUNDLE:
    case WIRE_DATA_BUNDLE:
        return receive_bundle(peer, frame);
    case WIRE_FLUSHED:
    case WIRE_GRANT:
    case WIRE_REVOKE:
    case WIRE_RETURN:
        return !channel || channel_receive(channel, frame);
    case WIRE_PUT:
        return serve_put(peer, channel, frame);
    case WIRE_GET:
        return serve_get(peer, channel, frame);
    case WIRE_ATOMIC:
        return serve_atomic(peer, channel, frame);
    case WIRE_QUERY:
        return serve_query(peer, channel, frame);
    case WIRE_ANSWER:
        return message_receive_answer(channel, frame);
    case WIRE_RESULT:
        return message_receive_result(channel, frame);
    case WIRE_CONFIRM:
    case WIRE_APPLIED:
    case WIRE_REJECTED:
        return !channel || posted_receive(channel, frame);
    case WIRE_COLLECTIVE:
    case WIRE_PROBE:
    case WIRE_ROLL:
    case WIRE_LOST:
    case WIRE_AGREEMENT:
    case WIRE_POLL:
    case WIRE_MISMATCH:
    case WIRE_REVOKED:
        return station_is_first(station) && route_to_teams(conduits, peer, channel, frame);
    case WIRE_BYE:
        /* The peer has seen finalize's last vote end, so this rank need not wait for that vote. */
        if (station_is_first(station) && conduits->job.w->leaving)
            teams_begin_parting(&conduits->teams);
        peer_receive_bye(peer);
        return true;
    case WIRE_DROPPED:
        peer->evicts = true;
        if (station_is_first(station))
            losses_receive_drop(conduits, peer);
        else
            peer_lose(peer, "it dropped this rank");
        return true;
    case WIRE_CREDITS: /* the credits are in the header, and were taken above */
    case WIRE_PING:
        return true;
    case WIRE_HELLO:
    case WIRE_WELCOME:
        break;
    }
    return false;
}

struct peer *receive_find_source(struct station *station, int rank, uint64_t header,
                                 struct channel **channel)
{
    struct peer *peer;
    if ((unsigned)rank >= station->size)
        return NULL;
    if (peer_get(&station->worker, rank, &peer) != WEFT_OK) {
        peer_lose_rank(&station->worker, rank, weft_last_error());
        return NULL;
    }
    if (peer->closed || peer->dropped)
        return NULL;
    weft_ep_t *ep = station->endpoints.by_id[wire_endpoint(header)];
    if (ep && !ep->channels[rank] && members_find(ep->members, rank) == NOBODY)
        ep = NULL;
    *channel = ep ? channel_with(ep, peer) : NULL;
    if (ep && !*channel) {
        peer_drop(peer, weft_last_error());
        return NULL;
    }
    return peer;
}

/*
 * An open gate shows that the peer is not lost, that no queued request is waiting for the credits
 * that a reply may bring, and that the size is a Medium's. A request does not need the second.
 */
static inline bool admits(const struct channel *channel, size_t size, bool even_if_queued)
{
    return size < channel->gate.fast_limit ||
           (even_if_queued && size <= WEFT_MAX_MEDIUM && !channel->peer->loss);
}

/* What the fast path's callers know of a frame. Each copy of it is made for constant values. */
struct known {
    bool unlocks;
    bool is_request;
    bool has_args; /* it may have some */
};

/*
 * The fast path: a whole Short or Medium that passes every check, with nothing held before it.
 * Returns false if it has done nothing.
 */
ALWAYS_INLINE bool deliver_plain(struct station *station, int rank, uint64_t header, void *data,
                                 size_t size, struct known known)
{
    weft_ep_t *ep = station->endpoints.by_id[wire_endpoint(header)];
    if (UNLIKELY(!ep ||
                 (unsigned)rank >= (known.unlocks ? ep->unlocked_sources : ep->direct_sources)))
        return false;
    struct channel *channel = ep->channels[(unsigned)rank];
    unsigned id = wire_handler(header);
    const struct handler *handler = &ep->handlers[id];
    unsigned nargs = known.has_args ? wire_nargs(header) : 0;
    /* With no data to align, a sender may leave the padding out. */
    size_t args_size = size == nargs * sizeof(uint32_t) ? size : wire_args_size(nargs);
    size_t data_size = size - args_size; /* huge if the frame is too short */
    if (UNLIKELY(!channel || !admits(channel, data_size, known.is_request && known.unlocks) ||
                 channel->holding || !handler->fn || nargs > WEFT_MAX_ARGS ||
                 (!known.is_request && !credit_regain(&channel->window, wire_credits(header)))))
        return false;

    struct dispatcher *dispatcher = &station->dispatcher;
    struct delivery *delivery = known.unlocks ? &dispatcher->unlocked : &dispatcher->delivery;
    weft_msg_t *msg = &delivery->msg;
    msg->ep = known.unlocks ? ep->primary : ep;
    msg->data = (uint8_t *)data + (args_size & ~(size_t)7);
    msg->handler = id;
    weft_stats_t *stats = &channel->stats;
    msg->kind = count_message(known.is_request ? stats->requests_received : stats->replies_received,
                              data_size);
    msg->struct_size = sizeof *msg;
    msg->args = data;
    msg->size = data_size;
    msg->offset = 0;
    msg->source = rank;
    msg->nargs = nargs;
    msg->refusal = WEFT_REFUSAL_NONE;
    msg->is_request = known.is_request;
    if (known.is_request) {
        delivery->reply_to = channel;
        channel_owe(channel, 1);
    }
    if (known.unlocks) {
        const struct handler chosen = *handler;
        struct callout callout;
        dispatcher_unlock(ep, &callout);
        chosen.fn(msg, chosen.user);
        loop_call_in(&callout);
        dispatcher->running = NULL;
        loop_note_event(station->worker.loop);
    } else {
        loop_note_event(station->worker.loop);
        handler->fn(msg, handler->user);
    }
    if (known.is_request) {
        delivery->reply_to = NULL;
        if (UNLIKELY(channel->loan.owed >= channel->loan.threshold))
            channel_acknowledge(channel, 0);
    }
    return true;
}

/* What a frame of no bytes points to, whatever its component gave. */
static uint64_t nothing;

/* A trial goes on even with a dropped peer, which can be told so only afterwards. */
OUT_OF_LINE static void receive_greeting(const struct transport *by, int rank, uint64_t header,
                                         void *data, size_t size)
{
    struct worker *worker = by->worker;
    struct peer *peer;
    if (rank < 0 || rank >= worker->job->size || rank == worker->job->rank)
        return;
    if (peer_get(worker, rank, &peer) != WEFT_OK) {
        peer_lose_rank(worker, rank, weft_last_error());
        return;
    }
    trial_receive(peer, by,
                  &(struct frame){.header = header, .data = size ? data : &nothing, .size = size});
    PEER_CHANNELS_EACH (channel, peer)
        sendq_update(channel->carrier); /* the link's frames may be larger than the trial's */
}

OUT_OF_LINE static void deliver_slowly(struct station *station, int rank, uint64_t header,
                                       void *data, size_t size)
{
    const struct known known = {true, wire_class(header) == WEFT_FRAME_REQUEST, true};
    if (!(header & WIRE_PLAIN_MASK) && deliver_plain(station, rank, header, data, size, known))
        return;
    struct frame frame = {.header = header, .data = size ? data : &nothing, .size = size};
    struct channel *channel;
    struct peer *peer = receive_find_source(station, rank, header, &channel);
    if (peer && !route(peer, channel, &frame))
        peer_reject(peer, header);
}

ALWAYS_INLINE void deliver(struct station *station, int rank, uint64_t header, void *data,
                           size_t size, struct known known)
{
    if (UNLIKELY(!deliver_plain(station, rank, header, data, size, known)))
        deliver_slowly(station, rank, header, data, size);
}

OUT_OF_LINE static void deliver_reply(struct station *station, int rank, uint64_t header,
                                      void *data, size_t size)
{
    deliver(station, rank, header, data, size, (struct known){0});
}

OUT_OF_LINE static void deliver_with_args(struct station *station, int rank, uint64_t header,
                                          void *data, size_t size)
{
    if (wire_class(header) == WEFT_FRAME_REQUEST)
        deliver(station, rank, header, data, size,
                (struct known){.is_request = true, .has_args = true});
    else
        deliver(station, rank, header, data, size, (struct known){.has_args = true});
}

/* Each kind of frame has its own function, which saves only the registers that it needs. */
void weft_conduit_deliver(weft_conduit_t *conduit, int rank, uint64_t header, void *data,
                          size_t size)
{
    struct station *station = station_of(transport_of(conduit)->worker);
    if (LIKELY(!(header & (WIRE_PLAIN_MASK | WEFT_FRAME_CLASS_MASK | WIRE_NARGS_MASK))))
        deliver(station, rank, header, data, size, (struct known){.is_request = true});
    else if (!(header & (WIRE_PLAIN_MASK | WIRE_NARGS_MASK)))
        deliver_reply(station, rank, header, data, size);
    else if (!(header & WIRE_PLAIN_MASK))
        deliver_with_args(station, rank, header, data, size);
    else if (UNLIKELY(header == WIRE_HELLO || header == WIRE_WELCOME))
        receive_greeting(transport_of(conduit), rank, header, data, size);
    else
        deliver_slowly(station, rank, header, data, size);
}
