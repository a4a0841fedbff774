/*
 * A player is a thread with a team of its own. It plays rounds of scenes, which every member draws
 * alike. A member whose collective call fails gives the round up: it revokes its teams, and from
 * then on makes only the collective calls that work on broken teams. At the next checkpoint all
 * learn of that, and they shrink the team and go on to the next round.
 */
#ifndef TEST_RANDOM_PLAYER_H
#define TEST_RANDOM_PLAYER_H

#include "test/coll/call.h"
#include "test/random/seat.h"

#include <pthread.h>

#define ARENAS 3  /* open at once */
#define FLIGHTS 4 /* collectives under way at once */

struct members {
    int ranks[MAX_RANKS];
    int count;
    int self;
};

/* A collective of the program's that has begun, and has not been checked. */
struct flight {
    struct call call;
    struct members members;
    weft_status_t status;
    atomic_bool awaits_callback;
};

struct player { // NOLINT(clang-analyzer-optin.performance.Padding): the order is the reader's
    int number;
    pthread_t thread;
    bool has_threads;   /* the context is thread-safe */
    struct dice script; /* the same on every rank, and never rolled */
    struct dice own;    /* this rank's */
    weft_ep_t *control; /* for messages to itself; never revoked or disabled */
    weft_ep_t *team;
    int verdicts;
    bool is_out; /* it has heard that it is dropped */

    int round;
    struct members members; /* of the team */
    bool gave_up;
    int arenas_made;
    struct arena *arenas[ARENAS];
    struct flight flights[FLIGHTS];
};

/* player.c */

struct members members_of(weft_ep_t *ep);

/* Whether some member is gone, or has given up in this round. Any thread may ask. */
bool is_troubled(const struct members *members, int player, int round);

void give_up(struct player *player);

/* Takes the result of a collective call among `members`. A failure must have a reason. */
bool worked(struct player *player, const struct members *members, weft_status_t status);

/* Takes the result of a call among survivors, which may fail only on a rank that is dropped. */
bool is_still_in(struct player *player, weft_status_t status);

/* Whether no member has given up. It is the same on all. */
bool checkpoint(struct player *player);

/* A team of the survivors; NULL on a rank that is dropped. */
weft_ep_t *shrink(struct player *player);

/* script.c */

/* Plays a player's rounds. It may leave arenas open, for finalize. */
void play(struct player *player, int rounds);

/* collectives.c */

void collective_begin(struct player *player, weft_ep_t *ep, struct dice dice);
void collectives_finish(struct player *player);

#endif
