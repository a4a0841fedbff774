/*
 * The wire format. Ranks compare WIRE_VERSION at start-up, so it may change with any release.
 *
 * A frame is a header word, then [wire_part] [head] [body]. The operation fixes the head, which is
 * a multiple of 8 bytes. A body that does not fit travels in parts, each with the whole head.
 *
 *   bits  0-3    4-8        9-11   12-19    20-24  25-36     37-47
 *         class  operation  flags  handler  nargs  endpoint  returned credits
 *
 * A transfer has more flags in place of a handler, and its shape's dimensions in place of nargs.
 */
#ifndef FRAMEWORK_CONDUIT_WIRE_H
#define FRAMEWORK_CONDUIT_WIRE_H

#include <weft/am.h>
#include <weft/component/conduit.h>
#include <weft/memory.h>

#define WIRE_VERSION 0x57460002U /* reads differently in the other byte order */

#define WIRE_OP_SHIFT 4
#define WIRE_HANDLER_SHIFT 12
#define WIRE_NARGS_SHIFT 20
#define WIRE_ENDPOINT_SHIFT 25
#define WIRE_CREDITS_SHIFT 37
#define WIRE_ENDPOINTS 4096U
#define WIRE_MAX_CREDITS 2047U

#define WIRE_TYPE_MASK 0x1FFU  /* class and operation */
#define WIRE_PART 0x200U       /* a wire_part comes first */
#define WIRE_STALLED 0x400U    /* this frame spent its sender's last credit */
#define WIRE_PLAIN_MASK 0xFFEU /* all zero in a whole Short or Medium, request or reply */
#define WIRE_NARGS_MASK (0x1FU << WIRE_NARGS_SHIFT)

/* Flags of a transfer. rma/posted.h explains the first two. */
#define WIRE_POSTED 0x1000U  /* it has no token, and WIRE_APPLIED confirms it */
#define WIRE_LAZY 0x2000U    /* that confirmation may wait for a later frame's */
#define WIRE_BUNDLED 0x4000U /* it came in a bundle, so its answer may go in one */

/* Flags of a collective's message. framework/coll/post.h explains them. */
#define WIRE_CONTINUED 0x1000U
#define WIRE_READY 0x2000U

#define WIRE_TYPE(class, op) (WEFT_FRAME_##class | (op) << WIRE_OP_SHIFT)

/* Each with its head. `args` are padded to 8 bytes. (c) spends a credit for each frame. */
enum wire_type {
    WIRE_REQUEST = WIRE_TYPE(REQUEST, 0),        /* (c) args */
    WIRE_REQUEST_PACKED = WIRE_TYPE(REQUEST, 1), /* (c) wire_long, args; the data is the body */
    WIRE_REQUEST_PLACED = WIRE_TYPE(REQUEST, 2), /* (c) likewise; the data is in place already */
    WIRE_REQUEST_SPLIT = WIRE_TYPE(REQUEST, 3),  /* (c) likewise; WIRE_LONG_DATA brings it */
    WIRE_FLUSH = WIRE_TYPE(REQUEST, 4),
    WIRE_BUNDLE = WIRE_TYPE(REQUEST, 5), /* requests: header | size << 48, bytes padded to 8 */

    /* Only this class returns credits, so that none overtakes a queued reply. */
    WIRE_REPLY = WIRE_TYPE(REPLY, 0),
    WIRE_REPLY_PACKED = WIRE_TYPE(REPLY, 1),
    WIRE_REPLY_PLACED = WIRE_TYPE(REPLY, 2),
    WIRE_REFUSAL = WIRE_TYPE(REPLY, 3), /* wire_refusal, args */
    WIRE_CREDITS = WIRE_TYPE(REPLY, 4),
    WIRE_FLUSHED = WIRE_TYPE(REPLY, 5),
    WIRE_GRANT = WIRE_TYPE(REPLY, 6),  /* wire_number: credits lent */
    WIRE_REVOKE = WIRE_TYPE(REPLY, 7), /* wire_number: credits wanted back */

