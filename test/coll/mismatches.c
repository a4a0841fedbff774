/* Members that make different calls. */
#include "test/coll/member.h"

#include <string.h>

#define MAX_TRIALS 256

/* Some mismatches take a second to find, so each trial has a team, and all run together. */
static struct trial {
    struct team team;
    struct call call;
    weft_status_t status;
    weft_op_t *next; /* a barrier after the call */
} trials[MAX_TRIALS];
static int trial_count;

/* The members that make the second of a trial's calls: never none, and never all. */
static bool dissents(void)
{
    return (1 + mix((uint64_t)trial_count, 1) % ((1U << size) - 2)) >> me & 1;
}

/* In some trials the mismatch meets the team's set-up, and in some it follows broadcasts. */
static struct trial *add_trial(struct call call)
{
    MUST(trial_count < MAX_TRIALS);
    struct trial *trial = &trials[trial_count++];
    trial->team = trial_count % 5 == 0 ? cold_team()
                  : trial_count % 2    ? warm_team()
                                       : trusting_team();
    trial->call = call;
    trial->call.seed = mix(call.size, (uint64_t)call.root * KINDS + call.kind);
    call_prepare(&trial->call, &trial->team);
    return trial;
}

static void add_pair(struct call first, struct call second)
{
    add_trial(dissents() ? second : first);
}

static bool may_succeed(enum kind kind)
{
    return kind != BARRIER && kind != ALLGATHER && kind != ALLGATHERV && kind != ALLTOALL &&
           kind != ALLREDUCE && kind != REDUCE_SCATTER;
}

static void must_be_mismatch(weft_status_t status)
{
    MUST(status == WEFT_ERR_ARGUMENT && strstr(weft_last_error(), "different collective calls"));
}

static void run_trials(void)
{
    meet("ready", size);
    for (struct trial *t = trials; t < trials + trial_count; t++) {
        t->status = call_issue(&t->call, &t->team, &t->call.op);
        weft_status_t status = weft_barrier(t->team.ep, &t->next);
        if (!t->next)
            must_be_mismatch(status);
    }
    for (bool waiting = true; waiting; weft_wait(w, waiting ? 10 : 0)) {
        waiting = false;
        for (struct trial *t = trials; t < trials + trial_count; t++) {
            weft_status_t status = t->next ? weft_op_wait(&t->next, 0) : WEFT_ERR_TIMEOUT;
            if (status != WEFT_ERR_TIMEOUT)
                must_be_mismatch(status);
            waiting |= t->next != NULL;
        }
    }
    for (struct trial *t = trials; t < trials + trial_count; t++) {
        weft_status_t status = t->status ? t->status : weft_op_wait(&t->call.op, 0);
        MUST(status == WEFT_ERR_ARGUMENT || (!status && may_succeed(t->call.kind)));
        if (!status)
            call_check(&t->call);
        call_free(&t->call);
    }
    OK(weft_barrier(world, NULL));
}

void play_other_calls(void)
{
    for (enum kind first = 0; first < KINDS; first++)
        for (enum kind second = 0; second < first; second++)
            add_pair((struct call){first, .size = SMALL}, (struct call){second, .size = SMALL});
    for (enum kind kind = 1; kind < KINDS; kind++)
        add_pair((struct call){kind, .size = LARGE}, (struct call){kind - 1, .size = LARGE});
    run_trials();
}

static void add_other_reductions(struct call call)
{
    bool differs = dissents();
    add_trial(call)->call.number = differs ? WEFT_NUMBER_INT8 : WEFT_NUMBER_UINT8;
    differs = dissents();
    call.ordered = differs;
    add_trial(call);
}

/* The reference knows only sums, so this is for the calls that must fail on every member. */
static void add_other_operation(struct call call)
{
    bool differs = dissents();
    add_trial(call)->call.reduce = differs ? WEFT_REDUCE_XOR : WEFT_REDUCE_SUM;
}

