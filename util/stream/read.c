/*
 * Splits a stream's bytes into frames. Any callback may close the stream, which clears
 * mesh->reading. A large frame may be placed: read straight into memory that the mesh's owner
 * provides.
 */
#include "util/stream/private.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define START_SIZE (sizeof(struct prefix) + WEFT_FRAME_HEAD)
#define PEEK_SIZE 4096 /* the size of a read when the next frame will probably be placed */
#define BRIEF_SIZE 512

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t wire_size(size_t size)
{
    return sizeof(struct prefix) + size + padding(size);
}

static void end(weft_stream_t *stream, int fault)
{
    char reason[256] = "it closed the connection";
    char meaning[128];
    /* An integer, as floating point could trap. */
    uint64_t ms = stream->mesh->options.peer_timeout_ns / NS_PER_MS;
    if (fault == ETIMEDOUT || fault == EHOSTUNREACH)
        snprintf(reason, sizeof reason,
                 "its host did not answer within the peer timeout of %" PRIu64 " %s",
                 ms % 1000 ? ms : ms / 1000, ms % 1000 ? "ms" : "s");
    else if (fault == EMSGSIZE)
        snprintf(reason, sizeof reason, "it sent a frame of more than %zu bytes",
                 stream->mesh->options.max_frame);
    else if (fault && fault != EPIPE && fault != ECONNRESET)
        snprintf(reason, sizeof reason, "the connection failed: %s",
                 strerror_r(fault, meaning, sizeof meaning));
    stream_end(stream, WEFT_ERR_PEER_LOST, reason);
}

bool stream_drop_peeked(weft_stream_t *stream)
{
    uint8_t bytes[BRIEF_SIZE];
    for (ssize_t got; stream->in.peeked; stream->in.peeked -= (size_t)got)
        if ((got = recv(stream->wire.fd, bytes, stream->in.peeked, 0)) <= 0)
            return false;
    return true;
}

/*
 * As recv. Half the time of a small read from a Unix socket goes on freeing the sender's buffer. So
 * a busy stream only peeks, and the next read does the freeing, once any answer is on its way. TCP
 * cannot do so, since a process that ends with unread bytes resets its connections.
 */
static ssize_t receive(weft_stream_t *stream, void *to, size_t size)
{
    struct reader *in = &stream->in;
    if (in->peeked && !stream_drop_peeked(stream))
        return -1;
    if (in->brief && !stream->wire.tcp && stream->streak >= UNWATCHED_STREAK) {
        ssize_t seen = recv(stream->wire.fd, to, least(size, BRIEF_SIZE), MSG_PEEK);
        if (seen < BRIEF_SIZE) {
            in->peeked = seen > 0 ? (size_t)seen : 0;
            return seen;
        }
    }
    ssize_t got = recv(stream->wire.fd, to, size, 0);
    if (got > 0)
        in->brief = got < BRIEF_SIZE;
    return got;
}

/* Reads from the socket. Returns 0 if nothing has come, or if the stream has now ended. */
static size_t take(weft_stream_t *stream, void *to, size_t size)
{
    ssize_t got = receive(stream, to, size);
    if (got > 0) {
        stream->wire.heard = true;
        stream_heat(stream);
        return (size_t)got;
    }
    int fault = got < 0 ? errno : 0;
    if (stream->fault)
        end(stream, stream->fault);
    else if (fault != EAGAIN && fault != EINTR)
        end(stream, fault);
    return 0;
}

static void stash(weft_stream_t *stream, const uint8_t *bytes, size_t size, size_t room)
{
    assert(!stream->in.stash.bytes && size <= room);
    stream->in.stash = (struct buffer){malloc(room), room, size};
    if (stream->in.stash.bytes)
        memcpy(stream->in.stash.bytes, bytes, size);
    else
        end(stream, ENOMEM);
}

static uint8_t *ask_place(weft_stream_t *stream)
{
    const weft_mesh_options_t *options = &stream->mesh->options;
    const struct reader *in = &stream->in;
    return options->place(options->self, stream, le64toh(in->start.prefix.header), in->start.head,
                          le64toh(in->start.prefix.size));
}

/*
 * Keeps the beginning of an unfinished frame. If that includes the size, the caller has checked it.
 */
