/*
 * An arena is a team that lives for part of a round, with its handlers, memories and senders. Every
 * member of the player's team has the struct, to follow the script, even if it has no endpoint.
 */
#ifndef TEST_RANDOM_ARENA_H
#define TEST_RANDOM_ARENA_H

#include "test/memory/writer.h"
#include "test/random/player.h"

#define MEMORIES 3 /* at once. The first lasts as long as the arena */
#define SENDERS 3
#define REOPEN 1 /* the handler of the player's control endpoint */

/* How every memory starts; only the first one's is used. Each rank's share follows. */
struct mailbox {
    uint64_t tallies[EPOCHS];
    uint64_t signals[MAX_SCENES];
};

struct memory {
    enum kind_of_memory {
        ABSENT,
        ALLOCATED,
        ATTACHED,
        REGION
    } kind;     /* as the script has it, whether or not the call succeeded */
    int serial; /* in the ledger */
    atomic_bool is_usable;
    uint8_t *base;
    size_t offset;
    void *mapping;    /* the program's own, to unmap after the memory's removal; or NULL */
    bool is_existing; /* it keeps its contents after that */
    atomic_size_t claimed[MAX_RANKS]; /* of this rank's room for Longs at each target */
};

/* A source of requests and transfers. The player's thread runs it, unless it has its own. */
struct sender {
    struct arena *arena;
    weft_ep_t *lane; /* or the endpoint, for the first sender */
    struct writer *writer;
    struct dice dice;
    int stream;
    int numbers[MAX_RANKS];
    bool has_thread;
    pthread_t thread;
};

struct arena { // NOLINT(clang-analyzer-optin.performance.Padding): the order is the reader's
    weft_ep_t *ep;
    struct members members;
    struct members team; /* the player's */
    int player;
    int round;
    weft_ep_t *control;
    struct ledger *ledger;
    /* A checkpoint has shown that all members have the endpoint and its memories. */
    atomic_bool is_confirmed;
    /* Members disable it now and then. If it is also revoked, it refuses even the refusals. */
    bool pauses;
    atomic_int epoch;
    int signals;

    size_t cells_size; /* of one sender */
    int memories_added;
    struct memory memories[MEMORIES];
    atomic_int streams;
    struct sender senders[SENDERS];

    pthread_mutex_t mutex; /* for the rest, as different workers run handlers at once */
    struct dice dice;
    bool is_closing;
    int forwarded[MAX_RANKS];
    int answered[STREAMS][MAX_RANKS];
};

/* arena.c */

/* Takes over `ep`, which may be NULL. */
struct arena *arena_open(struct player *player, weft_ep_t *ep, struct dice dice);

bool arena_is_troubled(const struct arena *arena);

/* Whether traffic with a member has a reason to fail. `user` is the arena. */
bool arena_may_fail(int rank, const void *user);

void arena_quiesce(struct player *player, struct arena *arena);

/* To close an arena, call these in order. Finalize may take the place of the second. */
void arena_stop(struct arena *arena, bool completes);
void arena_destroy(struct arena *arena);
void arena_check_and_free(struct arena *arena);

/* memories.c */

void memory_add(struct player *player, struct arena *arena, int index, struct dice dice);

/* Returns false, and removes nothing, if its checkpoint fails. */
bool memory_remove(struct player *player, struct arena *arena, int index, struct dice dice);

/* Enters the senders' shadows in the ledger. They then leave the memory alone. */
void memory_retire(struct arena *arena, int index);

/* Once Weft has given it up: compares what is left of it with the ledger, and frees it. */
void memory_free(struct arena *arena, int index);

size_t memory_size(const struct arena *arena);
size_t place_of_cells(const struct arena *arena, int member, int sender);

/* Finds bytes in a rank's memory that nothing else uses. Returns false if there are none. */
bool memory_claim(struct arena *arena, int index, int rank, size_t size, size_t *offset);

/* messages.c */

void messages_register(struct arena *arena);
void on_reopen(weft_msg_t *msg, void *user);
void message_send(struct sender *sender, int rank);

/* After a flush, and after a quiesce or the end, which is the epoch EPOCHS. */
void messages_check_flushed(const struct sender *sender, int rank);
void messages_check_quiet(const struct arena *arena, int epoch);

/* senders.c */

void senders_create(struct arena *arena, struct dice *dice);

/* Makes some calls on a sender that has no thread. */
void senders_run(struct arena *arena, struct dice *dice);

void senders_start_threads(struct arena *arena, struct dice *dice);
void senders_join_threads(struct arena *arena);
void senders_complete(struct arena *arena);

/* signals.c */

/* Each member puts data to the next with a signal, and waits for the one before. */
void signals_pass(struct player *player, struct arena *arena, struct dice dice);

#endif
