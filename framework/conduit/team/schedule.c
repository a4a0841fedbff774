#include "framework/conduit/team/schedule.h"

#include "framework/conduit/team/describe.h"
#include "framework/conduit/team/stall.h"
#include "util/status.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct collective *schedule_running(const struct team *team)
{
    const struct list *queue = &team->queue;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves its list before it is freed
    return list_empty(queue) ? NULL : CONTAINER_OF(queue->next, struct collective, node);
}

OUT_OF_LINE static void trace(const struct collective *collective, enum trace_kind kind)
{
    const weft_ep_t *ep = collective->team->ep;
    trace_collective(endpoint_trace(ep), kind, ep->shown, describe_call_name(collective->head.call),
                     schedule_number(collective));
}

static void conclude(struct lender *lender, weft_status_t status)
{
    struct collective *collective = CONTAINER_OF(lender, struct collective, lender);
    weft_op_t *op = collective->op;
    if (UNLIKELY(collective->team->ep->traced))
        trace(collective, TRACE_COLLECTIVE_END);
    collective->runner->destroy(collective);
    op_complete(op, status);
}

static void end(struct collective *collective, weft_status_t status)
{
    list_remove(&collective->node);
    /* Only a failure leaves frames borrowed. The endpoint lasts while an operation has weight. */
    if (UNLIKELY(collective->lender.frames)) {
        collective->op->weight++;
        op_add_weight(collective->op->ep, 1);
    }
    lender_end(&collective->lender, conclude, status);
}

/*
 * Records that a call is returning the team's mismatch. Finalize's own collectives do not count, as
 * finalize ignores their failures.
 */
static void note_told(struct team *team, uint32_t call)
{
    team_carrier(team)->mismatch_untold &= call == CALL_FINALIZE;
}

/* A provisional team's messages can arrive before it exists, so its carrier keeps them. */
static struct list *arrivals_of(const struct team *team)
{
    return &team_carrier(team)->arrivals;
}

static void fail_all(struct team *team, weft_status_t status)
{
    for (struct collective *collective; (collective = schedule_running(team));) {
        note_told(team, collective->head.call);
        end(collective, status);
    }
}

void arrival_destroy(struct arrival *arrival)
{
    list_remove(&arrival->node);
    free(arrival);
}

void schedule_fail_all(struct team *team)
{
    assert(team_is_broken(team));
    if (schedule_running(team))
        fail_all(team, team_check(team));
    LIST_EACH_ITEM (struct arrival, arrival, node, arrivals_of(team))
        if (arrival->head.key == team->key || team_is_abandoned(team))
            arrival_destroy(arrival);
}

void schedule_fini(struct team *team)
{
    fail_all(team, WEFT_ERR_CANCELLED);
    for (struct list *node; (node = list_pop(&team->arrivals));)
        free(CONTAINER_OF(node, struct arrival, node));
    list_remove(&team->work_node);
}

static bool is_at_place(const struct arrival *arrival, const struct wire_collective *head, int rank)
{
    return arrival->source == rank && arrival->head.sequence == head->sequence &&
           arrival->head.key == head->key;
}

static struct arrival *find_arrival(const struct collective *collective, int rank, bool ready)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves its list before it is freed
    LIST_EACH_ITEM (struct arrival, arrival, node, arrivals_of(collective->team))
        if (is_at_place(arrival, &collective->head, rank) &&
            (arrival->flags == WIRE_READY) == ready)
            return arrival;
    return NULL;
}

struct arrival *schedule_arrival(const struct collective *collective, int member, bool ready)
{
    struct arrival *arrival =
        find_arrival(collective, members_rank(&collective->team->members, member), ready);
    return arrival && arrival->filled == arrival->total ? arrival : NULL;
}