static void keep(weft_stream_t *stream, const uint8_t *bytes, size_t have)
{
    struct reader *in = &stream->in;
    memcpy(&in->start, bytes, least(have, START_SIZE));
    if (have < START_SIZE) {
        in->taken = have;
        return;
    }
    size_t size = le64toh(in->start.prefix.size);
    uint8_t *place = stream->mesh->options.place ? ask_place(stream) : NULL;
    if (!place) {
        stash(stream, bytes, have, wire_size(size));
        return;
    }
    memcpy(place, bytes + START_SIZE, least(have - START_SIZE, size - WEFT_FRAME_HEAD));
    in->taken = have;
    in->stored = true;
}

static void deliver(weft_stream_t *stream, uint8_t *bytes, size_t have)
{
    const weft_mesh_t *mesh = stream->mesh;
    while (have >= sizeof(struct prefix) && !stream->held) {
        struct prefix prefix;
        memcpy(&prefix, bytes, sizeof prefix);
        if (le64toh(prefix.size) > mesh->options.max_frame) {
            end(stream, EMSGSIZE);
            return;
        }
        size_t size = le64toh(prefix.size);
        if (wire_size(size) > have)
            break;
        if (mesh->options.receive)
            mesh->options.receive(mesh->options.self, stream, le64toh(prefix.header),
                                  bytes + sizeof prefix, size);
        if (!mesh->reading)
            return;
        bytes += wire_size(size);
        have -= wire_size(size);
    }
    if (have && stream->held)
        stash(stream, bytes, have, have);
    else if (have)
        keep(stream, bytes, have);
}

static bool read_stashed(weft_stream_t *stream)
{
    struct buffer *buffer = &stream->in.stash;
    if (buffer->done < buffer->size) {
        size_t got = take(stream, buffer->bytes + buffer->done, buffer->size - buffer->done);
        if (!got)
            return false;
        buffer->done += got;
    }
    if (buffer->done == buffer->size) {
        struct buffer full = *buffer;
        *buffer = (struct buffer){0};
        deliver(stream, full.bytes, full.size);
        free(full.bytes);
    }
    return true;
}

static bool read_fresh(weft_stream_t *stream)
{
    const weft_mesh_t *mesh = stream->mesh;
    struct reader *in = &stream->in;
    uint8_t *scratch = mesh->scratch;
    size_t had = in->taken;
    size_t got = take(stream, scratch + had, in->bulk ? PEEK_SIZE : SCRATCH_SIZE - had);
    if (!got)
        return false;
    memcpy(scratch, &in->start, had);
    in->taken = 0;
    in->bulk = false;
    deliver(stream, scratch, had + got);
    /* The rest of a partial frame has usually arrived. Reading it now frees the stash at once. */
    if (mesh->reading && in->stash.bytes && !stream->held)
        read_stashed(stream);
    return true;
}

static bool read_placed(weft_stream_t *stream)
{
    const weft_mesh_t *mesh = stream->mesh;
    struct reader *in = &stream->in;
    size_t size = le64toh(in->start.prefix.size);
    size_t data_end = sizeof(struct prefix) + size;
    uint8_t *place = NULL;
    if (in->taken < data_end && in->stored) {
        place = ask_place(stream);
        in->stored = place;
    }
    size_t got =
        place ? take(stream, place + (in->taken - START_SIZE), data_end - in->taken)
              : take(stream, mesh->scratch, least(wire_size(size) - in->taken, SCRATCH_SIZE));
    if (!got)
        return false;
    in->taken += got;
    if (in->taken == wire_size(size)) {
        in->taken = 0;
        in->bulk = true;
        /* A copy, as the callback may free the stream. */
        uint64_t head[WEFT_FRAME_HEAD / sizeof(uint64_t)];
        memcpy(head, in->start.head, sizeof head);
        mesh->options.placed(mesh->options.self, stream, le64toh(in->start.prefix.header), head,
                             size, in->stored);
    }
    return true;
}

bool stream_read(weft_stream_t *stream)
{
    /* If a read is in progress, a callback has abandoned the turn (see weft_exit). Bytes that were
     * read are lost with it, so this stream can deliver nothing more. */
    if (stream->in.busy)
        weft_stream_hold(stream, true);
    if (stream->held)
        return false;
    stream->in.busy = true;
    weft_mesh_t *mesh = stream->mesh;
    mesh->reading = stream;
    bool worked;
    if (stream->in.stash.bytes)
        worked = read_stashed(stream);
    else if (stream->in.taken >= START_SIZE)
        worked = read_placed(stream);
    else
        worked = read_fresh(stream);
    if (mesh->reading)
        stream->in.busy = false;
    return worked || !mesh->reading;
}
