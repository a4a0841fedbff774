/* The portable encoding. docs/dss.md specifies it, and saved buffers depend on every byte. */
#include "swap.h"

#include <weft/component/dss.h>

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define WIDE_TYPE 0x80   /* in a type's first byte: a second follows */
#define WIDE_NUMBER 0xFF /* as a number's first byte: eight follow */
#define MAX_NUMBER_SIZE 9
#define MAX_HEAD_SIZE (2 + MAX_NUMBER_SIZE + 1) /* type, count, and a native integer's width */
#define GROUP_SIZE 4

struct config {
    int simd;
};

/* Copies one word of 1, 2, 4 or 8 bytes, to big-endian or from it. */
static inline void copy_word(void *to, const void *from, size_t width)
{
#define COPY(bits)                                                                                 \
    uint##bits##_t word;                                                                           \
    memcpy(&word, from, sizeof word);                                                              \
    word = htobe##bits(word);                                                                      \
    memcpy(to, &word, sizeof word)
    if (width == 4) {
        COPY(32);
    } else if (width == 1) {
        memcpy(to, from, 1);
    } else if (width == 8) {
        COPY(64);
    } else {
        COPY(16);
    }
#undef COPY
}

static inline void copy_values(const weft_dss_mode_t *mode, const weft_dss_shape_t *shape, void *to,
                               const void *from, size_t size)
{
    size_t width = shape->form == WEFT_FORM_NAME ? sizeof(uint32_t) : shape->size;
    if (size == width)
        copy_word(to, from, width);
    else if (size && width == 1)
        memcpy(to, from, size);
    else
        ((const struct swapper *)mode->self)->copy(to, from, size, width);
}

static inline uint8_t *put_number(uint8_t *at, uint64_t number)
{
    if (number < WIDE_NUMBER) {
        *at = (uint8_t)number;
        return at + 1;
    }
    *at = WIDE_NUMBER;
    copy_word(at + 1, &number, sizeof number);
    return at + MAX_NUMBER_SIZE;
}

static inline uint8_t *put_head(uint8_t *at, const weft_dss_mode_t *mode,
                                const weft_dss_shape_t *shape, size_t count)
{
    if (mode->described) {
        if (shape->type >= WIDE_TYPE)
            *at++ = (uint8_t)(WIDE_TYPE | shape->type >> 8);
        *at++ = (uint8_t)shape->type;
    }
    at = put_number(at, count);
    if (shape->native)
        *at++ = (uint8_t)shape->size;
    return at;
}

static weft_status_t put_item(weft_dss_writer_t *out, const weft_dss_shape_t *shape,
                              const void *values, size_t count)
{
    size_t size = shape->form < WEFT_FORM_STRING ? count * shape->size : 0;
    weft_status_t status = weft_dss_reserve(out, MAX_HEAD_SIZE + size);
    if (status != WEFT_OK)
        return status;
    uint8_t *at = put_head(out->at, &out->mode, shape, count);
    out->at = at + size;
    if (shape->form == WEFT_FORM_NULL)
        memset(at, 0, size);
    else if (size)
        copy_values(&out->mode, shape, at, values, size);
    return WEFT_OK;
}

static weft_status_t put_view(weft_dss_writer_t *out, weft_dss_form_t form, weft_view_t view)
{
    (void)form;
    weft_status_t status = weft_dss_reserve(out, MAX_NUMBER_SIZE + view.size);
    if (status != WEFT_OK)
        return status;
    uint8_t *at = put_number(out->at, view.data ? (uint64_t)view.size + 1 : 0);
    out->at = at + view.size;
    if (view.data)
        memcpy(at, view.data, view.size);
    return WEFT_OK;
}

static weft_status_t put_group(weft_dss_writer_t *out, uint32_t items)
{
    weft_status_t status = weft_dss_reserve(out, GROUP_SIZE);
    if (status != WEFT_OK)
        return status;
    copy_word(out->at, &items, GROUP_SIZE);
    out->at += GROUP_SIZE;
    return WEFT_OK;
}

static inline weft_status_t get_word(weft_dss_reader_t *in, void *word, size_t width)
{
    if (weft_dss_left(in) < width)
        return WEFT_FAIL_CUT_SHORT();
    copy_word(word, in->at, width);
    in->at += width;
    return WEFT_OK;
}

/* A type or a number has only one valid encoding, which is the shortest. */
static weft_status_t fail_needlessly_wide(const char *what, uint64_t number)
{
    return WEFT_FAIL(WEFT_ERR_MALFORMED, "the %s %" PRIu64 " is not in its short form", what,
                     number);
}

static weft_status_t get_wide_number(weft_dss_reader_t *in, uint64_t *number)
{
    weft_status_t status = get_word(in, number, sizeof *number);
    if (status == WEFT_OK && *number < WIDE_NUMBER)
        return fail_needlessly_wide("number", *number);
    return status;
}

static inline weft_status_t get_number(weft_dss_reader_t *in, uint64_t *number)
{
    if (in->at == in->end)
        return WEFT_FAIL_CUT_SHORT();
    *number = *in->at++;
    return *number == WIDE_NUMBER ? get_wide_number(in, number) : WEFT_OK;
}

