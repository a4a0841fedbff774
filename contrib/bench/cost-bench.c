/* cost-bench TEST, under a launcher: what a job costs in CPU and memory. It prints one result. */
#include "contrib/bench/check.h"

#include <weft/component/loop.h> /* weft_now_ns */

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define HANDLER 1
#define NS_PER_MS 1000000
#define BLOCKED_MS 2000
#define NAP_US 950         /* the kernel adds 50 */
#define FLOOD_START_MS 250 /* by when the window and the wire are full */
#define FLOOD_MS 1000
#define FLOOD_SIZE 4096
#define TEAMS 200
#define ALL_TO_ALL_ROUNDS 16 /* enough to go round every ring */

static weft_t *w;
static weft_ep_t *ep;
static uint64_t received;
static double kib_before_init;
static char payload[WEFT_MAX_MEDIUM];

/* A line such as "VmData: 12 kB". */
static double kib_in(const char *path, const char *field)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, field, strlen(field)) == 0) {
            fclose(file);
            return strtod(line + strlen(field), NULL);
        }
    }
    errx(EXIT_FAILURE, "%s has no %s", path, field);
}

/* PSS, without the share of library files, which moves with other programs. */
static double pss_kib(void)
{
    const char *path = "/proc/self/smaps_rollup";
    return kib_in(path, "Pss_Anon:") + kib_in(path, "Pss_Shmem:");
}

static double cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / NS_PER_MS;
}

static void sleep_ms(int ms)
{
    usleep((useconds_t)ms * 1000);
}

static void on_message(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    received++;
}

static void drain(uint64_t sent)
{
    check(weft_flush(ep));
    check(weft_barrier(ep, NULL));
    uint64_t missing = sent - received;
    check(weft_allreduce(ep, &missing, &missing, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_SUM, NULL));
    if (missing)
        errx(EXIT_FAILURE, "not every message arrived");
}

/* The percentage of a core that a rank uses while it waits for rank 0. */
static double blocked(void)
{
    double start = cpu_ms();
    if (weft_rank(w) == 0)
        sleep_ms(BLOCKED_MS);
    check(weft_barrier(ep, NULL));
    return 100 * (cpu_ms() - start) / BLOCKED_MS;
}

/* The same while it waits for a put of rank 0's. */
static double wait_word(void)
{
    void *word;
    check(weft_segment_alloc(ep, sizeof(uint64_t), &word));
    double start = cpu_ms();
    if (weft_rank(w) == 0) {
        sleep_ms(BLOCKED_MS);
        for (int rank = 1; rank < weft_size(w); rank++)
            check(weft_put(ep, rank, 0, &(uint64_t){1}, sizeof(uint64_t), 0, NULL));
    } else {
        check(weft_wait_word(w, word, 0, WEFT_FOREVER));
    }
    return 100 * (cpu_ms() - start) / BLOCKED_MS;
}

/* The same for a loop that only naps, as long as a wait for a put may. It is that wait's floor. */
static double naps(void)
{
    if (weft_rank(w) == 0)
        return 0;
    double start = cpu_ms();
    for (uint64_t end = weft_now_ns() + (uint64_t)BLOCKED_MS * NS_PER_MS; weft_now_ns() < end;)
        usleep(NAP_US);
    return 100 * (cpu_ms() - start) / BLOCKED_MS;
}

/* Rank 0 sends all that Weft will take. The others stay out of Weft. */
static uint64_t press(int ms)
{
    uint64_t sent = 0;
    if (weft_rank(w) != 0) {
        sleep_ms(ms + FLOOD_START_MS); /* so that they outlast rank 0 */
        return sent;
    }
    for (uint64_t end = weft_now_ns() + (uint64_t)ms * NS_PER_MS; weft_now_ns() < end;) {
        weft_status_t status =
            weft_am_request(ep, 1, HANDLER, NULL, 0, payload, FLOOD_SIZE, WEFT_TRY);
        sent += status == WEFT_OK;
        check(status == WEFT_ERR_AGAIN ? weft_progress(w) : status);
    }
    return sent;
}

