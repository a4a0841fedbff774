#include "framework/conduit/rma/posted.h"

#include "framework/conduit/rma/message.h"

#include <stdlib.h>
#include <sys/param.h>

/* Lazy writes do not count as in flight, so only this many may follow each other. */
#define MAX_LAZY 64

/*
 * Unconfirmed writes that one lane, or the endpoint, has posted in a row. A receipt only gives a
 * count, so the carrier lists these to know whose writes it is for.
 */
struct run {
    struct list node;
    struct transfers *owner;
    uint64_t count;
};

struct confirmation {
    struct list node;
    uint64_t count;
    weft_op_t *op;
};

static void send_receipt(struct transfers *transfers)
{
    const struct channel *channel = transfers->channel;
    list_remove(&transfers->receipt_node);
    if (transfers->applied)
        outbox_signal_number(channel->peer, WIRE_APPLIED | channel->ep->header, transfers->applied);
    transfers->applied = 0;
}

void posted_send_receipt(const struct channel *channel)
{
    if (channel && channel->transfers)
        send_receipt(channel->transfers);
}

static void send_receipts(void *user)
{
    struct receipts *receipts = user;
    LIST_EACH_ITEM (struct transfers, transfers, receipt_node, &receipts->due)
        send_receipt(transfers);
}

weft_status_t receipts_init(struct receipts *receipts, weft_loop_t *loop)
{
    list_init(&receipts->due);
    receipts->timer = NULL;
    return weft_timer_create(loop, send_receipts, receipts, &receipts->timer);
}

void receipts_fini(struct receipts *receipts)
{
    weft_timer_destroy(receipts->timer);
}

static void owe_receipt(struct transfers *transfers)
{
    struct receipts *receipts = transfers->channel->ep->segment->receipts;
    if (list_linked(&transfers->receipt_node))
        return;
    list_append(&receipts->due, &transfers->receipt_node);
    weft_timer_start(receipts->timer, 0);
}

void posted_note_applied(struct peer *peer, struct channel *channel, uint64_t header)
{
    struct transfers *transfers = channel ? transfers_get(channel) : NULL;
    if (!transfers) {
        outbox_signal_number(peer, WIRE_APPLIED | wire_same_endpoint(header), 1);
        return;
    }
    transfers->applied++;
    if (!(header & WIRE_LAZY))
        owe_receipt(transfers);
}

static void raise_due(struct transfers *transfers, uint64_t due)
{
    op_add_weight(transfers->channel->ep, (size_t)(due - transfers->due));
    transfers->due = due;
}

static struct run *run_of(struct list *node)
{
    return CONTAINER_OF(node, struct run, node);
}

static void end_run_if_empty(struct run *run)
{
    if (run->count)
        return;
    list_remove(&run->node);
    free(run);
}

/* The run that a new write would join, or NULL if there is no memory. */
static struct run *open_run(struct transfers *transfers)
{
    struct list *runs = &transfers->shared->runs;
    if (!list_empty(runs) && run_of(runs->prev)->owner == transfers)
        return run_of(runs->prev);
    struct run *run = malloc(sizeof *run);
    if (run) {
        *run = (struct run){.owner = transfers};
        list_append(runs, &run->node);
    }
    return run;
}

weft_status_t posted_send(struct transfers *transfers, const struct access *access)
{
    struct run *run = open_run(transfers);
    if (!run)
        return WEFT_FAIL_MEMORY("a transfer");
    bool lazy = (access->is_signal || (access->flags & WEFT_LAZY)) &&
                transfers->posted - transfers->due < MAX_LAZY;
    weft_status_t status =
        message_post(transfers->channel, access, WIRE_POSTED | (lazy ? WIRE_LAZY : 0));
    run->count += !status;
    end_run_if_empty(run);
    if (status)
        return status;
    transfers_note_write(transfers);
    transfers->posted++;
    if (!lazy)
        raise_due(transfers, transfers->posted);
    return WEFT_OK;
}

