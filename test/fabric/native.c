/*
 * native serving|computing|new: rank 0 puts to and gets from each region of the last rank, whose
 * statistics must show that no message did the work. Meanwhile that rank is inside Weft; or it
 * stays outside, which only a provider that needs no help from its target allows. With `new` it is
 * inside, and messages may serve the two regions of existing memory.
 *
 * It prints whether the last rank's static data was moved, which takes a neighbour that maps it.
 */
#include "test/memory/memories.h"

#include <sched.h>
#include <string.h>

#define DONE_AT 0
#define DATA_AT 11
#define DATA_SIZE 70000

static uint8_t byte_of(int memory, size_t at)
{
    return (uint8_t)(at % 251 + (size_t)memory);
}

static void put_and_get(weft_ep_t *ep, int owner, const struct memory *memories, int memory)
{
    static uint8_t bytes[DATA_SIZE];
    static uint8_t copy[DATA_SIZE];
    for (size_t i = 0; i < DATA_SIZE; i++)
        bytes[i] = byte_of(memory, i);
    size_t offset = memories[memory].offset;
    OK(weft_put(ep, owner, offset + DATA_AT, bytes, DATA_SIZE, 0, NULL));
    OK(weft_get(ep, owner, offset + DATA_AT, copy, DATA_SIZE, 0, NULL));
    MUST(memcmp(bytes, copy, DATA_SIZE) == 0);
    OK(weft_put(ep, owner, offset + DONE_AT, &(uint64_t){1}, sizeof(uint64_t), 0, NULL));
}

static void await_data(weft_t *w, const struct memory *memories, int memory, bool computes)
{
    const uint8_t *base = memories[memory].base;
    const uint64_t *done = (const uint64_t *)(base + DONE_AT);
    while (computes && !__atomic_load_n(done, __ATOMIC_ACQUIRE))
        sched_yield();
    if (!computes)
        OK(weft_wait_word(w, done, 0, WEFT_FOREVER));
    for (size_t i = 0; i < DATA_SIZE; i++)
        MUST(base[DATA_AT + i] == byte_of(memory, i));
}

static uint64_t transfers_served(weft_ep_t *ep)
{
    weft_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_ep_stats(ep, 0, &stats));
    return stats.requests_received[WEFT_KIND_PUT].messages +
           stats.requests_received[WEFT_KIND_GET].messages;
}

int main(int argc, char **argv)
{
    MUST(argc == 2);
    struct memory memories[MEMORIES];
    weft_t *w = join_job(0);
    weft_ep_t *ep = make_memories(w, true, memories);
    const int rank = weft_rank(w);
    const int owner = weft_size(w) - 1;

    /* Attached memory shows that messages are counted, and has the two ranks connect. */
    if (rank == 0)
        put_and_get(ep, owner, memories, SEGMENT);
    OK(weft_barrier(ep, NULL));
    for (int memory = NEW; memory < MEMORIES; memory++) {
        if (rank == 0)
            put_and_get(ep, owner, memories, memory);
        if (rank == owner)
            await_data(w, memories, memory, strcmp(argv[1], "computing") == 0);
    }
    MUST(rank != owner || transfers_served(ep) == 3 ||
         (strcmp(argv[1], "new") == 0 && transfers_served(ep) <= 9));

    if (rank == owner - 1) {
        void *mapped;
        OK(weft_segment_map(ep, owner, memories[STATIC].offset, &mapped, NULL));
        puts(mapped ? "moved" : "in place");
    }
    OK(weft_finalize(w));
    return 0;
}
