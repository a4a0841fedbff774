#include "test/random/post.h"

#include <sched.h>
#include <string.h>

/* Each player has a sequence to single ranks, and one to all. Callbacks have the last. */
#define ECHOES (POSTS - 1)

enum tag {
    LETTER = 1,
    PASSED /* and one more for each further player */
};

static uint32_t received[POSTS][MAX_RANKS];
static atomic_int callbacks_due;

/* Until a rank receives what it has passed to itself, it may refuse other sends to itself. */
static atomic_uint own_passes_begun, own_passes_ended;

static bool any_rank_is_gone(void)
{
    for (int rank = 0; rank < table->size; rank++)
        if (is_gone(rank))
            return true;
    return false;
}

static void check_result(weft_name_t to, weft_status_t status)
{
    MUST(!status || (to.vpid == WEFT_NAME_WILDCARD ? any_rank_is_gone() : is_gone((int)to.vpid)));
}

static void on_sent(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    check_result(msg->peer, msg->status);
    callbacks_due--;
}

static weft_buffer_t *compose(uint32_t sequence, uint32_t number, size_t size)
{
    weft_buffer_t *buffer;
    OK(weft_buffer_create(w, &buffer));
    OK(WEFT_PACK(buffer, sequence));
    OK(WEFT_PACK(buffer, number));
    OK(weft_dss_pack(buffer, &(weft_bytes_t){(void *)data_of(number), size}, 1, WEFT_TYPE_BYTES));
    return buffer;
}

static void parse(weft_buffer_t *buffer, uint32_t *sequence, uint32_t *number)
{
    weft_view_t view;
    OK(WEFT_UNPACK(buffer, sequence));
    OK(WEFT_UNPACK(buffer, number));
    OK(weft_dss_unpack_view(buffer, &view, NULL, WEFT_TYPE_BYTES));
    MUST(*sequence < POSTS && (!view.size || memcmp(view.data, data_of(*number), view.size) == 0));
}

static void count(uint32_t sequence, int rank, int change)
{
    for (int each = 0; each < table->size; each++)
        if (each == rank || rank == WEFT_ALL_RANKS)
            table->seats[me].posted[sequence][each] += (uint32_t)change;
}

/* Repeats a send that was refused during another player's pass. */
static weft_status_t send_buffer(weft_name_t to, uint32_t tag, weft_buffer_t **buffer,
                                 weft_rml_fn *fn, unsigned callers_passes)
{
    for (;; sched_yield()) {
        const unsigned ended = own_passes_ended;
        weft_status_t status = weft_rml_send(w, to, tag, buffer, fn, NULL);
        if (status != WEFT_ERR_AGAIN || own_passes_begun - ended == callers_passes ||
            (to.vpid != WEFT_NAME_WILDCARD && to.vpid != (uint32_t)me))
            return status;
    }
}

static void send(uint32_t sequence, int rank, size_t size, bool with_callback)
{
    const weft_name_t to = weft_rml_name(w, rank);
    weft_buffer_t *buffer =
        compose(sequence, table->seats[me].posted[sequence][rank < 0 ? me : rank], size);
    count(sequence, rank, 1);
    callbacks_due += with_callback;
    weft_rml_fn *fn = with_callback ? on_sent : NULL;
    weft_status_t status = sequence == ECHOES ? weft_rml_send(w, to, LETTER, &buffer, fn, NULL)
                                              : send_buffer(to, LETTER, &buffer, fn, 0);
    if (!status)
        return;
    if (sequence != ECHOES || status != WEFT_ERR_AGAIN)
        check_result(to, status);
    count(sequence, rank, -1);
    callbacks_due -= with_callback;
    weft_buffer_destroy(buffer);
}

static void on_letter(weft_rml_msg_t *msg, void *user)
{
    (void)user;
    uint32_t sequence;
    uint32_t number;
    OK(msg->status);
    parse(msg->buffer, &sequence, &number);
    MUST(number == received[sequence][msg->peer.vpid]++);
    if (sequence != ECHOES && number % 3 == 0)
        send(ECHOES, (int)msg->peer.vpid, number * 997 % 3000, number % 2);
}

void post_open(void)
{
    OK(weft_rml_recv(w, WEFT_NAME_ANY, LETTER, WEFT_RML_PERSISTENT, on_letter, NULL));
}

void post_send(struct player *player)
{
    struct dice *dice = &player->own;
    for (int letters = below(dice, 6); letters > 0; letters--) {
        const int rank = below(dice, table->size + 1) - 1;
        if (rank >= 0 && one_in(dice, 8))
            check_result(weft_rml_name(w, rank),
                         weft_rml_ping(w, weft_rml_name(w, rank), WEFT_FOREVER));
        else
            send((uint32_t)(2 * player->number + (rank == WEFT_ALL_RANKS)), rank,
                 any_size(dice, LARGEST), one_in(dice, 2));
    }
}

void post_pass(struct player *player, struct dice dice)
{
    const struct members *members = &player->members;
    const int before = members->ranks[(members->self + members->count - 1) % members->count];
    const weft_name_t next = weft_rml_name(w, members->ranks[(members->self + 1) % members->count]);
    const uint32_t tag = PASSED + (uint32_t)player->number;
    const uint32_t wanted = (uint32_t)roll(&dice);
    weft_buffer_t *buffer = compose(0, wanted, any_size(&player->own, LARGEST));
    const unsigned to_self = before == me;
    own_passes_begun += to_self;
    check_result(next, send_buffer(next, tag, &buffer, NULL, to_self));
    weft_buffer_destroy(buffer);

    weft_status_t status =
        weft_rml_recv_wait(w, weft_rml_name(w, before), tag, WEFT_FOREVER, NULL, &buffer);
    own_passes_ended += to_self;
    check_result(weft_rml_name(w, before), status);
    if (status)
        return;
    uint32_t sequence;
    uint32_t number;
    parse(buffer, &sequence, &number);
    MUST(number == wanted || is_gone(before));
    weft_buffer_destroy(buffer);
}

/* After a late death, what finalize's callbacks send may fail. */
void post_check(void)
{
    MUST(callbacks_due == 0);
    for (int sequence = 0; sequence < (any_rank_is_gone() ? ECHOES : POSTS); sequence++)
        for (int rank = 0; rank < table->size; rank++)
            MUST(received[sequence][rank] == table->seats[rank].posted[sequence][me] ||
                 is_gone(rank));
}
