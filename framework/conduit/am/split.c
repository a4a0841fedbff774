#include "framework/conduit/am/split.h"

#include "framework/conduit/rma/segment.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/*
 * Why a Long's data was not stored. The reason is kept, as the segment may change before the header
 * arrives.
 */
struct long_failure {
    struct inbox_item item;
    uint64_t ordinal;
    weft_refusal_t refusal;
};

static struct long_failure *failure_at(struct inbox *inbox, struct list *node, uint64_t ordinal)
{
    if (node == &inbox->long_failures)
        return NULL;
    struct long_failure *failure = CONTAINER_OF(node, struct long_failure, item.node);
    return failure->ordinal == ordinal ? failure : NULL;
}

static bool is_void(const struct channel *channel, uint64_t ordinal, uint64_t offset)
{
    return ordinal < channel->inbox->longs_void && segment_find(channel->ep, offset)->start == 0;
}

bool split_store(struct channel *channel, struct frame *frame)
{
    const struct wire_data *head = frame_open(frame, sizeof *head);
    if (!head)
        return false;
    struct inbox *inbox = inbox_get(channel);
    if (!inbox)
        return true;
    const struct region *region = segment_find(channel->ep, head->offset);
    bool failed_already = is_void(channel, inbox->longs_stored, head->offset) ||
                          failure_at(inbox, inbox->long_failures.prev, inbox->longs_stored);
    weft_refusal_t refusal = channel->ep->enabled
                                 ? region_refusal(region, head->segment, head->offset, frame->total)
                                 : WEFT_REFUSAL_ENDPOINT;
    if (!failed_already && !refusal && frame->size) {
        memcpy(region_address(region, head->offset + frame->at), frame->data, frame->size);
    } else if (!failed_already && refusal) {
        struct long_failure *failure = malloc(sizeof *failure);
        if (!failure) {
            peer_drop(channel->peer, "there was no memory to refuse its message");
            return true;
        }
        *failure = (struct long_failure){.ordinal = inbox->longs_stored, .refusal = refusal};
        list_append(&inbox->long_failures, &failure->item.node);
    }
    inbox->long_begun = !frame_is_last(frame);
    if (frame_is_last(frame)) {
        inbox->longs_stored++;
        inbox_resume(channel);
    }
    return true;
}

weft_refusal_t split_take_outcome(struct channel *channel, uint64_t offset)
{
    assert(split_has_arrived(channel));
    struct inbox *inbox = channel->inbox;
    uint64_t ordinal = inbox->longs_run++;
    struct long_failure *failure = failure_at(inbox, inbox->long_failures.next, ordinal);
    if (!failure)
        return is_void(channel, ordinal, offset) ? WEFT_REFUSAL_SEGMENT : WEFT_REFUSAL_NONE;
    weft_refusal_t refusal = failure->refusal;
    list_remove(&failure->item.node);
    free(failure);
    return refusal;
}

void split_void_all(weft_ep_t *ep)
{
    CHANNELS_EACH (channel, ep)
        if (channel->inbox)
            channel->inbox->longs_void = channel->inbox->longs_stored + channel->inbox->long_begun;
}
