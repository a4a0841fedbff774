/* Sending a message: its checks, the waits for room and for progress, and its callback. */
#include "dss/dss.h"
#include "framework/rml/state.h"

#include <limits.h>
#include <stdlib.h>

#define WARN_AFTER_MS 10000

/* Frees a message, or queues its callback, once neither a flow nor a call needs it. */
static void conclude(struct rml *rml, struct outbound *message)
{
    if (message->unconfirmed || message->in_call)
        return;
    if (message->fn || message->warn) {
        list_append(&rml->finished, &message->node);
        rml_schedule(rml);
    } else {
        weft_buffer_destroy(message->buffer);
        free(message);
    }
}

/*
 * Whether a failed send deserves a warning. A lost peer has its own, and the program asked for a
 * purge.
 */
static bool needs_warning(struct rml_peer *peer, weft_status_t status)
{
    if (status == WEFT_ERR_NO_MEMORY || status == WEFT_ERR_UNREACHABLE)
        return true;
    bool cut_off = !peer->gone && (status == WEFT_ERR_PEER_LOST || peer->rml->stopped);
    bool is_first = cut_off && !peer->warned;
    peer->warned |= cut_off;
    return is_first;
}

void parcel_finish(struct parcel *parcel, weft_status_t status, const char *cause)
{
    struct outbound *message = parcel->message;
    struct rml_peer *peer = parcel->flow->peer;
    if (status && !message->status) {
        message->status = status;
        message->cause = cause;
    }
    /* With no callback to hear of it, the failure would pass in silence. */
    if (status && !message->fn && !is_service(message->tag)) {
        message->warn |= needs_warning(peer, status);
        if (status == WEFT_ERR_PEER_LOST || peer->gone == WEFT_ERR_PEER_LOST || peer->rml->stopped)
            undelivered_add(peer, cause);
    }
    message->arrived |= !status;
    message->unconfirmed--;
    conclude(peer->rml, message);
}

static weft_status_t result_of(const struct outbound *message)
{
    if (message->status)
        weft_error_format("the message to %s failed: %s", NAME_TEXT(message->to), message->cause);
    return message->status;
}

void sends_step(struct rml *rml)
{
    struct list batch;
    list_move(&batch, &rml->finished);
    for (struct list *node; (node = list_pop(&batch));) {
        struct outbound *message = CONTAINER_OF(node, struct outbound, node);
        weft_rml_msg_t msg = {
            .buffer = message->buffer,
            .peer = message->to,
            .tag = message->tag,
            .status = result_of(message),
        };
        if (message->fn) {
            rml_call_back(rml, message->fn, message->user, &msg);
        } else {
            context_warn(rml->w, msg.status, "%s", weft_last_error());
            weft_buffer_destroy(msg.buffer);
        }
        free(message);
    }
}

/* Drops the sending call's references to a message and its addressees. */
static void release(struct rml *rml, struct outbound *message)
{
    for (size_t i = 0; i < message->count; i++)
        rml_peer_release(message->parcels[i].flow->peer);
    message->in_call = false;
    conclude(rml, message);
}

/* Makes a message with a parcel for each addressee. The caller must release it. */
static weft_status_t address(struct rml *rml, weft_name_t to, uint32_t tag, struct outbound **made)
{
    int count = 1;
    bool all = to.vpid == WEFT_NAME_WILDCARD && to.jobid < WEFT_NAME_WILDCARD;
    weft_status_t status = all ? weft_rml_job(rml->w, to.jobid, &count, NULL) : WEFT_OK;
    if (status)
        return status;
    struct outbound *message = malloc(sizeof *message + (size_t)count * sizeof(struct parcel));
    if (!message)
        return WEFT_FAIL_MEMORY("an rml message");
    *message = (struct outbound){.to = to, .tag = tag, .in_call = true};
    for (uint32_t i = 0; i < (uint32_t)count; i++) {
        struct rml_peer *peer;
        status = rml_peer_get(rml, all ? (weft_name_t){to.jobid, i} : to, &peer);
        if (all && status == WEFT_ERR_PEER_LOST)
            continue;
        if (status) {
            release(rml, message);
            return status;
        }
        peer->refs++;
        message->parcels[message->count++] = (struct parcel){
            .message = message,
            .flow = &peer->flows[is_service(tag) ? FLOW_SERVICE : FLOW_PROGRAM],
        };
    }
    *made = message;
    return WEFT_OK;
}

/*
 * Whether this process is holding back its own messages to itself. Waiting for such a flow would
 * never end, as only the waiting caller could receive them. Until a dispatch is over, a posted
 * receive may still take them.
 */
static bool holds_itself_back(const struct flow *flow)
{
    const struct rml *rml = flow->peer->rml;
    return is_self(flow->peer) && hold_applies(flow) && !rml_has_work(rml) &&
           !rml->w->loop->suspended;
}