    WIRE_RETURN = WIRE_TYPE(SYSTEM, 0),     /* wire_number: credits given back */
    WIRE_APPLIED = WIRE_TYPE(SYSTEM, 1),    /* wire_number: posted writes that are done */
    WIRE_REJECTED = WIRE_TYPE(SYSTEM, 2),   /* wire_result, for a posted write that failed */
    WIRE_HELLO = WIRE_TYPE(SYSTEM, 3),      /* the body says why its sender fell back, if it did */
    WIRE_RESULT = WIRE_TYPE(SYSTEM, 4),     /* wire_result */
    WIRE_COLLECTIVE = WIRE_TYPE(SYSTEM, 5), /* wire_collective */
    WIRE_MISMATCH = WIRE_TYPE(SYSTEM, 6),   /* a team's key, wire_mismatch */
    WIRE_LOST = WIRE_TYPE(SYSTEM, 7),       /* wire_loss */
    WIRE_AGREEMENT = WIRE_TYPE(SYSTEM, 8),  /* a team's key, agreement_message */
    WIRE_POLL = WIRE_TYPE(SYSTEM, 9),       /* wire_party: it waits in a round of agreement */
    WIRE_REVOKED = WIRE_TYPE(SYSTEM, 10),   /* wire_revoked */
    WIRE_PING = WIRE_TYPE(SYSTEM, 11),
    WIRE_DROPPED = WIRE_TYPE(SYSTEM, 12),
    WIRE_BYE = WIRE_TYPE(SYSTEM, 13),
    WIRE_PROBE = WIRE_TYPE(SYSTEM, 14),   /* wire_probe */
    WIRE_ROLL = WIRE_TYPE(SYSTEM, 15),    /* wire_roll */
    WIRE_WELCOME = WIRE_TYPE(SYSTEM, 31), /* answers WIRE_HELLO: see link/trial.h */

    /* A large put or answer is in parts, so that its body starts at WEFT_FRAME_HEAD. */
    WIRE_PUT = WIRE_TYPE(DATA, 0),         /* wire_data; and a wire_shape, if it has dimensions */
    WIRE_ANSWER = WIRE_TYPE(DATA, 1),      /* wire_data; the body is what was read, if anything */
    WIRE_LONG_DATA = WIRE_TYPE(DATA, 2),   /* (c) wire_data */
    WIRE_GET = WIRE_TYPE(DATA, 3),         /* wire_data, wire_shape */
    WIRE_ATOMIC = WIRE_TYPE(DATA, 4),      /* wire_data, wire_atomic; a body is put first */
    WIRE_QUERY = WIRE_TYPE(DATA, 5),       /* wire_data; the answer is the segment's size */
    WIRE_CONFIRM = WIRE_TYPE(DATA, 6),     /* asks for the WIRE_APPLIED that lazy writes left */
    WIRE_DATA_BUNDLE = WIRE_TYPE(DATA, 7), /* as WIRE_BUNDLE, of frames of this class */
};

struct wire_part {
    uint64_t total;
    uint64_t at;
};

/* In these, `segment` is the serial of the allocation meant, or 0 for whatever the target has. */
struct wire_long {
    uint64_t offset;
    uint64_t size;
    uint32_t segment;
    /* The sender's segment->moves. It shows that a Long to oneself went into memory since replaced.
     */
    uint32_t moves;
};

struct wire_refusal {
    struct wire_long place;
    uint32_t refusal;
    uint16_t kind;
    uint16_t is_request;
};

struct wire_loss {
    uint32_t rank;
    uint32_t reporter; /* the rank that first lost it */
    uint64_t dropped;  /* the reporter gave it up, so it may be alive */
};

struct wire_revoked {
    uint64_t key;
    uint32_t by;
    uint32_t dissolved;
};

struct wire_number {
    uint64_t value;
};

struct wire_data {
    uint32_t token;
    uint32_t segment;
    uint64_t offset;
};

/* Only as many dimensions are sent as the header says. */
struct wire_shape {
    uint64_t block;
    struct wire_stride {
        uint64_t count;
        int64_t stride;
    } dimensions[WEFT_MAX_DIMENSIONS];
};

