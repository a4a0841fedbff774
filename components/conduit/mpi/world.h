/* MPI's own life, which the contexts of a process share with each other and with the program. */
#ifndef WORLD_H
#define WORLD_H

#include <weft/component/job.h>

#include <mpi.h>

/* Initialises MPI unless somebody has. Pair a success with world_leave. */
weft_status_t world_join(int thread_level);

/* The last to leave finalizes MPI, if world_join started it. */
void world_leave(void);

/* Collective. A private communicator with the job's ranks, whose calls return their errors. */
weft_status_t world_communicator(const weft_job_t *job, MPI_Comm *comm);

/* Collective. Fails on every rank if any is threaded, and its MPI does not allow that. */
weft_status_t world_check_threads(MPI_Comm comm, bool threaded);

/* Describes the error that an MPI call returned, and yields its status. */
weft_status_t world_fail(const char *call, int error);

#endif
