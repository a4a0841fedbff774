/* Making a ring to a peer, and handing it over. */
#include "shm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define PAGE 4096
#define MIN_RING (2 * (uint64_t)PAGE)
#define MAX_QUEUE 65536
/* The largest Medium, whole. With more, the two sides' copies would overlap less. */
#define MAX_FRAME (65536 + 2 * LINE)

size_t ring_share(const struct shm *shm, int rings)
{
    const struct config *config = weft_component_config(shm->conduit->component);
    uint64_t share = config->memory / (uint64_t)MAX(rings, 1);
    return MAX(MIN(share, config->ring_size) / PAGE * PAGE, MIN_RING);
}

static struct shape choose_shape(const struct shm *shm, const struct address *peer)
{
    uint64_t size = ring_share(shm, shm->conduit->neighbours - 1);
    uint32_t queue = MAX_QUEUE;
    while (queue > size / 4)
        queue /= 2;
    return (struct shape){
        .queue = queue,
        .bulk = (uint32_t)(size - sizeof(struct ring) - queue - OVERHANG),
        .always_fenced = !shm->address.has_membarrier || !peer->has_membarrier,
    };
}

weft_status_t outlet_create(void *self, int rank, const void *address, size_t size,
                            weft_conduit_link_t *link)
{
    struct shm *shm = self;
    if (size != sizeof(struct address))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "its shm address is from another version of Weft");
    struct outlet *out = calloc(1, sizeof *out);
    if (!out)
        return WEFT_FAIL_MEMORY("a ring");
    memcpy(&out->address, address, size);

    struct shape shape = choose_shape(shm, &out->address);
    void *ring;
    weft_status_t status =
        weft_shared_memory_create("weft-ring", ring_size(&shape), &out->memory_fd, &ring);
    if (status) {
        free(out);
        return status;
    }
    out->end = (struct end){cursor_at_start(ring, &shape), shm, rank, .socket = -1};
    out->end.cursor.ring->receiver_flags = shape.always_fenced ? FENCE : 0;
    out->end.cursor.ring->sender_flags = shape.always_fenced ? FENCE : 0;
    shm->pairs[rank].out = out;
    link->link = out;
    link->max_frame = MIN(shape.bulk / 2 / LINE * LINE, MAX_FRAME);
    return WEFT_OK;
}

void outlet_destroy(struct outlet *out)
{
    if (!out)
        return;
    if (out->blocked)
        LIST_REMOVE(out, blocked_node);
    if (out->memory_fd >= 0)
        close(out->memory_fd);
    end_close(&out->end);
    free(out);
}

static bool say_hello(const struct outlet *out, int fd)
{
    struct hello hello = {{out->address.secret[0], out->address.secret[1]},
                          (uint32_t)out->end.shm->conduit->job->rank,
                          out->end.cursor.shape};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &out->memory_fd, sizeof(int));
    return sendmsg(fd, &message, MSG_NOSIGNAL) == sizeof hello;
}

static weft_status_t call(const struct outlet *out, int fd)
{
    struct sockaddr_un name;
    socklen_t name_size = socket_name(out->address.name, &name);
    if (connect(fd, (const struct sockaddr *)&name, name_size) == 0) {
        if (!same_user(fd))
            errno = ECONNREFUSED; /* the peer has gone, and someone else has taken its name */
        else if (say_hello(out, fd))
            return WEFT_OK;
    }
    if (errno == ECONNREFUSED)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "its process has ended");
    /* A full backlog, too many descriptors in transit, or a listener that is shedding callers. */
    if (errno == EAGAIN || errno == ETOOMANYREFS || errno == EPIPE || errno == ECONNRESET)
        return WEFT_ERR_AGAIN;
    return WEFT_FAIL_SYSTEM("cannot pass it a ring");
}

static void on_bell(unsigned events, void *user)
{
    (void)events;
    end_listen(user);
}

weft_status_t outlet_dial(struct outlet *out)
{
    struct end *end = &out->end;
    if (end->socket >= 0)
        return WEFT_ERR_AGAIN; /* refused: on_bell is about to report it */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return WEFT_FAIL_SYSTEM("cannot make a socket");
    weft_status_t status = weft_watch_create(end->shm->conduit->job->loop, fd, WEFT_READABLE,
                                             on_bell, end, &end->watch);
    if (!status)
        status = call(out, fd);
    /*
     * What a dead peer sent must be delivered before its loss, which cannot be done from a send.
     * A socket that is not connected reads as ended, so leave that to its watch.
     */
    if (status == WEFT_ERR_PEER_LOST) {
        shutdown(fd, SHUT_RDWR);
        end->socket = fd;
        return WEFT_ERR_AGAIN;
    }
    if (status) {
        weft_watch_destroy(end->watch);
        end->watch = NULL;
        close(fd);
        return status;
    }
    end->socket = fd;
    close(out->memory_fd);
    out->memory_fd = -1;
    return WEFT_OK;
}
