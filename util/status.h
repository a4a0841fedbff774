/* Keeping the last error across calls that may replace it. */
#ifndef UTIL_STATUS_H
#define UTIL_STATUS_H

#include <weft/status.h>

#define ERROR_SIZE 4096

struct saved_error {
    char text[ERROR_SIZE];
};

/* Put it back with weft_error_set. */
void error_save(struct saved_error *saved);

#endif