/* A rank that the conduit has lost may be alive and would answer, but nothing new goes to it. */
static bool is_lost(const struct rml_peer *peer)
{
    return peer->gone || peer->lost_by_conduit;
}

static struct flow *full_flow(const struct outbound *message)
{
    for (size_t i = 0; i < message->count; i++) {
        struct flow *flow = message->parcels[i].flow;
        if (flow->end - flow->sent > flow->peer->rml->config->queue_size && !is_lost(flow->peer))
            return flow;
    }
    return NULL;
}

static bool may_queue(void *message)
{
    const struct flow *flow = full_flow(message);
    return !flow || holds_itself_back(flow);
}

static void describe_full_flow(void *message, struct wait_facts *facts)
{
    const struct rml_peer *peer = full_flow(message)->peer;
    *facts = (struct wait_facts){"weft_rml_send", CAUSE_RECEIPT,
                                 .rank = rank_for_record(peer->rml, peer->name)};
}

static void wait_for_room(struct rml *rml, struct outbound *message)
{
    if (loop_wait_shown(rml->w->loop, may_queue, message, WARN_AFTER_MS, describe_full_flow) ==
        WEFT_OK)
        return;
    context_warn(rml->w, WEFT_ERR_TIMEOUT,
                 "a send has waited %d s, as more than rml_queue_size bytes are queued for %s; it "
                 "goes on waiting until that process receives some",
                 WARN_AFTER_MS / 1000, NAME_TEXT(full_flow(message)->peer->name));
    loop_wait_shown(rml->w->loop, may_queue, message, WEFT_FOREVER, describe_full_flow);
}

/* Makes every check and allocation that can refuse a message, before any of it is sent. */
static weft_status_t admit(const struct outbound *message)
{
    struct flow *full = full_flow(message);
    if (full) {
        full->refused = !is_service(message->tag);
        return WEFT_FAIL(WEFT_ERR_AGAIN, "more than rml_queue_size bytes are queued for %s",
                         NAME_TEXT(full->peer->name));
    }
    for (size_t i = 0; i < message->count; i++) {
        struct rml_peer *peer = message->parcels[i].flow->peer;
        if (peer->purged && !is_lost(peer))
            return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "%s has been purged, and has no address",
                             NAME_TEXT(peer->name));
        weft_status_t status = link_prepare(peer);
        if (status)
            return status;
    }
    for (size_t i = 0; i < message->count; i++)
        if (!is_lost(message->parcels[i].flow->peer))
            return WEFT_OK;
    return message->count ? rml_peer_fail(message->parcels[0].flow->peer) : WEFT_OK;
}

/* It waits for room for at most `timeout_ms`. */
static weft_status_t prepare(struct rml *rml, weft_name_t to, uint32_t tag, int timeout_ms,
                             struct outbound **message)
{
    weft_status_t status = address(rml, to, tag, message);
    if (status)
        return status;
    if (timeout_ms < 0)
        wait_for_room(rml, *message);
    else if (timeout_ms > 0)
        loop_wait_shown(rml->w->loop, may_queue, *message, timeout_ms, describe_full_flow);
    status = admit(*message);
    if (status)
        release(rml, *message);
    return status;
}

/*
 * Queues a parcel for each living addressee, and sends what it can. Returns the number of parcels.
 */
static size_t launch(struct rml *rml, struct outbound *message)
{
    /* Another job may end at any time, so ask it to confirm at once: unconfirmed messages count as
     * lost. */
    message->urgent |= message->to.jobid != rml->name.jobid;
    rml->sent |= message->to.jobid == rml->name.jobid;
    size_t launched = 0;
    for (size_t i = 0; i < message->count; i++) {
        struct flow *flow = message->parcels[i].flow;
        if (is_lost(flow->peer))
            continue;
        launched++;
        message->unconfirmed++;
        flow_add(flow, &message->parcels[i]);
        flow_pump(flow);
    }
    return launched;
}

static bool is_on_its_way(void *user)
{
    const struct outbound *message = user;
    for (size_t i = 0; i < message->count; i++) {
        const struct parcel *parcel = &message->parcels[i];
        if (list_linked(&parcel->node) && !parcel->written && !holds_itself_back(parcel->flow))
            return false;
    }
    return true;
}

static void describe_push(void *message, struct wait_facts *facts)
{
    (void)message;
    facts->call = "weft_rml_send";
}

/*
 * Makes progress until a message is written, in case the program computes next. A queued message
 * moves only while its sender is inside Weft, and a first or large one needs answers from the
 * addressee. All sends share one allowance of time each second (rml_push_time), so that busy
 * addressees cost the sender little, however many sends there are.
 */