/* An operand is a number's own bytes, so a narrow one fills the first half of its field. */
struct wire_atomic {
    uint64_t offset;
    uint32_t segment;
    uint16_t kind;
    uint16_t number;
    uint64_t value;
    uint64_t expected;
};

/* The head of any transfer. */
struct wire_transfer {
    struct wire_data data;
    union {
        struct wire_shape shape;
        struct wire_atomic atomic;
    };
};

/* The end of a transfer that has no answer. The rest describes a failure. */
struct wire_result {
    uint32_t token;
    uint32_t failed;
    uint64_t offset;
    uint64_t size;
    uint64_t room; /* the size of the segment or region that those bytes are not within */
};

/* The public call that a collective is, or is part of. Only equal ones match. */
enum wire_call {
    /* These are in the order of weft_coll_kind_t. */
    CALL_BARRIER,
    CALL_BROADCAST,
    CALL_GATHER,
    CALL_SCATTER,
    CALL_ALLGATHER,
    CALL_ALLGATHERV,
    CALL_ALLTOALL,
    CALL_ALLTOALLV,
    CALL_ALLREDUCE,
    CALL_REDUCE,
    CALL_REDUCE_SCATTER,
    CALL_SCAN,
    CALL_EXSCAN,

    CALL_QUIESCE,
    CALL_EP_CREATE,
    CALL_EP_SPLIT,
    CALL_EP_SUBSET,
    CALL_EP_SHRINK,
    CALL_EP_AGREE,
    CALL_EP_DESTROY,
    CALL_SEGMENT_ALLOC,
    CALL_SEGMENT_RELEASE,
    CALL_SEGMENT_ADD,
    CALL_SEGMENT_REMOVE,
    CALL_FINALIZE,
    CALL_EARLIER, /* in the news of a mismatch: one that has ended, and is forgotten */
    CALLS
};

#define WIRE_SIZE_UNKNOWN UINT64_MAX

struct wire_collective {
    uint64_t key;      /* of its team */
    uint64_t sequence; /* among its team's collectives */
    uint64_t size;     /* for CALL_ALLGATHERV, a hash of the sizes */
    uint16_t call;
    uint16_t reduction;
    uint32_t root;
};

/*
 * A built-in reduction is its type of number, with the operation in bits 8-13. The program's own is
 * these flags, and its element's size.
 */
#define WIRE_REDUCTION_DEFINED 0x8000U
#define WIRE_REDUCTION_COMMUTES 0x4000U

/* A rank, and the collective that it is in. */
struct wire_party {
    struct wire_collective collective;
    uint32_t rank;
    uint32_t endpoint;
};

enum wire_conflict {
    CONFLICT_PLACE,    /* the two calls are at the same place in one team's sequence */
    CONFLICT_FINALIZE, /* the first waits for the second, which is in finalize */
    CONFLICT_CYCLE     /* the first waits for the second, and they are part of a cycle of waits */
};

struct wire_mismatch {
    struct wire_party first;
    struct wire_party second;
    uint64_t conflict;
};

/* See team/stall.c. */
struct wire_probe {
    struct wire_party sender; /* it waits for the frame's receiver */
    struct wire_party origin;
    uint64_t received; /* the messages of collectives that the sender has had from the receiver */
    uint32_t hops;
    uint32_t confirmed;
};

#define WIRE_ROLL_WORDS 6

/* A bit for each of some members, in each of two sets. */
struct wire_roll_page {
    struct wire_roll_word {
        uint64_t begun;
        uint64_t awaited;
    } words[WIRE_ROLL_WORDS];
};

/* See team/roll.c. */
struct wire_roll {
    struct wire_collective head;
    uint32_t caller;
    uint32_t told;
    uint64_t index; /* of the page */
    struct wire_roll_page page;
};

#define WIRE_MAX_ARGS_SIZE (WEFT_MAX_ARGS * sizeof(uint32_t))
#define WIRE_MAX_HEAD sizeof(struct wire_transfer)

