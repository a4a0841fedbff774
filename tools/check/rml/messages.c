/* Sending, matching and holding back. */
#include "tools/check/rml/cases.h"

#include <weft/component/rml.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    TAG_FIRST = 1,
    TAG_SECOND,
    TAG_LAST
};

static weft_name_t next_rank(const struct check *c)
{
    return weft_rml_name(c->w, (c->rank + 1) % c->size);
}

static weft_name_t previous_rank(const struct check *c)
{
    return weft_rml_name(c->w, (c->rank + c->size - 1) % c->size);
}

void rml_sizes(const struct check *c)
{
    const size_t sizes[] = {0, 1, 7, 4096, 200001, c->light ? 600000 : 3000000};
    post_exchange(c, -1, sizes, COUNT(sizes));
    /* One of these fills a packet exactly. */
    for (size_t size = WEFT_RML_MAX_PACKET - 128; size <= WEFT_RML_MAX_PACKET; size++) {
        post_send(c->w, next_rank(c), TAG_FIRST, (uint32_t)size, size);
        post_expect(c->w, previous_rank(c), TAG_FIRST, (uint32_t)size);
    }

    weft_buffer_t *empty;
    CHECK_OK(weft_buffer_create(c->w, &empty));
    CHECK_OK(weft_rml_send(c->w, next_rank(c), TAG_FIRST, &empty, NULL, NULL));
    CHECK_OK(weft_rml_recv_wait(c->w, previous_rank(c), TAG_FIRST, WEFT_FOREVER, NULL, &empty));
    CHECK_EQUAL(weft_buffer_unread(empty), 0);
    weft_buffer_destroy(empty);
}

void rml_unexpected(const struct check *c)
{
    const uint32_t count = 100;
    for (uint32_t i = 0; i < 2 * count; i++)
        post_send(c->w, weft_rml_name(c->w, 0), i % 2 ? TAG_SECOND : TAG_FIRST, i / 2, i);
    post_send(c->w, weft_rml_name(c->w, 0), TAG_LAST, 0, 0);
    if (c->rank != 0)
        return;
    for (int rank = 0; rank < c->size; rank++)
        post_expect(c->w, WEFT_NAME_ANY, TAG_LAST, 0);
    CHECK_EQUAL(post_stats(c->w).unexpected, 2 * count * (uint32_t)c->size);
    for (int rank = c->size - 1; rank > 0; rank--)
        for (uint32_t i = 0; i < 2 * count; i++)
            post_expect(c->w, weft_rml_name(c->w, rank), i < count ? TAG_SECOND : TAG_FIRST,
                        i % count);
    for (uint32_t i = 0; i < count; i++) {
        post_expect(c->w, weft_rml_name(c->w, WEFT_ALL_RANKS), TAG_FIRST, i);
        post_expect(c->w, (weft_name_t){WEFT_NAME_WILDCARD, 0}, TAG_SECOND, i);
    }
    CHECK_EQUAL(post_stats(c->w).unexpected_bytes, 0);
}

