/*
 * The rdma conduit: one reliable-datagram endpoint of libfabric, and one completion queue.
 *
 * A frame is a tagged message. Its header word is the tag, and its bytes follow a prefix that
 * names the sender: tags may have no bit to spare, and FI_SOURCE knows only the peers that this
 * rank has already sent to.
 *
 * Each worker has an instance with its own domain, which is all that FI_THREAD_DOMAIN asks for
 * threads to use them at once. The only state that instances share is the mutex of presets.c.
 */
#ifndef RDMA_H
#define RDMA_H

#include <weft/component/conduit.h>
#include <weft/component/descriptor.h>
#include <weft/component/order.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#define TAG_MASK ((UINT64_C(1) << WEFT_FRAME_HEADER_BITS) - 1)
#define TAG_IGNORE (TAG_MASK & ~(uint64_t)WEFT_FRAME_CLASS_MASK)
#define MAX_DOMAINS 64 /* the most devices that a rank chooses among */

struct config {
    const char *provider;
    const char *domain;
    uint64_t chunk_size;
    uint64_t transfer_size;
    int64_t in_flight;
    int64_t receives;
    int64_t registrations;
};

/*
 * The functions that libfabric exports. Its other calls go through the objects that these return.
 */
struct library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    uint32_t api; /* the version of the interface to ask for */
};

enum trait {
    TRAIT_SOCKETS = 1 << 0,    /* it is software over IP, and its domains are interfaces */
    TRAIT_ONE_HOST = 1 << 1,   /* it is software over shared memory */
    TRAIT_PREFERRED = 1 << 2,  /* it is the software to take if none is named */
    TRAIT_SHM = 1 << 3,        /* it needs the workarounds of shm.c */
    TRAIT_POLLED = 1 << 4,     /* its descriptor is not to be waited on */
    TRAIT_ONE_FABRIC = 1 << 5, /* its devices reach each other, whatever their fabrics' names */
    TRAIT_BY_SUBNET = 1 << 6,  /* only an IP subnet shows that two devices share a network */
    TRAIT_EARLY_PUTS = 1 << 7, /* a put may complete before it is visible */
    TRAITS_SOFTWARE = TRAIT_SOCKETS | TRAIT_ONE_HOST
};

struct provider {
    const char *name;
    unsigned traits;
    const char *refusal;      /* why it cannot be used, or NULL */
    const char *variant;      /* ends the names of domains that talk only to their like */
    const char *presets[5];   /* environment variables with their values, for presets.c */
    const char *job_variable; /* a variable that must hold 32 hex digits, peculiar to the job */
};

/* A way to use a device, as fi_getinfo lists it. */
struct offer {
    const struct fi_info *info;
    struct provider provider;
    bool usable;
    int merit;         /* how well its address suits the job */
    char network[128]; /* equal for one provider's devices if they reach each other */
};

/* Goes before each frame. Integers on the wire are little-endian. */
struct prefix {
    uint32_t rank;
    uint32_t sequence; /* counted per pair of ranks and class, from the job's id */
};

struct address {
    uint32_t chunk_size;
    uint8_t host_id[WEFT_HOST_ID_SIZE];
    /* Only the name's real length is sent. */
    unsigned char name[WEFT_CONDUIT_MAX_ADDRESS - sizeof(uint32_t) - WEFT_HOST_ID_SIZE];
};

struct peer {
    struct rdma *rdma;
    fi_addr_t address; /* FI_ADDR_NOTAVAIL until connect */
    int rank;
    int in_flight;                                      /* the operations that it holds */
    int system_sends;                                   /* how many of them send system frames */
    int bounces;                                        /* how many of them have bounce buffers */
    uint32_t pieces_posted, pieces_completed, refusals; /* for the tally */
    bool sent_any;
    bool received_any;
    bool gone;   /* the framework has disconnected it, and failed its transfers */
    int failure; /* the first error that a completion gave */
    struct peer *next_failed;
    weft_order_t order;
};

enum op_kind {
    OP_RECEIVE,
    OP_SEND,
    OP_SEND_SYSTEM,
    OP_PUT,
    OP_GET
};

