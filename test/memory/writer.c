#include "test/memory/writer.h"

#include <stdatomic.h>
#include <string.h>

#define CELLS 2
#define MAX_PENDING 200
#define STRETCH 100 /* steps */

enum use {
    IDLE,
    READ,
    WRITTEN,
    FENCED
};

struct cell {
    int rank;
    size_t offset;
    enum use use;
    uint8_t *shadow; /* NULL while the memory is not in use */
};

/* An access whose local memory must hold `expected` once it is complete. */
struct pending {
    uint8_t *local;
    uint8_t *expected;
    size_t size;
    weft_op_t *op;
    int rank;
    unsigned flags;
    weft_status_t status;
    bool by_handle;
    atomic_bool awaits_callback;
};

struct writer {
    struct writer_setup setup;
    weft_ep_t *ep; /* that of the call in progress */
    size_t cell_size;
    size_t steps;
    int pending_count;
    bool failed[WRITER_RANKS]; /* a failure was reported, so the rank's shadows may be wrong */
    struct cell cells[WRITER_RANKS][WRITER_MEMORIES * CELLS];
    struct pending pendings[MAX_PENDING];
};

static size_t below(struct writer *writer, size_t bound)
{
    return (size_t)rand_r(&writer->setup.seed) % bound;
}

static size_t some_size(struct writer *writer)
{
    const size_t most = writer->cell_size;
    const size_t bounds[] = {9, 9, 9, 9, 70, 70, 2200, 2200, 9000, most / 3};
    return below(writer, 200) ? below(writer, bounds[below(writer, COUNT(bounds))]) % most
                              : most - below(writer, 100);
}

static void scramble(struct writer *writer, uint8_t *bytes, size_t size)
{
    uint64_t word = (uint64_t)rand_r(&writer->setup.seed);
    for (size_t at = 0; at < size; at += sizeof word) {
        word = (word ^ word >> 32) * UINT64_C(6364136223846793005) + 1;
        memcpy(bytes + at, &word, size - at < sizeof word ? size - at : sizeof word);
    }
}

/* A result for WEFT_ALL_RANKS may be that of any rank that has a reason to fail. */
static void take_result(struct writer *writer, int rank, weft_status_t status)
{
    const struct writer_setup *setup = &writer->setup;
    bool excused = status == WEFT_OK;
    for (const int *each = setup->ranks; status && each < setup->ranks + setup->count; each++)
        if ((rank == *each || rank == WEFT_ALL_RANKS) && setup->may_fail &&
            setup->may_fail(*each, setup->user))
            excused = writer->failed[*each] = true;
    MUST(excused);
}

void writer_take_result(struct writer *writer, weft_status_t status)
{
    take_result(writer, WEFT_ALL_RANKS, status);
}

static void on_done(weft_status_t status, void *user)
{
    struct pending *pending = user;
    pending->status = status;
    MUST(atomic_exchange(&pending->awaits_callback, false));
}

static void check(struct writer *writer, int rank, int timeout_ms)
{
    for (struct pending *each = writer->pendings; each < writer->pendings + MAX_PENDING; each++) {
        if (!each->local || (each->rank != rank && rank != WEFT_ALL_RANKS))
            continue;
        weft_status_t status = weft_op_wait(&each->op, timeout_ms);
        MUST(status != WEFT_ERR_TIMEOUT);
        while (each->awaits_callback)
            MUST(timeout_ms && weft_wait(writer->setup.w, timeout_ms) == WEFT_OK);
        take_result(writer, each->rank, status ? status : each->status);
        MUST(writer->failed[each->rank] || memcmp(each->local, each->expected, each->size) == 0);
        free(each->local);
        each->local = NULL;
        writer->pending_count--;
    }
    for (int each = 0; each < WRITER_RANKS; each++)
        for (int i = 0; (each == rank || rank == WEFT_ALL_RANKS) && i < COUNT(*writer->cells); i++)
            writer->cells[each][i].use = IDLE;
}

void writer_check(struct writer *writer)
{
    check(writer, WEFT_ALL_RANKS, 0);
}

void writer_complete(struct writer *writer, weft_ep_t *ep, int rank)
{
    if (below(writer, 4))
        take_result(writer, rank, weft_flush_rank(ep, rank));
    else
        take_result(writer, WEFT_ALL_RANKS, weft_flush(ep));
    check(writer, rank, WEFT_FOREVER);
}

