/* A conduit as one was written for the first release, on Weft's streams. Frozen: see README.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft/component/conduit.h>
#include <weft/component/stream.h>

struct config {
    uint64_t frame_size;
};

struct frozen {
    weft_conduit_t *conduit;
    weft_mesh_t *mesh;
    size_t frame_size;
    char reach[2 * WEFT_HOST_ID_SIZE + 1];
};

static void on_frame(void *self, weft_stream_t *stream, uint64_t header, void *data, size_t size)
{
    const struct frozen *frozen = self;
    weft_conduit_deliver(frozen->conduit, (int)weft_stream_name(stream), header, data, size);
}

static void on_end(void *self, weft_stream_t *stream, weft_status_t status, const char *reason)
{
    const struct frozen *frozen = self;
    weft_log(frozen->conduit->component, 2, "a stream ended with %s", weft_status_name(status));
    weft_conduit_lost(frozen->conduit, (int)weft_stream_name(stream), reason);
}

static void frozen_close(void *self)
{
    struct frozen *frozen = self;
    weft_mesh_destroy(frozen->mesh);
    free(frozen);
}

static weft_status_t frozen_open(weft_conduit_t *conduit, void **self)
{
    const struct config *config = weft_component_config(conduit->component);
    const weft_job_t *job = conduit->job;
    struct frozen *frozen = calloc(1, sizeof *frozen);
    if (!frozen)
        return WEFT_FAIL_MEMORY("the frozen conduit");
    frozen->conduit = conduit;
    frozen->frame_size = config->frame_size;
    for (size_t i = 0; i < WEFT_HOST_ID_SIZE; i++)
        snprintf(frozen->reach + 2 * i, 3, "%02x", job->host_id[i]);

    const weft_mesh_options_t options = {
        .struct_size = sizeof options,
        .loop = job->loop,
        .key = job->key,
        .purpose = "conduit frozen",
        .name = (uint64_t)job->rank,
        .max_frame = WEFT_FRAME_MAX,
        .peer_timeout_ns = conduit->peer_timeout_ns,
        .self = frozen,
        .receive = on_frame,
        .ended = on_end,
    };
    weft_status_t status = weft_mesh_create(&frozen->mesh, &options);
    if (status == WEFT_OK)
        status = weft_mesh_listen_unix(frozen->mesh);
    if (status != WEFT_OK) {
        frozen_close(frozen);
        return status;
    }
    weft_log(conduit->component, 1, "frames of up to %zu bytes", frozen->frame_size);
    *self = frozen;
    return WEFT_OK;
}

static weft_status_t frozen_address(void *self, weft_conduit_address_t *address)
{
    const struct frozen *frozen = self;
    const char *text = weft_mesh_addresses(frozen->mesh);
    address->reach = frozen->reach;
    address->bytes = text;
    address->size = strlen(text) + 1;
    return WEFT_OK;
}

static weft_status_t frozen_connect(void *self, int rank, const void *address, size_t size,
                                    weft_conduit_link_t *link)
{
    const struct frozen *frozen = self;
    if (!memchr(address, '\0', size))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the address of rank %d is not text", rank);
    weft_stream_t *stream;
    weft_status_t status = weft_mesh_stream(frozen->mesh, (uint64_t)rank, &stream);
    if (status != WEFT_OK)
        return status;
    link->link = stream;
    link->max_frame = frozen->frame_size;
    return weft_stream_dial(stream, address);
}

static weft_status_t frozen_send(void *link, uint64_t header, const void *head, size_t head_size,
                                 const void *body, size_t body_size)
{
    return weft_stream_send(link, header, head, head_size, body, body_size);
}

static weft_status_t frozen_drain(void *link)
{
    bool system = (weft_stream_last_header(link) & WEFT_FRAME_CLASS_MASK) == WEFT_FRAME_SYSTEM;
    return system ? weft_stream_drain(link) : WEFT_OK;
}

static void frozen_disconnect(void *self, int rank)
{
    const struct frozen *frozen = self;
    weft_stream_t *stream;
    if (weft_mesh_stream(frozen->mesh, (uint64_t)rank, &stream) == WEFT_OK)
        weft_stream_close(stream);
}

static const weft_param_t params[] = {
    {.name = "frame_size",
     .type = WEFT_PARAM_SIZE,
     .level = 5,
     .offset = offsetof(struct config, frame_size),
     .default_value = "16K",
     .min = "1K",
     .max = "1M",
     .help = "The largest frame that this rank sends."},
    {0},
};

static const weft_conduit_ops_t ops = {
    .struct_size = sizeof ops,
    .open = frozen_open,
    .close = frozen_close,
    .address = frozen_address,
    .connect = frozen_connect,
    .send = frozen_send,
    .drain = frozen_drain,
    .disconnect = frozen_disconnect,
};

WEFT_COMPONENT(conduit, frozen, WEFT_CONDUIT_VERSION, 40, WEFT_COMPONENT_ONLY_NAMED,
               .summary = "streams within a host", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
