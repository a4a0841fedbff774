/*
 * Defines every routine of weft_shmem_table.h. The body of a row is DO followed by its generic
 * name. It sees the row's parameters and `ctx`, and W is the size of an element.
 */
#include "contrib/shmem/operations.h"

/* clang-format off */

#define SIZE(count, W) ((W) == 1 || (count) <= SIZE_MAX / 16 ? (count) * (W) : SIZE_MAX)
#define WHERE pe, ctx, THIS_CALL

/* An element as bits_t, and back again. Only a long double does not fit. */
#define PUN(type) union { bits_t bits; __typeof__((type)0) element; }
#define BITS(object) \
    __extension__({ PUN(__typeof__(object)) pun = {0}; pun.element = (object); pun.bits; })
#define ELEMENT(pointer, word) ((PUN(__typeof__(*(pointer)))){.bits = (word)}.element)

#define NUMBER(object) _Generic((object), \
    float: WEFT_NUMBER_FLOAT, float _Complex: WEFT_NUMBER_FLOAT, \
    double: WEFT_NUMBER_DOUBLE, double _Complex: WEFT_NUMBER_DOUBLE, \
    long double: WEFT_NUMBER_LONG_DOUBLE, \
    char: CHAR_MIN ? WEFT_NUMBER_INT8 : WEFT_NUMBER_UINT8, \
    signed char: WEFT_NUMBER_INT8, unsigned char: WEFT_NUMBER_UINT8, \
    short: WEFT_NUMBER_INT16, unsigned short: WEFT_NUMBER_UINT16, \
    int: WEFT_NUMBER_INT32, unsigned: WEFT_NUMBER_UINT32, \
    long: sizeof(long) == 4 ? WEFT_NUMBER_INT32 : WEFT_NUMBER_INT64, \
    unsigned long: sizeof(long) == 4 ? WEFT_NUMBER_UINT32 : WEFT_NUMBER_UINT64, \
    long long: WEFT_NUMBER_INT64, unsigned long long: WEFT_NUMBER_UINT64)
#define IS_COMPLEX(object) \
    _Generic((object), float _Complex: true, double _Complex: true, default: false)

/* Puts and gets. A size that overflows becomes one that no area has. */

#define DO_put(W) put(dest, source, SIZE(nelems, W), WHERE, BLOCKING)
#define DO_get(W) get(dest, source, SIZE(nelems, W), WHERE, BLOCKING)
#define DO_put_nbi(W) put(dest, source, SIZE(nelems, W), WHERE, AT_QUIET)
#define DO_get_nbi(W) get(dest, source, SIZE(nelems, W), WHERE, AT_QUIET)

#define SIGNAL (struct signal){sig_addr, signal, sig_op}
#define DO_put_signal(W) put_signal(dest, source, SIZE(nelems, W), SIGNAL, WHERE, BLOCKING)
#define DO_put_signal_nbi(W) put_signal(dest, source, SIZE(nelems, W), SIGNAL, WHERE, AT_QUIET)
#define DO_signal_set(W) update_SWAP_8(sig_addr, signal, WHERE)
#define DO_signal_add(W) update_FETCH_ADD_8(sig_addr, signal, WHERE)

#define SHAPE(W, block, count) (&(struct shape){W, dst, sst, block, count})
#define DO_iput(W) put_strided(dest, source, SHAPE(W, 1, nelems), WHERE)
#define DO_iget(W) get_strided(dest, source, SHAPE(W, 1, nelems), WHERE)
#define DO_ibput(W) put_strided(dest, source, SHAPE(W, bsize, nblocks), WHERE)
#define DO_ibget(W) get_strided(dest, source, SHAPE(W, bsize, nblocks), WHERE)

#define OF_WIDTH(name, W) ((W) == 8 ? name##_8 : (W) == 4 ? name##_4 : (W) == 2 ? name##_2 : name##_1)
#define DO_p(W) \
    if ((W) > sizeof(bits_t)) \
        put(dest, &value, W, WHERE, BLOCKING); \
    else \
        OF_WIDTH(store, W)(dest, BITS(value), WHERE)
#define DO_g(W) \
    if ((W) <= sizeof(bits_t)) \
        return ELEMENT(source, OF_WIDTH(load, W)(source, WHERE)); \
    PUN(__typeof__(*source)) wide; \
    get(&wide.element, source, W, WHERE, BLOCKING); \
    return wide.element

/* Atomics. */

