/* Copying past the cache. */
#ifndef FRAMEWORK_COLL_STREAM_H
#define FRAMEWORK_COLL_STREAM_H

#include <stddef.h>
#include <stdint.h>

/* A flow of this size would not stay in the cache. memcpy sees only parts, so it cannot tell. */
#define STREAM_SIZE ((size_t)4 << 20)

/* Nor would the blocks of an all-to-all, from the first size each and the second size in all. */
#define STREAM_BLOCK_SIZE ((size_t)128 << 10)
#define STREAM_TOTAL_SIZE ((size_t)16 << 20)

/* As memcpy, without first reading the lines that it overwrites, where the processor can. */
void stream_copy(uint8_t *to, const uint8_t *from, size_t size);

#endif
