/*
 * Collectives. A collective is a list of steps, planned in plan.c and run here, one collective at a
 * time on each endpoint. Every step is with a rank a power of two away, so news of a failure,
 * passed to those ranks, reaches all who wait.
 */
#ifndef FRAMEWORK_CONDUIT_COLLECTIVE_H
#define FRAMEWORK_CONDUIT_COLLECTIVE_H

#include "framework/conduit/op.h"

#include <weft/collective.h>

#define NOBODY (-1)

/* Sends, receives, or both; the next starts when both are done. No two hear from the same rank. */
struct step {
    int to;
    int from;
    const uint8_t *src;
    size_t src_size;
    uint8_t *dst;
    size_t dst_size;
    bool combine; /* what arrives is reduced into dst */
};

struct collective {
    /* The plan. */
    struct wire_collective head;
    weft_number_t number;
    weft_reduce_t reduce;
    void (*finish)(const struct collective *collective); /* may be NULL */
    uint8_t *result;
    uint8_t *scratch;
    unsigned step_count;

    weft_ep_t *ep;
    struct list node;
    weft_op_t *op;
    weft_op_t sending;
    unsigned current;
    bool step_begun;
    struct step steps[];
};

/* Queues a planned collective, which it takes over, and ends the call as `op` asks. */
weft_status_t collective_start(struct collective *collective, weft_op_t **op);

/*
 * Takes the result of a collective that is part of a larger call. The program cannot repeat one
 * that had no memory to start, so that fails everywhere, and nobody waits for it.
 */
weft_status_t collective_insist(weft_ep_t *ep, weft_status_t status);

/*
 * Collective. Gives every rank a failure if any had one: its own, or the lowest failing rank's.
 * `deed` completes "rank N could not ...".
 */
weft_status_t collective_agree(weft_ep_t *ep, weft_status_t status, const char *deed);

/* Moves on after sends have completed, or a peer has left. */
void collective_advance_all(struct conduits *all);

/* A rank is lost: fails every collective, now and later, and passes the news on. */
void collective_break(struct conduits *all, int lost_rank);

/* Fails the endpoint's collectives with the last error, and frees what has arrived for them. */
void collective_fail(weft_ep_t *ep, weft_status_t status);

/* These return false if the frame is malformed. */
bool collective_receive(struct channel *channel, struct frame *frame);
bool collective_receive_notice(weft_ep_t *ep, struct frame *frame);

/* Sets each element of `dst` from those of `low` and `high`, either of which may be `dst`. */
void reduce_arrays(const struct collective *collective, uint8_t *dst, const uint8_t *low,
                   const uint8_t *high, size_t size);

#endif
