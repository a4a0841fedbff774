/*
 * The connection between two neighbours: dialling it, its messages, and its end.
 *
 * If both dial at once, the lower rank's connection is kept. The higher rank writes to its own
 * until it has accepted the other, and then closes it. The lower rank reads that surplus connection
 * to its end, so no message is lost.
 */
#include "shm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MESSAGES_PER_READ 64

static const char process_ended[] = "its process has ended, or has left the job";

socklen_t socket_name(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "weft-shm-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool same_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool message_send(int socket, enum message message, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){&(uint8_t){(uint8_t)message}, 1},
                            .msg_iovlen = 1};
    if (fd >= 0) {
        header.msg_control = control;
        header.msg_controllen = sizeof control;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        rights->cmsg_len = CMSG_LEN(sizeof fd);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    return sendmsg(socket, &header, MSG_NOSIGNAL) == 1;
}

/*
 * Wakes the other end of a ring. A failure does not matter: a full socket wakes its reader anyway,
 * and the watch reports a closed one.
 */
void end_wake(const struct end *end)
{
    send(end->shm->pairs[end->rank].connection->socket, &(uint8_t){MESSAGE_WAKE}, 1, MSG_NOSIGNAL);
}

void pair_set_farewell(struct pair *pair, int error)
{
    pair->farewell = error == EMFILE || error == ENFILE ? MESSAGE_NO_DESCRIPTORS
                     : error == ENOMEM                  ? MESSAGE_NO_MEMORY
                                                        : MESSAGE_GAVE_UP;
}

/* Reads as recv does. *fd gets the descriptor that came too, which the caller closes, or -1. */
static ssize_t receive_with_descriptor(int socket, uint8_t *messages, int *fd)
{
    /* The buffer omits CMSG_SPACE's padding, in which a second descriptor would fit. */
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof *fd)];
    struct msghdr header = {.msg_iov = &(struct iovec){messages, MESSAGES_PER_READ},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    weft_fd_guard_begin();
    ssize_t got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
    weft_fd_guard_end(-1);
    const struct cmsghdr *rights = got > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == sizeof control)
        memcpy(fd, CMSG_DATA(rights), sizeof *fd);
    return got;
}

/*
 * Maps a ring that has been passed, and returns NULL or the reason for failing. `memory_fd` is
 * negative if the kernel dropped the descriptor because this process has none left.
 */
static const char *take_ring(struct shm *shm, int rank, int memory_fd, unsigned place)
{
    errno = EMFILE;
    weft_status_t status = memory_fd < 0 ? WEFT_FAIL_SYSTEM("this rank cannot receive its ring")
                                         : inlet_create(shm, rank, memory_fd, place);
    if (!status)
        return NULL;
    pair_set_farewell(&shm->pairs[rank], errno);
    return weft_last_error();
}

/* Acts on one message. Returns why the neighbour is lost, or NULL. */
static const char *handle_message(struct shm *shm, int rank, enum message message, int fd)
{
    if (message >= MESSAGE_RING && message < MESSAGE_RING + RINGS_PER_FILE)
        return shm->pairs[rank].in ? "it passed a second ring"
                                   : take_ring(shm, rank, fd, message - MESSAGE_RING);
    switch (message) {
    case MESSAGE_WAKE:
        return NULL;
    case MESSAGE_NO_DESCRIPTORS:
        return "it has reached its limit on open files (ulimit -n)";
    case MESSAGE_NO_MEMORY:
        return "it has no memory for a ring or a connection";
    default:
        return "it has given up its connection to this rank";
    }
}

/*
 * Acts on all messages that have arrived. Returns NULL, or the reason if the connection has ended.
 */
static const char *read_messages(const struct connection *connection)
{
    struct shm *shm = connection->shm;
    const struct pair *pair = &shm->pairs[connection->rank];
    for (;;) {
        uint8_t messages[MESSAGES_PER_READ];
        int fd = -1;
        bool ring_may_come = !pair->in;
        ssize_t got = ring_may_come ? receive_with_descriptor(connection->socket, messages, &fd)
                                    : recv(connection->socket, messages, sizeof messages, 0);
        if (got <= 0)
            return got < 0 && errno == EAGAIN ? NULL : process_ended;
        const char *reason = NULL;
        for (ssize_t i = 0; i < got && !reason; i++)
            reason = handle_message(shm, connection->rank, messages[i], fd);
        if (fd >= 0)
            close(fd);
        /* A short read shows that nothing is left, unless a descriptor may have cut it short. */
        if (reason || (!ring_may_come && got < MESSAGES_PER_READ))
            return reason;
    }
}

