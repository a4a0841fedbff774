/*
 * Collectives. Each blocks if `op` is NULL, and otherwise gives a handle. Its buffers and its lists
 * of sizes are Weft's until it is complete. Buffers need no alignment.
 *
 * Every member starts an endpoint's collectives in the same order and with the same sizes; several
 * may be in flight. Each other call that is collective on the endpoint, such as weft_ep_destroy, is
 * part of that order. Calls on different endpoints, or on the context, may be begun in different
 * orders. A root is a job rank. Blocks are in member order.
 *
 * If ranks make different calls, or wait for each other in calls that the others never began, the
 * endpoint's collectives fail with WEFT_ERR_ARGUMENT from then on. A scan, a call with a root, and
 * weft_alltoallv can still succeed on some ranks, and then have the right data. A collective that
 * cannot start leaves its buffers alone; after a later failure, the destination holds anything.
 *
 * A source and a destination may overlap only as each call says, which is to work in place.
 * Collectives do not flush: see weft_flush and weft_quiesce.
 */
#ifndef WEFT_COLLECTIVE_H
#define WEFT_COLLECTIVE_H

#include <weft/endpoint.h>

WEFT_BEGIN_DECLS

WEFT_API weft_status_t weft_barrier(weft_ep_t *ep, weft_op_t **op);

/* Copies `size` bytes at `data` from `root` to every other member. */
WEFT_API weft_status_t weft_broadcast(weft_ep_t *ep, int root, void *data, size_t size,
                                      weft_op_t **op);

/*
 * Fills the root's `dst` with each member's `size` bytes. The other members' `dst` is not used. The
 * root's `src` may be its own block of `dst`.
 */
WEFT_API weft_status_t weft_gather(weft_ep_t *ep, int root, const void *src, void *dst, size_t size,
                                   weft_op_t **op);

/*
 * Gives each member its `size` bytes of the root's `src`. The other members' `src` is not used. The
 * root's `dst` may be its own block of `src`.
 */
WEFT_API weft_status_t weft_scatter(weft_ep_t *ep, int root, const void *src, void *dst,
                                    size_t size, weft_op_t **op);

/* Fills `dst` with each member's `size` bytes. `src` may lie inside `dst`. */
WEFT_API weft_status_t weft_allgather(weft_ep_t *ep, const void *src, void *dst, size_t size,
                                      weft_op_t **op);

/* The same with a size for each member, which all must give alike. `dst` gets no gaps. */
WEFT_API weft_status_t weft_allgatherv(weft_ep_t *ep, const void *src, void *dst,
                                       const size_t *sizes, weft_op_t **op);

/*
 * Block j of member i's `src` becomes block i of member j's `dst`. Each has `size` bytes. `src` may
 * be `dst`.
 */
WEFT_API weft_status_t weft_alltoall(weft_ep_t *ep, const void *src, void *dst, size_t size,
                                     weft_op_t **op);

/*
 * The same with a size and an offset for each block, in bytes. A sender and its receiver must give
 * the same size. NULL for the offsets means no gaps. Blocks of `dst` may overlap no other block,
 * unless `src` is `dst` with the same sizes and offsets.
 */
WEFT_API weft_status_t weft_alltoallv(weft_ep_t *ep, const void *src, const size_t *src_sizes,
                                      const size_t *src_offsets, void *dst, const size_t *dst_sizes,
                                      const size_t *dst_offsets, weft_op_t **op);

typedef enum weft_number {
    WEFT_NUMBER_INT32 = 0,
    WEFT_NUMBER_UINT32 = 1,
    WEFT_NUMBER_INT64 = 2,
    WEFT_NUMBER_UINT64 = 3,
    WEFT_NUMBER_DOUBLE = 4,
    WEFT_NUMBER_FLOAT = 5,
    /* Atomics do not take the rest. */
    WEFT_NUMBER_LONG_DOUBLE = 6,
    WEFT_NUMBER_INT8 = 7,
    WEFT_NUMBER_UINT8 = 8,
    WEFT_NUMBER_INT16 = 9,
    WEFT_NUMBER_UINT16 = 10,
    WEFT_NUMBER_DEFINED = 11 /* the element of a reduction from weft_reduce_define */
} weft_number_t;

typedef enum weft_reduce {
    WEFT_REDUCE_SUM = 0, /* integers wrap, here and in PRODUCT */
    WEFT_REDUCE_MIN = 1, /* a NaN wins, here and in MAX */
    WEFT_REDUCE_MAX = 2,
    WEFT_REDUCE_AND = 3, /* bitwise, so for integers only, as are OR and XOR */
    WEFT_REDUCE_OR = 4,
    WEFT_REDUCE_XOR = 5,
    WEFT_REDUCE_PRODUCT = 6,
    /* weft_reduce_define gives values between these two. */
    WEFT_REDUCE_FIRST_DEFINED = 1024,
    WEFT_REDUCE_LAST_DEFINED = 65535
} weft_reduce_t;

/*
 * Sets each of `count` elements of `dst` from those of `first` and `second`. It must be
 * associative. `dst` may be either operand, and overlaps them in no other way. The elements are
 * aligned as the program's buffers are, up to 16 bytes. It must not call Weft.
 */
typedef void weft_reduce_fn(void *dst, const void *first, const void *second, size_t count,
                            void *user);

#define WEFT_MAX_ELEMENT 8192 /* the largest `size` for weft_reduce_define */

/* Without this flag, `first` is always from earlier members than `second`. */
#define WEFT_COMMUTATIVE 0x1U

/*
 * Local. Names a function on elements of `size` bytes, for use with WEFT_NUMBER_DEFINED until
 * weft_finalize. The same arguments give the same name again. The names may differ between members,
 * but the sizes and flags may not.
 */
WEFT_API weft_status_t weft_reduce_define(weft_t *w, size_t size, unsigned flags,
                                          weft_reduce_fn *fn, void *user, weft_reduce_t *reduce);

/*
 * Combines `count` numbers, element by element; all members get the same bits. `src` may be `dst`.
 * Every reduction gives the same bits from run to run, with the same settings and placement.
 */
WEFT_API weft_status_t weft_allreduce(weft_ep_t *ep, const void *src, void *dst, size_t count,
                                      weft_number_t number, weft_reduce_t reduce, weft_op_t **op);

/* Only the root gets the result, and its `src` may be `dst`. The others' `dst` is not used. */
WEFT_API weft_status_t weft_reduce(weft_ep_t *ep, int root, const void *src, void *dst,
                                   size_t count, weft_number_t number, weft_reduce_t reduce,
                                   weft_op_t **op);

/*
 * `src` has a block of `count` numbers for each member, which gets that block of the result. `dst`
 * may be the member's own block of `src`, whose other blocks are left alone.
 */
WEFT_API weft_status_t weft_reduce_scatter(weft_ep_t *ep, const void *src, void *dst, size_t count,
                                           weft_number_t number, weft_reduce_t reduce,
                                           weft_op_t **op);

/* Each member gets the result of the members up to and including itself. `src` may be `dst`. */
WEFT_API weft_status_t weft_scan(weft_ep_t *ep, const void *src, void *dst, size_t count,
                                 weft_number_t number, weft_reduce_t reduce, weft_op_t **op);

/* The same without its own numbers. The first member's `dst` is left alone. */
WEFT_API weft_status_t weft_exscan(weft_ep_t *ep, const void *src, void *dst, size_t count,
                                   weft_number_t number, weft_reduce_t reduce, weft_op_t **op);

WEFT_END_DECLS

#endif
