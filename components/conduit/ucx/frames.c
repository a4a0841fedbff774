/*
 * Sending and receiving frames.
 *
 * UCX packs a frame straight from the caller's memory into its own buffers. The frame is
 * copied to its operation's chunk only if it has to wait, and is not borrowed. For UCX 1.13's tcp,
 * backlog.c sends instead.
 */
#include "ucx.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define MAX_INLINE 256

struct held_frame {
    struct held_frame *next;
    struct prefix prefix;
    size_t size;
    uint64_t data[];
};

static void *start_packing(void *context, const void *op, size_t count)
{
    (void)context, (void)count;
    return (void *)op;
}

static size_t packed_size(void *state)
{
    const struct op *op = state;
    return sizeof op->prefix + op->head.size + op->body.size;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    const struct op *op = state;
    const struct part parts[] = {{&op->prefix, sizeof op->prefix}, op->head, op->body};
    size_t packed = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (offset >= parts[i].size) {
            offset -= parts[i].size;
            continue;
        }
        size_t size = parts[i].size - offset;
        if (size > room - packed)
            size = room - packed;
        memcpy((char *)to + packed, (const char *)parts[i].bytes + offset, size);
        packed += size;
        offset = 0;
    }
    return packed;
}

static void finish_packing(void *state)
{
    (void)state;
}

static inline void join(char *to, struct part head, struct part body)
{
    weft_frame_copy(to, head.bytes, head.size);
    weft_frame_copy(to + head.size, body.bytes, body.size);
}

void frame_keep(struct op *op)
{
    char *to = op->chunk + sizeof op->prefix;
    part_move(&op->head, to);
    part_move(&op->body, to + op->head.size);
}

bool frame_is_system(const struct op *op)
{
    return (le64toh(op->prefix.header) & WEFT_FRAME_CLASS_MASK) == WEFT_FRAME_SYSTEM;
}

static void on_sent(void *request, ucs_status_t status, void *user)
{
    struct op *op = user;
    op->peer->system_sends -= frame_is_system(op);
    op->peer->borrowed -= op->sending != NULL;
    if (peer_end_request(op->peer, request, status) && op->sending)
        op_push(&op->peer->ucx->ended, op);
    else
        op_release(op);
}

static void on_trailer_sent(void *request, ucs_status_t status, void *user)
{
    struct peer *peer = user;
    peer->system_sends--;
    peer_end_request(peer, request, status);
}

/*
 * UCX's tcp calls a message sent while the end of it still waits for room in the socket, but takes
 * no other until that has gone. So an empty message after a system frame tells `drain` when it has.
 * A flush would not do: it waits for an answer, and the peer may have left the collective.
 */
static void send_trailer(struct peer *peer)
{
    const ucp_request_param_t param = with_callback(on_trailer_sent, peer);
    void *request = peer->ucx->ucp.am_send_nbx(peer->ep, MESSAGE_ID, NULL, 0, "", 0, &param);
    if (UCS_PTR_IS_ERR(request)) {
        peer_fail(peer, UCS_PTR_STATUS(request));
    } else if (request) {
        peer->requests++;
        peer->system_sends++;
    }
}

static struct prefix prefix_for(const struct peer *peer, uint64_t header)
{
    return (struct prefix){htole64(header), peer->ucx->wire_rank,
                           htole32(peer->order.sent[header & WEFT_FRAME_CLASS_MASK])};
}

static inline void end_frame(struct peer *peer, bool system)
{
    if (system && peer->ucx->sockets)
        send_trailer(peer);
}

/*
 * Packing keeps UCX from sending in place. An adapter would have to register the frame first, which
 * costs more than the copy, and UCX 1.13's tcp crashes if such a send is cancelled halfway.
 */
