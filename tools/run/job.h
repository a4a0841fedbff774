/* The supervisor: it starts the ranks, serves them, and decides when and how the job ends. */
#ifndef TOOLS_RUN_JOB_H
#define TOOLS_RUN_JOB_H

#include "tools/run/guard.h"
#include "tools/run/plan.h"

/* Returns the tool's exit status, when no descendant is left. */
int job_run(const struct plan *plan, const struct guard *guard);

#endif