/* Orders a new access to the cell after the earlier ones. */
static void claim(struct writer *writer, struct cell *cell, enum use use)
{
    if (use == WRITTEN && cell->use == WRITTEN) {
        take_result(writer, cell->rank,
                    weft_fence(writer->ep, below(writer, 3) ? cell->rank : WEFT_ALL_RANKS));
        for (int i = 0; i < COUNT(*writer->cells); i++) {
            struct cell *other = &writer->cells[cell->rank][i];
            other->use = other->use == WRITTEN ? FENCED : other->use;
        }
    } else if (cell->use != IDLE && (use == READ) != (cell->use == READ)) {
        writer_complete(writer, writer->ep, cell->rank);
    }
    cell->use = use;
}

/* The local memory starts with random bytes, and is expected to keep them. */
static struct pending *begin(struct writer *writer, int rank, size_t size)
{
    struct pending *pending = writer->pendings;
    while (pending->local)
        pending++;
    writer->pending_count++;
    *pending = (struct pending){.rank = rank, .local = malloc(2 * size + 1), .size = size};
    MUST(pending->local);
    scramble(writer, pending->local, size);
    pending->expected = memcpy(pending->local + size, pending->local, size);
    size_t way = below(writer, 8);
    pending->by_handle = way < 2;
    pending->flags = (way > 2 ? WEFT_IMPLICIT : 0) |
                     (way != 2 && !below(writer, 8) ? WEFT_TRY : 0) |
                     (below(writer, 2) ? WEFT_MORE : 0) | (below(writer, 2) ? WEFT_REUSE : 0);
    return pending;
}

static void end(struct writer *writer, struct pending *pending, bool is_source)
{
    if (is_source && (pending->flags & WEFT_REUSE)) {
        scramble(writer, pending->local, pending->size);
        memcpy(pending->expected, pending->local, pending->size);
    }
    if (pending->by_handle && below(writer, 2)) {
        pending->awaits_callback = true;
        OK(weft_op_then(writer->ep, &pending->op, on_done, pending));
    }
}

/* Calls `function` with its last two arguments added, again and again while there is no room. */
#define START(pending, function, ...)                                                              \
    for (weft_status_t status = WEFT_ERR_AGAIN; status == WEFT_ERR_AGAIN;) {                       \
        status = function(writer->ep, (pending)->rank, __VA_ARGS__, (pending)->flags,              \
                          (pending)->by_handle ? &(pending)->op : NULL);                           \
        if (status == WEFT_ERR_AGAIN)                                                              \
            OK(weft_wait(writer->setup.w, WEFT_FOREVER));                                          \
        else                                                                                       \
            take_result(writer, (pending)->rank, status);                                          \
    }

/* NULL if no memory is in use. */
static struct cell *some_cell(struct writer *writer, int rank)
{
    for (size_t i = 0, first = below(writer, COUNT(*writer->cells)); i < COUNT(*writer->cells);
         i++) {
        struct cell *cell = &writer->cells[rank][(first + i) % COUNT(*writer->cells)];
        if (cell->shadow)
            return cell;
    }
    return NULL;
}

static void contiguous(struct writer *writer, struct cell *cell, bool put)
{
    size_t size = some_size(writer);
    size_t at = below(writer, writer->cell_size - size + 1);
    claim(writer, cell, put ? WRITTEN : READ);
    struct pending *pending = begin(writer, cell->rank, size);
    if (put) {
        memcpy(cell->shadow + at, pending->local, size);
        START(pending, weft_put, cell->offset + at, pending->local, size);
    } else {
        memcpy(pending->expected, cell->shadow + at, size);
        START(pending, weft_get, cell->offset + at, pending->local, size);
    }
    end(writer, pending, put);
}

static void signalled(struct writer *writer, struct cell *cell)
{
    struct cell *other = some_cell(writer, cell->rank);
    size_t size = some_size(writer) % (writer->cell_size - 16);
    size_t at = 16 + below(writer, writer->cell_size - 16 - size + 1);
    size_t word_at = below(writer, 8) ? 8 : below(writer, 8);
    /* Claiming one may complete the other, which is then claimed again. */
    claim(writer, cell, WRITTEN);
    claim(writer, other, WRITTEN);
    cell->use = WRITTEN;
    struct pending *pending = begin(writer, cell->rank, size);
    weft_signal_t kind = (weft_signal_t)below(writer, 2);
    uint64_t value = (uint64_t)rand_r(&writer->setup.seed) << 20;
    uint64_t word;
    memcpy(cell->shadow + at, pending->local, size);
    memcpy(&word, other->shadow + word_at, sizeof word);
    word = value + (kind == WEFT_SIGNAL_ADD ? word : 0);
    memcpy(other->shadow + word_at, &word, sizeof word);
    START(pending, weft_put_signal, cell->offset + at, pending->local, size,
          other->offset + word_at, kind, value);
    end(writer, pending, true);
}

