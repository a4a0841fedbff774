/*
 * reuse drop|error|finalize: rank 0 starts puts, gets and Longs on rank 2, which is stopped. They
 * fail, rank 0 reuses their buffers, and rank 2 continues. No new content may reach rank 2, and no
 * get may land. Rank 1 is a bystander, whose traffic must go on throughout.
 *
 *   drop      rank 0 drops rank 2
 *   error     the provider fails a put of FATAL bytes
 *   finalize  as drop, but rank 2 continues only after rank 0 has finalized and mapped new memory
 */
#include "test/support/process.h"
#include "test/support/rank.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define SLOT ((size_t)200 * 1024)
#define SLOTS 12 /* three kinds of transfer, of two sizes, on two kinds of memory */
#define SMALL ((size_t)12 * 1024)
#define AREA (SLOTS * SLOT)
#define FATAL 77
#define MAX_FD 256
#define MAPPINGS 256
#define ROUNDS 200

enum rank {
    ORIGIN,
    BYSTANDER,
    TARGET,
    RANKS
};
enum content {
    ORIGINAL = 1,
    REMOTE,
    REUSED
};
enum handler {
    LONG = 1
};

static weft_t *w;
static weft_ep_t *ep;
static char *segment;
static char heap[AREA];
static pid_t pids[RANKS];
static bool lost[RANKS];

static void on_long(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
}

static void on_lost(weft_t *context, int peer, const char *reason, void *user)
{
    (void)context, (void)reason, (void)user;
    lost[peer] = true;
}

static bool all_are(const char *bytes, size_t size, enum content content)
{
    return bytes[0] == (char)content && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Ranks that have lost each other signal through files in the current folder. */
static void announce(const char *name)
{
    FILE *file = fopen(name, "w");
    MUST(file && fclose(file) == 0);
}

static void serve_until(const char *name)
{
    while (access(name, F_OK) != 0)
        if (w)
            weft_wait(w, 1);
        else
            usleep(1000);
}

static void use_the_bystander(void)
{
    static char out[SLOT], back[SLOT];
    memset(out, out[0] + 1, SLOT);
    OK(weft_put(ep, BYSTANDER, 0, out, SLOT, 0, NULL));
    OK(weft_get(ep, BYSTANDER, 0, back, SLOT, 0, NULL));
    MUST(memcmp(out, back, SLOT) == 0);
}

/* So that the kernel takes little of a transfer, and the provider keeps the rest. */
static void shrink_socket_buffers(void)
{
    for (int fd = 0; fd < MAX_FD; fd++)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
}

static void start(int slot, weft_op_t **op)
{
    size_t offset = (size_t)slot * SLOT;
    char *local = (slot % 2 ? segment : heap) + offset;
    size_t size = slot / 2 % 2 ? SMALL : SLOT;
    if (slot < 4)
        OK(weft_get(ep, TARGET, offset, local, size, 0, op));
    else if (slot < 8)
        OK(weft_put(ep, TARGET, offset, local, size, 0, op));
    else
        OK(weft_am_request_long(ep, TARGET, LONG, NULL, 0, local, size, offset, 0, op));
}

static void fail_transfers(bool by_error)
{
    weft_op_t *ops[SLOTS];
    OK(weft_put(ep, TARGET, 0, heap, 1, 0, NULL)); /* so that the provider is connected */
    announce("connected");
    while (!is_stopped(pids[TARGET]))
        weft_wait(w, 1);
    shrink_socket_buffers();
    for (int slot = 0; slot < SLOTS; slot++)
        start(slot, &ops[slot]);
    /* The provider shm completes transfers in order, whatever their targets. */
    const char *provider = getenv("WEFT_MCA_conduit_rdma_provider");
    bool in_order = provider && strcmp(provider, "shm") == 0;
    if (!in_order)
        use_the_bystander();

    if (by_error)
        MUST(weft_put(ep, TARGET, 0, heap, FATAL, 0, NULL) == WEFT_ERR_PEER_LOST);
    else
        OK(weft_peer_drop(w, TARGET));
    int failed = 0;
    for (int slot = 0; slot < SLOTS; slot++)
        failed += weft_op_wait(&ops[slot], WEFT_FOREVER) == WEFT_ERR_PEER_LOST;
    MUST(failed > 0);
    memset(heap, REUSED, AREA);
    memset(segment, REUSED, AREA);
    if (!in_order)
        use_the_bystander();
}

static void continue_the_target(void)
{
    MUST(kill(pids[TARGET], SIGCONT) == 0);
    if (w)
        use_the_bystander();
    serve_until("served");
    MUST(all_are(heap, AREA, REUSED));
}

/* New mappings take the addresses that finalize has given up. */
static void finalize_early(void)
{
    char *mappings[MAPPINGS];
    weft_finalize(w);
    w = NULL;
    for (int i = 0; i < MAPPINGS; i++) {
        mappings[i] = mmap(NULL, SLOT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(mappings[i] != MAP_FAILED);
        memset(mappings[i], REUSED, SLOT);
    }
    continue_the_target();
    for (int i = 0; i < MAPPINGS; i++)
        MUST(all_are(mappings[i], SLOT, REUSED));
}

/* It stops itself outside Weft, so that it holds none of the provider's locks. */
static void be_the_target(void)
{
    serve_until("connected");
    raise(SIGSTOP);
    for (int round = 0; round < ROUNDS; round++)
        weft_wait(w, 1);
    MUST(!memchr(segment, REUSED, AREA));
    announce("served");
}

int main(int argc, char **argv)
{
    MUST(argc == 2);
    bool early = strcmp(argv[1], "finalize") == 0;
    w = join_job(0);
    int rank = weft_rank(w);
    MUST(weft_size(w) == RANKS);
    OK(weft_on_peer_lost(w, on_lost, NULL));
    OK(weft_ep_create(w, &ep));
    OK(weft_am_register(ep, LONG, on_long, NULL));
    OK(weft_ep_enable(ep));
    OK(weft_segment_alloc(ep, AREA, (void **)&segment));
    memset(heap, ORIGINAL, AREA);
    memset(segment, rank == ORIGIN ? ORIGINAL : REMOTE, AREA);
    pid_t pid = getpid();
    OK(weft_allgather(ep, &pid, pids, sizeof pid, NULL));
    /* A rank that is through this may be lost at once, which can fail it for the others. */
    weft_barrier(ep, NULL);

    if (rank == TARGET) {
        be_the_target();
    } else if (rank == ORIGIN) {
        fail_transfers(strcmp(argv[1], "error") == 0);
        MUST(lost[TARGET] && !lost[BYSTANDER]);
        if (early) {
            finalize_early();
            return 0;
        }
        continue_the_target();
        MUST(all_are(segment, AREA, REUSED));
    }
    weft_finalize(w);
    return 0;
}