/* A put or get, which moves in pieces if its operation's buffer is smaller than it. */
struct rma {
    weft_transfer_t *transfer; /* invalid once the peer is gone, as `local` is */
    char *local;               /* the part of the caller's memory that is still to move */
    size_t left;
    uint64_t remote;
    uint64_t key;
    bool key_mapped;
    bool confirming; /* a put has been written, and the read that confirms it is to complete */
};

/* A libfabric operation and its buffer. The provider is given no other local memory. */
struct op {
    struct fi_context2 context; /* for the provider; first, so that its address is the op's */
    struct op *next;
    enum op_kind kind;
    weft_frame_class_t class; /* the class that a receive matches */
    char *buffer;
    size_t size;
    bool bounce;       /* the buffer is a bounce buffer, and not a chunk */
    void *desc;        /* the descriptor of the buffer's registration */
    struct peer *peer; /* NULL for a receive, and while free */
    struct rma rma;
};

struct rdma {
    weft_conduit_t *conduit;
    const struct config *config;
    struct library fi;
    struct presets *presets; /* kept until close, as a provider may point into them */
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    weft_watch_t *watch; /* NULL if the provider has no descriptor to wait on */
    weft_nap_t nap;
    unsigned traits;
    int turn;        /* picks among equally near devices */
    int unconnected; /* peers to which a software provider may yet open a socket */
    size_t inject_size;

    struct peer **peers; /* by rank; each is made on first use, and kept until close */
    struct peer *failed; /* to report lost once the completion queue is empty */

    struct slab *slabs;
    struct op *free;        /* idle operations with chunks */
    struct op *free_bounce; /* idle operations with bounce buffers */
    struct op *unposted;    /* receives and pieces for the next poll to post */
    int in_flight;          /* operations for peers that are not gone */
    int bounces;            /* how many of them have bounce buffers */
    int added_receives[WEFT_FRAME_CLASSES];
    int bound;           /* the limit on in_flight */
    int most_bounces;    /* the limit on bounces */
    uint64_t starved_ns; /* since when a peer has waited for its first operation, or 0 */
    bool refused;        /* a call gave WEFT_ERR_AGAIN, and no event will say when to retry */

    struct region *regions;
    uint64_t next_key;

    int shm_fd;
    struct address address;
    size_t address_size;
    char reach[256];
    char path[128]; /* the provider and domain, for messages */
};

static inline bool is_transfer(const struct op *op)
{
    return op->peer && (op->kind == OP_PUT || op->kind == OP_GET);
}

static inline bool needs(const struct rdma *rdma, int mr_mode)
{
    return rdma->info->domain_attr->mr_mode & mr_mode;
}

/* library.c */
bool hardware_present(void);
weft_status_t library_load(struct library *fi);

/* Describes the error that a libfabric call returned, and returns a status for it. */
weft_status_t fabric_fail(const struct rdma *rdma, const char *call, ssize_t error);

/* providers.c */
extern const struct provider providers[]; /* ended by a row with no name */

/* The traits, refusal and variant of all the layers in a name such as "verbs;ofi_rxm". */
struct provider provider_named(const char *layers);

/* presets.c: runs `step` with the providers' presets in the environment. */
weft_status_t with_presets(struct rdma *rdma, weft_status_t (*step)(struct rdma *rdma));

/* choose.c: loads libfabric only if some provider could be used. */
weft_status_t choose_and_open(struct rdma *rdma);

/* network.c */
void offers_locate(struct offer *offers, size_t count, bool one_host); /* sets merit and network */
bool offer_is_variant(const struct offer *offer);
void offer_reach(const struct offer *offer, const weft_job_t *job, char *reach, size_t size);

/* Fails if a peer on another host has this rank's IP address, which would lead back here. */
weft_status_t check_distinct(const struct rdma *rdma, const struct address *theirs);

/* nearest.c: the offer whose device is closest to this thread's cores. `turn` picks among equals.
 */
const struct offer *nearest_offer(const struct offer *const *offers, size_t count, int turn);

