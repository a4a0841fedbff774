/*
 * stuck SCENE RANK: a job that RANK holds up. To compute, a rank stays outside Weft until there is
 * a file "go". With THREAD set, each rank has a progress thread.
 */
#include "test/support/rank.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define STEPS 5
#define PING 7
#define READY 9
#define TAG 77

static weft_t *w;
static weft_ep_t *ep;
static int rank;
static int size;
static int culprit;
static int pings;
static int readies;

static void compute(void)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
}

static void serve(void)
{
    for (;;)
        weft_wait(w, WEFT_FOREVER);
}

static void steps(int number)
{
    for (int step = 0; step < number; step++)
        OK(weft_barrier(ep, NULL));
}

static void count(weft_msg_t *msg, void *user)
{
    (void)msg;
    ++*(int *)user;
}

static void ping(weft_ep_t *on, int to)
{
    OK(weft_am_request(on, to, PING, NULL, 0, NULL, 0, 0));
}

static void late(void)
{
    if (rank == culprit)
        compute();
    steps(1);
}

static void upper_late(void)
{
    if (rank >= culprit)
        compute();
    steps(1);
}

/* Two pairs come, of which no member is a power of two away from the other pair. */
static void apart(void)
{
    if (rank % culprit > 1 || rank > culprit + 1)
        compute();
    steps(1);
}

static void skip(void)
{
    if (rank == culprit)
        serve();
    steps(1);
}

static void late_to_finalize(void)
{
    if (rank == culprit)
        compute();
}

static void late_root(void)
{
    int value = 0;
    if (rank == culprit)
        compute();
    OK(weft_broadcast(ep, culprit, &value, sizeof value, NULL));
}

static void late_to_agree(void)
{
    uint32_t bits = 1;
    weft_ep_t *revoked;
    OK(weft_ep_create(w, &revoked));
    steps(1);
    OK(weft_ep_revoke(revoked));
    if (rank == culprit)
        compute();
    OK(weft_ep_agree(revoked, &bits));
}

static void inner(void (*body)(void))
{
    const char *outer = weft_call_enter("layer_inner");
    if (body)
        body();
    weft_call_leave(outer);
}

static void named(void)
{
    inner(NULL);
    const char *outer = weft_call_enter("layer_outer");
    inner(NULL);
    inner(late);
    weft_call_leave(outer);
}

/* Only the culprit's own half waits for it in the team. The other half waits for that half. */
static void team(void)
{
    weft_ep_t *half;
    OK(weft_ep_split(ep, rank % 2, 0, &half));
    if (rank == culprit)
        compute();
    OK(weft_barrier(half, NULL));
    steps(1);
}

/* In these scenes, the culprit may serve the first calls before it has left the last collective. */
static void credits(void)
{
    if (rank == culprit)
        compute();
    else
        for (;;)
            ping(ep, culprit);
}

static void flush(void)
{
    if (rank == culprit)
        compute();
    for (;;) {
        ping(ep, culprit);
        OK(weft_flush(ep));
    }
}

static void disabled(void)
{
    weft_ep_t *other;
    OK(weft_ep_create(w, &other));
    if (rank == culprit)
        serve();
    for (;;)
        ping(other, culprit);
}

static void get(void)
{
    void *base;
    uint64_t word;
    OK(weft_segment_alloc(ep, sizeof word, &base));
    if (rank == culprit)
        compute();
    for (;;)
        OK(weft_get(ep, culprit, 0, &word, sizeof word, 0, NULL));
}

static void word(void)
{
    static uint64_t never;
    if (rank == culprit)
        compute();
    weft_wait_word(w, &never, 0, WEFT_FOREVER);
}

static void receive_from(int other)
{
    weft_buffer_t *buffer;
    weft_rml_recv_wait(w, weft_rml_name(w, other), TAG, WEFT_FOREVER, NULL, &buffer);
}

/* The ranks below the culprit wait for each other in a ring, and the rest for them. */
static void cycle(void)
{
    if (rank < culprit)
        receive_from((rank + 1) % culprit);
    steps(1);
}

static void *await_word(void *unused)
{
    static uint64_t never;
    weft_wait_word(w, &never, 0, WEFT_FOREVER);
    return unused;
}