struct shape {
    size_t block;
    unsigned dimensions;
    weft_stride_t strides[WEFT_MAX_DIMENSIONS];
    size_t blocks;
    size_t below[2]; /* local, and remote */
    size_t extent[2];
};

/* Most strides nest, with gaps. The others may interleave or overlap. */
static struct shape some_shape(struct writer *writer)
{
    static const size_t blocks[] = {1, 2, 3, 4, 8, 8, 8, 16, 100, 5000};
    struct shape shape = {blocks[below(writer, COUNT(blocks))],
                          (unsigned)below(writer, below(writer, 4) ? 4 : 9), .blocks = 1};
    shape.extent[0] = shape.extent[1] = shape.block;
    for (weft_stride_t *each = shape.strides; each < shape.strides + shape.dimensions; each++) {
        each->count = below(writer, 60)
                          ? 1 + below(writer, shape.dimensions == 1 ? 20000 : 40 / shape.dimensions)
                          : 0;
        shape.blocks *= each->count;
        for (int side = 0; side < 2; side++) {
            size_t extent = shape.extent[side];
            size_t stride = below(writer, 5) ? extent + below(writer, 2) * below(writer, 9)
                                             : below(writer, extent + 1);
            size_t reach = each->count ? stride * (each->count - 1) : 0;
            bool backward = !below(writer, 4);
            *(side ? &each->remote : &each->local) = (ptrdiff_t)stride * (backward ? -1 : 1);
            shape.below[side] += backward ? reach : 0;
            shape.extent[side] =
                extent + reach < writer->cell_size ? extent + reach : writer->cell_size + 1;
        }
    }
    return shape;
}

static size_t place_of(const struct shape *shape, size_t index, int side)
{
    size_t place = shape->below[side];
    for (const weft_stride_t *each = shape->strides; each < shape->strides + shape->dimensions;
         index /= each++->count)
        place += index % each->count * (size_t)(side ? each->remote : each->local);
    return place;
}

static bool overlaps(const struct shape *shape, int side)
{
    uint8_t *taken = calloc(1, shape->extent[side]);
    MUST(taken);
    bool found = false;
    for (size_t i = 0; i < shape->blocks && !found; i++) {
        uint8_t *block = taken + place_of(shape, i, side);
        found = memchr(block, 1, shape->block);
        memset(block, 1, shape->block);
    }
    free(taken);
    return found;
}

static void must_fail(struct writer *writer, int rank, weft_status_t wanted, weft_status_t status)
{
    MUST(status != WEFT_OK);
    take_result(writer, rank, status == wanted ? WEFT_OK : status);
}

static void strided(struct writer *writer, struct cell *cell, bool put)
{
    const struct shape shape = some_shape(writer);
    if (shape.extent[0] > writer->cell_size || shape.extent[1] > writer->cell_size)
        return;
    size_t at = below(writer, writer->cell_size - shape.extent[1] + 1);
    size_t offset = cell->offset + at + shape.below[1];
    claim(writer, cell, put ? WRITTEN : READ);
    struct pending *pending = begin(writer, cell->rank, shape.extent[0]);
    uint8_t *first = pending->local + shape.below[0];
    if (overlaps(&shape, put)) {
        must_fail(writer, cell->rank, WEFT_ERR_ARGUMENT,
                  put ? weft_put_strided(writer->ep, cell->rank, offset, first, shape.block,
                                         shape.strides, shape.dimensions, 0, NULL)
                      : weft_get_strided(writer->ep, cell->rank, offset, first, shape.block,
                                         shape.strides, shape.dimensions, 0, NULL));
        return;
    }
    for (size_t i = 0; i < shape.blocks; i++) {
        uint8_t *local = pending->expected + place_of(&shape, i, 0);
        uint8_t *remote = cell->shadow + at + place_of(&shape, i, 1);
        memcpy(put ? remote : local, put ? local : remote, shape.block);
    }
    if (put) {
        START(pending, weft_put_strided, offset, first, shape.block, shape.strides,
              shape.dimensions);
    } else {
        START(pending, weft_get_strided, offset, first, shape.block, shape.strides,
              shape.dimensions);
    }
    end(writer, pending, put);
}

