#include "test/stream/node.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATTERN_SHIFTS 251

static weft_t *context;
static unsigned users;
static uint8_t pattern[NODE_MAX_FRAME + PATTERN_SHIFTS];

static const uint8_t *bytes_of(unsigned index)
{
    return pattern + index % PATTERN_SHIFTS;
}

static uint64_t header_of(unsigned index, size_t size)
{
    return (uint64_t)size << 32 | index;
}

static bool on_admit(void *user, uint64_t *name)
{
    (void)user;
    if (*name == WEFT_MESH_NAMELESS)
        *name = GIVEN_NAME;
    return *name < 1000;
}

static void on_ready(void *user, weft_stream_t *stream)
{
    ck_assert_int_eq(weft_stream_state(stream), WEFT_STREAM_OPEN);
    ((struct node *)user)->readies++;
}

static void count_frame(struct node *node, weft_stream_t *stream, uint64_t header, size_t size)
{
    ck_assert_uint_eq(header, header_of(node->frames, size));
    node->frames++;
    if (node->destroys)
        weft_stream_destroy(stream);
    else if (node->holds)
        weft_stream_hold(stream, true);
}

static void on_receive(void *user, weft_stream_t *stream, uint64_t header, void *data, size_t size)
{
    count_frame(user, stream, header, size);
    ck_assert_uint_eq((uintptr_t)data % 8, 0);
    ck_assert(memcmp(data, bytes_of((unsigned)header), size) == 0);
}

static void *on_place(void *user, weft_stream_t *stream, uint64_t header, const void *head,
                      size_t size)
{
    (void)header, (void)head;
    struct node *node = user;
    if (size % 3 == 0 || (node->revokes && weft_stream_data(stream)))
        return NULL;
    weft_stream_set_data(stream, node);
    /* It ends where the room does, so that a sanitizer sees any overrun. */
    return node->room + NODE_MAX_FRAME - (size - WEFT_FRAME_HEAD);
}

static void on_placed(void *user, weft_stream_t *stream, uint64_t header, const void *head,
                      size_t size, bool stored)
{
    struct node *node = user;
    weft_stream_set_data(stream, NULL);
    count_frame(node, stream, header, size);
    node->placed += stored;
    node->discarded += !stored;
    const uint8_t *bytes = bytes_of((unsigned)header);
    size_t rest = size - WEFT_FRAME_HEAD;
    ck_assert(memcmp(head, bytes, WEFT_FRAME_HEAD) == 0);
    ck_assert(!stored ||
              memcmp(node->room + NODE_MAX_FRAME - rest, bytes + WEFT_FRAME_HEAD, rest) == 0);
}

static void on_ended(void *user, weft_stream_t *stream, weft_status_t status, const char *reason)
{
    struct node *node = user;
    ck_assert_int_eq(weft_stream_state(stream), WEFT_STREAM_CLOSED);
    node->ends++;
    node->frames_at_end = node->frames;
    node->end_status = status;
    snprintf(node->reason, sizeof node->reason, "%s", reason);
}

void node_start(struct node *node, enum kind kind)
{
    if (users++ == 0) {
        assert_ok(weft_init(&context, NULL));
        uint64_t seed = 1;
        for (size_t i = 0; i < sizeof pattern; i++)
            pattern[i] = (uint8_t)next_random(&seed);
    }
    uint8_t key[WEFT_KEY_SIZE];
    memset(key, node->key, sizeof key);
    node->room = malloc(NODE_MAX_FRAME);
    weft_mesh_options_t options = {
        .struct_size = sizeof options,
        .loop = weft_job(context)->loop,
        .key = key,
        .purpose = node->purpose ? node->purpose : "test",
        .name = node->name,
        .max_frame = NODE_MAX_FRAME,
        .peer_timeout_ns = LEAST_TIMEOUT_MS * UINT64_C(1000000),
        .self = node,
        .admit = on_admit,
        .ready = on_ready,
        .receive = on_receive,
        .ended = on_ended,
        .place = node->places ? on_place : NULL,
        .placed = node->places ? on_placed : NULL,
    };
    assert_ok(weft_mesh_create(&node->mesh, &options));
    if (kind == UNIX)
        assert_ok(weft_mesh_listen_unix(node->mesh));
    else
        assert_ok(weft_mesh_listen_tcp(node->mesh, true, NULL, NULL));
}

void node_stop(struct node *node)
{
    weft_mesh_destroy(node->mesh);
    free(node->room);
    if (--users == 0)
        assert_ok(weft_finalize(context));
}

const char *node_addresses(const struct node *node)
{
    return weft_mesh_addresses(node->mesh);
}

weft_stream_t *node_dial(struct node *node, uint64_t name, const char *addresses)
{
    weft_stream_t *stream;
    assert_ok(weft_mesh_stream(node->mesh, name, &stream));
    assert_ok(weft_stream_dial(stream, addresses));
    return stream;
}

weft_status_t try_frame(weft_stream_t *stream, unsigned index, size_t size)
{
    size_t head = size ? index * 13 % size % 100 : 0;
    const uint8_t *bytes = bytes_of(index);
    return weft_stream_send(stream, header_of(index, size), bytes, head, bytes + head, size - head);
}

void send_frame(weft_stream_t *stream, unsigned index, size_t size)
{
    weft_status_t status;
    UNTIL((status = try_frame(stream, index, size)) != WEFT_ERR_AGAIN);
    assert_ok(status);
}

void one_turn(void)
{
    int timeout_ms;
    weft_arm(context, &timeout_ms); /* so that the turn asks the kernel */
    weft_progress(context);
}

void turn(void)
{
    weft_wait(context, 1);
}

void busy_turn(void)
{
    weft_progress(context);
}

void turn_for(int ms)
{
    uint64_t end_ns = weft_now_ns() + (uint64_t)ms * 1000000;
    while (weft_now_ns() < end_ns)
        weft_wait(context, 50);
}

struct child fork_node(struct node node, enum kind kind, void (*body)(struct node *node))
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct child child = {.pid = fork()};
    ck_assert_int_ge(child.pid, 0);
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        node_start(&node, kind);
        dprintf(ends[1], "%s", node_addresses(&node));
        body(&node);
        raise(SIGKILL);
    }
    close(ends[1]);
    ck_assert_int_gt(read(ends[0], child.addresses, sizeof child.addresses - 1), 0);
    close(ends[0]);
    return child;
}

void kill_child(const struct child *child)
{
    int status;
    kill(child->pid, SIGKILL);
    ck_assert_int_eq(waitpid(child->pid, &status, 0), child->pid);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

size_t count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
