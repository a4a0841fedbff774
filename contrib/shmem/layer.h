/*
 * What the files of the OpenSHMEM layer share.
 *
 * A PE is a Weft rank. Symmetric memory is a few areas, each a region of one endpoint, and a
 * context is a lane of that endpoint. Where a PE's area is mapped here, transfers are loads and
 * stores that never enter Weft. A team is a Weft team, which only runs collectives.
 *
 * A function that takes `call` ends the job if its arguments are wrong, and names that call.
 */
#ifndef CONTRIB_SHMEM_LAYER_H
#define CONTRIB_SHMEM_LAYER_H

#include "contrib/shmem/include/pshmem.h"

#include <weft/weft.h>

#include <glob.h>
#include <limits.h>
#include <stdatomic.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The library defines each routine as pNAME. This adds NAME, which a profiler may replace. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared
#define EXPORT(name) extern __typeof__(p##name) name __attribute__((weak, alias("p" #name)))

/* In a routine, the name by which the program has called it. */
#define THIS_CALL (&__func__[1])

/* Symmetric memory that is contiguous on every PE. */
struct area {
    char *start;
    size_t size;
    char **mapped; /* for each PE, where its `start` is in this process, or NULL */
    size_t offset; /* of its region */
    bool constant;
};

struct weft_shmem_team {
    weft_ep_t *ep;  /* see team_endpoint */
    const int *pes; /* each member's number in the world */
    int size;
    int me;
    int num_contexts;
    struct weft_shmem_team *next;
};

struct weft_shmem_ctx {
    weft_ep_t *lane;
    struct weft_shmem_team *team;
    atomic_bool batching;
    atomic_bool two_ways; /* it has sent a write to a PE that it can also store to */
    struct weft_shmem_ctx *next;
    struct weft_shmem_ctx **link; /* what points to it in the list of all */
};

#define SLOTS (sizeof(uintptr_t) * CHAR_BIT)

/* All zeros unless the library is initialized. */
struct job {
    char *heap; /* the start of the heap's reserved addresses */
    int size;
    int me;
    atomic_bool direct; /* every PE maps all areas of all others, so there is no progress thread */
    int thread_level;
    weft_t *w;
    weft_ep_t *memory; /* has the regions */
    struct weft_shmem_team world;
    struct weft_shmem_team shared;
    struct weft_shmem_ctx context; /* the default one */
    /* For each value of slot_of, the one writable area that the fast paths look for there. */
    struct area slots[SLOTS];
};

extern struct job job;

/* report.c */

/* Prints the PE, the call and the cause, and ends the job. */
_Noreturn void fail(const char *call, const char *format, ...) WEFT_PRINTF(2);
_Noreturn void fail_outside_job(const char *call);
_Noreturn void fail_in_weft(const char *call, weft_status_t status);
void report(const char *call, const char *format, ...) WEFT_PRINTF(2);
void report_loss(weft_t *w, int rank, const char *reason, void *user);

/* From calloc. Ends the job if there is no memory. */
void *allocate(const char *call, size_t count, size_t size) __attribute__((returns_nonnull));

/* The bytes in `count` elements. */
size_t bytes_in(const char *call, size_t count, size_t width);

static inline void require_job(const char *call)
{
    if (UNLIKELY(!job.size))
        fail_outside_job(call);
}

static inline void must(const char *call, weft_status_t status)
{
    if (UNLIKELY(status))
        fail_in_weft(call, status);
}

/* Until the end of the block, Weft's tools and the report of a loss name this call. */
#define MAY_WAIT(call)                                                                             \
    const char *const outer_call __attribute__((cleanup(end_call), unused)) = begin_call(call)
const char *begin_call(const char *call);
void end_call(const char *const *outer);

/* job.c */

enum stage {
    STAGE_BEFORE,
    STAGE_RUNNING,
    STAGE_FINALIZED,
    STAGE_EXITING, /* finalized by the exit handler; the program's destructors may still call */
    STAGE_ENDING   /* some PE has ended the job, and one thread runs the program's exit handlers */
};

extern _Atomic enum stage stage;

/* Ends every PE, with its output flushed. Outside a job, or in a forked child, it ends only this.
 */
_Noreturn void end_job(int status);

/* sentry.c */

/* Collective. Starts the thread that hears of end_job, unless a progress thread will. */
void sentry_open(const char *call);
void sentry_alert_others(void);
void sentry_close(void);

/* threads.c */

bool process_has_threads(void);

/* Put these around code that may start threads for the library. The second frees the list. */
void threads_list(glob_t *status_files);
void threads_claim_since(glob_t *before);

/* on_exit.c */

/* The C library's own on_exit, whose handlers ending_run_handlers does not run. */
typedef void exit_handler_fn(int status, void *user);
int libc_on_exit(exit_handler_fn *fn, void *user);

/* ending.c */

extern int ending_status; /* set before the stage becomes STAGE_ENDING */

/* For weft_on_exit. The other three do nothing until it has begun. */
void ending_run_handlers(weft_t *w, int code, void *user);

