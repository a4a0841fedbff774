/*
 * Frames. Each is its header word, which is too wide for a tag, and then its bytes. MPI matches
 * receives in the order in which they were posted, so they form a ring, and testing only the oldest
 * delivers frames in order.
 */
#include "state.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BATCH 16

/* The top of a small frame's header word has its size, which spares a call of MPI_Get_count. */
#define SIZE_SHIFT 54
#define SIZE_UNSAID ((size_t)(UINT64_MAX >> SIZE_SHIFT))
_Static_assert(SIZE_UNSAID <= WEFT_FRAME_MIN, "a size that is said lies within any buffer");
_Static_assert(NOTICE_REFUSED >> SIZE_SHIFT == 0, "notices lie below the size");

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
    size_t size = head_size + body_size;
    uint64_t word = header | (uint64_t)(size < SIZE_UNSAID ? size : SIZE_UNSAID) << SIZE_SHIFT;
    memcpy(send->buffer, &(uint64_t){htole64(word)}, HEADER_SIZE);
    weft_frame_copy(send->buffer + HEADER_SIZE, head, head_size);
    weft_frame_copy(send->buffer + HEADER_SIZE + head_size, body, body_size);
    MPI_Request *request = &mpi->requests[mpi->busy];
    int error = (size > mpi->config->sync_threshold ? MPI_Issend : MPI_Isend)(
        send->buffer, (int)(HEADER_SIZE + size), MPI_BYTE, peer->rank, mpi->frame_tag, mpi->comm,
        request);
    /* Unless there is a backlog, a small send is over at once, and then no poll need look at it. */
    int done = 0;
    if (!error && size < SIZE_UNSAID && !mpi->busy)
        error = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    if (error)
        return world_fail("an MPI send", error);
    if (done)
        return WEFT_OK;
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

__attribute__((cold, noinline)) static bool fail_receive(struct mpi *mpi, int error)
{
    world_fail("an MPI receive", error);
    lose_everyone(mpi);
    return false;
}

static bool deliver_oldest(struct mpi *mpi, const MPI_Status *status)
{
    char *buffer = receive_buffer(mpi, mpi->oldest);
    mpi->spent = &mpi->receives[mpi->oldest];
    if (++mpi->oldest == mpi->posted)
        mpi->oldest = 0;
    uint64_t word;
    memcpy(&word, buffer, HEADER_SIZE);
    word = le64toh(word);
    uint64_t header = word & ((UINT64_C(1) << SIZE_SHIFT) - 1);
    size_t size = (size_t)(word >> SIZE_SHIFT);
    if (size == SIZE_UNSAID) {
        int count = 0;
        int error = MPI_Get_count(status, MPI_BYTE, &count);
        if (error || count < (int)HEADER_SIZE)
            return fail_receive(mpi, error ? error : MPI_ERR_COUNT);
        size = (size_t)count - HEADER_SIZE;
    }
    if (header < NOTICE_PUT)
        weft_conduit_deliver(mpi->conduit, status->MPI_SOURCE, header, buffer + HEADER_SIZE, size);
    else
        put_receive_notice(mpi, status->MPI_SOURCE, header, buffer + HEADER_SIZE, size);
    return true;
}

/*
 * Delivers the oldest receive, if it is done. It is restarted only in the next call, so that the
 * program's answer is sent first.
 */
__attribute__((always_inline)) static inline bool receive(struct mpi *mpi)
{
    int error = mpi->spent ? MPI_Start(mpi->spent) : MPI_SUCCESS;
    mpi->spent = NULL;
    MPI_Request *request = &mpi->receives[mpi->oldest];
    MPI_Status status;
    int done;
    if (error || (error = MPI_Test(request, &done, &status)))
        return fail_receive(mpi, error);
    return done && deliver_oldest(mpi, &status);
}

__attribute__((noinline)) static bool poll_fully(struct mpi *mpi)
{
    if (mpi->comm == MPI_COMM_NULL) {
        weft_error_set("the program finalized MPI before Weft");
        lose_everyone(mpi);
        return false;
    }
    bool worked = mpi->busy && reap(mpi);
    int batch = mpi->streak > 1 ? BATCH : 1;
    int count = 0;
    /* A handler may finalize MPI. */
    while (count < batch && mpi->comm != MPI_COMM_NULL && receive(mpi))
        count++;
    mpi->streak = count ? MIN(mpi->streak + 1, 2) : 0;
    worked |= count > 0;
    if (mpi->putting)
        worked |= puts_poll(mpi);
    mpi->nap.worked |= worked;
    return worked;
}

/*
 * A frame has probably come alone, unless the last two polls have each had one. Testing for more
 * would then delay its answer.
 */
bool frames_poll(void *self)
{
    struct mpi *mpi = self;
    if (mpi->busy || mpi->putting || mpi->streak > 1 || mpi->comm == MPI_COMM_NULL)
        return poll_fully(mpi);
    if (!receive(mpi)) {
        mpi->streak = 0;
        return false;
    }
    mpi->streak++;
    return mpi->nap.worked = true;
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
