/* Parameters, and the life of UCX's context and worker. */
#include "ucx.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const weft_param_t params[] = {
    {.name = "transports",
     .type = WEFT_PARAM_STRING,
     .level = 2,
     .offset = offsetof(struct config, transports),
     .default_value = "",
     .help = "UCX's transports, such as rc, dc, tcp or shm. Empty takes UCX_TLS if that is set, "
             "or else ib on a host with an InfiniBand or RoCE port, and tcp on any other."},
    {.name = "devices",
     .type = WEFT_PARAM_STRING,
     .level = 2,
     .offset = offsetof(struct config, devices),
     .default_value = "",
     .help = "The ports or interfaces that UCX may use, such as mlx5_0:1. Empty leaves that to "
             "UCX_NET_DEVICES, or else to UCX."},
    {.name = "rma",
     .type = WEFT_PARAM_ENUM,
     .level = 4,
     .offset = offsetof(struct config, rma),
     .default_value = "auto",
     .choices = "auto,always,never",
     .help = "Whether puts and gets are UCX's own, or go as frames. With auto they are UCX's only "
             "on InfiniBand and RoCE, and on shared memory alone segments are mapped. Elsewhere "
             "UCX emulates them, and aborts a target whose origin dies."},
    {.name = "chunk_size",
     .type = WEFT_PARAM_SIZE,
     .level = 5,
     .offset = offsetof(struct config, chunk_size),
     .default_value = "0",
     .max = "1M",
     .help = "The size of an active message with all its headers, which bounds a frame. 0 takes "
             "8K on InfiniBand and RoCE, and 64K elsewhere, so that UCX need not split any."},
    {.name = "in_flight",
     .type = WEFT_PARAM_INT,
     .level = 5,
     .offset = offsetof(struct config, in_flight),
     .default_value = "128",
     .min = "1",
     .max = "16384",
     .candidates = "64,128,512",
     .help = "The most frames, puts and gets that wait in UCX, besides one for each peer. One "
             "peer may have half."},
    {0}};

static void ucx_close(void *self)
{
    struct ucx *ucx = self;
    library_capture_log(ucx->conduit->component);
    weft_watch_destroy(ucx->watch);
    if (ucx->worker) {
        peers_close(ucx);
        ucx->ucp.worker_destroy(ucx->worker);
    }
    while (ucx->regions)
        region_conceal(ucx, ucx->regions);
    frames_close(ucx);
    if (ucx->context)
        ucx->ucp.cleanup(ucx->context);
    library_release_log();

    while (ucx->made) {
        struct op *op = ucx->made;
        ucx->made = op->next_made;
        free(op->copy);
        free(op);
    }
    for (int rank = 0; ucx->peers && rank < ucx->conduit->job->size; rank++)
        free(ucx->peers[rank]);
    free((void *)ucx->peers);
    free(ucx);
}

static weft_status_t open_context(struct ucx *ucx)
{
    ucp_config_t *settings;
    ucs_status_t error = ucx->ucp.config_read(NULL, NULL, &settings);
    if (error)
        return ucx_fail(ucx, "ucp_config_read", error);
    const ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
        .estimated_num_eps = (size_t)ucx->conduit->job->size,
    };
    weft_status_t status = choose_settings(ucx, settings);
    if (!status && (error = ucx->ucp.init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, settings,
                                                  &ucx->context)))
        status = ucx_fail(ucx, "ucp_init", error);
    ucx->ucp.config_release(settings);
    return status;
}

static weft_status_t open_worker(struct ucx *ucx)
{
    const ucp_worker_params_t wanted = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
        .am_alignment = sizeof(uint64_t),
    };
    ucs_status_t error = ucx->ucp.worker_create(ucx->context, &wanted, &ucx->worker);
    if (error)
        return ucx_fail(ucx, "ucp_worker_create", error);

    ucp_address_t *address;
    size_t size;
    if ((error = ucx->ucp.worker_get_address(ucx->worker, &address, &size)))
        return ucx_fail(ucx, "ucp_worker_get_address", error);
    bool fits = size <= sizeof ucx->address.worker;
    if (fits)
        memcpy(ucx->address.worker, address, size);
    ucx->ucp.worker_release_address(ucx->worker, address);
    if (!fits)
        return WEFT_FAIL(WEFT_ERR_LIMIT,
                         "UCX's address has %zu bytes; name fewer in conduit_ucx_devices", size);
    ucx->address.chunk_size = htole64(ucx->chunk_size);
    ucx->address_size = offsetof(struct address, worker) + size;
    return WEFT_OK;
}

