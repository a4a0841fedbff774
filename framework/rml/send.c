/* Sending: what a call checks, what it waits for, and its callback. */
#include "dss/dss.h"
#include "framework/rml/state.h"

#include <stdlib.h>

/* Once neither a lane nor a call needs it. */
static void conclude(struct rml *rml, struct message *message)
{
    if (message->unconfirmed || message->awaited)
        return;
    if (message->fn) {
        list_append(&rml->finished, &message->node);
        rml_schedule(rml);
    } else {
        weft_buffer_destroy(message->buffer);
        free(message);
    }
}

static void warn_of_failure(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    context_warn(msg->weft, msg->status, "%s", weft_last_error());
}

/* A loss is news already, and a purge is the program's own doing. */
static bool needs_warning(struct peer *peer, weft_status_t status)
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
    struct message *message = parcel->message;
    if (status && !message->status) {
        message->status = status;
        message->cause = cause;
        /* With no call or callback to tell, it would vanish. */
        if (!message->fn && !message->awaited && !is_service(message->tag) &&
            needs_warning(parcel->lane->peer, status))
            message->fn = warn_of_failure;
    }
    message->unconfirmed--;
    conclude(parcel->lane->peer->rml, message);
}

static weft_status_t result_of(const struct message *message)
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
        struct message *message = CONTAINER_OF(node, struct message, node);
        weft_rml_msg_t msg = {
            .buffer = message->buffer,
            .peer = message->to,
            .tag = message->tag,
            .status = result_of(message),
        };
        rml_call_back(rml, message->fn, message->user, &msg);
        free(message);
    }
}

static void let_go(struct message *message)
{
    for (size_t i = 0; i < message->count; i++)
        rml_peer_release(message->parcels[i].lane->peer);
}

/* Makes a message with a parcel for each addressee, whose peers it holds. */
static weft_status_t address(struct rml *rml, weft_name_t to, uint32_t tag, struct message **made)
{
    int count = 1;
    bool all = to.vpid == WEFT_NAME_WILDCARD && to.jobid < WEFT_NAME_WILDCARD;
    weft_status_t status = all ? weft_rml_job(rml->w, to.jobid, &count, NULL) : WEFT_OK;
    if (status)
        return status;
    struct message *message = malloc(sizeof *message + (size_t)count * sizeof(struct parcel));
    if (!message)
        return WEFT_FAIL_MEMORY("an rml message");
    *message = (struct message){.to = to, .tag = tag};
    for (uint32_t i = 0; i < (uint32_t)count; i++) {
        struct peer *peer;
        status = rml_peer_get(rml, all ? (weft_name_t){to.jobid, i} : to, &peer);
        if (all && status == WEFT_ERR_PEER_LOST)
            continue;
        if (status) {
            let_go(message);
            free(message);
            return status;
        }
        peer->holds++;
        message->parcels[message->count++] = (struct parcel){
            .message = message,
            .lane = &peer->lanes[is_service(tag) ? LANE_SERVICE : LANE_PROGRAM],
        };
    }
    *made = message;
    return WEFT_OK;
}

/* Waiting for such a lane would never end, as only the caller could take the messages. */
static bool holds_itself_back(const struct lane *lane)
{
    return is_self(lane->peer) && lane_holds_back(lane);
}

static struct lane *full_lane(const struct message *message)
{
    for (size_t i = 0; i < message->count; i++) {
        struct lane *lane = message->parcels[i].lane;
        if (lane->end - lane->sent > lane->peer->rml->config->queue_size && !lane->peer->gone)
            return lane;
    }
    return NULL;
}

static bool may_queue(void *message)
{
    const struct lane *lane = full_lane(message);
    return !lane || holds_itself_back(lane);
}

