/* Copying arrays between this machine's byte order and big-endian. */
#ifndef COMPONENTS_DSS_PORTABLE_SWAP_H
#define COMPONENTS_DSS_PORTABLE_SWAP_H

#include <stddef.h>

enum simd {
    SIMD_AUTO,
    SIMD_NONE,
    SIMD_SSSE3,
    SIMD_AVX2,
    SIMD_AVX512
};
#define SIMD_NAMES "auto,none,ssse3,avx2,avx512"

struct swapper {
    enum simd simd;
    const char *name;
    /* Copies `size` bytes of words that are 2, 4 or 8 wide. No alignment is needed. */
    void (*copy)(void *to, const void *from, size_t size, size_t width);
};

/* The swapper for these instructions, or the best for SIMD_AUTO. NULL if they are absent. */
const struct swapper *swapper_find(enum simd simd);

#endif
