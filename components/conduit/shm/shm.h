/*
 * The shm conduit. Two neighbours share one connection between abstract Unix sockets, made by
 * whichever first sends. Each passes the other its ring over it. The connection then stays, to wake
 * a sleeping side and to show when one has died.
 */
#ifndef SHM_SHM_H
#define SHM_SHM_H

#include "ring.h"

#include <weft/component/descriptor.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

#define RETRY_MS 1 /* between retries, when no descriptor signals readiness */
#define RINGS_PER_FILE 64

struct config {
    uint64_t memory;
    uint64_t ring_size;
};

struct address {
    uint64_t name;      /* the socket's name, which anyone on the host can see */
    uint64_t secret[2]; /* only the job knows this */
    uint64_t has_membarrier;
};

/* The first bytes on a connection, from the rank that dialled. */
struct hello {
    uint64_t secret[2]; /* from the listener's address */
    uint64_t rank;
};

/* Every later byte, in either direction, is one of these. */
enum message {
    MESSAGE_WAKE,
    /* These three say why the sender is about to close the connection, although it is alive. */
    MESSAGE_GAVE_UP,
    MESSAGE_NO_DESCRIPTORS,
    MESSAGE_NO_MEMORY,
    /* This plus the place of the sender's ring in its file. The file's descriptor comes with it. */
    MESSAGE_RING
};

struct connection {
    struct shm *shm;
    int rank; /* negative while an accepted connection has not said hello */
    int socket;
    weft_watch_t *watch;
    TAILQ_ENTRY(connection) caller_node; /* until it says hello */
};

/* What the sending and receiving ends of a ring have in common. */
struct end {
    struct cursor cursor;
    struct shm *shm;
    int rank;
};

/* The sending end. */
struct outlet {
    struct end end;
    uint64_t cleared;     /* the words of the cells from cursor.passed to here are zero */
    uint64_t quick_until; /* a small record that starts before this lies within those */
    uintptr_t lap;        /* and its address is its position plus this */
    uint64_t taken;       /* the receiver's counter, as last read */
    uint64_t bulk_taken;  /* the receiver's bulk counter, as last read */
    uint64_t bulk_passed;
    size_t offset; /* where the next frame goes in the bulk */
    struct address address;
    struct file *file;
    unsigned place; /* of the ring, among those in its file */
    int memory_fd;  /* the file's descriptor; negative once the peer has it */
    bool blocked;
    LIST_ENTRY(outlet) blocked_node;
};

/* The receiving end. */
struct inlet {
    struct end end;
    uint64_t passed_at_sweep;
    uint64_t fenced_until; /* FENCE is cleared when cursor.passed gets here */
    bool active;
    TAILQ_ENTRY(inlet) active_node;
    void *mapping; /* the pages that the ring lies in */
    size_t mapped;
};

/* This rank's state for one neighbour. */
struct pair {
    struct outlet *out;
    struct inlet *in;
    struct connection *connection; /* the one that this rank writes to */
    struct connection *surplus;    /* if both dialled, the higher rank's, until it is closed */
    uint8_t farewell;              /* the message that says why this rank gave up on it, or 0 */
};

struct lines {
    const uint8_t *first;
    size_t count;
};

struct shm {
    TAILQ_HEAD(, inlet) active; /* the rings that are polled */
    unsigned polls;
    bool armed;                  /* AWAY is set on the active rings */
    LIST_HEAD(, outlet) blocked; /* outlets whose send has returned WEFT_ERR_AGAIN */
    struct lines prefetch;       /* to prefetch for the next send; they may be unmapped by now */

    weft_conduit_t *conduit;
    struct pair *pairs; /* by rank */
    struct address address;
    char reach[320];

    struct file *file; /* one that has room for another ring, or NULL */
    int file_fd;

    int listener;
    int spare; /* closed when no descriptor is left: see turn_away */
    weft_watch_t *listening;
    weft_timer_t *pause;
    TAILQ_HEAD(, connection) callers; /* accepted, but yet to say hello; oldest first */
    int caller_count;
};

/* As calloc, but on cache lines of its own, since another worker's state may be next to it. */
static inline void *allocate_lines(size_t size)
{
    size = roundup(size, (size_t)LINE);
    void *lines = aligned_alloc(LINE, size);
    return lines ? memset(lines, 0, size) : NULL;
}

/* connection.c */
socklen_t socket_name(uint64_t name, struct sockaddr_un *address);
bool same_user(int socket);
/* Takes the socket, unless it returns NULL for lack of memory. */
struct connection *connection_create(struct shm *shm, int socket, int rank);
void connection_destroy(struct connection *connection);
/* Sends one message, with a descriptor unless `fd` is negative. Sets errno if it fails. */
bool message_send(int socket, enum message message, int fd);
/* Dials a neighbour. Returns WEFT_ERR_AGAIN if it cannot accept a connection yet. */
weft_status_t pair_dial(struct shm *shm, int rank, const struct address *address);
/* Gives the pair a connection on which the neighbour has just said hello. */
void pair_join(struct connection *connection);
/* Records what to tell a neighbour that this rank is about to lose because of `error`, an errno. */
void pair_set_farewell(struct pair *pair, int error);
void end_wake(const struct end *end);

/* file.c */
/* Finds zeroed memory for an outlet's ring, and sets its file, place and memory_fd. */
weft_status_t file_take_ring(struct outlet *out, size_t size, struct ring **ring);
void file_release(struct file *file);
/* Gives up the room that is left in the last file. */
void file_stop_filling(struct shm *shm);
/* Maps one ring of a neighbour's file, and sets the inlet's mapping. Sets errno if it fails. */
weft_status_t file_map_ring(struct inlet *in, int fd, size_t size, unsigned place,
                            struct ring **ring);

/* handover.c */
size_t ring_share(const struct shm *shm, int rings);
weft_status_t outlet_create(void *self, int rank, const void *address, size_t size,
                            weft_conduit_link_t *link);
/* Passes the ring to the peer, dialling if need be. After WEFT_ERR_AGAIN, call it again later. */
weft_status_t outlet_hand_over(struct outlet *out);
void outlet_destroy(struct outlet *out);
/* Maps the ring that a neighbour has passed, and starts polling it. Sets errno if it fails. */
weft_status_t inlet_create(struct shm *shm, int rank, int memory_fd, unsigned place);
void inlet_destroy(struct inlet *in);

/* send.c */
weft_status_t outlet_send(void *link, uint64_t header, const void *head, size_t head_size,
                          const void *body, size_t body_size);
/* Sets AWAY on the rings that are full. Returns whether that needs a membarrier. */
bool outlets_set_away(struct shm *shm, int *timeout_ms);
bool outlets_have_room(struct shm *shm);

/* listen.c */
weft_status_t listener_open(struct shm *shm);
void listener_close(struct shm *shm);
/* Reads a caller's hello, if it has come, and then joins the caller to its pair or destroys it. */
void caller_read_hello(struct connection *caller);
/* Accepts every connection that is waiting. */
void listener_accept(struct shm *shm);
/* The same, and reads every hello that has come. */
void listener_catch_up(struct shm *shm);

/* receive.c */
void inlet_activate(struct inlet *in);
void inlet_deactivate(struct inlet *in);
/* Delivers the frames that a lost peer has left in its ring. */
void inlet_drain(struct inlet *in);
weft_poll_fn rings_poll;
weft_arm_fn rings_arm;

#endif
