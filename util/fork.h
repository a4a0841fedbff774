/*
 * A forked child that kept a job's sockets open would hide its parent's death from the peers, so
 * the child closes the descriptors that are listed here, as an exec would.
 */
#ifndef UTIL_FORK_H
#define UTIL_FORK_H

#include "util/list.h"

struct fork_entry {
    struct list node;
    int fd;
};

/* Any thread may call these. An entry is removed before its descriptor is closed. */
void fork_add(struct fork_entry *entry, int fd);
void fork_remove(struct fork_entry *entry);

#endif
