/*
 * Naming the call that a thread is in, for a layer such as OpenSHMEM. weft-info --where and traces
 * then show the call that the program made, in place of the Weft call that serves it.
 *
 * A name belongs to the calling thread, and to no context. If named calls nest, the outermost name
 * is shown. Naming a call costs a few instructions, so a layer may name only the paths that wait.
 */
#ifndef WEFT_CALL_H
#define WEFT_CALL_H

#include <weft/status.h>

WEFT_BEGIN_DECLS

/*
 * Says that this thread is in the call `name`, until it passes the result to weft_call_leave. The
 * name is not copied, and must last until then. Only its first 47 bytes are shown.
 */
WEFT_API const char *weft_call_enter(const char *name);
WEFT_API void weft_call_leave(const char *outer);

WEFT_END_DECLS

#endif