#define ONE ((__typeof__(*dest))1)
#define FAST(form, kind, W, value) \
    ((W) == 4 ? form##_##kind##_4 : form##_##kind##_8)(dest, BITS(value), WHERE)
#define UPDATE(kind, W, value) FAST(update, kind, W, value)
#define FETCH(kind, W, value) return ELEMENT(dest, FAST(fetch, kind, W, value))
#define ATOMIC(kind, W, value, expected) (struct atomic){WEFT_ATOMIC_##kind, W, value, expected}
#define LATER(kind, W, value) atomic_later(fetch, dest, ATOMIC(kind, W, BITS(value), 0), WHERE)

#define DO_atomic_inc(W) UPDATE(FETCH_ADD, W, ONE)
#define DO_atomic_add(W) UPDATE(FETCH_ADD, W, value)
#define DO_atomic_set(W) UPDATE(SWAP, W, value)
#define DO_atomic_and(W) UPDATE(AND, W, value)
#define DO_atomic_or(W) UPDATE(OR, W, value)
#define DO_atomic_xor(W) UPDATE(XOR, W, value)
#define DO_atomic_fetch_inc(W) FETCH(FETCH_ADD, W, ONE)
#define DO_atomic_fetch_add(W) FETCH(FETCH_ADD, W, value)
#define DO_atomic_swap(W) FETCH(SWAP, W, value)
#define DO_atomic_fetch_and(W) FETCH(AND, W, value)
#define DO_atomic_fetch_or(W) FETCH(OR, W, value)
#define DO_atomic_fetch_xor(W) FETCH(XOR, W, value)
#define DO_atomic_fetch_inc_nbi(W) LATER(FETCH_ADD, W, ONE)
#define DO_atomic_fetch_add_nbi(W) LATER(FETCH_ADD, W, value)
#define DO_atomic_swap_nbi(W) LATER(SWAP, W, value)
#define DO_atomic_fetch_and_nbi(W) LATER(AND, W, value)
#define DO_atomic_fetch_or_nbi(W) LATER(OR, W, value)
#define DO_atomic_fetch_xor_nbi(W) LATER(XOR, W, value)

#define READING(W) ATOMIC(FETCH, W, 0, 0)
#define COMPARING(W) ATOMIC(COMPARE_SWAP, W, BITS(value), BITS(cond))
#define DO_atomic_fetch(W) return ELEMENT(source, atomic_now(source, READING(W), WHERE))
#define DO_atomic_compare_swap(W) return ELEMENT(dest, atomic_now(dest, COMPARING(W), WHERE))
#define DO_atomic_fetch_nbi(W) atomic_later(fetch, source, READING(W), WHERE)
#define DO_atomic_compare_swap_nbi(W) atomic_later(fetch, dest, COMPARING(W), WHERE)

/* Waits, tests and locks. */

#define DO_wait_until(W) wait_one(ivar, cmp, (uint64_t)cmp_value, NUMBER(*ivar), THIS_CALL)
#define DO_test(W) return test_one(ivar, cmp, (uint64_t)cmp_value, NUMBER(*ivar), THIS_CALL)

#define WATCH(quorum, indices, values, each) (&(struct watch){ \
    THIS_CALL, NUMBER(*ivars), QUORUM_##quorum, ivars, nelems, status, cmp, values, each, indices})
#define SCALAR(quorum, indices) WATCH(quorum, indices, &cmp_value, false)
#define VECTOR(quorum, indices) WATCH(quorum, indices, cmp_values, true)
#define DO_wait_until_all(W) watch_wait(SCALAR(ALL, NULL))
#define DO_wait_until_any(W) return watch_wait(SCALAR(ANY, NULL))
#define DO_wait_until_some(W) return watch_wait(SCALAR(SOME, indices))
#define DO_wait_until_all_vector(W) watch_wait(VECTOR(ALL, NULL))
#define DO_wait_until_any_vector(W) return watch_wait(VECTOR(ANY, NULL))
#define DO_wait_until_some_vector(W) return watch_wait(VECTOR(SOME, indices))
#define DO_test_all(W) return (int)watch_test(SCALAR(ALL, NULL))
#define DO_test_any(W) return watch_test(SCALAR(ANY, NULL))
#define DO_test_some(W) return watch_test(SCALAR(SOME, indices))
#define DO_test_all_vector(W) return (int)watch_test(VECTOR(ALL, NULL))
#define DO_test_any_vector(W) return watch_test(VECTOR(ANY, NULL))
#define DO_test_some_vector(W) return watch_test(VECTOR(SOME, indices))

#define DO_set_lock(W) set_lock(lock, THIS_CALL)
#define DO_test_lock(W) return test_lock(lock, THIS_CALL)
#define DO_clear_lock(W) clear_lock(lock, THIS_CALL)

/* Collectives. */

#define TEAM team_of(THIS_CALL, team)
#define BLOCKS(W) dest, source, SIZE(nelems, W)
#define DO_broadcast(W) return broadcast(TEAM, BLOCKS(W), PE_root, true, THIS_CALL)
#define DO_collect(W) return collect(TEAM, BLOCKS(W), THIS_CALL)
#define DO_fcollect(W) return collect_equal(TEAM, BLOCKS(W), THIS_CALL)
#define DO_alltoall(W) return exchange(TEAM, BLOCKS(W), THIS_CALL)
#define DO_alltoalls(W) return exchange_strided(TEAM, dest, source, SHAPE(W, 1, nelems), THIS_CALL)

#define REDUCE(on, count, operation, members) \
    reduce(on, dest, source, count, &(struct reduction){WEFT_REDUCE_##operation, members, \
           NUMBER(*dest), IS_COMPLEX(*dest), sizeof *dest}, THIS_CALL)
#define DO_and_reduce(W) return REDUCE(TEAM, nreduce, AND, ALL_MEMBERS)
#define DO_or_reduce(W) return REDUCE(TEAM, nreduce, OR, ALL_MEMBERS)
#define DO_xor_reduce(W) return REDUCE(TEAM, nreduce, XOR, ALL_MEMBERS)
#define DO_max_reduce(W) return REDUCE(TEAM, nreduce, MAX, ALL_MEMBERS)
#define DO_min_reduce(W) return REDUCE(TEAM, nreduce, MIN, ALL_MEMBERS)
#define DO_sum_reduce(W) return REDUCE(TEAM, nreduce, SUM, ALL_MEMBERS)
#define DO_prod_reduce(W) return REDUCE(TEAM, nreduce, PRODUCT, ALL_MEMBERS)
#define DO_sum_inscan(W) return REDUCE(TEAM, nelems, SUM, UP_TO_THIS)
#define DO_sum_exscan(W) return REDUCE(TEAM, nelems, SUM, BEFORE_THIS)

/* Deprecated routines. */

#define DO_inc DO_atomic_inc
#define DO_finc DO_atomic_fetch_inc
#define DO_add DO_atomic_add
#define DO_fadd DO_atomic_fetch_add
#define DO_cswap DO_atomic_compare_swap
#define DO_set DO_atomic_set
#define DO_fetch DO_atomic_fetch
#define DO_swap DO_atomic_swap
#define DO_wait(W) wait_one(ivar, SHMEM_CMP_NE, (uint64_t)cmp_value, NUMBER(*ivar), THIS_CALL)

#define ON_SET(collective) \
    team_t *set = set_begin(THIS_CALL, PE_start, logPE_stride, PE_size, pSync); \
    collective; \
    set_end(THIS_CALL, set)
#define MEET_ON_SET(first) \
    if (is_exiting()) \
        return; \
    ON_SET(first; synchronize(set, THIS_CALL))
#define DO_set_sync(W) MEET_ON_SET()
#define DO_set_barrier(W) MEET_ON_SET(context_quiet(THIS_CALL, &job.context))
#define DO_set_broadcast(W) ON_SET(broadcast(set, BLOCKS(W), PE_root, false, THIS_CALL))
#define DO_set_collect(W) ON_SET(collect(set, BLOCKS(W), THIS_CALL))
#define DO_set_fcollect(W) ON_SET(collect_equal(set, BLOCKS(W), THIS_CALL))
#define DO_set_alltoall(W) ON_SET(exchange(set, BLOCKS(W), THIS_CALL))
#define DO_set_alltoalls(W) \
    ON_SET(exchange_strided(set, dest, source, SHAPE(W, 1, nelems), THIS_CALL))

#define TO_ALL(operation) (void)pWrk; ON_SET(REDUCE(set, (size_t)nreduce, operation, ALL_MEMBERS))
#define DO_and_to_all(W) TO_ALL(AND)
#define DO_or_to_all(W) TO_ALL(OR)
#define DO_xor_to_all(W) TO_ALL(XOR)
#define DO_max_to_all(W) TO_ALL(MAX)
#define DO_min_to_all(W) TO_ALL(MIN)
#define DO_sum_to_all(W) TO_ALL(SUM)
#define DO_prod_to_all(W) TO_ALL(PRODUCT)

/* Caches are coherent on every processor that Weft runs on. */
#define DO_cache(W)
#define DO_cache_line(W) (void)dest

/* A routine that has no context of its own sees this one. */
#define DEFAULT_CTX shmem_ctx_t const ctx __attribute__((unused)) = SHMEM_CTX_DEFAULT

#define DEFINE(P, result, name, generic, W, ...) \
    result p##P##name(__VA_ARGS__) { DEFAULT_CTX; DO##generic(W); } \
    EXPORT(P##name);
#define DEFINE_CTX(P, result, name, generic, W, ...) \
    DEFINE(P, result, name, generic, W, __VA_ARGS__) \
    result p##P##_ctx##name(shmem_ctx_t ctx, __VA_ARGS__) { DO##generic(W); } \
    EXPORT(P##_ctx##name);

WEFT_SHMEM_ROUTINES_(DEFINE_CTX, DEFINE, shmem)
WEFT_SHMEM_UNTYPED_C_(DEFINE, shmem)
WEFT_SHMEM_LOCKS_(DEFINE, shmem, long)
