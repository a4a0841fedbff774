/* From items to values. */
#include "dss/buffer.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define SCRATCH_SIZE 256

weft_status_t unpack_any_head(weft_buffer_t *buffer, weft_type_t *type, size_t *count)
{
    weft_dss_reader_t *in = &buffer->in;
    if (!buffer->items_left)
        return WEFT_FAIL(WEFT_ERR_END, "the value has no more items");
    if (in->at == in->end)
        return buffer->depth ? WEFT_FAIL_CUT_SHORT()
                             : WEFT_FAIL(WEFT_ERR_END, "the buffer has no more items");
    uint64_t claimed;
    TRY(buffer->encoding->ops.get_head(in, type, &claimed));
    if (in->mode.described && (*type == WEFT_TYPE_UNDEF || *type > WEFT_TYPE_MAX))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "no item can be of type %" PRIu32, *type);
    /* Every value takes at least a byte, so this bounds time and memory by the input's size. */
    if (claimed > weft_dss_left(in))
        return WEFT_FAIL(WEFT_ERR_MALFORMED,
                         "the buffer is cut short: an item claims %" PRIu64
                         " values, and %zu bytes are left",
                         claimed, weft_dss_left(in));
    buffer->items_left--;
    *count = (size_t)claimed;
    return WEFT_OK;
}

__attribute__((cold)) static weft_status_t fail_type(weft_dss_t *dss, weft_type_t found,
                                                     const struct type *wanted)
{
    char room[TYPE_LABEL_SIZE];
    return WEFT_FAIL(WEFT_ERR_TYPE, "the next item is of %s, not %s", type_label(dss, found, room),
                     wanted->name);
}

weft_status_t unpack_head(weft_buffer_t *buffer, const struct type *type, size_t *count)
{
    weft_type_t found = type->shape.type;
    TRY(unpack_any_head(buffer, &found, count));
    return found == type->shape.type ? WEFT_OK : fail_type(buffer->dss, found, type);
}

static inline bool has_nul(weft_view_t view)
{
    return view.size && memchr(view.data, 0, view.size);
}

weft_status_t unpack_view(weft_buffer_t *buffer, const struct type *type, weft_view_t *view)
{
    TRY(buffer->encoding->ops.get_view(&buffer->in, type->shape.form, view));
    if (type->shape.form == WEFT_FORM_STRING && has_nul(*view))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "a string has a NUL inside it");
    return WEFT_OK;
}

weft_status_t unpack_enter(weft_buffer_t *buffer, uint64_t *outer)
{
    if (buffer->depth == WEFT_DSS_MAX_DEPTH)
        return FAIL_TOO_DEEP();
    uint32_t items;
    TRY(buffer->encoding->ops.get_group(&buffer->in, &items));
    *outer = buffer->items_left;
    buffer->items_left = items;
    buffer->depth++;
    buffer->unpacking = true;
    return WEFT_OK;
}

void unpack_leave(weft_buffer_t *buffer, uint64_t outer)
{
    buffer->unpacking = --buffer->depth > 0;
    buffer->items_left = outer;
}

static weft_status_t unpack_group(weft_buffer_t *buffer, const struct type *type, void *value)
{
    uint64_t outer;
    TRY(unpack_enter(buffer, &outer));
    weft_status_t status = type->ops->unpack(buffer, type, value);
    if (status == WEFT_OK && buffer->items_left)
        status = WEFT_FAIL(WEFT_ERR_TYPE, "a value has %" PRIu64 " more item(s) than %s takes",
                           buffer->items_left, type->name);
    unpack_leave(buffer, outer);
    /* The caller would take WEFT_ERR_END to mean that the buffer has ended, and WEFT_ERR_TOO_SMALL
     * to mean that more room would help. */
    return status == WEFT_ERR_END || status == WEFT_ERR_TOO_SMALL ? WEFT_ERR_TYPE : status;
}

weft_status_t unpack_values(weft_buffer_t *buffer, const struct type *type, void *values,
                            size_t count)
{
    if (type_is_plain(type))
        return buffer->encoding->ops.get_values(&buffer->in, &type->shape, values, count);
    for (size_t i = 0; i < count; i++)
        TRY(type->shape.form == WEFT_FORM_GROUP
                ? unpack_group(buffer, type, type_at(type, values, i))
                : type->ops->unpack(buffer, type, type_at(type, values, i)));
    return WEFT_OK;
}

