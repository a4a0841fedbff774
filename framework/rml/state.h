/*
 * The state that the parts of the rml share.
 *
 * A link joins two processes directly, and carries packets reliably and in order (link.c). The
 * process at its other end is a "hop". A flow runs from a sender to an addressee, over any number
 * of links (flow.c). The sender keeps each message until the addressee confirms it, so that it can
 * be sent again when a relay dies. An addressee holds one sender back by not confirming, which
 * blocks no link. Each pair of processes has a flow for the program's tags and one for services.
 * The head is rank 0. A client is a process outside the job that has connected to the head, and
 * calls the job its server.
 *
 * Events only change state and queue work. One timer, `dispatch` in rml.c, then runs the callbacks
 * and frees what is gone, so nothing recurses and nothing vanishes under its user.
 */
#ifndef FRAMEWORK_RML_STATE_H
#define FRAMEWORK_RML_STATE_H

#include "framework/rml/nameset.h"
#include "framework/rml/packet.h"
#include "framework/rml/rml.h"
#include "util/table.h"

/* Windows and limits add this to each message's size. It is about the memory of its records. */
#define MESSAGE_COST 128
#define REASON_SIZE 512

/* Each of a pattern's two fields is either exact or a wildcard. */
#define PATTERN_KINDS 4

struct rml_config {
    const char *contact_file;
    const char *const *if_include;
    const char *const *if_exclude;
    uint64_t unexpected_size;
    uint64_t awaited_size;
    uint64_t hold_time_ns;
    uint64_t queue_size;
    uint64_t window_size;
    uint64_t push_time_ns;
    uint64_t client_linger_ns;
    bool unix_sockets;
};

/*
 * An incoming message. It is partial, then fresh (whole but not yet matched), and then kept if no
 * receive matches it.
 */
struct inbound {
    struct list node;                      /* in rml->fresh */
    struct list kept_nodes[PATTERN_KINDS]; /* see mailbox.h */
    struct mailbox *mailbox;               /* referenced once the message is whole */
    struct flow *flow;                     /* its peer is referenced once the message is whole */
    void *bytes;
    uint32_t size;
    uint32_t filled;
    uint32_t tag;
};

/* One addressee's share of a message that is being sent. */
struct parcel {
    struct list node; /* in its flow, until it is confirmed or fails */
    struct outbound *message;
    struct flow *flow;
    uint64_t start; /* its position in the flow */
    bool written;   /* all of it has been handed to a link */
};

/* A message that is being sent, to one addressee or to a whole job. */
struct outbound {
    struct list node; /* in rml->finished */
    weft_buffer_t *buffer;
    const void *bytes;
    size_t size;
    weft_name_t to;
    uint32_t tag;
    weft_rml_fn *fn;
    void *user;
    bool in_call;         /* the call that made it has yet to return */
    bool urgent;          /* the addressee is asked to confirm it at once */
    bool arrived;         /* some addressee has confirmed it */
    bool warn;            /* it failed and has no callback, so a warning is due */
    size_t count;         /* the number of parcels */
    size_t unconfirmed;   /* parcels that are still in their flows */
    weft_status_t status; /* the failure of the first parcel that failed */
    const char *cause;    /* describes that failure, and outlives the message */
    struct parcel parcels[];
};

/* What decides whether a flow's sender is held back. See hold.c. */
struct holding {
    uint64_t kept;     /* the cost of the messages that no receive has taken */
    uint64_t loan;     /* the part of `kept` that counts against rml_awaited_size */
    int endless_waits; /* calls of weft_rml_recv_wait that name the sender and have no timeout */
    int idle_ticks;    /* since a kept message was last taken */
    int starved_ticks; /* those in which it was overdue, and nothing could be lent */
    bool overdue;      /* it has been idle for rml_hold_time, and a receive matches the sender */
};

/*
 * Both directions between this process and a peer. A position counts the bytes of all earlier
 * messages, plus MESSAGE_COST for each.
 */
struct flow {
    struct list node; /* in rml->due, or in a link's `waiting` */
    struct rml_peer *peer;

