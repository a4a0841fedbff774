/* Whether the conduit applies, and how it sets UCX up. */
#include "ucx.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTING_SIZE 64
#define PORT_ACTIVE 4
#define CHANNEL_ADAPTER 1
#define ADAPTER_CHUNK ((size_t)8 << 10) /* UCX's own segment for InfiniBand and RoCE */
#define SOFTWARE_CHUNK ((size_t)64 << 10)

/* The number that a file of /sys starts with, or 0. */
static long read_number(const char *folder, const char *name)
{
    char path[PATH_MAX];
    char text[SETTING_SIZE] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long number = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    fclose(file);
    return number;
}

static bool driver_is(const char *port, const char *wanted)
{
    char path[PATH_MAX];
    char link[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s/../../device/driver", port);
    const char *slash = readlink(path, link, sizeof link - 1) > 0 ? strrchr(link, '/') : NULL;
    return slash && strcmp(slash + 1, wanted) == 0;
}

/*
 * InfiniBand and RoCE devices are channel adapters; iWARP, EFA and usNIC have other node types.
 * Omni-Path and TrueScale pose as InfiniBand, but are fast only through libfabric.
 */
static bool is_usable(const char *port)
{
    return read_number(port, "state") == PORT_ACTIVE &&
           read_number(port, "../../node_type") == CHANNEL_ADAPTER && !driver_is(port, "hfi1") &&
           !driver_is(port, "ib_qib");
}

/* Returns whether the host has a usable port, and sets `mellanox`. */
static bool find_hardware(struct ucx *ucx)
{
    bool found = false;
    glob_t ports;
    if (glob("/sys/class/infiniband/*/ports/*", GLOB_NOSORT, NULL, &ports) != 0)
        ports.gl_pathc = 0;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *port = ports.gl_pathv[i];
        if (is_usable(port)) {
            found = true;
            ucx->mellanox |= driver_is(port, "mlx5_core") || driver_is(port, "mlx4_core");
        }
    }
    globfree(&ports);
    return found;
}

static bool may_include(const char *transports, const char *const *names)
{
    for (; *names; names++)
        if (strstr(transports, *names))
            return true;
    return *transports == '^' || strstr(transports, "all");
}

static bool is_among(const char *name, size_t length, const char *const *names)
{
    while (*names && (strlen(*names) != length || strncmp(*names, name, length) != 0))
        names++;
    return *names;
}

static bool includes_only(const char *transports, const char *const *names)
{
    for (size_t length;; transports += length + 1) {
        length = strcspn(transports, ",");
        if (!is_among(transports, length, names))
            return false;
        if (!transports[length])
            return true;
    }
}

/* Only UCX can tell whether a network reaches a peer, and only by trying. */
static void choose_reach(struct ucx *ucx)
{
    uint64_t host;
    memcpy(&host, ucx->conduit->job->host_id, sizeof host);
    struct stat queues = {0};
    stat("/proc/thread-self/ns/ipc", &queues);
    if (ucx->local)
        snprintf(ucx->reach, sizeof ucx->reach, "host %016" PRIx64 ", user %u, IPC namespace %ju",
                 host, geteuid(), (uintmax_t)queues.st_ino);
    else
        snprintf(ucx->reach, sizeof ucx->reach, "whatever UCX reaches");
}

/*
 * UCX's shared memory is used only on request. Its senders share one queue, which a death can
 * block for good, and the conduit shm serves those pairs anyway.
 */
