/* What the scenes share. Each runs on every rank, between weft_init and weft_finalize. */
#ifndef TEST_THREADS_SCENES_H
#define TEST_THREADS_SCENES_H

#include "test/support/rank.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define SEGMENT_SIZE 65536

/* Handlers that every scene has. The first adds one to `counted`, and the second answers with it.
 */
enum {
    COUNTED = 1,
    ECHOED,
    OWN_HANDLER
};

extern weft_t *w;
extern weft_ep_t *ep; /* enabled, with an allocated segment */
extern uint64_t *segment;
extern int me;
extern atomic_uint counted;

/* `how` is the scene's variant, from the command line. */
typedef void scene_fn(const char *how);
scene_fn blocked, reply_running, withdrawn, between_handlers, exit_in_handler;
scene_fn apart, failures, many, misuse, covered, regions, last_words, dropped, too_late, left_busy;
scene_fn parallel, unattended, behind_handler, teams, idle, count_threads, place_thread;

pthread_t spawn(void *(*run)(void *user), void *user);
void join(pthread_t thread);
weft_ep_t *new_lane(weft_ep_t *of, unsigned flags);
void poke(weft_ep_t *on, int rank, unsigned id);
bool is(const char *how, const char *word);

/* These two meet outside Weft, by a file. */
void raise_flag(const char *name);
void await_flag(const char *name);

#endif
