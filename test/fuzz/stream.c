/* Any bytes from a proven peer: the first sets how they are cut up, held and placed. */
#include "util/stream/private.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FRAME 300

static uint8_t mode;
static uint8_t room[MAX_FRAME];

static void on_receive(void *user, weft_stream_t *stream, uint64_t header, void *data, size_t size)
{
    (void)user;
    if (size > MAX_FRAME || (uintptr_t)data % 8)
        abort();
    memset(data, 0, size);
    weft_stream_hold(stream, header & mode & 1);
}

static void *on_place(void *user, weft_stream_t *stream, uint64_t header, const void *head,
                      size_t size)
{
    (void)user, (void)stream, (void)header, (void)head;
    mode = (uint8_t)(mode * 5 + 1);
    return mode & 24 ? room + MAX_FRAME - (size - WEFT_FRAME_HEAD) : NULL;
}

static void on_placed(void *user, weft_stream_t *stream, uint64_t header, const void *head,
                      size_t size, bool stored)
{
    (void)user, (void)stream, (void)header, (void)head, (void)stored;
    if (size > MAX_FRAME)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t key[WEFT_KEY_SIZE];
    static weft_mesh_options_t options = {
        .struct_size = sizeof options,
        .key = key,
        .purpose = "fuzz",
        .max_frame = MAX_FRAME,
        .receive = on_receive,
        .place = on_place,
        .placed = on_placed,
    };
    if (size == 0)
        return 0;
    weft_mesh_t *mesh;
    weft_stream_t *stream;
    int ends[2];
    if ((!options.loop && loop_create(&options.loop, false)) || weft_mesh_create(&mesh, &options) ||
        weft_mesh_stream(mesh, 1, &stream) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends))
        abort();
    stream_open(stream, &(struct wire){.fd = ends[0]});

    mode = data[0];
    size_t piece = 1 + (size_t)data[0];
    for (size_t at = 1; at < size && stream->state == WEFT_STREAM_OPEN; at += piece) {
        if (write(ends[1], data + at, piece < size - at ? piece : size - at) < 0)
            abort();
        do
            weft_stream_hold(stream, false);
        while (stream->state == WEFT_STREAM_OPEN && stream_read(stream));
    }
    weft_mesh_destroy(mesh);
    close(ends[1]);
    return 0;
}
