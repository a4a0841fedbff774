/*
 * Receiving: posting and cancelling receives, and handing messages to them.
 *
 * Matching happens only in dispatch, just before the callback, so a cancel never has to take a
 * message back. A new receive stays in rml->searching until it has searched the kept messages, and
 * that search comes before any fresh message is matched. After it, no kept message matches a posted
 * receive.
 */
#include "framework/rml/mailbox.h"

#include <stdio.h>
#include <stdlib.h>

/* Bounds dispatch when a callback posts the same failing receive again after each failure. */
#define MAX_FAILURES_A_TURN 1024

/* Persistent receives that keep running out of memory must not keep finalize from ending. */
#define MAX_SHORTAGES_IN_FINALIZE 1024

/* The state of weft_rml_recv_wait. */
struct waiter {
    bool done;
    int rank; /* that is awaited, or RECORD_NOBODY */
    uint32_t tag;
    weft_rml_msg_t msg;
    char error[REASON_SIZE];
};

static uint32_t tag_of(const struct receive *receive)
{
    return (uint32_t)receive->mailbox->entry.key;
}

static void receive_destroy(struct rml *rml, struct receive *receive)
{
    mailbox_withdraw(receive);
    list_remove(&receive->searching_node);
    list_remove(&receive->sender_node);
    mailbox_release(rml, receive->mailbox);
    if (receive->endless)
        hold_count_wait(receive->peer, -1);
    if (receive->peer)
        rml_peer_release(receive->peer);
    free(receive);
}

void inbound_destroy(struct inbound *message)
{
    if (!message)
        return;
    if (message->flow)
        rml_peer_release(message->flow->peer);
    free(message->bytes);
    free(message);
}

bool match_arrive(struct rml *rml, struct inbound *message)
{
    message->mailbox = mailbox_acquire(rml, message->tag);
    if (!message->mailbox)
        return false;
    message->flow->peer->refs++;
    list_append(&rml->fresh, &message->node);
    rml_schedule(rml);
    if (!is_service(message->tag)) {
        rml->stats.messages_received++;
        rml->stats.bytes_received += message->size;
    }
    return true;
}

static void count_kept(struct rml *rml, const struct inbound *message, int sign)
{
    if (is_service(message->tag))
        return;
    rml->stats.unexpected += (uint64_t)sign;
    rml->stats.unexpected_bytes += (uint64_t)sign * (message->size + MESSAGE_COST);
}

/* Frees a fresh or kept message, and lets its sender send that much more. */
static void consume(struct rml *rml, struct inbound *message)
{
    bool was_kept = !list_linked(&message->node);
    if (was_kept) {
        mailbox_take(message->mailbox, message);
        count_kept(rml, message, -1);
    } else {
        list_remove(&message->node);
    }
    mailbox_release(rml, message->mailbox);
    hold_remove(message->flow, message->size, was_kept);
    inbound_destroy(message);
}

static void call_back(struct rml *rml, struct receive *receive, bool last, weft_rml_msg_t *msg)
{
    weft_rml_fn *fn = receive->fn;
    void *user = receive->user;
    msg->tag = tag_of(receive);
    if (last)
        receive_destroy(rml, receive);
    rml_call_back(rml, fn, user, msg);
}

/* Fails a receive. A persistent one survives a shortage of memory, and retries in a later turn. */
static void fail(struct rml *rml, struct receive *receive, weft_name_t peer, weft_status_t status)
{
    bool again = receive->persistent && status == WEFT_ERR_NO_MEMORY &&
                 (!rml->shut || ++rml->shortages_in_finalize < MAX_SHORTAGES_IN_FINALIZE);
    call_back(rml, receive, !again, &(weft_rml_msg_t){.peer = peer, .status = status});
}

