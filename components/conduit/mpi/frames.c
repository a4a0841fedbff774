/*
 * Frames. Each is its header word, which is too wide for a tag, and then its bytes. MPI matches
 * receives in the order in which they were posted, so they form a ring, and testing only the oldest
 * delivers frames in order.
 */
#include "state.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 16

static char *receive_buffer(const struct mpi *mpi, int index)
{
    return mpi->receive_buffers + (size_t)index * mpi->buffer_size;
}

/* MPI's state is undefined after an error, and the error seldom names a peer. */
static void lose_everyone(struct mpi *mpi)
{
    for (int rank = 0; rank < mpi->conduit->job->size; rank++)
        if (mpi->peers[rank])
            weft_conduit_lost(mpi->conduit, rank, weft_last_error());
}

/* Takes back the buffers of finished sends. Returns whether there were any. */
static bool reap(struct mpi *mpi)
{
    int count = 0;
    int error = MPI_Testsome(mpi->busy, mpi->requests, &count, mpi->indices, mpi->statuses);
    if (error && error != MPI_ERR_IN_STATUS) {
        world_fail("MPI_Testsome", error);
        lose_everyone(mpi);
        return false;
    }
    for (int i = 0; error && i < count; i++) {
        if (mpi->statuses[i].MPI_ERROR == MPI_SUCCESS)
            continue;
        world_fail("an MPI send", mpi->statuses[i].MPI_ERROR);
        weft_conduit_lost(mpi->conduit, mpi->sends[mpi->indices[i]].peer->rank, weft_last_error());
    }
    for (int i = mpi->busy - 1; count > 0 && i >= 0; i--) {
        if (mpi->requests[i] != MPI_REQUEST_NULL)
            continue;
        struct send done = mpi->sends[i];
        done.peer->sends--;
        int last = --mpi->busy;
        mpi->sends[i] = mpi->sends[last];
        mpi->requests[i] = mpi->requests[last];
        mpi->sends[last] = done;
    }
    return count > 0;
}

weft_status_t frame_send(void *link, uint64_t header, const void *head, size_t head_size,
                         const void *body, size_t body_size)
{
    struct peer *peer = link;
    struct mpi *mpi = peer->mpi;
    if (mpi->comm == MPI_COMM_NULL)
        return WEFT_FAIL(WEFT_ERR_STATE, "the program finalized MPI before Weft");
    if (!frames_have_room(peer))
        return WEFT_ERR_AGAIN;

    struct send *send = &mpi->sends[mpi->busy];
    if (!send->buffer && !(send->buffer = malloc(mpi->buffer_size)))
        return WEFT_FAIL_MEMORY("a send buffer");
    memcpy(send->buffer, &(uint64_t){htole64(header)}, HEADER_SIZE);
    if (head_size)
        memcpy(send->buffer + HEADER_SIZE, head, head_size);
    if (body_size)
        memcpy(send->buffer + HEADER_SIZE + head_size, body, body_size);
    size_t size = head_size + body_size;
    int error = (size > mpi->config->sync_threshold ? MPI_Issend : MPI_Isend)(
        send->buffer, (int)(HEADER_SIZE + size), MPI_BYTE, peer->rank, mpi->frame_tag, mpi->comm,
        &mpi->requests[mpi->busy]);
    if (error)
        return world_fail("an MPI send", error);
    send->peer = peer;
    send->serial = ++mpi->serial;
    if ((header & WEFT_FRAME_CLASS_MASK) == WEFT_FRAME_SYSTEM)
        peer->last_system = send->serial;
    peer->sends++;
    mpi->busy++;
    return WEFT_OK;
}

/* Also waits for earlier frames of other classes, as the peer receives all frames in one order. */
weft_status_t frames_drain(void *link)
{
    const struct peer *peer = link;
    const struct mpi *mpi = peer->mpi;
    for (int i = 0; i < mpi->busy && mpi->comm != MPI_COMM_NULL; i++)
        if (mpi->sends[i].peer == peer && mpi->sends[i].serial <= peer->last_system)
            return WEFT_ERR_AGAIN;
    return WEFT_OK;
}

/*
 * Delivers the oldest receive, if it is done. It is restarted only in the next call, so that the
 * program's answer is sent first.
 */
