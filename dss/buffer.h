/* A buffer's memory and cursor, and the steps from which packing and unpacking are made. */
#ifndef DSS_BUFFER_H
#define DSS_BUFFER_H

#include "dss/type.h"

/* Memory that holds a header and then items. `start` is NULL if there is none yet. */
struct block {
    uint8_t *start;
    uint8_t *items;
    bool borrowed; /* the program's memory, which is copied before anything is added */
};

struct weft_buffer {
    weft_dss_writer_t out; /* first, for weft_dss_grow; out.at is the end of the items */
    weft_dss_reader_t in;  /* in.at is the cursor; in.end follows out.at */
    const struct encoding *encoding;
    const struct stencils *stencils; /* the encoding's, for the present mode */
    weft_dss_t *dss;
    struct block block;
    weft_buffer_kind_t kind;

    /* The group that is being packed or unpacked. Outside any group, items_left is unlimited. */
    unsigned depth;
    bool unpacking;
    uint64_t items_put;
    uint64_t items_left;

    /*
     * A call that grows the buffer keeps the old block until buffer_commit_or_undo. The values
     * being added may lie in that block, and the program's views of it must survive a failure.
     */
    bool moved;
    struct block old_block;
    uint8_t *old_end;
};

static inline size_t buffer_length(const weft_buffer_t *buffer)
{
    return (size_t)(buffer->out.at - buffer->block.items);
}

/* Says whether the items that follow, in either direction, have their types in their heads. */
static inline void buffer_set_described(weft_buffer_t *buffer, bool described)
{
    buffer->out.mode.described = buffer->in.mode.described = described;
    buffer->stencils = &buffer->encoding->stencils[described];
}

/* Makes an empty buffer like `model`, in the caller's memory; buffer_fini frees its content. */
void buffer_init_like(weft_buffer_t *buffer, const weft_buffer_t *model);
void buffer_fini(weft_buffer_t *buffer);

/* Keeps the new block on success. On failure, restores the old one and `length` bytes of items. */
void buffer_commit_or_undo(weft_buffer_t *buffer, weft_status_t status, size_t length);

/* Ends a call that added to the buffer, and returns its status. */
static inline weft_status_t buffer_end_write(weft_buffer_t *buffer, weft_status_t status,
                                             size_t length)
{
    if (!LIKELY(status == WEFT_OK && !buffer->moved))
        buffer_commit_or_undo(buffer, status, length);
    buffer->in.end = buffer->out.at;
    return status;
}

/* pack.c. On failure the caller takes back what was written. */

weft_status_t pack_item(weft_buffer_t *buffer, const struct type *type, const void *values,
                        size_t count);

/* unpack.c. On failure the caller puts the cursor back. */

/* Reads a head, of any type. Without a description, *type stays as it is. */
weft_status_t unpack_any_head(weft_buffer_t *buffer, weft_type_t *type, size_t *count);

/* Reads a head, which must be of `type`. */
weft_status_t unpack_head(weft_buffer_t *buffer, const struct type *type, size_t *count);

/* Reads the values after a head into zeroed memory, which the caller releases if this fails. */
weft_status_t unpack_values(weft_buffer_t *buffer, const struct type *type, void *values,
                            size_t count);

/* Reads the values after a head into a new array, which is NULL if there are none. */
weft_status_t unpack_array(weft_buffer_t *buffer, const struct type *type, void **result,
                           size_t count);

weft_status_t unpack_view(weft_buffer_t *buffer, const struct type *type, weft_view_t *view);

/* These start and end one group. `outer` saves the enclosing group's count of items left. */
weft_status_t unpack_enter(weft_buffer_t *buffer, uint64_t *outer);
void unpack_leave(weft_buffer_t *buffer, uint64_t outer);

/* tagged.c */

/* Reads the head of a tagged value's item. The group must hold just that item, with one value. */
weft_status_t tagged_head(weft_buffer_t *buffer, weft_type_t *type);

/* dump.c */

/* Consumes one group of described items, and prints it unless `text` is NULL. */
weft_status_t dump_group(weft_buffer_t *buffer, weft_type_t type, struct text *text);

#endif
