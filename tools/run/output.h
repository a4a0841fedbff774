/*
 * Forwards the ranks' output in whole lines. It has a thread of its own, so that a slow reader
 * holds up only the ranks that write, and never the care of the job.
 */
#ifndef TOOLS_RUN_OUTPUT_H
#define TOOLS_RUN_OUTPUT_H

#include "tools/run/spawn.h"

#include <weft/status.h>

struct output;

/* Takes over the children's output descriptors. NULL, with errno, on failure. */
struct output *output_start(const struct plan *plan, const struct child *children);

/* Adds a line of the tool's own to standard error, after what the ranks wrote. Never waits. */
void output_note(struct output *output, const char *format, ...) WEFT_PRINTF(2);

/* Says that the ranks are gone, so that what they left is the last. */
void output_finish(struct output *output);

/* Turns readable when everything has been written. */
int output_done_fd(const struct output *output);

/* Once done: frees it, and returns whether nothing was lost. */
bool output_destroy(struct output *output);

#endif
