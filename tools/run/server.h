/*
 * The launcher's side of the PMI-1 wire protocol, free of I/O: a table of values, and a barrier.
 *
 * A rank may finalize and join again, as a script that runs several programs does. Each such round
 * is a job with a table of its own. A barrier fails once any rank has left its round.
 */
#ifndef TOOLS_RUN_SERVER_H
#define TOOLS_RUN_SERVER_H

#include <stdbool.h>
#include <stddef.h>

#define SERVER_LINE_SIZE 2048 /* of a request or reply, with its newline */

struct server;

/* These must not call the server. */
struct server_ops {
    void (*reply)(void *user, int rank, const char *line);
    void (*abort)(void *user, int rank, int code);
};

/* NULL if memory is short. */
struct server *server_create(int size, const struct server_ops *ops, void *user);
void server_destroy(struct server *server);

/* Takes bytes from a rank, cut anywhere. Returns NULL, or the fault for which it has now left. */
const char *server_receive(struct server *server, int rank, const char *bytes, size_t size);

/* The rank has ended, or closed its connection. May be repeated. */
void server_leave(struct server *server, int rank);

/* Whether the rank has joined and not finalized. */
bool server_joined(const struct server *server, int rank);

#endif
