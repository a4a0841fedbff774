/* From values to items. */
#include "dss/buffer.h"

#include <string.h>

static weft_status_t pack_group(weft_buffer_t *buffer, const struct type *type, const void *value)
{
    if (buffer->depth == WEFT_DSS_MAX_DEPTH)
        return FAIL_TOO_DEEP();
    const weft_dss_ops_t *encoding = &buffer->encoding->ops;
    size_t start = buffer_length(buffer);
    TRY(encoding->put_group(&buffer->out, 0));

    uint64_t outer = buffer->items_put;
    uint64_t items_left = buffer->items_left;
    buffer->items_put = 0;
    buffer->items_left = 0; /* a pack callback must not unpack what may still be undone */
    buffer->depth++;
    weft_status_t status = type->ops->pack(buffer, type, value);
    uint64_t items = buffer->items_put;
    buffer->depth--;
    buffer->items_put = outer;
    buffer->items_left = items_left;
    TRY(status);
    if (items > UINT32_MAX)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a value of %s has 2^32 items or more", type->name);

    size_t length = buffer_length(buffer);
    buffer->out.at = buffer->block.items + start;
    status = encoding->put_group(&buffer->out, (uint32_t)items);
    buffer->out.at = buffer->block.items + length;
    return status;
}

weft_status_t pack_item(weft_buffer_t *buffer, const struct type *type, const void *values,
                        size_t count)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, type->shape.size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "no array has %zu values of %s", count, type->name);
    TRY(buffer->encoding->ops.put_item(&buffer->out, &type->shape, values, count));
    for (size_t i = 0; !type_is_plain(type) && i < count; i++)
        TRY(type->shape.form == WEFT_FORM_GROUP
                ? pack_group(buffer, type, type_at(type, values, i))
                : type->ops->pack(buffer, type, type_at(type, values, i)));
    buffer->items_put++;
    return WEFT_OK;
}

/* The general path, for any item. It is out of line to keep the fast paths short. */
__attribute__((noinline)) static weft_status_t pack_any(weft_buffer_t *buffer, const void *values,
                                                        size_t count, weft_type_t type)
{
    if (!buffer || (!values && count))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "packing needs a buffer and values, not NULL");
    if (buffer->unpacking)
        return WEFT_FAIL(WEFT_ERR_STATE, "an unpack callback cannot pack into its buffer");
    const struct type *found = type_find(buffer->dss, type);
    if (!found)
        return WEFT_ERR_NOT_FOUND;
    size_t length = buffer_length(buffer);
    return buffer_end_write(buffer, pack_item(buffer, found, values, count), length);
}

static inline weft_status_t end_one(weft_buffer_t *buffer)
{
    buffer->in.end = buffer->out.at;
    buffer->items_put++;
    return WEFT_OK;
}

/* Packs one value that has no stencil. `given` is that value in the form that put_one takes. */
__attribute__((noinline)) static weft_status_t pack_one(weft_buffer_t *buffer, weft_type_t type,
                                                        const void *given, const void *value)
{
    return buffer->encoding->ops.put_one(&buffer->out, &builtin_types[type].shape, given)
               ? end_one(buffer)
               : pack_any(buffer, value, 1, type);
}

__attribute__((noinline)) static weft_status_t pack_string(weft_buffer_t *buffer, const void *value)
{
    const char *string = *(char *const *)value;
    if (!LIKELY(string))
        return pack_any(buffer, value, 1, WEFT_TYPE_STRING);
    size_t length = strlen(string);
    uint8_t *bytes = stencil_put_string(&buffer->stencils->string, &buffer->out, length);
    if (!LIKELY(bytes))
        return pack_one(buffer, WEFT_TYPE_STRING, &(weft_view_t){string, length}, value);
    end_one(buffer);
    /* gcc would turn a memcpy of bounded size into a slow rep movs. */
    memmove(bytes, string, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return WEFT_OK;
}

weft_status_t weft_dss_pack(weft_buffer_t *buffer, const void *values, size_t count,
                            weft_type_t type)
{
    if (!LIKELY(buffer) || !LIKELY(count == 1) || !LIKELY(!buffer->unpacking) || !LIKELY(values))
        return pack_any(buffer, values, count, type);
    if (type == WEFT_TYPE_STRING)
        return pack_string(buffer, values);
    if (!LIKELY(type < BUILTIN_TYPES))
        return pack_any(buffer, values, count, type);
    if (stencil_put(&buffer->stencils->number[type], &buffer->out, values))
        return end_one(buffer);
    return type_is_builtin(type) && type_is_plain(&builtin_types[type])
               ? pack_one(buffer, type, values, values)
               : pack_any(buffer, values, 1, type);
}

weft_status_t weft_dss_packed_size(const weft_buffer_t *buffer, const void *values, size_t count,
                                   weft_type_t type, size_t *size)
{
    if (!buffer || !size || (!values && count))
        return FAIL_NULL("a buffer, values and a result");
    /* Only packing into a scratch buffer gives the right size for every encoding and callback. */
    weft_buffer_t trial;
    buffer_init_like(&trial, buffer);
    /* Inside a tagged value, items are always described. */
    buffer_set_described(&trial, buffer->out.mode.described);
    TRY(weft_dss_pack(&trial, values, count, type));
    *size =
        buffer_length(buffer) ? buffer_length(&trial) : (size_t)(trial.out.at - trial.block.start);
    buffer_fini(&trial);
    return WEFT_OK;
}
