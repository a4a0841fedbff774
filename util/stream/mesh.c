/* A mesh's table of streams, and its clock. */
#include "util/sized.h"
#include "util/stream/private.h"

#include <errno.h>
#include <ifaddrs.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT_NS (30 * (uint64_t)NS_PER_S)
#define LEAST_TIMEOUT_NS (3 * (uint64_t)NS_PER_S) /* keepalives come a second apart at best */
#define LINGER_NS (2 * (uint64_t)NS_PER_S)
#define FIRST_BUCKETS 16

static weft_stream_t *stream_of(struct list *node)
{
    return CONTAINER_OF(node, weft_stream_t, node);
}

static void on_tick(void *user)
{
    weft_mesh_t *mesh = user;
    bool needed = porch_tick(mesh->porch);
    LIST_EACH (node, &mesh->streams) {
        weft_stream_t *stream = stream_of(node);
        if (stream->dial)
            dial_tick(stream->dial);
        else if (!stream->fault && wire_silent(&stream->wire))
            stream_break(stream, ETIMEDOUT);
        needed |= stream->dial || stream->wire.tcp;
    }
    mesh->ticking = false;
    if (needed)
        mesh_start_ticking(mesh);
}

void mesh_start_ticking(weft_mesh_t *mesh)
{
    if (!mesh->ticking)
        weft_timer_start(mesh->tick, mesh->options.peer_timeout_ns / TICKS_PER_TIMEOUT);
    mesh->ticking = true;
}

static weft_status_t copy_options(weft_mesh_options_t *to, const weft_mesh_options_t *from)
{
    weft_status_t status =
        sized_take(to, sizeof *to, from, from->struct_size, "weft_mesh_options_t");
    if (status)
        return status;
    if (!to->loop || !to->key || !to->purpose)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a mesh needs a loop, a key and a purpose");
    if (!to->place != !to->placed)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a mesh needs both place and placed, or neither");
    if (to->max_frame > WEFT_STREAM_MAX_FRAME)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a stream's frames cannot be larger than 1 GiB");
    if (!to->peer_timeout_ns)
        to->peer_timeout_ns = DEFAULT_TIMEOUT_NS;
    if (to->peer_timeout_ns < LEAST_TIMEOUT_NS)
        to->peer_timeout_ns = LEAST_TIMEOUT_NS;
    return WEFT_OK;
}

static weft_status_t init(weft_mesh_t *mesh, const weft_mesh_options_t *options)
{
    list_init(&mesh->streams);
    weft_status_t status = copy_options(&mesh->options, options);
    if (status)
        return status;
    if (sodium_init() < 0)
        return WEFT_FAIL(WEFT_ERR_SYSTEM, "libsodium cannot start");
    handshake_derive_key(mesh->key, options->key, options->purpose);
    mesh->bucket_count = FIRST_BUCKETS;
    mesh->buckets = calloc(FIRST_BUCKETS, sizeof(weft_stream_t *));
    mesh->scratch = malloc(SCRATCH_SIZE);
    if (!mesh->buckets || !mesh->scratch)
        return WEFT_FAIL_MEMORY("a mesh");
    return weft_timer_create(options->loop, on_tick, mesh, &mesh->tick);
}

weft_status_t weft_mesh_create(weft_mesh_t **mesh, const weft_mesh_options_t *options)
{
    if (!mesh || !options)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a mesh needs options, and a place for its handle");
    weft_mesh_t *made = calloc(1, sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("a mesh");
    weft_status_t status = init(made, options);
    if (status)
        weft_mesh_destroy(made);
    else
        *mesh = made;
    return status;
}

void weft_mesh_destroy(weft_mesh_t *mesh)
{
    if (!mesh)
        return;
    porch_destroy(mesh->porch);
    uint64_t deadline_ns = weft_now_ns() + LINGER_NS;
    LIST_EACH (node, &mesh->streams) {
        wire_linger(&stream_of(node)->wire, deadline_ns);
        weft_stream_destroy(stream_of(node));
    }
    weft_poller_destroy(mesh->poller);
    weft_timer_destroy(mesh->tick);
    if (mesh->interfaces)
        freeifaddrs(mesh->interfaces);
    free(mesh->spare.bytes);
    free(mesh->scratch);
    free(mesh->buckets);
    sodium_memzero(mesh->key, sizeof mesh->key);
    free(mesh);
}

uint64_t weft_mesh_name(const weft_mesh_t *mesh)
{
    return mesh->options.name;
}

/* Where the stream with this name is linked, or would be. */
static weft_stream_t **slot(const weft_mesh_t *mesh, uint64_t name)
{
    uint64_t hash = name * 0x9e3779b97f4a7c15U >> 32;
    weft_stream_t **link = &mesh->buckets[hash & (mesh->bucket_count - 1)];
    while (*link && (*link)->name != name)
        link = &(*link)->next_in_bucket;
    return link;
}

/* Without memory the chains merely get longer. */
static void grow(weft_mesh_t *mesh)
{
    weft_stream_t **buckets = calloc(2 * mesh->bucket_count, sizeof(weft_stream_t *));
    if (!buckets)
        return;
    free(mesh->buckets);
    mesh->buckets = buckets;
    mesh->bucket_count *= 2;
    LIST_EACH (node, &mesh->streams) {
        stream_of(node)->next_in_bucket = NULL;
        *slot(mesh, stream_of(node)->name) = stream_of(node);
    }
}

weft_stream_t *weft_mesh_find(const weft_mesh_t *mesh, uint64_t name)
{
    return *slot(mesh, name);
}

static weft_status_t add(weft_mesh_t *mesh, uint64_t name)
{
    weft_stream_t *made = malloc(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("a stream");
    *made = (weft_stream_t){.mesh = mesh, .name = name, .wire = WIRE_CLOSED};
    weft_status_t status =
        weft_timer_create(mesh->options.loop, stream_on_timer, made, &made->timer);
    if (status) {
        free(made);
        return status;
    }
    *slot(mesh, name) = made;
    list_append(&mesh->streams, &made->node);
    if (++mesh->stream_count > mesh->bucket_count)
        grow(mesh);
    return WEFT_OK;
}

weft_status_t weft_mesh_stream(weft_mesh_t *mesh, uint64_t name, weft_stream_t **stream)
{
    if (name == mesh->options.name || name == WEFT_MESH_NAMELESS)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a stream needs the name of another process");
    weft_status_t status = *slot(mesh, name) ? WEFT_OK : add(mesh, name);
    if (!status)
        *stream = *slot(mesh, name);
    return status;
}

void mesh_forget(weft_stream_t *stream)
{
    *slot(stream->mesh, stream->name) = stream->next_in_bucket;
    list_remove(&stream->node);
    stream->mesh->stream_count--;
    weft_timer_destroy(stream->timer);
    free(stream);
}