weft_status_t unpack_array(weft_buffer_t *buffer, const struct type *type, void **result,
                           size_t count)
{
    /* A registered type may be huge, so its array grows only as values are actually read. */
    void *values = NULL;
    size_t done = 0;
    weft_status_t status = count ? WEFT_OK : unpack_values(buffer, type, NULL, 0);
    while (status == WEFT_OK && done < count) {
        size_t step = type_is_plain(type) || count - done <= done ? count - done : done + 1;
        void *more = reallocarray(values, done + step, type->shape.size);
        if (!more) {
            status = WEFT_FAIL(WEFT_ERR_NO_MEMORY, "out of memory for %zu values of %s",
                               done + step, type->name);
            break;
        }
        values = more;
        if (!type_is_plain(type))
            memset(type_at(type, values, done), 0, step * type->shape.size);
        status = unpack_values(buffer, type, type_at(type, values, done), step);
        done += step;
    }
    if (status != WEFT_OK) {
        values_release(buffer->dss, type, values, done);
        free(values);
        return status;
    }
    *result = values;
    return WEFT_OK;
}

/* Unpacks into scratch memory, so that a failure half-way leaves the caller's array unchanged. */
static weft_status_t unpack_by_scratch(weft_buffer_t *buffer, const struct type *type, void *values,
                                       size_t count)
{
    size_t size = count * type->shape.size;
    if (size > SCRATCH_SIZE) {
        void *array;
        TRY(unpack_array(buffer, type, &array, count));
        memcpy(values, array, size);
        free(array);
        return WEFT_OK;
    }
    alignas(max_align_t) char scratch[SCRATCH_SIZE];
    memset(scratch, 0, size);
    weft_status_t status = unpack_values(buffer, type, scratch, count);
    if (status != WEFT_OK)
        values_release(buffer->dss, type, scratch, count);
    else if (size)
        memcpy(values, scratch, size);
    return status;
}

static weft_status_t unpack_copies(weft_buffer_t *buffer, const struct type *type, void *values,
                                   size_t count)
{
    if (type_is_plain(type))
        return buffer->encoding->ops.get_values(&buffer->in, &type->shape, values, count);
    /* Only a group can fail after it has stored something. */
    if (count == 1 && type->shape.form != WEFT_FORM_GROUP)
        return type->ops->unpack(buffer, type, values);
    return unpack_by_scratch(buffer, type, values, count);
}

static weft_status_t unpack_views(weft_buffer_t *buffer, const struct type *type, void *values,
                                  size_t count)
{
    /* The first pass finds any fault, so that the second stores all views or none. */
    const uint8_t *start = buffer->in.at;
    weft_view_t *views = values;
    weft_view_t view;
    for (size_t i = 0; i < count; i++)
        TRY(unpack_view(buffer, type, &view));
    if (count == 1) {
        *views = view;
        return WEFT_OK;
    }
    buffer->in.at = start;
    for (size_t i = 0; i < count; i++)
        TRY(buffer->encoding->ops.get_view(&buffer->in, type->shape.form, &views[i]));
    return WEFT_OK;
}

static weft_status_t check_room(const struct type *type, size_t count, const size_t *room)
{
    if (count > (room ? *room : 1))
        return WEFT_FAIL(WEFT_ERR_TOO_SMALL,
                         "the next item has %zu values of %s, and there is room for %zu", count,
                         type->name, room ? *room : 1);
    if (!room && !count)
        return WEFT_FAIL(WEFT_ERR_TYPE, "the next item has no values of %s, not one", type->name);
    return WEFT_OK;
}

typedef weft_status_t store_fn(weft_buffer_t *buffer, const struct type *type, void *values,
                               size_t count);

/* Consumes one item whole, or not at all. */
__attribute__((always_inline)) static inline weft_status_t unpack_item(weft_buffer_t *buffer,
                                                                       const struct type *type,
                                                                       store_fn *store,
                                                                       void *values, size_t *room)
{
    size_t cursor = (size_t)(buffer->in.at - buffer->block.items);
    uint64_t items_left = buffer->items_left;
    size_t count;
    weft_status_t status = unpack_head(buffer, type, &count);
    if (status == WEFT_OK)
        status = check_room(type, count, room);
    if (status == WEFT_OK)
        status = store(buffer, type, values, count);
    if (status != WEFT_OK) {
        buffer->in.at = buffer->block.items + cursor;
        buffer->items_left = items_left;
    } else if (room) {
        *room = count;
    }
    return status;
}

/* The general paths, for any item. They are out of line to keep the fast paths short. */

__attribute__((noinline)) static weft_status_t unpack_any(weft_buffer_t *buffer, void *values,
                                                          size_t *count, weft_type_t type)
{
    if (!buffer || (!values && (!count || *count)))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "unpacking needs a buffer and room, not NULL");
    const struct type *found = type_find(buffer->dss, type);
    if (!found)
        return WEFT_ERR_NOT_FOUND;
    return unpack_item(buffer, found, unpack_copies, values, count);
}

