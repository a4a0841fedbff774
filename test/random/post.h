/* Control messages, which must arrive once and in order among the ranks that are not gone. */
#ifndef TEST_RANDOM_POST_H
#define TEST_RANDOM_POST_H

#include "test/random/player.h"

void post_open(void);

/* Sends some messages that a persistent receive takes. */
void post_send(struct player *player);

/* Each member of the team sends to the next, and waits for the one before. */
void post_pass(struct player *player, struct dice dice);

/* Call this after finalize. */
void post_check(void);

#endif