void play_other_arguments(void)
{
    static const size_t sizes[][2] = {{0, 1}, {SMALL, 40}, {SMALL, LARGE}, {LARGE, LARGE + 1}};
    for (enum kind kind = 1; kind < KINDS; kind++) {
        for (int i = 0; i < COUNT(sizes) && kind != ALLTOALLV; i++)
            add_pair((struct call){kind, .size = sizes[i][0] + (kind == ALLGATHERV ? 100 : 0)},
                     (struct call){kind, .size = sizes[i][1] * (kind == ALLGATHERV ? 3 : 1)});
        for (int root = 1; root < size && (kind <= SCATTER || kind == REDUCE); root++)
            add_pair((struct call){kind, .root = root - 1, .size = root % 2 ? SMALL : LARGE},
                     (struct call){kind, .root = root, .size = root % 2 ? SMALL : LARGE});
        if (kind >= ALLREDUCE)
            add_other_reductions((struct call){kind, .size = SMALL});
        if (kind >= ALLREDUCE && !may_succeed(kind))
            add_other_operation((struct call){kind, .size = SMALL});
    }
    run_trials();
}

/* One sender and its receiver differ by a byte, at each size where a block is divided. */
void play_other_blocks(void)
{
    static const size_t edges[] = {0, 32, 32 << 10, 512 << 10, 4 << 20};
    uint8_t *memory = calloc(1, edges[COUNT(edges) - 1] + 1);
    MUST(memory);
    for (int i = 0; i < 2 * COUNT(edges); i++) {
        struct team team = warm_team();
        OK(weft_barrier(world, NULL));
        size_t sent[MAX_RANKS] = {0, me == 0 ? edges[i / 2] + (size_t)(i % 2) : 0};
        size_t wanted[MAX_RANKS] = {me == 1 ? edges[i / 2] + (size_t)(1 - i % 2) : 0};
        weft_status_t status = weft_alltoallv(team.ep, me == 0 ? memory : NULL, sent, NULL,
                                              me == 1 ? memory : NULL, wanted, NULL, NULL);
        if (status || me == 1)
            must_be_mismatch(status);
        must_be_mismatch(weft_barrier(team.ep, NULL));
    }
    free(memory);
}

/*
 * Each half of four ranks has a root of its own, with a radix of 2. Ranks 0 and 2 hear from their
 * root alone, so they finish. Each root then waits for a rank that has gone on to the team's end.
 */
void play_two_roots(void)
{
    struct team team = warm_team();
    struct call call = {BROADCAST, (uint64_t)me | 1, .root = me | 1, .size = SMALL};
    if (me % 2)
        sleep_until("started", 2);
    weft_status_t status = start(&call, &team);
    mark("started");
    if (me % 2 == 0)
        sleep_until("started", 4);
    if (!status)
        status = weft_op_wait(&call.op, WEFT_FOREVER);
    if (status || me % 2)
        must_be_mismatch(status);
    else
        call_check(&call);
    call_free(&call);
    must_be_mismatch(weft_quiesce(team.ep, NULL));
}

/*
 * As above, but rank 2 also finishes the next call, and only it hears from a root that waits. The
 * team is so old that a note cannot hold the whole number of its call.
 */
void play_old_roots(void)
{
    struct team team = warm_team();
    for (int i = 0; i <= UINT16_MAX; i++)
        OK(weft_barrier(team.ep, NULL));
    struct call call = {BROADCAST, (uint64_t)me | 1, .root = me | 1, .size = SMALL};
    meet("aged", size);
    mark("ready");
    sleep_until(me % 2 ? "started" : "ready", me % 2 ? 2 : size);
    OK(start(&call, &team));
    mark("started");
    sleep_until("started", size);
    if (me % 2 == 0) {
        finish(&call);
        sleep_until("gathering", me / 2);
        call = (struct call){GATHER, .size = 1000};
        OK(start(&call, &team));
        if (me == 2)
            finish(&call);
        mark("gathering");
    }
    sleep_until("gathering", 2);
    if (me == 0 || me == 3)
        sleep_until("found", 1);
    while (me == 2 && !marks("found"))
        weft_wait(w, 1);
    if (me != 2) {
        must_be_mismatch(weft_op_wait(&call.op, WEFT_FOREVER));
        call_free(&call);
        mark("found");
    }
    must_be_mismatch(weft_quiesce(team.ep, NULL));
}

/* Only the last rank leaves a broadcast out, and nobody waits for it there. */
void play_skipped_broadcast(void)
{
    struct team team = trusting_team();
    OK(weft_barrier(world, NULL));
    if (me < size - 1)
        OK(weft_broadcast(team.ep, 0, &(int){0}, sizeof(int), NULL));
    weft_status_t status = weft_finalize(w);
    w = NULL;
    if (status || me == size - 1) {
        must_be_mismatch(status);
        MUST(strstr(weft_last_error(), "weft_broadcast") &&
             strstr(weft_last_error(), "weft_finalize"));
    }
}
