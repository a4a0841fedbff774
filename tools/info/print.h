/* Text for people: wrapped, and in colour on a terminal. */
#ifndef TOOLS_INFO_PRINT_H
#define TOOLS_INFO_PRINT_H

#include <stddef.h>

#define LINE_WIDTH 80

/* The values are the terminal's codes. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_DIM = 2,
    STYLE_BAD = 31,
    STYLE_GOOD = 32,
    STYLE_CHANGED = 33
};

/*
 * Adds words to the current line, from column `indent` or after what is there, and wraps them to
 * that indent. Control characters are escaped. Styles show only on a terminal.
 */
void print_at(size_t indent, enum style style, const char *text);
void print_end(void);

/* Each line of `lines` on standard error, after "weft-info: " and `label`. */
void print_messages(const char *label, const char *lines);

#endif