    /* Outgoing: acked <= sent <= end. */
    struct list parcels;  /* unconfirmed, oldest first */
    struct list *current; /* the parcel that holds `sent`, or the list's head if all are sent */
    uint64_t acked;
    uint64_t asked; /* where the last request for an acknowledgement was made */
    uint64_t sent;
    uint64_t end;
    bool ask;      /* a packet must go out, and ask for an acknowledgement */
    bool stalled;  /* the window is full */
    bool refused;  /* a send got WEFT_ERR_AGAIN */
    bool answered; /* a message has come in since the last one went out */

    /* Incoming. */
    struct inbound *partial;
    struct holding hold;
    uint64_t expected;  /* the position of the next fragment */
    uint64_t confirmed; /* behind `expected` while the sender is held back */
    bool owed;          /* an acknowledgement must go out, unless the sender is held back */
    bool awaits_answer; /* a message came in, and an answer may yet carry its acknowledgement */
};

struct link {
    struct list backlog;   /* relayed packets, bounces and news of losses that found no room */
    struct list held;      /* relayed fragments, while the hop is purged */
    struct list waiting;   /* flows that found no room */
    struct list node;      /* in rml->unblocked */
    weft_stream_t *stream; /* to a client or a server; NULL where the component carries packets */
    size_t told;           /* how many of rml->losses the hop has heard of */
    bool used;             /* a packet has been sent or received on the link */
    bool connected;        /* the component has the hop's addresses */
    bool blocked;          /* its last send gave WEFT_ERR_AGAIN */
    bool relays;           /* it has carried a packet from or to a third process */
};

/* A job that this process is a client of. */
struct server {
    weft_mesh_t *mesh;
    weft_name_t self; /* the name that the job gave this process */
    int size;         /* 0 until the job's head has answered */
    int size_on_file; /* as the contact file has it */
};

/* Any process that this one has dealt with, itself included. */
struct rml_peer {
    struct table_entry entry; /* in rml->peers; only a rank stays there when it is gone */
    struct list node;         /* in rml->living, then in rml->leaving, then in neither */
    struct rml *rml;
    weft_name_t name;
    unsigned refs;
    struct flow flows[FLOWS];
    struct link link;
    struct list receives;  /* the posted receives that name this peer */
    struct rml_peer *via;  /* the next hop towards it, if that is known */
    char *addresses;       /* from weft_rml_uri_set, or NULL */
    struct server *server; /* set if it is the head of a job that this process is a client of */
    struct table partners; /* at the head: who must be told when this client leaves */
    bool relayed;          /* its flows have passed through other processes */
    bool watched;          /* see rml_peer_watch */
    bool purged;
    bool lost_by_conduit; /* `reason` is set; the component may still deliver its last packets */
    bool no_exception;    /* its loss runs no exception callback */
    bool reported;        /* a call has told the program of its loss */
    bool name_unassigned; /* no process has had its name, and one may yet get it */
    bool warned;          /* a warning has said that finalize cut off a message to it */
    weft_status_t gone;   /* WEFT_OK while it lives; then the error for calls that need it */
    char reason[REASON_SIZE];
};

/* See undelivered.c. */
struct undelivered {
    struct nameset addressees; /* who has lost messages that the program was not told of */
    bool incomplete;           /* there was no memory for one of those names */
    weft_name_t first;         /* the addressee that finalize names, if it is still in the set */
    const char *first_cause;
};

/* What is left of rml_push_time in the current second. See `push` in send.c. */
struct push_allowance {
    uint64_t period_start_ns;
    uint64_t left_ns;
};

struct rml {
    weft_rml_t public;
    weft_t *w;
    const struct rml_config *config;
    weft_rml_ops_t ops;
    void *self;
    bool open; /* the component's `open` has succeeded */
    weft_name_t name;

