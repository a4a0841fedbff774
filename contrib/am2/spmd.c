/* SPMD start-up and collectives. */
#include "contrib/am2/layer.h"

#include <weft/component/job.h>

#include <stdio.h>
#include <stdlib.h>

static uint32_t first_serial; /* of the start-up endpoint; 0 before start-up */

#define REQUIRE_STARTUP()                                                                          \
    REQUIRE(first_serial != 0 && layer.w, AM_ERR_NOT_INIT, "the job has not started, or is over"); \
    REQUIRE_NO_HANDLER()

/* Different for each rank, and neither AM_NONE nor AM_ALL. */
static tag_t tag_of(int rank)
{
    return ((tag_t)weft_job(layer.w)->id << 32) + AM_ALL + 1 + (tag_t)rank;
}

static int open_endpoint(eb_t eb, int depth, ep_t *ep)
{
    en_t name;
    int result = AM_AllocateEndpoint(eb, ep, &name);
    if (!result)
        result = AM_SetNumTranslations(*ep, layer.size);
    for (int rank = 0; rank < layer.size && !result; rank++)
        result = AM_Map(*ep, rank, (en_t){rank, name.amx_serial}, tag_of(rank));
    if (!result)
        result = AM_SetTag(*ep, tag_of(layer.rank));
    return result ? result : AM_SetExpectedResources(*ep, layer.size, depth);
}

int AMX_SPMDStartup(int *argc, char ***argv, int depth, uint64_t *job_id, eb_t *eb, ep_t *ep)
{
    (void)argc, (void)argv; /* no launcher adds any */
    REQUIRE(!first_serial, AM_ERR_RESOURCE, "it has been called already");
    REQUIRE_POINTER(eb && ep);
    REQUIRE(depth >= 0, AM_ERR_BAD_ARG, "the depth is negative");
    int result = job_init(depth);
    if (!result)
        result = AM_AllocateBundle(AM_SEQ, eb);
    if (!result)
        result = open_endpoint(*eb, depth, ep);
    if (result)
        return result;
    first_serial = (*ep)->serial;
    if (job_id)
        *job_id = weft_job(layer.w)->id;
    exit_prepare();
    return AM_OK;
}

int AMX_SPMDMyProc(void)
{
    return first_serial ? layer.rank : -1;
}

int AMX_SPMDNumProcs(void)
{
    return first_serial ? layer.size : -1;
}

int AMX_SPMDIsWorker(char **argv)
{
    (void)argv;
    return 1;
}

char *AMX_SPMDgetenvMaster(const char *name)
{
    return name ? getenv(name) : NULL;
}

static int finish(const char *call, weft_status_t status, weft_op_t **op)
{
    status = job_await(status, op);
    if (layer.deaf)
        exit_if_due();
    if (!status)
        return AM_OK;
    return FAIL_IN(call, status == WEFT_ERR_ARGUMENT ? AM_ERR_BAD_ARG : AM_ERR_RESOURCE, "%s",
                   weft_last_error());
}

int AMX_SPMDBarrier(void)
{
    REQUIRE_STARTUP();
    exit_flush_stdio();
    ep_t ep = endpoint_find(first_serial);
    eb_t eb = ep ? ep->bundle : NULL;
    bundle_serve(eb);
    /* AM-2 does not promise that a barrier delivers earlier requests, but programs count on it. */
    weft_status_t status = ep ? CALL_WEFT(weft_flush(ep->carrier)) : WEFT_OK;
    /* The last rank to come does not wait, and must still run what has arrived. */
    CALL_WEFT(weft_progress(layer.w));
    weft_op_t *op = NULL;
    if (!status)
        status = CALL_WEFT(weft_barrier(layer.control, &op));
    int result = finish(__func__, status, &op);
    if (eb)
        eb->arrived = false;
    return result;
}

int AMX_SPMDAllGather(const void *src, void *dst, size_t size)
{
    REQUIRE_STARTUP();
    REQUIRE_POINTER(!size || (src && dst));
    bundle_serve(NULL);
    weft_op_t *op = NULL;
    return finish(__func__, CALL_WEFT(weft_allgather(layer.control, src, dst, size, &op)), &op);
}

int AMX_SPMDBroadcast(void *data, size_t size, int root)
{
    REQUIRE_STARTUP();
    REQUIRE_POINTER(!size || data);
    REQUIRE(root >= 0 && root < layer.size, AM_ERR_BAD_ARG, "there is no rank %d", root);
    bundle_serve(NULL);
    weft_op_t *op = NULL;
    return finish(__func__, CALL_WEFT(weft_broadcast(layer.control, root, data, size, &op)), &op);
}
