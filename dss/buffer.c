/* Creating a buffer, managing its memory, and the header that says how it is encoded. */
#include "dss/buffer.h"

#include <stdlib.h>
#include <string.h>

/*
 * The header is the MessagePack array ["weft", encoding, version, kind], so that a buffer in that
 * encoding is MessagePack from its first byte. docs/dss.md has the layout.
 */
static const uint8_t magic[] = {0x94, 0xA4, 'w', 'e', 'f', 't'};
#define NAME_MARK 0xA0 /* plus the name's length */
_Static_assert(WEFT_COMPONENT_NAME_SIZE == 32, "the header has five bits for a name's length");
#define HEADER_SIZE(name_length) (sizeof magic + 1 + (name_length) + 2)

#define FIRST_ROOM 256

/* A buffer that has no memory points here, so that its pointers are never NULL. */
static uint8_t nowhere[1];

struct format {
    const struct encoding *encoding;
    uint32_t version;
    weft_buffer_kind_t kind;
};

static struct format format_of(const weft_buffer_t *buffer)
{
    return (struct format){buffer->encoding, buffer->out.mode.version, buffer->kind};
}

static bool same_format(struct format a, struct format b)
{
    return a.encoding == b.encoding && a.version == b.version && a.kind == b.kind;
}

static void write_header(uint8_t *at, struct format format)
{
    at = mempcpy(at, magic, sizeof magic);
    *at++ = (uint8_t)(NAME_MARK + format.encoding->name_length);
    at = mempcpy(at, format.encoding->name, format.encoding->name_length);
    *at++ = (uint8_t)format.version;
    *at = (uint8_t)format.kind;
}

static weft_status_t read_header(weft_dss_t *dss, const uint8_t *data, size_t size,
                                 struct format *format)
{
    if (memcmp(data, magic, size < sizeof magic ? size : sizeof magic) != 0 ||
        (size > sizeof magic &&
         (data[sizeof magic] & ~(WEFT_COMPONENT_NAME_SIZE - 1)) != NAME_MARK))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the bytes do not start with a buffer's header");
    size_t length = size > sizeof magic ? (size_t)data[sizeof magic] - NAME_MARK : 0;
    if (size < HEADER_SIZE(length))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the buffer is cut short in its header");
    const uint8_t *name = data + sizeof magic + 1;
    unsigned version = name[length];
    unsigned kind = name[length + 1];
    const struct encoding *encoding;
    TRY(dss_encoding(dss, (const char *)name, length, &encoding));
    if (version < 1 || version > encoding->ops.version)
        return WEFT_FAIL(version ? WEFT_ERR_UNSUPPORTED : WEFT_ERR_MALFORMED,
                         "the buffer is in version %u of '%s', whose latest here is %u", version,
                         encoding->name, encoding->ops.version);
    if (kind > WEFT_BUFFER_DESCRIBED)
        return WEFT_FAIL(WEFT_ERR_UNSUPPORTED, "the buffer is of an unknown kind, %u", kind);
    *format = (struct format){encoding, version, (weft_buffer_kind_t)kind};
    return WEFT_OK;
}

static void set_format(weft_buffer_t *buffer, struct format format)
{
    buffer->encoding = format.encoding;
    buffer->kind = format.kind;
    buffer->in.mode = buffer->out.mode = (weft_dss_mode_t){
        .self = format.encoding->state,
        .version = format.version,
    };
    buffer_set_described(buffer, format.kind == WEFT_BUFFER_DESCRIBED);
}

static void free_block(struct block block)
{
    if (!block.borrowed)
        free(block.start);
}

/* `cursor` and `length` count from the first item. */
static void set_block(weft_buffer_t *buffer, struct block block, size_t cursor, size_t length,
                      uint8_t *end)
{
    buffer->block = block;
    buffer->in.at = block.items + cursor;
    buffer->in.end = buffer->out.at = block.items + length;
    buffer->out.end = end;
}

static void forget_block(weft_buffer_t *buffer)
{
    set_block(buffer, (struct block){.items = nowhere}, 0, 0, nowhere);
}

static void clear(weft_buffer_t *buffer)
{
    free_block(buffer->block);
    forget_block(buffer);
}

static size_t cursor_of(const weft_buffer_t *buffer)
{
    return (size_t)(buffer->in.at - buffer->block.items);
}

static void init(weft_buffer_t *buffer, weft_dss_t *dss, struct format format)
{
    *buffer = (weft_buffer_t){.dss = dss, .items_left = UINT64_MAX};
    set_format(buffer, format);
    forget_block(buffer);
}

void buffer_init_like(weft_buffer_t *buffer, const weft_buffer_t *model)
{
    init(buffer, model->dss, format_of(model));
}

void buffer_fini(weft_buffer_t *buffer)
{
    free_block(buffer->block);
}

weft_status_t dss_buffer_create(weft_dss_t *dss, weft_buffer_t **result)
{
    weft_buffer_t *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return WEFT_FAIL_MEMORY("a buffer");
    const struct encoding *encoding = dss->selected;
    init(buffer, dss, (struct format){encoding, encoding->ops.version, WEFT_BUFFER_DESCRIBED});
    dss_retain(dss);
    *result = buffer;
    return WEFT_OK;
}