__attribute__((noinline)) static weft_status_t
unpack_any_views(weft_buffer_t *buffer, weft_view_t *views, size_t *count, weft_type_t type)
{
    if (!buffer || (!views && (!count || *count)))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "unpacking needs a buffer and room, not NULL");
    if (type != WEFT_TYPE_STRING && type != WEFT_TYPE_BYTES && type != WEFT_TYPE_BUFFER)
        return WEFT_FAIL(WEFT_ERR_UNSUPPORTED, "only strings, bytes and buffers have views");
    return unpack_item(buffer, &builtin_types[type], unpack_views, views, count);
}

static inline bool wants_one(const weft_buffer_t *buffer, const void *values, const size_t *count)
{
    return LIKELY(buffer) && LIKELY(buffer->items_left) && LIKELY(values) &&
           (LIKELY(!count) || *count == 1);
}

/* Reads an item of one string by a shortcut, or leaves the cursor alone. */
__attribute__((always_inline)) static inline bool get_string(weft_buffer_t *buffer,
                                                             weft_view_t *view)
{
    if (stencil_find_string(&buffer->stencils->string, &buffer->in, view)) {
        buffer->in.at = (const uint8_t *)view->data + view->size;
        return true;
    }
    weft_view_t found;
    if (!buffer->encoding->ops.get_one(&buffer->in, &builtin_types[WEFT_TYPE_STRING].shape, &found))
        return false;
    *view = found;
    return true;
}

__attribute__((noinline)) static weft_status_t unpack_string(weft_buffer_t *buffer, void *value,
                                                             size_t *count)
{
    const uint8_t *start = buffer->in.at;
    weft_view_t view;
    if (LIKELY(get_string(buffer, &view) && !has_nul(view) &&
               blob_make_string(view, value) == WEFT_OK)) {
        buffer->items_left--;
        return WEFT_OK;
    }
    buffer->in.at = start;
    return unpack_any(buffer, value, count, WEFT_TYPE_STRING);
}

/* Unpacks one value of a built-in type, by the encoding's get_one if that takes it. */
__attribute__((noinline)) static weft_status_t unpack_builtin(weft_buffer_t *buffer, void *value,
                                                              size_t *count, weft_type_t type)
{
    const struct type *found = &builtin_types[type];
    if (type == WEFT_TYPE_UNDEF || !type_is_plain(found) ||
        !buffer->encoding->ops.get_one(&buffer->in, &found->shape, value))
        return unpack_any(buffer, value, count, type);
    buffer->items_left--;
    return WEFT_OK;
}

weft_status_t weft_dss_unpack(weft_buffer_t *buffer, void *values, size_t *count, weft_type_t type)
{
    if (!wants_one(buffer, values, count) || !LIKELY(type < BUILTIN_TYPES))
        return unpack_any(buffer, values, count, type);
    if (!stencil_get(&buffer->stencils->number[type], &buffer->in, values))
        return type == WEFT_TYPE_STRING ? unpack_string(buffer, values, count)
                                        : unpack_builtin(buffer, values, count, type);
    buffer->items_left--;
    return WEFT_OK;
}

weft_status_t weft_dss_unpack_view(weft_buffer_t *buffer, weft_view_t *views, size_t *count,
                                   weft_type_t type)
{
    if (!LIKELY(type == WEFT_TYPE_STRING) || !wants_one(buffer, views, count))
        return unpack_any_views(buffer, views, count, type);
    const uint8_t *start = buffer->in.at;
    weft_view_t view;
    if (LIKELY(get_string(buffer, &view) && !has_nul(view))) {
        *views = view;
        buffer->items_left--;
        return WEFT_OK;
    }
    buffer->in.at = start;
    return unpack_any_views(buffer, views, count, WEFT_TYPE_STRING);
}

weft_status_t weft_dss_peek(const weft_buffer_t *buffer, weft_type_t *type, size_t *count)
{
    if (!buffer)
        return FAIL_NULL("a buffer");
    weft_buffer_t ahead = *buffer;
    weft_type_t found = WEFT_TYPE_UNDEF;
    size_t values;
    TRY(unpack_any_head(&ahead, &found, &values));
    if (type && !buffer->in.mode.described)
        return WEFT_FAIL(WEFT_ERR_UNSUPPORTED, "a non-described buffer holds no types");
    if (type)
        *type = found;
    if (count)
        *count = values;
    return WEFT_OK;
}
