#include "wire.h"

#include <weft/component/boot.h>

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL_NO_PADDING
#define PREFIX_SIZE sizeof "18446744073709551615:"

bool wire_field(const char *line, const char *name, char *value, size_t room)
{
    size_t name_length = strlen(name);
    for (size_t length; *line; line += length + strspn(line + length, " ")) {
        length = strcspn(line, " ");
        if (strncmp(line, name, name_length) != 0 || line[name_length] != '=')
            continue;
        length -= name_length + 1;
        if (length >= room)
            return false;
        memcpy(value, line + name_length + 1, length);
        value[length] = '\0';
        return true;
    }
    return false;
}

bool wire_int(const char *text, int *number)
{
    if (!text)
        return false;
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || end == text || *end || value < INT_MIN || value > INT_MAX)
        return false;
    *number = (int)value;
    return true;
}

char *wire_encode(const void *value, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, VARIANT);
    char *text = malloc(PREFIX_SIZE + room);
    if (text)
        sodium_bin2base64(text + snprintf(text, PREFIX_SIZE, "%zu:", size), room, value, size,
                          VARIANT);
    return text;
}

/* Returns what follows the size and its colon, or NULL. */
static const char *read_size(const char *text, size_t *size)
{
    char *end;
    *size = strtoul(text, &end, 10);
    bool valid = isdigit((unsigned char)*text) && *end == ':' && *size <= WEFT_BOOT_MAX_VALUE;
    return valid ? end + 1 : NULL;
}

size_t wire_length(const char *piece)
{
    size_t size;
    const char *body = read_size(piece, &size);
    return body ? (size_t)(body - piece) + sodium_base64_encoded_len(size, VARIANT) - 1 : 0;
}

weft_status_t wire_decode(const char *text, void **value, size_t *size)
{
    size_t wanted;
    const char *body = read_size(text, &wanted);
    if (!body)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher returned a value with no size");
    uint8_t *bytes = malloc(wanted + 1);
    if (!bytes)
        return WEFT_FAIL_MEMORY("a start-up value");
    size_t found;
    if (sodium_base642bin(bytes, wanted, body, strlen(body), NULL, &found, NULL, VARIANT) != 0 ||
        found != wanted) {
        free(bytes);
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher returned a damaged value");
    }
    *value = bytes;
    *size = found;
    return WEFT_OK;
}
