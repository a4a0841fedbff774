/* Opening and closing the shm conduit, and the mapping of segments. */
#include "shm.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FDS_PER_PEER 2 /* one for the conduit, and one for control messages */
#define SPARE_FDS 16

static const weft_param_t params[] = {
    {"memory", WEFT_PARAM_SIZE, 4, offsetof(struct config, memory), "3M",
     "Shared memory that a rank divides among the rings to its neighbours; each gets at least 8K",
     .min = "8K", .max = "64G", .candidates = "1M,3M,16M"},
    {"ring_size", WEFT_PARAM_SIZE, 5, offsetof(struct config, ring_size), "2M",
     "The most that one ring gets of conduit_shm_memory", .min = "8K", .max = "1G",
     .candidates = "512K,1M,2M,3M"},
    {0},
};

/*
 * Tells a peer where to find a segment. The peer checks the inode, since across containers the pid
 * may name another process.
 */
struct key {
    uint64_t device;
    uint64_t inode;
    int32_t pid;
    int32_t fd;
};

static void pair_close(struct pair *pair)
{
    outlet_destroy(pair->out);
    inlet_destroy(pair->in);
    connection_destroy(pair->connection);
    connection_destroy(pair->surplus);
    *pair = (struct pair){.farewell = pair->farewell};
}

/*
 * The neighbour may be alive, so tell it why. It would otherwise report that this process has
 * ended.
 */
static void disconnect(void *self, int rank)
{
    struct pair *pair = &((struct shm *)self)->pairs[rank];
    if (!pair->farewell)
        pair->farewell = MESSAGE_GAVE_UP;
    if (pair->connection)
        message_send(pair->connection->socket, pair->farewell, -1);
    pair_close(pair);
}

static void close_shm(void *self)
{
    struct shm *shm = self;
    listener_close(shm);
    for (int rank = 0; shm->pairs && rank < shm->conduit->job->size; rank++) {
        if (shm->pairs[rank].out || shm->pairs[rank].connection)
            pair_close(&shm->pairs[rank]);
    }
    file_stop_filling(shm);
    free(shm->pairs);
    free(shm);
}

/*
 * Checks that a ring can be made. If opening fails, another conduit is used; failing at the first
 * send would lose the peer.
 */
static weft_status_t try_shared_memory(const struct shm *shm)
{
    size_t size = ring_share(shm, 1);
    int fd;
    void *base;
    weft_status_t status = weft_shared_memory_create("weft-ring", size, &fd, &base);
    if (!status) {
        munmap(base, size);
        close(fd);
    }
    return status;
}

/*
 * The reach key includes the user namespace, since a user id means nothing outside its namespace.
 */
static void describe_reach(struct shm *shm)
{
    uint64_t host;
    memcpy(&host, shm->conduit->job->host_id, sizeof host);
    struct stat users = {0};
    stat("/proc/self/ns/user", &users);
    snprintf(shm->reach, sizeof shm->reach, "host %016" PRIx64 ", user %u of %ju", host, geteuid(),
             (uintmax_t)users.st_ino);
}

static weft_status_t open_shm(weft_conduit_t *conduit, void **self)
{
    struct shm *shm = allocate_lines(sizeof *shm);
    if (!shm)
        return WEFT_FAIL_MEMORY("the shm conduit");
    shm->conduit = conduit;
    shm->listener = shm->spare = -1;
    TAILQ_INIT(&shm->active);
    TAILQ_INIT(&shm->callers);
    shm->pairs = calloc((size_t)conduit->job->size, sizeof *shm->pairs);

    weft_status_t status =
        shm->pairs ? try_shared_memory(shm) : WEFT_FAIL_MEMORY("the shm conduit");
    if (!status && getrandom(&shm->address, sizeof shm->address, 0) != sizeof shm->address)
        status = WEFT_FAIL_SYSTEM("cannot get random bytes");
    if (!status)
        status = listener_open(shm);
    if (status) {
        close_shm(shm);
        return status;
    }
    shm->address.has_membarrier =
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
    describe_reach(shm);
    *self = shm;
    return WEFT_OK;
}

static weft_status_t get_address(void *self, weft_conduit_address_t *address)
{
    const struct shm *shm = self;
    address->reach = shm->reach;
    address->flags = WEFT_CONDUIT_REOPENS;
    address->bytes = &shm->address;
    address->size = sizeof shm->address;
    address->key_size = sizeof(struct key);
    return WEFT_OK;
}

/*
 * Whether descriptors are running out. WEFT_NEW_FD leaves one near the top of the low numbers only
 * if the hard limit is close. The last ones are kept for connections: a segment can do without a
 * descriptor, but a connection cannot.
 */
static bool descriptors_are_scarce(const struct shm *shm, int fd)
{
    struct rlimit limit = {.rlim_cur = FD_SETSIZE};
    getrlimit(RLIMIT_NOFILE, &limit);
    int64_t top = (int64_t)MIN(limit.rlim_cur, FD_SETSIZE);
    int64_t kept = MIN(FDS_PER_PEER * (int64_t)shm->conduit->job->size + SPARE_FDS, top / 2);
    return fd < top && fd >= top - kept;
}

static weft_status_t expose(void *self, void *base, size_t size, int fd, void *key, void **region)
{
    (void)size;
    if (descriptors_are_scarce(self, fd)) {
        weft_error_system_text("its descriptor cannot be kept", EMFILE);
        return WEFT_ERR_LIMIT;
    }
    struct stat file;
    if (fstat(fd, &file))
        return WEFT_FAIL_SYSTEM("cannot identify the segment");
    memcpy(key, &(struct key){file.st_dev, file.st_ino, getpid(), fd}, sizeof(struct key));
    *region = base;
    return WEFT_OK;
}

/* The segment is opened through /proc, so that its owner need not be inside Weft. */
static weft_status_t map(void *link, const void *key_bytes, size_t size, void **base)
{
    (void)link;
    struct key key;
    memcpy(&key, key_bytes, sizeof key);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", key.pid, key.fd);
    struct stat file;
    if (stat(path, &file))
        return WEFT_FAIL_SYSTEM("cannot see %s", path);
    if (file.st_dev != key.device || file.st_ino != key.inode)
        return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "%s is another process's file", path);
    int fd = WEFT_NEW_FD(open(path, O_RDWR | O_CLOEXEC));
    if (fd < 0)
        return WEFT_FAIL_SYSTEM("cannot open %s", path);
    weft_status_t status = weft_shared_memory_map(fd, size, base);
    close(fd);
    return status;
}

static void unmap(void *self, void *base, size_t size)
{
    (void)self;
    munmap(base, size);
}

static const weft_conduit_ops_t ops = {
    .struct_size = sizeof ops,
    .open = open_shm,
    .close = close_shm,
    .address = get_address,
    .connect = outlet_create,
    .send = outlet_send,
    .poll = rings_poll,
    .arm = rings_arm,
    .disconnect = disconnect,
    .expose = expose,
    .map = map,
    .unmap = unmap,
};

WEFT_COMPONENT(conduit, shm, WEFT_CONDUIT_VERSION, 100, 0,
               .summary = "shared memory, between ranks on one host", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
