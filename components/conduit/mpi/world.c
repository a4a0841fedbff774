#include "world.h"

#include <limits.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static bool ours;

weft_status_t world_fail(const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    return WEFT_FAIL(WEFT_ERR_SYSTEM, "%s failed: %s", call, text);
}

static weft_status_t start(int thread_level)
{
    int finalized = 0;
    int initialized = 0;
    MPI_Finalized(&finalized);
    MPI_Initialized(&initialized);
    if (finalized)
        return WEFT_FAIL(
            WEFT_ERR_STATE,
            "MPI has been finalized, and cannot start twice; to make one context after "
            "another, call MPI_Init first");
    if (initialized)
        return WEFT_OK;
    int provided = 0;
    int error = MPI_Init_thread(NULL, NULL, thread_level, &provided);
    if (error)
        return WEFT_FAIL(WEFT_ERR_SYSTEM, "MPI_Init_thread failed with error %d", error);
    ours = true;
    return WEFT_OK;
}

weft_status_t world_join(int thread_level)
{
    pthread_mutex_lock(&lock);
    weft_status_t status = start(thread_level);
    if (!status)
        users++;
    pthread_mutex_unlock(&lock);
    return status;
}

void world_leave(void)
{
    pthread_mutex_lock(&lock);
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (--users == 0 && ours && !finalized)
        MPI_Finalize();
    pthread_mutex_unlock(&lock);
}

static weft_status_t explain_size(const weft_job_t *job, int size)
{
    if (size != 1 || !ours)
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
    /* Ranks of the world that are outside the job would never join a collective call. */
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
                     ours ? "conduit_mpi_thread_level" : "the program's MPI_Init");
}
