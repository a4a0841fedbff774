/* Start-up, collectives and exit for a job in which every rank runs the same program. */
#ifndef AMMPI_SPMD_H
#define AMMPI_SPMD_H

#include "ammpi.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/*
 * Collective, once; it includes AM_Init. Gives a bundle with one endpoint, ready for traffic, whose
 * index i is rank i. `depth` may be 0 and `job_id` NULL. The arguments are left as they are.
 */
int AMX_SPMDStartup(int *argc, char ***argv, int depth, uint64_t *job_id, eb_t *eb, ep_t *ep);

/* Both are -1 before start-up. */
int AMX_SPMDMyProc(void);
int AMX_SPMDNumProcs(void);

int AMX_SPMDIsWorker(char **argv);
char *AMX_SPMDgetenvMaster(const char *name);

/* Flushes stdio, and runs the handlers of the start-up endpoint's bundle while it waits. */
int AMX_SPMDBarrier(void);

/* These run no handler. */
int AMX_SPMDAllGather(const void *src, void *dst, size_t size);
int AMX_SPMDBroadcast(void *data, size_t size, int root);

/*
 * Ends every rank with this status; it returns only before start-up. Handlers and signal handlers
 * may call it. A rank runs its callback, flushes stdio and calls AMX_SPMDkillmyprocess.
 */
int AMX_SPMDExit(int code);
int AMX_SPMDSetExitCallback(void (*callback)(int));
extern void (*AMX_SPMDkillmyprocess)(int);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#define AMMPI_SPMDStartup AMX_SPMDStartup
#define AMMPI_SPMDMyProc AMX_SPMDMyProc
#define AMMPI_SPMDNumProcs AMX_SPMDNumProcs
#define AMMPI_SPMDIsWorker AMX_SPMDIsWorker
#define AMMPI_SPMDgetenvMaster AMX_SPMDgetenvMaster
#define AMMPI_SPMDBarrier AMX_SPMDBarrier
#define AMMPI_SPMDAllGather AMX_SPMDAllGather
#define AMMPI_SPMDBroadcast AMX_SPMDBroadcast
#define AMMPI_SPMDExit AMX_SPMDExit
#define AMMPI_SPMDSetExitCallback AMX_SPMDSetExitCallback
#define AMMPI_SPMDkillmyprocess AMX_SPMDkillmyprocess

#endif
