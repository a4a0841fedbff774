/*
 * Active messages of every kind. Handlers check the order and the data, and then reply, forward,
 * make atomics, disable their endpoint for a moment or revoke it. The ledger counts what is under
 * way.
 */
#include "test/random/arena.h"

#include <string.h>

#define FORWARDS 0 /* the stream of the handlers' requests */

enum handler {
    REFUSED,
    ORDINARY,
    UNREGISTERED
};

/* The first argument, or the start of the data if there are no arguments. */
union label {
    uint32_t word;
    struct {
        unsigned number : 16; /* rises within a stream; a reply has its request's */
        unsigned stream : 4;
        unsigned epoch : 2;
        unsigned hops : 2;  /* that it may still be forwarded */
        unsigned shape : 8; /* a hash of the size and the number of arguments */
    };
};

struct message {
    union label label;
    uint32_t args[WEFT_MAX_ARGS];
    unsigned nargs;
    const void *data;
    size_t size;
    size_t offset;
    bool is_long;
    unsigned flags;
    uint8_t room[64]; /* for the data, if there are no arguments */
};

static uint8_t shape_of(unsigned nargs, size_t size)
{
    return (uint8_t)((size * 17 + nargs) % 251);
}

static void compose(struct message *message, struct arena *arena, struct dice *dice,
                    union label label, int rank, int memory, size_t most)
{
    message->nargs =
        one_in(dice, 2) ? (unsigned)below(dice, 3) : 1 + (unsigned)below(dice, WEFT_MAX_ARGS);
    message->size = any_size(dice, most);
    message->is_long = message->nargs && one_in(dice, 3) &&
                       memory_claim(arena, memory, rank, message->size, &message->offset);
    if (!message->is_long)
        message->size %= WEFT_MAX_MEDIUM + 1;
    if (!message->nargs)
        message->size = sizeof label + message->size % (sizeof message->room - sizeof label);
    label.shape = shape_of(message->nargs, message->size);
    message->label = label;
    message->flags = one_in(dice, 2) ? WEFT_MORE : 0;
    message->data = data_of(label.word);
    for (unsigned i = 0; i < message->nargs; i++)
        message->args[i] = label.word + i;
    if (!message->nargs) {
        message->data = memcpy(message->room, message->data, message->size);
        memcpy(message->room, &label, sizeof label);
    }
}

static union label read_label(const weft_msg_t *msg)
{
    union label label;
    const size_t skipped = msg->nargs ? 0 : sizeof label;
    MUST(msg->size >= skipped);
    memcpy(&label, msg->nargs ? (const void *)msg->args : msg->data, sizeof label);
    MUST(label.shape == shape_of(msg->nargs, msg->size));
    for (unsigned i = 0; i < msg->nargs; i++)
        MUST(msg->args[i] == label.word + i);
    MUST(!msg->size || msg->refusal ||
         memcmp((const uint8_t *)msg->data + skipped, data_of(label.word) + skipped,
                msg->size - skipped) == 0);
    return label;
}

/* The count rises before a send, as the receiver may lower it before the call returns. */
static void count(atomic_int *counter, int change)
{
    atomic_fetch_add_explicit(counter, change, memory_order_relaxed);
}

static bool was_sent(const struct arena *arena, atomic_int *counter, int rank, weft_status_t status)
{
    if (status) {
        MUST(status == WEFT_ERR_AGAIN || arena_may_fail(rank, arena));
        count(counter, -1);
    }
    return !status;
}

static weft_status_t request(weft_ep_t *ep, int rank, unsigned id, const struct message *m)
{
    return m->is_long
               ? weft_am_request_long(ep, rank, id, m->args, m->nargs, m->data, m->size, m->offset,
                                      m->flags, NULL)
               : weft_am_request(ep, rank, id, m->args, m->nargs, m->data, m->size, m->flags);
}

