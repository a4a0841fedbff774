/* Strings, byte objects and nested buffers: types that an encoding sees as views. */
#include "dss/buffer.h"

#include <stdlib.h>
#include <string.h>

static weft_status_t view_string(const void *value, weft_view_t *view)
{
    const char *string = *(char *const *)value;
    *view = (weft_view_t){string, string ? strlen(string) : 0};
    return WEFT_OK;
}

weft_status_t blob_make_string(weft_view_t view, void *value)
{
    char *string = NULL;
    if (view.data) {
        if (!(string = malloc(view.size + 1)))
            return WEFT_FAIL_MEMORY("a string");
        *(char *)mempcpy(string, view.data, view.size) = '\0';
    }
    *(char **)value = string;
    return WEFT_OK;
}

static weft_status_t view_bytes(const void *value, weft_view_t *view)
{
    const weft_bytes_t *bytes = value;
    if (bytes->size && !bytes->data)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a byte object has %zu bytes at NULL", bytes->size);
    if (bytes->size > PTRDIFF_MAX / 2)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "no byte object has %zu bytes", bytes->size);
    *view = (weft_view_t){bytes->size ? bytes->data : "", bytes->size};
    return WEFT_OK;
}

static weft_status_t make_bytes(weft_view_t view, void *value)
{
    void *data = NULL;
    if (view.size) {
        if (!(data = malloc(view.size)))
            return WEFT_FAIL_MEMORY("a byte object");
        memcpy(data, view.data, view.size);
    }
    *(weft_bytes_t *)value = (weft_bytes_t){data, view.size};
    return WEFT_OK;
}

static weft_status_t view_buffer(const void *value, weft_view_t *view)
{
    const weft_buffer_t *buffer = *(weft_buffer_t *const *)value;
    *view = (weft_view_t){0};
    if (!buffer)
        return WEFT_OK;
    TRY(weft_buffer_bytes(buffer, &view->data, &view->size));
    if (!view->data)
        view->data = "";
    return WEFT_OK;
}

static weft_status_t make_buffer(weft_dss_t *dss, weft_view_t view, void *value)
{
    weft_buffer_t *buffer = NULL;
    if (view.data) {
        TRY(dss_buffer_create(dss, &buffer));
        weft_status_t status = weft_buffer_load_copy(buffer, view.data, view.size);
        if (status != WEFT_OK) {
            weft_buffer_destroy(buffer);
            return WEFT_FAIL(status, "%s, in a nested buffer", weft_last_error());
        }
    }
    *(weft_buffer_t **)value = buffer;
    return WEFT_OK;
}

static inline weft_status_t view_of(const struct type *type, const void *value, weft_view_t *view)
{
    return type->shape.type == WEFT_TYPE_STRING  ? view_string(value, view)
           : type->shape.type == WEFT_TYPE_BYTES ? view_bytes(value, view)
                                                 : view_buffer(value, view);
}

/* Stores nothing if it fails. */
static inline weft_status_t make(weft_dss_t *dss, const struct type *type, weft_view_t view,
                                 void *value)
{
    return type->shape.type == WEFT_TYPE_STRING  ? blob_make_string(view, value)
           : type->shape.type == WEFT_TYPE_BYTES ? make_bytes(view, value)
                                                 : make_buffer(dss, view, value);
}

static weft_status_t pack(weft_buffer_t *buffer, const struct type *type, const void *value)
{
    if (type->shape.type == WEFT_TYPE_BUFFER && *(weft_buffer_t *const *)value == buffer)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a buffer cannot be packed into itself");
    weft_view_t view;
    TRY(view_of(type, value, &view));
    return buffer->encoding->ops.put_view(&buffer->out, type->shape.form, view);
}

static weft_status_t unpack(weft_buffer_t *buffer, const struct type *type, void *value)
{
    weft_view_t view;
    TRY(unpack_view(buffer, type, &view));
    return make(buffer->dss, type, view, value);
}

static weft_status_t copy(weft_dss_t *dss, const struct type *type, void *to, const void *from)
{
    weft_view_t view;
    TRY(view_of(type, from, &view));
    return make(dss, type, view, to);
}

static void release(weft_dss_t *dss, const struct type *type, void *value)
{
    (void)dss;
    if (type->shape.type == WEFT_TYPE_STRING)
        free(*(char **)value);
    else if (type->shape.type == WEFT_TYPE_BYTES)
        free(((weft_bytes_t *)value)->data);
    else
        weft_buffer_destroy(*(weft_buffer_t **)value);
}

static weft_status_t compare(weft_dss_t *dss, const struct type *type, const void *a, const void *b,
                             int *order)
{
    (void)dss;
    weft_view_t x;
    weft_view_t y;
    TRY(view_of(type, a, &x));
    TRY(view_of(type, b, &y));
    int sign = !x.data || !y.data                     ? ORDER(x.data != NULL, y.data != NULL)
               : type->shape.type == WEFT_TYPE_STRING ? strcmp(x.data, y.data)
               : x.size != y.size                     ? ORDER(x.size, y.size)
                                                      : memcmp(x.data, y.data, x.size);
    *order = ORDER(sign, 0);
    return WEFT_OK;
}

static weft_status_t owned(weft_dss_t *dss, const struct type *type, const void *value,
                           size_t *size)
{
    (void)dss;
    weft_view_t view;
    TRY(view_of(type, value, &view));
    *size += view.size + (type->shape.type == WEFT_TYPE_STRING && view.data);
    return WEFT_OK;
}

void blob_print(weft_dss_form_t form, weft_view_t view, struct text *text)
{
    if (!view.data) {
        text_add(text, "NULL");
    } else if (form == WEFT_FORM_STRING) {
        text_add_quoted(text, view.data, view.size);
    } else {
        text_add(text, "<");
        text_add_hex(text, view.data, view.size);
        text_add(text, ">");
    }
}

static weft_status_t print(weft_dss_t *dss, const struct type *type, const void *value,
                           struct text *text)
{
    (void)dss;
    weft_view_t view;
    TRY(view_of(type, value, &view));
    blob_print(type->shape.form, view, text);
    return WEFT_OK;
}

const struct type_ops blob_ops = {
    .pack = pack,
    .unpack = unpack,
    .copy = copy,
    .release = release,
    .compare = compare,
    .owned = owned,
    .print = print,
};
