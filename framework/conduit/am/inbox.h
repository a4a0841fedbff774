/* An inbox holds what has arrived on a channel and cannot be handled yet. Most channels have none.
 */
#ifndef FRAMEWORK_CONDUIT_AM_INBOX_H
#define FRAMEWORK_CONDUIT_AM_INBOX_H

#include "framework/conduit/endpoint/channel.h"

/* A message that is arriving in parts. */
struct assembly {
    uint8_t *bytes; /* NULL if there was no memory, in which case the parts are only counted */
    uint64_t total;
    uint64_t filled;
};

/* The start of each block that an inbox's lists hold. The inbox frees what is left in them. */
struct inbox_item {
    struct list node;
};

struct inbox {
    struct channel *channel;
    struct assembly assemblies[2]; /* by class: a request and a reply */

    /* See hold.h. */
    struct list held[WEFT_FRAME_CLASSES];
    struct list resume_node;

    /* See split.h. */
    uint64_t longs_stored;     /* split Longs whose data has arrived */
    uint64_t longs_run;        /* split Longs whose header has been handled */
    uint64_t longs_void;       /* the segment was replaced after Longs before this one had begun */
    bool long_begun;           /* part of the next Long's data has arrived */
    struct list long_failures; /* oldest first */
};

/* Finds or makes the channel's inbox. If memory runs out, it drops the peer and returns NULL. */
struct inbox *inbox_get(struct channel *channel);

/* Frees the channel's inbox, if it has one, with all that it holds. */
void inbox_discard(struct channel *channel);

/* Has the next turn of the loop check whether the channel's held frames can run. */
void inbox_resume(struct channel *channel);

#endif
