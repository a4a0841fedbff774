/* For programs that run as ranks: any surprise ends the job. */
#ifndef TEST_CONDUIT_MUST_H
#define TEST_CONDUIT_MUST_H

#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>

static inline void must_at(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: not so: %s (last error: %s)\n", line, text, weft_last_error());
    abort();
}

#define MUST(condition) must_at(condition, #condition, __LINE__)
#define OK(call) must_at((call) == WEFT_OK, #call, __LINE__)

static inline weft_t *join_job(uint64_t flags)
{
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.flags = flags;
    weft_t *w;
    OK(weft_init(&w, &options));
    return w;
}

#endif
