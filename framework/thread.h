/* The thread that WEFT_PROGRESS_THREAD asks for. */
#ifndef FRAMEWORK_THREAD_H
#define FRAMEWORK_THREAD_H

#include "framework/context.h"

/* The thread blocks every signal, so that the program's handlers run on its own threads. */
weft_status_t thread_start(weft_t *w);

/* Call it without the lock. Does nothing if there is no thread. */
void thread_stop(weft_t *w);

#endif
