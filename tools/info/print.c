#include "tools/info/print.h"

#include "tools/info/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t column;

static void set_style(enum style style)
{
    const char *off = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (!(off && *off) && !(terminal && strcmp(terminal, "dumb") == 0) && isatty(STDOUT_FILENO))
        printf("\033[%dm", style);
}

void print_at(size_t indent, enum style style, const char *text)
{
    if (style != STYLE_PLAIN)
        set_style(style);
    size_t gap = column < indent ? indent - column : column > 0;
    for (text = text_printable(text); *text;) {
        size_t length = strcspn(text, " ");
        /* A word longer than a line, a path usually, stays whole so that it can be copied. */
        if (column > indent && column + gap + length > LINE_WIDTH) {
            print_end();
            gap = indent;
        }
        if (column == 0 && gap + length > LINE_WIDTH && length <= LINE_WIDTH)
            gap = LINE_WIDTH - length;
        printf("%*s%.*s", (int)gap, "", (int)length, text);
        column += gap + length;
        gap = strspn(text + length, " ");
        text += length + gap;
    }
    if (style != STYLE_PLAIN)
        set_style(STYLE_PLAIN);
}

void print_end(void)
{
    putchar('\n');
    column = 0;
}

void print_messages(const char *label, const char *lines)
{
    fflush(stdout);
    char *rest = text_format("%s", lines);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            fprintf(stderr, "weft-info: %s%s\n", label, text_printable(line));
}
