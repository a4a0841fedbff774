/* Starting and ending, and the queries about the job. */
#include "contrib/shmem/layer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a PE that exits with a failure waits for the others to finalize too. */
#define FAILURE_PATIENCE_MS 5000

struct job job;
_Atomic enum stage stage;

static struct {
    pthread_mutex_t mutex; /* for starting and ending */
    unsigned inits;        /* that no shmem_finalize has matched */
    pid_t pid;
    /* These outlast the job, as programs often print them after shmem_finalize. */
    int me;
    int size;
    int thread_level;
} process = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void end_job(int status)
{
    ending_skip_handler();
    if (process.pid != getpid())
        weft_exit(NULL, status);
    sentry_alert_others();
    weft_exit(job.w, status);
}

/*
 * The barrier that says "I am leaving" is on an endpoint of its own. A PE that has failed waits for
 * that alone, and so does not disturb the collectives of those that go on. Quiescing the world then
 * lets Weft find a PE that is in some other collective.
 */
static void meet_to_leave(const char *call, int exit_status)
{
    MAY_WAIT(call);
    weft_op_t *leaving;
    must(call, weft_barrier(job.memory, &leaving));
    if (exit_status && weft_op_wait(&leaving, FAILURE_PATIENCE_MS) != WEFT_OK) {
        report(call, "its status is %d, and other PEs have not finalized", exit_status);
        end_job(exit_status);
    }
    contexts_destroy(call, NULL);
    context_quiet(call, &job.context);
    must(call, weft_quiesce(job.world.ep, NULL));
    must(call, weft_op_wait(&leaving, WEFT_FOREVER));
}

static void leave(const char *call, int exit_status, enum stage next)
{
    meet_to_leave(call, exit_status);
    MAY_WAIT(call);
    sentry_close();
    weft_status_t status = weft_finalize(job.w);
    job = (struct job){0};
    process.inits = 0;
    stage = next;
    must(call, status);
    sets_close();
    teams_close();
    heap_close();
    areas_close();
}

/* A forked child inherits this handler. */
static void on_process_exit(int status, void *user)
{
    (void)user;
    ending_stop_bystander();
    ending_skip_handler();
    if (stage == STAGE_RUNNING && process.pid == getpid())
        leave("exit", status & UCHAR_MAX, STAGE_EXITING);
}

/*
 * When one PE crashes, the others are killed, so they must have written their lines already.
 * glibc applies the mode to a stream that is in use only if it gets a buffer too.
 */
static void buffer_lines(void)
{
    static char buffer[BUFSIZ];
    bool unbuffered = __fbufsize(stdout) == 1;
    if (!unbuffered && !__flbf(stdout) && fflush(stdout) == 0)
        setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}

static void open_memory(const char *call, bool may_move)
{
    must(call, weft_ep_create(job.w, &job.memory));
    job.context.lane = job.memory;
    job.context.team = &job.world;
    job.direct = true;
    /* The pages move first, as the heap may start the progress thread. */
    const struct area *statics = statics_open(call, may_move);
    unsigned past_heap = heap_open(call);
    if (statics)
        area_favour(statics, past_heap, SLOTS - 1);
}

static bool join(const char *call, int thread_level)
{
    /* Each thread that appears from here on is Weft's or the launcher's. */
    bool alone = !process_has_threads();
    enum stage before = stage;
    environment_read(call);
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.flags = WEFT_THREAD_SAFE;
    options.workers = environment.workers;
    glob_t threads;
    threads_list(&threads);
    weft_status_t status = weft_init(&job.w, &options);
    threads_claim_since(&threads);
    if (status) {
        report(call, "%s", weft_last_error());
        return false;
    }
    MAY_WAIT(call);
    process.me = job.me = weft_rank(job.w);
    process.size = job.size = weft_size(job.w);
    process.thread_level = thread_level;
    must(call, weft_on_peer_lost(job.w, report_loss, NULL));
    must(call, weft_on_exit(job.w, ending_run_handlers, NULL));
    if (!process.pid) {
        if (libc_on_exit(on_process_exit, NULL) != 0)
            fail(call, "out of memory");
        buffer_lines();
    }
    process.pid = getpid();
    if (job.me == 0)
        environment_print();

    teams_open(call);
    uint64_t wishes[] = {(uint64_t)thread_level, environment.heap_size};
    agree_on_max(call, job.world.ep, wishes, 2);
    job.thread_level = (int)wishes[0];
    environment.heap_size = (size_t)wishes[1];
    open_memory(call, alone);
    teams_find_shared(call);
    sentry_open(call);
    atomic_compare_exchange_strong(&stage, &before, STAGE_RUNNING); /* unless the job is ending */
    return true;
}

