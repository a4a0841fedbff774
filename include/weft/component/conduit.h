/*
 * A conduit component moves frames between ranks: reliably, in order within a class, and without
 * ever blocking. The protocol (credits, fragments, refusals, collectives) is the framework's.
 *
 * A frame is a 48-bit header word and 0 to max_frame bytes. Operations are called one at a time,
 * with the context locked. `connect`, the two sends, `drain`, `map`, `put` and `get` may be called
 * during weft_conduit_deliver, by its thread or another; the others never are. Failures set the
 * last error, except WEFT_ERR_AGAIN.
 *
 * `rank` is always another rank of the job. A conduit over sockets can leave dialling,
 * authentication and framing to <weft/component/stream.h>.
 */
#ifndef WEFT_COMPONENT_CONDUIT_H
#define WEFT_COMPONENT_CONDUIT_H

#include <weft/component/job.h>

#include <string.h>

WEFT_BEGIN_DECLS

#define WEFT_CONDUIT_VERSION 1

#define WEFT_FRAME_HEADER_BITS 48
#define WEFT_FRAME_CLASS_MASK 0xFU /* the only bits of a header that a component interprets */
#define WEFT_FRAME_CLASSES 4

typedef enum weft_frame_class {
    WEFT_FRAME_REQUEST = 0,
    WEFT_FRAME_REPLY = 1,
    WEFT_FRAME_SYSTEM = 2,
    WEFT_FRAME_DATA = 3
} weft_frame_class_t;

#define WEFT_FRAME_MIN 1024           /* the least max_frame */
#define WEFT_FRAME_MAX 0x100000       /* 1 MiB: no frame is larger, whatever max_frame says */
#define WEFT_CONDUIT_MAX_ADDRESS 4096 /* bytes */
#define WEFT_CONDUIT_MAX_KEY 256      /* bytes of a segment's key */

/* The framework's side of an open conduit. Valid, and read-only, from open until close. */
typedef struct weft_conduit {
    size_t struct_size;
    weft_t *weft;
    const weft_job_t *job;
    weft_component_t *component;
    uint64_t peer_timeout_ns; /* a host that is silent for this long is gone */
    int neighbours; /* the most ranks that share a reach key; set before the first connect */
    bool everyone;  /* every rank is opening this conduit now, so open may be collective */
    bool alone;     /* no other conduit is permitted */
    bool threaded;  /* the context is WEFT_THREAD_SAFE, so operations come from several threads */
    int worker;     /* which of the context's workers this is open for, from 0 */
    int workers;    /* how many there are; it may fall to 1 before the first connect */
} weft_conduit_t;

/* Flags of an address. */
#define WEFT_CONDUIT_BLIND 0x1U /* the conduit cannot see a peer die, so the framework must */
/*
 * The conduit may be opened once for each worker, and different threads may use those instances at
 * once. Each connects to the same worker's instance on other ranks, and uses its own `job->loop`.
 * It must call nothing on `weft` that takes the context's lock.
 */
#define WEFT_CONDUIT_REOPENS 0x2U
/*
 * Equal reach keys do not prove that two ranks have a path, so start-up opens the next conduits
 * too. A pair that has one holds its traffic until a frame has been there and back. If `connect` or
 * `send` fails before that, or either end calls weft_conduit_lost, both ends disconnect and fall
 * back. The framework sets no timer, so report a missing path within peer_timeout_ns. The flag is
 * ignored in a conduit that has `map` or WEFT_CONDUIT_ONE_HOST.
 */
#define WEFT_CONDUIT_UNSURE 0x4U
/*
 * A lost peer's put may still arrive after `conceal`. The conduit is then given only memory
 * whose addresses Weft can keep out of use, and peers reach the program's own by messages.
 */
#define WEFT_CONDUIT_LATE_PUTS 0x8U
/*
 * Ranks with equal reach keys run on one host, as one user. Weft then maps their segments and
 * regions itself, and uses frames where it cannot. It ignores `key_size`, and never calls `expose`,
 * `expose_private`, `conceal`, `map`, `unmap`, `put`, `get` or `forget`.
 */
#define WEFT_CONDUIT_ONE_HOST 0x10U

/*
 * The framework passes this zeroed, but for struct_size. What it points to must stay valid until
 * close.
 */
typedef struct weft_conduit_address {
    size_t struct_size;
    /* The reach key: text that users see, such as a host_id in hex or a fabric's name. Two ranks
     * can use the conduit if theirs are equal. */
    const char *reach;
    const void *bytes; /* given to a peer's connect */
    size_t size;
    uint64_t flags;
    size_t key_size; /* the size of the keys that `expose` writes; the same on every rank */
} weft_conduit_address_t;

