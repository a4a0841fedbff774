/* Collectives that fail, or that lose their fastest way, while they run. */
#include "test/coll/member.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Changes the access to the whole pages of a call's buffers. */
static void protect(const struct call *call, int access)
{
    size_t page = (size_t)getpagesize();
    size_t skipped = -(uintptr_t)call->memory % page;
    if (call->total >= skipped + page)
        MUST(mprotect(call->memory + skipped, (call->total - skipped) / page * page, access) == 0);
}

static void seal(struct call *call)
{
    memcpy(call->wanted, call->memory, call->total);
    protect(call, PROT_NONE);
}

static void check_seal(struct call *call)
{
    protect(call, PROT_READ | PROT_WRITE);
    call_check(call);
    call_free(call);
}

/*
 * Each kind of call runs on two teams. Rank 1 begins it on one, and dies. Rank 2 is outside Weft
 * until the others have failed, so that they still hear from it afterwards.
 */
static void die_in_calls(size_t block)
{
    static struct team teams[2 * KINDS];
    static struct call calls[2 * KINDS];
    for (int i = 0; i < COUNT(teams); i++)
        teams[i] = warm_team();
    meet("ready", size);
    for (int i = 0; i < COUNT(calls); i++) {
        calls[i] = (struct call){(enum kind)(i / 2), .root = i / 2 % size, .size = block};
        if (me != 1 || i % 2)
            OK(start(&calls[i], &teams[i]));
    }
    mark("started");
    sleep_until("started", size);
    OK(weft_progress(w));
    if (me == 1)
        raise(SIGKILL);
    if (me == 2)
        sleep_until("failed", size - 2);

    for (int i = 0; i < COUNT(calls); i++) {
        weft_status_t status = weft_op_wait(&calls[i].op, WEFT_FOREVER);
        MUST(!status || status == WEFT_ERR_PEER_LOST);
        MUST(status || i / 2 != ALLREDUCE || i % 2);
        if (!status)
            call_check(&calls[i]);
        seal(&calls[i]);
        MUST(weft_barrier(teams[i].ep, NULL) == WEFT_ERR_PEER_LOST);
    }
    mark("failed");
    weft_ep_t *survivors;
    OK(weft_ep_shrink(world, &survivors));
    const struct team team = team_of(w, survivors);
    struct call call = {ALLTOALL, .size = block};
    OK(start(&call, &team));
    finish(&call);
    for (int i = 0; i < COUNT(calls); i++)
        check_seal(&calls[i]);
}

void play_small_death(void)
{
    die_in_calls(SMALL);
}

void play_large_death(void)
{
    die_in_calls(LARGE);
}

/* Root 0 could make some thirty broadcasts without waiting, but must hear of the death before that.
 */
void play_unheard_death(void)
{
    struct team team = trusting_team();
    pid_t victim = getpid();
    OK(weft_broadcast(world, 1, &victim, sizeof victim, NULL));
    mark("outside");
    sleep_until("outside", size);
    if (me == 1)
        raise(SIGKILL);
    while (kill(victim, 0) == 0)
        usleep(1000);
    weft_status_t status = WEFT_OK;
    for (int i = 0; i < 12 && !status; i++) {
        usleep(10000);
        status = weft_broadcast(team.ep, 0, &i, sizeof i, NULL);
    }
    MUST(status == WEFT_ERR_PEER_LOST);
}

/* A sender's call fails, and it reuses its buffer. The receiver comes later, and has not heard. */
void play_reuse(void)
{
    struct team team = warm_team();
    struct call call = {GATHER, .root = 1, .size = LARGE};
    meet("ready", size);
    mark("outside");
    sleep_until(me ? "reused" : "outside", me ? 1 : size);
    weft_status_t status = start(&call, &team);
    if (me == 0)
        OK(weft_ep_revoke(team.ep));
    MUST((status ? status : weft_op_wait(&call.op, WEFT_FOREVER)) == WEFT_ERR_REVOKED);
    memset(call.memory, 0, call.total);
    mark("reused");
    OK(weft_barrier(world, NULL));
    call_free(&call);
}

static long reads_allowed = -1; /* negative for any number */
static long reads_done;
static long reads_refused;

/* This takes the C library's place, so that the kernel can seem to refuse at any moment. */
__attribute__((visibility("default"))) ssize_t
process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count, // NOLINT
                 const struct iovec *remote, unsigned long remote_count, unsigned long flags)
{
    if (reads_done == reads_allowed) {
        reads_refused++;
        errno = EPERM;
        return -1;
    }
    reads_done++;
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

/* The reads that a call takes on a new team, which no refusal by the kernel has put off. */
static long reads_of(enum kind kind, size_t size)
{
    struct team team = warm_team();
    struct call call = {kind, .size = size};
    reads_done = 0;
    OK(start(&call, &team));
    finish(&call);
    OK(weft_ep_destroy(team.ep));
    return reads_done;
}

/* The blocks of a V call have random sizes, which may be on either side of the threshold. */
void play_staging(void)
{
    bool has_processors = sysconf(_SC_NPROCESSORS_ONLN) >= 2;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        bool is_exchange = kind == ALLGATHER || kind == ALLTOALL;
        MUST(reads_of(kind, LARGE / 10) == 0);
        if (kind != ALLGATHERV && kind != ALLTOALLV)
            MUST((reads_of(kind, 4 * LARGE) > 0) == (is_exchange && has_processors));
    }
}

/* The refusal comes before a block's first read, or between two. */
void play_refusal(void)
{
    for (int i = 0; i < 2 * KINDS; i++) {
        struct team team = warm_team();
        reads_allowed = reads_done + i % 2;
        for (int again = 0; again < 2; again++) {
            struct call call = {(enum kind)(i / 2), .size = again ? LARGE / 10 : (1 << 20) + SMALL,
                                .ordered = i % 2};
            OK(start(&call, &team));
            finish(&call);
        }
        OK(weft_ep_destroy(team.ep));
    }
    MUST(reads_done > 0 && reads_refused > 0);
}
