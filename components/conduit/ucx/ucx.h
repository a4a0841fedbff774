/*
 * The ucx conduit: one context and worker of UCX's protocol layer (UCP), and an endpoint for each
 * peer that is sent to.
 *
 * A frame is an eager active message. UCX promises no order among those, so each has a sequence
 * number. Without threads, frames are delivered inside UCX's callback. Its other callbacks only
 * note what has ended, and `poll` tells the framework, because they also run inside `disconnect`.
 */
#ifndef UCX_H
#define UCX_H

#include <weft/component/conduit.h>
#include <weft/component/descriptor.h>
#include <weft/component/order.h>

#include <ucp/api/ucp.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S (1000 * NS_PER_MS)

enum rma {
    RMA_AUTO,
    RMA_ALWAYS,
    RMA_NEVER
};

struct config {
    const char *transports;
    const char *devices;
    int rma;
    uint64_t chunk_size;
    int64_t in_flight;
};

/* The functions of libucp that the conduit calls, without their prefix. */
#define UCP_FUNCTIONS(X)                                                                           \
    X(am_send_nbx)                                                                                 \
    X(cleanup)                                                                                     \
    X(config_modify)                                                                               \
    X(config_read)                                                                                 \
    X(config_release)                                                                              \
    X(dt_create_generic)                                                                           \
    X(dt_destroy)                                                                                  \
    X(ep_close_nbx)                                                                                \
    X(ep_create)                                                                                   \
    X(ep_flush_nbx)                                                                                \
    X(ep_rkey_unpack)                                                                              \
    X(get_nbx)                                                                                     \
    X(get_version_string)                                                                          \
    X(init_version)                                                                                \
    X(mem_map)                                                                                     \
    X(mem_unmap)                                                                                   \
    X(put_nbx)                                                                                     \
    X(request_free)                                                                                \
    X(rkey_buffer_release)                                                                         \
    X(rkey_destroy)                                                                                \
    X(rkey_pack)                                                                                   \
    X(worker_arm)                                                                                  \
    X(worker_create)                                                                               \
    X(worker_destroy)                                                                              \
    X(worker_get_address)                                                                          \
    X(worker_get_efd)                                                                              \
    X(worker_progress)                                                                             \
    X(worker_release_address)                                                                      \
    X(worker_set_am_recv_handler)

struct library {
#define DECLARE(name) __typeof__(ucp_##name) *(name);
    UCP_FUNCTIONS(DECLARE)
#undef DECLARE
    __typeof__(ucs_status_string) *status_string;
};

#define MESSAGE_ID 0

/* Goes before each frame. Integers on the wire are little-endian. */
struct prefix {
    uint64_t header;
    uint32_t rank;
    uint32_t sequence;
};

/* What a frame leaves free of a chunk, so that with UCX's headers it fits a segment of that size.
 */
#define CHUNK_RESERVE 64
#define MIN_CHUNK (WEFT_FRAME_MIN + CHUNK_RESERVE)

struct address {
    uint64_t chunk_size;
    /* Only the worker address's real length is sent. */
    unsigned char worker[WEFT_CONDUIT_MAX_ADDRESS - sizeof(uint64_t)];
};

struct peer {
    struct ucx *ucx;
    ucp_ep_h ep; /* NULL before connect, and once the peer is gone */
    weft_order_t order;
    int rank;
    int in_flight;    /* the operations that it holds */
    int requests;     /* the calls for it whose callbacks have yet to run */
    int borrowed;     /* how many of those use the caller's memory */
    int system_sends; /* how many of those `drain` waits for */
    uint32_t transfers_begun;
    uint32_t transfers_ended;
    bool gone;            /* the framework has disconnected it */
    ucs_status_t failure; /* the first error that UCX gave for it */
    struct peer *next_failed;
    struct remote_key *keys;
    struct op *flushing;  /* the puts that the flush in flight covers */
    struct op *unflushed; /* the puts that wait for the next flush */
    struct op *backlog;   /* the frames that wait to be offered again, oldest first */
    struct op **backlog_end;
    struct peer *next_backlogged;
};

/* A peer's key, as UCX has unpacked it. */
struct remote_key {
    struct remote_key *next;
    const void *packed;
    uint64_t base;
    ucp_rkey_h rkey;
};

struct part {
    const void *bytes;
    size_t size;
};

/* Copies the part to `to`, unless it is there already, and points it at the copy. */
static inline void part_move(struct part *part, char *to)
{
    if (part->bytes != to)
        weft_frame_copy(to, part->bytes, part->size);
    part->bytes = to;
}

/* A frame or a transfer in flight. */
struct op {
    struct op *next;
    struct op *next_made;
    struct peer *peer;

    /* A frame. */
    struct prefix prefix;
    struct part head;
    struct part body;
    weft_sending_t *sending; /* NULL unless those two are borrowed */
    bool taken;              /* in a backlog: UCX has the frame, and only its trailer waits */

    /* A transfer. */
    weft_transfer_t *transfer;
    struct part source; /* of a put */
    void *copy;         /* of the source, if UCX could not use that */
    uint64_t remote;
    ucp_rkey_h rkey;

    char chunk[]; /* holds a frame that must wait, unless it is borrowed */
};