void schedule_mismatch(struct team *team, int rank, const struct wire_collective *theirs)
{
    struct wire_collective own = {.call = CALL_EARLIER};
    const struct collective *running = schedule_running(team);
    if (running && running->head.sequence == theirs->sequence)
        own = running->head;
    else if (team->finished == theirs->sequence + 1)
        own = team->last_finished;
    const struct wire_party other = {*theirs, (uint32_t)rank, endpoint_id(team->ep)};
    team_mismatch(team, &(struct wire_mismatch){team_party(team, own), other, CONFLICT_PLACE});
}

/* Returns a message that has arrived and that matches no call made here so far, or NULL. */
static const struct arrival *find_stray(const struct team *team)
{
    const struct collective *collective = schedule_running(team);
    LIST_EACH_ITEM (const struct arrival, arrival, node, &team->arrivals) {
        const struct wire_collective *head = &arrival->head;
        if (head->key == team->key && (head->sequence < team->finished ||
                                       (collective && head->sequence == collective->head.sequence &&
                                        memcmp(head, &collective->head, sizeof *head) != 0)))
            return arrival;
    }
    return NULL;
}

static const struct arrival *find_unbegun_broadcast(const struct team *team)
{
    LIST_EACH_ITEM (const struct arrival, arrival, node, &team->arrivals)
        if (arrival->head.key == team->key && arrival->head.call == CALL_BROADCAST &&
            arrival->head.sequence >= team->started)
            return arrival;
    return NULL;
}

bool schedule_find_unbegun(struct teams *teams)
{
    bool found = false;
    LIST_EACH_ITEM (struct team, team, node, &teams->all) {
        const struct arrival *arrival = find_unbegun_broadcast(team);
        if (!arrival)
            continue;
        const struct wire_party own = {{.call = CALL_FINALIZE},
                                       .rank = (uint32_t)endpoint_job(team->ep)->rank};
        const struct wire_party sender = {arrival->head, (uint32_t)arrival->source,
                                          endpoint_id(team->ep)};
        team_mismatch(team, &(struct wire_mismatch){sender, own, CONFLICT_PLACE});
        found = true;
    }
    return found;
}

int schedule_awaited(const struct team *team)
{
    const struct collective *collective = schedule_running(team);
    return collective && collective->awaited != NOBODY
               ? members_rank(&team->members, collective->awaited)
               : NOBODY;
}

static void list_work(struct team *team, struct list *list)
{
    list_remove(&team->work_node);
    worker_defer(team->teams->worker, list, &team->work_node);
}

void schedule_wake(struct team *team)
{
    list_work(team, &team->teams->runnable);
}

static void on_given_back(struct lender *lender, weft_status_t status)
{
    struct sending *sending = CONTAINER_OF(lender, struct sending, lender);
    sending->queued = false;
    sending->failure = status;
    schedule_wake(sending->team);
}

static void on_sent(struct outgoing *outgoing, weft_status_t status)
{
    lender_end(&CONTAINER_OF(outgoing, struct sending, outgoing)->lender, on_given_back, status);
}

void schedule_send(struct collective *collective, struct sending *sending, int member,
                   unsigned flags, const void *bytes, size_t size)
{
    assert(!sending->queued);
    weft_ep_t *ep = collective->team->ep;
    struct channel *channel;
    sending->failure = channel_get(ep, members_rank(&collective->team->members, member), &channel);
    if (sending->failure)
        return;
    count_traffic(channel->stats.requests_sent, WEFT_KIND_COLLECTIVE, size);
    struct peer *peer = channel->peer;
    struct message message = {WIRE_COLLECTIVE | flags | ep->header, &collective->head,
                              sizeof collective->head, bytes, size};
    if (!peer->route.transport->ops.drain && !peer_borrows(peer, size) &&
        outbox_try_in_order(peer, &message) == WEFT_OK)
        return;
    sending->queued = true;
    sending->team = collective->team;
    outgoing_init(&sending->outgoing, &message, KEEP_BORROW, on_sent);
    sending->lender = (struct lender){.outer = &collective->lender};
    sending->outgoing.lender = &sending->lender;
    outbox_post_drained(peer, &sending->outgoing);
}

