/* Opening and closing the rml, the work of each turn, and the calls that components make. */
#include "framework/conduit/conduit.h"
#include "framework/rml/state.h"
#include "util/sized.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(field) offsetof(struct rml_config, field)

static const weft_param_t params[] = {
    {"contact_file", WEFT_PARAM_STRING, 1, AT(contact_file), "",
     .help = "Write a contact file here, for late clients such as weft-info --attach. %j is the "
             "job's id"},
    {"if_include", WEFT_PARAM_INTERFACES, 2, AT(if_include), "",
     .help = "Interfaces or networks to listen on; naming any opens TCP ports even on one host. "
             "Between hosts, with neither list set, the tcp conduit's apply"},
    {"if_exclude", WEFT_PARAM_INTERFACES, 2, AT(if_exclude), "",
     .help = "Interfaces or networks not to listen on"},
    {"unix_sockets", WEFT_PARAM_BOOL, 5, AT(unix_sockets), "true",
     .help = "Use Unix sockets within a host; otherwise TCP serves everywhere"},
    {"unexpected_size", WEFT_PARAM_SIZE, 4, AT(unexpected_size), "4M",
     .help = "Bytes of one sender's messages kept without a receive before it is held back"},
    {"awaited_size", WEFT_PARAM_SIZE, 4, AT(awaited_size), "256M",
     .help =
         "Further bytes kept, for all senders together, to reach messages that receives wait for"},
    {"hold_time", WEFT_PARAM_DURATION, 5, AT(hold_time_ns), "1s",
     "How long a sender that a receive waits for is held back while none of its messages is taken",
     .min = "10ms", .max = "86400s"},
    {"queue_size", WEFT_PARAM_SIZE, 4, AT(queue_size), "16M",
     .help = "Bytes queued for one addressee before a send waits, or in a callback is refused"},
    {"push_time", WEFT_PARAM_DURATION, 5, AT(push_time_ns), "50ms",
     "Time in each second that sends may spend getting their messages out before they return",
     .max = "86400s"},
    {"window_size", WEFT_PARAM_SIZE, 6, AT(window_size), "512K",
     "Bytes sent to one addressee and not yet confirmed", .min = "1K", .max = "1G"},
    {"client_linger", WEFT_PARAM_DURATION, 5, AT(client_linger_ns), "5s",
     "How long finalize waits for late clients, or a client for its server, to confirm messages",
     .max = "86400s"},
    {0},
};

const weft_framework_desc_t rml_framework = {
    .struct_size = sizeof(weft_framework_desc_t),
    .param_size = sizeof(weft_param_t),
    .name = "rml",
    .summary = "control messages between named processes",
    .version = WEFT_RML_VERSION,
    .min_ops_size = SIZE_THROUGH(weft_rml_ops_t, send),
    .params = params,
    .config_size = sizeof(struct rml_config),
};

bool rml_has_work(const struct rml *rml)
{
    return !list_empty(&rml->unblocked) || !list_empty(&rml->fresh) ||
           !list_empty(&rml->searching) || !list_empty(&rml->leaving) ||
           !list_empty(&rml->finished) || !list_empty(&rml->due) || rml->rerouting;
}

/* Flows are pumped last, so that the answers which callbacks send carry the acknowledgements. */
static void dispatch(void *user)
{
    struct rml *rml = user;
    if (rml->stopped)
        return;
    links_step(rml);
    routes_step(rml);
    match_step(rml);
    while (list_empty(&rml->fresh) && peers_step(rml))
        continue;
    sends_step(rml);
    struct list batch;
    list_move(&batch, &rml->due);
    while (!list_empty(&batch))
        flow_pump(CONTAINER_OF(batch.next, struct flow, node));
    if (rml->waits_need_review && !rml_has_work(rml))
        match_review_waits(rml);
    if (rml_has_work(rml))
        rml_schedule(rml);
    else
        weft_timer_stop(rml->dispatch);
}

/* Dispatch runs in the same turn, as a wait whose receive is to fail may end with this one. */
static void on_hold_timer(void *rml)
{
    holds_tick(rml);
    dispatch(rml);
}

