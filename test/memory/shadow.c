/* shadow SEED STEPS FLAGS: each rank is a writer (see writer.h) to memory of every kind. */
#include "test/memory/memories.h"
#include "test/memory/writer.h"

#define MAX_RANKS 4
#define SHARE (MEMORY_SIZE / MAX_RANKS)

/* Each owner looks at its memory itself, so that a get cannot hide a put's mistake. */
static void compare_with_owners(weft_t *w, weft_ep_t *ep, const struct writer *writer,
                                const struct memory *memories)
{
    uint64_t hashes[MAX_RANKS][MEMORIES] = {0};
    for (int rank = 0; rank < weft_size(w); rank++)
        for (int memory = 0; memory < MEMORIES; memory++)
            hashes[rank][memory] = writer_hash(writer, rank, memory);
    OK(weft_alltoall(ep, hashes, hashes, sizeof *hashes, NULL));
    for (int rank = 0; rank < MAX_RANKS; rank++)
        for (int memory = 0; memory < MEMORIES; memory++)
            MUST(hash_cells(memories[memory].base + (size_t)rank * SHARE, SHARE) ==
                 hashes[rank][memory]);
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    struct memory memories[MEMORIES];
    unsigned seed = (unsigned)strtoul(argv[1], NULL, 10);
    weft_t *w = join_job(strtoul(argv[3], NULL, 10));
    MUST(weft_size(w) <= MAX_RANKS);
    weft_ep_t *ep = make_memories(w, seed % 2, memories);
    struct writer_setup setup = {.w = w,
                                 .memory_size = MEMORY_SIZE,
                                 .place = (size_t)weft_rank(w) * SHARE,
                                 .size = SHARE,
                                 .seed = seed * MAX_RANKS + (unsigned)weft_rank(w)};
    OK(weft_ep_members(ep, &setup.ranks, &setup.count));
    struct writer *writer = writer_create(&setup);
    for (int memory = 0; memory < MEMORIES; memory++)
        writer_add(writer, memory, memories[memory].offset);

    for (long steps = strtol(argv[2], NULL, 10); steps > 0; steps--)
        writer_step(writer, ep);
    writer_complete(writer, ep, WEFT_ALL_RANKS);
    compare_with_owners(w, ep, writer, memories);
    writer_destroy(writer);
    OK(weft_finalize(w));
    return 0;
}
