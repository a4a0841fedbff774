/* Meshes for tests, several to a process, which check every frame against a known pattern. */
#ifndef TEST_STREAM_NODE_H
#define TEST_STREAM_NODE_H

#include "test/support/support.h"

#include <weft/component/job.h>
#include <weft/component/stream.h>

#include <sys/types.h>

#define NODE_MAX_FRAME ((size_t)600 * 1000)
#define LEAST_TIMEOUT_MS 3000
#define GIVEN_NAME 77 /* to a nameless peer */

enum kind {
    UNIX,
    TCP,
    KINDS
};

struct node {
    /* Set before node_start. */
    uint64_t name;
    const char *purpose;
    uint8_t key; /* every byte of it */
    bool places;
    /* Set at any time. */
    bool holds;    /* after each frame */
    bool destroys; /* the stream, at its first frame */
    bool revokes;  /* a place, after giving it once */

    weft_mesh_t *mesh;
    unsigned readies, frames, placed, discarded, ends;
    unsigned frames_at_end;
    weft_status_t end_status;
    char reason[4096];
    uint8_t *room;
};

/* The first start in a process makes its context, and the last stop finalizes it. */
void node_start(struct node *node, enum kind kind);
void node_stop(struct node *node);

const char *node_addresses(const struct node *node);
weft_stream_t *node_dial(struct node *node, uint64_t name, const char *addresses);

/* Frame `index` of a stream. They must be sent in order from 0, by one peer. */
weft_status_t try_frame(weft_stream_t *stream, unsigned index, size_t size);
void send_frame(weft_stream_t *stream, unsigned index, size_t size);

/* Makes progress: once, for about a millisecond, or for a set time. */
void one_turn(void);
void turn(void);
void turn_for(int ms);

/* Makes progress once, and leaves a busy stream busy. */
void busy_turn(void);

#define UNTIL(condition)                                                                           \
    while (!(condition))                                                                           \
    turn()

/* Starts a node in a child, which runs `body` and is then killed. Call before any node_start. */
struct child {
    pid_t pid;
    char addresses[256];
};
struct child fork_node(struct node node, enum kind kind, void (*body)(struct node *node));
void kill_child(const struct child *child);

size_t count_descriptors(void);

#endif
