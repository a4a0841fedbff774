/*
 * Operations and their chunks, and each peer's share of them.
 *
 * A peer may have another while it holds fewer than are left (the dynamic threshold of Choudhury
 * and Hahne), so one that stops keeps at most half, the next a quarter, and so on. The pool is
 * fixed unless lost or stopped peers hold all of it. It then grows, as libfabric cannot be made
 * to give a send back.
 */
#include "rdma.h"

#include <stdlib.h>
#include <sys/mman.h>

#define GROWTH 16
#define STARVED_NS (UINT64_C(50) * 1000 * 1000)
#define CHUNK_ALIGNMENT 64

struct slab {
    struct slab *next;
    char *memory;
    size_t size;
    struct fid_mr *mr;
    int count;
    struct op ops[];
};

static void slab_free(struct slab *slab)
{
    if (slab->memory != MAP_FAILED)
        munmap(slab->memory, slab->size);
    free(slab);
}

weft_status_t ops_create(struct rdma *rdma, int count, struct op **list)
{
    struct slab *slab = calloc(1, sizeof *slab + (size_t)count * sizeof *slab->ops);
    if (!slab)
        return WEFT_FAIL_MEMORY("RDMA operations");
    size_t stride = (rdma->config->chunk_size + CHUNK_ALIGNMENT - 1) & -(size_t)CHUNK_ALIGNMENT;
    slab->count = count;
    slab->size = (size_t)count * stride;
    slab->memory =
        mmap(NULL, slab->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    weft_status_t status = WEFT_OK;
    if (slab->memory == MAP_FAILED)
        status = WEFT_FAIL_MEMORY("RDMA chunks");
    else if (needs(rdma, FI_MR_LOCAL))
        status = memory_register(rdma, slab->memory, slab->size,
                                 FI_SEND | FI_RECV | FI_READ | FI_WRITE, &slab->mr);
    if (status) {
        slab_free(slab);
        return status;
    }

    for (int i = count - 1; i >= 0; i--) {
        slab->ops[i] = (struct op){.next = *list,
                                   .chunk = slab->memory + (size_t)i * stride,
                                   .desc = slab->mr ? fi_mr_desc(slab->mr) : NULL};
        *list = &slab->ops[i];
    }
    slab->next = rdma->slabs;
    rdma->slabs = slab;
    return WEFT_OK;
}

/* Whether the pool has been empty, with nothing coming back, for so long that it has to grow. */
static bool starved(struct rdma *rdma)
{
    uint64_t now = weft_now_ns();
    if (!rdma->starved_ns)
        rdma->starved_ns = now;
    return now - rdma->starved_ns >= STARVED_NS;
}

weft_status_t op_take(struct peer *peer, enum op_kind kind, struct op **op)
{
    struct rdma *rdma = peer->rdma;
    if (peer->in_flight >= rdma->bound - rdma->in_flight) {
        if (peer->in_flight || !starved(rdma)) {
            rdma->refused = true;
            return WEFT_ERR_AGAIN;
        }
        rdma->starved_ns = 0;
        rdma->bound += GROWTH;
        weft_log(rdma->conduit->component, 1, "stalled peers hold every chunk; allowing %d",
                 rdma->bound);
    }
    if (!rdma->free) {
        weft_status_t status = ops_create(rdma, GROWTH, &rdma->free);
        if (status)
            return status;
    }
    *op = rdma->free;
    rdma->free = (*op)->next;
    (*op)->kind = kind;
    (*op)->peer = peer;
    rdma->in_flight++;
    peer->in_flight++;
    peer->system_sends += kind == OP_SEND_SYSTEM;
    return WEFT_OK;
}

void op_release(struct op *op)
{
    struct peer *peer = op->peer;
    struct rdma *rdma = peer->rdma;
    peer->system_sends -= op->kind == OP_SEND_SYSTEM;
    if (is_transfer(op))
        transfer_fini(op);
    peer->in_flight--;
    if (!peer->gone) {
        rdma->in_flight--;
        rdma->starved_ns = 0;
    }
    op->peer = NULL;
    op->next = rdma->free;
    rdma->free = op;
}

void op_postpone(struct rdma *rdma, struct op *op)
{
    op->next = rdma->unposted;
    rdma->unposted = op;
}

void pool_write_off(struct peer *peer)
{
    struct rdma *rdma = peer->rdma;
    rdma->in_flight -= peer->in_flight;
    rdma->registrations -= peer->registrations;
    for (struct slab *slab = rdma->slabs; slab && peer->in_flight; slab = slab->next)
        for (int i = 0; i < slab->count; i++)
            if (slab->ops[i].peer == peer && is_transfer(&slab->ops[i]))
                transfer_revoke(&slab->ops[i]);
}

void pool_deregister(struct rdma *rdma)
{
    for (struct slab *slab = rdma->slabs; slab; slab = slab->next) {
        for (int i = 0; i < slab->count; i++)
            if (is_transfer(&slab->ops[i]))
                transfer_revoke(&slab->ops[i]);
        memory_deregister(&slab->mr);
    }
}

void pool_free(struct rdma *rdma)
{
    while (rdma->slabs) {
        struct slab *slab = rdma->slabs;
        rdma->slabs = slab->next;
        for (int i = 0; i < slab->count; i++)
            if (is_transfer(&slab->ops[i]))
                transfer_fini(&slab->ops[i]);
        slab_free(slab);
    }
}

weft_status_t not_posted(struct rdma *rdma, const char *call, ssize_t error)
{
    if (error != -FI_EAGAIN)
        return fabric_fail(rdma, call, error);
    rdma->refused = true;
    return WEFT_ERR_AGAIN;
}