static void push(struct rml *rml, struct outbound *message)
{
    if (is_on_its_way(message))
        return;
    uint64_t start_ns = weft_now_ns();
    if (start_ns - rml->push.period_start_ns >= NS_PER_S)
        rml->push = (struct push_allowance){start_ns, rml->config->push_time_ns};
    uint64_t left_ms = rml->push.left_ns / NS_PER_MS;
    loop_wait_shown(rml->w->loop, is_on_its_way, message,
                    left_ms > INT_MAX ? INT_MAX : (int)left_ms, describe_push);
    uint64_t spent_ns = weft_now_ns() - start_ns;
    rml->push.left_ns -= spent_ns < rml->push.left_ns ? spent_ns : rml->push.left_ns;
}

static weft_status_t read_buffer(weft_buffer_t **buffer, const void **bytes, size_t *size)
{
    if (!buffer || !*buffer)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "weft_rml_send needs a buffer");
    weft_status_t status = dss_buffer_own(*buffer, "weft_rml_send");
    if (!status)
        status = weft_buffer_bytes(*buffer, bytes, size);
    if (!status && *size > WEFT_RML_MAX_MESSAGE)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a message of %zu bytes is past the limit of %d", *size,
                         WEFT_RML_MAX_MESSAGE);
    return status;
}

static weft_status_t send_buffer(struct rml *rml, weft_name_t to, uint32_t tag,
                                 weft_buffer_t **buffer, weft_rml_fn *fn, void *user)
{
    bool may_wait = !rml->w->loop->inside && !is_service(tag);
    if (may_wait)
        loop_serve(rml->w->loop);
    const void *bytes;
    size_t size;
    struct outbound *message;
    weft_status_t status = read_buffer(buffer, &bytes, &size);
    if (!status)
        status = prepare(rml, to, tag, may_wait ? WEFT_FOREVER : 0, &message);
    if (status)
        return status;
    message->buffer = *buffer;
    message->bytes = bytes;
    message->size = size;
    message->fn = fn;
    message->user = user;
    message->urgent = fn != NULL;
    *buffer = NULL;
    size_t launched = launch(rml, message);
    if (may_wait && !fn)
        push(rml, message);

    /* If the message has already failed for every addressee, return the error and the buffer. */
    if (!fn && !message->unconfirmed && !message->arrived && (status = result_of(message))) {
        *buffer = message->buffer;
        message->buffer = NULL;
        message->warn = false;
    } else if (!is_service(tag)) {
        rml->stats.messages_sent += launched;
        rml->stats.bytes_sent += launched * size;
    }
    release(rml, message);
    return status;
}

weft_status_t weft_rml_send(weft_t *w, weft_name_t to, uint32_t tag, weft_buffer_t **buffer,
                            weft_rml_fn *fn, void *user)
{
    RML_ENTER(w);
    if (tag == 0)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "0 is not a tag");
    weft_status_t status = send_buffer(rml, to, tag, buffer, fn, user);
    return is_service(tag) ? status : undelivered_report(rml, to, status);
}

struct ping {
    const struct outbound *message;
    int rank;
};

static bool is_confirmed(void *user)
{
    return ((const struct ping *)user)->message->unconfirmed == 0;
}

static void describe_ping(void *user, struct wait_facts *facts)
{
    *facts = (struct wait_facts){"weft_rml_ping", CAUSE_RECEIPT,
                                 .rank = ((const struct ping *)user)->rank};
}

static int time_left_ms(int timeout_ms, uint64_t start_ns)
{
    uint64_t spent_ms = (weft_now_ns() - start_ns) / NS_PER_MS;
    if (timeout_ms < 0)
        return timeout_ms;
    return spent_ms < (uint64_t)timeout_ms ? timeout_ms - (int)spent_ms : 0;
}

static weft_status_t no_answer(weft_name_t name, int timeout_ms)
{
    return WEFT_FAIL(WEFT_ERR_TIMEOUT, "%s did not answer within %d ms", NAME_TEXT(name),
                     timeout_ms);
}

weft_status_t weft_rml_ping(weft_t *w, weft_name_t name, int timeout_ms)
{
    RML_ENTER(w);
    if (w->loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait for a ping");
    loop_serve(w->loop);
    struct outbound *message;
    const uint64_t start_ns = weft_now_ns();
    weft_status_t status = prepare(rml, name, RML_TAG_PING, timeout_ms, &message);
    if (status == WEFT_ERR_AGAIN)
        return no_answer(name, timeout_ms);
    if (status)
        return undelivered_report(rml, name, status);
    message->urgent = true;
    launch(rml, message);
    struct ping ping = {message, rank_for_record(rml, name)};
    weft_status_t waited = loop_wait_shown(w->loop, is_confirmed, &ping,
                                           time_left_ms(timeout_ms, start_ns), describe_ping);
    status = result_of(message);
    release(rml, message);
    if (waited && !status)
        return no_answer(name, timeout_ms);
    return undelivered_report(rml, name, status);
}