static weft_status_t start(void *user)
{
    struct ucx *ucx = user;
    weft_status_t status = library_load(&ucx->ucp);
    if (!status)
        status = open_context(ucx);
    if (!status)
        status = open_worker(ucx);
    if (!status)
        status = frames_open(ucx);
    return status ? status : progress_watch(ucx);
}

/* UCX starts a thread, which inherits this one's mask and must take no signal of the program's. */
static weft_status_t start_as_guest(struct ucx *ucx)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    library_capture_log(ucx->conduit->component);
    weft_status_t status = weft_fd_close_on_exec(start, ucx);
    library_release_log();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static weft_status_t ucx_open(weft_conduit_t *conduit, void **self)
{
    struct ucx *ucx = calloc(1, sizeof *ucx);
    if (!ucx)
        return WEFT_FAIL_MEMORY("the ucx conduit");
    ucx->conduit = conduit;
    ucx->config = weft_component_config(conduit->component);
    ucx->peers = (struct peer **)calloc((size_t)conduit->job->size, sizeof(struct peer *));
    weft_status_t status =
        ucx->peers ? choose_transports(ucx) : WEFT_FAIL_MEMORY("the ucx conduit");
    if (!status)
        status = start_as_guest(ucx);
    if (status) {
        ucx_close(ucx);
        return status;
    }
    weft_log(conduit->component, 1, "UCX %s, transports %s", ucx->ucp.get_version_string(),
             ucx->transports);
    *self = ucx;
    return WEFT_OK;
}

static weft_status_t ucx_address(void *self, weft_conduit_address_t *address)
{
    const struct ucx *ucx = self;
    address->reach = ucx->reach;
    address->bytes = &ucx->address;
    address->size = ucx->address_size;
    address->flags = WEFT_CONDUIT_BLIND | WEFT_CONDUIT_REOPENS;
    address->flags |= ucx->local ? WEFT_CONDUIT_ONE_HOST : WEFT_CONDUIT_UNSURE;
    /* An emulated put is a message with an address, to which UCX writes without checking a key. */
    if (ucx->emulated)
        address->flags |= WEFT_CONDUIT_LATE_PUTS;
    address->key_size = ucx->native ? WEFT_CONDUIT_MAX_KEY : 0;
    return WEFT_OK;
}

static void ucx_tally(void *self, int rank, weft_conduit_tally_t *tally)
{
    const struct ucx *ucx = self;
    const struct peer *peer = ucx->peers[rank];
    if (!peer)
        return;
    weft_order_tally(&peer->order, tally);
    tally->transfers_begun = peer->transfers_begun;
    tally->transfers_ended = peer->transfers_ended;
    tally->path = ucx->transports;
}

static const weft_conduit_ops_t ops = {
    .struct_size = sizeof ops,
    .open = ucx_open,
    .close = ucx_close,
    .address = ucx_address,
    .connect = peer_connect,
    .send = frame_send,
    .poll = progress_poll,
    .arm = progress_arm,
    .drain = frames_drain,
    .disconnect = peer_disconnect,
    .expose = region_expose,
    .conceal = region_conceal,
    .put = transfer_put,
    .get = transfer_get,
    .expose_private = region_expose_private,
    .send_borrowed = frame_send_borrowed,
    .forget = key_forget,
    .tally = ucx_tally,
};

WEFT_COMPONENT(conduit, ucx, WEFT_CONDUIT_VERSION, 70, 0,
               .summary = "InfiniBand and RoCE, through UCX", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