    /* Work for dispatch. */
    weft_timer_t *dispatch;
    struct list unblocked;  /* links that have room again */
    struct list due;        /* flows with something to send */
    struct list finished;   /* sent messages whose callbacks are due */
    struct list leaving;    /* peers that are gone */
    struct list fresh;      /* whole messages that have not been matched yet */
    struct list searching;  /* receives that have yet to search the kept messages */
    bool rerouting;         /* a rank has become lost or avoided */
    bool waits_need_review; /* a wildcard wait has begun, or a peer has been lost */

    struct table peers;
    struct list living;
    struct list exceptions;
    bool *lost;    /* indexed by rank */
    bool *avoided; /* indexed by rank: some rank has lost it, so it is no relay */
    int *losses;   /* ranks in the order in which they became lost or avoided */
    size_t loss_count;

    /*
     * Processes outside the job that are gone. Their records are freed, and a late packet or a send
     * must not make a new one, whose flows would accept old messages again.
     */
    struct nameset departed;
    bool server_ended; /* some connection to another job has opened and ended */
    bool server_lost;  /* the last such connection was lost, and not purged */

    struct table mailboxes;
    struct list wildcard_waits;     /* the receives of weft_rml_recv_wait that name no process */
    struct list wildcard_receives;  /* those of weft_rml_recv */
    struct rml_peer *watched_rank;  /* the rank that is watched for those waits: see senders.c */
    unsigned shortages_in_finalize; /* times that a persistent receive had no memory */

    weft_timer_t *hold_timer;
    uint64_t lent; /* the sum of the flows' loans */

    struct push_allowance push;
    struct undelivered undelivered;
    struct listener *listener;
    weft_rml_stats_t stats;
    uint64_t lingered_ns; /* time that finalize has waited for clients alone */
    bool ticking;         /* hold_timer is started */
    bool started;         /* the component may be given packets */
    bool sent;            /* a message has been sent within the job since the last rml_flush */
    bool closing;         /* this rank is in finalize */
    bool shut;            /* every rank is in finalize, so outside messages are refused */
    bool stopped;         /* rml_stop has run */
};

/* Clients share a jobid, which differs from their server's in one bit. Their vpids start at 1. */
static inline uint32_t clients_jobid(uint32_t jobid)
{
    return jobid ^ 1U;
}

static inline bool is_rank(const struct rml *rml, weft_name_t name)
{
    return name.jobid == rml->name.jobid && name.vpid < (uint32_t)rml->w->job.size;
}

static inline bool is_client(const struct rml *rml, weft_name_t name)
{
    return name.jobid == clients_jobid(rml->name.jobid);
}

static inline bool is_self(const struct rml_peer *peer)
{
    return name_equal(peer->name, peer->rml->name);
}

/* The name that a hop knows this process by. */
static inline weft_name_t own_name(const struct rml_peer *hop)
{
    return hop->server ? hop->server->self : hop->rml->name;
}

static inline weft_name_t sender_of(const struct inbound *message)
{
    return message->flow->peer->name;
}

static inline bool is_service(uint32_t tag)
{
    return tag >= WEFT_RML_TAG_SERVICE;
}

#define NAME_TEXT(name) weft_name_format(name, (char[WEFT_NAME_TEXT_SIZE]){0})

/* Begins a public call: checks the context, and locks it until the end of the block. */
#define RML_ENTER(w)                                                                               \
    if (!(w))                                                                                      \
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%s needs a context", __func__);                       \
    LOOP_LOCKED((w)->loop);                                                                        \
    struct rml *const rml = (w)->rml;                                                              \
    if (!rml || rml->stopped)                                                                      \
    return WEFT_FAIL(WEFT_ERR_STATE, "%s was called while the rml is not running", __func__)

/* The rank that has this name, for the status record; or RECORD_NOBODY. */
static inline int rank_for_record(const struct rml *rml, weft_name_t name)
{
    return is_rank(rml, name) ? (int)name.vpid : RECORD_NOBODY;
}

/* rml.c */

static inline void rml_schedule(struct rml *rml)
{
    weft_timer_start(rml->dispatch, 0);
}

/* Whether dispatch has anything to do. */
bool rml_has_work(const struct rml *rml);

