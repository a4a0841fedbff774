/* Init and finalize: the one file that knows every framework. */
#include "dss/dss.h"
#include "framework/boot/boot.h"
#include "framework/coll/coll.h"
#include "framework/conduit/conduit.h"
#include "framework/exit.h"
#include "framework/notifier/notifier.h"
#include "framework/rml/rml.h"
#include "framework/routed/routed.h"
#include "framework/thread.h"
#include "util/call.h"
#include "util/sized.h"
#include "util/status.h"

#include <weft/component/descriptor.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREAD_FLAGS (WEFT_THREAD_SAFE | WEFT_PROGRESS_THREAD)

_Static_assert(WEFT_MAX_WORKERS <= LOOP_MAX_GROUP, "each worker has a loop");

const weft_framework_desc_t *const *weft_frameworks(void)
{
    static const weft_framework_desc_t *const frameworks[] = {
        &boot_framework,   &conduit_framework,  &coll_framework, &rml_framework,
        &routed_framework, &notifier_framework, &dss_framework,  NULL,
    };
    return frameworks;
}

static weft_status_t read_options(const weft_options_t *given, weft_options_t *options)
{
    *options = (weft_options_t)WEFT_OPTIONS_INIT;
    if (!given)
        return WEFT_OK;
    weft_status_t status =
        sized_take(options, sizeof *options, given, given->struct_size, "weft_options_t");
    if (status)
        return status;
    options->struct_size = sizeof *options;
    if (options->workers > WEFT_MAX_WORKERS)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a context has at most %d workers", WEFT_MAX_WORKERS);
    if (options->flags & ~(uint64_t)THREAD_FLAGS)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the options have a flag that Weft %s lacks",
                         weft_version());
    return WEFT_OK;
}

static weft_status_t open_frameworks(weft_t *w, const weft_options_t *options)
{
    weft_status_t status = boot_open(w, options);
    if (status)
        return status;
    const weft_job_t *job = &w->job;
    record_join(w->record, job->id, job->rank, job->size, job->one_host, job->host_name);
    status = conduit_open(w, WEFT_OK);
    if (status)
        return status;

    /* The next steps can fail on one rank alone, so all ranks then agree on the result. */
    status = conduit_open_workers(w);
    if (!status)
        status = dss_open(&w->dss, w->mca, w->loop);
    if (!status)
        status = coll_open(w);
    if (!status)
        status = routed_open(w);
    if (!status)
        status = rml_open(w);
    if (!status)
        status = notifier_open(w);
    if (!status)
        status = exit_open(w);
    status = boot_agree(w, status);

    /* Frames may flow from here on. */
    if (!status)
        status = rml_start(w);
    if (status)
        return status;
    w->started = true;
    if (w->record->trace)
        trace_start(w->record->trace);
    notifier_start(w);
    conduit_report(w);
    return WEFT_OK;
}

/*
 * A rank with a bad setting still joins the job, to tell the others why it fails. If it just
 * exited, most launchers would leave them waiting.
 */
static weft_status_t fail_together(weft_t *w, const weft_options_t *options, weft_status_t status)
{
    struct saved_error cause;
    error_save(&cause);
    if (boot_open(w, options) == WEFT_OK) {
        weft_error_set(cause.text);
        conduit_open(w, status);
    }
    free(weft_mca_take_warnings(w->mca)); /* dropped, or every rank would print them */
    weft_error_set(cause.text);
    return status;
}

static void close_frameworks(weft_t *w, bool clean)
{
    rml_stop(w);
    notifier_close(w);
    rml_close(w);
    exit_close(w);
    routed_close(w);
    conduit_close(w);
    coll_close(w);
    boot_close(w, clean);
}

static void destroy(weft_t *w, bool clean)
{
    if (w->loop) {
        LOOP_LOCKED(w->loop);
        close_frameworks(w, clean);
    }
    dss_close(w->dss);
    loop_destroy(w->loop);
    record_destroy(w->record);
    weft_mca_destroy(w->mca);
    explicit_bzero(w, sizeof *w);
    free(w);
}

static weft_status_t start_thread(weft_t *w)
{
    cpu_set_t cpus;
    if (w->thread || w->thread_is_over)
        return WEFT_OK;
    return thread_start(w, conduit_find_free_core(w, &cpus) ? &cpus : NULL);
}

/* The number in the first of these variables that is set, or else 0. */
static int number_from_launcher(const char *const *names)
{
    const char *text = NULL;
    while (*names && !text)
        text = getenv(*names++);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number < RECORD_MAX_RANKS ? (int)number : 0;
}