static void threads(void)
{
    pthread_t thread;
    if (rank != culprit)
        MUST(pthread_create(&thread, NULL, await_word, NULL) == 0);
    late();
}

static void *flood(void *lane)
{
    for (;;)
        ping(lane, culprit);
    return NULL;
}

/* The lanes are on different workers. */
static void lanes(void)
{
    weft_ep_t *first;
    weft_ep_t *second;
    pthread_t thread;
    if (rank == culprit)
        compute();
    OK(weft_ep_lane(ep, 0, &first));
    OK(weft_ep_lane(ep, WEFT_PRIVATE, &second));
    MUST(pthread_create(&thread, NULL, flood, first) == 0);
    const char *outer = weft_call_enter("second_lane");
    flood(second);
    weft_call_leave(outer);
}

static int allgather(const void *mine, void *all, size_t bytes, void *user)
{
    return weft_allgather(user, mine, all, bytes, NULL);
}

static void contexts(void)
{
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.allgather = allgather;
    options.allgather_user = ep;
    options.rank = rank;
    options.size = size;
    weft_t *inner;
    OK(weft_init(&inner, &options));
    late();
    OK(weft_finalize(inner));
}

/* The culprit's delay starts once the others are ready, so that it is last on a busy machine too.
 */
static void slow(void)
{
    for (int step = 1; step <= 25; step++) {
        ping(ep, (rank + 1) % size);
        OK(weft_am_request(ep, culprit, READY, NULL, 0, NULL, 0, 0));
        while (rank == culprit && readies < step * size)
            OK(weft_wait(w, WEFT_FOREVER));
        if (rank == culprit)
            usleep(20000);
        steps(1);
    }
}

/* Collectives with handles overlap, and need not end in the order in which they began. */
static void handles(void)
{
    weft_ep_t *other;
    weft_op_t *ops[3];
    OK(weft_ep_create(w, &other));
    OK(weft_barrier(ep, &ops[0]));
    OK(weft_barrier(other, &ops[1]));
    OK(weft_barrier(ep, &ops[2]));
    for (size_t i = 0; i < COUNT(ops); i++)
        OK(weft_op_wait(&ops[i], WEFT_FOREVER));
}

static void many(void)
{
    steps(300);
}

static void on_fatal(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    raise(SIGKILL);
}

/* The culprit dies in a handler, once the others have left the last collective. */
static void die(void)
{
    ping(ep, culprit);
    if (rank == culprit) {
        while (pings < size)
            OK(weft_wait(w, WEFT_FOREVER));
        OK(weft_am_register(ep, PING + 1, on_fatal, NULL));
        OK(weft_am_request(ep, rank, PING + 1, NULL, 0, NULL, 0, 0));
        serve();
    }
    MUST(weft_barrier(ep, NULL) == WEFT_ERR_PEER_LOST);
    while (weft_wait(w, WEFT_FOREVER) != WEFT_ERR_PEER_LOST)
        continue;
    compute();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"late", late},         {"upper", upper_late},
        {"skip", skip},         {"finalize", late_to_finalize},
        {"root", late_root},    {"agree", late_to_agree},
        {"named", named},       {"team", team},
        {"credits", credits},   {"flush", flush},
        {"disabled", disabled}, {"get", get},
        {"word", word},         {"cycle", cycle},
        {"threads", threads},   {"contexts", contexts},
        {"lanes", lanes},       {"slow", slow},
        {"handles", handles},   {"many", many},
        {"die", die},           {"apart", apart},
    };
    MUST(argc == 3);
    culprit = (int)strtol(argv[2], NULL, 10);
    const char *given = getenv("PMI_RANK");
    if (strcmp(argv[1], "init") == 0 && given && strcmp(given, argv[2]) == 0)
        compute();
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.flags = getenv("THREAD") ? WEFT_PROGRESS_THREAD : 0;
    options.workers = strcmp(argv[1], "lanes") == 0 ? 2 : 1;
    OK(weft_init(&w, &options));
    rank = weft_rank(w);
    size = weft_size(w);
    OK(weft_ep_create(w, &ep));
    OK(weft_am_register(ep, PING, count, &pings));
    OK(weft_am_register(ep, READY, count, &readies));
    OK(weft_ep_enable(ep));
    steps(STEPS);
    for (size_t i = 0; i < COUNT(scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    OK(weft_finalize(w));
}
