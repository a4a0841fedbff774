#include <weft/component/order.h>

#include <stdlib.h>
#include <string.h>

#define MAX_AHEAD (1U << 20) /* far beyond what credits allow, so the frame is another job's */

struct weft_early_frame {
    struct weft_early_frame *next;
    uint64_t header;
    uint32_t sequence;
    size_t size;
    uint64_t data[];
};

void weft_order_init(weft_order_t *order, weft_conduit_t *conduit, int rank)
{
    *order = (weft_order_t){.rank = rank, .conduit = conduit};
    for (int i = 0; i < WEFT_FRAME_CLASSES; i++)
        order->sent[i] = order->expected[i] = conduit->job->id;
}

void weft_order_clear(weft_order_t *order)
{
    while (order->early) {
        struct weft_early_frame *frame = order->early;
        order->early = frame->next;
        free(frame);
    }
}

static void keep(weft_order_t *order, uint64_t header, uint32_t sequence, const void *data,
                 size_t size)
{
    struct weft_early_frame *frame = malloc(sizeof *frame + size);
    if (!frame) {
        weft_conduit_lost(order->conduit, order->rank, "out of memory for a frame that came early");
        return;
    }
    *frame = (struct weft_early_frame){order->early, header, sequence, size};
    if (size)
        memcpy(frame->data, data, size);
    order->early = frame;
}

static void deliver_kept(weft_order_t *order, unsigned class)
{
    for (struct weft_early_frame **at = &order->early; *at;) {
        struct weft_early_frame *frame = *at;
        if ((frame->header & WEFT_FRAME_CLASS_MASK) != class ||
            frame->sequence != order->expected[class]) {
            at = &frame->next;
            continue;
        }
        *at = frame->next;
        order->expected[class]++;
        weft_conduit_deliver(order->conduit, order->rank, frame->header, frame->data, frame->size);
        free(frame);
        at = &order->early;
    }
}

__attribute__((noinline)) static void deliver_or_keep(weft_order_t *order, uint64_t header,
                                                      uint32_t sequence, void *data, size_t size)
{
    unsigned class = header & WEFT_FRAME_CLASS_MASK;
    if (class >= WEFT_FRAME_CLASSES || sequence - order->expected[class] > MAX_AHEAD) {
        weft_log(order->conduit->component, 2, "dropped a stray frame marked as rank %d's",
                 order->rank);
    } else if (sequence == order->expected[class]) {
        order->expected[class]++;
        weft_conduit_deliver(order->conduit, order->rank, header, data, size);
        deliver_kept(order, class);
    } else {
        keep(order, header, sequence, data, size);
    }
}

void weft_order_deliver(weft_order_t *order, uint64_t header, uint32_t sequence, void *data,
                        size_t size)
{
    unsigned class = header & WEFT_FRAME_CLASS_MASK;
    if (class >= WEFT_FRAME_CLASSES || sequence != order->expected[class] || order->early) {
        deliver_or_keep(order, header, sequence, data, size);
        return;
    }
    order->expected[class]++;
    weft_conduit_deliver(order->conduit, order->rank, header, data, size);
}

void weft_order_tally(const weft_order_t *order, weft_conduit_tally_t *tally)
{
    for (int i = 0; i < WEFT_FRAME_CLASSES; i++) {
        tally->sent[i] = order->sent[i] - order->conduit->job->id;
        tally->delivered[i] = order->expected[i] - order->conduit->job->id;
    }
}
