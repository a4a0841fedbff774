#include "framework/conduit/split.h"

#include "framework/conduit/hold.h"
#include "framework/conduit/peer.h"
#include "framework/conduit/segment.h"

#include <stdlib.h>
#include <string.h>

/* A split Long whose data could not be stored. The segment may change before its header comes. */
struct long_failure {
    struct list node;
    uint64_t ordinal;
    weft_refusal_t refusal;
};

static struct long_failure *long_failure_at(struct channel *channel, struct list *node,
                                            uint64_t ordinal)
{
    if (node == &channel->long_failures)
        return NULL;
    struct long_failure *failure = CONTAINER_OF(node, struct long_failure, node);
    return failure->ordinal == ordinal ? failure : NULL;
}

bool split_store(struct channel *channel, struct frame *frame)
{
    const struct wire_data *head = frame_open(frame, sizeof *head);
    if (!head)
        return false;
    const weft_ep_t *ep = channel->ep;
    bool doomed = channel->longs_stored < channel->longs_void ||
                  long_failure_at(channel, channel->long_failures.prev, channel->longs_stored);
    weft_refusal_t refusal =
        ep->enabled ? segment_refusal(&ep->segment, head->segment, head->offset, frame->total)
                    : WEFT_REFUSAL_ENDPOINT;
    if (!doomed && !refusal && frame->size) {
        memcpy(ep->segment.base + head->offset + frame->at, frame->data, frame->size);
    } else if (!doomed && refusal) {
        struct long_failure *failure = malloc(sizeof *failure);
        if (!failure) {
            peer_drop(channel->peer, "there was no memory to refuse its message");
            return true;
        }
        *failure = (struct long_failure){.ordinal = channel->longs_stored, .refusal = refusal};
        list_append(&channel->long_failures, &failure->node);
    }
    channel->long_begun = !frame_is_last(frame);
    if (frame_is_last(frame)) {
        channel->longs_stored++;
        hold_review(channel);
    }
    return true;
}

weft_refusal_t split_take_outcome(struct channel *channel)
{
    uint64_t ordinal = channel->longs_run++;
    if (!long_failure_at(channel, channel->long_failures.next, ordinal))
        return ordinal < channel->longs_void ? WEFT_REFUSAL_SEGMENT : WEFT_REFUSAL_NONE;
    struct long_failure *failure =
        CONTAINER_OF(list_pop(&channel->long_failures), struct long_failure, node);
    weft_refusal_t refusal = failure->refusal;
    free(failure);
    return refusal;
}

void split_discard(struct channel *channel)
{
    for (struct list *node; (node = list_pop(&channel->long_failures));)
        free(CONTAINER_OF(node, struct long_failure, node));
}
