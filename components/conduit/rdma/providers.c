/*
 * All that is particular to a provider. Each row names its sources, which are files of libfabric's
 * development tree after 2.6 unless a version is given. A provider with no row is taken for
 * hardware that does as libfabric's man pages say.
 */
#include "rdma.h"

#include <string.h>

#define PSM_REFUSAL                                                                                \
    "its first send to a peer blocks, and aborts the process if that peer is busy or dead"

const struct provider providers[] = {
    /* prov/verbs/src/verbs_info.c: every RoCE adapter, and every InfiniBand subnet with the default
     * prefix, has the fabric name IB-0xfe80000000000000. VERBS_TX_OP_FLAGS lacks
     * FI_DELIVERY_COMPLETE, though ofi_rxm accepts it. With a shared receive queue each device is
     * listed again for XRC, which cannot talk to RC. */
    {.name = "verbs", .traits = TRAIT_BY_SUBNET | TRAIT_EARLY_PUTS, .variant = "-xrc"},

    /* prov/rxm/src/rxm_ep.c, rxm_ep_create_pools: its two pools grow by 1,024 buffers of 16 KiB at
     * a time, and it touches them all. prov/rxm/src/rxm.h: over tcp it posts 4,096 of them. Frames
     * above the buffer's size go in segments on verbs; over 1.17's tcp they would wait for a
     * rendezvous, unless the eager limit is raised. prov/rxm/src/rxm_conn.c, rxm_close_conn, in
     * 1.17 and still in 2.4: a connection that closes with a message unread posts a receive to its
     * freed endpoint, and so crashes, unless all connections share one receive queue. */
    {.name = "ofi_rxm",
     .presets = {"FI_OFI_RXM_BUFFER_SIZE=2048", "FI_OFI_RXM_USE_SRX=1",
                 "FI_OFI_RXM_MSG_RX_SIZE=512", "FI_OFI_RXM_EAGER_LIMIT=16384",
                 "FI_OFI_RXM_SAR_LIMIT=131072"}},

    /* prov/efa/src/efa_fabric.c in 1.14.0: the fabric is named after the device's own address.
     * prov/efa/src/rdm/efa_rdm_util.c has the reason for NEWEST_API in library.c. */
    {.name = "efa", .traits = TRAIT_ONE_FABRIC},

    /* prov/cxi/src/cxip_msg_hpc.c, FC_SW_ONLOAD_MSG_FATAL: it aborts if unexpected messages use up
     * the adapter's match entries, unless it may match in software. fi_cxi(7), "Wait Objects": a
     * descriptor costs latency. */
    {.name = "cxi", .traits = TRAIT_POLLED, .presets = {"FI_CXI_RX_MATCH_MODE=hybrid"}},

    /* fi_opx(7): jobs with one UUID share memory and accept each other's packets. */
    {.name = "opx", .job_variable = "FI_OPX_UUID"},

    /* prov/psm2/src/psmx2_av.c and prov/psm3/src/psmx3_av.c, epid_to_epaddr. Their descriptors do
     * not wake a sleeper either (psmx3_wait.c). Their devices also have verbs or opx. */
    {.name = "psm2", .refusal = PSM_REFUSAL},
    {.name = "psm3", .refusal = PSM_REFUSAL},

    /* Seen with weft-check over udp, on 1.17 and 2.6. The cause is unknown. */
    {.name = "ofi_rxd", .refusal = "it has been seen to hang, and to corrupt data"},

    /* src/common.c, ofi_get_list_of_addr: these offer each address of each interface, and
     * 127.0.0.1 even on a host that lacks it. Seen on 1.17: net's descriptor is always readable.
     * prov/tcp/src/xnet_progress.c: tcp makes 1,024 buffers of 16 KiB for unexpected messages, and
     * uses malloc for those that do not fit. */
    {.name = "tcp",
     .traits = TRAIT_SOCKETS | TRAIT_BY_SUBNET | TRAIT_PREFERRED,
     .presets = {"FI_TCP_MAX_RX_SIZE=2048"}},
    {.name = "net", .traits = TRAIT_SOCKETS | TRAIT_BY_SUBNET | TRAIT_POLLED},
    {.name = "sockets", .traits = TRAIT_SOCKETS | TRAIT_BY_SUBNET},
    {.name = "udp", .traits = TRAIT_SOCKETS | TRAIT_BY_SUBNET},

    /* fi_shm(7), and the comments in this folder's shm.c. */
    {.name = "shm", .traits = TRAIT_ONE_HOST | TRAIT_SHM},
    {.name = "sm2", .traits = TRAIT_ONE_HOST},
    {0}};

/* Whether `name` is one of the layers of a provider such as "verbs;ofi_rxm". */
static bool has_layer(const char *layers, const char *name)
{
    for (;; layers++) {
        size_t length = strcspn(layers, ";");
        if (length == strlen(name) && strncasecmp(layers, name, length) == 0)
            return true;
        layers += length;
        if (!*layers)
            return false;
    }
}

struct provider provider_named(const char *layers)
{
    struct provider merged = {.name = layers};
    for (const struct provider *row = providers; row->name; row++) {
        if (!has_layer(layers, row->name))
            continue;
        merged.traits |= row->traits;
        if (row->refusal)
            merged.refusal = row->refusal;
        if (row->variant)
            merged.variant = row->variant;
    }
    return merged;
}
