/* mpi-bench TEST SIZE: what MPI alone does, in the units of weft-bench. With no TEST, nothing. */
#include "contrib/bench/crew.h"

#include <mpi.h>

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define WINDOW 64 /* messages in flight, as in the OSU benchmarks */
#define PAGE 4096
#define MAX_SIZE (1 << 30)

static int rank;
static int size;
static char *outgoing;
static char *incoming;
static void (*loop)(uint64_t iters);

static void ping_pong(uint64_t iters)
{
    while (iters--) {
        if (rank == 0)
            MPI_Send(outgoing, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(incoming, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(outgoing, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
}

/* An iteration is a window, which the receiver then confirms. */
static void stream_on(MPI_Comm comm, const char *from, char *to, uint64_t iters)
{
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    while (iters--) {
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0)
                MPI_Isend(from, size, MPI_BYTE, 1, 0, comm, &requests[i]);
            else
                MPI_Irecv(to, size, MPI_BYTE, 0, 0, comm, &requests[i]);
        MPI_Waitall(WINDOW, requests, statuses);
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
        else
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, comm);
    }
}

static void stream(uint64_t iters)
{
    stream_on(MPI_COMM_WORLD, outgoing, incoming, iters);
}

/* Each pair of threads has its own communicator, which spares them each other's matching. */
static MPI_Comm comms[CREW_MAX];
static struct crew crew;

/*
 * Four threads share two cores. While a sender and its receiver do not run together, each window
 * takes a time slice, and that can go on for seconds. Such a figure would only describe the
 * scheduler, so MPI is credited with its quickest stretch of windows.
 */
#define STRETCH 32
#define THREADS_NS 200e6
#define OUT_OF_STEP_NS 1e6

static struct {
    pthread_mutex_t mutex;
    unsigned windows;
    double began_ns;
    double best_ns;
} stretch = {PTHREAD_MUTEX_INITIALIZER, .best_ns = THREADS_NS}; /* if no stretch is quicker */

static void count_window(void)
{
    pthread_mutex_lock(&stretch.mutex);
    if (++stretch.windows % STRETCH == 0) {
        double ended_ns = now_ns();
        stretch.best_ns = MIN(stretch.best_ns, ended_ns - stretch.began_ns);
        stretch.began_ns = ended_ns;
    }
    pthread_mutex_unlock(&stretch.mutex);
}

/* Each message says whether another window follows. */
static void stream_in_thread(int thread, uint64_t iters)
{
    (void)iters;
    const double end_ns = now_ns() + THREADS_NS;
    for (uint64_t more = 1; more;) {
        double start_ns = now_ns();
        more = start_ns < end_ns;
        stream_on(comms[thread], (const char *)&more, (char *)&more, 1);
        count_window();
        if (rank == 0 && now_ns() - start_ns > OUT_OF_STEP_NS)
            usleep(1); /* the other sender's receiver is probably running */
    }
}

static void barriers(uint64_t iters)
{
    while (iters--)
        MPI_Barrier(MPI_COMM_WORLD);
}

/* Every rank gets rank 0's time, so that all choose the same count for the next trial. */
static double trial(uint64_t iters, void *user)
{
    (void)user;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now_ns();
    loop(iters);
    double ns = (now_ns() - start) / (double)iters;
    MPI_Bcast(&ns, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return ns;
}

static double time_of(void (*chosen)(uint64_t iters))
{
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (chosen != barriers && ranks != 2)
        errx(2, "this test needs 2 ranks");
    loop = chosen;
    return timing_measure(trial, NULL, TIMING_TRIAL_NS);
}

static double rate_of_threads(void)
{
    if (size != (int)sizeof(uint64_t))
        errx(2, "threads send 8 bytes");
    for (int i = 0; i < CREW_MAX; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    crew_start(&crew, stream_in_thread, CREW_MAX);
    crew_trial(1, &crew);
    crew_stop(&crew);
    return 1e3 * WINDOW * STRETCH / stretch.best_ns;
}

static double measure(const char *test)
{
    if (strcmp(test, "latency") == 0)
        return time_of(ping_pong) / 2;
    if (strcmp(test, "rate") == 0)
        return 1e3 * WINDOW / time_of(stream);
    if (strcmp(test, "bw") == 0)
        return (double)size * WINDOW / time_of(stream);
    if (strcmp(test, "barrier") == 0)
        return time_of(barriers);
    if (strcmp(test, "threads") == 0)
        return rate_of_threads();
    errx(2, "the tests are latency, rate, bw, barrier and threads");
}

static void report(const char *test, const char *bytes)
{
    char *end;
    long number = strtol(bytes, &end, 10);
    if (end == bytes || *end || number < 0 || number > MAX_SIZE)
        errx(2, "give a test, and a size from 0 to %d", MAX_SIZE);
    size = (int)number;
    size_t room = ((size_t)size / PAGE + 1) * PAGE;
    outgoing = aligned_alloc(PAGE, 2 * room);
    if (!outgoing)
        errx(EXIT_FAILURE, "out of memory");
    incoming = (char *)memset(outgoing, 1, 2 * room) + room;
    double value = measure(test);
    if (rank == 0)
        printf("{\"test\": \"%s\", \"size\": %d, \"value\": %g}\n", test, size, value);
    free(outgoing);
}

int main(int argc, char **argv)
{
    int level = MPI_THREAD_MULTIPLE;
    if (argc > 1 && strcmp(argv[1], "threads") == 0)
        MPI_Init_thread(&argc, &argv, level, &level);
    else
        MPI_Init(&argc, &argv);
    if (level != MPI_THREAD_MULTIPLE)
        errx(EXIT_FAILURE, "this MPI lacks MPI_THREAD_MULTIPLE");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1)
        report(argv[1], argc == 3 ? argv[2] : "");
    MPI_Finalize();
}
