/*
 * The process's session with its launcher, on the socket that PMI_FD names. Each request is a line,
 * and so is its reply.
 *
 * The session outlives a context. Hydra and Slurm close the socket after cmd=finalize, which would
 * stop a later weft_init, and kill an MPICH in this process, as that shares the socket. So the
 * command is sent when the process exits. weft-run offers cmd=weft_leave, which keeps the socket,
 * and under it each context is a session of its own.
 *
 * Weft never closes the socket: its number must not come to mean another file while PMI_FD names
 * it. It uses the socket only in weft_init and to leave, so its requests never cross MPICH's.
 * Under Slurm the two may reach it by different descriptors: see proxy.h.
 */
#ifndef PMI1_SESSION_H
#define PMI1_SESSION_H

#include <weft/component/component.h>

#include <sys/types.h>

#define LINE_SIZE 2048
#define NAME_SIZE 257
#define MAX_PIECE 768 /* Slurm advertises 1,024 bytes, but applies that to a whole line */

struct session {
    const weft_component_t *component;
    int rank;
    int size;
    unsigned context;      /* counts from 0 in each session */
    size_t piece;          /* the longest value that the launcher carries */
    char space[NAME_SIZE]; /* the name of the job's table of values */
    char reply[LINE_SIZE];

    /* The rest is private to session.c. */
    int fd;
    int shared_fd; /* PMI_FD, which is `fd` unless there is a proxy */
    ino_t inode;   /* of `shared_fd` */
    pid_t owner;   /* the process that has joined and not left, or 0 */
    int launcher;  /* a pidfd or a copy of the socket, while a context is open */
    bool has_pidfd;
    bool weft_run; /* the launcher offers cmd=weft_leave */
    bool greeted;  /* the launcher has answered Weft's cmd=init */
    bool exiting;  /* on_process_exit has run */
    uint64_t timeout_ns;
};

/* Gives the session to one context at a time, and joins the job if the process has not yet. */
weft_status_t session_open(const weft_component_t *component, uint64_t timeout_ns,
                           struct session **session);

/* `clean` is as in <weft/component/boot.h>. */
void session_close(struct session *session, bool clean);

/* Sends a request, and leaves its reply in session->reply. WEFT_ERR_REFUSED if that is a refusal.
 */
WEFT_PRINTF(3)
weft_status_t session_ask(struct session *session, const char *expected, const char *format, ...);

/* Waits for every rank. Fails like session_ask, or with WEFT_ERR_PEER_LOST after the timeout. */
weft_status_t session_barrier(struct session *session);

/* Asks the launcher to end the job. Safe in a signal handler. */
void session_abort(const struct session *session, int code);

/* The descriptor that shows the launcher's end: see `lifeline` in <weft/component/boot.h>. */
int session_launcher(const struct session *session);

#endif