bool posted_put_next(struct transfers *transfers, const struct access *put, uint32_t serial)
{
    const struct list *runs = &transfers->shared->runs;
    if (list_empty(runs) || run_of(runs->prev)->owner != transfers)
        return false;
    const struct channel *channel = transfers->channel;
    const struct wire_data head = {.segment = serial, .offset = put->offset};
    const struct message message = {WIRE_PUT | WIRE_POSTED | channel->ep->header, &head,
                                    sizeof head, put->local, put->size};
    if (outbox_try_in_order(channel->peer, &message) != WEFT_OK)
        return false;
    run_of(runs->prev)->count++;
    raise_due(transfers, ++transfers->posted);
    return true;
}

void posted_ask(struct transfers *transfers)
{
    if (transfers->due == transfers->posted)
        return;
    outbox_signal(transfers->channel->peer, WIRE_CONFIRM | transfers->channel->ep->header, NULL, 0);
    raise_due(transfers, transfers->posted);
}

weft_status_t posted_track(struct transfers *transfers)
{
    if (transfers->confirmed == transfers->posted)
        return WEFT_OK;
    struct channel *channel = transfers->channel;
    struct confirmation *confirmation = malloc(sizeof *confirmation);
    if (!confirmation ||
        op_create_for(channel->ep, &channel->ledger, WEFT_IMPLICIT, 0, &confirmation->op)) {
        free(confirmation);
        return WEFT_FAIL_MEMORY("a flush");
    }
    confirmation->count = transfers->posted;
    list_append(&transfers->confirmations, &confirmation->node);
    posted_ask(transfers);
    return WEFT_OK;
}

static void confirm(struct transfers *transfers, uint64_t count)
{
    transfers->confirmed += count;
    if (transfers->confirmed > transfers->due)
        raise_due(transfers, transfers->confirmed);
    op_drop_weight(transfers->channel->ep, (size_t)count);
    LIST_EACH_ITEM (struct confirmation, confirmation, node, &transfers->confirmations) {
        if (confirmation->count > transfers->confirmed)
            break;
        op_complete(confirmation->op, WEFT_OK);
        list_remove(&confirmation->node);
        free(confirmation);
    }
    transfers_note_progress(transfers);
}

void posted_fail(struct transfers *transfers, weft_status_t status)
{
    struct channel *channel = transfers->channel;
    if (transfers->confirmed < transfers->posted)
        op_fail_flush(channel->ep, &channel->ledger, status);
    confirm(transfers, transfers->posted - transfers->confirmed);
    LIST_EACH_ITEM (struct run, run, node, &transfers->shared->runs) {
        if (run->owner == transfers)
            run->count = 0;
        end_run_if_empty(run);
    }
    /* The peer may yet ask, and a rank without the endpoint could not answer. */
    if (channel->peer->loss || channel->peer->bye_sent)
        transfers->applied = 0;
    send_receipt(transfers);
}

static struct run *oldest_run(const struct channel *carrier)
{
    const struct transfers *transfers = carrier->transfers;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a run leaves its list before it is freed
    return transfers && !list_empty(&transfers->runs) ? run_of(transfers->runs.next) : NULL;
}

/* Returns false if fewer writes than that are unconfirmed. */
static bool take_receipt(const struct channel *carrier, uint64_t count)
{
    for (struct run *run; count && (run = oldest_run(carrier));) {
        uint64_t taken = MIN(count, run->count);
        count -= taken;
        run->count -= taken;
        confirm(run->owner, taken);
        end_run_if_empty(run);
    }
    return !count;
}

bool posted_receive(struct channel *channel, struct frame *frame)
{
    if (wire_type(frame->header) == WIRE_CONFIRM) {
        if (channel->transfers)
            owe_receipt(channel->transfers);
        return true;
    }
    if (wire_type(frame->header) == WIRE_REJECTED) {
        const struct wire_result *result = frame_open(frame, sizeof *result);
        const struct run *run = oldest_run(channel);
        struct channel *own = run ? run->owner->channel : channel;
        if (result)
            op_fail_flush(own->ep, &own->ledger,
                          segment_range_error(channel->peer->rank, result->room, result->offset,
                                              result->size));
        return result;
    }
    const struct wire_number *count = frame_open(frame, sizeof *count);
    return count && take_receipt(channel, count->value);
}