/* Runs a message's callback, and destroys the buffer unless the callback took it. */
void rml_call_back(struct rml *rml, weft_rml_fn *fn, void *user, weft_rml_msg_t *msg);

/* address.c */

weft_status_t address_publish(struct rml *rml, const char *addresses);

/* Fails unless this rank chose the same components as the head. */
weft_status_t address_compare_choice(struct rml *rml);

/* The addresses that a rank published. Free with free(). */
weft_status_t address_published(struct rml *rml, int rank, char **addresses);

/* peer.c */

struct rml_peer *rml_peer_find(const struct rml *rml, weft_name_t name);

/* Finds a peer that is gone, until dispatch has dealt with its loss. */
struct rml_peer *rml_peer_find_leaving(const struct rml *rml, weft_name_t name);

/* Finds or makes a peer, which may be gone. Fails if no such process can be reached from here. */
weft_status_t rml_peer_get(struct rml *rml, weft_name_t name, struct rml_peer **peer);

/* The head of the server that `jobid`, or its clients' jobid, belongs to; or NULL. */
struct rml_peer *rml_peer_server(const struct rml *rml, uint32_t jobid);

/* Makes a peer whose name is not in the table. Returns NULL if memory runs out. */
struct rml_peer *rml_peer_create(struct rml *rml, weft_name_t name);

/* Makes sure that this process will hear of the peer's loss. Fails only for lack of memory. */
weft_status_t rml_peer_watch(struct rml_peer *peer);

/* Drops a reference. Dispatch drops the initial one when a process outside the job is gone. */
void rml_peer_release(struct rml_peer *peer);

/* Marks a peer as gone, with all that were reached only through it. Dispatch does the rest. */
void rml_peer_lose(struct rml_peer *peer, weft_status_t status, const char *reason);
void rank_lose(struct rml *rml, int rank, const char *reason);

/*
 * Routes around a rank that another rank has lost. It may be alive, so it is not counted as lost
 * until this rank's own link or conduit says so.
 */
void rank_avoid(struct rml *rml, int rank);

/* For dispatch: fails what is pending on one peer that is gone. Returns whether there was one. */
bool peers_step(struct rml *rml);

/* For dispatch: passes on news of losses, and sends again what a lost relay may have held. */
void routes_step(struct rml *rml);

/* Ends a purge, and sends what it held. */
void rml_peer_restore(struct rml_peer *peer);

/* Whether a connection to the job has ended. `jobid` may also be that of the job's clients. */
bool rml_job_has_ended(const struct rml *rml, uint32_t jobid);

/* Sets the last error for a call that names a job which is not connected to. */
weft_status_t rml_job_fail(const struct rml *rml, uint32_t jobid);

/* Sets the last error for a call that needs a peer that is gone, or that the conduit has lost. */
weft_status_t rml_peer_fail(const struct rml_peer *peer);

void peers_free(struct rml *rml);

/* exception.c */

void exceptions_raise(const struct rml_peer *peer);
void exceptions_free(struct rml *rml);

/* link.c */

/* The hop to which packets for `name` go, or NULL with the last error set. */
struct rml_peer *link_towards(struct rml *rml, weft_name_t name);

/*
 * Finds and connects the hop towards a peer, so that sending needs no memory. Fails only for lack
 * of memory.
 */
weft_status_t link_prepare(struct rml_peer *peer);

/* Returns whether the link took the packet. If not, it wakes the flows in `waiting` later. */
bool link_try(struct rml_peer *hop, const struct packet *packet);

/* Takes a packet from a hop. */
void link_deliver(struct rml_peer *hop, const void *bytes, size_t size);

void link_ready(struct rml_peer *hop);

/* For dispatch: sends what waits for the links that have become ready. */
void links_step(struct rml *rml);

/* If the link is used for relaying, tells its hop of the ranks lost since it was last told. */
void link_tell_losses(struct rml_peer *hop);

/* Tells `whom` that a process is gone. */
void link_tell_gone(struct rml *rml, weft_name_t whom, weft_name_t gone);