void rml_call_back(struct rml *rml, weft_rml_fn *fn, void *user, weft_rml_msg_t *msg)
{
    msg->struct_size = sizeof *msg;
    msg->weft = rml->w;
    bool is_programs = !is_service(msg->tag);
    if (is_programs)
        undelivered_report(rml, msg->peer, msg->status);
    if (!is_programs || fn == match_wake)
        fn(msg, user);
    else if (!rml->w->exiting)
        LOOP_CALL_OUT(rml->w->loop, &rml->fresh, fn(msg, user));
    if (is_programs)
        loop_note_event(rml->w->loop);
    weft_buffer_destroy(msg->buffer);
}

/* Returns the peer for a rank that a component names, or NULL if the call is to be ignored. */
static struct rml_peer *hop_of(weft_rml_t *public, int rank)
{
    struct rml *rml = CONTAINER_OF(public, struct rml, public);
    struct rml_peer *peer;
    if (rml->stopped || rank < 0 || rank >= public->job->size || rank == public->job->rank)
        return NULL;
    if (rml_peer_get(rml, weft_rml_name(rml->w, rank), &peer) == WEFT_OK)
        return peer;
    conduit_peer_lost(rml->w, rank, "this process had no memory for its rml packets");
    return NULL;
}

void weft_rml_deliver(weft_rml_t *rml, int rank, const void *packet, size_t size)
{
    struct rml_peer *peer = hop_of(rml, rank);
    if (peer)
        link_deliver(peer, packet, size);
}

void weft_rml_ready(weft_rml_t *rml, int rank)
{
    struct rml_peer *peer = hop_of(rml, rank);
    if (peer)
        link_ready(peer);
}

void weft_rml_lost(weft_rml_t *rml, int rank, const char *reason)
{
    struct rml_peer *peer = hop_of(rml, rank);
    if (peer)
        rml_peer_lose(peer, WEFT_ERR_PEER_LOST, reason);
}

/*
 * The conduit has lost a rank. The component may still have that rank's last packets to deliver, so
 * the rml waits for the component to report the loss too.
 */
static void on_peer_lost(weft_t *w, int rank, const char *reason)
{
    struct rml *rml = w->rml;
    struct rml_peer *peer = rml->lost[rank] ? NULL : rml_peer_find(rml, weft_rml_name(w, rank));
    if (peer) {
        peer->lost_by_conduit = true;
        snprintf(peer->reason, sizeof peer->reason, "%s", reason);
    }
    if (peer && rml->ops.disconnect)
        rml->ops.disconnect(rml->self, rank);
    else
        rank_lose(rml, rank, reason);
}

weft_name_t weft_rml_name(const weft_t *w, int rank)
{
    if (!w || rank < WEFT_ALL_RANKS)
        return (weft_name_t){WEFT_NAME_INVALID, WEFT_NAME_INVALID};
    return (weft_name_t){w->job.id % WEFT_NAME_WILDCARD,
                         rank == WEFT_ALL_RANKS ? WEFT_NAME_WILDCARD : (uint32_t)rank};
}

weft_status_t weft_rml_stats(weft_t *w, weft_rml_stats_t *stats)
{
    RML_ENTER(w);
    weft_rml_stats_t now = rml->stats;
    LIST_EACH (node, &rml->living)
        now.neighbours += CONTAINER_OF(node, struct rml_peer, node)->link.used;
    return sized_give(stats, &now, sizeof now, "weft_rml_stats_t");
}

struct opening {
    struct rml *rml;
    const char *addresses;
};

static weft_status_t open_component(weft_component_t *component, void *user)
{
    struct opening *opening = user;
    struct rml *rml = opening->rml;
    weft_component_ops(component, &rml->ops, sizeof rml->ops);
    if (!rml->ops.open || !rml->ops.close || !rml->ops.send)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "it lacks one of the operations open, close and send");
    rml->public.component = component;
    weft_status_t status = rml->ops.open(&rml->public, &opening->addresses, &rml->self);
    if (status)
        return status;
    char uri[WEFT_RML_MAX_URI + 1];
    snprintf(uri, sizeof uri, "%s;%s", NAME_TEXT(rml->name),
             opening->addresses ? opening->addresses : "");
    status = weft_rml_uri_parse(uri, NULL, NULL);
    if (status)
        rml->ops.close(rml->self);
    rml->open = !status;
    return status;
}