ucs_status_t frame_post(struct op *op)
{
    struct peer *peer = op->peer;
    const bool system = frame_is_system(op);
    ucp_request_param_t param = with_callback(on_sent, op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_DATATYPE;
    param.flags = UCP_AM_SEND_FLAG_EAGER;
    param.datatype = peer->ucx->frame_type;
    void *request = peer->ucx->ucp.am_send_nbx(peer->ep, MESSAGE_ID, NULL, 0, op, 1, &param);
    if (UCS_PTR_IS_ERR(request)) {
        op_release(op);
        return UCS_PTR_STATUS(request);
    }
    if (request) {
        peer->requests++;
        peer->system_sends += system;
        peer->borrowed += op->sending != NULL;
        if (!op->sending)
            frame_keep(op);
    } else {
        weft_sending_t *sending = op->sending;
        op_release(op);
        if (sending)
            weft_conduit_sent(sending, WEFT_OK);
    }
    end_frame(peer, system);
    return UCS_OK;
}

weft_status_t frame_send_borrowed(void *link, uint64_t header, const void *head, size_t head_size,
                                  const void *body, size_t body_size, weft_sending_t *sending)
{
    struct peer *peer = link;
    struct op *op;
    weft_status_t status = op_take(peer, &op);
    if (status)
        return status;
    op->prefix = prefix_for(peer, header);
    op->head = (struct part){head, head_size};
    op->body = (struct part){body, body_size};
    op->sending = sending;
    ucs_status_t error = UCS_OK;
    if (peer->ucx->backlogs)
        backlog_send(op);
    else
        error = frame_post(op);
    if (error)
        return error == UCS_ERR_NO_MEMORY ? WEFT_FAIL_MEMORY("a request of UCX")
                                          : peer_fail(peer, error);
    peer->order.sent[header & WEFT_FRAME_CLASS_MASK]++;
    return WEFT_OK;
}

/* Sends a small frame if UCX can take it at once, which needs no operation. */
__attribute__((always_inline)) static inline ucs_status_t
send_inline(const struct peer *peer, uint64_t header, struct part head, struct part body)
{
    struct {
        struct prefix prefix;
        char bytes[MAX_INLINE];
    } frame;
    frame.prefix = prefix_for(peer, header);
    join(frame.bytes, head, body);
    return send_at_once(peer, (struct part){0},
                        (struct part){&frame, sizeof frame.prefix + head.size + body.size});
}

weft_status_t frame_send(void *link, uint64_t header, const void *head, size_t head_size,
                         const void *body, size_t body_size)
{
    struct peer *peer = link;
    ucs_status_t status = UCS_ERR_NO_RESOURCE;
    if (head_size + body_size <= MAX_INLINE && !peer->failure && !peer->ucx->backlogs)
        status = send_inline(peer, header, (struct part){head, head_size},
                             (struct part){body, body_size});
    if (status == UCS_OK) {
        peer->order.sent[header & WEFT_FRAME_CLASS_MASK]++;
        end_frame(peer, (header & WEFT_FRAME_CLASS_MASK) == WEFT_FRAME_SYSTEM);
        return WEFT_OK;
    }
    return status == UCS_ERR_NO_RESOURCE
               ? frame_send_borrowed(link, header, head, head_size, body, body_size, NULL)
               : peer_fail(peer, status);
}

weft_status_t frames_drain(void *link)
{
    const struct peer *peer = link;
    return peer->system_sends || peer->failure ? WEFT_ERR_AGAIN : WEFT_OK;
}

static inline void deliver(struct ucx *ucx, const struct prefix *prefix, void *data, size_t size)
{
    int rank = (int)le32toh(prefix->rank);
    struct peer *peer = ucx->peers[rank] ? ucx->peers[rank] : peer_get(ucx, rank);
    if (!peer)
        weft_conduit_lost(ucx->conduit, rank, "out of memory for its first frame");
    else if (!peer->gone)
        weft_order_deliver(&peer->order, le64toh(prefix->header), le32toh(prefix->sequence), data,
                           size);
}

__attribute__((noinline)) static void hold(struct ucx *ucx, struct prefix prefix, struct part head,
                                           struct part body)
{
    const size_t size = head.size + body.size;
    struct held_frame *frame = malloc(sizeof *frame + size);
    if (!frame) {
        weft_conduit_lost(ucx->conduit, (int)le32toh(prefix.rank), "out of memory for its frame");
        return;
    }
    *frame = (struct held_frame){ucx->held, prefix, size};
    join((char *)frame->data, head, body);
    ucx->held = frame;
}

void frames_deliver_held(struct ucx *ucx)
{
    struct held_frame *oldest = NULL;
    while (ucx->held) {
        struct held_frame *frame = ucx->held;
        ucx->held = frame->next;
        frame->next = oldest;
        oldest = frame;
    }
    while (oldest) {
        struct held_frame *frame = oldest;
        oldest = frame->next;
        deliver(ucx, &frame->prefix, frame->data, frame->size);
        free(frame);
    }
}

static bool is_connected(const struct peer *peer)
{
    return peer && peer->ep;
}

/*
 * A frame from a backlog begins in UCX's header, and any other has none. It may also be the first
 * that UCX sees of its sender. UCX 1.13 crashes if a reply then makes the endpoint in this
 * callback.
 */
static ucs_status_t on_message(void *user, const void *header, size_t header_size, void *bytes,
                               size_t size, const ucp_am_recv_param_t *param)
{
    struct ucx *ucx = user;
    struct part head = {bytes, size};
    struct part body = {bytes, 0};
    if (header_size) {
        body = head;
        head = (struct part){header, header_size};
    }
    struct prefix prefix;
    if (head.size < sizeof prefix || head.size + body.size > ucx->chunk_size ||
        (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        return UCS_OK;
    memcpy(&prefix, head.bytes, sizeof prefix);
    if (le32toh(prefix.rank) >= (uint32_t)ucx->conduit->job->size)
        return UCS_OK;
    head = (struct part){(const char *)head.bytes + sizeof prefix, head.size - sizeof prefix};
    if (ucx->holding || (header_size && !is_connected(ucx->peers[le32toh(prefix.rank)]))) {
        hold(ucx, prefix, head, body);
        return UCS_OK;
    }
    void *data = (char *)bytes + sizeof prefix;
    if (header_size || (uintptr_t)data % sizeof(uint64_t)) {
        join(ucx->aligned, head, body);
        data = ucx->aligned;
    }
    deliver(ucx, &prefix, data, head.size + body.size);
    return UCS_OK;
}

weft_status_t frames_open(struct ucx *ucx)
{
    static const ucp_generic_dt_ops_t packing = {.start_pack = start_packing,
                                                 .packed_size = packed_size,
                                                 .pack = pack,
                                                 .finish = finish_packing};
    ucx->wire_rank = htole32((uint32_t)ucx->conduit->job->rank);
    if (!(ucx->aligned = malloc(ucx->chunk_size)))
        return WEFT_FAIL_MEMORY("the ucx conduit");
    ucs_status_t error = ucx->ucp.dt_create_generic(&packing, NULL, &ucx->frame_type);
    if (error)
        return ucx_fail(ucx, "ucp_dt_create_generic", error);
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = MESSAGE_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
        .arg = ucx,
    };
    error = ucx->ucp.worker_set_am_recv_handler(ucx->worker, &handler);
    return error ? ucx_fail(ucx, "ucp_worker_set_am_recv_handler", error) : WEFT_OK;
}

void frames_close(struct ucx *ucx)
{
    while (ucx->held) {
        struct held_frame *frame = ucx->held;
        ucx->held = frame->next;
        free(frame);
    }
    if (ucx->frame_type)
        ucx->ucp.dt_destroy(ucx->frame_type);
    free(ucx->aligned);
}
