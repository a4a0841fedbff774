/* Accepting rings: only from this user, and only with the secret that the job was told. */
#include "shm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SILENT_CALLERS 64 /* beyond one for each neighbour, the oldest is dropped */
#define ACCEPTS_PER_TURN 64
#define PAUSE_NS 10000000

void inlet_destroy(struct inlet *in)
{
    if (!in)
        return;
    inlet_deactivate(in);
    end_close(&in->end);
    free(in);
}

static void forget_caller(struct inlet *in)
{
    TAILQ_REMOVE(&in->end.shm->callers, in, node);
    in->end.shm->caller_count--;
}

static bool is_from_job(const struct shm *shm, const struct hello *hello)
{
    const uint64_t *secret = shm->address.secret;
    return ((hello->secret[0] ^ secret[0]) | (hello->secret[1] ^ secret[1])) == 0 &&
           hello->rank < (uint32_t)shm->conduit->job->size && !shm->pairs[hello->rank].in &&
           !shm->pairs[hello->rank].lost && hello->shape.queue;
}

static bool adopt(struct inlet *in, const struct hello *hello, int memory_fd)
{
    struct shm *shm = in->end.shm;
    int rank = (int)hello->rank;
    void *ring = NULL;
    if (memory_fd < 0) {
        errno = EMFILE;
        weft_error_system("cannot receive its ring");
    } else {
        weft_shared_memory_map(memory_fd, ring_size(&hello->shape), &ring);
    }
    if (!ring) {
        weft_conduit_lost(shm->conduit, rank, weft_last_error());
        return false;
    }
    in->end.cursor = cursor_at_start(ring, &hello->shape);
    in->end.rank = rank;
    in->fenced_until = UINT64_MAX;
    shm->pairs[rank].in = in;
    inlet_activate(in);
    return true;
}

/* Adopts the caller or drops it, unless it has yet to speak. */
static void hear(struct inlet *in)
{
    struct hello hello;
    /* No room for padding, in which a second descriptor would fit. */
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(in->end.socket, &message, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == EAGAIN)
        return;
    int memory_fd = -1;
    const struct cmsghdr *rights = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == sizeof control)
        memcpy(&memory_fd, CMSG_DATA(rights), sizeof memory_fd);

    forget_caller(in);
    if (got != sizeof hello || !is_from_job(in->end.shm, &hello) || !adopt(in, &hello, memory_fd))
        inlet_destroy(in);
    if (memory_fd >= 0)
        close(memory_fd);
}

static void on_inlet(unsigned events, void *user)
{
    (void)events;
    struct inlet *in = user;
    if (!in->end.cursor.ring)
        hear(in);
    else if (end_listen(&in->end))
        inlet_activate(in);
}

/* After the shutdown, a rank that was only slow fails to speak, and so knows to call again. */
static void drop_oldest(struct shm *shm)
{
    struct inlet *oldest = TAILQ_FIRST(&shm->callers);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a caller leaves the queue before it is freed
    shutdown(oldest->end.socket, SHUT_RD);
    hear(oldest);
}

/* Frees a descriptor for accept, if any can be had. */
static bool make_way(struct shm *shm)
{
    if (shm->caller_count) {
        drop_oldest(shm);
        return true;
    }
    if (shm->spare < 0)
        return false;
    close(shm->spare);
    shm->spare = -1;
    return true;
}

/* Returns false, leaving `fd` open, if there is no memory for it. */
static bool admit(struct shm *shm, int fd)
{
    struct inlet *in = calloc(1, sizeof *in);
    if (!in || weft_watch_create(shm->conduit->job->loop, fd, WEFT_READABLE, on_inlet, in,
                                 &in->end.watch)) {
        free(in);
        return false;
    }
    in->end.shm = shm;
    in->end.socket = fd;
    TAILQ_INSERT_TAIL(&shm->callers, in, node);
    shm->caller_count++;
    hear(in);
    if (shm->caller_count > shm->conduit->neighbours + SILENT_CALLERS)
        drop_oldest(shm);
    return true;
}

/* Hanging up tells the caller that this rank is gone, which is better than silence. */
static void turn_away(const struct shm *shm, int fd)
{
    weft_log(shm->conduit->component, 0, "out of memory for a peer's ring, so that peer is lost");
    close(fd);
}

static void accept_some(struct shm *shm, int most)
{
    while (most--) {
        int fd = accept4(shm->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0 && !same_user(fd)) {
            close(fd);
        } else if (fd >= 0) {
            if (!admit(shm, fd))
                turn_away(shm, fd);
        } else if (errno == EAGAIN) {
            break;
        } else if ((errno != EMFILE && errno != ENFILE) || !make_way(shm)) {
            weft_watch_change(shm->listening, 0);
            weft_timer_start(shm->pause, PAUSE_NS);
            break;
        }
    }
    if (shm->spare < 0)
        shm->spare = eventfd(0, EFD_CLOEXEC);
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

void listener_catch_up(struct shm *shm)
{
    accept_some(shm, SOMAXCONN + 1);
    for (struct inlet *in = TAILQ_FIRST(&shm->callers), *next; in; in = next) {
        next = TAILQ_NEXT(in, node);
        hear(in);
    }
}

weft_status_t listener_open(struct shm *shm)
{
    struct sockaddr_un name;
    socklen_t name_size = socket_name(shm->address.name, &name);
    shm->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (shm->listener < 0 || bind(shm->listener, (const struct sockaddr *)&name, name_size) ||
        listen(shm->listener, SOMAXCONN))
        return WEFT_FAIL_SYSTEM("cannot listen on a Unix socket");
    shm->spare = eventfd(0, EFD_CLOEXEC);
    weft_loop_t *loop = shm->conduit->job->loop;
    weft_status_t status = weft_timer_create(loop, on_pause_over, shm, &shm->pause);
    return status ? status
                  : weft_watch_create(loop, shm->listener, WEFT_READABLE, on_caller, shm,
                                      &shm->listening);
}

void listener_close(struct shm *shm)
{
    for (struct inlet *in = TAILQ_FIRST(&shm->callers), *next; in; in = next) {
        next = TAILQ_NEXT(in, node);
        inlet_destroy(in);
    }
    weft_timer_destroy(shm->pause);
    weft_watch_destroy(shm->listening);
    if (shm->listener >= 0)
        close(shm->listener);
    if (shm->spare >= 0)
        close(shm->spare);
}