union number {
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    double f64;
    float f32;
};

static union number integer_result(weft_atomic_t kind, weft_number_t type, union number old,
                                   union number value, bool equal)
{
    const bool less[] = {value.i32 < old.i32, value.u32 < old.u32, value.i64 < old.i64,
                         value.u64 < old.u64};
    switch (kind) {
    case WEFT_ATOMIC_FETCH_ADD:
        return type <= WEFT_NUMBER_UINT32 ? (union number){.u32 = old.u32 + value.u32}
                                          : (union number){.u64 = old.u64 + value.u64};
    case WEFT_ATOMIC_COMPARE_SWAP:
        return equal ? value : old;
    case WEFT_ATOMIC_AND:
        return (union number){.u64 = old.u64 & value.u64};
    case WEFT_ATOMIC_OR:
        return (union number){.u64 = old.u64 | value.u64};
    case WEFT_ATOMIC_XOR:
        return (union number){.u64 = old.u64 ^ value.u64};
    case WEFT_ATOMIC_MIN:
        return less[type] ? value : old;
    case WEFT_ATOMIC_MAX:
        return less[type] ? old : value;
    default:
        return kind == WEFT_ATOMIC_SWAP ? value : old;
    }
}

static void atomic(struct writer *writer, struct cell *cell)
{
    static const weft_atomic_t of_reals[] = {WEFT_ATOMIC_FETCH, WEFT_ATOMIC_SWAP,
                                             WEFT_ATOMIC_FETCH_ADD};
    weft_number_t type = (weft_number_t)below(writer, WEFT_NUMBER_FLOAT + 1);
    bool is_real = type >= WEFT_NUMBER_DOUBLE;
    weft_atomic_t kind =
        is_real ? of_reals[below(writer, 3)] : (weft_atomic_t)below(writer, WEFT_ATOMIC_MAX + 1);
    size_t width = type <= WEFT_NUMBER_UINT32 || type == WEFT_NUMBER_FLOAT ? 4 : 8;
    size_t at =
        below(writer, 8) ? below(writer, 4) * width : below(writer, writer->cell_size - width + 1);
    union number old = {.u64 = 0};
    union number value;
    scramble(writer, (uint8_t *)&value, sizeof value);
    memcpy(&old, cell->shadow + at, width);
    bool equal = below(writer, 2);
    union number expected = {.u64 = equal ? old.u64 : ~old.u64};
    union number result = kind == WEFT_ATOMIC_SWAP ? value : old;
    if (!is_real)
        result = integer_result(kind, type, old, value, equal);
    else if (kind == WEFT_ATOMIC_FETCH_ADD && type == WEFT_NUMBER_FLOAT)
        result.f32 = old.f32 + (value.f32 = (float)below(writer, 1000) / 8);
    else if (kind == WEFT_ATOMIC_FETCH_ADD)
        result.f64 = old.f64 + (value.f64 = (double)below(writer, 1000) / 8);

    claim(writer, cell, WRITTEN);
    struct pending *pending = begin(writer, cell->rank, 8);
    uint8_t *fetched = below(writer, 2) ? pending->local : NULL;
    if (fetched)
        memcpy(pending->expected, &old, width);
    memcpy(cell->shadow + at, &result, width);
    if (type == WEFT_NUMBER_UINT64 && below(writer, 2)) {
        START(pending, weft_atomic, cell->offset + at, kind, value.u64, expected.u64,
              (uint64_t *)fetched);
    } else {
        START(pending, weft_atomic_typed, cell->offset + at, kind, type, &value, &expected,
              fetched);
    }
    end(writer, pending, false);
}