_Static_assert(sizeof(struct wire_probe) <= WIRE_MAX_HEAD &&
                   sizeof(struct wire_roll) <= WIRE_MAX_HEAD &&
                   sizeof(struct wire_refusal) + WIRE_MAX_ARGS_SIZE <= WIRE_MAX_HEAD &&
                   sizeof(uint64_t) + sizeof(struct wire_mismatch) <= WIRE_MAX_HEAD,
               "a strided transfer has the largest head");

_Static_assert(sizeof(struct wire_part) + sizeof(struct wire_data) == WEFT_FRAME_HEAD &&
                   sizeof(struct wire_collective) == WEFT_FRAME_HEAD,
               "weft_conduit_place reads a part and a transfer's head, or a collective's head");

static inline uint64_t wire_am(uint64_t handler, uint64_t nargs)
{
    return handler << WIRE_HANDLER_SHIFT | nargs << WIRE_NARGS_SHIFT;
}

static inline enum wire_type wire_type(uint64_t header)
{
    return (enum wire_type)(header & WIRE_TYPE_MASK);
}

static inline unsigned wire_class(uint64_t header)
{
    return header & WEFT_FRAME_CLASS_MASK;
}

static inline unsigned wire_handler(uint64_t header)
{
    return header >> WIRE_HANDLER_SHIFT & 0xFFU;
}

static inline unsigned wire_nargs(uint64_t header)
{
    return header >> WIRE_NARGS_SHIFT & 0x1FU;
}

static inline unsigned wire_endpoint(uint64_t header)
{
    return header >> WIRE_ENDPOINT_SHIFT & (WIRE_ENDPOINTS - 1);
}

/* The header bits that name the same endpoint as this frame's. */
static inline uint64_t wire_same_endpoint(uint64_t header)
{
    return (uint64_t)wire_endpoint(header) << WIRE_ENDPOINT_SHIFT;
}

static inline uint32_t wire_credits(uint64_t header)
{
    return header >> WIRE_CREDITS_SHIFT & WIRE_MAX_CREDITS;
}

static inline bool wire_spends_credit(uint64_t header)
{
    return wire_type(header) == WIRE_LONG_DATA ||
           (wire_class(header) == WEFT_FRAME_REQUEST && wire_type(header) != WIRE_FLUSH);
}

/* These two are for the types of requests and replies. */
static inline bool wire_is_long(enum wire_type type)
{
    return type != WIRE_REQUEST && type != WIRE_REPLY;
}

static inline bool wire_carries_data(enum wire_type type)
{
    return !wire_is_long(type) || type == WIRE_REQUEST_PACKED || type == WIRE_REPLY_PACKED;
}

static inline size_t wire_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline size_t wire_args_size(unsigned nargs)
{
    return wire_padded(nargs * sizeof(uint32_t));
}

static inline size_t wire_shape_size(unsigned dimensions)
{
    return offsetof(struct wire_shape, dimensions) + dimensions * sizeof(struct wire_stride);
}

/* What is to be sent, before it is cut into frames. */
struct message {
    uint64_t header;
    const void *head;
    size_t head_size;
    const void *body;
    size_t size;
};

/* What has arrived. After frame_open, `data` is bytes [at, at + size) of a body of `total`. */
struct frame {
    uint64_t header;
    uint8_t *data;
    size_t size;
    uint64_t total;
    uint64_t at;
};

/* Returns the head and leaves the body, or returns NULL if the sizes do not add up. */
static inline const void *frame_open(struct frame *frame, size_t head_size)
{
    size_t part_size = frame->header & WIRE_PART ? sizeof(struct wire_part) : 0;
    if (frame->size < part_size + head_size)
        return NULL;
    const uint8_t *start = frame->data;
    frame->data += part_size + head_size;
    frame->size -= part_size + head_size;
    struct wire_part part = {frame->size, 0};
    if (part_size)
        part = *(const struct wire_part *)start;
    frame->total = part.total;
    frame->at = part.at;
    return part.at <= part.total && frame->size <= part.total - part.at ? start + part_size : NULL;
}

static inline bool frame_is_last(const struct frame *frame)
{
    return frame->at + frame->size == frame->total;
}

#endif
