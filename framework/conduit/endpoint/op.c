#include "framework/conduit/endpoint/op.h"

#include "framework/conduit/endpoint/endpoint.h"
#include "util/status.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>

void operations_init(struct operations *operations)
{
    operations->copy_budget = OP_COPY_BUDGET;
    list_init(&operations->implicit);
    list_init(&operations->failed);
}

/* A callback that is due outlives its endpoint. */
void operations_fini(weft_ep_t *ep)
{
    assert(!ep->operations.in_flight && list_empty(&ep->operations.implicit));
    assert(list_empty(&ep->operations.failed));
    LIST_EACH_ITEM (weft_op_t, op, node, &ep->table->due)
        if (op->ep == ep)
            op->ep = NULL;
}

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){0};
    list_init(&ledger->implicit);
}

static void forget_failures(struct ledger *ledger)
{
    free(ledger->failure_text);
    ledger->failure = WEFT_OK;
    ledger->failure_text = NULL;
    ledger->failure_kinds = 0;
    list_remove(&ledger->failed_node);
}

void ledger_fini(struct ledger *ledger)
{
    assert(list_empty(&ledger->implicit));
    forget_failures(ledger);
}

weft_status_t op_check_flags(unsigned flags, unsigned allowed, weft_op_t *const *handle)
{
    if (flags & ~allowed)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "this call does not take the flags 0x%x",
                         flags & ~allowed);
    if ((flags & WEFT_IMPLICIT) && handle)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "WEFT_IMPLICIT takes no handle");
    return WEFT_OK;
}

weft_status_t op_again(weft_ep_t *ep, const char *why)
{
    ep->base->operations.room_wanted = true;
    weft_error_set(why);
    return WEFT_ERR_AGAIN;
}

void op_signal_room(weft_ep_t *ep)
{
    struct operations *shared = &ep->base->operations;
    if (shared->room_wanted)
        loop_note_event(endpoint_loop(ep));
    shared->room_wanted = false;
}

bool op_has_room(const weft_ep_t *ep)
{
    return ep->operations.in_flight < (size_t)endpoint_job(ep)->config->transfers;
}

static bool has_room(void *ep)
{
    return op_has_room(ep);
}

static void describe_crowding(void *user, struct wait_facts *facts)
{
    const weft_ep_t *ep = user;
    facts->call = "a transfer or Long";
    ep->table->describe(ep, NULL, facts);
}

void op_add_weight(weft_ep_t *ep, size_t weight)
{
    ep->operations.in_flight += weight;
}

void op_drop_weight(weft_ep_t *ep, size_t weight)
{
    assert(ep->operations.in_flight >= weight);
    ep->operations.in_flight -= weight;
    op_signal_room(ep);
}

weft_status_t op_admit(weft_ep_t *ep, unsigned flags, weft_op_t *const *handle)
{
    weft_loop_t *loop = endpoint_loop(ep);
    bool blocking = !handle && !(flags & WEFT_IMPLICIT);
    if (blocking && loop->inside)
        return WEFT_FAIL(WEFT_ERR_IN_CALLBACK,
                         "a callback may not wait: take a handle, or use WEFT_IMPLICIT");
    if (op_has_room(ep))
        return WEFT_OK;
    if (loop->inside || (flags & WEFT_TRY))
        return op_again(ep, "conduit_transfers operations are in flight");
    return loop_wait_shown(loop, has_room, ep, WEFT_FOREVER, describe_crowding);
}

weft_status_t op_create_for(weft_ep_t *ep, struct ledger *ledger, unsigned flags, size_t weight,
                            weft_op_t **op)
{
    weft_op_t *made = malloc(sizeof *made);
    if (!made)
        return WEFT_FAIL_MEMORY("an operation");
    *made = (weft_op_t){.loop = endpoint_loop(ep), .ep = ep, .use = OP_WAITED, .weight = weight};
    if (flags & WEFT_IMPLICIT) {
        made->use = OP_IMPLICIT;
        made->ordinal = ep->operations.implicit_begun++;
        made->ledger = ledger;
        list_append(&ledger->implicit, &made->ledger_node);
        list_append(&ep->operations.implicit, &made->node);
    } else {
        list_append(&ep->table->handles, &made->node);
    }
    ep->operations.in_flight += weight;
    *op = made;
    return WEFT_OK;
}

weft_status_t op_create(weft_ep_t *ep, weft_op_t **op)
{
    return op_create_for(ep, NULL, 0, 0, op);
}

static void destroy(weft_op_t *op)
{
    list_remove(&op->node);
    if (op->use == OP_IMPLICIT)
        list_remove(&op->ledger_node);
    free(op->error);
    free(op);
}

