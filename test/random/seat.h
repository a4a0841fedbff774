/* This rank's place at the table: who it is, who is gone, and when the referee may strike. */
#ifndef TEST_RANDOM_SEAT_H
#define TEST_RANDOM_SEAT_H

#include "test/random/dice.h"
#include "test/random/table.h"
#include "test/support/rank.h"

#define LARGEST 150000 /* bytes in a message */

extern weft_t *w;
extern int me;
extern struct table *table;

/* Joins the job. The referee leaves all ranks alone until each has called seat_begin. */
void seat_take(uint64_t flags, uint64_t workers);
void seat_begin(int length);

/* After this the rank gets no signal, so that it can exit in peace. */
void seat_leave(void);

/*
 * Shows that the job does not hang, and advances the clock by `weight`. The more the clock moves,
 * the likelier a kill is to follow.
 */
void seat_tick(int weight);

/* Drops another rank, if the referee allows one more. */
void seat_drop(int rank);

/* Whether the rank is being killed or dropped. To a rank that is dropped, so are all. */
bool is_gone(int rank);
bool any_is_gone(const int *ranks, int count);

/* Whether the loss callback has run for the rank. */
bool is_lost(int rank);

/* LARGEST bytes that never change, and that differ with the number. */
const uint8_t *data_of(uint32_t number);

#endif
