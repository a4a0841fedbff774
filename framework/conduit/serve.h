/* The target's side of put, get and atomics by message. With no endpoint, `channel` is NULL. */
#ifndef FRAMEWORK_CONDUIT_SERVE_H
#define FRAMEWORK_CONDUIT_SERVE_H

#include "framework/conduit/state.h"

/* These return false if the frame is malformed. */
bool serve_put(struct peer *peer, struct channel *channel, struct frame *frame);
bool serve_ask(struct peer *peer, struct channel *channel, struct frame *frame);

/* The two halves of serve_put, for a body that the component stores itself. */
void *serve_place(const struct channel *channel, const struct wire_data *head,
                  const struct frame *frame);
void serve_placed(struct peer *peer, struct channel *channel, const struct wire_data *head,
                  const struct frame *frame, bool stored);

/* Applies an atomic to a word, and returns what it held. */
uint64_t serve_atomic(void *word, const struct wire_ask *ask);

#endif