/* A persistent receive stays posted, as it still serves other senders. */
static weft_status_t fail_starved(struct rml *rml, struct receive *receive)
{
    weft_rml_msg_t msg = {.peer = receive->starved_of};
    msg.status = WEFT_FAIL(WEFT_ERR_LIMIT,
                           "no message with tag %u can come from %s until some of its others are "
                           "received: the kept messages have used up rml_awaited_size",
                           tag_of(receive), NAME_TEXT(msg.peer));
    receive->starved = false;
    call_back(rml, receive, !receive->persistent, &msg);
    return WEFT_ERR_LIMIT;
}

/*
 * Gives a message to a receive's callback. If memory runs out, the message stays where it is. A
 * message that cannot be decoded is dropped.
 */
static weft_status_t hand_over(struct rml *rml, struct receive *receive, struct inbound *message)
{
    weft_rml_msg_t msg = {.peer = sender_of(message)};
    weft_status_t status = weft_buffer_create(rml->w, &msg.buffer);
    if (!status && message->size)
        status = weft_buffer_load(msg.buffer, &message->bytes, message->size);
    if (status) {
        weft_buffer_destroy(msg.buffer);
        msg.buffer = NULL;
    }
    if (status == WEFT_ERR_NO_MEMORY) {
        fail(rml, receive, msg.peer, status);
    } else {
        consume(rml, message);
        msg.status = status;
        call_back(rml, receive, !receive->persistent, &msg);
    }
    return status;
}

/*
 * Gives a searching receive one kept message, or ends its search. Returns the status that its
 * callback got, or WEFT_OK if that did not run.
 */
static weft_status_t search_kept(struct rml *rml, struct receive *receive)
{
    struct inbound *message;
    weft_status_t status = mailbox_search(receive->mailbox, receive->from, &message);
    if (!status && message)
        return hand_over(rml, receive, message);
    if (!status) {
        list_remove(&receive->searching_node);
        /* A peer is removed from rml->leaving only after its last message has been matched or
         * kept. */
        if (receive->peer && !list_linked(&receive->peer->node))
            status = rml_peer_fail(receive->peer);
        else if (receive->starved)
            return fail_starved(rml, receive);
    }
    if (status)
        fail(rml, receive, receive->from, status);
    return status;
}

/* Hands a fresh message to a receive, or keeps it. Returns as search_kept does. */
static weft_status_t place(struct rml *rml, struct inbound *message)
{
    if (message->tag == RML_TAG_PING) {
        consume(rml, message);
        return WEFT_OK;
    }
    struct receive *receive = mailbox_receive_for(message->mailbox, sender_of(message));
    if (receive)
        return hand_over(rml, receive, message);
    list_remove(&message->node);
    mailbox_keep(message->mailbox, message);
    count_kept(rml, message, 1);
    return WEFT_OK;
}

void match_step(struct rml *rml)
{
    weft_status_t status = WEFT_OK;
    for (size_t failures = 0; failures < MAX_FAILURES_A_TURN && status != WEFT_ERR_NO_MEMORY;
         failures += status != WEFT_OK) {
        if (!list_empty(&rml->searching))
            status =
                search_kept(rml, CONTAINER_OF(rml->searching.next, struct receive, searching_node));
        else if (!list_empty(&rml->fresh))
            status = place(rml, CONTAINER_OF(rml->fresh.next, struct inbound, node));
        else
            return;
    }
}

static void start_search(struct rml *rml, struct receive *receive)
{
    if (list_linked(&receive->searching_node))
        return;
    list_append(&rml->searching, &receive->searching_node);
    rml_schedule(rml);
}

void match_orphan(struct rml_peer *peer)
{
    LIST_EACH (node, &peer->receives)
        start_search(peer->rml, CONTAINER_OF(node, struct receive, sender_node));
}

/* Calls `visit` for each of the program's receives that match a sender, until it returns true. */
static bool visit_matching(const struct rml_peer *sender,
                           bool (*visit)(const struct rml_peer *sender, struct receive *receive))
{
    const struct list *const lists[] = {&sender->receives, &sender->rml->wildcard_waits,
                                        &sender->rml->wildcard_receives};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        LIST_EACH (node, lists[i]) {
            struct receive *receive = CONTAINER_OF(node, struct receive, sender_node);
            if (!is_service(tag_of(receive)) && weft_name_matches(receive->from, sender->name) &&
                visit(sender, receive))
                return true;
        }
    }
    return false;
}

