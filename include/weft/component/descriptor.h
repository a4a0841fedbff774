/*
 * Opening descriptors without getting in the program's way.
 *
 * A program may have closed its standard input, output or error, and may need descriptors below
 * 1024 for select(). So a component makes each of its own with WEFT_NEW_FD:
 *
 *     int fd = WEFT_NEW_FD(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
 *
 * The result is never 0, 1 or 2. Once the lowest quarter of the numbers that the program can select
 * on is taken, it lies above those numbers. It fails with EMFILE only at the hard limit on open
 * files, and the soft limit is the same afterwards.
 */
#ifndef WEFT_COMPONENT_DESCRIPTOR_H
#define WEFT_COMPONENT_DESCRIPTOR_H

#include <weft/status.h>

WEFT_BEGIN_DECLS

/* `call` returns a close-on-exec descriptor, or -1 with errno set. So does this macro. */
#define WEFT_NEW_FD(call) (weft_fd_guard_begin(), weft_fd_guard_end(call))

/*
 * The two halves of WEFT_NEW_FD, for a call that opens descriptors and does not return them, as
 * another library's may. Between them, nothing that the process opens is numbered 0, 1 or 2, and a
 * soft limit that is nearly reached is raised. Weft has begun a guard around a component's `open`.
 *
 * `fd` is a new descriptor, or -1. The result is its number from now on. Guards may nest, any
 * thread may use them, and they keep errno. One costs two system calls.
 */
WEFT_API void weft_fd_guard_begin(void);
WEFT_API int weft_fd_guard_end(int fd);

/*
 * Runs `step`, in which another library opens sockets, devices or non-blocking pipes, and sets
 * close-on-exec on those. Returns the step's status. It looks at every descriptor twice, so keep it
 * off frequent paths.
 */
WEFT_API weft_status_t weft_fd_close_on_exec(weft_status_t (*step)(void *user), void *user);

WEFT_END_DECLS

#endif