weft_status_t choose_transports(struct ucx *ucx)
{
    bool hardware = find_hardware(ucx);
    if (!hardware && !weft_component_named(ucx->conduit->component))
        return WEFT_FAIL(WEFT_ERR_DECLINED, "this host has no active InfiniBand or RoCE port");
    const char *list = *ucx->config->transports ? ucx->config->transports : getenv("UCX_TLS");
    if (!list || !*list)
        list = hardware ? "ib" : "tcp";
    if (snprintf(ucx->transports, sizeof ucx->transports, "%s", list) >=
        (int)sizeof ucx->transports)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "the list of UCX's transports is too long");
    static const char *const socket_names[] = {"tcp", NULL};
    static const char *const rdma_names[] = {"ib", "rc", "dc", NULL};
    static const char *const memory_names[] = {"shm",   "sm",  "mm",   "posix", "sysv",
                                               "xpmem", "cma", "knem", "self",  NULL};
    static const char *const adapter_names[] = {
        "ib",      "rc", "rc_v", "rc_verbs", "rc_x", "rc_mlx5", "dc",   "dc_x",
        "dc_mlx5", "ud", "ud_v", "ud_verbs", "ud_x", "ud_mlx5", "self", NULL};
    ucx->sockets = may_include(list, socket_names);
    ucx->only_sockets = strcmp(list, "tcp") == 0;
    bool rdma = hardware && may_include(list, rdma_names);
    ucx->native = ucx->config->rma == RMA_AUTO ? rdma : ucx->config->rma == RMA_ALWAYS;
    ucx->emulated = ucx->native && (!rdma || !includes_only(list, adapter_names));
    ucx->local = ucx->config->rma == RMA_AUTO && includes_only(list, memory_names);
    choose_reach(ucx);
    ucx->chunk_size = (size_t)ucx->config->chunk_size;
    if (!ucx->chunk_size)
        ucx->chunk_size = hardware && !ucx->only_sockets ? ADAPTER_CHUNK : SOFTWARE_CHUNK;
    if (ucx->chunk_size < MIN_CHUNK)
        return WEFT_FAIL(WEFT_ERR_SETTING, "conduit_ucx_chunk_size must be 0, or at least %d",
                         MIN_CHUNK);
    return WEFT_OK;
}

/*
 * Changes one of UCX's defaults, unless the user has set it. UCX 1.13 knows a setting of the
 * transport tcp without its prefix and later releases with it, so a name may be refused.
 */
static void prefer(const struct ucx *ucx, ucp_config_t *settings, const char *prefix,
                   const char *name, const char *value)
{
    char variable[SETTING_SIZE];
    snprintf(variable, sizeof variable, "UCX_%s%s", prefix, name);
    if (getenv(variable))
        return;
    ucx->ucp.config_modify(settings, name, value);
    if (*prefix)
        ucx->ucp.config_modify(settings, variable + strlen("UCX_"), value);
}

weft_status_t choose_settings(struct ucx *ucx, ucp_config_t *settings)
{
    const bool is_1_13 = strncmp(ucx->ucp.get_version_string(), "1.13.", 5) == 0;
    /* UCX's own puts need the ids that backlogs exist to avoid. */
    ucx->backlogs = ucx->only_sockets && !ucx->native && is_1_13;
    prefer(ucx, settings, "TCP_", "CONN_NB", "y");
    /* UCX 1.13 aborts if a handler's send breaks a connection that has an event in its batch. */
    prefer(ucx, settings, "TCP_", "MAX_POLL", "1");
    /* This check of UCX 1.13 needs a field that only Mellanox's adapters fill in. On others it
     * drops every datagram of RoCE over IPv4, so no connection is ever made. */
    if (!ucx->mellanox)
        prefer(ucx, settings, "", "UD_ETH_DGID_CHECK", "n");
    /* Software acknowledges datagrams, so after 30 s UCX would take a stopped peer for dead. */
    prefer(ucx, settings, "", "UD_TIMEOUT", "10000000s");
    /* For its keepalive, UCX 1.13 gives each endpoint a datagram lane, on which it then sets the
     * connection up. An assertion fails if the endpoint is closed first. Lifelines do that job. */
    if (!ucx->only_sockets && is_1_13)
        prefer(ucx, settings, "", "KEEPALIVE_INTERVAL", "inf");
    /* Without this, shared memory cannot serve an endpoint that may be closed by force. */
    prefer(ucx, settings, "", "MM_ERROR_HANDLING", "y");
    if (ucx->chunk_size >= SOFTWARE_CHUNK || ucx->backlogs) {
        prefer(ucx, settings, "TCP_", "TX_SEG_SIZE", "64k");
        prefer(ucx, settings, "", "MM_SEG_SIZE", "64k");
        prefer(ucx, settings, "", "MM_RX_BUFS_GROW", "128");
    }
    if (ucx->only_sockets) {
        /* A cache of registrations would patch the C library's mmap, to no purpose. */
        prefer(ucx, settings, "", "RCACHE_ENABLE", "n");
        if (ucx->conduit->job->one_host)
            prefer(ucx, settings, "", "NET_DEVICES", "lo");
    }

    ucs_status_t error = ucx->ucp.config_modify(settings, "TLS", ucx->transports);
    if (!error && *ucx->config->devices)
        error = ucx->ucp.config_modify(settings, "NET_DEVICES", ucx->config->devices);
    return error ? ucx_fail(ucx, "ucp_config_modify", error) : WEFT_OK;
}
