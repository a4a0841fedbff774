#include "world.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * MPI can start only once, so an MPI that Weft has started runs until the process exits. The thread
 * that initialised MPI must also finalize it, and the thread that called weft_init may be gone by
 * then. So a thread of Weft's does both, and sleeps in between. That needs MPI_THREAD_SERIALIZED,
 * for which Open MPI takes all its locks. So for MPI_THREAD_SINGLE the main thread does both
 * itself.
 */
static struct {
    pthread_mutex_t lock;
    int users;
    pid_t owner; /* the process in which Weft has started MPI, or 0 */
    bool exiting;
    pthread_t thread; /* unless the level is MPI_THREAD_SINGLE */
    sem_t started;
    sem_t finish;
    int level; /* the thread level to ask for */
    int error; /* from MPI_Init_thread */
} world = {.lock = PTHREAD_MUTEX_INITIALIZER};

weft_status_t world_fail(const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    return WEFT_FAIL(WEFT_ERR_SYSTEM, "%s failed: %s", call, text);
}

static bool is_finalized(void)
{
    int finalized = 0;
    MPI_Finalized(&finalized);
    return finalized;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

/*
 * If boot has initialised PMIx, Open MPI 5 skips its own PMIx_Init and fails. The pmix component
 * would make that call for it (see its openmpi.h), but it ran before this component loaded Open
 * MPI.
 */
static void prepare_open_mpi(void)
{
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
    int (*pmix_initialized)(void);
    int (*pmix_init)(void *name, void *info, size_t count);
    *(void **)&pmix_initialized = dlsym(RTLD_DEFAULT, "PMIx_Initialized");
    *(void **)&pmix_init = dlsym(RTLD_DEFAULT, "PMIx_Init");
    struct {
        uint32_t jobid;
        uint32_t vpid;
        char name[]; /* a pmix_proc_t, which begins with a string */
    } *info = dlsym(RTLD_DEFAULT, "opal_process_info");
    if (info && !info->name[0] && pmix_init && pmix_initialized && pmix_initialized())
        pmix_init(info->name, NULL, 0);
#endif
}

static void initialize(void)
{
    int provided = 0;
    prepare_open_mpi();
    world.error = MPI_Init_thread(NULL, NULL, world.level, &provided);
}

static void finalize(void)
{
    if (!is_finalized())
        MPI_Finalize();
}

static void *run_mpi(void *unused)
{
    initialize();
    sem_post(&world.started);
    if (world.error)
        return unused;
    await(&world.finish);
    finalize();
    return unused;
}

/* Call with the lock held. */
static void finish_if_unused(void)
{
    if (!world.exiting || world.users || !world.owner)
        return;
    if (world.level == MPI_THREAD_SINGLE) {
        finalize();
    } else {
        sem_post(&world.finish);
        pthread_join(world.thread, NULL);
    }
    world.owner = 0;
}

/*
 * If a context is still open, MPI is left running: the program has failed, or closes that context
 * in a later exit handler.
 */
static void on_process_exit(void)
{
    if (world.owner != getpid())
        return;
    pthread_mutex_lock(&world.lock);
    world.exiting = true;
    finish_if_unused();
    pthread_mutex_unlock(&world.lock);
}

static weft_status_t initialize_on_thread(const sigset_t *mask)
{
    sem_init(&world.started, 0, 0);
    sem_init(&world.finish, 0, 0);
    int error = pthread_create(&world.thread, NULL, run_mpi, NULL);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    if (error)
        return WEFT_FAIL(WEFT_ERR_SYSTEM, "cannot start a thread for MPI: %s", strerror(error));
    await(&world.started);
    if (world.error)
        pthread_join(world.thread, NULL);
    return WEFT_OK;
}

static weft_status_t start(int thread_level)
{
    bool is_main = syscall(SYS_gettid) == getpid();
    world.level =
        thread_level == MPI_THREAD_SINGLE && !is_main ? MPI_THREAD_SERIALIZED : thread_level;
    /* No thread that is started from here may receive the program's signals. */
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    weft_status_t status = WEFT_OK;
    if (world.level == MPI_THREAD_SINGLE)
        initialize();
    else
        status = initialize_on_thread(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (status)
        return status;
    if (world.error)
        return WEFT_FAIL(WEFT_ERR_SYSTEM, "MPI_Init_thread failed with error %d", world.error);
    world.owner = getpid();
    /* Registered after MPI's own exit handlers, this one runs before them. */
    return atexit(on_process_exit) == 0 ? WEFT_OK : WEFT_FAIL_MEMORY("an exit handler");
}

static weft_status_t ensure_running(int thread_level)
{
    if (is_finalized())
        return WEFT_FAIL(WEFT_ERR_STATE, "MPI has been finalized, and cannot start twice");
    int initialized = 0;
    MPI_Initialized(&initialized);
    weft_status_t status = initialized ? WEFT_OK : start(thread_level);
    if (status || !world.owner || world.level == MPI_THREAD_SINGLE)
        return status;
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_SERIALIZED)
        return WEFT_FAIL(WEFT_ERR_UNSUPPORTED,
                         "this MPI lacks MPI_THREAD_SERIALIZED, so the program must call MPI_Init");
    return WEFT_OK;
}

weft_status_t world_join(int thread_level)
{
    pthread_mutex_lock(&world.lock);
    weft_status_t status = ensure_running(thread_level);
    if (!status)
        world.users++;
    pthread_mutex_unlock(&world.lock);
    return status;
}

void world_leave(void)
{
    pthread_mutex_lock(&world.lock);
    world.users--;
    world.exiting |= weft_exiting();
    finish_if_unused();
    pthread_mutex_unlock(&world.lock);
}

static weft_status_t explain_size(const weft_job_t *job, int size)
{
    if (size != 1 || !world.owner)
        return WEFT_FAIL(WEFT_ERR_DECLINED, "the job has %d ranks, but MPI_COMM_WORLD has %d",
                         job->size, size);
#ifdef OPEN_MPI
    const char *advice = "Open MPI: start it with mpirun or srun --mpi=pmix";
#else
    const char *advice = "an MPI that needs its own mpiexec, or weft-run";
#endif
    return WEFT_FAIL(
        WEFT_ERR_UNSUPPORTED,
        "MPI does not know this launcher, and sees 1 rank of %d. This conduit was built "
        "with %s",
        job->size, advice);
}

weft_status_t world_communicator(const weft_job_t *job, MPI_Comm *comm)
{
    /* MPI_Comm_split needs every rank of MPI_COMM_WORLD, and those outside the job never call it.
     */
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != job->size)
        return explain_size(job, size);

    /* The key orders the ranks as Weft does, whatever order the program gave them. */
    MPI_Comm made = MPI_COMM_NULL;
    int error = MPI_Comm_split(MPI_COMM_WORLD, (int)(job->id & INT_MAX), job->rank, &made);
    if (error)
        return world_fail("MPI_Comm_split", error);
    MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
    MPI_Comm_size(made, &size);
    if (size != job->size) {
        MPI_Comm_free(&made);
        return WEFT_FAIL(WEFT_ERR_DECLINED, "only %d of the job's %d ranks are in MPI_COMM_WORLD",
                         size, job->size);
    }
    *comm = made;
    return WEFT_OK;
}

weft_status_t world_check_threads(MPI_Comm comm, bool threaded)
{
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    int mine = threaded && level != MPI_THREAD_MULTIPLE;
    int unsafe = 0;
    int error = MPI_Allreduce(&mine, &unsafe, 1, MPI_INT, MPI_LOR, comm);
    if (error)
        return world_fail("MPI_Allreduce", error);
    if (!unsafe)
        return WEFT_OK;
    return WEFT_FAIL(WEFT_ERR_UNSUPPORTED,
                     "a context with threads needs MPI_THREAD_MULTIPLE, and %s gave MPI less",
                     world.owner ? "conduit_mpi_thread_level" : "the program's MPI_Init");
}
