#include "swap.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SWAP_EACH(bits)                                                                            \
    for (size_t at = 0; at < size; at += (bits) / 8) {                                             \
        uint##bits##_t word;                                                                       \
        memcpy(&word, (const char *)from + at, sizeof word);                                       \
        word = htobe##bits(word);                                                                  \
        memcpy((char *)to + at, &word, sizeof word);                                               \
    }

static void copy_plain(void *to, const void *from, size_t size, size_t width)
{
    if (width == 2)
        SWAP_EACH(16)
    else if (width == 4)
        SWAP_EACH(32)
    else
        SWAP_EACH(64)
}

#if defined(__x86_64__) || defined(__i386__)
#include <immintrin.h>

/* Byte i of a reversed word is byte i ^ (width - 1) of the original. */
__attribute__((target("ssse3"))) static inline __m128i reversal(size_t width)
{
    return _mm_xor_si128(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                         _mm_set1_epi8((char)(width - 1)));
}

__attribute__((target("ssse3"))) static inline void step_16(char *to, const char *from, size_t at,
                                                            __m128i order)
{
    __m128i words = _mm_loadu_si128((const void *)(from + at));
    _mm_storeu_si128((void *)(to + at), _mm_shuffle_epi8(words, order));
}

__attribute__((target("avx2"))) static inline void step_32(char *to, const char *from, size_t at,
                                                           __m256i order)
{
    __m256i words = _mm256_loadu_si256((const void *)(from + at));
    _mm256_storeu_si256((void *)(to + at), _mm256_shuffle_epi8(words, order));
}

/* In the next two functions the last step overlaps the one before it, so no bytes are left over. */

__attribute__((target("ssse3"))) static void copy_ssse3(void *to, const void *from, size_t size,
                                                        size_t width)
{
    if (size < 16) {
        copy_plain(to, from, size, width);
        return;
    }
    __m128i order = reversal(width);
#pragma GCC unroll 4
    for (size_t at = 0; at < size - 16; at += 16)
        step_16(to, from, at, order);
    step_16(to, from, size - 16, order);
}

__attribute__((target("avx2"))) static inline void steps_32(char *to, const char *from, size_t size,
                                                            size_t width)
{
    __m256i order = _mm256_broadcastsi128_si256(reversal(width));
#pragma GCC unroll 4
    for (size_t at = 0; at < size - 32; at += 32)
        step_32(to, from, at, order);
    step_32(to, from, size - 32, order);
}

#define LINE 64
#define STAGE 1024
#define FIRST_CACHE ((size_t)16 << 10) /* past this, the widest vectors are a little slower */
#define UNCACHED ((size_t)16 << 20)    /* a copy this large gains nothing from the cache */

/*
 * Stores that bypass the cache need not read the lines that they replace. They must be aligned,
 * which may cut words in two, so the words are swapped on the stack first.
 */
__attribute__((target("avx2"), noinline)) static void stream_avx2(char *to, const char *from,
                                                                  size_t size, size_t width)
{
    _Alignas(LINE) char stage[STAGE + 32];
    size_t lead = -(uintptr_t)to % LINE;
    size_t cut = lead % width;
    size_t at = lead - cut;
    steps_32(to, from, LINE, width);
    for (; size - at >= sizeof stage; at += STAGE) {
        steps_32(stage, from + at, sizeof stage, width);
        for (size_t i = cut; i < STAGE; i += 32)
            _mm256_stream_si256((void *)(to + at + i), _mm256_loadu_si256((void *)(stage + i)));
    }
    _mm_sfence();
    steps_32(to + at, from + at, size - at, width);
}

__attribute__((target("avx2"))) static void copy_avx2(void *to, const void *from, size_t size,
                                                      size_t width)
{
    if (size < 32)
        copy_ssse3(to, from, size, width);
    else if (size < UNCACHED)
        steps_32(to, from, size, width);
    else
        stream_avx2(to, from, size, width);
}

__attribute__((target("avx512bw"))) static inline void step_64(char *to, const char *from,
                                                               size_t at, __m512i order)
{
    _mm512_storeu_si512(to + at, _mm512_shuffle_epi8(_mm512_loadu_si512(from + at), order));
}

__attribute__((target("avx512bw"))) static void copy_avx512(void *to, const void *from, size_t size,
                                                            size_t width)
{
    if (size < 64 || size > FIRST_CACHE) {
        copy_avx2(to, from, size, width);
        return;
    }
    __m512i order = _mm512_broadcast_i32x4(reversal(width));
#pragma GCC unroll 4
    for (size_t at = 0; at < size - 64; at += 64)
        step_64(to, from, at, order);
    step_64(to, from, size - 64, order);
}

static bool supported(enum simd simd)
{
    /* Processors from before VBMI lower their clock for a while after using such wide vectors. */
    if (simd == SIMD_AVX512)
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi");
    return simd == SIMD_AVX2    ? __builtin_cpu_supports("avx2")
           : simd == SIMD_SSSE3 ? __builtin_cpu_supports("ssse3")
                                : true;
}

#define VECTOR_SWAPPERS                                                                            \
    {SIMD_AVX512, "avx512", copy_avx512}, {SIMD_AVX2, "avx2", copy_avx2},                          \
        {SIMD_SSSE3, "ssse3", copy_ssse3},
#else
#define VECTOR_SWAPPERS
#define supported(simd) true
#endif

const struct swapper *swapper_find(enum simd simd)
{
    static const struct swapper best_first[] = {VECTOR_SWAPPERS{SIMD_NONE, "none", copy_plain}};
    for (size_t i = 0; i < sizeof best_first / sizeof *best_first; i++)
        if ((simd == SIMD_AUTO || simd == best_first[i].simd) && supported(best_first[i].simd))
            return &best_first[i];
    return NULL;
}