void message_send(struct sender *sender, int rank)
{
    struct arena *arena = sender->arena;
    struct dice *dice = &sender->dice;
    const bool strays = one_in(dice, 30);
    const union label label = {.number = (uint16_t)(strays ? 0 : ++sender->numbers[rank]),
                               .stream = (unsigned)sender->stream % STREAMS,
                               .epoch = (unsigned)arena->epoch % EPOCHS,
                               .hops = roll(dice) % 4};
    struct message message;
    compose(&message, arena, dice, label, rank, below(dice, MEMORIES), LARGEST);
    message.flags |= one_in(dice, 3) ? WEFT_TRY : 0;
    message.flags |= message.is_long && one_in(dice, 2) ? WEFT_IMPLICIT : 0;
    if (strays && !message.nargs)
        return;

    atomic_int *owed = &arena->ledger->owed[label.epoch][me][rank];
    count(owed, 1);
    weft_status_t status;
    while ((status = request(sender->lane, rank, strays ? UNREGISTERED : ORDINARY, &message)) ==
           WEFT_ERR_AGAIN) {
        MUST(message.flags & WEFT_TRY);
        OK(weft_wait(w, WEFT_FOREVER));
    }
    was_sent(arena, owed, rank, status);
}

static int some_member(struct arena *arena)
{
    return arena->members.ranks[below(&arena->dice, arena->members.count)];
}

static void reply(struct arena *arena, weft_msg_t *msg, union label label)
{
    struct message m;
    compose(&m, arena, &arena->dice, label, msg->source, 0, WEFT_MAX_MEDIUM);
    atomic_int *owed = &arena->ledger->owed[label.epoch][me][msg->source];
    count(owed, 1);
    weft_status_t status =
        m.is_long
            ? weft_am_reply_long(msg, ORDINARY, m.args, m.nargs, m.data, m.size, m.offset, m.flags)
            : weft_am_reply(msg, ORDINARY, m.args, m.nargs, m.data, m.size, m.flags);
    MUST(status != WEFT_ERR_AGAIN);
    was_sent(arena, owed, msg->source, status);
}

static void forward(struct arena *arena, union label label)
{
    const int rank = some_member(arena);
    struct message message;
    label.stream = FORWARDS;
    label.number = (uint16_t)++arena->forwarded[rank];
    label.hops--;
    compose(&message, arena, &arena->dice, label, rank, 0, LARGEST);
    atomic_int *owed = &arena->ledger->owed[label.epoch][me][rank];
    count(owed, 1);
    was_sent(arena, owed, rank, request(arena->ep, rank, ORDINARY, &message));
}

struct sequel {
    struct arena *arena;
    union label label;
    int rank;
};

/* The ledger counts this callback as a message from the rank to itself. */
static void on_added(weft_status_t status, void *user)
{
    struct sequel *sequel = user;
    struct arena *arena = sequel->arena;
    MUST(!status || arena_may_fail(sequel->rank, arena));
    pthread_mutex_lock(&arena->mutex);
    forward(arena, sequel->label);
    pthread_mutex_unlock(&arena->mutex);
    count(&arena->ledger->owed[sequel->label.epoch][me][me], -1);
    free(sequel);
}

static void add_to_tally(struct arena *arena, union label label)
{
    const int rank = some_member(arena);
    const size_t offset = arena->memories[0].offset + offsetof(struct mailbox, tallies) +
                          label.epoch * sizeof(uint64_t);
    const bool has_sequel = one_in(&arena->dice, 2);
    const unsigned flags = (has_sequel ? 0 : WEFT_IMPLICIT) |
                           (one_in(&arena->dice, 2) ? WEFT_MORE : 0) |
                           (one_in(&arena->dice, 2) ? WEFT_LAZY : 0);
    atomic_int *added = &arena->ledger->added[label.epoch][me][rank];
    weft_op_t *op;
    count(added, 1);
    if (!was_sent(arena, added, rank,
                  weft_atomic(arena->ep, rank, offset, WEFT_ATOMIC_FETCH_ADD, 1, 0, NULL, flags,
                              has_sequel ? &op : NULL)) ||
        !has_sequel)
        return;
    struct sequel *sequel = malloc(sizeof *sequel);
    MUST(sequel);
    *sequel = (struct sequel){arena, label, rank};
    count(&arena->ledger->owed[label.epoch][me][me], 1);
    OK(weft_op_then(arena->ep, &op, on_added, sequel));
}

