/* A benchmark whose call fails has no figure to give. */
#ifndef CONTRIB_BENCH_CHECK_H
#define CONTRIB_BENCH_CHECK_H

#include <weft/weft.h>

#include <err.h>
#include <stdlib.h>

static inline void check(weft_status_t status)
{
    if (status)
        errx(EXIT_FAILURE, "%s", weft_last_error());
}

#endif
