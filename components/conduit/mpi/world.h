/*
 * Starting and ending MPI, which a process's contexts share with each other and with the program.
 */
#ifndef WORLD_H
#define WORLD_H

#include <weft/component/job.h>

#include <mpi.h>

/*
 * Initialises MPI unless that has been done, at `thread_level`: MPI_THREAD_SINGLE or
 * MPI_THREAD_MULTIPLE. Pair a success with world_leave.
 */
weft_status_t world_join(int thread_level);

/* If world_join started MPI, it is finalized once all have left and the process is exiting. */
void world_leave(void);

/* Collective. Makes a private communicator of the job's ranks, whose calls return their errors. */
weft_status_t world_communicator(const weft_job_t *job, MPI_Comm *comm);

/* Collective. Fails on every rank if any has a threaded context but lacks MPI_THREAD_MULTIPLE. */
weft_status_t world_check_threads(MPI_Comm comm, bool threaded);

/* Describes the error that an MPI call returned, and returns a status for it. */
weft_status_t world_fail(const char *call, int error);

#endif
