/* Reading a small file whole. */
#ifndef UTIL_FILE_H
#define UTIL_FILE_H

#include <weft/status.h>

#include <sys/types.h>

/* Reads up to `room` bytes, or returns -1. A pipe is read to its end, but never awaits a writer. */
ssize_t file_read_into(const char *path, char *text, size_t room);

/*
 * The same, with a last error that calls it `what`, as in "help file". More than `max` bytes is
 * WEFT_ERR_LIMIT. Free *text, which no NUL ends, with free().
 */
weft_status_t file_read(const char *path, const char *what, size_t max, char **text, size_t *size);

#endif
