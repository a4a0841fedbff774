#include "framework/conduit/link/island.h"

#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Two ranks use the first transport that they share, so only a rank's first makes an island. */
static const struct transport *island_transport(const struct worker *worker)
{
    for (unsigned i = 0; i < worker->transports.count; i++) {
        const struct transport *transport = &worker->transports.items[i];
        if (transport->open)
            return transport->ops.expose && transport->ops.map ? transport : NULL;
    }
    return NULL;
}

uint64_t island_id(const struct worker *worker)
{
    const struct transport *transport = island_transport(worker);
    if (!transport)
        return 0;
    const uint8_t salt[crypto_shorthash_KEYBYTES] = {
        (uint8_t)(transport - worker->transports.items)};
    const char *reach = transport->address.reach;
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)reach, strlen(reach), salt);
    return hash | 1;
}

weft_status_t island_memory_make(struct island_memory *memory, const struct worker *worker,
                                 size_t size, uint8_t key[WEFT_CONDUIT_MAX_KEY])
{
    struct island_memory made = {
        .size = size, .transport = island_transport(worker), .is_own = true};
    weft_status_t status = weft_shared_memory_create("weft-board", size, &made.fd, &made.base);
    if (status)
        return status;
    status = made.transport->ops.expose(made.transport->exposer, made.base, size, made.fd, key,
                                        &made.exposure);
    if (status) {
        munmap(made.base, size);
        close(made.fd);
    } else {
        *memory = made;
    }
    return status;
}

weft_status_t island_memory_map(struct island_memory *memory, struct worker *worker, int rank,
                                size_t size, const uint8_t key[WEFT_CONDUIT_MAX_KEY])
{
    struct peer *peer;
    weft_status_t status = peer_get(worker, rank, &peer);
    if (status)
        return status;
    const struct transport *transport = peer->route.transport;
    if (peer->loss)
        return peer_error(peer);
    if (!transport->ops.map)
        return WEFT_FAIL(WEFT_ERR_UNSUPPORTED, "the conduit to rank %d maps no memory", rank);
    void *base;
    status = transport->ops.map(peer->route.link.link, key, size, &base);
    if (!status)
        *memory = (struct island_memory){.base = base, .size = size, .transport = transport};
    return status;
}

void island_memory_close_file(struct island_memory *memory)
{
    if (memory->is_own && memory->fd >= 0)
        close(memory->fd);
    memory->fd = -1;
}

void island_memory_fini(struct island_memory *memory)
{
    if (!memory->base)
        return;
    const struct transport *transport = memory->transport;
    if (memory->is_own && transport->ops.conceal)
        transport->ops.conceal(transport->self, memory->exposure);
    if (memory->is_own)
        munmap(memory->base, memory->size);
    else if (transport->ops.unmap)
        transport->ops.unmap(transport->self, memory->base, memory->size);
    island_memory_close_file(memory);
    *memory = (struct island_memory){0};
}
