/*
 * Once a rank is lost there is no tree, so the lowest rank still there counts the votes. If it goes
 * too, the next takes over.
 */
#include "framework/conduit/ballot.h"

#include "framework/conduit/collective.h"
#include "framework/conduit/outbox.h"
#include "framework/conduit/peer.h"

weft_status_t ballot_on_tree(weft_ep_t *ep, uint32_t *votes)
{
    return collective_insist(
        ep, weft_allreduce(ep, votes, votes, 1, WEFT_NUMBER_UINT32, WEFT_REDUCE_OR, NULL));
}

static bool is_absent(const struct peer *peer)
{
    return !peer || peer->reaped || peer->bye_received;
}

static bool all_voted(void *user)
{
    struct conduits *all = user;
    int *next = &all->ballot.first_awaited;
    while (*next < all->size && (is_absent(all->peers[*next]) || all->peers[*next]->voted))
        ++*next;
    return *next == all->size;
}

static void tell_voters(struct conduits *all, enum wire_type type, uint64_t value)
{
    LIST_EACH (node, &all->known) {
        struct peer *peer = CONTAINER_OF(node, struct peer, known_node);
        if (peer->voted)
            outbox_signal_number(peer, type, value);
    }
}

/* Returns whether there were new ones. Their callbacks may send, on ranks that have voted. */
static bool announce_losses(struct conduits *all)
{
    bool any = false;
    LIST_EACH (node, &all->known) {
        struct peer *peer = CONTAINER_OF(node, struct peer, known_node);
        if (!peer->loss || peer->bye_received || peer->announced)
            continue;
        any = peer->announced = true;
        tell_voters(all, WIRE_ABSENT, (uint64_t)peer->rank);
    }
    return any;
}

/* The last counter died having told only some ranks. This one would set the rest against them. */
static void step_down(struct conduits *all)
{
    LIST_EACH (node, &all->known) {
        struct peer *peer = CONTAINER_OF(node, struct peer, known_node);
        if (peer->voted)
            peer_drop(peer, "the job is ending without this rank");
    }
}

static uint32_t count_votes(struct conduits *all, uint32_t votes)
{
    for (int rank = all->rank + 1; rank < all->size; rank++)
        peer_watch(all, rank);
    all->ballot.first_awaited = all->rank + 1;
    loop_wait(all->loop, all_voted, all, WEFT_FOREVER);
    if (all->ballot.evicted)
        step_down(all);
    votes |= all->ballot.votes | (announce_losses(all) ? VOTE_BUSY : 0U);
    all->ballot.votes = 0;
    tell_voters(all, WIRE_VERDICT, votes);
    LIST_EACH (node, &all->known)
        CONTAINER_OF(node, struct peer, known_node)->voted = false;
    return votes;
}

static bool has_answered(void *user)
{
    const struct peer *counter = user;
    return counter->all->ballot.decided_by == counter || is_absent(counter);
}

static uint32_t vote_by_counter(struct conduits *all, uint32_t votes)
{
    struct ballot *ballot = &all->ballot;
    /* Others may be a round ahead, so the first ballot cannot be the last. */
    if (!ballot->begun)
        votes |= VOTE_BUSY;
    ballot->begun = true;
    for (int rank = 0; rank < all->rank; rank++) {
        struct peer *counter = peer_watch(all, rank);
        if (is_absent(counter))
            continue;
        ballot->decided_by = NULL;
        outbox_signal_number(counter, WIRE_VOTE, votes);
        loop_wait(all->loop, has_answered, counter, WEFT_FOREVER);
        if (ballot->decided_by == counter)
            return ballot->verdict;
        votes |= VOTE_BUSY; /* it may have told others, who are then a round ahead */
    }
    return count_votes(all, votes);
}

static bool all_reaped(void *user)
{
    return list_empty(&((const struct conduits *)user)->doomed);
}

uint32_t ballot_hold(struct conduits *all, uint32_t votes)
{
    /* A drop that had yet to take effect would let the tree's vote pass on other ranks. */
    loop_wait(all->loop, all_reaped, all, WEFT_FOREVER);
    bool was_sound = all->lost_rank == NOBODY;
    if (!all->ballot.begun && ballot_on_tree(all->system, &votes) == WEFT_OK)
        return votes;
    /* Finalize goes on, but a rank that is still in an earlier collective sees that fail. */
    if (was_sound && all->lost_rank == all->rank)
        context_warn(all->w, WEFT_ERR_PEER_LOST,
                     "in finalize, this rank ran out of memory or was lost to the others");
    votes = vote_by_counter(all, votes);
    loop_wait(all->loop, all_reaped, all, WEFT_FOREVER);
    return votes;
}

/* It may be alive. But its votes are not counted, so nobody would wait for its traffic. */
static bool drop_absentee(const struct peer *counter, uint64_t rank)
{
    struct conduits *all = counter->all;
    if (rank >= (uint64_t)all->size || rank == (uint64_t)all->rank)
        return false;
    struct peer *absentee;
    if (peer_get(all, (int)rank, &absentee) == WEFT_OK) {
        weft_error_format("rank %d has lost it, and the job is ending without it", counter->rank);
        peer_drop(absentee, weft_last_error());
        absentee->evicted = true;
    }
    return true;
}

bool ballot_receive(struct peer *peer, struct frame *frame)
{
    struct ballot *ballot = &peer->all->ballot;
    const struct wire_number *number = frame_open(frame, sizeof *number);
    if (!number)
        return false;
    if (wire_type(frame->header) == WIRE_ABSENT)
        return drop_absentee(peer, number->value);
    if (wire_type(frame->header) == WIRE_VOTE) {
        peer->voted = true;
        ballot->votes |= (uint32_t)number->value;
    } else {
        ballot->decided_by = peer;
        ballot->verdict = (uint32_t)number->value;
    }
    return true;
}