/* The KiB by which a side grows while a flood goes on. */
static double flood(void)
{
    uint64_t sent = press(FLOOD_START_MS);
    double start = pss_kib();
    sent += press(FLOOD_MS);
    double growth = pss_kib() - start;
    drain(sent);
    return growth;
}

/* Sends Mediums to every other rank, and waits until all ranks' have arrived. */
static void send_to_all(int rounds, size_t size)
{
    int ranks = weft_size(w);
    uint64_t sent = 0;
    for (int round = 0; round < rounds; round++)
        for (int away = 1; away < ranks; away++, sent++)
            check(weft_am_request(ep, (weft_rank(w) + away) % ranks, HANDLER, NULL, 0, payload,
                                  size, 0));
    drain(sent);
}

/* The MiB that a rank has gained since before weft_init, once all the traffic has drained. */
static double all_to_all(void)
{
    send_to_all(ALL_TO_ALL_ROUNDS, sizeof payload);
    return (pss_kib() - kib_before_init) / 1024;
}

/* The KiB that the kernel holds for itself, for the whole host. Compare it with an idle host's. */
static double kernel(void)
{
    const char *path = "/proc/meminfo";
    return kib_in(path, "Slab:") + kib_in(path, "PageTables:") + kib_in(path, "KernelStack:");
}

static double kernel_after_all_to_all(void)
{
    send_to_all(1, sizeof(uint64_t));
    return kernel();
}

/* The private bytes that a silent rank holds, touched or not. Compare jobs of two sizes. */
static double silent(void)
{
    return 1024 * kib_in("/proc/self/status", "VmData:") - (double)mallinfo2().fordblks;
}

/* The KiB that a rank gains with each team of two, once the team has run a collective. */
static double teams(void)
{
    int first = weft_rank(w) & ~1;
    double start = 0;
    for (int made = -1; made < TEAMS; made++) {
        weft_ep_t *team;
        if (made == 0) /* the team before these has made the connection */
            start = pss_kib();
        check(weft_ep_subset(ep, (int[]){first, first + 1}, 2, 0, &team));
        check(weft_barrier(team, NULL));
    }
    return (pss_kib() - start) / TEAMS;
}

/* For timing a whole job from outside. */
static double empty(void)
{
    return 0;
}

static const struct test {
    const char *name;
    double (*run)(void);
} tests[] = {
    {"blocked", blocked},
    {"wait-word", wait_word},
    {"naps", naps},
    {"flood", flood},
    {"all-to-all", all_to_all},
    {"silent", silent},
    {"teams", teams},
    {"empty", empty},
    {"kernel", kernel},
    {"kernel-all-to-all", kernel_after_all_to_all},
    {0},
};

int main(int argc, char **argv)
{
    const struct test *test = tests;
    while (argc == 2 && test->name && strcmp(test->name, argv[1]) != 0)
        test++;
    if (argc != 2 || !test->name)
        errx(2, "name one test: blocked, wait-word, naps, flood, all-to-all, silent, teams, empty, "
                "kernel or kernel-all-to-all");
    memset(payload, 1, sizeof payload);
    kib_before_init = test->run == all_to_all ? pss_kib() : 0;
    check(weft_init(&w, NULL));
    const char *conduit;
    check(weft_peer_conduit(w, 1, &conduit));
    check(weft_ep_create(w, &ep));
    check(weft_am_register(ep, HANDLER, on_message, NULL));
    check(weft_ep_enable(ep));
    /* A barrier speaks to more peers in a larger job, which would count against the silent ones. */
    if (test->run != silent)
        check(weft_barrier(ep, NULL));

    double value = test->run();
    check(weft_allreduce(ep, &value, &value, 1, WEFT_NUMBER_DOUBLE, WEFT_REDUCE_MAX, NULL));
    if (weft_rank(w) == 0)
        printf("{\"test\": \"%s\", \"conduit\": \"%s\", \"value\": %.10g}\n", test->name, conduit,
               value);
    check(weft_finalize(w));
}