void rml_receives(const struct check *c)
{
    weft_t *w = c->w;
    struct notes cancelled = {0};
    struct notes once = {0};
    struct notes always = {0};
    CHECK_OK(weft_rml_recv(w, previous_rank(c), TAG_FIRST, 0, post_note, &cancelled));
    CHECK_OK(weft_rml_recv(w, WEFT_NAME_ANY, TAG_FIRST, 0, post_note, &once));
    CHECK_OK(weft_rml_recv(w, WEFT_NAME_ANY, TAG_FIRST, WEFT_RML_PERSISTENT, post_note, &always));
    CHECK_OK(weft_rml_cancel(w, previous_rank(c), TAG_FIRST));
    CHECK_STATUS(weft_rml_cancel(w, previous_rank(c), TAG_FIRST), WEFT_ERR_NOT_FOUND);
    post_barrier(c);
    for (uint32_t i = 1; i <= 4; i++)
        post_send(w, next_rank(c), TAG_FIRST, i, 0);
    CHECK_AWAIT(w, always.calls == 3);
    CHECK(cancelled.calls == 0 && once.calls == 1 && once.number == 1 && always.number == 4,
          "the messages went to the wrong receives");

    CHECK_OK(weft_rml_cancel(w, WEFT_NAME_ANY, TAG_FIRST));
    CHECK_STATUS(weft_rml_recv_wait(w, WEFT_NAME_ANY, TAG_FIRST, 1, NULL, NULL), WEFT_ERR_TIMEOUT);
    post_barrier(c);
    post_send(w, next_rank(c), TAG_FIRST, 5, 0);
    post_send(w, next_rank(c), TAG_LAST, 0, 0);
    post_expect(w, previous_rank(c), TAG_LAST, 0);
    CHECK_OK(weft_rml_recv(w, WEFT_NAME_ANY, TAG_FIRST, 0, post_note, &cancelled));
    CHECK_OK(weft_rml_cancel(w, WEFT_NAME_ANY, TAG_FIRST));
    post_expect(w, previous_rank(c), TAG_FIRST, 5);
    CHECK(cancelled.calls == 0 && always.calls == 3, "a cancelled receive got a message");
}

struct relay {
    uint32_t next;
    uint32_t count;
    bool inside;
    struct notes sends;
};

static void pass_on(weft_rml_msg_t *msg, void *user)
{
    struct relay *relay = user;
    CHECK(!relay->inside, "a callback ran inside another, or inside the call that set it");
    relay->inside = true;
    CHECK_OK(msg->status);
    CHECK_EQUAL(post_read(msg->buffer), relay->next++);
    CHECK_STATUS(weft_rml_recv_wait(msg->weft, msg->peer, TAG_LAST, 1, NULL, NULL),
                 WEFT_ERR_IN_CALLBACK);
    CHECK_OK(weft_buffer_rewind(msg->buffer));
    CHECK_OK(weft_rml_send(msg->weft, msg->peer, TAG_SECOND, &msg->buffer, NULL, NULL));
    post_send_noted(msg->weft, msg->peer, TAG_LAST, &relay->sends);
    if (relay->next < relay->count)
        CHECK_OK(weft_rml_recv(msg->weft, msg->peer, TAG_FIRST, 0, pass_on, relay));
    relay->inside = false;
}

void rml_callbacks(const struct check *c)
{
    struct relay relay = {.count = c->light ? 200 : 2000, .inside = true};
    for (uint32_t i = 0; i < relay.count; i++)
        post_send(c->w, next_rank(c), TAG_FIRST, i, 16);
    while (post_stats(c->w).unexpected < relay.count)
        CHECK_OK(weft_rml_ping(c->w, previous_rank(c), WEFT_FOREVER));
    CHECK_OK(weft_rml_recv(c->w, previous_rank(c), TAG_FIRST, 0, pass_on, &relay));
    relay.inside = false;
    CHECK_AWAIT(c->w, relay.sends.calls == relay.count);
    CHECK_OK(relay.sends.status);
    for (uint32_t i = 0; i < relay.count; i++) {
        post_expect(c->w, next_rank(c), TAG_SECOND, i);
        post_expect(c->w, next_rank(c), TAG_LAST, 0);
    }
}

static void return_borrowed(weft_rml_msg_t *msg, void *returned)
{
    void *bytes;
    size_t size;
    CHECK_OK(weft_buffer_unload(msg->buffer, &bytes, &size));
    CHECK_OK(weft_buffer_borrow(msg->buffer, bytes, size));
    CHECK_OK(weft_rml_send(msg->weft, msg->peer, TAG_SECOND, &msg->buffer, NULL, NULL));
    explicit_bzero(bytes, size);
    free(bytes);
    *(bool *)returned = true;
}

