#include "framework/conduit/hold.h"

#include "framework/conduit/handler.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/split.h"

#include <stdlib.h>
#include <string.h>

struct held {
    struct list node;
    uint64_t header;
    size_t size;
    uint64_t bytes[];
};

static bool must_wait(const struct channel *channel, uint64_t header)
{
    if (!channel->ep->enabled && !channel->ep->closing)
        return true;
    return wire_type(header) == WIRE_REQUEST_SPLIT && !split_has_arrived(channel);
}

bool hold_if_needed(struct channel *channel, const struct frame *frame)
{
    struct list *queue = &channel->held[wire_class(frame->header)];
    if (list_empty(queue) && !must_wait(channel, frame->header))
        return false;

    struct held *held = malloc(sizeof *held + frame->size);
    if (!held) {
        peer_drop(channel->peer, "there was no memory to hold its message");
        return true;
    }
    *held = (struct held){.header = frame->header, .size = frame->size};
    if (frame->size)
        memcpy(held->bytes, frame->data, frame->size);
    list_append(queue, &held->node);
    channel->holding++;
    return true;
}

void hold_review(struct channel *channel)
{
    struct conduits *all = channel->ep->all;
    if (channel->holding)
        chore_add(all, &all->resumable, &channel->resume_node);
}

void hold_review_all(weft_ep_t *ep)
{
    LIST_EACH (node, &ep->channel_list)
        hold_review(CONTAINER_OF(node, struct channel, ep_node));
}

bool hold_replies_are_due(const weft_ep_t *ep)
{
    LIST_EACH (node, &ep->all->resumable) {
        const struct channel *channel = CONTAINER_OF(node, struct channel, resume_node);
        if (channel->ep == ep && !list_empty(&channel->held[WEFT_FRAME_REPLY]))
            return true;
    }
    return false;
}

static void release_class(struct channel *channel, struct list *queue)
{
    while (!list_empty(queue) && !channel->peer->dropped &&
           !must_wait(channel, CONTAINER_OF(queue->next, struct held, node)->header)) {
        struct held *held = CONTAINER_OF(list_pop(queue), struct held, node);
        channel->holding--;
        struct frame frame = {held->header, (uint8_t *)held->bytes, held->size, 0, 0};
        if (!handler_receive(channel, frame))
            peer_reject(channel->peer, held->header);
        free(held);
    }
}

void hold_release(struct conduits *all)
{
    for (struct list *node; (node = list_pop(&all->resumable));) {
        struct channel *channel = CONTAINER_OF(node, struct channel, resume_node);
        release_class(channel, &channel->held[WEFT_FRAME_REPLY]);
        release_class(channel, &channel->held[WEFT_FRAME_DATA]);
        release_class(channel, &channel->held[WEFT_FRAME_REQUEST]);
    }
}

void hold_discard(struct channel *channel)
{
    for (unsigned i = 0; i < WEFT_FRAME_CLASSES; i++)
        for (struct list *node; (node = list_pop(&channel->held[i]));)
            free(CONTAINER_OF(node, struct held, node));
    channel->holding = 0;
    list_remove(&channel->resume_node);
}
