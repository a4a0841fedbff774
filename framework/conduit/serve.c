#include "framework/conduit/serve.h"

#include "framework/conduit/channel.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/segment.h"

#include <weft/memory.h>

#include <string.h>

static uint64_t segment_size(const struct channel *channel, uint32_t serial)
{
    const struct segment *segment = channel ? &channel->ep->segment : NULL;
    return segment && segment_is_meant(segment, serial) ? segment->size : 0;
}

static void answer(struct peer *peer, uint64_t token, bool failed, uint64_t value)
{
    outbox_signal(peer, WIRE_RESULT, &(struct wire_result){token, failed, value},
                  sizeof(struct wire_result));
}

/* Every part is checked against the whole put, so one that does not fit changes nothing. */
void *serve_place(const struct channel *channel, const struct wire_data *head,
                  const struct frame *frame)
{
    if (!channel || !frame->total || channel->peer->put_failed ||
        !segment_holds(segment_size(channel, head->segment), head->offset, frame->total))
        return NULL;
    return channel->ep->segment.base + head->offset + frame->at;
}

void serve_placed(struct peer *peer, struct channel *channel, const struct wire_data *head,
                  const struct frame *frame, bool stored)
{
    peer->put_failed |= !stored;
    if (!frame_is_last(frame))
        return;
    if (channel && !peer->put_failed)
        count_traffic(channel->stats.requests_received, WEFT_KIND_PUT, frame->total);
    answer(peer, head->token, peer->put_failed, segment_size(channel, head->segment));
    peer->put_failed = false;
}

bool serve_put(struct peer *peer, struct channel *channel, struct frame *frame)
{
    const struct wire_data *head = frame_open(frame, sizeof *head);
    if (!head)
        return false;
    void *place = serve_place(channel, head, frame);
    if (place)
        memcpy(place, frame->data, frame->size);
    serve_placed(peer, channel, head, frame,
                 segment_holds(segment_size(channel, head->segment), head->offset, frame->total));
    return true;
}

static uint64_t apply(uint64_t *word, const struct wire_ask *ask)
{
    if (ask->atomic == WEFT_ATOMIC_FETCH_ADD)
        return __atomic_fetch_add(word, ask->value, __ATOMIC_SEQ_CST);
    if (ask->atomic == WEFT_ATOMIC_SWAP)
        return __atomic_exchange_n(word, ask->value, __ATOMIC_SEQ_CST);
    uint64_t old = ask->expected;
    __atomic_compare_exchange_n(word, &old, ask->value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return old;
}

uint64_t serve_atomic(void *word, const struct wire_ask *ask)
{
    if ((uintptr_t)word % sizeof(uint64_t) == 0)
        return apply(word, ask);
    uint64_t aligned;
    memcpy(&aligned, word, sizeof aligned);
    uint64_t old = apply(&aligned, ask);
    memcpy(word, &aligned, sizeof aligned);
    return old;
}

/* The answer is read from the segment as the wire takes it, so a huge get costs no memory. */
static void send_data(struct channel *channel, const struct wire_ask *ask)
{
    struct segment *segment = &channel->ep->segment;
    struct wire_data head = {.token = ask->token};
    struct message message = {WIRE_GET_DATA | WIRE_PART, &head, sizeof head,
                              segment->base + ask->offset, ask->value};
    struct outgoing *outgoing;
    if (outgoing_create(&message, KEEP_BORROW, &outgoing) != WEFT_OK) {
        peer_drop(channel->peer, weft_last_error());
        return;
    }
    outgoing->serving = segment;
    outbox_post(channel->peer, outgoing);
}

bool serve_ask(struct peer *peer, struct channel *channel, struct frame *frame)
{
    const struct wire_ask *sent = frame_open(frame, sizeof *sent);
    if (!sent)
        return false;
    const struct wire_ask ask = *sent;
    enum wire_type type = wire_type(frame->header);
    if (ask.atomic > WEFT_ATOMIC_COMPARE_SWAP)
        return false;
    uint64_t size = type == WIRE_ATOMIC ? sizeof(uint64_t) : ask.value;
    uint64_t room = segment_size(channel, ask.segment);
    bool fits = segment_holds(room, ask.offset, size);
    if (!channel || !fits || !size || type == WIRE_QUERY) {
        answer(peer, ask.token, !fits, room);
    } else if (type == WIRE_ATOMIC) {
        count_traffic(channel->stats.requests_received, WEFT_KIND_ATOMIC, size);
        answer(peer, ask.token, false, serve_atomic(channel->ep->segment.base + ask.offset, &ask));
    } else {
        count_traffic(channel->stats.requests_received, WEFT_KIND_GET, size);
        send_data(channel, &ask);
    }
    return true;
}
