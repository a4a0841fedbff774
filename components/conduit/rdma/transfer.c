/* Puts and gets as RMA, and the local memory that the provider is given for each. */
#include "rdma.h"

#include <rdma/fi_rma.h>

#include <stdlib.h>
#include <string.h>

static size_t piece_size(const struct rma *rma)
{
    return rma->left < rma->buffer_size ? rma->left : rma->buffer_size;
}

ssize_t piece_post(struct rdma *rdma, struct op *op)
{
    struct rma *rma = &op->rma;
    size_t size = piece_size(rma);
    const struct iovec local = {rma->buffer, size};
    const struct fi_rma_iov remote = {.addr = rma->remote, .len = size, .key = rma->key};
    const struct fi_msg_rma message = {.msg_iov = &local,
                                       .desc = &rma->desc,
                                       .iov_count = 1,
                                       .addr = op->peer->address,
                                       .rma_iov = &remote,
                                       .rma_iov_count = 1,
                                       .context = &op->context};
    if (op->kind == OP_GET)
        return fi_readmsg(rdma->ep, &message, FI_COMPLETION);
    if (rma->buffer != rma->local)
        memcpy(rma->buffer, rma->local, size);
    return fi_writemsg(rdma->ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

bool piece_finish(struct op *op)
{
    struct rma *rma = &op->rma;
    size_t size = piece_size(rma);
    if (op->kind == OP_GET && rma->buffer != rma->local)
        memcpy(rma->local, rma->buffer, size);
    rma->local += size;
    rma->remote += size;
    rma->left -= size;
    return rma->left == 0;
}

static void use_buffer(struct rma *rma, char *buffer, size_t size, void *desc)
{
    rma->buffer = buffer;
    rma->buffer_size = size;
    rma->desc = desc;
}

static void count_registration(struct peer *peer, int change)
{
    peer->registrations += change;
    if (!peer->gone)
        peer->rdma->registrations += change;
}

/*
 * A software provider cannot be stopped from finishing a get after its peer is dropped, when the
 * caller's memory may be gone. So there a get always lands in memory of ours.
 */
static weft_status_t choose_buffer(struct op *op)
{
    struct peer *peer = op->peer;
    struct rdma *rdma = peer->rdma;
    struct rma *rma = &op->rma;
    struct fid_mr *segment = rdma->software ? NULL : region_find(rdma, rma->local, rma->left);
    bool stage = rdma->software && op->kind == OP_GET;

    if (segment) {
        use_buffer(rma, rma->local, rma->left, fi_mr_desc(segment));
        return WEFT_OK;
    }
    /* The chunk also serves, piece by piece, when nothing better can be had. */
    use_buffer(rma, op->chunk, rdma->config->chunk_size, op->desc);
    if (rma->left <= rma->buffer_size)
        return WEFT_OK;
    if (!stage && !needs(rdma, FI_MR_LOCAL)) {
        use_buffer(rma, rma->local, rma->left, NULL);
        return WEFT_OK;
    }

    /* Waiting for other peers' transfers could be waiting for one that has stopped. */
    if (rdma->registrations >= rdma->config->registrations)
        return peer->registrations ? WEFT_ERR_AGAIN : WEFT_OK;
    if (!needs(rdma, FI_MR_LOCAL)) {
        if (!(rma->staging = malloc(rma->left)))
            return WEFT_OK;
        use_buffer(rma, rma->staging, rma->left, NULL);
    } else if (memory_register(rdma, rma->local, rma->left, op->kind == OP_GET ? FI_READ : FI_WRITE,
                               &rma->mr) == WEFT_OK) {
        use_buffer(rma, rma->local, rma->left, fi_mr_desc(rma->mr));
    } else {
        weft_log(rdma->conduit->component, 2, "copying a transfer: %s", weft_last_error());
        return WEFT_OK;
    }
    rma->counted = true;
    count_registration(peer, 1);
    return WEFT_OK;
}

static weft_status_t start(struct peer *peer, enum op_kind kind, const void *key, uint64_t offset,
                           void *local, size_t size, weft_transfer_t *transfer)
{
    struct op *op = NULL;
    weft_status_t status = op_take(peer, kind, &op);
    if (status)
        return status;
    op->rma = (struct rma){.transfer = transfer, .local = local, .left = size};
    status = choose_buffer(op);
    if (!status)
        status = key_open(peer->rdma, key, &op->rma);
    if (!status) {
        op->rma.remote += offset;
        ssize_t error = piece_post(peer->rdma, op);
        if (error)
            status = not_posted(peer->rdma, kind == OP_GET ? "fi_readmsg" : "fi_writemsg", error);
    }
    if (status)
        op_release(op);
    return status;
}

weft_status_t transfer_put(void *link, const void *key, uint64_t offset, const void *src,
                           size_t size, weft_transfer_t *transfer)
{
    return start(link, OP_PUT, key, offset, (void *)src, size, transfer);
}

weft_status_t transfer_get(void *link, const void *key, uint64_t offset, void *dst, size_t size,
                           weft_transfer_t *transfer)
{
    return start(link, OP_GET, key, offset, dst, size, transfer);
}

void transfer_revoke(struct op *op)
{
    memory_deregister(&op->rma.mr);
}

void transfer_fini(struct op *op)
{
    transfer_revoke(op);
    free(op->rma.staging);
    if (op->rma.counted)
        count_registration(op->peer, -1);
    if (op->rma.key_mapped)
        fi_mr_unmap_key(op->peer->rdma->domain, op->rma.key);
}