void schedule_give_up(struct team *team, weft_status_t status)
{
    struct saved_error cause;
    error_save(&cause);
    if (!team_is_broken(team_carrier(team)))
        team_carrier(team)->own_failure = strdup(cause.text);
    context_warn(endpoint_job(team->ep)->w, status, "endpoint %u is revoked: %s",
                 endpoint_id(team->ep), cause.text);
    team_revoke(team, endpoint_job(team->ep)->rank, false);
}

void schedule_await(struct collective *collective, int member)
{
    struct team *team = collective->team;
    int rank = members_rank(&team->members, member);
    const struct peer *peer = team->teams->worker->peers[rank];
    collective->awaited = member;
    if ((!peer || !peer->watched) && !peer_watch(team->teams->worker, rank))
        schedule_give_up(team, WEFT_ERR_NO_MEMORY);
}

static void advance(struct team *team)
{
    for (;;) {
        const struct arrival *stray = list_empty(&team->arrivals) ? NULL : find_stray(team);
        if (stray)
            schedule_mismatch(team, stray->source, &stray->head);
        struct collective *collective = schedule_running(team);
        if (!collective)
            return;
        assert(!team_is_broken(team));
        collective->awaited = NOBODY;
        enum progress progress = collective->runner->advance(collective);
        /* A broken team stays runnable, to resume its agreement. */
        if (team_is_broken(team))
            return;
        /* Any send that ended meanwhile has been handled, so the team need not run again. */
        if (progress == PROGRESS_POLLED)
            list_work(team, &team->teams->unready);
        else if (progress == PROGRESS_WAITING)
            list_remove(&team->work_node);
        if (progress != PROGRESS_DONE)
            return;
        team->wait_ticks = 0;
        team->finished++;
        team->last_finished = collective->head;
        end(collective, WEFT_OK);
    }
}

void schedule_poll(struct teams *teams, bool sleeping)
{
    LIST_EACH_ITEM (struct team, team, work_node, &teams->unready) {
        struct collective *collective = schedule_running(team);
        if (!collective || collective->runner->is_ready(collective, sleeping))
            schedule_wake(team);
    }
}

void schedule_run(struct teams *teams)
{
    for (struct list *node; (node = list_pop(&teams->runnable));) {
        struct team *team = CONTAINER_OF(node, struct team, work_node);
        agreement_resume(&team->agreement);
        advance(team);
    }
}

/* Returns a place for the message if the running collective is waiting for just that, or NULL. */
static uint8_t *awaited_place(const struct team *team, const struct wire_collective *head, int rank,
                              size_t total)
{
    const struct collective *collective = team ? schedule_running(team) : NULL;
    if (!collective || memcmp(head, &collective->head, sizeof *head) != 0 ||
        schedule_awaited(team) != rank || find_arrival(collective, rank, false))
        return NULL;
    return collective->runner->place(collective, total);
}

/* The message that a later part belongs to. A rank's messages come one after another. */
static struct arrival *find_unfinished(struct team *carrier, const struct wire_collective *head,
                                       int rank)
{
    LIST_EACH_ITEM (struct arrival, arrival, node, &carrier->arrivals)
        if (is_at_place(arrival, head, rank) && arrival->filled < arrival->total)
            return arrival;
    return NULL;
}

/* Whether a message is for no team that can still use it. */
static bool is_unwanted(const struct channel *channel, const struct wire_collective *head)
{
    const struct team *team = team_find(channel->ep, head->key);
    return team ? team_is_broken(team)
                : !(head->key & TEAM_PROVISIONAL) || team_is_abandoned(channel->ep->team);
}