/* Never returns in any thread but the one that runs the handlers. */
void ending_stop_bystander(void);

/* In that thread, these go on with the next handler. The second says so. */
void ending_skip_handler(void);
void ending_refuse(const char *call);

/* Whether the caller is an exit handler, whose calls that free or synchronize have nothing to do.
 */
static inline bool is_exiting(void)
{
    if (LIKELY(stage < STAGE_EXITING))
        return false;
    ending_stop_bystander();
    return true;
}

/* environment.c */

struct environment {
    bool version;
    bool info;
    bool debug;
    size_t heap_size;
    unsigned workers;
};

extern struct environment environment;

void environment_read(const char *call);
void environment_print(void);

/* area.c */

/* Starts the progress thread. It serves peers while this PE computes, and sends what is waiting. */
void start_serving(const char *call);

/* The heap's regions start at powers of two from its base, so no two of them share a slot. */
static inline unsigned slot_of(const void *address)
{
    return (unsigned)__builtin_clzl(((uintptr_t)address - (uintptr_t)job.heap) | 1) ^ (SLOTS - 1);
}

/*
 * Where a PE's bytes are mapped. NULL leaves the call to a slow path, which knows the other areas
 * and says what is wrong.
 */
static inline void *reach(shmem_ctx_t ctx, const void *address, size_t size, int pe)
{
    if (UNLIKELY((unsigned)pe >= (unsigned)job.size))
        return NULL;
    if (UNLIKELY(ctx != SHMEM_CTX_DEFAULT)) {
        if (!ctx || pe >= ctx->team->size)
            return NULL;
        pe = ctx->team->pes[pe];
    }
    const struct area *area = &job.slots[slot_of(address)];
    size_t at = (uintptr_t)address - (uintptr_t)area->start;
    if (UNLIKELY(at >= area->size || size > area->size - at || !area->mapped[pe]))
        return NULL;
    return area->mapped[pe] + at;
}

enum use {
    USE_READ,
    USE_WRITE
};

/* Some bytes of one PE's. */
struct place {
    struct weft_shmem_ctx *context;
    int rank;
    size_t offset;
    char *mapped; /* or NULL */
};

/* `pe` is a member of the context's team. With a size of 0, any address gives an empty place. */
struct place locate(const char *call, shmem_ctx_t ctx, const void *address, size_t size, int pe,
                    enum use use);
void require_symmetric(const char *call, const void *address, size_t size, enum use use);
void require_aligned(const char *call, const void *address, size_t width);

/*
 * Collective. Makes the region an area that starts at `start`, and starts the progress thread if
 * some PE cannot map another's. Gives NULL on every PE if one has no memory for it.
 */
const struct area *area_add(const char *call, const weft_region_t *region, void *start,
                            bool constant);

/* Local. Adds memory that has the same contents on every PE for good. */
void area_add_common(const char *call, void *start, size_t size);

/* Has the fast paths look for the area in these slots. */
void area_favour(const struct area *area, unsigned first, unsigned last);

void areas_close(void);

/* statics.c */

/* Collective. Returns the largest writable area, or NULL. */
const struct area *statics_open(const char *call, bool may_move);

/* heap.c */

/* Collective. Returns the first slot that is past the heap's addresses. */
unsigned heap_open(const char *call);
void heap_close(void);

/* team.c */

void teams_open(const char *call);
void teams_find_shared(const char *call);
void teams_close(void);
struct weft_shmem_team *team_of(const char *call, shmem_team_t team);
shmem_team_t team_handle(struct weft_shmem_team *team);

/* Collective on the team. */
weft_ep_t *team_endpoint(const char *call, struct weft_shmem_team *team);

/* Collective. Replaces each word with the greatest that a member has given. */
void agree_on_max(const char *call, weft_ep_t *ep, uint64_t *words, size_t count);

/* set.c */

/* Collective on an active set. Give the team back with set_end. */
struct weft_shmem_team *set_begin(const char *call, int start, int log_stride, int size,
                                  const long *sync);
void set_end(const char *call, struct weft_shmem_team *team);
void sets_close(void);

/* context.c */

struct weft_shmem_ctx *context_of(const char *call, shmem_ctx_t ctx);
int context_rank(const char *call, const struct weft_shmem_ctx *context, int pe);
void context_quiet(const char *call, struct weft_shmem_ctx *context);

/* Destroys the contexts of a team, or with NULL all that the program has made. */
void contexts_destroy(const char *call, const struct weft_shmem_team *team);

/*
 * Brackets a transfer that Weft completes at the next quiet. The first gives its flags, and the
 * second takes its result.
 */
unsigned post_begin(const struct place *place);
void post_end(const char *call, weft_status_t status);

/* Sends what this thread's last transfers have left waiting for more. */
void post_release(const char *call);

/* wait.c */

/* A poll has found nothing. Now and then this serves peers, and lets another process run. */
void idle(const char *call);

void wait_for(const char *call, weft_test_fn *test, void *user);

#endif
