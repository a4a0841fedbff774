/*
 * A team's queue of collectives, and the messages that have arrived for them. Each team runs one
 * collective at a time, in the order in which they were started. What a collective does is up to
 * its runner: basic.c for the library's own, and the coll framework for the program's.
 */
#ifndef FRAMEWORK_CONDUIT_TEAM_SCHEDULE_H
#define FRAMEWORK_CONDUIT_TEAM_SCHEDULE_H

#include "framework/conduit/team/team.h"

enum progress {
    PROGRESS_DONE,
    PROGRESS_WAITING, /* an arrival, or the end of a send, will continue it */
    PROGRESS_POLLED   /* so will those, and its is_ready must be polled too */
};

struct collective {
    struct list node;
    const struct runner *runner;
    struct team *team;
    weft_op_t *op;
    struct lender lender; /* counts the frames of all its sendings */
    struct wire_collective head;
    int awaited; /* the member that it last had to wait for, or NOBODY */
};

struct runner {
    /* Does what it can. If it breaks the team, the collective is gone, and the result is ignored.
     */
    enum progress (*advance)(struct collective *self);
    /* Whether `advance` is due. `sleeping` says that the loop will sleep if it is not. */
    bool (*is_ready)(struct collective *self, bool sleeping);
    /* Where a message of the awaited member's may be stored as it arrives, or NULL. */
    uint8_t *(*place)(const struct collective *self, size_t size);
    /* Stops all use of the collective's buffers, and frees it. It is in no queue by then. */
    void (*destroy)(struct collective *self);
};

/* One message for a collective. Its bytes are in `kept`, unless the runner gave them a place. */
struct arrival {
    struct list node;
    struct wire_collective head;
    int source;
    unsigned flags; /* WIRE_CONTINUED or WIRE_READY */
    size_t total;
    size_t filled;
    uint8_t *bytes;
    _Alignas(max_align_t) uint8_t kept[];
};

/* One message on its way out. Start from `queued` false and `failure` WEFT_OK. */
struct sending {
    bool queued; /* its bytes are still in use */
    weft_status_t failure;
    struct team *team;
    struct lender lender;
    struct outgoing outgoing;
};

/* Checks that a collective may start. If not, the result is that of the whole call. */
weft_status_t schedule_admit(struct team *team, enum wire_call call, weft_op_t *const *handle);

/* Takes a collective over, gives it its place in the team's sequence, and begins it if it can. */
void schedule_start(struct collective *collective);

/* Counts a collective that has run to its end outside the queue, which must be empty. */
static inline void schedule_pass(struct team *team, const struct wire_collective *head)
{
    team->last_finished = *head;
    team->last_finished.sequence = team->started;
    team->last_finished.key = team->key;
    team->ep->shown->begun = team->finished = ++team->started;
}

/* The collective's place among its team's as people count, from 1; or 0 on a provisional team. */
static inline uint64_t schedule_number(const struct collective *collective)
{
    return collective->head.key & TEAM_PROVISIONAL ? 0 : collective->head.sequence + 1;
}

/* The first collective in the team's queue, or NULL. */
struct collective *schedule_running(const struct team *team);

/* The rank that the running collective waits for, or NOBODY. */
int schedule_awaited(const struct team *team);

/* Sends a message to a member. It stays queued until it will arrive without this rank's help. */
void schedule_send(struct collective *collective, struct sending *sending, int member,
                   unsigned flags, const void *bytes, size_t size);

static inline void sending_cancel(struct sending *sending)
{
    if (sending->queued)
        outgoing_fini(&sending->outgoing);
}

/* The oldest whole message from a member, among those that are WIRE_READY or are not; or NULL. */
struct arrival *schedule_arrival(const struct collective *collective, int member, bool ready);
void arrival_destroy(struct arrival *arrival);

/*
 * Notes that the collective must wait for a member, and makes sure that its death would end the
 * wait. It may break the team.
 */
void schedule_await(struct collective *collective, int member);

/*
 * Breaks the team, because another member's collective differs from this rank's at the same place
 * in the sequence.
 */
void schedule_mismatch(struct team *team, int rank, const struct wire_collective *theirs);

/*
 * For a rank in finalize that will begin no more collectives. A broadcast can end without waiting
 * for every member, so its message may be the only sign that this rank never began it. Breaks the
 * teams that hold one, and returns whether there was any.
 */
bool schedule_find_unbegun(struct teams *teams);

/* Revokes the team, so that no member waits for this rank, which fails with the last error. */
void schedule_give_up(struct team *team, weft_status_t status);

/* Has the next turn of the loop continue the team's collectives and its agreement. */
void schedule_wake(struct team *team);

/* Wakes the teams whose collectives have become ready. */
void schedule_poll(struct teams *teams, bool sleeping);

/* For a turn of the loop: continues the teams that have been woken. */
void schedule_run(struct teams *teams);

/* Fails the collectives of a team that is broken, and frees what has arrived for them. */
void schedule_fail_all(struct team *team);

/* Cancels the collectives of a team that is being destroyed. */
void schedule_fini(struct team *team);

/* Handles a WIRE_COLLECTIVE. Returns false if it is malformed. */
bool schedule_receive(struct channel *channel, struct frame *frame);

/* As weft_conduit_place and, once all `size` bytes are stored, weft_conduit_placed. */
void *schedule_place(struct channel *channel, uint64_t header, const struct wire_collective *head,
                     size_t size);
void schedule_placed(struct channel *channel, const struct wire_collective *head, size_t size);

#endif
