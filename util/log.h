/* Lines on standard error. */
#ifndef UTIL_LOG_H
#define UTIL_LOG_H

#include <weft/status.h>

/*
 * Writes one line in one write, so that ranks do not interleave. Control characters are shown as
 * escapes, so that text from users cannot forge a line. Safe in any thread; keeps errno.
 */
void log_line(const char *format, ...) WEFT_PRINTF(1);

#endif
