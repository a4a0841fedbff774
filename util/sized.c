#include "util/sized.h"

#include <string.h>

void sized_copy(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    if (from_size)
        memcpy(to, from, from_size < to_size ? from_size : to_size);
}

static weft_status_t check_size(size_t size, const char *type_name)
{
    if (size <= sizeof size)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the struct_size of a %s is not set", type_name);
    return WEFT_OK;
}

weft_status_t sized_take(void *to, size_t to_size, const void *from, size_t from_size,
                         const char *type_name)
{
    weft_status_t status = check_size(from_size, type_name);
    if (status)
        return status;
    for (size_t at = to_size; at < from_size; at++)
        if (((const char *)from)[at])
            return WEFT_FAIL(WEFT_ERR_UNSUPPORTED, "a %s sets a field of a later release than %s",
                             type_name, weft_version());
    sized_copy(to, to_size, from, from_size);
    return WEFT_OK;
}

weft_status_t sized_give(void *to, const void *from, size_t from_size, const char *type_name)
{
    if (!to)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the %s to fill is NULL", type_name);
    size_t *struct_size = to;
    size_t to_size = *struct_size;
    weft_status_t status = check_size(to_size, type_name);
    if (status)
        return status;
    sized_copy(to, to_size, from, from_size);
    *struct_size = to_size;
    return WEFT_OK;
}