/* A link to one peer. The framework passes this zeroed, but for struct_size. */
typedef struct weft_conduit_link {
    size_t struct_size;
    void *link; /* the component's state, valid until close, for the operations that take a link */
    size_t max_frame;    /* the most that `send` is to be given, head and body together */
    size_t max_transfer; /* bytes in one put or get; 0 if there is no bound */
    size_t min_borrow; /* the least body that `send_borrowed` is given; 0 if it is not to be used */
    /*
     * Transfers of fewer bytes go in frames, and not by `put` or `get`; 0 if there is no bound. It
     * is only for speed: those must take any size, as the last piece of a transfer may be smaller.
     */
    size_t min_transfer;
} weft_conduit_link_t;

/*
 * The traffic with one peer. Counts start from 0, and wrap around. The framework passes this
 * zeroed, but for struct_size and `overdue`.
 */
typedef struct weft_conduit_tally {
    size_t struct_size;
    /* Bit c says that the peer's frames of class c are long overdue. If other peers may be holding
     * all the receive buffers for that class, post one more buffer. */
    uint32_t overdue;
    uint32_t sent[WEFT_FRAME_CLASSES];      /* frames that were taken for the peer */
    uint32_t delivered[WEFT_FRAME_CLASSES]; /* frames from the peer */
    uint32_t transfers_begun; /* puts and gets, or their pieces, given to the fabric */
    uint32_t transfers_ended;
    uint32_t refusals; /* how often the fabric had no room or no connection for the peer */
    const char *path;  /* names the device to users; valid until close, and may be NULL */
} weft_conduit_tally_t;

/* A put or get in flight. */
typedef struct weft_transfer weft_transfer_t;

/* A frame whose bytes the component has borrowed. */
typedef struct weft_sending weft_sending_t;

typedef struct weft_conduit_ops {
    size_t struct_size;

    /* Starts listening, or returns WEFT_ERR_DECLINED if there is no such hardware. */
    weft_status_t (*open)(weft_conduit_t *conduit, void **self);

    /* Frees everything, and drops what is unsent. */
    void (*close)(void *self);

    weft_status_t (*address)(void *self, weft_conduit_address_t *address);

    /*
     * Makes a link to the peer with this address, once, before the first send to it. Frames from
     * the peer may arrive earlier, and both ends may connect at once. `address` lives until the
     * return. A failure, other than for memory, loses the peer.
     */
    weft_status_t (*connect)(void *self, int rank, const void *address, size_t size,
                             weft_conduit_link_t *link);

    /*
     * Takes a whole frame, `head` followed by `body`, or none of it. Either part may be empty, and
     * neither is used after the return. WEFT_ERR_AGAIN says that there is no room or no connection
     * yet: the framework tries again after polls and loop callbacks, so a watch or `arm` must wake
     * the loop when a retry may succeed. Any other failure, but for memory, loses the peer.
     */
    weft_status_t (*send)(void *link, uint64_t header, const void *head, size_t head_size,
                          const void *body, size_t body_size);

    /*
     * `poll` delivers a bounded batch of frames, and `arm` prepares for sleep: see
     * <weft/component/loop.h>. Both get `self`. Either may be NULL if watches do all the work.
     */
    weft_poll_fn *poll;
    weft_arm_fn *arm;

    /* The rest is optional. */

    /*
     * For a conduit that buffers. Returns WEFT_ERR_AGAIN, which is retried as for `send`, until the
     * system frames taken so far are sure to arrive even if this process makes no further call. Do
     * not wait for later frames of other classes: the peer may have left a collective, and not be
     * reading. On a stream, call weft_stream_drain only if weft_stream_last_header is of the system
     * class.
     */
    weft_status_t (*drain)(void *link);

    /*
     * The peer is lost or dropped, perhaps before any `connect`. Stop its transfers, and free what
     * can be freed. If it is alive, it should see the connection end. No later call names it.
     */
    void (*disconnect)(void *self, int rank);

    /*
     * Opens an allocated segment, a shared mapping of all of `fd`, to peers, and writes the key by
     * which they will name it. If this fails, they use messages, with a warning unless the
     * status is WEFT_ERR_DECLINED. `conceal` undoes it.
     */
    weft_status_t (*expose)(void *self, void *base, size_t size, int fd, void *key, void **region);
    void (*conceal)(void *self, void *region);

    /* Maps a peer's segment into this process. If this fails, `put` and `get` or messages are
     * used. */
    weft_status_t (*map)(void *link, const void *key, size_t size, void **base);
    void (*unmap)(void *self, void *base, size_t size);

    /*
     * Start a transfer of at least one byte, within bounds, from or to any local memory. After
     * WEFT_OK, call weft_conduit_complete exactly once, unless the peer is disconnected or the
     * conduit closed first. A put is complete when it is visible at its target.
     */
    weft_status_t (*put)(void *link, const void *key, uint64_t offset, const void *src, size_t size,
                         weft_transfer_t *transfer);
    weft_status_t (*get)(void *link, const void *key, uint64_t offset, void *dst, size_t size,
                         weft_transfer_t *transfer);

    /*
     * As `expose`, for whole pages that have no descriptor, such as the program's own. Without it,
     * peers reach those by messages. `map` is never given such a key.
     */
    weft_status_t (*expose_private)(void *self, void *base, size_t size, void *key, void **region);

    /*
     * As `send`, and in order with it, but `head` and `body` stay as they are until they are given
     * back. After WEFT_OK, call weft_conduit_sent exactly once, unless the peer is disconnected or
     * the conduit closed first; neither may be read after that. The call may wait for the peer to
     * poll, but not for a handler. Some large frames still go by `send`.
     */
    weft_status_t (*send_borrowed)(void *link, uint64_t header, const void *head, size_t head_size,
                                   const void *body, size_t body_size, weft_sending_t *sending);

    /*
     * A peer's key is dead, and no transfer by it is in flight: free what was made from it. Until
     * now it has had one address and the same bytes, and both may be used again for another. It may
     * be a key that `put` and `get` never saw. `disconnect` and `close` free those that are left.
     */
    void (*forget)(void *link, const void *key);

    /*
     * For a WEFT_CONDUIT_BLIND conduit whose fabric may not report a missing path or a lost frame.
     * Two ranks compare their tallies over the lifeline, and lose each other if traffic stands
     * still while both are polling. It may name any peer, even before `connect` or after
     * `disconnect`.
     */
    void (*tally)(void *self, int rank, weft_conduit_tally_t *tally);
} weft_conduit_ops_t;