struct ucx {
    weft_conduit_t *conduit;
    const struct config *config;
    struct library ucp;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_datatype_t frame_type; /* packs an op's frame; 0 until it is made */
    char transports[128];      /* as UCX_TLS would give them */
    bool sockets;              /* they may include tcp */
    bool only_sockets;         /* they are tcp alone */
    bool backlogs;             /* frames wait in their peer's backlog, and not in UCX */
    bool native;               /* puts and gets are UCX's, and not frames */
    bool emulated;             /* for some peers, UCX may do those in software */
    bool local; /* segments are mapped instead, as the transports are shared memory alone */
    char reach[96];
    bool mellanox; /* the host has an adapter of that make */
    size_t chunk_size;
    weft_watch_t *watch;
    weft_nap_t nap;

    struct peer **peers; /* by rank; each is made on first use, and kept until close */
    struct peer *failed; /* to report lost once their last frames are delivered */
    int failed_polls;    /* for how long they have waited */

    struct op *made; /* every operation */
    struct op *free;
    struct op *ended; /* for `poll` to report */
    int in_flight;
    struct peer *backlogged; /* each peer that has a backlog */

    uint32_t wire_rank; /* this rank, as in a prefix */
    void *aligned;      /* a chunk for a frame that UCX has not aligned */
    bool holding;       /* frames must wait until UCX has returned */
    struct held_frame *held;

    struct region *regions;
    struct address address;
    size_t address_size;
};

/* library.c */
weft_status_t library_load(struct library *ucp);

/* Between these, UCX's messages on this thread go to the component's log, and into ucx_fail's. */
void library_capture_log(const weft_component_t *component);
void library_release_log(void);

/* Describes the error that a call of UCX returned, and returns a status for it. */
weft_status_t ucx_fail(const struct ucx *ucx, const char *call, ucs_status_t error);

/* choose.c: declines, or sets `transports` and the fields that follow from them. */
weft_status_t choose_transports(struct ucx *ucx);
weft_status_t choose_settings(struct ucx *ucx, ucp_config_t *settings);

/* peer.c */
struct peer *peer_get(struct ucx *ucx, int rank); /* NULL if memory is short */
weft_status_t peer_connect(void *self, int rank, const void *address, size_t size,
                           weft_conduit_link_t *link);
void peer_disconnect(void *self, int rank);
void peers_close(struct ucx *ucx);

/* Has a later poll report the peer lost. Returns WEFT_ERR_AGAIN, for a call that failed so. */
weft_status_t peer_fail(struct peer *peer, ucs_status_t error);

/* For a callback: frees its request. Returns whether that succeeded, and the peer is still there.
 */
bool peer_end_request(struct peer *peer, void *request, ucs_status_t status);

/* Takes an operation, or returns WEFT_ERR_AGAIN if the peer has its share or has failed. */
weft_status_t op_take(struct peer *peer, struct op **op);
void op_release(struct op *op);

static inline void op_push(struct op **list, struct op *op)
{
    op->next = *list;
    *list = op;
}

static inline ucp_request_param_t with_callback(ucp_send_nbx_callback_t callback, void *user)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = callback,
        .user_data = user,
    };
}

/* Sends a message now, or returns UCS_ERR_NO_RESOURCE if it has no room or is too large for that.
 */
static inline ucs_status_t send_at_once(const struct peer *peer, struct part header,
                                        struct part data)
{
    static const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL,
        .flags = UCP_AM_SEND_FLAG_EAGER,
    };
    return UCS_PTR_RAW_STATUS(peer->ucx->ucp.am_send_nbx(
        peer->ep, MESSAGE_ID, header.bytes, header.size, data.bytes, data.size, &param));
}

/* frames.c */
weft_status_t frames_open(struct ucx *ucx);
void frames_close(struct ucx *ucx);
void frames_deliver_held(struct ucx *ucx);
weft_status_t frame_send(void *link, uint64_t header, const void *head, size_t head_size,
                         const void *body, size_t body_size);
weft_status_t frame_send_borrowed(void *link, uint64_t header, const void *head, size_t head_size,
                                  const void *body, size_t body_size, weft_sending_t *sending);
weft_status_t frames_drain(void *link);
bool frame_is_system(const struct op *op);

/* Copies the frame into its chunk, after room for the prefix. */
void frame_keep(struct op *op);

/* Takes the operation, and has UCX send its frame when there is room. */
ucs_status_t frame_post(struct op *op);

/* backlog.c: takes the operation, and offers its frame until UCX sends it or the peer fails. */
void backlog_send(struct op *op);

/* For `poll`: offers what waits, and frees what gone peers left. Returns whether there was work. */
bool backlog_poll(struct ucx *ucx);

/* memory.c */
weft_status_t region_expose(void *self, void *base, size_t size, int fd, void *key, void **region);
weft_status_t region_expose_private(void *self, void *base, size_t size, void *key, void **region);
void region_conceal(void *self, void *region);

/* Sets the operation's `rkey`, and its `remote` to `offset` in the peer's region. */
weft_status_t key_open(struct op *op, const void *key, uint64_t offset);
void key_forget(void *link, const void *key);

/* transfer.c */
weft_status_t transfer_put(void *link, const void *key, uint64_t offset, const void *src,
                           size_t size, weft_transfer_t *transfer);
weft_status_t transfer_get(void *link, const void *key, uint64_t offset, void *dst, size_t size,
                           weft_transfer_t *transfer);

/* progress.c */
weft_status_t progress_watch(struct ucx *ucx);
weft_poll_fn progress_poll;
weft_arm_fn progress_arm;

/* Progresses UCX, and keeps what comes for frames_deliver_held. Returns whether there was work. */
bool progress_holding(struct ucx *ucx);

#endif
