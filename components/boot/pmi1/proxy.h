/*
 * Lets MPICH start after Weft under Slurm, which answers only the first cmd=init of a rank.
 *
 * Weft moves the launcher's socket to another descriptor, and leaves a socket of its own in PMI_FD.
 * If an MPI library is loaded, a thread answers cmd=init there and passes all else on. Other
 * programs get no thread, so an MPI that they load later reads a refusal that gives the cause.
 */
#ifndef PMI1_PROXY_H
#define PMI1_PROXY_H

#include <weft/status.h>

/* For once in a process. On success *fd is the new descriptor of the launcher's socket. */
weft_status_t proxy_install(int *fd, bool mpi_is_loaded);

/* Passes on what MPICH has written, such as cmd=abort, before the process exits. */
void proxy_flush(void);

#endif