static bool receive(struct mpi *mpi)
{
    int error = mpi->spent ? MPI_Start(mpi->spent) : MPI_SUCCESS;
    mpi->spent = NULL;
    MPI_Request *request = &mpi->receives[mpi->oldest];
    MPI_Status status;
    int done = 0;
    int size = 0;
    if (!error)
        error = MPI_Test(request, &done, &status);
    if (!error && done)
        error = MPI_Get_count(&status, MPI_BYTE, &size);
    if (error) {
        world_fail("an MPI receive", error);
        lose_everyone(mpi);
    }
    if (error || !done)
        return false;

    char *buffer = receive_buffer(mpi, mpi->oldest);
    mpi->spent = request;
    if (++mpi->oldest == mpi->posted)
        mpi->oldest = 0;
    uint64_t header = 0;
    memcpy(&header, buffer, HEADER_SIZE);
    header = le64toh(header);
    if (size < (int)HEADER_SIZE)
        return true;
    if (header < NOTICE_PUT)
        weft_conduit_deliver(mpi->conduit, status.MPI_SOURCE, header, buffer + HEADER_SIZE,
                             (size_t)size - HEADER_SIZE);
    else
        put_receive_notice(mpi, status.MPI_SOURCE, header, buffer + HEADER_SIZE,
                           (size_t)size - HEADER_SIZE);
    return mpi->comm != MPI_COMM_NULL; /* a handler may have finalized MPI */
}

bool frames_poll(void *self)
{
    struct mpi *mpi = self;
    if (mpi->comm == MPI_COMM_NULL) {
        weft_error_set("the program finalized MPI before Weft");
        lose_everyone(mpi);
        return false;
    }
    bool worked = mpi->busy && reap(mpi);
    /* After an idle poll, a frame has probably come alone. Testing for more would delay its
     * answer. */
    int batch = mpi->flowing ? BATCH : 1;
    int count = 0;
    while (count < batch && receive(mpi))
        count++;
    mpi->flowing = count > 0;
    worked |= mpi->flowing;
    if (mpi->putting)
        worked |= puts_poll(mpi);
    mpi->nap.worked |= worked;
    return worked;
}

static size_t most_sends(const struct mpi *mpi)
{
    return (size_t)mpi->config->sends + (size_t)mpi->conduit->job->size;
}

static weft_status_t make_buffers(struct mpi *mpi)
{
    size_t sends = most_sends(mpi);
    size_t receives = (size_t)mpi->config->receives;
    mpi->buffer_size = (HEADER_SIZE + mpi->config->frame_size + 63) & ~(size_t)63;
    mpi->receive_buffers = malloc(receives * mpi->buffer_size);
    mpi->receives = calloc(receives, sizeof(MPI_Request));
    mpi->sends = calloc(sends, sizeof *mpi->sends);
    mpi->requests = calloc(sends, sizeof(MPI_Request));
    mpi->indices = calloc(sends, sizeof *mpi->indices);
    mpi->statuses = calloc(sends, sizeof *mpi->statuses);
    if (!mpi->receive_buffers || !mpi->receives || !mpi->sends || !mpi->requests || !mpi->indices ||
        !mpi->statuses)
        return WEFT_FAIL_MEMORY("the mpi conduit's buffers");
    return WEFT_OK;
}

static weft_status_t post_receives(struct mpi *mpi)
{
    while (mpi->posted < mpi->config->receives) {
        MPI_Request *request = &mpi->receives[mpi->posted];
        int error = MPI_Recv_init(receive_buffer(mpi, mpi->posted), (int)mpi->buffer_size, MPI_BYTE,
                                  MPI_ANY_SOURCE, mpi->frame_tag, mpi->comm, request);
        if (error)
            return world_fail("MPI_Recv_init", error);
        mpi->posted++;
        if ((error = MPI_Start(request)))
            return world_fail("MPI_Start", error);
    }
    return WEFT_OK;
}

weft_status_t frames_open(struct mpi *mpi)
{
    weft_status_t status = make_buffers(mpi);
    return status ? status : post_receives(mpi);
}

void frames_stop(struct mpi *mpi)
{
    for (int i = 0; i < mpi->posted; i++)
        request_end(mpi, &mpi->receives[i], true);
    for (int i = 0; i < mpi->busy; i++)
        request_end(mpi, &mpi->requests[i], false);
}

void frames_close(struct mpi *mpi)
{
    if (!mpi->abandoned)
        free(mpi->receive_buffers);
    for (size_t i = mpi->abandoned ? (size_t)mpi->busy : 0; mpi->sends && i < most_sends(mpi); i++)
        free(mpi->sends[i].buffer);
    free(mpi->receives);
    free(mpi->sends);
    free(mpi->requests);
    free(mpi->indices);
    free(mpi->statuses);
}
