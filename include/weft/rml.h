/*
 * Control messages: typed buffers, sent to a name and matched by sender and tag.
 *
 * Messages from one process to another arrive once and in order, whatever their route. Callbacks
 * run only inside progress, never inside the call that set them, and never nest.
 */
#ifndef WEFT_RML_H
#define WEFT_RML_H

#include <weft/dss.h>

WEFT_BEGIN_DECLS

/* Names */

/* The name of a rank of this job; for WEFT_ALL_RANKS, "jobid.*". The head is rank 0. */
WEFT_API weft_name_t weft_rml_name(const weft_t *w, int rank);

/* The pattern that matches every process. */
#ifdef __cplusplus
#define WEFT_NAME_ANY (weft_name_t{WEFT_NAME_WILDCARD, WEFT_NAME_WILDCARD})
#else
#define WEFT_NAME_ANY ((weft_name_t){WEFT_NAME_WILDCARD, WEFT_NAME_WILDCARD})
#endif

/* Messages */

#define WEFT_RML_MAX_MESSAGE 0x4000000 /* bytes: 64 MiB */

/*
 * Programs use the tags from 1 to just below WEFT_RML_TAG_SERVICE. The rest are for components
 * and, from WEFT_RML_TAG_WEFT on, for Weft. Messages with those tags overtake a program's messages
 * that are held back, their sends never wait, and their callbacks do not end weft_wait.
 */
#define WEFT_RML_TAG_SERVICE 0xFFFF0000U
#define WEFT_RML_TAG_WEFT 0xFFFFFF00U

/* What the callback of a receive or a send is given. */
typedef struct weft_rml_msg {
    size_t struct_size;
    weft_t *weft;
    /*
     * Destroyed when the callback returns. To keep it, store NULL here, and destroy it later. NULL
     * if a receive failed.
     */
    weft_buffer_t *buffer;
    weft_name_t peer; /* the sender, for a receive; the addressee, for a send */
    uint32_t tag;
    weft_status_t status; /* on failure, weft_last_error() has the cause */
} weft_rml_msg_t;

typedef void weft_rml_fn(weft_rml_msg_t *msg, void *user);

/*
 * Sends all of a buffer, read or not, to a process, or with "jobid.*" to every rank of a job that
 * is not lost, this one included. On success it takes the buffer and stores NULL; on failure the
 * buffer stays the caller's. Bytes that the buffer only borrows are copied.
 *
 * It does not wait for a receive. What the network does not take at once is queued, and moves while
 * this process is inside Weft. Without `fn`, it first makes progress to get the message out, for at
 * most rml_push_time in each second over all sends. If such a message is lost with its addressee,
 * and no call or callback reports the addressee as gone, weft_finalize returns WEFT_ERR_PEER_LOST.
 * With `fn`, `fn` runs exactly once: when the message has reached every addressee, or has failed to
 * reach one. A message that failed may have arrived all the same.
 *
 * While more than rml_queue_size bytes are queued for an addressee, it waits first, and warns after
 * ten seconds. In a callback it never waits: past that size it returns WEFT_ERR_AGAIN. So does a
 * send to this process itself, if the messages before it have no receive.
 */
WEFT_API weft_status_t weft_rml_send(weft_t *w, weft_name_t to, uint32_t tag,
                                     weft_buffer_t **buffer, weft_rml_fn *fn, void *user);

#define WEFT_RML_PERSISTENT 0x1U /* the receive stays posted until it is cancelled */

/*
 * Posts a receive, for one message unless it is persistent. Either field of `from` may be a
 * wildcard, and `tag` is exact. The oldest receive that matches a message gets it. A message that
 * none matches is kept, and a new receive gets the oldest first. A receive from one named process
 * ends with WEFT_ERR_PEER_LOST when that process is gone and none of its messages is left.
 *
 * If there is no memory to hand a message over, `fn` gets WEFT_ERR_NO_MEMORY, and the message stays
 * for the next receive. A persistent receive then tries again.
 *
 * A sender's next match may lie behind more unreceived messages than rml_awaited_size lets this
 * process keep. After a delay, `fn` then gets WEFT_ERR_LIMIT with that sender as `peer`, and no
 * message is lost. That ends a receive unless it is persistent. To go on, receive those messages.
 */
WEFT_API weft_status_t weft_rml_recv(weft_t *w, weft_name_t from, uint32_t tag, unsigned flags,
                                     weft_rml_fn *fn, void *user);

/*
 * Waits for one message. The caller destroys *buffer. Either output may be NULL. With a wildcard,
 * it returns WEFT_ERR_PEER_LOST once every other process that matches is gone and no message of
 * theirs is left. While the job listens for clients, one of those may yet come. It gives
 * WEFT_ERR_LIMIT as weft_rml_recv does.
 */