void weft_buffer_destroy(weft_buffer_t *buffer)
{
    if (!buffer)
        return;
    buffer_fini(buffer);
    dss_drop(buffer->dss);
    free(buffer);
}

weft_status_t weft_dss_grow(weft_dss_writer_t *out, size_t size)
{
    weft_buffer_t *buffer = (weft_buffer_t *)out;
    size_t header = HEADER_SIZE(buffer->encoding->name_length);
    size_t length = buffer_length(buffer);
    size_t cursor = cursor_of(buffer);
    size_t used = header + length;
    if (size > PTRDIFF_MAX - used)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a buffer cannot grow by %zu bytes", size);
    size_t room = used + (size > used ? size : used) + FIRST_ROOM;
    uint8_t *start = buffer->moved ? realloc(buffer->block.start, room) : malloc(room);
    if (!start)
        return WEFT_FAIL(WEFT_ERR_NO_MEMORY, "out of memory for a buffer of %zu bytes", room);
    if (!buffer->moved) {
        write_header(start, format_of(buffer));
        memcpy(start + header, buffer->block.items, length);
        buffer->moved = true;
        buffer->old_block = buffer->block;
        buffer->old_end = out->end;
    }
    set_block(buffer, (struct block){start, start + header, false}, cursor, length, start + room);
    return WEFT_OK;
}

void buffer_commit_or_undo(weft_buffer_t *buffer, weft_status_t status, size_t length)
{
    if (status != WEFT_OK)
        buffer->out.at = buffer->block.items + length;
    if (!buffer->moved || buffer->depth)
        return;
    struct block unwanted = status == WEFT_OK ? buffer->old_block : buffer->block;
    if (status != WEFT_OK)
        set_block(buffer, buffer->old_block, cursor_of(buffer), length, buffer->old_end);
    free_block(unwanted);
    buffer->moved = false;
}

static inline weft_status_t check_idle(const weft_buffer_t *buffer, const char *call)
{
    if (!buffer)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%s needs a buffer, not NULL", call);
    if (buffer->depth)
        return WEFT_FAIL(WEFT_ERR_STATE,
                         "%s cannot have a buffer while a value is being packed or unpacked in it",
                         call);
    return WEFT_OK;
}

weft_status_t weft_buffer_reset(weft_buffer_t *buffer)
{
    TRY(check_idle(buffer, __func__));
    if (buffer->block.borrowed)
        forget_block(buffer);
    buffer->in.at = buffer->in.end = buffer->out.at = buffer->block.items;
    return WEFT_OK;
}

weft_status_t weft_buffer_rewind(weft_buffer_t *buffer)
{
    TRY(check_idle(buffer, __func__));
    buffer->in.at = buffer->block.items;
    return WEFT_OK;
}

static weft_status_t reformat(weft_buffer_t *buffer, struct format format)
{
    if (buffer_length(buffer))
        return WEFT_FAIL(WEFT_ERR_STATE, "only an empty buffer can change its kind or encoding");
    if (!same_format(format, format_of(buffer))) {
        clear(buffer);
        set_format(buffer, format);
    }
    return WEFT_OK;
}

weft_status_t weft_buffer_set_kind(weft_buffer_t *buffer, weft_buffer_kind_t kind)
{
    TRY(check_idle(buffer, __func__));
    if (kind != WEFT_BUFFER_DESCRIBED && kind != WEFT_BUFFER_NON_DESCRIBED)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%d is no kind of buffer", (int)kind);
    return reformat(buffer, (struct format){buffer->encoding, buffer->out.mode.version, kind});
}

weft_status_t weft_buffer_set_encoding(weft_buffer_t *buffer, const char *encoding)
{
    TRY(check_idle(buffer, __func__));
    if (!encoding)
        return FAIL_NULL("a name");
    const struct encoding *found;
    weft_status_t status = dss_encoding(buffer->dss, encoding, strlen(encoding), &found);
    if (status != WEFT_OK)
        return status == WEFT_ERR_MALFORMED ? WEFT_ERR_ARGUMENT : status;
    return reformat(buffer, (struct format){found, found->ops.version, buffer->kind});
}

weft_buffer_kind_t weft_buffer_kind(const weft_buffer_t *buffer)
{
    return buffer->kind;
}

const char *weft_buffer_encoding(const weft_buffer_t *buffer)
{
    return buffer->encoding->name;
}

weft_dss_t *weft_buffer_dss(const weft_buffer_t *buffer)
{
    return buffer->dss;
}

size_t weft_buffer_unread(const weft_buffer_t *buffer)
{
    return weft_dss_left(&buffer->in);
}

weft_status_t weft_buffer_bytes(const weft_buffer_t *buffer, const void **data, size_t *size)
{
    TRY(check_idle(buffer, __func__));
    if (!data || !size)
        return FAIL_NULL("room for its results");
    *data = buffer_length(buffer) ? buffer->block.start : NULL;
    *size = *data ? (size_t)(buffer->out.at - buffer->block.start) : 0;
    return WEFT_OK;
}