/* Makes an empty arrival. If there is no memory, it revokes the team and returns NULL. */
static struct arrival *begin_arrival(const struct channel *channel, uint64_t header,
                                     const struct wire_collective *head, size_t total)
{
    struct team *carrier = channel->ep->team;
    int rank = channel->peer->rank;
    unsigned flags = header & (WIRE_CONTINUED | WIRE_READY);
    uint8_t *place = flags == WIRE_READY
                         ? NULL
                         : awaited_place(team_find(channel->ep, head->key), head, rank, total);
    struct arrival *arrival = malloc(sizeof *arrival + (place ? 0 : total));
    if (!arrival) {
        schedule_give_up(carrier, WEFT_FAIL_MEMORY("a collective"));
        return NULL;
    }
    *arrival = (struct arrival){.head = *head, .source = rank, .flags = flags, .total = total};
    arrival->bytes = place ? place : arrival->kept;
    list_append(&carrier->arrivals, &arrival->node);
    return arrival;
}

static void end_arrival(const struct channel *channel, const struct wire_collective *head)
{
    struct team *team = team_find(channel->ep, head->key);
    if (team)
        advance(team);
}

bool schedule_receive(struct channel *channel, struct frame *frame)
{
    const struct wire_collective *head = frame_open(frame, sizeof *head);
    if (!head || frame->total > PTRDIFF_MAX)
        return false;
    size_t total = (size_t)frame->total;
    if (frame_is_last(frame))
        count_traffic(channel->stats.requests_received, WEFT_KIND_COLLECTIVE, total);
    if (is_unwanted(channel, head))
        return true;
    struct arrival *arrival = frame->at
                                  ? find_unfinished(channel->ep->team, head, channel->peer->rank)
                                  : begin_arrival(channel, frame->header, head, total);
    if (!arrival || total != arrival->total || frame->at != arrival->filled)
        return !arrival && !frame->at;
    memcpy(arrival->bytes + frame->at, frame->data, frame->size);
    arrival->filled += frame->size;
    if (frame_is_last(frame))
        end_arrival(channel, head);
    return true;
}

void *schedule_place(struct channel *channel, uint64_t header, const struct wire_collective *head,
                     size_t size)
{
    if (!size || is_unwanted(channel, head))
        return NULL;
    struct arrival *arrival = find_unfinished(channel->ep->team, head, channel->peer->rank);
    if (!arrival)
        arrival = begin_arrival(channel, header, head, size);
    return arrival && arrival->total == size ? arrival->bytes : NULL;
}

void schedule_placed(struct channel *channel, const struct wire_collective *head, size_t size)
{
    count_traffic(channel->stats.requests_received, WEFT_KIND_COLLECTIVE, size);
    struct arrival *arrival = find_unfinished(channel->ep->team, head, channel->peer->rank);
    if (!arrival || arrival->total != size)
        return;
    arrival->filled = size;
    end_arrival(channel, head);
}

weft_status_t schedule_admit(struct team *team, enum wire_call call, weft_op_t *const *handle)
{
    if (!handle && endpoint_loop(team->ep)->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK, "a callback may not wait: take a handle");
    if (!team_is_broken(team))
        return WEFT_OK;
    weft_status_t status = team_check(team);
    note_told(team, call);
    return handle ? status : op_serve(team->ep, status);
}

void schedule_start(struct collective *collective)
{
    struct team *team = collective->team;
    const weft_op_t *op = collective->op;
    /* A provisional team is too short-lived to count its collectives, so all have sequence 0. */
    collective->head.sequence = team->key & TEAM_PROVISIONAL ? 0 : team->started++;
    collective->head.key = team->key;
    collective->lender = (struct lender){0};
    team->ep->shown->begun = team_carrier(team)->started;
    if (UNLIKELY(team->ep->traced))
        trace(collective, TRACE_COLLECTIVE);
    collective->awaited = NOBODY;
    list_append(&team->queue, &collective->node);
    advance(team);
    if (!op->done)
        stall_watch(team->teams);
}