void op_discard(weft_op_t *op)
{
    if (!op)
        return;
    op->ep->operations.in_flight -= op->weight;
    destroy(op);
}

static void make_due(weft_op_t *op)
{
    list_remove(&op->node);
    worker_defer(op->ep->worker, &op->ep->table->due, &op->node);
    op->ep->operations.callbacks_due++;
}

void op_complete(weft_op_t *op, weft_status_t status)
{
    if (!op)
        return;
    assert(!op->done);
    op->done = true;
    op->status = status;
    op_drop_weight(op->ep, op->weight);
    if (op->use == OP_IMPLICIT) {
        op_fail_flush(op->ep, op->ledger, status);
        destroy(op);
        return;
    }
    if (status)
        op->error = strdup(weft_last_error());
    if (op->use == OP_HANDLE)
        loop_note_event(op->loop);
    else if (op->use == OP_CALLBACK)
        make_due(op);
}

static weft_status_t restore_error(weft_status_t status, const char *text)
{
    if (status)
        weft_error_set(text ? text : weft_status_name(status));
    return status;
}

static bool is_done(void *user)
{
    return ((const weft_op_t *)user)->done;
}

static void describe_op(void *user, struct wait_facts *facts)
{
    const weft_op_t *op = user;
    facts->call = "weft_op_wait";
    op->ep->table->describe(op->ep, op, facts);
}

static weft_status_t collect(weft_op_t *op)
{
    weft_status_t status = restore_error(op->status, op->error);
    destroy(op);
    return status;
}

OUT_OF_LINE static void turn_keeping_error(weft_loop_t *loop)
{
    struct saved_error saved;
    error_save(&saved);
    loop_turn(loop);
    weft_error_set(saved.text);
}

weft_status_t op_serve(weft_ep_t *ep, weft_status_t status)
{
    weft_loop_t *loop = endpoint_loop(ep);
    bool overdrawn = ep->operations.copy_budget < 0;
    if (overdrawn)
        ep->operations.copy_budget = OP_COPY_BUDGET;
    if (loop_serve_is_due(loop) || (overdrawn && !loop->inside))
        turn_keeping_error(loop);
    return status;
}

weft_op_t *op_finished_handle(weft_ep_t *ep)
{
    weft_op_t *op;
    if (endpoint_loop(ep)->inside || ++ep->operations.finished_at_once % LOOP_CALLS_PER_TURN ||
        op_create(ep, &op) != WEFT_OK)
        return NULL;
    op->use = OP_HANDLE;
    op->done = true;
    return op;
}

static weft_status_t await(weft_op_t *op, int timeout_ms)
{
    op->asked = true;
    op->blocking = timeout_ms < 0 && !op->loop->inside;
    if (op->done)
        loop_serve(op->loop);
    return loop_wait_shown(op->loop, is_done, op, timeout_ms, describe_op);
}

weft_status_t op_wait_here(weft_op_t *op)
{
    if (op->done)
        loop_serve(op->loop);
    else
        loop_wait_shown(op->loop, is_done, op, WEFT_FOREVER, describe_op);
    if (!op->status)
        return WEFT_OK;
    restore_error(op->status, op->error);
    free(op->error);
    return op->status;
}

weft_status_t op_return(weft_op_t *op, unsigned flags, weft_op_t **handle)
{
    if (flags & WEFT_IMPLICIT)
        return WEFT_OK;
    if (!handle) {
        await(op, WEFT_FOREVER);
        return collect(op);
    }
    if (!op->done) {
        op->use = OP_HANDLE;
        *handle = op;
        return WEFT_OK;
    }
    weft_ep_t *ep = op->ep;
    weft_status_t status = collect(op);
    if (!status)
        *handle = op_finished_handle(ep);
    return status;
}

weft_status_t weft_op_wait(weft_op_t **op, int timeout_ms)
{
    if (!op)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer to the handle is NULL");
    if (!*op)
        return WEFT_OK;
    LOOP_LOCKED((*op)->loop);
    weft_status_t status = await(*op, timeout_ms);
    if (status)
        return status;
    status = collect(*op);
    *op = NULL;
    return status;
}

weft_status_t weft_op_then(weft_ep_t *ep, weft_op_t **op, weft_op_fn *fn, void *user)
{
    if (!ep)
        return ENDPOINT_MISSING;
    if (!op || !fn)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the pointer to the handle, or the callback, is NULL");
    LOOP_LOCKED(endpoint_loop(ep));
    weft_op_t *taken = *op;
    if (!taken) {
        weft_status_t status = op_create(ep, &taken);
        if (status)
            return status;
        taken->done = true;
    } else if (taken->ep != ep) {
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the handle belongs to another endpoint");
    }
    taken->use = OP_CALLBACK;
    taken->fn = fn;
    taken->user = user;
    taken->asked = true;
    if (taken->done)
        make_due(taken);
    *op = NULL;
    return WEFT_OK;
}

