#include "framework/boot/directory.h"

#include "util/text.h"

#include <weft/component/boot.h>

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define GROUP_RANKS 64
#define MIN_COPY 6 /* a shorter copy would save fewer bytes than it takes to encode */

struct value {
    void *bytes;
    size_t size;
};

static void write_number(struct text *out, size_t number)
{
    for (; number >= 0x80; number >>= 7)
        text_add_char(out, (char)(number | 0x80));
    text_add_char(out, (char)number);
}

static void write_literal(struct text *out, const char *from, const char *end)
{
    if (from < end)
        write_number(out, 2 * (size_t)(end - from));
    text_add_bytes(out, from, (size_t)(end - from));
}

/*
 * Looks in `previous` for the start of `wanted`, and returns the length that matches. The search
 * begins at `*offset`, since values have their fields in the same order, and sets it to the match.
 */
static size_t find_copy(struct value previous, const char *wanted, size_t size, size_t *offset)
{
    if (size < MIN_COPY || previous.size < MIN_COPY)
        return 0;
    const char *start = previous.bytes;
    const char *match = memmem(start + *offset, previous.size - *offset, wanted, MIN_COPY);
    if (!match)
        match = memmem(start, *offset, wanted, MIN_COPY);
    if (!match)
        return 0;
    *offset = (size_t)(match - start);
    size_t length = MIN_COPY;
    while (length < size && *offset + length < previous.size && match[length] == wanted[length])
        length++;
    return length;
}

static void write_value(struct text *out, struct value value, struct value previous)
{
    const char *bytes = value.bytes;
    size_t written = 0;
    size_t offset = 0;
    write_number(out, value.size);
    for (size_t at = 0; at < value.size;) {
        size_t length = find_copy(previous, bytes + at, value.size - at, &offset);
        if (!length) {
            at++;
            continue;
        }
        write_literal(out, bytes + written, bytes + at);
        write_number(out, 2 * length + 1);
        write_number(out, offset);
        offset += length;
        written = at += length;
    }
    write_literal(out, bytes + written, bytes + value.size);
}

weft_status_t directory_build(struct directory *directory, int ranks, directory_source_fn *source,
                              void *user)
{
    struct text out = {0};
    for (int rank = 0; rank < ranks; rank += GROUP_RANKS)
        for (size_t i = 0; i < sizeof(uint64_t); i++)
            text_add_char(&out, 0);

    weft_status_t status = WEFT_OK;
    struct value previous = {0};
    for (int rank = 0; rank < ranks && !out.failed; rank++) {
        struct value value;
        status = source(user, rank, &value.bytes, &value.size);
        if (status != WEFT_OK)
            break;
        if (rank % GROUP_RANKS == 0) {
            uint64_t offset = htole64(out.length);
            memcpy(out.data + (size_t)rank / GROUP_RANKS * sizeof offset, &offset, sizeof offset);
            previous.size = 0;
        }
        write_value(&out, value, previous);
        free(previous.bytes);
        previous = value;
    }
    free(previous.bytes);
    size_t size = out.length;
    status = text_finish(&out, status, "the ranks' addresses", &directory->bytes);
    if (status != WEFT_OK)
        return status;
    /* The directory lasts as long as the job, so it gives back the room that it had for growing. */
    char *fitted = realloc(directory->bytes, size + 1);
    *directory = (struct directory){fitted ? fitted : directory->bytes, size};
    return WEFT_OK;
}

struct reader {
    const char *at;
    const char *end;
};

/* Reads a LEB128 number. The largest, which encodes a copy of a whole value, takes three bytes. */
static bool read_number(struct reader *in, size_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 3 * 7 && in->at < in->end; shift += 7) {
        uint8_t byte = (uint8_t)*in->at++;
        *number |= (size_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Fills `value`, whose size has been read. */
static bool read_runs(struct reader *in, struct value value, struct value previous)
{
    for (size_t at = 0; at < value.size;) {
        size_t run;
        size_t offset;
        if (!read_number(in, &run) || run / 2 == 0 || run / 2 > value.size - at)
            return false;
        size_t length = run / 2;
        const char *from = in->at;
        if (run % 2 == 0 && length <= (size_t)(in->end - in->at))
            in->at += length;
        else if (run % 2 && read_number(in, &offset) && offset < previous.size &&
                 length <= previous.size - offset)
            from = (const char *)previous.bytes + offset;
        else
            return false;
        memcpy((char *)value.bytes + at, from, length);
        at += length;
    }
    return true;
}

static weft_status_t fail_damaged(void)
{
    return WEFT_FAIL(WEFT_ERR_MALFORMED, "the list of addresses from rank 0 is damaged");
}

/* Replaces `value` by the next rank's. */
static weft_status_t read_next(struct reader *in, struct value *value)
{
    struct value next;
    if (!read_number(in, &next.size) || next.size > WEFT_BOOT_MAX_VALUE)
        return fail_damaged();
    next.bytes = malloc(next.size + 1);
    if (!next.bytes)
        return WEFT_FAIL_MEMORY("a start-up value");
    bool whole = read_runs(in, next, *value);
    free(value->bytes);
    *value = next;
    return whole ? WEFT_OK : fail_damaged();
}

weft_status_t directory_get(const struct directory *directory, int rank, void **value, size_t *size)
{
    uint64_t offset;
    size_t group = (size_t)rank / GROUP_RANKS;
    if (group >= directory->size / sizeof offset)
        return fail_damaged();
    memcpy(&offset, directory->bytes + group * sizeof offset, sizeof offset);
    offset = le64toh(offset);
    if (offset > directory->size)
        return fail_damaged();

    struct reader in = {directory->bytes + offset, directory->bytes + directory->size};
    struct value found = {0};
    for (int i = 0; i <= rank % GROUP_RANKS; i++) {
        weft_status_t status = read_next(&in, &found);
        if (status != WEFT_OK) {
            free(found.bytes);
            return status;
        }
    }
    *value = found.bytes;
    *size = found.size;
    return WEFT_OK;
}
