/* Opening and closing the shm conduit. */
#include "shm.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const weft_param_t params[] = {
    {"memory", WEFT_PARAM_SIZE, 4, offsetof(struct config, memory), "3M",
     "Shared memory that a rank divides among the rings to its neighbours; each gets at least 8K",
     .min = "8K", .max = "64G", .candidates = "1M,3M,16M"},
    {"ring_size", WEFT_PARAM_SIZE, 5, offsetof(struct config, ring_size), "2M",
     "The most that one ring gets of conduit_shm_memory", .min = "8K", .max = "1G",
     .candidates = "512K,1M,2M,3M"},
    {0},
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
    stat("/proc/thread-self/ns/user", &users);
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
    address->flags = WEFT_CONDUIT_ONE_HOST | WEFT_CONDUIT_REOPENS;
    address->bytes = &shm->address;
    address->size = sizeof shm->address;
    return WEFT_OK;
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
};

WEFT_COMPONENT(conduit, shm, WEFT_CONDUIT_VERSION, 100, 0,
               .summary = "shared memory, between ranks on one host", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
