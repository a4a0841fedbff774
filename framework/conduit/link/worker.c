#include "framework/conduit/link/worker.h"

#include "framework/conduit/link/loopback.h"
#include "framework/conduit/link/peer.h"

#include <stdlib.h>

weft_status_t worker_init(struct worker *worker, const struct conduit_job *job, unsigned index)
{
    *worker =
        (struct worker){.job = job, .loop = loop_sibling(job->w->loop, index), .index = index};
    list_init(&worker->known);
    list_init(&worker->bundles);
    list_init(&worker->busy);
    list_init(&worker->lost_pending);
    list_init(&worker->lost_untold);
    loopback_init(worker);
    loop_set_spin(worker->loop, job->config->spin_ns);
    loop_set_ports(worker->loop, job->config->port_range.first, job->config->port_range.last);
    loop_set_callers(worker->loop, job->size);
    worker->peers = calloc((size_t)job->size, sizeof(struct peer *));
    return worker->peers ? WEFT_OK : WEFT_FAIL_MEMORY("the table of peers");
}

weft_status_t worker_open(struct worker *worker, weft_status_t status)
{
    return transports_open(&worker->transports, worker->job, worker, status);
}

void *worker_allocate(const struct worker *worker, size_t size)
{
    return worker->job->w->workers > 1 ? lines_allocate(size) : calloc(1, size);
}

void worker_fini(struct worker *worker)
{
    transports_close(&worker->transports);
    LIST_EACH (node, &worker->known)
        peer_destroy(CONTAINER_OF(node, struct peer, known_node));
    loopback_fini(worker);
    free(worker->spare_bundle);
    free(worker->peers);
}
