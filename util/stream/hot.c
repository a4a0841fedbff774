/*
 * Busy polling. A stream that has just been used is "hot": it is read on every turn, which is a
 * microsecond quicker than asking epoll first. That slows every other transport in the loop, so an
 * idle stream soon "cools", and is left to its watch again.
 */
#include "util/stream/private.h"

#define COOL_AFTER_POLLS 2048
#define POLLS_PER_FD_POLL 8

static bool is_hot(const weft_stream_t *stream)
{
    for (size_t i = 0; i < HOT_STREAMS; i++)
        if (stream->mesh->hot[i] == stream)
            return true;
    return false;
}

void stream_cool(weft_stream_t *stream)
{
    for (size_t i = 0; i < HOT_STREAMS; i++)
        if (stream->mesh->hot[i] == stream)
            stream->mesh->hot[i] = NULL;
    stream->streak = 0;
    if (stream->state == WEFT_STREAM_OPEN)
        stream_drop_peeked(stream); /* they would wake its watch */
    stream_rewatch(stream);
}

static bool poll_stream(weft_stream_t *stream)
{
    const weft_mesh_t *mesh = stream->mesh;
    if (!stream_read(stream))
        return false;
    if (mesh->reading && is_hot(stream) && stream->streak < UNWATCHED_STREAK &&
        ++stream->streak == UNWATCHED_STREAK)
        stream_rewatch(stream);
    return true;
}

static weft_status_t arm_hot(void *user, int *timeout_ms)
{
    (void)timeout_ms;
    const weft_mesh_t *mesh = user;
    for (size_t i = 0; i < HOT_STREAMS; i++)
        if (mesh->hot[i])
            stream_cool(mesh->hot[i]);
    return WEFT_OK;
}

/* A watch has run, so this turn has asked epoll, and has read the stream if it had anything. */
static bool was_polled(const weft_stream_t *stream)
{
    return stream->mesh->options.loop->callback_ran && stream->streak < UNWATCHED_STREAK;
}

static bool poll_hot(void *user)
{
    weft_mesh_t *mesh = user;
    bool worked = false;
    size_t count = 0;
    for (size_t i = 0; i < HOT_STREAMS; i++) {
        weft_stream_t *stream = mesh->hot[i];
        if (!stream)
            continue;
        count++;
        if (++stream->idle_polls > COOL_AFTER_POLLS)
            stream_cool(stream);
        else if (!was_polled(stream))
            worked |= poll_stream(stream);
    }
    if (count == 0) {
        weft_poller_destroy(mesh->poller);
        mesh->poller = NULL;
    } else if (mesh->open_count > count && !worked && ++mesh->polls % POLLS_PER_FD_POLL == 0) {
        loop_request_fd_poll(mesh->options.loop); /* the next frame may come on a cold stream */
    }
    return worked;
}

void stream_heat(weft_stream_t *stream)
{
    weft_mesh_t *mesh = stream->mesh;
    stream->idle_polls = 0;
    if (is_hot(stream))
        return;
    /* If there is no memory for a poller, the stream's watch still delivers its frames. */
    if (!mesh->poller &&
        weft_poller_create(mesh->options.loop, poll_hot, arm_hot, mesh, &mesh->poller))
        return;
    weft_stream_t **coldest = &mesh->hot[0];
    for (weft_stream_t **other = coldest + 1; *coldest && other < mesh->hot + HOT_STREAMS; other++)
        if (!*other || (*other)->idle_polls > (*coldest)->idle_polls)
            coldest = other;
    if (*coldest)
        stream_cool(*coldest);
    *coldest = stream;
}
