#include "contrib/am2/layer.h"

#include <stdio.h>
#include <stdlib.h>

#define TEXT_SIZE 4096

int AMX_VerboseErrors;

/* One write, so that the lines of several ranks do not mix. */
static void print(const char *subject, const char *format, va_list args)
{
    char text[TEXT_SIZE];
    vsnprintf(text, sizeof text, format, args);
    if (layer.w)
        fprintf(stderr, "weft-am2: rank %d: %s: %s\n", layer.rank, subject, text);
    else
        fprintf(stderr, "weft-am2: %s: %s\n", subject, text);
}

void explain(const char *call, const char *format, ...)
{
    if (!AMX_VerboseErrors)
        return;
    va_list args;
    va_start(args, format);
    print(call, format, args);
    va_end(args);
}

void AMX_FatalErr(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print("fatal error", format, args);
    va_end(args);
    weft_stdio_flush();
    abort();
}
