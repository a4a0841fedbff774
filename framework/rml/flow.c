/*
 * End-to-end delivery: windows, fragments and acknowledgements.
 *
 * Links lose nothing, so there is no retransmission timer: fragments are sent again (go-back-N)
 * only on news that a rank is lost.
 *
 * Acknowledgements are piggybacked on traffic in the other direction. One travels alone if the
 * sender asks for it, or if the program has not answered a message by the next turn of the loop. So
 * a conversation costs no extra packet, and a later death leaves few delivered messages
 * unconfirmed. For the same reason, a sender asks for one whenever its last message got no answer.
 */
#include "framework/rml/state.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static struct parcel *parcel_of(struct list *node)
{
    return CONTAINER_OF(node, struct parcel, node);
}

static uint64_t parcel_end(const struct parcel *parcel)
{
    return parcel->start + parcel->message->size + MESSAGE_COST;
}

void flow_init(struct flow *flow, struct rml_peer *peer)
{
    flow->peer = peer;
    list_init(&flow->parcels);
    flow->current = &flow->parcels;
}

void flow_fini(struct flow *flow)
{
    list_remove(&flow->node);
    inbound_destroy(flow->partial);
    flow->partial = NULL;
}

void flow_add(struct flow *flow, struct parcel *parcel)
{
    parcel->start = flow->end;
    flow->end = parcel_end(parcel);
    list_append(&flow->parcels, &parcel->node);
    if (flow->current == &flow->parcels)
        flow->current = &parcel->node;
}

void flow_schedule(struct flow *flow)
{
    if (flow->peer->gone)
        return;
    list_remove(&flow->node);
    list_append(&flow->peer->rml->due, &flow->node);
    rml_schedule(flow->peer->rml);
}

/* Advances `sent`. That makes room in the queue, so weft_wait returns if a send was refused. */
static void advance(struct flow *flow, uint64_t sent)
{
    assert(flow->acked <= sent && sent <= flow->end);
    flow->sent = sent;
    flow->stalled = false;
    if (flow->refused)
        loop_note_event(flow->peer->rml->w->loop);
    flow->refused = false;
}

static bool has_fragment(struct flow *flow, const struct rml_peer *hop)
{
    struct rml *rml = flow->peer->rml;
    if (flow->sent == flow->end || hop->purged)
        return false;
    if (flow->sent - flow->acked < rml->config->window_size)
        return true;
    if (!flow->stalled && flow == &flow->peer->flows[FLOW_PROGRAM])
        rml->stats.stalls++;
    flow->stalled = true;
    return false;
}

/* Makes `packet` the next fragment, and returns the position after it. */
static uint64_t cut_fragment(const struct flow *flow, struct packet *packet)
{
    const struct rml *rml = flow->peer->rml;
    const struct parcel *parcel = parcel_of(flow->current);
    const struct outbound *message = parcel->message;
    size_t offset = (size_t)(flow->sent - parcel->start);
    bool last = message->size - offset <= PACKET_MAX_BODY;
    packet->kind = PACKET_DATA;
    packet->tag = message->tag;
    packet->total = (uint32_t)message->size;
    packet->offset = (uint32_t)offset;
    packet->seq = flow->sent;
    packet->body = message->size ? (const char *)message->bytes + offset : NULL;
    packet->size = last ? message->size - offset : PACKET_MAX_BODY;

    uint64_t after = last ? parcel_end(parcel) : flow->sent + packet->size;
    uint64_t known = flow->asked > flow->acked ? flow->asked : flow->acked;
    packet->ask |= (last && (message->urgent || !flow->answered || rml->closing)) ||
                   after - known >= rml->config->window_size / 2;
    return after;
}

static void sent_fragment(struct flow *flow, uint64_t after)
{
    struct parcel *parcel = parcel_of(flow->current);
    advance(flow, after);
    if (after < parcel_end(parcel))
        return;
    flow->current = parcel->node.next;
    flow->answered = false;
    parcel->written = true;
}

