/* Numbered rml messages of known content, for the suites of the control plane. */
#ifndef TOOLS_CHECK_POST_H
#define TOOLS_CHECK_POST_H

#include "tools/check/check.h"

#define POST_SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Collective. Like `c`, but with a context and an endpoint of its own: see check_context. */
struct check post_context(const struct check *c, uint64_t flags, const char *const *settings);

void post_barrier(const struct check *c);

/* The same, making progress in another context meanwhile, unless that is NULL. */
void post_barrier_serving(const struct check *c, weft_t *other);

/* A buffer with the number, and `size` bytes that depend on it. */
weft_buffer_t *post_make(weft_t *w, uint32_t number, size_t size);

/* Checks such a buffer, and returns its number. */
uint32_t post_read(weft_buffer_t *buffer);

void post_send(weft_t *w, weft_name_t to, uint32_t tag, uint32_t number, size_t size);

/* Waits for a message, which must have this number. Returns its sender. */
weft_name_t post_expect(weft_t *w, weft_name_t from, uint32_t tag, uint32_t number);

/* What post_note, a callback for sends and receives, has seen. */
struct notes {
    unsigned calls;
    uint32_t number; /* these are of the last call */
    weft_status_t status;
    weft_name_t peer;
};

void post_note(weft_rml_msg_t *msg, void *notes);

/* Sends an empty message, with post_note as its callback. */
void post_send_noted(weft_t *w, weft_name_t to, uint32_t tag, struct notes *notes);

/* Likewise for exceptions: `number` is the weft_rml_exception_t. */
void post_note_exception(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                         const char *reason, void *notes);

/* All ranks but `absent` (or -1) send each other messages of these sizes, and check them. */
void post_exchange(const struct check *c, int absent, const size_t *sizes, size_t count);

weft_rml_stats_t post_stats(weft_t *w);

#endif
