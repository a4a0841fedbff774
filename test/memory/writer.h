/*
 * Random transfers of every kind, checked against a copy, or shadow, of what has been written.
 *
 * A writer has cells of its own in each memory of each rank. Two writes to a cell have only a fence
 * between them, so the shadow is right only if fences work. Anything else waits for the earlier
 * access. One thread at a time uses a writer.
 */
#ifndef TEST_MEMORY_WRITER_H
#define TEST_MEMORY_WRITER_H

#include "test/support/rank.h"

#define WRITER_RANKS 8 /* in the job */
#define WRITER_MEMORIES 4

struct writer_setup {
    weft_t *w;
    const int *ranks; /* the targets */
    int count;
    size_t memory_size;
    size_t place; /* of the writer's cells in each memory, which start as zeros */
    size_t size;  /* of those cells together: a multiple of 16, and at least 512 */
    unsigned seed;
    /* Whether a transfer with the rank has a reason to fail. If this is NULL, none has. */
    bool (*may_fail)(int rank, const void *user);
    const void *user;
};

struct writer *writer_create(const struct writer_setup *setup);
void writer_destroy(struct writer *writer);

/* Begins to use the memory at `offset`, unless it is in use. */
void writer_add(struct writer *writer, int memory, size_t offset);
void writer_remove(struct writer *writer, int memory);

/* Starts one transfer. `ep` may differ from the last only if all transfers have been checked. */
void writer_step(struct writer *writer, weft_ep_t *ep);

/* Flushes, and waits for and checks the transfers with a rank, or with WEFT_ALL_RANKS. */
void writer_complete(struct writer *writer, weft_ep_t *ep, int rank);

/* Takes the result of another call that flushes, as it may hold the failure of a transfer. */
void writer_take_result(struct writer *writer, weft_status_t status);

/* Checks all transfers, which a call such as weft_ep_destroy must have completed. */
void writer_check(struct writer *writer);

/* The hash of what the cells in a rank's memory should hold, and the same of any bytes. */
uint64_t writer_hash(const struct writer *writer, int rank, int memory);
uint64_t hash_cells(const uint8_t *cells, size_t size);

#endif