WEFT_API weft_status_t weft_rml_recv_wait(weft_t *w, weft_name_t from, uint32_t tag, int timeout_ms,
                                          weft_name_t *sender, weft_buffer_t **buffer);

/*
 * Withdraws every receive that weft_rml_recv posted with exactly this pattern and tag. Their
 * callbacks do not run again, and no message is lost. WEFT_ERR_NOT_FOUND if there is none.
 */
WEFT_API weft_status_t weft_rml_cancel(weft_t *w, weft_name_t from, uint32_t tag);

/* Waits for a process to answer, which it does whenever it is inside Weft. */
WEFT_API weft_status_t weft_rml_ping(weft_t *w, weft_name_t name, int timeout_ms);

/* Exceptions */

typedef enum weft_rml_exception {
    WEFT_RML_LOST = 0,    /* a rank of this job */
    WEFT_RML_DEPARTED = 1 /* a client, or a process of a job that this one connected to */
} weft_rml_exception_t;

/* Runs after the last message from `name`. `reason` lives until it returns. */
typedef void weft_rml_exception_fn(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                                   const char *reason, void *user);

/* Callbacks run in the order in which they were added. `fn` and `user` together identify one. */
WEFT_API weft_status_t weft_rml_exception_add(weft_t *w, weft_rml_exception_fn *fn, void *user);
WEFT_API weft_status_t weft_rml_exception_remove(weft_t *w, weft_rml_exception_fn *fn, void *user);

/* Contact URIs: "jobid.vpid;unix://NAME;tcp://192.0.2.1:4000" */

#define WEFT_RML_MAX_URI 8192 /* bytes, with the NUL */

/* Checks a URI. *addresses points into it, past the first ';'. Either output may be NULL. */
WEFT_API weft_status_t weft_rml_uri_parse(const char *uri, weft_name_t *name,
                                          const char **addresses);

/* The URI of a rank of this job; WEFT_ERR_NOT_FOUND while it is purged. Free with free(). */
WEFT_API weft_status_t weft_rml_uri_get(weft_t *w, weft_name_t name, char **uri);

/* Gives a rank of this job these addresses, and ends its purge. An open connection is kept. */
WEFT_API weft_status_t weft_rml_uri_set(weft_t *w, const char *uri);

/*
 * Drops a peer's addresses, and fails with WEFT_ERR_CANCELLED exactly the unfinished messages whose
 * addressee or next hop it is. Until weft_rml_uri_set or finalize, sends to a purged rank are
 * refused and messages through it are held. A head's purge of its client, or a client's of the
 * head, disconnects them. Any other purge outside the job only fails the messages.
 */
WEFT_API weft_status_t weft_rml_purge(weft_t *w, weft_name_t name);

/* Late clients */

/*
 * Lets processes that can read `contact_file` connect, and reach every rank. Only the head listens,
 * and once. The file appears whole, with mode 0600, and finalize removes it. WEFT_ERR_EXISTS if the
 * path holds anything but an empty file or the contact file of a job that has ended.
 */
WEFT_API weft_status_t weft_rml_listen(weft_t *w, const char *contact_file);

/*
 * Becomes a client of the job that wrote the file, and gives its head's name; its other ranks have
 * the same jobid. The head answers only while it is inside Weft. A client's finalize waits until
 * its messages have arrived, but gives up on a job that confirms nothing for rml_client_linger.
 */
WEFT_API weft_status_t weft_rml_connect(weft_t *w, const char *contact_file, int timeout_ms,
                                        weft_name_t *head);

/*
 * For this job or one that it has connected to, gives the job's size and the name by which that job
 * knows this process.
 */
WEFT_API weft_status_t weft_rml_job(weft_t *w, uint32_t jobid, int *size, weft_name_t *self);

/* Set struct_size before asking. Counts leave out the tags from WEFT_RML_TAG_SERVICE on. */
typedef struct weft_rml_stats {
    size_t struct_size;
    uint64_t messages_sent;
    uint64_t bytes_sent;
    uint64_t messages_received;
    uint64_t bytes_received;
    uint64_t packets_relayed;
    uint64_t stalls;           /* times that sending had to wait for the addressee */
    uint64_t unexpected;       /* messages that are now kept, waiting for a receive */
    uint64_t unexpected_bytes; /* as counted against rml_unexpected_size */
    uint64_t neighbours;       /* processes to which this one now has a direct link */
} weft_rml_stats_t;

WEFT_API weft_status_t weft_rml_stats(weft_t *w, weft_rml_stats_t *stats);

WEFT_END_DECLS

#endif