static weft_status_t get_head(weft_dss_reader_t *in, weft_type_t *type, uint64_t *count)
{
    if (in->mode.described) {
        if (weft_dss_left(in) < 2)
            return WEFT_FAIL_CUT_SHORT();
        weft_type_t id = *in->at++;
        if (id & WIDE_TYPE) {
            id = (id - WIDE_TYPE) << 8 | *in->at++;
            if (id < WIDE_TYPE)
                return fail_needlessly_wide("type", id);
        }
        *type = id;
    }
    return get_number(in, count);
}

/* Converts integers that a platform with another width wrote; or only checks, for NULL `values`. */
static weft_status_t resize(const weft_dss_shape_t *shape, void *values, const uint8_t *from,
                            size_t width, size_t count)
{
    weft_status_t status = WEFT_OK;
    for (size_t i = 0; status == WEFT_OK && i < count; i++, from += width) {
        bool negative = shape->form == WEFT_FORM_SIGNED && from[0] & 0x80;
        uint64_t bits = negative ? UINT64_MAX : 0;
        for (size_t byte = 0; byte < width; byte++)
            bits = bits << 8 | from[byte];
        status = weft_dss_integer_store(shape, values, i, bits, negative);
    }
    return status;
}

static weft_status_t check_bytes(const uint8_t *bytes, size_t count, unsigned max, const char *what)
{
    for (size_t i = 0; i < count; i++)
        if (bytes[i] > max)
            return WEFT_FAIL(WEFT_ERR_MALFORMED, "a %s is written as %u", what, bytes[i]);
    return WEFT_OK;
}

static weft_status_t get_values(weft_dss_reader_t *in, const weft_dss_shape_t *shape, void *values,
                                size_t count)
{
    size_t width = shape->size;
    if (shape->native) {
        if (in->at == in->end)
            return WEFT_FAIL_CUT_SHORT();
        width = *in->at++;
        if (width != 1 && width != 2 && width != 4 && width != 8)
            return WEFT_FAIL(WEFT_ERR_MALFORMED, "no integer is %zu bytes wide", width);
    }
    size_t size;
    if (__builtin_mul_overflow(count, width, &size) || size > weft_dss_left(in))
        return WEFT_FAIL_CUT_SHORT();
    const uint8_t *from = in->at;
    in->at += size;

    weft_status_t status = WEFT_OK;
    if (shape->form == WEFT_FORM_BOOL)
        status = check_bytes(from, size, 1, "bool");
    else if (shape->form == WEFT_FORM_NULL)
        status = check_bytes(from, size, 0, "null");
    if (status != WEFT_OK || !values)
        return status;
    if (width != shape->size) {
        status = resize(shape, NULL, from, width, count);
        return status == WEFT_OK ? resize(shape, values, from, width, count) : status;
    }
    copy_values(&in->mode, shape, values, from, size);
    return WEFT_OK;
}

static weft_status_t get_view(weft_dss_reader_t *in, weft_dss_form_t form, weft_view_t *view)
{
    (void)form;
    uint64_t number;
    weft_status_t status = get_number(in, &number);
    if (status != WEFT_OK)
        return status;
    if (number && number - 1 > weft_dss_left(in))
        return WEFT_FAIL_CUT_SHORT();
    *view = number ? (weft_view_t){in->at, (size_t)number - 1} : (weft_view_t){0};
    in->at += view->size;
    return WEFT_OK;
}

static weft_status_t get_group(weft_dss_reader_t *in, uint32_t *items)
{
    return get_word(in, items, GROUP_SIZE);
}

static bool describe_layout(const weft_dss_mode_t *mode, const weft_dss_shape_t *shape,
                            weft_dss_layout_t *layout)
{
    layout->head_size = (uint8_t)(put_head(layout->head, mode, shape, 1) - layout->head);
    layout->length_base = 1; /* 0 stands for a NULL string */
    layout->max_length = WIDE_NUMBER - 1 - layout->length_base;
    return true;
}

static weft_status_t open_portable(weft_component_t *component, void **state)
{
    const struct config *config = weft_component_config(component);
    const struct swapper *swapper = swapper_find((enum simd)config->simd);
    if (!swapper)
        return WEFT_FAIL(WEFT_ERR_SETTING,
                         "dss_portable_simd names instructions that this processor lacks");
    weft_log(component, 10, "vector instructions: %s", swapper->name);
    *state = (void *)swapper;
    return WEFT_OK;
}

static const weft_dss_ops_t ops = {
    .struct_size = sizeof ops,
    .version = 1,
    .open = open_portable,
    .put_item = put_item,
    .put_view = put_view,
    .put_group = put_group,
    .get_head = get_head,
    .get_values = get_values,
    .get_view = get_view,
    .get_group = get_group,
    .layout = describe_layout,
};

static const weft_param_t params[] = {
    {
        .name = "simd",
        .type = WEFT_PARAM_ENUM,
        .level = 6,
        .offset = offsetof(struct config, simd),
        .default_value = "auto",
        .choices = SIMD_NAMES,
        .help = "The vector instructions that swap the bytes of arrays; auto takes the best that "
                "the processor has",
    },
    {0},
};

WEFT_COMPONENT(dss, portable, WEFT_DSS_VERSION, 50, 0,
               .summary = "big-endian values of fixed width", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
