/* Telling a program what is wrong with it. */
#include "contrib/shmem/layer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_TEXT 4096
#define LOSS_PATIENCE_MS 10000

/*
 * The call in which a thread may be waiting. The progress thread names that of the first thread to
 * have made one: if all threads wrote one variable, those that send at once would slow each other.
 */
static _Thread_local const char *own_call;
static const char *_Atomic first_threads_call;

/* Outside a job, only the launcher knows the PE's number. */
static const char *launcher_rank(void)
{
    static const char *const names[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *rank = getenv(names[i]);
        if (rank)
            return rank;
    }
    return "0";
}

/* Each message is one write, so that the messages of several PEs do not mix. */
static void print(const char *call, const char *format, va_list args)
{
    char text[MAX_TEXT];
    vsnprintf(text, sizeof text, format, args);
    if (job.w)
        fprintf(stderr, "weft-shmem: PE %d: %s: %s\n", job.me, call, text);
    else
        fprintf(stderr, "weft-shmem: PE %s: %s: %s\n", launcher_rank(), call, text);
}

void report(const char *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(call, format, args);
    va_end(args);
}

void fail(const char *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(call, format, args);
    va_end(args);
    end_job(EXIT_FAILURE);
}

void fail_outside_job(const char *call)
{
    fail(call, stage == STAGE_BEFORE ? "called before shmem_init" : "called after shmem_finalize");
}

/* A call can fail for a loss before report_loss has run, which names the PE and ends the job. */
void fail_in_weft(const char *call, weft_status_t status)
{
    char cause[MAX_TEXT];
    snprintf(cause, sizeof cause, "%s", weft_last_error());
    MAY_WAIT(call);
    if (status == WEFT_ERR_PEER_LOST && job.w)
        while (weft_wait(job.w, LOSS_PATIENCE_MS) == WEFT_OK)
            continue;
    fail(call, "%s", cause);
}

/* weft_exit would wait in vain for the dead PE. */
void report_loss(weft_t *w, int rank, const char *reason, void *user)
{
    (void)user;
    const char *call = own_call ? own_call : first_threads_call;
    report(call ? call : "between calls", "PE %d is lost: %s", rank, reason);
    weft_abort(w, EXIT_FAILURE);
}

void *allocate(const char *call, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail(call, "out of memory");
    return memory;
}

size_t bytes_in(const char *call, size_t count, size_t width)
{
    size_t size;
    if (__builtin_mul_overflow(count, width, &size))
        fail(call, "%zu elements of %zu bytes do not fit in memory", count, width);
    return size;
}

static void note_call(const char *call)
{
    static const char **_Atomic first_thread;
    if (UNLIKELY(!first_thread))
        first_thread = &own_call;
    own_call = call;
    if (first_thread == &own_call)
        atomic_store_explicit(&first_threads_call, call, memory_order_relaxed);
}

const char *begin_call(const char *call)
{
    if (UNLIKELY(stage == STAGE_ENDING))
        ending_refuse(call);
    note_call(call);
    return weft_call_enter(call);
}

void end_call(const char *const *outer)
{
    note_call(*outer);
    weft_call_leave(*outer);
}