/*
 * Reports a neighbour lost, after delivering its last frames. They may be in a ring whose
 * connection has yet to be accepted.
 */
static void lose(struct shm *shm, int rank, const char *first_reason)
{
    char reason[512];
    snprintf(reason, sizeof reason, "%s", first_reason);
    listener_catch_up(shm);
    struct pair *pair = &shm->pairs[rank];
    struct connection *const both[] = {pair->connection, pair->surplus};
    for (size_t i = 0; i < 2 && both[i]; i++) {
        const char *other = read_messages(both[i]);
        if (other && first_reason == process_ended && other != process_ended)
            snprintf(reason, sizeof reason, "%s", other);
        weft_watch_destroy(both[i]->watch);
        both[i]->watch = NULL;
    }
    if (pair->in)
        inlet_drain(pair->in);
    weft_conduit_lost(shm->conduit, rank, reason);
}

static void on_readable(unsigned events, void *user)
{
    (void)events;
    struct connection *connection = user;
    if (connection->rank < 0) {
        caller_read_hello(connection);
        return;
    }
    struct pair *pair = &connection->shm->pairs[connection->rank];
    const char *reason = read_messages(connection);
    if (pair->in)
        inlet_activate(pair->in);
    if (reason == process_ended && connection == pair->surplus) {
        connection_destroy(connection);
        pair->surplus = NULL;
    } else if (reason) {
        lose(connection->shm, connection->rank, reason);
    }
}

struct connection *connection_create(struct shm *shm, int socket, int rank)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (struct connection){.shm = shm, .rank = rank, .socket = socket};
    if (weft_watch_create(shm->conduit->job->loop, socket, WEFT_READABLE, on_readable, connection,
                          &connection->watch) == WEFT_OK)
        return connection;
    free(connection);
    return NULL;
}

void connection_destroy(struct connection *connection)
{
    if (!connection)
        return;
    weft_watch_destroy(connection->watch);
    close(connection->socket);
    free(connection);
}

void pair_join(struct connection *connection)
{
    const struct shm *shm = connection->shm;
    struct pair *pair = &shm->pairs[connection->rank];
    if (pair->farewell || pair->surplus) {
        message_send(connection->socket, pair->farewell ? pair->farewell : MESSAGE_GAVE_UP, -1);
        connection_destroy(connection);
    } else if (pair->connection && shm->conduit->job->rank < connection->rank) {
        pair->surplus = connection;
    } else {
        connection_destroy(pair->connection);
        pair->connection = connection;
    }
}

static weft_status_t call(const struct shm *shm, int fd, const struct address *address)
{
    struct sockaddr_un name;
    socklen_t name_size = socket_name(address->name, &name);
    const struct hello hello = {{address->secret[0], address->secret[1]},
                                (uint64_t)shm->conduit->job->rank};
    if (connect(fd, (const struct sockaddr *)&name, name_size) == 0) {
        if (!same_user(fd))
            errno = ECONNREFUSED; /* the peer is gone, and another user has its socket's name */
        else if (send(fd, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello)
            return WEFT_OK;
    }
    /*
     * The peer is dead. Its last frames must be delivered before its loss is reported, and a send
     * may not deliver. A socket that is shut down reads as ended, so its watch will do both.
     */
    if (errno == ECONNREFUSED) {
        shutdown(fd, SHUT_RDWR);
        return WEFT_OK;
    }
    /* The listener's backlog is full, or it is dropping callers that have not said hello. */
    if (errno == EAGAIN || errno == EPIPE || errno == ECONNRESET)
        return WEFT_ERR_AGAIN;
    return WEFT_FAIL_SYSTEM("this rank cannot connect to it");
}

weft_status_t pair_dial(struct shm *shm, int rank, const struct address *address)
{
    int fd = WEFT_NEW_FD(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return WEFT_FAIL_SYSTEM("this rank cannot make a socket");
    struct connection *connection = connection_create(shm, fd, rank);
    if (!connection) {
        close(fd);
        return WEFT_FAIL_MEMORY("a connection");
    }
    weft_status_t status = call(shm, fd, address);
    if (status)
        connection_destroy(connection);
    else
        shm->pairs[rank].connection = connection;
    return status;
}