static bool init(const char *call, int thread_level)
{
    pthread_mutex_lock(&process.mutex);
    bool joined = process.inits || join(call, thread_level);
    process.inits += joined;
    pthread_mutex_unlock(&process.mutex);
    return joined;
}

void pshmem_init(void)
{
    if (!init(THIS_CALL, SHMEM_THREAD_SERIALIZED))
        exit(EXIT_FAILURE);
}
EXPORT(shmem_init);

int pshmem_init_thread(int requested, int *provided)
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        fail(THIS_CALL, "there is no thread level %d", requested);
    if (!init(THIS_CALL, requested))
        return -1;
    if (provided)
        *provided = process.thread_level;
    return 0;
}
EXPORT(shmem_init_thread);

void pstart_pes(int npes)
{
    (void)npes;
    if (stage != STAGE_RUNNING)
        pshmem_init();
}
EXPORT(start_pes);

/* A second call does no harm, and a forked child may come here through an exit handler. */
void pshmem_finalize(void)
{
    if (stage == STAGE_BEFORE)
        fail_outside_job(THIS_CALL);
    if (is_exiting() || stage != STAGE_RUNNING || process.pid != getpid())
        return;
    pthread_mutex_lock(&process.mutex);
    if (--process.inits) {
        MAY_WAIT(THIS_CALL);
        pshmem_barrier_all();
    } else {
        leave(THIS_CALL, 0, STAGE_FINALIZED);
    }
    pthread_mutex_unlock(&process.mutex);
}
EXPORT(shmem_finalize);

void pshmem_global_exit(int status)
{
    end_job(status);
}
EXPORT(shmem_global_exit);

void pshmem_query_initialized(int *initialized)
{
    *initialized = stage == STAGE_RUNNING;
}
EXPORT(shmem_query_initialized);

void pshmem_query_thread(int *provided)
{
    *provided = process.thread_level;
}
EXPORT(shmem_query_thread);

static int known_number(const char *call, int number)
{
    if (!process.size)
        fail_outside_job(call);
    return number;
}

int pshmem_my_pe(void)
{
    return known_number(THIS_CALL, process.me);
}
EXPORT(shmem_my_pe);

int p_my_pe(void)
{
    return known_number(THIS_CALL, process.me);
}
EXPORT(_my_pe);

int pshmem_n_pes(void)
{
    return known_number(THIS_CALL, process.size);
}
EXPORT(shmem_n_pes);

int p_num_pes(void)
{
    return known_number(THIS_CALL, process.size);
}
EXPORT(_num_pes);

int pshmem_pe_accessible(int pe)
{
    require_job(THIS_CALL);
    return pe >= 0 && pe < job.size;
}
EXPORT(shmem_pe_accessible);

void pshmem_info_get_version(int *major, int *minor)
{
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}
EXPORT(shmem_info_get_version);

void pshmem_info_get_name(char *name)
{
    snprintf(name, SHMEM_MAX_NAME_LEN, "%s", SHMEM_VENDOR_STRING);
}
EXPORT(shmem_info_get_name);

/* Only a profiler gives this call an effect. */
void pshmem_pcontrol(int level, ...)
{
    (void)level;
}
EXPORT(shmem_pcontrol);
