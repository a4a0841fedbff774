/* Types that a program's callbacks handle, and the defaults for those that it leaves out. */
#include "dss/buffer.h"

#include <stdlib.h>

static const weft_type_desc_t *desc_of(const struct type *type)
{
    return &user_type(type)->desc;
}

static weft_status_t call_pack(weft_buffer_t *buffer, const struct type *type, const void *value)
{
    return desc_of(type)->pack(buffer, value, desc_of(type)->user);
}

static weft_status_t call_unpack(weft_buffer_t *buffer, const struct type *type, void *value)
{
    return desc_of(type)->unpack(buffer, value, desc_of(type)->user);
}

static weft_status_t call_copy(weft_dss_t *dss, const struct type *type, void *to, const void *from)
{
    return desc_of(type)->copy(dss, to, from, desc_of(type)->user);
}

static void call_release(weft_dss_t *dss, const struct type *type, void *value)
{
    desc_of(type)->release(dss, value, desc_of(type)->user);
}

static weft_status_t call_compare(weft_dss_t *dss, const struct type *type, const void *a,
                                  const void *b, int *order)
{
    int sign = 0;
    TRY(desc_of(type)->compare(dss, a, b, &sign, desc_of(type)->user));
    *order = ORDER(sign, 0);
    return WEFT_OK;
}

static weft_status_t call_size(weft_dss_t *dss, const struct type *type, const void *value,
                               size_t *size)
{
    size_t whole = 0;
    TRY(desc_of(type)->size(dss, value, &whole, desc_of(type)->user));
    *size += whole > type->shape.size ? whole - type->shape.size : 0;
    return WEFT_OK;
}

static weft_status_t call_print(weft_dss_t *dss, const struct type *type, const void *value,
                                struct text *text)
{
    char *line = NULL;
    TRY(desc_of(type)->print(dss, value, &line, desc_of(type)->user));
    text_add(text, "%s", line ? line : "");
    free(line);
    return WEFT_OK;
}

/* Packs one value into a new buffer, and reads its head. The caller destroys the buffer. */
static weft_status_t stage(weft_dss_t *dss, const struct type *type, const void *value,
                           weft_buffer_t **buffer)
{
    size_t count;
    TRY(dss_buffer_create(dss, buffer));
    TRY(weft_dss_pack(*buffer, value, 1, type->shape.type));
    return unpack_head(*buffer, type, &count);
}

static weft_status_t copy_by_packing(weft_dss_t *dss, const struct type *type, void *to,
                                     const void *from)
{
    weft_buffer_t *buffer = NULL;
    weft_status_t status = stage(dss, type, from, &buffer);
    if (status == WEFT_OK)
        status = unpack_values(buffer, type, to, 1);
    weft_buffer_destroy(buffer);
    return status;
}

static weft_status_t print_by_packing(weft_dss_t *dss, const struct type *type, const void *value,
                                      struct text *text)
{
    weft_buffer_t *buffer = NULL;
    weft_status_t status = stage(dss, type, value, &buffer);
    if (status == WEFT_OK)
        status = dump_group(buffer, type->shape.type, text);
    weft_buffer_destroy(buffer);
    return status;
}

static const struct type_ops default_ops = {.copy = copy_by_packing, .print = print_by_packing};

void callbacks_bind(struct user_type *type)
{
    const weft_type_desc_t *desc = &type->desc;
    const struct type_ops *implied = desc->fields ? &fields_ops : &default_ops;
    type->ops = (struct type_ops){
        .pack = desc->pack ? call_pack : implied->pack,
        .unpack = desc->unpack ? call_unpack : implied->unpack,
        .copy = desc->copy ? call_copy : implied->copy,
        .release = desc->release ? call_release : implied->release,
        .compare = desc->compare ? call_compare : implied->compare,
        .owned = desc->size ? call_size : implied->owned,
        .print = desc->print ? call_print : implied->print,
    };
}