weft_status_t weft_buffer_unload(weft_buffer_t *buffer, void **data, size_t *size)
{
    TRY(check_idle(buffer, __func__));
    if (!data || !size)
        return FAIL_NULL("room for its results");
    const void *bytes;
    size_t length;
    TRY(weft_buffer_bytes(buffer, &bytes, &length));
    void *owned = bytes && buffer->block.borrowed ? malloc(length) : (void *)bytes;
    if (bytes && !owned)
        return WEFT_FAIL_MEMORY("a buffer's bytes");
    if (owned != bytes)
        memcpy(owned, bytes, length);
    if (bytes)
        forget_block(buffer);
    else
        clear(buffer);
    *data = owned;
    *size = length;
    return WEFT_OK;
}

enum ownership {
    TAKE,
    COPY,
    BORROW
};

static weft_status_t load(weft_buffer_t *buffer, const uint8_t *data, size_t size,
                          enum ownership ownership)
{
    if (!data && size)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu bytes cannot be loaded from NULL", size);
    if (size > PTRDIFF_MAX)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "no buffer has %zu bytes", size);
    const struct block old = buffer->block;
    if (ownership != COPY && old.start && !old.borrowed &&
        (uintptr_t)data - (uintptr_t)old.start < (size_t)(buffer->out.end - old.start))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a buffer can only load a copy of its own bytes");
    if (!size) {
        free(ownership == TAKE ? (void *)data : NULL);
        clear(buffer);
        return WEFT_OK;
    }
    struct format format;
    TRY(read_header(buffer->dss, data, size, &format));
    uint8_t *start = ownership == COPY ? malloc(size) : (uint8_t *)data;
    if (!start)
        return WEFT_FAIL(WEFT_ERR_NO_MEMORY, "out of memory for a buffer of %zu bytes", size);
    if (ownership == COPY)
        memcpy(start, data, size);
    size_t header = HEADER_SIZE(format.encoding->name_length);
    set_format(buffer, format);
    set_block(buffer, (struct block){start, start + header, ownership == BORROW}, 0, size - header,
              start + size);
    free_block(old);
    return WEFT_OK;
}

weft_status_t weft_buffer_load(weft_buffer_t *buffer, void **data, size_t size)
{
    TRY(check_idle(buffer, __func__));
    if (!data)
        return FAIL_NULL("the address of a pointer");
    TRY(load(buffer, *data, size, TAKE));
    *data = NULL;
    return WEFT_OK;
}

weft_status_t weft_buffer_load_copy(weft_buffer_t *buffer, const void *data, size_t size)
{
    TRY(check_idle(buffer, __func__));
    return load(buffer, data, size, COPY);
}

weft_status_t weft_buffer_borrow(weft_buffer_t *buffer, const void *data, size_t size)
{
    TRY(check_idle(buffer, __func__));
    return load(buffer, data, size, BORROW);
}

weft_status_t dss_buffer_own(weft_buffer_t *buffer, const char *call)
{
    TRY(check_idle(buffer, call));
    if (!buffer->block.borrowed)
        return WEFT_OK;
    size_t length = buffer_length(buffer);
    TRY(weft_dss_grow(&buffer->out, 0));
    return buffer_end_write(buffer, WEFT_OK, length);
}

static weft_status_t append(weft_buffer_t *buffer, const uint8_t *data, size_t size)
{
    size_t length = buffer_length(buffer);
    TRY(weft_dss_reserve(&buffer->out, size));
    buffer->out.at = mempcpy(buffer->out.at, data, size);
    return buffer_end_write(buffer, WEFT_OK, length);
}

static const char *kind_name(weft_buffer_kind_t kind)
{
    return kind == WEFT_BUFFER_DESCRIBED ? "described" : "non-described";
}

weft_status_t weft_buffer_copy_payload(weft_buffer_t *to, const weft_buffer_t *from)
{
    TRY(check_idle(to, __func__));
    TRY(check_idle(from, __func__));
    /* An empty buffer loses its format when it is sent, so an empty `from` suits any `to`. */
    if (buffer_length(to) && !buffer_length(from))
        return WEFT_OK;
    /* The buffers may belong to different contexts, which each have their own struct encoding. */
    struct format format = format_of(from);
    TRY(dss_encoding(to->dss, from->encoding->name, from->encoding->name_length, &format.encoding));
    if (same_format(format, format_of(to)))
        return append(to, from->in.at, weft_buffer_unread(from));
    if (buffer_length(to) || format.version > format.encoding->ops.version)
        return WEFT_FAIL(WEFT_ERR_TYPE, "%s items in %s %u cannot follow %s ones in %s %u",
                         kind_name(from->kind), from->encoding->name, format.version,
                         kind_name(to->kind), to->encoding->name, to->out.mode.version);
    weft_buffer_t fresh;
    init(&fresh, to->dss, format);
    TRY(append(&fresh, from->in.at, weft_buffer_unread(from)));
    buffer_fini(to);
    *to = fresh;
    return WEFT_OK;
}