/* endpoint.c: opens what `info` describes. Close it even after a failure; it can then open anew. */
weft_status_t endpoint_open(struct rdma *rdma);
void endpoint_close(struct rdma *rdma);

/* shm.c: what the provider shm needs before fi_enable, after it, and after the endpoint closes. */
weft_status_t shm_prepare(struct rdma *rdma);
void shm_start(struct rdma *rdma);
void shm_finish(struct rdma *rdma);

/* Frees the pages of a mapping that a peer may still access, but keeps its addresses out of use. */
void shm_reserve(void *base, size_t size);

/* inherit.c: sets close-on-exec on the sockets to a peer. */
void cloexec_connection(const struct peer *peer);

/* Wraps a call in which a software provider may connect or accept, and so open a descriptor. */
#define MAY_CONNECT(rdma, call)                                                                    \
    ((rdma)->unconnected ? (weft_fd_guard_begin(), end_fd_guard(call)) : (call))

static inline ssize_t end_fd_guard(ssize_t result)
{
    weft_fd_guard_end(-1);
    return result;
}

/* pool.c */

/* Sets this worker's share of the buffers. Call it again if the number of workers may have fallen.
 */
void pool_divide(struct rdma *rdma);

/* Makes operations with buffers of `size` bytes, and puts them at the head of `list`. */
weft_status_t ops_create(struct rdma *rdma, int count, size_t size, struct op **list);

/*
 * Takes an operation to move `size` bytes, or returns WEFT_ERR_AGAIN if the peer already has its
 * share. If no bounce buffer is available, the buffer is a chunk, however large `size` is.
 */
weft_status_t op_take(struct peer *peer, enum op_kind kind, size_t size, struct op **op);
void op_release(struct op *op);
void op_postpone(struct rdma *rdma, struct op *op); /* the next poll posts it */

/* Stops counting a lost peer's operations, which may never complete. */
void pool_write_off(const struct peer *peer);
void pool_deregister(struct rdma *rdma);
void pool_free(struct rdma *rdma);

/* The status for an operation that libfabric refused with `error`. */
weft_status_t not_posted(struct rdma *rdma, const char *call, ssize_t error);

/* frames.c */
struct peer *peer_get(struct rdma *rdma, int rank); /* NULL if memory is short */
weft_status_t receives_create(struct rdma *rdma);
ssize_t receive_post(struct rdma *rdma, struct op *op);
void receive_add(struct rdma *rdma, weft_frame_class_t class);
void frame_arrived(struct rdma *rdma, uint64_t tag, char *bytes, size_t size);
weft_status_t frame_send(void *link, uint64_t header, const void *head, size_t head_size,
                         const void *body, size_t body_size);
weft_status_t frames_drain(void *link);

/* memory.c */
weft_status_t memory_register(struct rdma *rdma, void *base, size_t size, uint64_t access,
                              struct fid_mr **mr);
void memory_deregister(struct fid_mr **mr); /* clears *mr, which may be NULL already */
size_t key_size(const struct rdma *rdma);

/* Sets the transfer's key, and points `remote` at the start of the peer's segment. */
weft_status_t key_open(struct rdma *rdma, const void *key, struct rma *rma);
void key_close(struct rdma *rdma, const struct rma *rma);

weft_status_t region_expose(void *self, void *base, size_t size, int fd, void *key, void **region);
weft_status_t region_expose_private(void *self, void *base, size_t size, void *key, void **region);
void region_conceal(void *self, void *region);

/* transfer.c */
weft_status_t transfer_put(void *link, const void *key, uint64_t offset, const void *src,
                           size_t size, weft_transfer_t *transfer);
weft_status_t transfer_get(void *link, const void *key, uint64_t offset, void *dst, size_t size,
                           weft_transfer_t *transfer);
ssize_t piece_post(struct rdma *rdma, struct op *op);

/* Ends a completed piece. Returns true if it was the last; otherwise the next is ready to post. */
bool piece_finish(struct op *op);

/* progress.c */
weft_status_t progress_watch(struct rdma *rdma);
weft_poll_fn progress_poll;
weft_arm_fn progress_arm;

#endif