static void close_for_a_moment(struct arena *arena)
{
    if (weft_am_request(arena->control, me, REOPEN, NULL, 0, &arena, sizeof arena, 0) == WEFT_OK)
        OK(weft_ep_disable(arena->ep));
}

void on_reopen(weft_msg_t *msg, void *user)
{
    (void)user;
    struct arena *arena = *(struct arena **)msg->data;
    pthread_mutex_lock(&arena->mutex);
    OK(weft_ep_enable(arena->ep));
    pthread_mutex_unlock(&arena->mutex);
}

static void on_message(weft_msg_t *msg, void *user)
{
    struct arena *arena = user;
    const union label label = read_label(msg);
    MUST(msg->ep == arena->ep && !is_lost(msg->source));
    pthread_mutex_lock(&arena->mutex);
    if (msg->is_request) {
        atomic_int *last = &arena->ledger->handled[label.stream][msg->source][me];
        MUST(atomic_exchange(last, label.number) < label.number);
        if (one_in(&arena->dice, 2))
            reply(arena, msg, label);
    } else {
        MUST(arena->answered[label.stream][msg->source] < label.number);
        arena->answered[label.stream][msg->source] = label.number;
    }
    if (label.hops && one_in(&arena->dice, 3))
        forward(arena, label);
    if (label.hops && arena->memories[0].is_usable && one_in(&arena->dice, 5))
        add_to_tally(arena, label);
    if (arena->pauses && !arena->is_closing && one_in(&arena->dice, 20))
        close_for_a_moment(arena);
    if (one_in(&arena->dice, 1000 * table->size)) {
        table->seats[me].gave_up[arena->player] = arena->round + 1;
        OK(weft_ep_revoke(arena->ep));
    }
    pthread_mutex_unlock(&arena->mutex);
    count(&arena->ledger->owed[label.epoch][msg->source][me], -1);
}

static void on_refusal(weft_msg_t *msg, void *user)
{
    struct arena *arena = user;
    if ((msg->handler != UNREGISTERED || msg->refusal != WEFT_REFUSAL_HANDLER) &&
        !arena_may_fail(msg->source, arena)) {
        fprintf(stderr, "rank %d refused a %s of %zu bytes at %#zx: %s\n", msg->source,
                msg->is_request ? "request" : "reply", msg->size, msg->offset,
                weft_refusal_text(msg->refusal));
        not_so(__FILE__, __LINE__, "the refusal has a reason");
    }
    count(&arena->ledger->owed[msg->nargs ? read_label(msg).epoch : EPOCHS][me][msg->source], -1);
}

void messages_register(struct arena *arena)
{
    OK(weft_am_register(arena->ep, ORDINARY, on_message, arena));
    OK(weft_am_register(arena->ep, REFUSED, on_refusal, arena));
}

void messages_check_flushed(const struct sender *sender, int rank)
{
    MUST(sender->arena->ledger->handled[sender->stream][me][rank] == sender->numbers[rank] ||
         arena_is_troubled(sender->arena));
}

void messages_check_quiet(const struct arena *arena, int epoch)
{
    const struct members *members = &arena->members;
    const struct memory *first = &arena->memories[0];
    int added = 0;
    for (const int *from = members->ranks; from < members->ranks + members->count; from++) {
        int owed = 0;
        for (int row = epoch % EPOCHS; row <= epoch; row++)
            owed += arena->ledger->owed[row][*from][me];
        if (owed && !arena_may_fail(*from, arena)) {
            fprintf(stderr, "rank %d lacks %d messages of rank %d in epoch %d\n", me, owed, *from,
                    epoch);
            not_so(__FILE__, __LINE__, "every message has arrived");
        }
        added += arena->ledger->added[epoch % EPOCHS][*from][me];
    }
    if (first->is_usable && (epoch < EPOCHS || first->is_existing))
        MUST(((struct mailbox *)first->base)->tallies[epoch % EPOCHS] == (uint64_t)added ||
             arena_is_troubled(arena));
}
