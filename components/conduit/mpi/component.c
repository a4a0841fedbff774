/* Parameters, peers, and the life of the conduit's communicator. */
#include "state.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define TAGS 32768 /* the number of tags that every MPI supports */

static const weft_param_t params[] = {
    {.name = "frame_size",
     .type = WEFT_PARAM_SIZE,
     .level = 5,
     .offset = offsetof(struct config, frame_size),
     .default_value = "32K",
     .min = "1K",
     .max = "1M",
     .candidates = "8K,32K,128K",
     .help = "The largest frame, which is the size of each send and receive buffer."},
    {.name = "sync_threshold",
     .type = WEFT_PARAM_SIZE,
     .level = 5,
     .offset = offsetof(struct config, sync_threshold),
     .default_value = "1M",
     .help = "Larger frames are sent in synchronous mode, so that MPI never has to buffer them at "
             "the receiver. The default is past every frame."},
    {.name = "sends",
     .type = WEFT_PARAM_INT,
     .level = 5,
     .offset = offsetof(struct config, sends),
     .default_value = "64",
     .min = "1",
     .max = "16384",
     .candidates = "32,64,256",
     .help = "The most sends in flight, each with a buffer, besides one for each peer. One peer "
             "may have half."},
    {.name = "receives",
     .type = WEFT_PARAM_INT,
     .level = 5,
     .offset = offsetof(struct config, receives),
     .default_value = "32",
     .min = "1",
     .max = "16384",
     .candidates = "8,32,128",
     .help = "The receives kept posted, each with a buffer."},
    {.name = "thread_level",
     .type = WEFT_PARAM_ENUM,
     .level = 4,
     .offset = offsetof(struct config, thread_level),
     .default_value = "multiple",
     .choices = "single,multiple",
     .help = "What Weft asks of MPI_Init_thread, if the program has not initialised MPI. A "
             "program with one thread can spare MPI its locks with single."},
    {0}};

static const int thread_levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE};

struct peer *peer_get(struct mpi *mpi, int rank)
{
    struct peer *peer = mpi->peers[rank];
    if (peer || !(peer = malloc(sizeof *peer)))
        return peer;
    *peer = (struct peer){.mpi = mpi, .rank = rank};
    STAILQ_INIT(&peer->outgoing);
    STAILQ_INIT(&peer->incoming);
    return mpi->peers[rank] = peer;
}