void rml_borrowed(const struct check *c)
{
    bool returned = false;
    CHECK_OK(weft_rml_recv(c->w, previous_rank(c), TAG_FIRST, 0, return_borrowed, &returned));
    post_send(c->w, next_rank(c), TAG_FIRST, 1, 600000); /* more than a window */
    post_expect(c->w, next_rank(c), TAG_SECOND, 1);
    CHECK_AWAIT(c->w, returned);
}

void rml_broadcast(const struct check *c)
{
    struct notes sent = {0};
    weft_name_t all = weft_rml_name(c->w, WEFT_ALL_RANKS);
    post_send(c->w, all, TAG_FIRST, 1, 100000);
    for (int rank = 0; rank < c->size; rank++)
        post_send(c->w, weft_rml_name(c->w, rank), TAG_FIRST, 2, 0);
    post_send_noted(c->w, all, TAG_FIRST, &sent);
    for (int rank = 0; rank < c->size; rank++)
        for (uint32_t i = 1; i <= 3; i++)
            post_expect(c->w, weft_rml_name(c->w, rank), TAG_FIRST, i % 3);
    CHECK_AWAIT(c->w, sent.calls);
    post_barrier(c);
    CHECK(sent.calls == 1 && sent.status == WEFT_OK, "the broadcast did not succeed once");
}

#define FLOOD_SIZE 1000
#define FLOOD_COUNT 400

/* Sends from a callback until it is refused. */
static void flood(weft_rml_msg_t *msg, void *user)
{
    uint32_t *sent = user;
    for (weft_status_t status = WEFT_OK; !status; *sent += !status) {
        CHECK(*sent < FLOOD_COUNT, "a callback could queue far more than rml_queue_size");
        weft_buffer_t *buffer = post_make(msg->weft, *sent, FLOOD_SIZE);
        status = weft_rml_send(msg->weft, msg->peer, TAG_FIRST, &buffer, NULL, NULL);
        CHECK(!status || (status == WEFT_ERR_AGAIN && buffer), "%s", weft_last_error());
        weft_buffer_destroy(buffer);
    }
}

void rml_held_back(const struct check *c)
{
    const struct check small = post_context(
        c, 0,
        POST_SETTINGS("rml_unexpected_size=32K", "rml_window_size=16K", "rml_queue_size=16K"));
    weft_t *w = small.w;
    if (c->rank == 0) {
        weft_name_t sender = weft_rml_name(w, 1);
        post_send(w, sender, TAG_SECOND, 0, 0);
        /* A ping passes the held messages, so each one gives the sender a chance to overrun. */
        while (post_stats(w).unexpected_bytes <= 32 << 10)
            CHECK_OK(weft_rml_ping(w, sender, WEFT_FOREVER));
        for (int i = 0; i < 100; i++)
            CHECK_OK(weft_rml_ping(w, sender, WEFT_FOREVER));
        CHECK(post_stats(w).unexpected_bytes < (32 + 16 + 2) << 10, "the sender was not held back");
        for (uint32_t i = 0; i < FLOOD_COUNT; i++)
            post_expect(w, sender, TAG_FIRST, i);
    } else if (c->rank == 1) {
        uint32_t sent = 0;
        CHECK_OK(weft_rml_recv(w, WEFT_NAME_ANY, TAG_SECOND, 0, flood, &sent));
        CHECK_AWAIT(w, sent);
        for (; sent < FLOOD_COUNT; sent++)
            post_send(w, weft_rml_name(w, 0), TAG_FIRST, sent, FLOOD_SIZE);
        CHECK(post_stats(w).stalls > 0, "no stall was counted");
    }
    post_barrier(&small);
    CHECK_OK(weft_finalize(w));
}