static bool stop_at_first(const struct rml_peer *sender, struct receive *receive)
{
    (void)sender, (void)receive;
    return true;
}

bool match_awaits(const struct rml_peer *sender)
{
    return visit_matching(sender, stop_at_first);
}

static bool starve(const struct rml_peer *sender, struct receive *receive)
{
    receive->starved = true;
    receive->starved_of = sender->name;
    start_search(sender->rml, receive);
    return false;
}

void match_starve(const struct rml_peer *sender)
{
    visit_matching(sender, starve);
}

void match_review_waits(struct rml *rml)
{
    rml->waits_need_review = false;
    LIST_EACH (node, &rml->wildcard_waits) {
        struct receive *receive = CONTAINER_OF(node, struct receive, sender_node);
        weft_status_t status = senders_watch(rml, receive->from);
        /* Watching may have found a loss, and dispatch has yet to match that peer's last
         * messages. */
        if (status && !list_empty(&rml->leaving))
            rml->waits_need_review = true;
        else if (status)
            fail(rml, receive, receive->from, status);
    }
}

void match_free(struct rml *rml)
{
    for (struct list *node; (node = list_pop(&rml->fresh));)
        inbound_destroy(CONTAINER_OF(node, struct inbound, node));
    mailboxes_free(rml);
}

/*
 * Finds the peer that a receive names. A process outside the job is removed from rml->peers when it
 * is gone, but its messages still refer to its record, and can still be received.
 */
static weft_status_t find_sender(struct rml *rml, struct receive *receive, struct rml_peer **peer)
{
    if (is_rank(rml, receive->from) || rml_peer_find(rml, receive->from))
        return rml_peer_get(rml, receive->from, peer);
    struct inbound *message;
    weft_status_t status = mailbox_search(receive->mailbox, receive->from, &message);
    if (status)
        return status;
    *peer = message ? message->flow->peer : NULL;
    if (!*peer && !list_empty(&rml->fresh))
        *peer = rml_peer_find_leaving(rml, receive->from);
    return *peer ? WEFT_OK : rml_peer_get(rml, receive->from, peer);
}

static weft_status_t attach_to_sender(struct rml *rml, struct receive *receive)
{
    struct rml_peer *peer;
    weft_status_t status = find_sender(rml, receive, &peer);
    if (!status)
        status = rml_peer_watch(peer);
    if (status)
        return status;
    receive->peer = peer;
    peer->refs++;
    list_append(&peer->receives, &receive->sender_node);
    return WEFT_OK;
}

static struct receive *receive_create(struct rml *rml, uint32_t tag, const struct receive *model)
{
    struct receive *receive = malloc(sizeof *receive);
    if (!receive)
        return NULL;
    *receive = *model;
    receive->mailbox = mailbox_acquire(rml, tag);
    if (receive->mailbox && mailbox_post(receive))
        return receive;
    if (receive->mailbox)
        mailbox_release(rml, receive->mailbox);
    free(receive);
    return NULL;
}

static weft_status_t post(struct rml *rml, uint32_t tag, const struct receive *model,
                          struct receive **posted)
{
    if (tag == 0)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "0 is not a tag");
    if (model->from.jobid == WEFT_NAME_INVALID || model->from.vpid == WEFT_NAME_INVALID)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%s is not a name", NAME_TEXT(model->from));
    struct receive *receive = receive_create(rml, tag, model);
    if (!receive)
        return WEFT_FAIL_MEMORY("an rml receive");
    weft_status_t status = name_exact(model->from) ? attach_to_sender(rml, receive) : WEFT_OK;
    if (status) {
        receive_destroy(rml, receive);
        if (!is_service(tag))
            undelivered_report(rml, model->from, status);
        return status;
    }
    if (mailbox_has_kept(receive->mailbox) || (receive->peer && receive->peer->gone))
        start_search(rml, receive);
    *posted = receive;
    return WEFT_OK;
}