void request_end(struct mpi *mpi, MPI_Request *request, bool cancel)
{
    int done = 0;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    if (!done && cancel) {
        MPI_Cancel(request);
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
    if (*request != MPI_REQUEST_NULL)
        MPI_Request_free(request);
    mpi->abandoned |= !done;
}

/* MPI has no descriptor to sleep on, so the loop sleeps for a short time and polls again. */
static weft_status_t mpi_arm(void *self, int *timeout_ms)
{
    struct mpi *mpi = self;
    *timeout_ms = weft_nap_ms(&mpi->nap);
    return WEFT_OK;
}

/* Ends every use of MPI. It is MPI_COMM_SELF's delete callback, so MPI_Finalize calls it too. */
static int stop(MPI_Comm comm, int keyval, void *self, void *extra)
{
    (void)comm, (void)keyval, (void)extra;
    struct mpi *mpi = self;
    frames_stop(mpi);
    for (int rank = 0; mpi->peers && rank < mpi->conduit->job->size; rank++)
        if (mpi->peers[rank])
            puts_stop(mpi->peers[rank]);
    MPI_Comm_free(&mpi->comm);
    return MPI_SUCCESS;
}

static void mpi_close(void *self)
{
    struct mpi *mpi = self;
    if (mpi->comm != MPI_COMM_NULL) {
        MPI_Comm_delete_attr(MPI_COMM_SELF, mpi->keyval);
        MPI_Comm_free_keyval(&mpi->keyval);
    }
    world_leave();
    int finalized = 0;
    MPI_Finalized(&finalized);
    mpi->abandoned &= !finalized;
    windows_close(mpi);
    frames_close(mpi);
    if (!mpi->abandoned)
        free(mpi->stages);
    for (int rank = 0; mpi->peers && rank < mpi->conduit->job->size; rank++) {
        if (mpi->peers[rank] && !mpi->abandoned)
            puts_free(mpi->peers[rank]);
        free(mpi->peers[rank]);
    }
    free(mpi->peers);
    free(mpi);
}

static weft_status_t mpi_open(weft_conduit_t *conduit, void **self)
{
    if (!conduit->everyone)
        return WEFT_FAIL(WEFT_ERR_DECLINED, "not every rank is opening it, and MPI needs them all");
    MPI_Comm comm = MPI_COMM_NULL;
    const struct config *config = weft_component_config(conduit->component);
    weft_status_t status = world_join(thread_levels[config->thread_level]);
    if (status)
        return status;
    status = world_communicator(conduit->job, &comm);
    if (!status)
        status = world_check_threads(comm, conduit->threaded);
    struct mpi *mpi = status ? NULL : calloc(1, sizeof *mpi);
    if (!mpi) {
        if (comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
        world_leave();
        return status ? status : WEFT_FAIL_MEMORY("the mpi conduit");
    }

    mpi->conduit = conduit;
    mpi->config = config;
    mpi->comm = comm;
    mpi->frame_tag = (int)(conduit->job->id % TAGS);
    mpi->piece_tag = mpi->frame_tag ^ 1;
    mpi->address = htole32((uint32_t)mpi->config->frame_size);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &mpi->keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, mpi->keyval, mpi);
    mpi->peers = calloc((size_t)conduit->job->size, sizeof(struct peer *));
    status = mpi->peers ? frames_open(mpi) : WEFT_FAIL_MEMORY("the mpi conduit");
    if (status) {
        mpi_close(mpi);
        return status;
    }
    *self = mpi;
    return WEFT_OK;
}

static weft_status_t mpi_address(void *self, weft_conduit_address_t *address)
{
    const struct mpi *mpi = self;
    address->reach = "MPI_COMM_WORLD";
    address->bytes = &mpi->address;
    address->size = sizeof mpi->address;
    address->key_size = sizeof mpi->last_window;
    return WEFT_OK;
}

static weft_status_t mpi_connect(void *self, int rank, const void *address, size_t size,
                                 weft_conduit_link_t *link)
{
    struct mpi *mpi = self;
    uint32_t theirs = 0;
    if (size == sizeof theirs)
        memcpy(&theirs, address, size);
    theirs = le32toh(theirs);
    if (theirs < WEFT_FRAME_MIN)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the mpi address of rank %d is malformed", rank);
    struct peer *peer = peer_get(mpi, rank);
    if (!peer)
        return WEFT_FAIL_MEMORY("a peer");
    link->link = peer;
    link->max_frame = theirs < mpi->config->frame_size ? theirs : mpi->config->frame_size;
    link->max_transfer = MAX_PIECE;
    link->min_transfer = link->max_frame; /* what fits in a frame is quicker without a notice */
    return WEFT_OK;
}

static void mpi_disconnect(void *self, int rank)
{
    struct peer *peer = peer_get(self, rank);
    if (peer)
        puts_disconnect(peer);
}

static const weft_conduit_ops_t ops = {
    .struct_size = sizeof ops,
    .open = mpi_open,
    .close = mpi_close,
    .address = mpi_address,
    .connect = mpi_connect,
    .send = frame_send,
    .poll = frames_poll,
    .arm = mpi_arm,
    .drain = frames_drain,
    .disconnect = mpi_disconnect,
    .expose = window_expose,
    .conceal = window_conceal,
    .put = put_begin,
};

WEFT_COMPONENT(conduit, mpi, WEFT_CONDUIT_VERSION, 10, WEFT_COMPONENT_ONLY_NAMED,
               .summary = "Whatever network MPI has", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
