/*
 * The shm conduit. A rank that first sends to a peer connects to the peer's abstract Unix socket
 * and passes it a ring. The connection stays, to wake either side and to show when one has died.
 */
#ifndef SHM_SHM_H
#define SHM_SHM_H

#include "ring.h"

#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline))

#define RETRY_MS 1 /* for what no descriptor announces */

struct config {
    uint64_t memory;
    uint64_t ring_size;
};

struct address {
    uint64_t name;      /* of the socket, which anyone on the host can see */
    uint64_t secret[2]; /* which only the job can */
    uint64_t has_membarrier;
};

/* The first bytes on a connection, sent with the ring's descriptor. */
struct hello {
    uint64_t secret[2]; /* the receiver's */
    uint32_t rank;
    struct shape shape;
};

/* What either end of a ring has. */
struct end {
    struct cursor cursor;
    struct shm *shm;
    int rank;
    int socket; /* negative until it is connected */
    weft_watch_t *watch;
};

struct outlet {
    struct end end;
    uint64_t cleared;    /* the words of the cells from cursor.passed to here are zero */
    uint64_t taken;      /* as last seen */
    uint64_t bulk_taken; /* likewise */
    uint64_t bulk_passed;
    size_t offset; /* of the next free byte of bulk */
    struct address address;
    int memory_fd; /* negative once the peer has it */
    bool blocked;
    LIST_ENTRY(outlet) blocked_node;
};

struct inlet {
    struct end end; /* without a ring until its hello has come */
    uint64_t passed_at_sweep;
    uint64_t fenced_until; /* cursor.passed, at which FENCE is cleared */
    bool active;
    TAILQ_ENTRY(inlet) node; /* among the active, or the callers */
};

TAILQ_HEAD(inlets, inlet);

struct pair {
    struct outlet *out;
    struct inlet *in;
    bool lost;
};

struct lines {
    const uint8_t *first;
    size_t count;
};

struct shm {
    struct inlets active; /* the rings that are polled */
    unsigned polls;
    bool armed;                  /* AWAY is set on the active rings */
    LIST_HEAD(, outlet) blocked; /* those that have turned a send away */
    struct lines wanted;         /* for a send that is likely; they may be unmapped by now */

    weft_conduit_t *conduit;
    struct pair *pairs; /* by rank */
    struct address address;
    char reach[320];

    int listener;
    int spare; /* a descriptor to give up, to learn who calls when there are no more */
    weft_watch_t *listening;
    weft_timer_t *pause;
    struct inlets callers; /* oldest first */
    int caller_count;
};

/* component.c */
socklen_t socket_name(uint64_t name, struct sockaddr_un *address);
bool same_user(int socket);
void end_wake(const struct end *end);
void end_close(struct end *end);
/* Reads the wake-ups. If the connection has ended, reports the peer lost and returns false. */
bool end_listen(struct end *end);

/* dial.c */
size_t ring_share(const struct shm *shm, int rings);
weft_status_t outlet_create(void *self, int rank, const void *address, size_t size,
                            weft_conduit_link_t *link);
/* Hands the ring over. WEFT_ERR_AGAIN if the peer has yet to accept earlier callers. */
weft_status_t outlet_dial(struct outlet *out);
void outlet_destroy(struct outlet *out);

/* send.c */
weft_status_t outlet_send(void *link, uint64_t header, const void *head, size_t head_size,
                          const void *body, size_t body_size);
/* Sets AWAY on the rings that are full. Returns whether that needs a membarrier. */
bool outlets_leave(struct shm *shm, int *timeout_ms);
bool outlets_have_room(struct shm *shm);

/* listen.c */
weft_status_t listener_open(struct shm *shm);
void listener_close(struct shm *shm);
/* Takes every ring that has been handed over so far. */
void listener_catch_up(struct shm *shm);
void inlet_destroy(struct inlet *in);

/* receive.c */
void inlet_activate(struct inlet *in);
void inlet_deactivate(struct inlet *in);
/* Delivers what a peer that has gone left in its ring. */
void inlet_empty(struct inlet *in);
weft_poll_fn rings_poll;
weft_arm_fn rings_arm;

#endif