/*
 * Hands a frame over, from `poll` or a loop callback only. `data` is 8-byte aligned and writable,
 * and is not used after the return. Handlers may run inside.
 */
WEFT_API void weft_conduit_deliver(weft_conduit_t *conduit, int rank, uint64_t header, void *data,
                                   size_t size);

/*
 * Lets a stream read a large frame straight to its destination. Given the first WEFT_FRAME_HEAD
 * bytes of a frame of `size`, returns where the rest belongs, or NULL if it must be delivered as
 * usual. Ask again before every read, as the answer can change: after a NULL, discard the
 * remainder. Either way, end with weft_conduit_placed, saying whether every byte was stored.
 */
WEFT_API void *weft_conduit_place(weft_conduit_t *conduit, int rank, uint64_t header,
                                  const void *head, size_t size);
WEFT_API void weft_conduit_placed(weft_conduit_t *conduit, int rank, uint64_t header,
                                  const void *head, size_t size, bool stored);

/*
 * Ends a put or get, from `poll` or a loop callback. A failure loses the peer, with the last error
 * as the reason.
 */
WEFT_API void weft_conduit_complete(weft_transfer_t *transfer, weft_status_t status);

/*
 * Gives a borrowed frame back, from `poll`, a loop callback, or a `send_borrowed` that will return
 * WEFT_OK. It calls no operation. A failure loses the peer, with the last error as the reason.
 */
WEFT_API void weft_conduit_sent(weft_sending_t *sending, weft_status_t status);

/*
 * Reports that a peer is gone, after delivering all that it sent. Report every end, orderly or
 * not: the framework knows which were expected. May be called anywhere, and more than once.
 */
WEFT_API void weft_conduit_lost(weft_conduit_t *conduit, int rank, const char *reason);

/*
 * Shared memory that leaves no file, and whose size is sealed so that no peer can cause a bus
 * error. `create` gives zeroed memory and its descriptor; `map` takes a peer's, which stays the
 * caller's, and refuses one that is not such memory of `size` bytes. Undo either with munmap.
 */
WEFT_API weft_status_t weft_shared_memory_create(const char *name, size_t size, int *fd,
                                                 void **base);
WEFT_API weft_status_t weft_shared_memory_map(int fd, size_t size, void **base);

/*
 * As memcpy, for a part of a frame; the pointers may be NULL if `size` is 0. Most parts are a few
 * words, which cost less to copy than a call does. So it makes none for up to 64 bytes.
 */
static inline void weft_frame_copy(void *dst, const void *src, size_t size)
{
    uint8_t *to = (uint8_t *)dst;
    const uint8_t *from = (const uint8_t *)src;
    if (size > 64) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        if (size > 32) {
            memcpy(to + 16, from + 16, 16);
            memcpy(to + size - 32, from + size - 32, 16);
        }
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size > 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (__builtin_expect(size >= 4, 1)) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

WEFT_END_DECLS

#endif
