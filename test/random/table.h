/*
 * A file that the referee and all the ranks map. Through it a rank learns who has been put out, and
 * what the others have sent, without Weft's help. So checks work among the survivors of any loss.
 */
#ifndef TEST_RANDOM_TABLE_H
#define TEST_RANDOM_TABLE_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#define TABLE_FILE "table"

#define MAX_RANKS 8
#define PLAYERS 2     /* threads of a rank that each have their own teams */
#define MAX_ROUNDS 16 /* of a player */
#define MAX_SCENES 32 /* in a round */
#define MAX_ARENAS 6  /* made in a round */
#define MAX_ADDED 8   /* memories that an arena gets in its life */
#define EPOCHS 4      /* an arena's quiesces are counted modulo this */
#define STREAMS 16    /* sequences of requests from one rank on an arena */
#define POSTS 5       /* sequences of control messages from one rank */

/* A rank changes STARTING to PLAYING, and that to FINISHED. The referee makes the other changes. */
enum state {
    STARTING,
    PLAYING,
    STOPPED,
    KILLED, /* set before the signal is sent */
    FINISHED
};

struct seat {
    _Atomic pid_t pid;
    _Atomic enum state state;
    atomic_bool dropped;         /* set before another rank drops it */
    atomic_int gave_up[PLAYERS]; /* the last round, from 1, in which it revoked a team */
    /* Results of agreements and shrinks, in order, with the top bit set. */
    _Atomic uint64_t verdicts[PLAYERS][MAX_ROUNDS * (MAX_SCENES + 3)];
    _Atomic uint32_t posted[POSTS][MAX_RANKS];
};

/* The traffic of one arena. The last two indices are the sender and the receiver. */
struct ledger {
    /* Messages that have been sent, and neither handled nor refused. A refused message without
     * arguments does not tell its epoch, and is taken from the last row. */
    atomic_int owed[EPOCHS + 1][MAX_RANKS][MAX_RANKS];
    atomic_int added[EPOCHS][MAX_RANKS][MAX_RANKS];    /* by handlers, to the receiver's tally */
    atomic_int handled[STREAMS][MAX_RANKS][MAX_RANKS]; /* the number of the last request */
    _Atomic uint64_t hashes[MAX_ADDED][MAX_RANKS][MAX_RANKS]; /* of the sender's shadows */
};

struct table {
    atomic_int size;
    atomic_int length; /* about what `clock` will show at the end */
    atomic_int clock;  /* the ranks advance it as they play */
    atomic_int due;    /* the rank that moves the clock to here is the next victim */
    atomic_uint calls; /* grows as long as some rank makes headway */
    atomic_int victim;
    atomic_int drops; /* that ranks may still make */
    sem_t alarm;      /* wakes the referee once there is a victim */
    struct seat seats[MAX_RANKS];
    struct ledger ledgers[PLAYERS][MAX_ROUNDS][MAX_ARENAS];
};

#endif