static weft_status_t admit(struct rml *rml, struct message *message, bool may_wait)
{
    if (may_wait)
        loop_wait(rml->w->loop, may_queue, message, WEFT_FOREVER);
    struct lane *full = full_lane(message);
    if (full) {
        full->refused = !is_service(message->tag);
        return WEFT_FAIL(WEFT_ERR_AGAIN, "more than rml_queue_size bytes are queued for %s",
                         NAME_TEXT(full->peer->name));
    }
    const struct peer *gone = NULL;
    bool anyone = false;
    for (size_t i = 0; i < message->count; i++) {
        const struct peer *peer = message->parcels[i].lane->peer;
        if (peer->gone)
            gone = peer;
        else if (peer->purged)
            return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "%s has been purged, and has no address",
                             NAME_TEXT(peer->name));
        anyone |= !peer->gone;
    }
    return gone && !anyone ? rml_peer_fail(gone) : WEFT_OK;
}

/* The message stays the caller's until `abandon`. */
static void launch(struct rml *rml, struct message *message)
{
    message->awaited = true;
    message->urgent |= is_client(rml, message->to);
    rml->sent |= message->to.jobid == rml->name.jobid;
    for (size_t i = 0; i < message->count; i++) {
        struct lane *lane = message->parcels[i].lane;
        if (lane->peer->gone)
            continue;
        message->unconfirmed++;
        lane_add(lane, &message->parcels[i]);
        lane_pump(lane);
        if (!is_service(message->tag)) {
            rml->stats.messages_sent++;
            rml->stats.bytes_sent += message->size;
        }
    }
}

/* Ends a call's interest in a message. */
static weft_status_t abandon(struct rml *rml, struct message *message)
{
    let_go(message);
    message->awaited = false;
    weft_status_t status = message->fn ? WEFT_OK : result_of(message);
    conclude(rml, message);
    return status;
}

static bool on_its_way(void *user)
{
    const struct message *message = user;
    for (size_t i = 0; i < message->count; i++) {
        const struct parcel *parcel = &message->parcels[i];
        if (list_linked(&parcel->node) && !parcel->written && !holds_itself_back(parcel->lane))
            return false;
    }
    return true;
}

static bool confirmed(void *user)
{
    const struct message *message = user;
    return message->unconfirmed == 0;
}

static weft_status_t prepare(struct rml *rml, weft_name_t to, uint32_t tag, bool may_wait,
                             struct message **message)
{
    weft_status_t status = address(rml, to, tag, message);
    if (status)
        return status;
    status = admit(rml, *message, may_wait);
    if (status) {
        let_go(*message);
        free(*message);
    }
    return status;
}

weft_status_t weft_rml_send(weft_t *w, weft_name_t to, uint32_t tag, weft_buffer_t **buffer,
                            weft_rml_fn *fn, void *user)
{
    RML_ENTER(w);
    if (!buffer || !*buffer)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "weft_rml_send needs a buffer");
    if (tag == 0)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "0 is not a tag");
    const void *bytes;
    size_t size;
    weft_status_t status = dss_buffer_own(*buffer, __func__);
    if (!status)
        status = weft_buffer_bytes(*buffer, &bytes, &size);
    if (status)
        return status;
    if (size > WEFT_RML_MAX_MESSAGE)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a message of %zu bytes is past the limit of %d", size,
                         WEFT_RML_MAX_MESSAGE);

    bool may_wait = !w->loop->inside && !is_service(tag);
    struct message *message;
    status = prepare(rml, to, tag, may_wait, &message);
    if (status)
        return status;
    message->buffer = *buffer;
    message->bytes = bytes;
    message->size = size;
    message->fn = fn;
    message->user = user;
    message->urgent = fn != NULL;
    *buffer = NULL;
    launch(rml, message);
    if (may_wait && !fn)
        loop_wait(w->loop, on_its_way, message, WEFT_FOREVER);
    return abandon(rml, message);
}

weft_status_t weft_rml_ping(weft_t *w, weft_name_t name, int timeout_ms)
{
    RML_ENTER(w);
    if (w->loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait for a ping");
    struct message *message;
    weft_status_t status = prepare(rml, name, RML_TAG_PING, false, &message);
    if (status)
        return status;
    message->urgent = true;
    launch(rml, message);
    weft_status_t waited = loop_wait(w->loop, confirmed, message, timeout_ms);
    status = abandon(rml, message);
    if (waited && !status)
        return WEFT_FAIL(waited, "%s did not answer within %d ms", NAME_TEXT(name), timeout_ms);
    return status;
}
