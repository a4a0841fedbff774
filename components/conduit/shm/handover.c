/* Making a ring, passing it to a neighbour, and mapping the one that the neighbour passes. */
#include "shm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define RING_UNIT 4096 /* divides every page size */
#define MIN_RING 8192
#define MAX_QUEUE 65536
/*
 * Enough for the largest Medium. With larger frames, sender and receiver would overlap their
 * copying less.
 */
#define MAX_FRAME (65536 + 2 * LINE)

size_t ring_share(const struct shm *shm, int rings)
{
    const struct config *config = weft_component_config(shm->conduit->component);
    uint64_t page = (uint64_t)getpagesize();
    uint64_t pages = MAX(config->memory / page, 1);
    uint64_t count = (uint64_t)MAX(rings, 1);
    uint64_t share = count <= pages ? pages / count * page : page / howmany(count, pages);
    share = MIN(share, config->ring_size);
    return (size_t)MAX(share - share % (share < page ? RING_UNIT : page), MIN_RING);
}

static struct shape choose_shape(const struct shm *shm, const struct address *peer)
{
    uint64_t size = ring_share(shm, (shm->conduit->neighbours - 1) * shm->conduit->workers);
    uint32_t queue = MAX_QUEUE;
    while (queue > size / 4)
        queue /= 2;
    return (struct shape){
        .queue = queue,
        .bulk = (uint32_t)(size - sizeof(struct ring) - queue - OVERHANG),
        .always_fenced = !shm->address.has_membarrier || !peer->has_membarrier,
    };
}

static weft_status_t make_ring(struct outlet *out)
{
    const struct shape shape = choose_shape(out->end.shm, &out->address);
    struct ring *ring;
    weft_status_t status = file_take_ring(out, ring_size(&shape), &ring);
    if (status)
        return WEFT_FAIL(status, "this rank has no ring for it: %s", weft_last_error());
    ring->shape = shape;
    ring->receiver_flags = shape.always_fenced ? FENCE : 0;
    ring->sender_flags = shape.always_fenced ? FENCE : 0;
    out->end.cursor = cursor_at_start(ring, &shape);
    return WEFT_OK;
}

static weft_status_t pass_ring(struct outlet *out)
{
    const struct connection *connection = out->end.shm->pairs[out->end.rank].connection;
    if (message_send(connection->socket, MESSAGE_RING + out->place, out->memory_fd)) {
        close(out->memory_fd);
        out->memory_fd = -1;
        return WEFT_OK;
    }
    /* The socket is full, or this user has too many descriptors in flight on Unix sockets. */
    bool busy = errno == EAGAIN || errno == ETOOMANYREFS;
    /* The connection's watch is about to report the peer lost. */
    bool ended = errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN;
    return busy || ended ? WEFT_ERR_AGAIN : WEFT_FAIL_SYSTEM("this rank cannot pass it a ring");
}

weft_status_t outlet_create(void *self, int rank, const void *address, size_t size,
                            weft_conduit_link_t *link)
{
    struct shm *shm = self;
    struct pair *pair = &shm->pairs[rank];
    if (size != sizeof(struct address))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "its shm address is from another version of Weft");
    struct outlet *out = allocate_lines(sizeof *out);
    if (!out)
        return WEFT_FAIL_MEMORY("a ring");
    memcpy(&out->address, address, size);
    out->end = (struct end){.shm = shm, .rank = rank};
    weft_status_t status = make_ring(out);
    if (status) {
        /* A lack of memory does not lose the peer, and a farewell would turn its calls away. */
        if (status != WEFT_ERR_NO_MEMORY)
            pair_set_farewell(pair, errno);
        free(out);
        return status;
    }
    /* Passing the ring now frees its descriptor sooner. If that fails, the first send tries
     * again. */
    if (pair->connection)
        pass_ring(out);
    pair->out = out;
    link->link = out;
    link->max_frame = MIN(out->end.cursor.shape.bulk / 2 / LINE * LINE, MAX_FRAME);
    return WEFT_OK;
}

weft_status_t outlet_hand_over(struct outlet *out)
{
    struct shm *shm = out->end.shm;
    struct pair *pair = &shm->pairs[out->end.rank];
    /* A neighbour that has dialled already needs no second connection. */
    if (!pair->connection)
        listener_accept(shm);
    weft_status_t status =
        pair->connection ? WEFT_OK : pair_dial(shm, out->end.rank, &out->address);
    if (!status)
        status = pass_ring(out);
    if (status == WEFT_ERR_SYSTEM)
        pair_set_farewell(pair, errno);
    return status;
}

void outlet_destroy(struct outlet *out)
{
    if (!out)
        return;
    if (out->blocked)
        LIST_REMOVE(out, blocked_node);
    if (out->memory_fd >= 0)
        close(out->memory_fd);
    file_release(out->file);
    free(out);
}

weft_status_t inlet_create(struct shm *shm, int rank, int memory_fd, unsigned place)
{
    /* The rings of a file are of one size, so the first one's shape says where the others lie. */
    struct shape shape;
    errno = EPROTO;
    if (pread(memory_fd, &shape, sizeof shape, offsetof(struct ring, shape)) != sizeof shape ||
        !shape.queue)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "what it passed is not a ring");
    struct inlet *in = allocate_lines(sizeof *in);
    if (!in)
        return WEFT_FAIL_MEMORY("a neighbour's ring");
    struct ring *ring;
    weft_status_t status = file_map_ring(in, memory_fd, ring_size(&shape), place, &ring);
    if (status) {
        free(in);
        return status;
    }
    shape.always_fenced = ring->shape.always_fenced;
    in->end = (struct end){cursor_at_start(ring, &shape), shm, rank};
    in->fenced_until = UINT64_MAX;
    shm->pairs[rank].in = in;
    inlet_activate(in);
    return WEFT_OK;
}

void inlet_destroy(struct inlet *in)
{
    if (!in)
        return;
    inlet_deactivate(in);
    munmap(in->mapping, in->mapped);
    free(in);
}
