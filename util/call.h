/* What the status record and the trace need to know about the calling thread. */
#ifndef UTIL_CALL_H
#define UTIL_CALL_H

#include <weft/call.h>

static inline void call_end(const char *const *outer)
{
    weft_call_leave(*outer);
}

/* Names the call until the end of the enclosing block. */
#define CALL_NAMED(name)                                                                           \
    const char *const outer_call __attribute__((cleanup(call_end), unused)) = weft_call_enter(name)

/* Returns the outermost name that weft_call_enter was given, or NULL. */
const char *call_name(void);

/* Marks this thread as one of Weft's own, whose waits are none of the program's. */
void call_mark_background(void);
bool call_is_in_background(void);

#endif