void flow_pump(struct flow *flow)
{
    struct rml_peer *peer = flow->peer;
    list_remove(&flow->node);
    if (peer->gone)
        return;
    if (!peer->via)
        peer->via = link_towards(peer->rml, peer->name);
    struct rml_peer *hop = peer->via;
    if (!hop) {
        flow_fail(flow, WEFT_ERR_UNREACHABLE, "no route leads there");
        return;
    }
    peer->relayed |= hop != peer;
    bool holding = hold_applies(flow);
    if (!holding)
        flow->confirmed = flow->expected;

    for (bool data; (data = has_fragment(flow, hop)) || flow->ask || (flow->owed && !holding);) {
        struct packet packet = {
            .kind = PACKET_ACK,
            .flow = (enum flow_id)(flow - peer->flows),
            .ask = flow->ask,
            .source = own_name(hop),
            .dest = peer->name,
            .base = flow->acked,
            .ack = flow->confirmed,
        };
        uint64_t after = data ? cut_fragment(flow, &packet) : flow->sent;
        if (!link_try(hop, &packet)) {
            if (hop->gone)
                flow_schedule(flow);
            else
                list_append(&hop->link.waiting, &flow->node);
            return;
        }
        if (data)
            sent_fragment(flow, after);
        if (packet.ask)
            flow->asked = after;
        flow->ask = false;
        flow->owed &= holding;
        flow->awaits_answer &= holding;
    }
    if (flow->awaits_answer) {
        flow->awaits_answer = false;
        flow->owed = true;
        flow_schedule(flow);
    }
}

/* Finishes the parcels that end at or before `position`. */
static void retire(struct flow *flow, uint64_t position, weft_status_t status, const char *cause)
{
    flow->acked = position;
    if (flow->sent < position)
        advance(flow, position);
    LIST_EACH (node, &flow->parcels) {
        if (parcel_end(parcel_of(node)) > position)
            break;
        if (flow->current == node)
            flow->current = node->next;
        list_remove(node);
        parcel_finish(parcel_of(node), status, cause);
    }
}

void flow_fail(struct flow *flow, weft_status_t status, const char *cause)
{
    retire(flow, flow->end, status, cause);
}

void flow_probe(struct flow *flow)
{
    flow->ask = true;
    flow_schedule(flow);
}

void flow_rewind(struct flow *flow)
{
    flow->sent = flow->asked = flow->acked;
    flow->current = flow->parcels.next;
    flow->owed = true;
    flow_probe(flow);
}

/* Whether an acknowledged position is valid: one at which a fragment of this flow can start. */
static bool is_boundary(struct flow *flow, uint64_t position)
{
    LIST_EACH (node, &flow->parcels) {
        const struct parcel *parcel = parcel_of(node);
        if (position < parcel_end(parcel))
            return position == parcel->start || position - parcel->start < parcel->message->size;
    }
    return position == flow->end;
}

static bool take_fragment(struct flow *flow, const struct packet *packet)
{
    struct inbound *message = flow->partial;
    if (!message) {
        message = malloc(sizeof *message);
        void *bytes = packet->total ? malloc(packet->total) : NULL;
        if (!message || (packet->total && !bytes)) {
            free(message);
            free(bytes);
            return false;
        }
        *message = (struct inbound){.bytes = bytes, .size = packet->total, .tag = packet->tag};
        flow->partial = message;
    }
    if (packet->total != message->size || packet->offset != message->filled) {
        rml_peer_lose(flow->peer, WEFT_ERR_PEER_LOST,
                      "it sent rml fragments that do not fit together");
        return true;
    }
    if (message->bytes)
        memcpy((char *)message->bytes + message->filled, packet->body, packet->size);
    if (packet->size < message->size - message->filled) {
        message->filled += (uint32_t)packet->size;
        flow->expected += packet->size;
        return true;
    }
    message->flow = flow;
    if (!match_arrive(flow->peer->rml, message)) {
        message->flow = NULL;
        return false;
    }
    flow->partial = NULL;
    flow->answered = true;
    hold_add(flow, packet->total);
    flow->expected += packet->size + MESSAGE_COST;
    flow->awaits_answer = !is_service(message->tag) && !is_self(flow->peer);
    if (flow->awaits_answer)
        flow_schedule(flow);
    return true;
}

bool flow_receive(struct flow *flow, const struct packet *packet)
{
    if (packet->ack > flow->acked && is_boundary(flow, packet->ack)) {
        retire(flow, packet->ack, WEFT_OK, NULL);
        if (flow->sent < flow->end)
            flow_schedule(flow);
    }
    if (packet->base > flow->expected) {
        flow->expected = packet->base;
        inbound_destroy(flow->partial);
        flow->partial = NULL;
    }
    if (packet->ask) {
        flow->owed = true;
        flow_schedule(flow);
    }
    /* A fragment that is not the expected one is a duplicate, or follows a gap and will be sent
     * again. */
    return packet->kind != PACKET_DATA || packet->seq != flow->expected ||
           take_fragment(flow, packet);
}
