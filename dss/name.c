#include "dss/name.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int format_field(char *text, size_t size, uint32_t field)
{
    if (field >= WEFT_NAME_WILDCARD)
        return snprintf(text, size, "%c", field == WEFT_NAME_WILDCARD ? '*' : '$');
    return snprintf(text, size, "%" PRIu32, field);
}

const char *weft_name_format(weft_name_t name, char text[WEFT_NAME_TEXT_SIZE])
{
    size_t length = (size_t)format_field(text, WEFT_NAME_TEXT_SIZE, name.jobid);
    text[length++] = '.';
    format_field(text + length, WEFT_NAME_TEXT_SIZE - length, name.vpid);
    return text;
}

/* Returns what follows the field, or NULL. */
static const char *parse_field(const char *text, uint32_t *field)
{
    if (*text == '*' || *text == '$') {
        *field = *text == '*' ? WEFT_NAME_WILDCARD : WEFT_NAME_INVALID;
        return text + 1;
    }
    uint64_t value = 0;
    const char *at = text;
    for (; *at >= '0' && *at <= '9' && value < WEFT_NAME_WILDCARD; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    *field = (uint32_t)value;
    return at > text && value < WEFT_NAME_WILDCARD ? at : NULL;
}

weft_status_t name_parse(const char *text, size_t length, weft_name_t *name)
{
    weft_name_t parsed;
    const char *at = parse_field(text, &parsed.jobid);
    at = at && *at == '.' ? parse_field(at + 1, &parsed.vpid) : NULL;
    if (at != text + length)
        return WEFT_FAIL(WEFT_ERR_MALFORMED,
                         "'%.*s' is not a name: that is jobid.vpid, each below %" PRIu32,
                         (int)(length < 60 ? length : 60), text, WEFT_NAME_WILDCARD);
    *name = parsed;
    return WEFT_OK;
}

weft_status_t weft_name_parse(const char *text, weft_name_t *name)
{
    if (!text || !name)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "weft_name_parse needs text, and a place for the name");
    return name_parse(text, strlen(text), name);
}

bool weft_name_matches(weft_name_t pattern, weft_name_t name)
{
    return (pattern.jobid == WEFT_NAME_WILDCARD || pattern.jobid == name.jobid) &&
           (pattern.vpid == WEFT_NAME_WILDCARD || pattern.vpid == name.vpid);
}
