/*
 * A mailbox holds the posted receives and the kept (unexpected) messages of one tag. It finds the
 * oldest match among either in amortized constant time.
 *
 * A receive's pattern is of one of four kinds, so exactly four patterns match any sender. Each
 * pattern in use has a queue. A receive is in its pattern's queue, and a new message compares the
 * first receives of its sender's four queues.
 *
 * A kept message is in one list for each kind. At first that is the kind's `unsorted` list, so
 * keeping a message needs no memory. A receive that searches this list moves each message that it
 * passes to the queue of that message's pattern, so no later receive has to pass it again.
 */
#ifndef FRAMEWORK_RML_MAILBOX_H
#define FRAMEWORK_RML_MAILBOX_H

#include "framework/rml/state.h"

struct mailbox {
    struct table_entry entry; /* in rml->mailboxes, by tag */
    struct table queues;      /* by pattern */
    struct list unsorted[PATTERN_KINDS];
    size_t refs; /* one for each receive, and each whole message that is not yet taken */
    uint64_t posts;
};

struct receive {
    struct list node;           /* in its queue */
    struct list searching_node; /* in rml->searching */
    struct list sender_node;    /* in its peer's `receives`, or in a list of wildcards in rml */
    struct mailbox *mailbox;
    struct queue *queue;
    uint64_t order;        /* when it was posted, relative to the mailbox's other receives */
    struct rml_peer *peer; /* referenced, if `from` names one process */
    weft_name_t from;
    weft_name_t starved_of; /* the sender that is held back, if `starved` */
    bool starved;           /* it fails if its search finds nothing */
    bool endless;           /* it is counted by hold_count_wait */
    bool persistent;
    weft_rml_fn *fn;
    void *user;
};

struct mailbox *mailbox_find(const struct rml *rml, uint32_t tag);

/* Finds or makes a mailbox, which lives until its last release. Returns NULL if memory runs out. */
struct mailbox *mailbox_acquire(struct rml *rml, uint32_t tag);
void mailbox_release(struct rml *rml, struct mailbox *mailbox);

/* Adds a receive whose `mailbox` and `from` are set. Returns false if memory runs out. */
bool mailbox_post(struct receive *receive);
void mailbox_withdraw(struct receive *receive);

/* The oldest receive that matches a sender, or NULL. */
struct receive *mailbox_receive_for(const struct mailbox *mailbox, weft_name_t sender);

/* These iterate over the receives with exactly this pattern, oldest first. NULL ends the list. */
struct receive *mailbox_first_posted(const struct mailbox *mailbox, weft_name_t pattern);
struct receive *mailbox_next_posted(const struct receive *receive);

bool mailbox_has_kept(const struct mailbox *mailbox);
void mailbox_keep(struct mailbox *mailbox, struct inbound *message);
void mailbox_take(struct mailbox *mailbox, struct inbound *message);

/*
 * Finds the oldest kept message that matches, or NULL, without removing it. Fails only for lack of
 * memory.
 */
weft_status_t mailbox_search(struct mailbox *mailbox, weft_name_t pattern,
                             struct inbound **message);

/* Frees every mailbox with its receives and kept messages, whatever references remain. */
void mailboxes_free(struct rml *rml);

#endif
