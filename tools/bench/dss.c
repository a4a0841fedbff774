/* Packing and unpacking, in described buffers of the selected encoding. */
#include "tools/bench/bench.h"

#include <string.h>

#define TEXT "forty characters, as a path or host has."
_Static_assert(sizeof TEXT == 41, "the record's string has 40 characters");

static const char *encoding(const struct bench *b)
{
    return bench_selected(b, "dss");
}

/* The string comes back as a copy that the caller owns, or as a view. */
static bool unpack_text(weft_buffer_t *buffer, bool as_view)
{
    if (as_view) {
        weft_view_t view;
        BENCH_OK(weft_dss_unpack_view(buffer, &view, NULL, WEFT_TYPE_STRING));
        return view.size == sizeof TEXT - 1 && memcmp(view.data, TEXT, sizeof TEXT - 1) == 0;
    }
    char *copy;
    BENCH_OK(WEFT_UNPACK(buffer, &copy));
    bool same = memcmp(copy, TEXT, sizeof TEXT) == 0;
    free(copy);
    return same;
}

static uint64_t records(const struct bench *b, bool as_view)
{
    weft_buffer_t *buffer;
    BENCH_OK(weft_buffer_create(b->w, &buffer));
    uint64_t start = weft_now_ns();
    for (uint64_t i = 0; i < b->iters; i++) {
        uint8_t small;
        uint32_t large;
        BENCH_OK(weft_buffer_reset(buffer));
        BENCH_OK(WEFT_PACK(buffer, (uint8_t)i));
        BENCH_OK(WEFT_PACK(buffer, (uint32_t)i));
        BENCH_OK(WEFT_PACK(buffer, TEXT));
        BENCH_OK(WEFT_UNPACK(buffer, &small));
        BENCH_OK(WEFT_UNPACK(buffer, &large));
        if (!unpack_text(buffer, as_view) || small != (uint8_t)i || large != (uint32_t)i)
            tool_fail("a record changed between packing and unpacking");
    }
    uint64_t ns = weft_now_ns() - start;
    weft_buffer_destroy(buffer);
    return ns;
}

static uint64_t run_record(const struct bench *b)
{
    return records(b, true);
}

static uint64_t run_record_copy(const struct bench *b)
{
    return records(b, false);
}

static uint64_t run_array(const struct bench *b)
{
    size_t count = b->size / sizeof(int32_t);
    if (b->size % sizeof(int32_t))
        tool_misuse("dss-array needs a --size that is a multiple of 4");
    int32_t *source = bench_alloc(b->size);
    int32_t *target = bench_alloc(b->size);
    for (size_t i = 0; i < count; i++)
        source[i] = (int32_t)(i * 2654435761U + 1);
    weft_buffer_t *buffer;
    BENCH_OK(weft_buffer_create(b->w, &buffer));
    BENCH_OK(weft_dss_pack(buffer, source, count, WEFT_TYPE_INT32)); /* gets the memory */

    uint64_t start = weft_now_ns();
    for (uint64_t i = 0; i < b->iters; i++) {
        BENCH_OK(weft_buffer_reset(buffer));
        BENCH_OK(weft_dss_pack(buffer, source, count, WEFT_TYPE_INT32));
        BENCH_OK(weft_dss_unpack(buffer, target, &count, WEFT_TYPE_INT32));
    }
    uint64_t ns = weft_now_ns() - start;

    if (memcmp(source, target, b->size) != 0)
        tool_fail("an array changed between packing and unpacking");
    weft_buffer_destroy(buffer);
    free(source);
    free(target);
    return ns;
}

const struct bench_test bench_dss_record = {
    .name = "dss-record",
    .summary = "pack and unpack a uint8, a uint32 and a string's view",
    .unit = BENCH_TIME,
    .ranks = 1,
    .run = run_record,
    .served_by = encoding,
};

const struct bench_test bench_dss_record_copy = {
    .name = "dss-record-copy",
    .summary = "the same, with a copy of the string, and its free",
    .unit = BENCH_TIME,
    .ranks = 1,
    .run = run_record_copy,
    .served_by = encoding,
};

const struct bench_test bench_dss_array = {
    .name = "dss-array",
    .summary = "pack and unpack an array of int32",
    .unit = BENCH_BANDWIDTH,
    .ranks = 1,
    .min_size = sizeof(int32_t),
    .max_size = (size_t)1 << 30,
    .run = run_array,
    .served_by = encoding,
};
