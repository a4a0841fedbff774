/*
 * What the files of the stream layer share. mesh.c looks up streams and checks them for silence.
 * listen.c and dial.c are the two sides of a handshake, and hand an authenticated socket to
 * stream.c. read.c and write.c move frames.
 */
#ifndef UTIL_STREAM_PRIVATE_H
#define UTIL_STREAM_PRIVATE_H

#include "util/loop/private.h"
#include "util/stream/address.h"
#include "util/stream/wire.h"
#include "util/table.h"

#include <weft/component/descriptor.h>

/* A frame is this prefix in little-endian order, its bytes, and zeros up to a multiple of 8. */
struct prefix {
    uint64_t header;
    uint64_t size;
};

static inline size_t padding(size_t size)
{
    return -size % 8;
}

/* Bytes from malloc, of which `done` have been read into it, or written from it. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t done;
};

/* What a stream keeps between reads. At most one of `stash` and `taken` is in use. */
struct reader {
    struct buffer stash; /* one unfinished frame, or all that was read when a hold began */
    struct {
        struct prefix prefix;
        uint8_t head[WEFT_FRAME_HEAD];
    } start; /* the first bytes of an unfinished frame */
    /* Bytes read of that frame; once they fill `start`, the rest goes to the owner's `place`. */
    size_t taken;
    bool stored;   /* no part of that frame has been discarded */
    bool busy;     /* stream_read is running */
    bool bulk;     /* the last frame was placed, so the next probably will be */
    bool brief;    /* the last read was small, so the next probably will be */
    size_t peeked; /* bytes that have been read, and are still in the socket */
};

struct weft_stream {
    weft_mesh_t *mesh;
    struct wire wire;
    weft_stream_state_t state;
    bool held;
    bool blocked; /* a send found no room, so `ready` is due when there is some */
    int fault;    /* an errno: nothing more is written, and the stream ends after its last read */
    unsigned idle_polls;
    unsigned streak;   /* polls that have read data since the stream became hot */
    struct buffer out; /* the unsent rest of a frame */
    uint64_t last_header;
    struct reader in;
    void *data;
    weft_timer_t *timer; /* starts dial attempts; once open, reads when no watch would fire */
    struct dial *dial;
    bool out_of_descriptors; /* the stream was closed because this side could make no socket */
    struct list node;
    struct table_entry name; /* its key is the peer's name */
};

#define HOT_STREAMS 2
#define SCRATCH_SIZE ((size_t)132 * 1024) /* two of the conduit's largest messages */

struct weft_mesh {
    weft_mesh_options_t options;
    uint8_t key[WEFT_KEY_SIZE];

    struct list streams;
    struct table by_name;
    size_t open_count;

    uint8_t *scratch;       /* every stream reads into this, so an idle one has no buffer */
    weft_stream_t *reading; /* the stream being read; cleared if a callback closes it */
    struct buffer spare;    /* a free output buffer, for the next stream that needs one */
    weft_stream_t *hot[HOT_STREAMS];
    unsigned polls;
    weft_poller_t *poller; /* exists while any stream is hot */

    struct acceptor *acceptor;  /* the listeners, and callers that are not yet authenticated */
    struct ifaddrs *interfaces; /* read when first needed */
    weft_timer_t *tick;
    bool ticking;
};

/* Starts the timer that checks for silence. It runs while there is a TCP socket or a handshake. */
void mesh_start_ticking(weft_mesh_t *mesh);
void mesh_forget(weft_stream_t *stream);

/* A mesh that has had no free descriptor for this long gives up on a connection. */
#define STARVED_NS ((uint64_t)NS_PER_S)

/* Each of these accepts NULL. */
bool acceptor_shed(struct acceptor *acceptor); /* drops a stranger; returns whether there was one */
bool acceptor_tick(struct acceptor *acceptor); /* returns whether another tick is needed */
bool acceptor_has_turned_away(const struct acceptor *acceptor); /* for lack of a descriptor */
void acceptor_destroy(struct acceptor *acceptor);

void dial_on_timer(struct dial *dial);
void dial_tick(struct dial *dial);
/* Whether a proof was sent, which the peer may have accepted. */
bool dial_committed(const struct dial *dial);
void dial_destroy(struct dial *dial);

/* These two run callbacks, which may destroy the stream. stream_open takes over the wire. */
void stream_open(weft_stream_t *stream, struct wire *wire);
void stream_end(weft_stream_t *stream, weft_status_t status, const char *reason);

void stream_on_timer(void *user);
void stream_break(weft_stream_t *stream, int fault);
void stream_rewatch(weft_stream_t *stream);

/*
 * Reads once and delivers whole frames. Returns whether it read anything. Callbacks may destroy the
 * stream.
 */
bool stream_read(weft_stream_t *stream);

/* Takes the peeked bytes out of the socket. If some remain, returns false with errno set. */
bool stream_drop_peeked(weft_stream_t *stream);

/* Writes what is buffered. Returns whether nothing is left. */
bool stream_flush(weft_stream_t *stream);

/* A hot stream is read on every turn of the loop. */
void stream_heat(weft_stream_t *stream);
void stream_cool(weft_stream_t *stream);

/*
 * After this many polls that read data, a hot stream loses its watch and is only polled. Waking an
 * epoll set would add 5% to its latency.
 */
#define UNWATCHED_STREAK 32

#endif