/* Bounces the relayed fragments that wait for a link. */
void link_purge(struct rml_peer *hop);

/* Forwards the relayed fragments that were held during a purge. */
void link_resume(struct rml_peer *hop);

void link_fini(struct rml_peer *hop);

/* flow.c */

void flow_init(struct flow *flow, struct rml_peer *peer);
void flow_add(struct flow *flow, struct parcel *parcel);

/* Sends what the window and the link allow: now, or from dispatch. */
void flow_pump(struct flow *flow);
void flow_schedule(struct flow *flow);

/* Takes a DATA or ACK packet. Returns false if there was no memory for it. */
bool flow_receive(struct flow *flow, const struct packet *packet);

/* Asks the peer for an acknowledgement. */
void flow_probe(struct flow *flow);

/* Sends all that is unconfirmed again, and asks for an acknowledgement. */
void flow_rewind(struct flow *flow);

/* Fails every unconfirmed message. `cause` must outlive them. */
void flow_fail(struct flow *flow, weft_status_t status, const char *cause);

void flow_fini(struct flow *flow);

/* hold.c */

/* Whether the peer is being held back, because too many of its messages are kept. */
bool hold_applies(const struct flow *flow);

/* A whole message of this flow has come in; a receive has taken one. */
void hold_add(struct flow *flow, uint32_t size);
void hold_remove(struct flow *flow, uint32_t size, bool was_kept);

/* An endless wait that names this sender begins (1) or ends (-1). */
void hold_count_wait(struct rml_peer *sender, int change);

/* For hold_timer: lifts the holds that starve a receive, or else makes that receive fail. */
void holds_tick(struct rml *rml);

/* send.c */

/* Ends a parcel that is confirmed or has failed. */
void parcel_finish(struct parcel *parcel, weft_status_t status, const char *cause);

/* For dispatch: runs the callbacks of finished sends. */
void sends_step(struct rml *rml);

/* match.c */

/*
 * Queues a whole message for matching. If memory runs out, returns false and the caller keeps it.
 */
bool match_arrive(struct rml *rml, struct inbound *message);

/* For dispatch: pairs receives with messages, and runs their callbacks. */
void match_step(struct rml *rml);

/* The callback of weft_rml_recv_wait, which is the library's own and so keeps the lock. */
weft_rml_fn match_wake;

/* Makes the receives that name a lost peer fail, once they have taken its last messages. */
void match_orphan(struct rml_peer *peer);

/* For dispatch, when it has no other work: fails the wildcard waits that have no sender left. */
void match_review_waits(struct rml *rml);

/* Whether a receive of the program's matches this sender. */
bool match_awaits(const struct rml_peer *sender);

/* Makes those receives fail, as the sender has to stay held back. */
void match_starve(const struct rml_peer *sender);

void inbound_destroy(struct inbound *message);
void match_free(struct rml *rml);

/* senders.c */

/*
 * Makes sure that this process will hear when all other processes that match a wildcard pattern are
 * gone. Returns WEFT_ERR_PEER_LOST if they are gone already.
 */
weft_status_t senders_watch(struct rml *rml, weft_name_t from);

/*
 * Whether this process is a job of its own whose last server is gone, and has no exception callback
 * to hear of that. weft_wait then fails, as it does for a rank that is left alone.
 */
bool senders_is_orphaned(const weft_t *w);

/* undelivered.c */

/*
 * Records that a message without a callback was lost with its addressee. `cause` must outlive
 * finalize.
 */
void undelivered_add(const struct rml_peer *peer, const char *cause);

/* Records that the program gets `status` for the processes that match `pattern`, and returns it. */
weft_status_t undelivered_report(struct rml *rml, weft_name_t pattern, weft_status_t status);

/* late.c */

weft_status_t listener_open(struct rml *rml, const char *path);
void listener_close(struct rml *rml);

/* At the head: whether a client has ever had this name. */
bool listener_has_named(const struct rml *rml, weft_name_t name);

#endif
