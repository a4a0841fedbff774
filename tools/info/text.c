#include "tools/info/text.h"

#include "tools/common/tool.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The list keeps leak checkers quiet. */
static struct block {
    struct block *next;
    max_align_t bytes[];
} * blocks;

void *lasting(size_t size)
{
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        tool_fail("out of memory");
    block->next = blocks;
    blocks = block;
    return block->bytes;
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = lasting(size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

bool text_is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

static const char *escape(const char *text, bool backslashes)
{
    bool utf8 = text_is_utf8(text);
    char *escaped = lasting(4 * strlen(text) + 1);
    for (char *end = escaped; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c == '\n' || c == '\t' || (c == '\\' && backslashes))
            end = stpcpy(end, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\\\");
        else if (c < ' ' || c == 0x7F || (c > 0x7F && !utf8))
            end += snprintf(end, sizeof "\\x00", "\\x%02x", c);
        else
            *end++ = *text;
    }
    return escaped;
}

const char *text_printable(const char *text)
{
    return escape(text, false);
}

const char *text_escaped(const char *text)
{
    return escape(text, true);
}
