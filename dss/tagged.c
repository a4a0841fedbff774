/* Tagged values. Each is a group of one described item, or of none if it is empty. */
#include "dss/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The type of what a value holds: NULL if it is empty. */
static weft_status_t content(weft_dss_t *dss, const weft_value_t *value, const struct type **type)
{
    *type = NULL;
    if (value->type == WEFT_TYPE_UNDEF)
        return WEFT_OK;
    if (!value->data)
        return FAIL_NO_DATA();
    *type = type_find(dss, value->type);
    return *type ? WEFT_OK : WEFT_ERR_NOT_FOUND;
}

static weft_status_t pack(weft_buffer_t *buffer, const struct type *type, const void *pointer)
{
    const weft_value_t *value = pointer;
    TRY(content(buffer->dss, value, &type));
    if (!type)
        return WEFT_OK;
    bool described = buffer->out.mode.described;
    buffer_set_described(buffer, true);
    weft_status_t status = pack_item(buffer, type, value->data, 1);
    buffer_set_described(buffer, described);
    return status;
}

weft_status_t tagged_head(weft_buffer_t *buffer, weft_type_t *type)
{
    if (buffer->items_left > 1)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "a tagged value holds %" PRIu64 " items, not one",
                         buffer->items_left);
    size_t count;
    TRY(unpack_any_head(buffer, type, &count));
    if (count != 1)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "a tagged value holds %zu values, not one", count);
    return WEFT_OK;
}

static weft_status_t unpack_content(weft_buffer_t *buffer, weft_value_t *value)
{
    weft_type_t id = WEFT_TYPE_UNDEF;
    TRY(tagged_head(buffer, &id));
    const struct type *type = type_find(buffer->dss, id);
    if (!type)
        return WEFT_ERR_NOT_FOUND;
    TRY(unpack_array(buffer, type, &value->data, 1));
    value->type = id;
    return WEFT_OK;
}

static weft_status_t unpack(weft_buffer_t *buffer, const struct type *type, void *value)
{
    (void)type;
    if (!buffer->items_left)
        return WEFT_OK;
    bool described = buffer->in.mode.described;
    buffer_set_described(buffer, true);
    weft_status_t status = unpack_content(buffer, value);
    buffer_set_described(buffer, described);
    return status;
}

static weft_status_t copy(weft_dss_t *dss, const struct type *type, void *to, const void *from)
{
    const weft_value_t *source = from;
    weft_value_t *target = to;
    TRY(content(dss, source, &type));
    if (type)
        TRY(values_clone(dss, type, &target->data, source->data, 1));
    target->type = source->type;
    return WEFT_OK;
}

static void release(weft_dss_t *dss, const struct type *type, void *pointer)
{
    weft_value_t *value = pointer;
    if (value->data && content(dss, value, &type) == WEFT_OK && type) {
        values_release(dss, type, value->data, 1);
        free(value->data);
    }
}

static weft_status_t fail_unlike(weft_dss_t *dss, weft_type_t held, weft_type_t other)
{
    char room[2][TYPE_LABEL_SIZE];
    return WEFT_FAIL(WEFT_ERR_TYPE, "a tagged value holds %s, not %s",
                     type_label(dss, held, room[0]), type_label(dss, other, room[1]));
}

static weft_status_t compare(weft_dss_t *dss, const struct type *type, const void *a, const void *b,
                             int *order)
{
    const weft_value_t *x = a;
    const weft_value_t *y = b;
    if (x->type != y->type)
        return fail_unlike(dss, y->type, x->type);
    TRY(content(dss, x, &type));
    TRY(content(dss, y, &type));
    *order = 0;
    return type ? values_compare(dss, type, x->data, y->data, 1, order) : WEFT_OK;
}

static weft_status_t owned(weft_dss_t *dss, const struct type *type, const void *pointer,
                           size_t *size)
{
    const weft_value_t *value = pointer;
    TRY(content(dss, value, &type));
    if (!type)
        return WEFT_OK;
    *size += type->shape.size;
    return values_owned(dss, type, value->data, 1, size);
}

static weft_status_t print(weft_dss_t *dss, const struct type *type, const void *pointer,
                           struct text *text)
{
    const weft_value_t *value = pointer;
    TRY(content(dss, value, &type));
    text_add(text, "{");
    if (type) {
        text_add(text, "%s ", type->name);
        TRY(values_print(dss, type, value->data, 1, text));
    }
    text_add(text, "}");
    return WEFT_OK;
}

const struct type_ops tagged_ops = {
    .pack = pack,
    .unpack = unpack,
    .copy = copy,
    .release = release,
    .compare = compare,
    .owned = owned,
    .print = print,
};

weft_status_t weft_value_set(weft_value_t *value, void *data, weft_type_t type)
{
    if (!value || !data)
        return FAIL_NULL("a value and data");
    if (type == WEFT_TYPE_UNDEF || type > WEFT_TYPE_MAX)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%u is no type that data can have", type);
    if (value->type != WEFT_TYPE_UNDEF || value->data)
        return WEFT_FAIL(WEFT_ERR_EXISTS, "the tagged value is not empty");
    *value = (weft_value_t){type, data};
    return WEFT_OK;
}

weft_status_t weft_value_get(const weft_value_t *value, void **data, weft_type_t type)
{
    if (!value || !data)
        return FAIL_NULL("a value and a result");
    if (value->type != type)
        return fail_unlike(NULL, value->type, type);
    *data = value->data;
    return WEFT_OK;
}
