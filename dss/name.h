/* Names of processes as text. */
#ifndef DSS_NAME_H
#define DSS_NAME_H

#include <weft/name.h>

/* As weft_name_parse, for a name that is the first `length` bytes of a string. */
weft_status_t name_parse(const char *text, size_t length, weft_name_t *name);

#endif
