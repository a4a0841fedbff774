/* Start-up: the rounds in which all ranks open conduits together. */
#include "framework/boot/boot.h"
#include "framework/conduit/transport/card.h"
#include "framework/conduit/transport/decide.h"
#include "framework/conduit/transport/lifeline.h"
#include "framework/conduit/transport/local.h"
#include "framework/conduit/wire.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void close_transport(struct transport *transport)
{
    weft_poller_destroy(transport->poller);
    transport->poller = NULL;
    if (transport->open)
        transport->ops.close(transport->self);
    transport->open = false;
    lifeline_close(transport->lifeline);
    transport->lifeline = NULL;
}

void transports_close(struct transports *transports)
{
    for (unsigned i = transports->count; i-- > 0;)
        close_transport(&transports->items[i]);
}

static weft_status_t learn_address(struct transport *transport)
{
    weft_conduit_address_t *address = &transport->address;
    *address = (weft_conduit_address_t){.struct_size = sizeof *address};
    weft_status_t status = transport->ops.address(transport->self, address);
    if (!status &&
        (!address->reach || (address->size && !address->bytes) ||
         address->size > WEFT_CONDUIT_MAX_ADDRESS || address->key_size > WEFT_CONDUIT_MAX_KEY))
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "its address has no reach key, or is too large");
    transport->exposer = transport->self;
    if (address->flags & WEFT_CONDUIT_ONE_HOST)
        local_take_over(transport);
    return status;
}

static bool poll_nothing(void *self)
{
    (void)self;
    return false;
}

static weft_status_t start_transport(struct transport *transport, const struct conduit_job *job)
{
    const weft_conduit_ops_t *ops = &transport->ops;
    weft_status_t status = ops->open(&transport->conduit, &transport->self);
    transport->open = !status;
    if (!status)
        status = learn_address(transport);
    if (!status)
        status = lifeline_open(transport, job->config);
    if (!status && (ops->poll || ops->arm))
        status =
            weft_poller_create(transport->conduit.job->loop, ops->poll ? ops->poll : poll_nothing,
                               ops->arm, transport->self, &transport->poller);
    if (status)
        close_transport(transport);
    return status;
}

static weft_status_t open_transport(weft_component_t *component, void *user)
{
    struct transports *transports = user;
    struct transport *transport = &transports->items[transports->count - 1];
    const weft_conduit_ops_t *ops = &transport->ops;
    weft_component_ops(component, &transport->ops, sizeof transport->ops);
    if (!ops->open || !ops->close || !ops->address || !ops->connect || !ops->send)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "it lacks open, close, address, connect or send");
    return start_transport(transport, transports->job);
}

/* Opens the conduit that rank 0 named. Fails only if falling back to another would be wrong. */
static weft_status_t open_next(struct transports *transports, const struct decision *decision)
{
    assert(transports->count < MAX_TRANSPORTS);
    weft_component_t *wanted = NULL;
    weft_component_t *component;
    unsigned permitted = 0;
    for (size_t i = 0; (component = weft_framework_component(transports->job->framework, i)); i++) {
        weft_outcome_t outcome = weft_component_outcome(component);
        permitted += outcome < WEFT_OUTCOME_EXCLUDED || outcome == WEFT_OUTCOME_DECLINED ||
                     outcome == WEFT_OUTCOME_FAILED;
        if (outcome == WEFT_OUTCOME_CANDIDATE &&
            strcmp(weft_component_name(component), decision->next) == 0)
            wanted = component;
    }
    struct transport *transport = &transports->items[transports->count++];
    transport->worker = transports->worker;
    transport->in_reserve = decision->in_reserve;
    transport->conduit = (weft_conduit_t){
        .struct_size = sizeof transport->conduit,
        .weft = transports->job->w,
        .job = &transports->job->w->job,
        .component = wanted,
        .peer_timeout_ns = transports->job->config->peer_timeout_ns,
        .everyone = decision->everyone,
        .alone = permitted == 1,
        .threaded = transports->job->w->loop->threaded,
        .workers = (int)transports->job->w->workers,
    };
    weft_status_t status =
        wanted ? weft_component_open(wanted, open_transport, transports) : WEFT_OK;
    return status == WEFT_ERR_SETTING || status == WEFT_ERR_NO_MEMORY ? status : WEFT_OK;
}

