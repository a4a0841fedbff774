/* Contexts: making them, batching their transfers, and ordering and completing those. */
#include "contrib/shmem/layer.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/*
 * A transfer that follows the last within the gap is part of a burst. The first few of a burst go
 * at once, as they may be some data and its flag. The rest wait for more, until a frame is full,
 * the thread waits for something, or the progress thread sends them.
 */
#define BURST_GAP_NS 2000
#define SENT_AT_ONCE 3

static _Thread_local struct {
    uint64_t last_ns;
    unsigned length;
    bool holding;
    bool is_open;  /* neither a wait nor a quiet has followed its last transfer */
    bool answered; /* a wait followed the burst before, so this one is likely to need no receipt */
} burst;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct weft_shmem_ctx *made; /* by the program */

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

unsigned post_begin(const struct place *place)
{
    uint64_t last_ns = burst.last_ns;
    burst.last_ns = now_ns();
    if (burst.last_ns - last_ns > BURST_GAP_NS)
        burst.length = 0;
    burst.holding = burst.length == SENT_AT_ONCE || place->context->batching;
    burst.length += burst.length < SENT_AT_ONCE;
    burst.is_open = true;
    return WEFT_IMPLICIT | (burst.holding ? WEFT_MORE : burst.answered ? WEFT_LAZY : 0);
}

/* The time of a send is no gap. */
void post_end(const char *call, weft_status_t status)
{
    must(call, status);
    if (!burst.holding)
        burst.last_ns = now_ns();
}

static void end_burst(bool by_wait)
{
    if (burst.is_open)
        burst.answered = by_wait;
    burst.is_open = burst.holding = false;
    burst.length = 0;
}

void post_release(const char *call)
{
    if (job.direct)
        return;
    if (burst.holding)
        must(call, weft_progress(job.w));
    end_burst(true);
}

struct weft_shmem_ctx *context_of(const char *call, shmem_ctx_t ctx)
{
    require_job(call);
    if (ctx == SHMEM_CTX_INVALID)
        fail(call, "the context is SHMEM_CTX_INVALID");
    return ctx == SHMEM_CTX_DEFAULT ? &job.context : ctx;
}

int context_rank(const char *call, const struct weft_shmem_ctx *context, int pe)
{
    const struct weft_shmem_team *team = context->team;
    if (pe < 0 || pe >= team->size)
        fail(call, "PE %d is out of range: the %s has PEs 0 to %d", pe,
             team == &job.world ? "job" : "context's team", team->size - 1);
    return team->pes[pe];
}

void context_quiet(const char *call, struct weft_shmem_ctx *context)
{
    if (job.direct)
        return;
    MAY_WAIT(call);
    must(call, weft_flush(context->lane));
    end_burst(false);
}

static int create(const char *call, shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    *ctx = SHMEM_CTX_INVALID;
    if (team == SHMEM_TEAM_INVALID)
        return -1;
    struct weft_shmem_team *members = team_of(call, team);
    unsigned flags = options & (SHMEM_CTX_PRIVATE | SHMEM_CTX_SERIALIZED) ? WEFT_PRIVATE : 0;
    struct weft_shmem_ctx *context = calloc(1, sizeof *context);
    if (!context || weft_ep_lane(job.memory, flags, &context->lane) != WEFT_OK) {
        free(context);
        return -1;
    }
    context->team = members;
    pthread_mutex_lock(&mutex);
    context->link = &made;
    context->next = made;
    if (made)
        made->link = &context->next;
    *ctx = made = context;
    pthread_mutex_unlock(&mutex);
    return 0;
}

int pshmem_ctx_create(long options, shmem_ctx_t *ctx)
{
    return create(THIS_CALL, SHMEM_TEAM_WORLD, options, ctx);
}
EXPORT(shmem_ctx_create);

int pshmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    return create(THIS_CALL, team, options, ctx);
}
EXPORT(shmem_team_create_ctx);

static void unlist(struct weft_shmem_ctx *context)
{
    *context->link = context->next;
    if (context->next)
        context->next->link = context->link;
}

static void destroy(const char *call, struct weft_shmem_ctx *context)
{
    context_quiet(call, context);
    must(call, weft_ep_destroy(context->lane));
    free(context);
}

