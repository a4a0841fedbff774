/*
 * Keeps a client from disconnecting before its server knows that it has finalized.
 *
 * Up to PMIx 5 at least, the daemon's main thread hands the answer to PMIx_Finalize to the server's
 * thread, and only then marks the client as finalized (op_cbfunc2 in pmix_server.c). If it loses
 * its core in between, the server takes the disconnection for a death, and expects one rank fewer
 * from this host in every later fence of the job.
 *
 * PMIx_Finalize joins PMIx's thread after the answer and before it disconnects. So that thread is
 * given a destructor, which waits until the daemon's main thread is asleep, and thus past the mark.
 */
#ifndef PMIX_DAEMON_H
#define PMIX_DAEMON_H

/* Call it before the first fence. */
void daemon_guard_begin(void);

/* Call it on PMIx's thread. Does nothing unless the guard has begun. */
void daemon_guard_thread(void);

/* Call it after PMIx_Finalize, as PMIx's thread may outlast this component. */
void daemon_guard_end(void);

#endif