bool op_owes_callback(const struct endpoints *table)
{
    LIST_EACH_ITEM (const weft_op_t, op, node, &table->handles)
        if (op->use == OP_CALLBACK)
            return true;
    return !list_empty(&table->due);
}

/* A callback that adds another must not keep the turn going, so this stops at the last one due. */
void op_run_callbacks(struct list *due)
{
    const struct list *last = due->prev;
    for (bool more = !list_empty(due); more;) {
        struct list *node = list_pop(due);
        more = node != last;
        weft_op_t *op = CONTAINER_OF(node, weft_op_t, node);
        const weft_op_t ran = *op;
        weft_status_t status = collect(op);
        LOOP_CALL_OUT(ran.loop, NULL, ran.fn(status, ran.user));
        if (ran.ep)
            ran.ep->operations.callbacks_due--;
        loop_note_event(ran.loop);
    }
}

struct horizon {
    const struct list *implicit;
    size_t node_offset; /* of the node by which an operation is in that list */
    uint64_t ordinal;
};

static bool is_past(void *user)
{
    const struct horizon *horizon = user;
    const void *oldest = (const char *)horizon->implicit->next - horizon->node_offset;
    return list_empty(horizon->implicit) ||
           ((const weft_op_t *)oldest)->ordinal >= horizon->ordinal;
}

static void describe_horizon(void *user, struct wait_facts *facts)
{
    const struct horizon *horizon = user;
    const weft_op_t *oldest = (void *)((char *)horizon->implicit->next - horizon->node_offset);
    oldest->ep->table->describe(oldest->ep, oldest, facts);
    facts->call =
        horizon->node_offset == offsetof(weft_op_t, node) ? "weft_flush" : "weft_flush_rank";
}

weft_status_t op_await_implicit(weft_ep_t *ep, const struct ledger *ledger)
{
    struct horizon horizon = {
        ledger ? &ledger->implicit : &ep->operations.implicit,
        ledger ? offsetof(weft_op_t, ledger_node) : offsetof(weft_op_t, node),
        ep->operations.implicit_begun,
    };
    return loop_wait_shown(endpoint_loop(ep), is_past, &horizon, WEFT_FOREVER, describe_horizon);
}

static uint32_t kind_bit(weft_status_t status)
{
    assert(status < 0 && -status < 32);
    return UINT32_C(1) << -status;
}

void op_fail_flush(weft_ep_t *ep, struct ledger *ledger, weft_status_t status)
{
    if (!status)
        return;
    ledger->failure_kinds |= kind_bit(status);
    if (ledger->failure)
        return;
    ledger->failure = status;
    ledger->failure_text = strdup(weft_last_error());
    list_append(&ep->operations.failed, &ledger->failed_node);
}

static struct ledger *first_failed(const weft_ep_t *ep)
{
    const struct list *failed = &ep->operations.failed;
    return list_empty(failed) ? NULL : CONTAINER_OF(failed->next, struct ledger, failed_node);
}

weft_status_t op_first_failure(const weft_ep_t *ep)
{
    return first_failed(ep) ? first_failed(ep)->failure : WEFT_OK;
}

bool op_flush_has_failed(const weft_ep_t *ep, weft_status_t status)
{
    LIST_EACH_ITEM (const struct ledger, ledger, failed_node, &ep->operations.failed)
        if (ledger->failure_kinds & kind_bit(status))
            return true;
    return false;
}

weft_status_t ledger_take_failure(struct ledger *ledger)
{
    weft_status_t status = restore_error(ledger->failure, ledger->failure_text);
    forget_failures(ledger);
    return status;
}

void ledger_pass_on(struct ledger *from, weft_ep_t *ep, struct ledger *to)
{
    if (!from->failure)
        return;
    to->failure_kinds |= from->failure_kinds;
    op_fail_flush(ep, to, ledger_take_failure(from));
}

weft_status_t op_take_failure(weft_ep_t *ep)
{
    weft_status_t status = first_failed(ep) ? ledger_take_failure(first_failed(ep)) : WEFT_OK;
    while (first_failed(ep))
        forget_failures(first_failed(ep));
    return status;
}

void op_free_handles(struct list *handles)
{
    for (struct list *node; (node = list_pop(handles));)
        destroy(CONTAINER_OF(node, weft_op_t, node));
}