/* Each of these starts within the cell's memory, and leaves it. */
static void out_of_range(struct writer *writer, const struct cell *cell)
{
    weft_ep_t *ep = writer->ep;
    const int rank = cell->rank;
    const size_t index = (size_t)(cell - writer->cells[rank]) % CELLS;
    const size_t start = cell->offset - index * writer->cell_size - writer->setup.place;
    const size_t stop = start + writer->setup.memory_size;
    unsigned flags = (below(writer, 2) ? WEFT_IMPLICIT : 0) | (below(writer, 2) ? WEFT_MORE : 0);
    size_t size = 2 + some_size(writer) % (writer->cell_size - 2);
    size_t late = stop - size + 1;
    const weft_stride_t backward = {size, 1, -2};
    const weft_stride_t forward = {size, 1, 2};
    uint8_t *bytes = malloc(size);
    MUST(bytes);
    memset(bytes, 0xEE, size);
    weft_status_t status;
    switch (below(writer, 6)) {
    case 0:
        status = weft_put(ep, rank, late, bytes, size, flags, NULL);
        break;
    case 1:
        status = weft_put_signal(ep, rank, late, bytes, size, cell->offset, WEFT_SIGNAL_ADD, 1,
                                 flags, NULL);
        break;
    case 2:
        status = weft_put_signal(ep, rank, cell->offset, bytes, size, stop - 4, WEFT_SIGNAL_ADD, 1,
                                 flags, NULL);
        break;
    case 3:
        status = weft_put_strided(ep, rank, late - size + 1, bytes, 1, &forward, 1, flags, NULL);
        break;
    case 4:
        status =
            weft_put_strided(ep, rank, start + 2 * size - 3, bytes, 1, &backward, 1, flags, NULL);
        break;
    default:
        status = weft_get_strided(ep, rank, late, bytes, 1, &forward, 1, flags, NULL);
    }
    must_fail(writer, rank, WEFT_ERR_RANGE, status ? status : weft_flush_rank(ep, rank));
    /* The flush may have stood for an earlier failure too. */
    writer->failed[rank] |=
        writer->setup.may_fail && writer->setup.may_fail(rank, writer->setup.user);
    MUST(bytes[0] == 0xEE && memcmp(bytes, bytes + 1, size - 1) == 0);
    free(bytes);
}

/* Gets and flushes end a run of fenced writes, so every other stretch has none. */
void writer_step(struct writer *writer, weft_ep_t *ep)
{
    writer->ep = ep;
    if (writer->pending_count == MAX_PENDING)
        writer_complete(writer, ep, WEFT_ALL_RANKS);
    struct cell *cell =
        some_cell(writer, writer->setup.ranks[below(writer, (size_t)writer->setup.count)]);
    if (!cell)
        return;
    size_t choice = below(writer, writer->steps++ / STRETCH % 2 ? 31 : 20);
    if (choice < 6 || (choice >= 20 && choice < 25))
        contiguous(writer, cell, choice < 20);
    else if (choice < 10 || (choice >= 25 && choice < 30))
        strided(writer, cell, choice < 20);
    else if (choice < 14)
        signalled(writer, cell);
    else if (choice < 20)
        atomic(writer, cell);
    else
        out_of_range(writer, cell);
}

struct writer *writer_create(const struct writer_setup *setup)
{
    struct writer *writer = calloc(1, sizeof *writer);
    MUST(writer && weft_size(setup->w) <= WRITER_RANKS);
    writer->setup = *setup;
    writer->cell_size = setup->size / CELLS;
    writer->steps = below(writer, 2 * STRETCH);
    return writer;
}

void writer_destroy(struct writer *writer)
{
    MUST(writer->pending_count == 0);
    for (int memory = 0; memory < WRITER_MEMORIES; memory++)
        writer_remove(writer, memory);
    free(writer);
}

void writer_add(struct writer *writer, int memory, size_t offset)
{
    const struct writer_setup *setup = &writer->setup;
    for (const int *rank = setup->ranks; rank < setup->ranks + setup->count; rank++) {
        struct cell *cells = &writer->cells[*rank][memory * CELLS];
        if (cells->shadow)
            return;
        uint8_t *shadow = calloc(1, setup->size);
        MUST(shadow);
        for (size_t i = 0, at = 0; i < CELLS; i++, at += writer->cell_size)
            cells[i] = (struct cell){*rank, offset + setup->place + at, IDLE, shadow + at};
    }
}

void writer_remove(struct writer *writer, int memory)
{
    for (int rank = 0; rank < WRITER_RANKS; rank++) {
        struct cell *cells = &writer->cells[rank][memory * CELLS];
        free(cells->shadow);
        memset(cells, 0, CELLS * sizeof *cells);
    }
}

uint64_t writer_hash(const struct writer *writer, int rank, int memory)
{
    const uint8_t *shadow = writer->cells[rank][memory * CELLS].shadow;
    return shadow ? hash_cells(shadow, writer->setup.size) : 0;
}

/* The hash of zeros is 0. */
uint64_t hash_cells(const uint8_t *cells, size_t size)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < size; at += sizeof sum) {
        uint64_t word;
        memcpy(&word, cells + at, sizeof word);
        sum = ((sum ^ sum >> 32) + word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return sum;
}
