/* A task is one call of the program's in its team's queue. It runs the call's plans in turn. */
#ifndef FRAMEWORK_COLL_TASK_H
#define FRAMEWORK_COLL_TASK_H

#include "framework/coll/crew.h"

#define TASK_SMALL_SCRATCH 256

/* A blocking call polls a board this often, for a microsecond or two, before it turns the loop. */
#define TASK_SPINS 4096

struct task {
    /* The caller sets the run's reduction, its head from `size` on, and the call. */
    struct run run;
    struct call call;

    enum {
        TASK_PREPARING, /* the crew may have plans to run first */
        TASK_RUNNING,
        TASK_LAST_PIECE,
        TASK_DONE
    } phase;
    bool on_heap;
    bool may_spin;
    bool has_waited;
    bool stray;                /* a board holds a note of another call */
    size_t next;               /* the offset of the next piece */
    uint64_t starved_since_ns; /* 0 unless it lacks memory */
    uint8_t *scratch;
    size_t scratch_size;
    _Alignas(max_align_t) uint8_t small_scratch[TASK_SMALL_SCRATCH];
};

/*
 * Starts the task, which is on the caller's stack, and ends the call as `handle` asks. The caller
 * holds the lock. If the call's source overlaps its destination out of place, `displaced` says how
 * many of its bytes to move to `place` first.
 */
weft_status_t task_start(weft_ep_t *ep, struct task *task, uint8_t *place, size_t displaced,
                         weft_op_t **handle);

/* Starts a blocking task whose only plan has run up to `step`, with the run's buffers. */
weft_status_t task_take_over(weft_ep_t *ep, struct task *task, const struct coll_step *step,
                             const struct coll_step *end);

#endif