static weft_status_t listen_as_configured(struct rml *rml)
{
    char path[PATH_MAX];
    weft_status_t status =
        weft_job_path(&rml->w->job, rml->config->contact_file, path, sizeof path);
    return status ? WEFT_FAIL(status, "rml_contact_file: %s", weft_last_error())
                  : listener_open(rml, path);
}

weft_status_t rml_open(weft_t *w)
{
    struct rml *rml = w->rml = calloc(1, sizeof *rml);
    if (!rml)
        return WEFT_FAIL_MEMORY("the rml");
    weft_framework_t *framework = weft_mca_framework(w->mca, rml_framework.name);
    rml->public = (weft_rml_t){
        .struct_size = sizeof rml->public,
        .weft = w,
        .job = &w->job,
        .peer_timeout_ns = conduit_peer_timeout_ns(w),
    };
    rml->w = w;
    rml->config = weft_framework_config(framework);
    rml->name = weft_rml_name(w, w->job.rank);
    struct list *const lists[] = {&rml->unblocked, &rml->due,
                                  &rml->finished,  &rml->leaving,
                                  &rml->living,    &rml->exceptions,
                                  &rml->fresh,     &rml->wildcard_waits,
                                  &rml->searching, &rml->wildcard_receives};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        list_init(lists[i]);
    table_init(&rml->peers);
    nameset_init(&rml->departed);
    nameset_init(&rml->undelivered.addressees);
    table_init(&rml->mailboxes);
    rml->lost = calloc((size_t)w->job.size, sizeof *rml->lost);
    rml->avoided = calloc((size_t)w->job.size, sizeof *rml->avoided);
    rml->losses = calloc(2 * (size_t)w->job.size, sizeof *rml->losses);
    if (!rml->lost || !rml->avoided || !rml->losses)
        return WEFT_FAIL_MEMORY("the rml");

    struct opening opening = {.rml = rml};
    weft_status_t status = weft_timer_create(w->loop, dispatch, rml, &rml->dispatch);
    if (!status)
        status = weft_timer_create(w->loop, on_hold_timer, rml, &rml->hold_timer);
    if (!status)
        status = weft_framework_select(framework, open_component, &opening, NULL);
    if (!status)
        status = address_publish(rml, opening.addresses);
    if (!status && w->job.rank == 0 && *rml->config->contact_file)
        status = listen_as_configured(rml);
    if (status)
        return status;
    w->on_peer_lost = on_peer_lost;
    return WEFT_OK;
}

weft_status_t rml_start(weft_t *w)
{
    struct rml *rml = w->rml;
    weft_status_t status = address_compare_choice(rml);
    if (!status && rml->ops.start)
        status = rml->ops.start(rml->self);
    if (status)
        return status;
    /* A client may have connected during start-up, and its packets for other ranks have been
     * queued. */
    rml->started = true;
    LIST_EACH (node, &rml->living)
        link_ready(CONTAINER_OF(node, struct rml_peer, node));
    return WEFT_OK;
}

static void cancel_all(struct list *peers)
{
    LIST_EACH (node, peers)
        for (int id = 0; id < FLOWS; id++)
            flow_fail(&CONTAINER_OF(node, struct rml_peer, node)->flows[id], WEFT_ERR_CANCELLED,
                      "the context was finalized");
}

void rml_stop(weft_t *w)
{
    struct rml *rml = w->rml;
    if (!rml || rml->stopped)
        return;
    rml->stopped = true;
    w->on_peer_lost = NULL;
    w->is_orphaned = NULL;
    w->on_warning = NULL; /* a notice could no longer reach the head */
    cancel_all(&rml->living);
    cancel_all(&rml->leaving);
    loop_enter_callbacks(w->loop);
    sends_step(rml);
    loop_leave_callbacks(w->loop);
}

void rml_close(weft_t *w)
{
    struct rml *rml = w->rml;
    if (!rml)
        return;
    rml_stop(w);
    if (rml->open)
        rml->ops.close(rml->self);
    match_free(rml);
    peers_free(rml);
    exceptions_free(rml);
    nameset_fini(&rml->undelivered.addressees);
    listener_close(rml);
    weft_timer_destroy(rml->dispatch);
    weft_timer_destroy(rml->hold_timer);
    free(rml->lost);
    free(rml->avoided);
    free(rml->losses);
    free(rml);
    w->rml = NULL;
}
