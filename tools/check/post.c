#include "tools/check/post.h"

#include <stdlib.h>

#define TAG_EXCHANGE 1000

struct check post_context(const struct check *c, uint64_t flags, const char *const *settings)
{
    struct check other = *c;
    other.w = check_context(c, flags, settings);
    CHECK_OK(weft_ep_create(other.w, &other.ep));
    return other;
}

void post_barrier(const struct check *c)
{
    CHECK_OK(weft_barrier(c->ep, NULL));
}

void post_barrier_serving(const struct check *c, weft_t *other)
{
    weft_op_t *barrier;
    CHECK_OK(weft_barrier(c->ep, &barrier));
    weft_status_t status;
    while ((status = weft_op_wait(&barrier, other ? 1 : WEFT_FOREVER)) == WEFT_ERR_TIMEOUT)
        CHECK_OK(weft_progress(other));
    CHECK_OK(status);
}

weft_buffer_t *post_make(weft_t *w, uint32_t number, size_t size)
{
    weft_bytes_t bytes = {check_alloc(size), size};
    check_fill(bytes.data, size, number);
    weft_buffer_t *buffer;
    CHECK_OK(weft_buffer_create(w, &buffer));
    CHECK_OK(WEFT_PACK(buffer, number));
    CHECK_OK(WEFT_PACK(buffer, (uint64_t)size));
    CHECK_OK(weft_dss_pack(buffer, &bytes, 1, WEFT_TYPE_BYTES));
    free(bytes.data);
    return buffer;
}

uint32_t post_read(weft_buffer_t *buffer)
{
    uint32_t number;
    uint64_t size;
    weft_view_t bytes;
    CHECK_OK(WEFT_UNPACK(buffer, &number));
    CHECK_OK(WEFT_UNPACK(buffer, &size));
    CHECK_OK(weft_dss_unpack_view(buffer, &bytes, NULL, WEFT_TYPE_BYTES));
    CHECK_EQUAL(bytes.size, size);
    check_pattern(bytes.data, bytes.size, number, "a message");
    CHECK_EQUAL(weft_buffer_unread(buffer), 0);
    return number;
}

void post_send(weft_t *w, weft_name_t to, uint32_t tag, uint32_t number, size_t size)
{
    weft_buffer_t *buffer = post_make(w, number, size);
    CHECK_OK(weft_rml_send(w, to, tag, &buffer, NULL, NULL));
    CHECK(!buffer, "the send did not take its buffer");
}

weft_name_t post_expect(weft_t *w, weft_name_t from, uint32_t tag, uint32_t number)
{
    weft_name_t sender;
    weft_buffer_t *buffer;
    CHECK_OK(weft_rml_recv_wait(w, from, tag, WEFT_FOREVER, &sender, &buffer));
    CHECK(weft_name_matches(from, sender), "a message came from the wrong sender");
    CHECK_EQUAL(post_read(buffer), number);
    weft_buffer_destroy(buffer);
    return sender;
}

void post_note(weft_rml_msg_t *msg, void *notes)
{
    struct notes *seen = notes;
    *seen = (struct notes){seen->calls + 1, msg->buffer ? post_read(msg->buffer) : 0, msg->status,
                           msg->peer};
}

void post_send_noted(weft_t *w, weft_name_t to, uint32_t tag, struct notes *notes)
{
    weft_buffer_t *buffer = post_make(w, 0, 0);
    CHECK_OK(weft_rml_send(w, to, tag, &buffer, post_note, notes));
}

void post_note_exception(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                         const char *reason, void *notes)
{
    (void)w;
    CHECK(*reason, "an exception came without a reason");
    struct notes *seen = notes;
    *seen = (struct notes){seen->calls + 1, exception, WEFT_OK, name};
}

void post_exchange(const struct check *c, int absent, const size_t *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t first = (uint32_t)i * (uint32_t)c->size;
        for (int rank = 0; rank < c->size; rank++)
            if (rank != absent)
                post_send(c->w, weft_rml_name(c->w, rank), TAG_EXCHANGE, first + (uint32_t)c->rank,
                          sizes[i]);
        for (int rank = 0; rank < c->size; rank++)
            if (rank != absent)
                post_expect(c->w, weft_rml_name(c->w, rank), TAG_EXCHANGE, first + (uint32_t)rank);
        check_alive();
    }
}

weft_rml_stats_t post_stats(weft_t *w)
{
    weft_rml_stats_t stats = {.struct_size = sizeof stats};
    CHECK_OK(weft_rml_stats(w, &stats));
    return stats;
}
