/*
 * Packing and unpacking one value without a call into the encoding. A stencil is made from the
 * encoding's weft_dss_layout_t: an item is a head and then a big-endian number. For a string, that
 * number gives its length, and its bytes follow.
 */
#ifndef DSS_STENCIL_H
#define DSS_STENCIL_H

#include <weft/component/dss.h>

#include <endian.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

#define BUILTIN_TYPES (WEFT_TYPE_ULONG + 1)

struct stencil {
    /* The size of head and number, but at least sizeof(head). SIZE_MAX if there is no stencil. */
    size_t span;
    size_t head_size;
    size_t length_base;
    size_t max_length;
    uint32_t head; /* its bytes as they lie in memory, and then zeros */
    uint32_t mask; /* has the bits of those bytes */
    uint8_t width;
    uint8_t max_byte; /* the largest valid number, if the width is 1 */
};

_Static_assert(sizeof(uint32_t) == WEFT_DSS_MAX_LAYOUT_HEAD, "a head moves as one word");

/* For one mode of one encoding. */
struct stencils {
    struct stencil number[BUILTIN_TYPES];
    struct stencil string;
};

/* Asks an encoding for its layouts. */
void stencils_cut(struct stencils *stencils, const weft_dss_ops_t *ops,
                  const weft_dss_mode_t *mode);

#define STENCIL_SWAP(bits, to, from)                                                               \
    do {                                                                                           \
        uint##bits##_t word;                                                                       \
        memcpy(&word, from, sizeof word);                                                          \
        word = htobe##bits(word);                                                                  \
        memcpy(to, &word, sizeof word);                                                            \
    } while (0)

/* Copies a number of 2, 4 or 8 bytes, to big-endian or from it. */
static inline void stencil_swap(void *to, const void *from, size_t width)
{
    if (LIKELY(width == 4))
        STENCIL_SWAP(32, to, from);
    else if (LIKELY(width == 8))
        STENCIL_SWAP(64, to, from);
    else
        STENCIL_SWAP(16, to, from);
}

/* Whether the next item starts with the head, and has room for the number. */
static inline bool stencil_matches(const struct stencil *stencil, const weft_dss_reader_t *in)
{
    if (!LIKELY(stencil->span <= weft_dss_left(in)))
        return false;
    uint32_t head;
    memcpy(&head, in->at, sizeof head);
    return LIKELY((head & stencil->mask) == stencil->head);
}

/* These two move a whole item, or else return false with nothing changed. */

static inline bool stencil_put(const struct stencil *stencil, weft_dss_writer_t *out,
                               const void *value)
{
    uint8_t *at = out->at;
    if (!LIKELY(stencil->span <= (size_t)(out->end - at)))
        return false;
    uint8_t *number = at + stencil->head_size;
    size_t width = stencil->width;
    memcpy(at, &stencil->head, sizeof stencil->head);
    if (width == 1)
        memcpy(number, value, 1);
    else
        stencil_swap(number, value, width);
    out->at = number + width;
    return true;
}

static inline bool stencil_get(const struct stencil *stencil, weft_dss_reader_t *in, void *value)
{
    if (!stencil_matches(stencil, in))
        return false;
    const uint8_t *number = in->at + stencil->head_size;
    size_t width = stencil->width;
    if (width != 1)
        stencil_swap(value, number, width);
    else if (LIKELY(*number <= stencil->max_byte))
        memcpy(value, number, 1);
    else
        return false;
    in->at = number + width;
    return true;
}

/* Returns where the caller must copy the string's bytes to, or NULL with nothing changed. */
static inline uint8_t *stencil_put_string(const struct stencil *stencil, weft_dss_writer_t *out,
                                          size_t length)
{
    uint8_t *at = out->at;
    size_t room = (size_t)(out->end - at);
    if (!LIKELY(length <= stencil->max_length) || !LIKELY(length < room) ||
        !LIKELY(stencil->span <= room - length))
        return NULL;
    uint8_t *bytes = at + stencil->head_size + 1;
    memcpy(at, &stencil->head, sizeof stencil->head);
    bytes[-1] = (uint8_t)(length + stencil->length_base);
    out->at = bytes + length;
    return bytes;
}

/* Finds the bytes of the next item's string, which end the item. The reader does not move. */
static inline bool stencil_find_string(const struct stencil *stencil, const weft_dss_reader_t *in,
                                       weft_view_t *view)
{
    if (!stencil_matches(stencil, in))
        return false;
    const uint8_t *bytes = in->at + stencil->head_size + 1;
    *view = (weft_view_t){bytes, bytes[-1] - stencil->length_base};
    return LIKELY(view->size <= stencil->max_length) &&
           LIKELY(view->size <= (size_t)(in->end - bytes));
}

#endif