void contexts_destroy(const char *call, const struct weft_shmem_team *team)
{
    pthread_mutex_lock(&mutex);
    for (struct weft_shmem_ctx *context = made, *next; context; context = next) {
        next = context->next;
        if (!team || context->team == team) {
            unlist(context);
            destroy(call, context);
        }
    }
    pthread_mutex_unlock(&mutex);
}

/* Whether the call has nothing to do. At exit, all is complete or given up. */
static bool is_idle(shmem_ctx_t ctx)
{
    return ctx == SHMEM_CTX_INVALID || is_exiting();
}

void pshmem_ctx_destroy(shmem_ctx_t ctx)
{
    if (is_idle(ctx))
        return;
    if (context_of(THIS_CALL, ctx) == &job.context)
        fail(THIS_CALL, "the default context cannot be destroyed");
    pthread_mutex_lock(&mutex);
    unlist(ctx);
    pthread_mutex_unlock(&mutex);
    destroy(THIS_CALL, ctx);
}
EXPORT(shmem_ctx_destroy);

int pshmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t *team)
{
    *team = ctx ? team_handle(context_of(THIS_CALL, ctx)->team) : SHMEM_TEAM_INVALID;
    return ctx ? 0 : -1;
}
EXPORT(shmem_ctx_get_team);

void pshmem_ctx_session_start(shmem_ctx_t ctx, long options,
                              const shmem_ctx_session_config_t *config, long config_mask)
{
    (void)config, (void)config_mask;
    if (!is_idle(ctx))
        context_of(THIS_CALL, ctx)->batching |= (options & SHMEM_CTX_SESSION_BATCH) != 0;
}
EXPORT(shmem_ctx_session_start);

void pshmem_ctx_session_stop(shmem_ctx_t ctx)
{
    if (is_idle(ctx))
        return;
    context_of(THIS_CALL, ctx)->batching = false;
    post_release(THIS_CALL);
}
EXPORT(shmem_ctx_session_stop);

/* Weft knows nothing of this layer's stores, so it cannot keep one from overtaking a message. */
static void fence(const char *call, shmem_ctx_t ctx)
{
    if (is_idle(ctx))
        return;
    struct weft_shmem_ctx *context = context_of(call, ctx);
    if (context->two_ways)
        context_quiet(call, context);
    else if (!job.direct)
        must(call, weft_fence(context->lane, WEFT_ALL_RANKS));
    atomic_thread_fence(memory_order_acq_rel);
}

void pshmem_fence(void)
{
    fence(THIS_CALL, SHMEM_CTX_DEFAULT);
}
EXPORT(shmem_fence);

void pshmem_ctx_fence(shmem_ctx_t ctx)
{
    fence(THIS_CALL, ctx);
}
EXPORT(shmem_ctx_fence);

static void quiet(const char *call, shmem_ctx_t ctx)
{
    if (!is_idle(ctx))
        context_quiet(call, context_of(call, ctx));
    atomic_thread_fence(memory_order_seq_cst);
}

void pshmem_quiet(void)
{
    quiet(THIS_CALL, SHMEM_CTX_DEFAULT);
}
EXPORT(shmem_quiet);

void pshmem_ctx_quiet(shmem_ctx_t ctx)
{
    quiet(THIS_CALL, ctx);
}
EXPORT(shmem_ctx_quiet);

static void quiet_some(const char *call, shmem_ctx_t ctx, const int *pes, size_t count)
{
    if (is_idle(ctx))
        return;
    const struct weft_shmem_ctx *context = context_of(call, ctx);
    MAY_WAIT(call);
    for (size_t i = 0; i < count; i++) {
        int rank = context_rank(call, context, pes[i]);
        if (!job.direct)
            must(call, weft_flush_rank(context->lane, rank));
    }
    atomic_thread_fence(memory_order_seq_cst);
}

void pshmem_pe_quiet(const int *target_pes, size_t npes)
{
    quiet_some(THIS_CALL, SHMEM_CTX_DEFAULT, target_pes, npes);
}
EXPORT(shmem_pe_quiet);

void pshmem_ctx_pe_quiet(shmem_ctx_t ctx, const int *target_pes, size_t npes)
{
    quiet_some(THIS_CALL, ctx, target_pes, npes);
}
EXPORT(shmem_ctx_pe_quiet);
