/* Public structs that start with their size, which another release's headers may make differ. */
#ifndef UTIL_SIZED_H
#define UTIL_SIZED_H

#include <weft/status.h>

/* Where `member` ends. With a struct's last member in the first release, its least size. */
#define SIZE_THROUGH(type, member)                                                                 \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

/* Copies the fields that both know, and zeroes the rest of `to`. */
void sized_copy(void *to, size_t to_size, const void *from, size_t from_size);

/* The same for what a caller asks for, which must not be ignored: unknown fields have to be 0. */
weft_status_t sized_take(void *to, size_t to_size, const void *from, size_t from_size,
                         const char *type_name);

/* Fills a caller's struct as far as its struct_size says, which stays as it is. */
weft_status_t sized_give(void *to, const void *from, size_t from_size, const char *type_name);

#endif
