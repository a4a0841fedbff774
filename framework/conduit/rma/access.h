/* An access is what a put, get or atomic asks for. A plan is the way to do it at this moment. */
#ifndef FRAMEWORK_CONDUIT_RMA_ACCESS_H
#define FRAMEWORK_CONDUIT_RMA_ACCESS_H

#include "framework/conduit/rma/segment.h"
#include "framework/conduit/rma/shape.h"

#include <string.h>

/* A put with a signal is an atomic that has data to put first. */
struct access {
    enum wire_type type; /* WIRE_PUT, WIRE_GET, WIRE_ATOMIC or WIRE_QUERY */
    unsigned flags;
    bool is_signal;
    uint32_t serial; /* of the data's region; access_stamp sets it */
    size_t offset;
    uint8_t *local;
    size_t size;               /* of the data */
    const struct shape *shape; /* NULL if the data is contiguous */
    struct wire_atomic atomic;
    void *result; /* for what an atomic or a query finds; may be NULL */
};

static inline bool access_writes(const struct access *access)
{
    return access->type == WIRE_PUT || access->type == WIRE_ATOMIC;
}

enum way {
    WAY_DIRECT, /* loads and stores, through a mapping */
    WAY_MESSAGE,
    WAY_NATIVE /* the component's put or get. A signal then follows as a message */
};

struct plan {
    enum way way;
    struct place data; /* its region is NULL for an atomic without data */
    struct place word; /* its region is NULL for all but an atomic */
};

/* Fails with WEFT_ERR_RANGE if the access is known to be out of bounds. */
weft_status_t access_plan(struct channel *channel, const struct access *access, struct plan *plan);

/* Ties the access to the regions of its plan, so that it can never reach later ones. */
void access_stamp(struct access *access, const struct plan *plan);

/* Plans again for an access that was stamped. If its regions are gone, the target will say so. */
void access_plan_again(struct channel *channel, const struct access *access, struct plan *plan);

void access_directly(const struct access *access, const struct plan *plan);

#define ACCESS_PIECE ((size_t)256 << 10)

/* As memmove. */
void access_copy_large(uint8_t *to, const uint8_t *from, size_t size);

/*
 * Copies a word by one load and one store. memmove may store it twice, and the second store would
 * undo what an owner that saw the first has written since.
 */
static inline void access_copy(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        memmove(to, from, sizeof(uint16_t));
    else if (size <= ACCESS_PIECE)
        memmove(to, from, size);
    else
        access_copy_large(to, from, size);
}

/*
 * A put is seen after what this rank did before it, as it would be if it were a message. A complete
 * put is also seen before what this rank does next; for implicit ones, the flush has that fence.
 */
static inline void before_store(void)
{
    atomic_thread_fence(memory_order_release);
}

static inline void after_store(unsigned flags)
{
    if (!(flags & WEFT_IMPLICIT))
        atomic_thread_fence(memory_order_seq_cst);
}

/* A get may have read a flag, so later reads must not be satisfied before it. */
static inline void after_load(void)
{
    atomic_thread_fence(memory_order_acquire);
}

#endif
