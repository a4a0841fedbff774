/* How the examples fail: a rank that exits with a failure makes its launcher end the job. */
#ifndef CONTRIB_EXAMPLES_EXAMPLE_H
#define CONTRIB_EXAMPLES_EXAMPLE_H

#include <weft/weft.h>

#include <err.h>
#include <stdlib.h>

static inline void check(weft_status_t status)
{
    if (status != WEFT_OK)
        errx(EXIT_FAILURE, "%s", weft_last_error());
}

/* Zeroed memory for free(). */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

#endif