weft_status_t weft_rml_recv(weft_t *w, weft_name_t from, uint32_t tag, unsigned flags,
                            weft_rml_fn *fn, void *user)
{
    RML_ENTER(w);
    if (!fn)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                         "weft_rml_recv needs a callback; weft_rml_recv_wait needs none");
    if (flags & ~WEFT_RML_PERSISTENT)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "weft_rml_recv has no flag %#x",
                         flags & ~WEFT_RML_PERSISTENT);
    const struct receive model = {.from = from, .persistent = flags != 0, .fn = fn, .user = user};
    struct receive *receive;
    weft_status_t status = post(rml, tag, &model, &receive);
    if (!status && !receive->peer)
        list_append(&rml->wildcard_receives, &receive->sender_node);
    return status;
}

void match_wake(weft_rml_msg_t *msg, void *user)
{
    struct waiter *waiter = user;
    waiter->done = true;
    waiter->msg = *msg;
    msg->buffer = NULL;
    if (msg->status)
        snprintf(waiter->error, sizeof waiter->error, "%s", weft_last_error());
}

static bool is_woken(void *user)
{
    const struct waiter *waiter = user;
    return waiter->done;
}

static void describe_waiter(void *user, struct wait_facts *facts)
{
    const struct waiter *waiter = user;
    *facts = (struct wait_facts){"weft_rml_recv_wait", CAUSE_CONTROL, waiter->rank,
                                 .detail = waiter->tag};
}

weft_status_t weft_rml_recv_wait(weft_t *w, weft_name_t from, uint32_t tag, int timeout_ms,
                                 weft_name_t *sender, weft_buffer_t **buffer)
{
    RML_ENTER(w);
    if (w->loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait for a message");
    loop_serve(w->loop);
    struct waiter waiter;
    waiter.done = false;
    waiter.rank = rank_for_record(rml, from);
    waiter.tag = tag;
    struct receive *receive;
    weft_status_t status = post(
        rml, tag, &(struct receive){.from = from, .fn = match_wake, .user = &waiter}, &receive);
    if (status)
        return status;
    if (!receive->peer) {
        list_append(&rml->wildcard_waits, &receive->sender_node);
        rml->waits_need_review = true;
        rml_schedule(rml);
    } else if (timeout_ms < 0 && !is_service(tag)) {
        receive->endless = true;
        hold_count_wait(receive->peer, 1);
    }
    status = loop_wait_shown(w->loop, is_woken, &waiter, timeout_ms, describe_waiter);
    if (!waiter.done) {
        receive_destroy(rml, receive);
        return WEFT_FAIL(status, "no message with tag %u came from %s within %d ms", tag,
                         NAME_TEXT(from), timeout_ms);
    }
    if (waiter.msg.status)
        return WEFT_FAIL(waiter.msg.status, "%s", waiter.error);
    if (sender)
        *sender = waiter.msg.peer;
    if (buffer)
        *buffer = waiter.msg.buffer;
    else
        weft_buffer_destroy(waiter.msg.buffer);
    return WEFT_OK;
}

weft_status_t weft_rml_cancel(weft_t *w, weft_name_t from, uint32_t tag)
{
    RML_ENTER(w);
    bool found = false;
    const struct mailbox *mailbox = mailbox_find(rml, tag);
    struct receive *next = mailbox ? mailbox_first_posted(mailbox, from) : NULL;
    for (struct receive *receive; (receive = next);) {
        next = mailbox_next_posted(receive);
        if (receive->fn != match_wake) {
            receive_destroy(rml, receive);
            found = true;
        }
    }
    loop_await_callback(w->loop, &rml->fresh);
    return found ? WEFT_OK
                 : WEFT_FAIL(WEFT_ERR_NOT_FOUND, "no receive from %s with tag %u is posted",
                             NAME_TEXT(from), tag);
}