/* The record comes before boot, which never returns if some rank does not start. */
static weft_status_t create_record(weft_t *w, const weft_options_t *options)
{
    int rank = options->allgather
                   ? options->rank
                   : number_from_launcher((const char *[]){"PMIX_RANK", "PMI_RANK", NULL});
    int size = options->allgather
                   ? options->size
                   : number_from_launcher((const char *[]){"PMI_SIZE", "OMPI_COMM_WORLD_SIZE",
                                                           "SLURM_STEP_NUM_TASKS", NULL});
    return record_create(rank, rank < size ? size : 0, &w->record);
}

static weft_status_t start(weft_t *w, const weft_options_t *options)
{
    weft_mca_options_t base = {
        .struct_size = sizeof base,
        .frameworks = weft_frameworks(),
        .settings = options->settings,
        .rank = options->allgather ? &options->rank : NULL,
        .flags = WEFT_MCA_KEEP_GOING,
    };
    weft_status_t settings_status = weft_mca_create(&w->mca, &base);
    if (!w->mca)
        return settings_status;
    w->workers = options->workers ? (unsigned)options->workers : 1;
    weft_status_t status = loop_create(&w->loop, (options->flags & THREAD_FLAGS) || w->workers > 1);
    if (!status)
        status = create_record(w, options);
    if (status)
        return status;
    loop_set_record(w->loop, w->record);
    w->job.struct_size = sizeof w->job;
    w->job.loop = w->loop;

    LOOP_LOCKED(w->loop);
    if (settings_status)
        return fail_together(w, options, settings_status);
    CALL_NAMED("weft_init");
    struct shown_wait shown = {0};
    record_show_wait(w->record, &shown,
                     &(struct wait_facts){"weft_init", CAUSE_START, .rank = RECORD_NOBODY},
                     weft_now_ns());
    status = open_frameworks(w, options);
    record_end_wait(w->record, &shown, false);
    loop_forget_events(w->loop);
    if (!status && (options->flags & WEFT_PROGRESS_THREAD))
        status = start_thread(w);
    return status;
}

weft_status_t weft_progress_thread_start(weft_t *w)
{
    if (!w)
        return CONTEXT_MISSING;
    if (!w->loop->threaded)
        return WEFT_FAIL(WEFT_ERR_STATE, "a progress thread needs a context with WEFT_THREAD_SAFE");
    LOOP_LOCKED(w->loop);
    return start_thread(w);
}

weft_status_t weft_init(weft_t **w, const weft_options_t *options)
{
    if (!w)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer for the context is NULL");
    weft_options_t complete;
    weft_status_t status = read_options(options, &complete);
    if (status)
        return status;
    weft_t *made = calloc(1, sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("the context");
    made->pid = getpid();
    weft_fd_guard_begin(); /* libevent and the launcher's library open descriptors too */
    status = start(made, &complete);
    weft_fd_guard_end(-1);
    if (status) {
        struct saved_error cause;
        error_save(&cause);
        destroy(made, false);
        weft_error_set(cause.text);
        return status;
    }
    *w = made;
    return WEFT_OK;
}

static bool in_callback(weft_t *w)
{
    LOOP_LOCKED(w->loop);
    return w->loop->inside;
}

static weft_status_t leave(weft_t *w)
{
    LOOP_LOCKED(w->loop);
    loop_exclude(w->loop);
    loop_run_posts(w->loop); /* other workers' warnings, while the notifier can take them */
    rml_begin_closing(w);
    conduit_finalize_begin(w);
    while (conduit_finalize_round(w, rml_flush(w)))
        continue;
    rml_stop(w);
    weft_status_t status = conduit_leave(w);
    return status ? status : rml_check_delivered(w);
}

static weft_status_t finalize(weft_t *w, bool for_exit)
{
    /* A forked child often gets here through its parent's exit handlers. */
    if (!w || w->pid != getpid())
        return WEFT_OK;
    if (in_callback(w))
        return CONTEXT_IN_CALLBACK;
    CALL_NAMED("weft_finalize");
    thread_stop(w);
    weft_status_t status = leave(w);
    struct saved_error cause;
    error_save(&cause);
    if (for_exit)
        exit_mark_process();
    destroy(w, true);
    weft_error_set(cause.text);
    return status;
}

weft_status_t weft_finalize(weft_t *w)
{
    return finalize(w, false);
}

weft_status_t weft_finalize_for_exit(weft_t *w)
{
    return finalize(w, true);
}

/* This never waits long for a lock, as a signal may have stopped the thread that holds it. */
void weft_abort(weft_t *w, int code)
{
    notifier_abort();
    weft_stdio_flush();
    if (w)
        boot_abort(w, code);
    _exit(code);
}
