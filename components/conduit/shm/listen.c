/* Accepts connections: only from this user, and only with the secret from this rank's address. */
#include "shm.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SILENT_CALLERS 64 /* callers without a hello, beyond one for each neighbour */
#define ACCEPTS_PER_TURN 64
#define PAUSE_NS 10000000

static bool is_from_job(const struct shm *shm, const struct hello *hello)
{
    const uint64_t *secret = shm->address.secret;
    return ((hello->secret[0] ^ secret[0]) | (hello->secret[1] ^ secret[1])) == 0 &&
           hello->rank < (uint64_t)shm->conduit->job->size;
}

void caller_read_hello(struct connection *caller)
{
    struct shm *shm = caller->shm;
    struct hello hello;
    ssize_t got = recv(caller->socket, &hello, sizeof hello, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    TAILQ_REMOVE(&shm->callers, caller, caller_node);
    shm->caller_count--;
    if (got != sizeof hello || !is_from_job(shm, &hello)) {
        connection_destroy(caller);
        return;
    }
    caller->rank = (int)hello.rank;
    pair_join(caller);
}

/*
 * Drops the oldest caller that has not said hello. If it is a rank that was only slow, the shutdown
 * makes its hello fail, and it dials again.
 */
static void drop_oldest(struct shm *shm)
{
    struct connection *oldest = TAILQ_FIRST(&shm->callers);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a caller leaves the queue before it is freed
    if (recv(oldest->socket, &(char){0}, 1, MSG_PEEK) < 0)
        shutdown(oldest->socket, SHUT_RD);
    caller_read_hello(oldest);
}

/*
 * Closes a connection that this rank has no descriptor or memory for. The neighbour is lost, as it
 * may have passed its ring over that connection. If it has yet to say hello, that fails instead,
 * and it dials again.
 */
static void refuse(struct shm *shm, int fd, int error)
{
    struct hello hello;
    shutdown(fd, SHUT_RD);
    if (same_user(fd) && recv(fd, &hello, sizeof hello, 0) == sizeof hello &&
        is_from_job(shm, &hello)) {
        struct pair *pair = &shm->pairs[hello.rank];
        pair_set_farewell(pair, error);
        message_send(fd, pair->farewell, -1);
        weft_error_system_text("this rank cannot accept its connection", error);
        weft_conduit_lost(shm->conduit, (int)hello.rank, weft_last_error());
    }
    close(fd);
}

static void admit(struct shm *shm, int fd)
{
    struct connection *caller = connection_create(shm, fd, -1);
    if (!caller) {
        refuse(shm, fd, ENOMEM);
        return;
    }
    TAILQ_INSERT_TAIL(&shm->callers, caller, caller_node);
    shm->caller_count++;
    caller_read_hello(caller);
    if (shm->caller_count > shm->conduit->neighbours + SILENT_CALLERS)
        drop_oldest(shm);
}

static int accept_one(const struct shm *shm)
{
    return WEFT_NEW_FD(accept4(shm->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

/*
 * When no descriptor is left, frees the spare one to accept a caller and refuse it. A caller that
 * was left in the backlog would wait for ever. Returns whether there was a caller.
 */
static bool turn_away(struct shm *shm, int error)
{
    if (shm->spare >= 0)
        close(shm->spare);
    int fd = accept_one(shm);
    if (fd >= 0)
        refuse(shm, fd, error);
    shm->spare = WEFT_NEW_FD(eventfd(0, EFD_CLOEXEC));
    return fd >= 0;
}

static void accept_some(struct shm *shm, int most)
{
    while (most--) {
        int fd = accept_one(shm);
        bool no_descriptor = fd < 0 && (errno == EMFILE || errno == ENFILE);
        if (fd >= 0 && same_user(fd)) {
            admit(shm, fd);
        } else if (fd >= 0) {
            close(fd);
        } else if (errno == EAGAIN) {
            break;
        } else if (no_descriptor && shm->caller_count) {
            drop_oldest(shm);
        } else if (!no_descriptor || !turn_away(shm, errno)) {
            weft_watch_change(shm->listening, 0);
            weft_timer_start(shm->pause, PAUSE_NS);
            break;
        }
    }
}

static void on_caller(unsigned events, void *user)
{
    (void)events;
    accept_some(user, ACCEPTS_PER_TURN);
}

static void on_pause_over(void *user)
{
    struct shm *shm = user;
    if (weft_watch_change(shm->listening, WEFT_READABLE))
        weft_timer_start(shm->pause, PAUSE_NS);
}

void listener_accept(struct shm *shm)
{
    accept_some(shm, SOMAXCONN + 1);
}

void listener_catch_up(struct shm *shm)
{
    listener_accept(shm);
    for (struct connection *caller = TAILQ_FIRST(&shm->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, caller_node);
        caller_read_hello(caller);
    }
}

weft_status_t listener_open(struct shm *shm)
{
    struct sockaddr_un name;
    socklen_t name_size = socket_name(shm->address.name, &name);
    shm->listener = WEFT_NEW_FD(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (shm->listener < 0 || bind(shm->listener, (const struct sockaddr *)&name, name_size) ||
        listen(shm->listener, SOMAXCONN))
        return WEFT_FAIL_SYSTEM("cannot listen on a Unix socket");
    shm->spare = WEFT_NEW_FD(eventfd(0, EFD_CLOEXEC));
    if (shm->spare < 0)
        return WEFT_FAIL_SYSTEM("cannot make an eventfd");
    weft_loop_t *loop = shm->conduit->job->loop;
    weft_status_t status = weft_timer_create(loop, on_pause_over, shm, &shm->pause);
    return status ? status
                  : weft_watch_create(loop, shm->listener, WEFT_READABLE, on_caller, shm,
                                      &shm->listening);
}

void listener_close(struct shm *shm)
{
    for (struct connection *caller = TAILQ_FIRST(&shm->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, caller_node);
        connection_destroy(caller);
    }
    weft_timer_destroy(shm->pause);
    weft_watch_destroy(shm->listening);
    if (shm->listener >= 0)
        close(shm->listener);
    if (shm->spare >= 0)
        close(shm->spare);
}
