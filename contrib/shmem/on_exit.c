/*
 * Wraps glibc's on_exit, so that its handlers also run when some PE ends the job.
 *
 * ending.c runs handlers by __cxa_finalize, which passes over those of on_exit. So each is also
 * registered with __cxa_atexit, at the same place in the order.
 */
#include "contrib/shmem/layer.h"

#include <dlfcn.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
int __cxa_atexit(void (*fn)(void *user), void *user, void *library);

struct handler {
    _Atomic(exit_handler_fn *) fn; /* NULL once it has begun */
    void *user;
};

int libc_on_exit(exit_handler_fn *fn, void *user)
{
    /* If the C library is not after this one in the search order, it is before. */
    __typeof__(on_exit) *add;
    *(void **)&add = dlsym(RTLD_NEXT, "on_exit");
    if (!add)
        *(void **)&add = dlsym(RTLD_DEFAULT, "on_exit");
    return add(fn, user);
}

static void run_once(int status, struct handler *handler)
{
    exit_handler_fn *fn = atomic_exchange(&handler->fn, NULL);
    if (fn)
        fn(status, handler->user);
}

static void run_if_ending(void *handler)
{
    if (stage == STAGE_ENDING)
        run_once(ending_status, handler);
}

/* This comes after run_if_ending. While the job is ending, another thread may still be in that. */
static void run_in_exit(int status, void *handler)
{
    run_once(status, handler);
    if (stage != STAGE_ENDING)
        free(handler);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int on_exit(exit_handler_fn *fn, void *user)
{
    struct handler *handler = malloc(sizeof *handler);
    if (!handler)
        return -1;
    *handler = (struct handler){fn, user};
    if (libc_on_exit(run_in_exit, handler) != 0) {
        free(handler);
        return -1;
    }
    /* If memory is short here, the handler still runs in an ordinary exit. */
    __cxa_atexit(run_if_ending, handler, NULL);
    return 0;
}
