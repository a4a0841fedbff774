#include "framework/conduit/loopback.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FRAME (WEFT_MAX_MEDIUM + 1024)
#define MAX_QUEUED ((size_t)256 * 1024)

struct queued {
    struct list node;
    uint64_t header;
    size_t size;
    uint64_t bytes[];
};

static weft_status_t loopback_send(void *link, uint64_t header, const void *head, size_t head_size,
                                   const void *body, size_t body_size)
{
    struct conduits *all = link;
    if (all->loopback_bytes >= MAX_QUEUED)
        return WEFT_ERR_AGAIN;
    struct queued *frame = malloc(sizeof *frame + head_size + body_size);
    if (!frame)
        return WEFT_FAIL_MEMORY("a message to this rank");
    *frame = (struct queued){.header = header, .size = head_size + body_size};
    if (head_size)
        memcpy(frame->bytes, head, head_size);
    if (body_size)
        memcpy((uint8_t *)frame->bytes + head_size, body, body_size);
    all->loopback_bytes += sizeof *frame + frame->size;
    chore_add(all, &all->loopback, &frame->node);
    return WEFT_OK;
}

void loopback_init(struct conduits *all)
{
    list_init(&all->loopback);
    all->self = (struct transport){.all = all, .ops.send = loopback_send};
}

void loopback_fini(struct conduits *all)
{
    for (struct list *node; (node = list_pop(&all->loopback));)
        free(node);
}

void loopback_connect(struct peer *peer)
{
    peer->transport = &peer->all->self;
    peer->link.link = peer->all;
    peer->link.max_frame = MAX_FRAME;
    peer->first_window = (uint32_t)peer->all->config->credits;
}

void loopback_poll(struct conduits *all)
{
    struct list batch;
    list_move(&batch, &all->loopback);
    all->loopback_bytes = 0;
    for (struct list *node; (node = list_pop(&batch));) {
        struct queued *frame = CONTAINER_OF(node, struct queued, node);
        weft_conduit_deliver(&all->self.conduit, all->rank, frame->header, frame->bytes,
                             frame->size);
        free(frame);
    }
}
