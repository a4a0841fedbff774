#include "util/span.h"

#include <string.h>

/* The last three are a no-break space, a zero-width space and a byte-order mark. */
static const char *const blanks[] = {" ",  "\t",     "\r",     "\n",    "\f",
                                     "\v", "\u00A0", "\u200B", "\uFEFF"};
#define BLANKS (sizeof blanks / sizeof *blanks)

char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

bool span_take(struct span *span, const char *word)
{
    const char *at = span->at;
    for (; *word; word++, at++)
        if (at == span->end || ascii_lower(*at) != ascii_lower(*word))
            return false;
    span->at = at;
    return true;
}

bool span_is(struct span span, const char *word)
{
    return span_take(&span, word) && span.at == span.end;
}

int span_index(struct span span, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (span_is(span, words[i]))
            return i;
    return -1;
}

struct span span_take_line(struct span *span)
{
    struct span line = {span->at, span->at};
    while (line.end < span->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    span->at = line.end;
    span_take(span, "\r");
    span_take(span, "\n");
    return line;
}

bool span_skip_blanks(struct span *span)
{
    const char *start = span->at;
    for (size_t i = 0; i < BLANKS;)
        i = span_take(span, blanks[i]) ? 0 : i + 1;
    return span->at != start;
}

struct span span_trim(struct span span)
{
    span_skip_blanks(&span);
    for (size_t i = 0; i < BLANKS;) {
        size_t length = strlen(blanks[i]);
        if (length <= span_length(span) && memcmp(span.end - length, blanks[i], length) == 0) {
            span.end -= length;
            i = 0;
        } else {
            i++;
        }
    }
    return span;
}