/* Keeps the transport that was opened last, or closes it if it joins no two ranks. */
static void complete_last(struct transports *transports, const struct decision *decision)
{
    struct transport *transport = &transports->items[transports->count - 1];
    transport->conduit.neighbours = decision->neighbours;
    transport->key_offset = transports->keys_size;
    if (decision->neighbours > 1 || transports->job->size == 1) {
        transports->keys_size += wire_padded(decision->key_size);
        if (decision->single && transport->conduit.workers > 1)
            transports->single = transport;
    } else if (transport->open) {
        close_transport(transport);
        weft_component_record(transport->conduit.component, WEFT_OUTCOME_UNNEEDED,
                              "it joins no two ranks");
    }
}

static weft_status_t exchange(struct transports *transports, weft_status_t status,
                              struct reach_row **rows, struct decision *decision)
{
    char key[WEFT_COMPONENT_NAME_SIZE];
    snprintf(key, sizeof key, "decision.%u", transports->count);
    status = card_publish(transports, status);
    if (!status)
        status = boot_fence(transports->job->w);
    if (!status && transports->job->rank == 0) {
        decide_round(transports, rows, decision);
        status = boot_put(transports->job->w, key, decision,
                          offsetof(struct decision, error) + strlen(decision->error));
    }
    if (!status)
        status = boot_fence(transports->job->w);
    if (status || transports->job->rank == 0)
        return status;

    void *bytes;
    size_t size;
    status = boot_get(transports->job->w, 0, key, &bytes, &size);
    if (status)
        return status;
    *decision = (struct decision){0};
    memcpy(decision, bytes, size < sizeof *decision ? size : offsetof(struct decision, error));
    decision->next[WEFT_COMPONENT_NAME_SIZE - 1] = '\0';
    free(bytes);
    return WEFT_OK;
}

weft_status_t transports_open(struct transports *transports, const struct conduit_job *job,
                              struct worker *worker, weft_status_t status)
{
    *transports = (struct transports){.job = job, .worker = worker};
    struct reach_row *rows = NULL;
    struct decision decision = {0};
    for (;;) {
        status = exchange(transports, status, &rows, &decision);
        if (!status && decision.status) {
            boot_end_fences(transports->job->w);
            status = WEFT_FAIL((weft_status_t)decision.status, "%s", decision.error);
        }
        if (!status && transports->count)
            complete_last(transports, &decision);
        if (status || !decision.next[0] || transports->count == MAX_TRANSPORTS)
            break;
        status = open_next(transports, &decision);
    }
    free(rows);
    if (status)
        return status;
    weft_framework_conclude(transports->job->framework);
    card_retain(transports);
    for (unsigned i = 0; transports->single && i < transports->count; i++)
        transports->items[i].conduit.workers = 1;
    return WEFT_OK;
}

weft_status_t transports_reopen(struct transports *transports, const struct transports *first,
                                struct worker *worker, unsigned index, weft_loop_t *loop)
{
    *transports = (struct transports){.job = first->job,
                                      .worker = worker,
                                      .index = index,
                                      .view = first->job->w->job,
                                      .count = first->count,
                                      .keys_size = first->keys_size};
    transports->view.loop = loop;
    for (unsigned i = 0; i < first->count; i++) {
        const struct transport *model = &first->items[i];
        struct transport *transport = &transports->items[i];
        *transport =
            (struct transport){model->conduit, worker, model->ops, .key_offset = model->key_offset};
        transport->conduit.job = &transports->view;
        transport->conduit.worker = (int)index;
        weft_status_t status = model->open ? start_transport(transport, first->job) : WEFT_OK;
        if (status)
            return WEFT_FAIL(status, "%s cannot be opened for worker %u: %s",
                             weft_component_name(model->conduit.component), index,
                             weft_last_error());
    }
    weft_status_t status = card_publish(transports, WEFT_OK);
    if (!status)
        card_retain(transports);
    return status;
}
