/*
 * Nothing of a job outlives weft-run. No process can clean up after its own SIGKILL, so there are
 * two: the guard, which the user started and which only passes signals on, and its child the
 * supervisor, which runs the job. Both adopt orphans, and each kills them all if the other dies.
 */
#ifndef TOOLS_RUN_GUARD_H
#define TOOLS_RUN_GUARD_H

#include <signal.h>
#include <stdbool.h>

/* What the supervisor receives when the guard dies. */
#define SIGNAL_GUARD_DIED SIGRTMIN

struct guard {
    sigset_t awaited;  /* blocked: those to forward, SIGCHLD and SIGNAL_GUARD_DIED */
    sigset_t original; /* the mask to give the ranks */
};

/*
 * Returns in the supervisor; the guard exits as that does. A forwarded signal carries the value 1
 * if the terminal sent it, so that the ranks have it already.
 */
void guard_start(struct guard *guard);

/* Kills and reaps every descendant of this process that it is allowed to. */
void guard_kill_descendants(void);

#endif