void rml_limits(const struct check *c)
{
    weft_t *w = c->w;
    weft_name_t next = next_rank(c);
    weft_buffer_t *buffer = post_make(w, 1, 0);
    CHECK_STATUS(weft_rml_send(w, next, 0, &buffer, NULL, NULL), WEFT_ERR_ARGUMENT);
    CHECK_STATUS(weft_rml_send(w, next, 1, NULL, NULL, NULL), WEFT_ERR_ARGUMENT);
    CHECK_STATUS(weft_rml_send(w, WEFT_NAME_ANY, 1, &buffer, NULL, NULL), WEFT_ERR_ARGUMENT);
    CHECK_STATUS(weft_rml_send(w, weft_rml_name(w, c->size), 1, &buffer, NULL, NULL),
                 WEFT_ERR_UNREACHABLE);
    CHECK_STATUS(weft_rml_send(w, (weft_name_t){next.jobid ^ 2, 0}, 1, &buffer, NULL, NULL),
                 WEFT_ERR_UNREACHABLE);
    CHECK_STATUS(weft_rml_recv(w, next, 0, 0, post_note, NULL), WEFT_ERR_ARGUMENT);
    CHECK_STATUS(weft_rml_recv(w, next, 1, 0x80, post_note, NULL), WEFT_ERR_ARGUMENT);
    CHECK_STATUS(weft_rml_recv(w, next, 1, 0, NULL, NULL), WEFT_ERR_ARGUMENT);
    CHECK_EQUAL(post_read(buffer), 1);
    weft_buffer_destroy(buffer);
    if (c->light || c->rank > 1)
        return;

    if (c->rank == 1) {
        post_expect(w, weft_rml_name(w, 0), TAG_FIRST, 2);
        return;
    }
    buffer = post_make(w, 2, WEFT_RML_MAX_MESSAGE);
    const void *bytes;
    size_t size;
    CHECK_OK(weft_buffer_bytes(buffer, &bytes, &size));
    CHECK_STATUS(weft_rml_send(w, next, TAG_FIRST, &buffer, NULL, NULL), WEFT_ERR_LIMIT);
    weft_buffer_destroy(buffer);
    post_send(w, next, TAG_FIRST, 2, 2 * WEFT_RML_MAX_MESSAGE - size);
}

struct worker {
    pthread_t thread;
    const struct check *c;
    uint32_t tag;
};

static void *work(void *user)
{
    const struct worker *worker = user;
    for (uint32_t i = 0; i < (worker->c->light ? 10 : 50); i++) {
        post_send(worker->c->w, next_rank(worker->c), worker->tag, i, 100);
        post_expect(worker->c->w, previous_rank(worker->c), worker->tag, i);
    }
    return NULL;
}

void rml_threads(const struct check *c)
{
    const struct check shared = post_context(c, WEFT_THREAD_SAFE, NULL);
    struct worker workers[3];
    for (uint32_t i = 0; i < 3; i++) {
        workers[i] = (struct worker){.c = &shared, .tag = i + 1};
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "no thread");
    }
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i].thread, NULL);
    CHECK_OK(weft_finalize(shared.w));
}

static void count_down(weft_rml_msg_t *msg, void *calls)
{
    ++*(unsigned *)calls;
    uint32_t left = post_read(msg->buffer);
    if (left)
        post_send(msg->weft, msg->peer, TAG_FIRST, left - 1, 70000);
}

void rml_finalize(const struct check *c)
{
    const struct check brief = post_context(c, 0, POST_SETTINGS("rml_unexpected_size=1K"));
    unsigned calls = 0;
    struct notes sent = {0};
    CHECK_OK(
        weft_rml_recv(brief.w, WEFT_NAME_ANY, TAG_FIRST, WEFT_RML_PERSISTENT, count_down, &calls));
    /* Nobody receives these, which must not keep the job from ending. */
    for (int i = 0; i < 100; i++)
        post_send_noted(brief.w, next_rank(&brief), TAG_SECOND, &sent);
    weft_buffer_t *buffer = post_make(brief.w, 9, 0);
    CHECK_OK(weft_rml_send(brief.w, next_rank(&brief), TAG_FIRST, &buffer, post_note, &sent));
    CHECK_OK(weft_finalize(brief.w));
    CHECK_EQUAL(calls, 10);
    CHECK(sent.calls == 101 && sent.status == WEFT_OK, "not every send succeeded");
}
