/* Starting the ranks. */
#ifndef TOOLS_RUN_SPAWN_H
#define TOOLS_RUN_SPAWN_H

#include "tools/run/plan.h"

#include <signal.h>

/* A rank as its parent holds it. */
struct child {
    pid_t pid;
    int pmi_fd;
    int output_fds[2]; /* its standard output and error */
};

/*
 * Starts every rank with the signal mask `mask`, and returns 0 once all have executed the program.
 * Otherwise it says why and returns the tool's exit status; the caller kills those that started.
 * The caller has one thread, whose end kills the ranks.
 */
int spawn_ranks(const struct plan *plan, const sigset_t *mask, struct child *children);

#endif
