#include "util/log.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#define ESCAPE_SIZE sizeof "\\x00"

void log_line(const char *format, ...)
{
    int code = errno;
    char text[PIPE_BUF];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char line[PIPE_BUF];
    size_t length = 0;
    for (const char *at = text; *at && length + ESCAPE_SIZE < sizeof line; at++) {
        unsigned char c = (unsigned char)*at;
        if ((c < ' ' && c != '\t') || c == 0x7F)
            length += (size_t)snprintf(line + length, ESCAPE_SIZE, "\\x%02x", c);
        else
            line[length++] = *at;
    }
    line[length++] = '\n';
    fwrite(line, 1, length, stderr);
    errno = code;
}
