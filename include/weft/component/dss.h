/*
 * An encoding: how items become bytes.
 *
 * The framework writes and reads a buffer's header, keeps the types, and takes values apart. An
 * encoding sees each item as a head, which is its type and count, followed by its values, which
 * have one of a few forms. So it needs no change when types are added. The forms, and the
 * structs that describe an item, never change, so an encoding may copy those. What a later release
 * adds comes as new optional operations.
 *
 * Operations run in parallel on different buffers, and may run after their context has ended. An
 * operation that fails describes the fault, and may leave `at` anywhere: the framework puts it
 * back. The reading operations are given untrusted bytes, so they must not allocate in proportion
 * to a number in them.
 */
#ifndef WEFT_COMPONENT_DSS_H
#define WEFT_COMPONENT_DSS_H

#include <weft/component/component.h>
#include <weft/dss.h>

WEFT_BEGIN_DECLS

#define WEFT_DSS_VERSION 1

typedef enum weft_dss_form {
    /* Plain values, which move as arrays. */
    WEFT_FORM_UNSIGNED = 0, /* an integer of 1, 2, 4 or 8 bytes */
    WEFT_FORM_SIGNED = 1,
    WEFT_FORM_FLOAT = 2, /* of 4 or 8 bytes */
    WEFT_FORM_BYTE = 3,
    WEFT_FORM_BOOL = 4, /* reading stores 0 or 1, and nothing else */
    WEFT_FORM_NULL = 5, /* writing ignores the byte, and reading stores 0 */
    WEFT_FORM_NAME = 6, /* weft_name_t */
    /* Views, which move one at a time. NULL data differs from empty data. */
    WEFT_FORM_STRING = 7, /* not always UTF-8 */
    WEFT_FORM_BYTES = 8,
    /* Each value is a number of items, followed by them. */
    WEFT_FORM_GROUP = 9
} weft_dss_form_t;

/* A type, as an encoding sees it. */
typedef struct weft_dss_shape {
    weft_type_t type;
    weft_dss_form_t form;
    size_t size; /* the size of one value in memory */
    bool native; /* an integer, such as a long, whose size depends on the platform */
} weft_dss_shape_t;

typedef struct weft_dss_mode {
    void *self;       /* from open */
    uint32_t version; /* of the buffer's format: from 1 to the encoding's own */
    bool described;   /* whether this item's head has a type, which can change within a buffer */
} weft_dss_mode_t;

/* Only the framework makes these two, but a reader may be copied to look ahead. */
typedef struct weft_dss_writer {
    uint8_t *at;  /* where the next byte goes */
    uint8_t *end; /* the end of the room */
    weft_dss_mode_t mode;
} weft_dss_writer_t;

typedef struct weft_dss_reader {
    const uint8_t *at;
    const uint8_t *end; /* the end of the data */
    weft_dss_mode_t mode;
} weft_dss_reader_t;

#define WEFT_DSS_MAX_LAYOUT_HEAD 4

/*
 * How an encoding writes an item of one value: the bytes of `head`, and then the value. A number or
 * a bool has the shape's size, and is big-endian. A string is one byte, its length plus
 * `length_base`, and then its characters.
 */
typedef struct weft_dss_layout {
    uint8_t head[WEFT_DSS_MAX_LAYOUT_HEAD];
    uint8_t head_size;
    uint8_t length_base;
    uint8_t max_length; /* longer strings, and NULL ones, are left to the other operations */
} weft_dss_layout_t;

/* Open, close and the shortcuts are optional. Every value takes at least one byte. */
typedef struct weft_dss_ops {
    size_t struct_size;
    /* The format's version, 1 to 127; it also reads and writes all earlier ones. */
    uint32_t version;

    /* `self` is shared by all buffers, and must not point into the component's configuration. */
    weft_status_t (*open)(weft_component_t *component, void **self);
    void (*close)(void *self);

    /* Writes an item's head and, if their form is plain, its values. There may be none. */
    weft_status_t (*put_item)(weft_dss_writer_t *out, const weft_dss_shape_t *shape,
                              const void *values, size_t count);
    weft_status_t (*put_view)(weft_dss_writer_t *out, weft_dss_form_t form, weft_view_t view);
    /* Must take the same room for any `items`: it is written with 0, and again with the count. */
    weft_status_t (*put_group)(weft_dss_writer_t *out, uint32_t items);

    /*
     * Sets *type only if the mode is described. Otherwise it holds the type that the reader wants,
     * or WEFT_TYPE_UNDEF for a peek. The framework checks both results.
     */
    weft_status_t (*get_head)(weft_dss_reader_t *in, weft_type_t *type, uint64_t *count);
    /*
     * Follows each head of a plain form. Stores nothing unless all values are sound and fit
     * (WEFT_ERR_RANGE). With NULL `values` it skips them, whether they fit or not.
     */
    weft_status_t (*get_values)(weft_dss_reader_t *in, const weft_dss_shape_t *shape, void *values,
                                size_t count);
    /* The view points into the data. */
    weft_status_t (*get_view)(weft_dss_reader_t *in, weft_dss_form_t form, weft_view_t *view);
    weft_status_t (*get_group)(weft_dss_reader_t *in, uint32_t *items);

    /*
     * Shortcuts for the commonest item: one value of a built-in type that is no group. It is a
     * weft_view_t for the forms that have views. Each moves the whole item, just as the operations
     * above would, or else returns false with nothing changed and leaves it to them. They neither
     * grow the buffer nor describe faults.
     */
    bool (*put_one)(weft_dss_writer_t *out, const weft_dss_shape_t *shape, const void *value);
    bool (*get_one)(weft_dss_reader_t *in, const weft_dss_shape_t *shape, void *value);

    /*
     * A shortcut with no call for each item. The framework asks beforehand about each built-in
     * number, bool and string, in each mode. If every version of the format writes single values of
     * that shape in a way that *layout can describe, fill that in and return true. It arrives
     * zeroed. The framework then writes such items itself, and reads those that match.
     */
    bool (*layout)(const weft_dss_mode_t *mode, const weft_dss_shape_t *shape,
                   weft_dss_layout_t *layout);
} weft_dss_ops_t;

/* Makes room for `size` bytes at out->at, which may move. Values being packed stay valid. */
WEFT_API weft_status_t weft_dss_grow(weft_dss_writer_t *out, size_t size);

static inline weft_status_t weft_dss_reserve(weft_dss_writer_t *out, size_t size)
{
    return size <= (size_t)(out->end - out->at) ? WEFT_OK : weft_dss_grow(out, size);
}

static inline size_t weft_dss_left(const weft_dss_reader_t *in)
{
    return (size_t)(in->end - in->at);
}

#define WEFT_FAIL_CUT_SHORT() WEFT_FAIL(WEFT_ERR_MALFORMED, "the buffer is cut short in an item")

/* Element `index` of an array of integers, widened to 64 bits by its sign. */
WEFT_API uint64_t weft_dss_integer_load(const weft_dss_shape_t *shape, const void *values,
                                        size_t index);

/*
 * Stores an integer as element `index`: the number `bits`, or `bits` - 2^64 if it is `negative`.
 * WEFT_ERR_RANGE if it does not fit. With NULL `values` it only checks.
 */
WEFT_API weft_status_t weft_dss_integer_store(const weft_dss_shape_t *shape, void *values,
                                              size_t index, uint64_t bits, bool negative);

WEFT_END_DECLS

#endif
