/*
 * waiter SCENE [WORD]: a rank in a scene about what sends and receives wait for. It prints the
 * result of finalize.
 */
#include "test/control/scene.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    DATA = 1,
    OTHER
};

static weft_t *w;
static int rank;
static int size;
static const char *word;
static time_t skipped_s;

static bool word_is(const char *text)
{
    return strcmp(word, text) == 0;
}

/* Stands in for the C library's, so that a scene can skip time. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
WEFT_API int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += skipped_s;
    return result;
}

static void count(weft_rml_msg_t *msg, void *calls)
{
    (void)msg;
    ++*(int *)calls;
}

/* About 10 MB, in two messages or in many. */
static int batch_count(void)
{
    return word_is("large") ? 2 : 40000;
}

static void send_batch(int to)
{
    for (int i = 0; i < batch_count(); i++)
        send_number(w, to, DATA, i, word_is("large") ? 5000000 : 100);
}

static void receive_batch(int from)
{
    for (int i = 0; i < batch_count(); i++)
        MUST(receive_number(w, from, DATA) == i);
}

static void exchange(void)
{
    send_batch(!rank);
    receive_batch(!rank);
}

/* The addressee is outside Weft during the sends, which leaves them all to finalize. */
static void busy_addressee(void)
{
    if (rank == 0) {
        sleep_until("busy");
        send_batch(1);
        mark("sent");
    } else {
        mark("busy");
        sleep_until("sent");
        receive_batch(0);
    }
}

/* The message is the first between the two, and larger than a window. */
static void busy_sender(void)
{
    if (rank == 0) {
        send_number(w, 1, DATA, 7, 2000000);
        sleep_until("received");
    } else {
        MUST(receive_number(w, 0, DATA) == 7);
        mark("received");
    }
}

static void skip_a_second(weft_rml_msg_t *msg, void *waiting)
{
    (void)msg;
    if (!*(bool *)waiting || skipped_s == 35)
        return;
    if (++skipped_s == 35)
        mark("enough");
}

/* With limits of 1K, one message is held back, one is queued, and the third send waits. */
static void past_the_queue(void)
{
    OK(weft_rml_ping(w, weft_rml_name(w, !rank), WEFT_FOREVER));
    if (rank == 0) {
        static bool waiting;
        OK(weft_rml_recv(w, WEFT_NAME_ANY, OTHER, WEFT_RML_PERSISTENT, skip_a_second, &waiting));
        for (int i = 0; i < 3; i++) {
            waiting = i == 2;
            send_number(w, 1, DATA, i, 2000);
        }
        return;
    }
    while (access("enough", F_OK)) {
        send_number(w, 0, OTHER, 0, 0);
        weft_wait(w, 2);
    }
    for (int i = 0; i < 3; i++)
        MUST(receive_number(w, 0, DATA) == i);
}

static void send_to_self(int *calls)
{
    static const uint8_t bytes[700];
    weft_buffer_t *buffer;
    OK(weft_buffer_create(w, &buffer));
    OK(weft_dss_pack(buffer, bytes, sizeof bytes, WEFT_TYPE_BYTE));
    OK(weft_rml_send(w, weft_rml_name(w, rank), DATA, &buffer, count, calls));
}

/* With small limits, the queues fill with messages that a receive awaits, and with pings. */
static void full_queues(void)
{
    static int calls;
    OK(weft_rml_recv(w, WEFT_NAME_ANY, DATA, WEFT_RML_PERSISTENT, count, &calls));
    for (int i = 0; i < 100; i++)
        send_to_self(&calls);
    while (calls < 200)
        OK(weft_wait(w, WEFT_FOREVER));
    if (rank == 1) {
        mark("busy");
        sleep_until("pinged");
        return;
    }
    sleep_until("busy");
    for (int i = 0; i < 80; i++)
        MUST(weft_rml_ping(w, weft_rml_name(w, 1), i % 2) == WEFT_ERR_TIMEOUT);
    mark("pinged");
    OK(weft_rml_ping(w, weft_rml_name(w, 1), WEFT_FOREVER));
}

#define BURST 100
#define BURST_SIZE 60000

static weft_rml_stats_t stats_now(void)
{
    weft_rml_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_rml_stats(w, &stats));
    return stats;
}

static void keep_status(weft_rml_msg_t *msg, void *status)
{
    MUST(!msg->status || strstr(weft_last_error(), "rml_awaited_size"));
    *(int *)status = msg->status;
}

/* Waits for rank 0's message with the tag OTHER, in the way that `word` names. */
static weft_status_t await_other(void)
{
    static int status;
    weft_name_t from = strstr(word, "any") ? WEFT_NAME_ANY : weft_rml_name(w, 0);
    if (strstr(word, "wait"))
        return weft_rml_recv_wait(w, from, OTHER, WEFT_FOREVER, NULL, NULL);
    if (strstr(word, "poll")) {
        while ((status = weft_rml_recv_wait(w, from, OTHER, 1, NULL, NULL)) == WEFT_ERR_TIMEOUT)
            continue;
        return status;
    }
    bool persistent = strstr(word, "persistent");
    OK(weft_rml_recv(w, from, OTHER, persistent ? WEFT_RML_PERSISTENT : 0, keep_status, &status));
    for (status = 1; status == 1;)
        OK(weft_wait(w, WEFT_FOREVER));
    if (persistent)
        OK(weft_rml_cancel(w, from, OTHER));
    return status;
}

static void send_burst(void)
{
    for (int i = 0; i < BURST; i++)
        send_number(w, 1, DATA, i, BURST_SIZE);
    send_number(w, 1, OTHER, 0, 0);
}

static void receive_burst(void)
{
    for (int i = 0; i < BURST; i++)
        MUST(receive_number(w, 0, DATA) == i);
}

/* Rank 1 first waits for the last message of a burst. A second round shows that room comes back. */
static void last_first(void)
{
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            send_burst();
            receive_number(w, 1, DATA);
        } else {
            OK(await_other());
            receive_burst();
            send_number(w, 0, DATA, 0, 0);
        }
    }
}

/* The same, but the limits allow only 2M of the burst to be kept. */
static void starved(void)
{
    if (rank == 0) {
        send_burst();
        receive_number(w, 1, DATA);
        return;
    }
    MUST(await_other() == WEFT_ERR_LIMIT);
    MUST(!strstr(word, "wait") || strstr(weft_last_error(), "rml_awaited_size"));
    MUST(stats_now().unexpected_bytes < 3 << 20);
    receive_burst();
    receive_number(w, 0, OTHER);
    send_number(w, 0, DATA, 0, 0);
}

/* Rank 1 waits only for another process, so the burst stays held back. */
static void unawaited(void)
{
    if (rank == 0) {
        send_burst();
        receive_number(w, 1, DATA);
        return;
    }
    while (stats_now().unexpected_bytes <= 1 << 20)
        weft_wait(w, 1);
    MUST(weft_rml_recv_wait(w, weft_rml_name(w, 1), OTHER, 200, NULL, NULL) == WEFT_ERR_TIMEOUT);
    MUST(stats_now().unexpected_bytes < 2 << 20);
    receive_burst();
    send_number(w, 0, DATA, 0, 0);
}

static void mark_rank(const char *stage, int which)
{
    char name[32];
    snprintf(name, sizeof name, "%s.%d", stage, which);
    mark(name);
}

static void sleep_until_rank(const char *stage, int which)
{
    char name[32];
    snprintf(name, sizeof name, "%s.%d", stage, which);
    sleep_until(name);
}

/* A death would fail weft_init elsewhere. This waits for that to end, and sends nothing. */
static void meet_in_silence(void)
{
    mark_rank("up", rank);
    for (int i = 0; i < size; i++)
        sleep_until_rank("up", i);
}

/* All but ranks 0 and 2 die unheard of. Then rank 0 sends rank 2 one message, and dies too. */
static void last_sender(void)
{
    meet_in_silence();
    if (rank == 2) {
        weft_name_t from = word_is("job")    ? weft_rml_name(w, WEFT_ALL_RANKS)
                           : word_is("vpid") ? (weft_name_t){WEFT_NAME_WILDCARD, 0}
                                             : WEFT_NAME_ANY;
        MUST(weft_rml_recv_wait(w, from, DATA, 100, NULL, NULL) == WEFT_ERR_TIMEOUT);
        mark("waited");
        MUST(receive_from(w, from, DATA) == 1);
        mark("received");
        MUST(weft_rml_recv_wait(w, from, DATA, WEFT_FOREVER, NULL, NULL) == WEFT_ERR_PEER_LOST);
        MUST(strstr(weft_last_error(), "every other process"));
        send_number(w, rank, DATA, 2, 1000000);
        MUST(word_is("vpid") || receive_from(w, from, DATA) == 2);
        return;
    }
    if (rank == 0) {
        sleep_until("waited");
        send_number(w, 2, DATA, 1, 0);
        serve_until(w, "received");
    }
    raise(SIGKILL);
}

static void ignore_fault(const weft_fault_t *fault, void *user)
{
    (void)fault, (void)user;
}

static weft_status_t send_until_failure(weft_name_t to)
{
    for (;;) {
        weft_buffer_t *buffer = numbered(w, 0, 100000);
        weft_status_t status = weft_rml_send(w, to, DATA, &buffer, NULL, NULL);
        MUST(!status == !buffer);
        weft_buffer_destroy(buffer);
        if (status)
            return status;
    }
}

/* Rank 0 waits in one call for rank 1, which it has never spoken to, and which then dies. */
static void silent_death(void)
{
    meet_in_silence();
    if (rank == 1) {
        usleep(50000);
        raise(SIGKILL);
    }
    weft_name_t victim = weft_rml_name(w, 1);
    weft_status_t status;
    if (word_is("ping"))
        status = weft_rml_ping(w, victim, WEFT_FOREVER);
    else if (word_is("collect"))
        status = weft_fault_collect(w, victim, WEFT_FOREVER, ignore_fault, NULL);
    else if (word_is("send"))
        status = send_until_failure(victim);
    else
        status = weft_rml_recv_wait(w, WEFT_NAME_ANY, DATA, WEFT_FOREVER, NULL, NULL);
    MUST(status == WEFT_ERR_PEER_LOST);
}

static void ignore_exception(weft_t *context, weft_name_t name, weft_rml_exception_t exception,
                             const char *reason, void *user)
{
    (void)context, (void)name, (void)exception, (void)reason, (void)user;
}

static void ignore_loss(weft_t *context, int lost, const char *reason, void *user)
{
    (void)context, (void)lost, (void)reason, (void)user;
}

/* Rank 1 dies with a message on its way to it. `word` says how rank 0 hears of that, if it does. */
static void undelivered(void)
{
    meet_in_silence();
    if (rank == 1) {
        if (word_is("received"))
            receive_number(w, 0, DATA);
        sleep_until("sent");
        raise(SIGKILL);
    }
    static int calls;
    weft_name_t victim = weft_rml_name(w, 1);
    weft_buffer_t *buffer = numbered(w, 0, 0);
    if (word_is("loss"))
        OK(weft_on_peer_lost(w, ignore_loss, NULL));
    if (word_is("exception"))
        OK(weft_rml_exception_add(w, ignore_exception, NULL));
    OK(weft_rml_send(w, word_is("broadcast") ? weft_rml_name(w, WEFT_ALL_RANKS) : victim, DATA,
                     &buffer, word_is("callback") ? count : NULL, &calls));
    mark("sent");
    while (word_is("wait") && weft_wait(w, WEFT_FOREVER) == WEFT_OK)
        continue;
    if (word_is("receive"))
        MUST(weft_rml_recv_wait(w, victim, DATA, WEFT_FOREVER, NULL, NULL) == WEFT_ERR_PEER_LOST);
}

/* Each of these ends at once, with no help from another process. */
static void finish_locally(void)
{
    weft_name_t nobody = {weft_rml_name(w, 0).jobid ^ 2, 0};
    weft_buffer_t *buffer = numbered(w, 0, 0);
    weft_name_t head;
    if (word_is("send"))
        OK(weft_rml_send(w, weft_rml_name(w, 0), OTHER, &buffer, NULL, NULL));
    else if (word_is("ping"))
        MUST(weft_rml_ping(w, nobody, WEFT_FOREVER) == WEFT_ERR_UNREACHABLE);
    else if (word_is("receive"))
        MUST(weft_rml_recv_wait(w, nobody, DATA, 1, NULL, NULL) == WEFT_ERR_UNREACHABLE);
    else if (word_is("connect"))
        MUST(weft_rml_connect(w, "none", WEFT_FOREVER, &head) == WEFT_ERR_SYSTEM);
    else
        MUST(weft_fault_collect(w, nobody, 1, ignore_fault, NULL) == WEFT_ERR_UNREACHABLE);
    weft_buffer_destroy(buffer);
}

static void spin(void)
{
    static int taken;
    if (rank == 1) {
        sleep_until("spinning");
        OK(weft_rml_ping(w, weft_rml_name(w, 0), WEFT_FOREVER));
        mark("answered");
        return;
    }
    OK(weft_rml_recv(w, WEFT_NAME_ANY, OTHER, WEFT_RML_PERSISTENT, count, &taken));
    mark("spinning");
    while (access("answered", F_OK))
        finish_locally();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"exchange", exchange},       {"busy-addressee", busy_addressee},
        {"busy-sender", busy_sender}, {"past-the-queue", past_the_queue},
        {"last-sender", last_sender}, {"silent-death", silent_death},
        {"undelivered", undelivered}, {"spin", spin},
        {"full-queues", full_queues}, {"last-first", last_first},
        {"starved", starved},         {"unawaited", unawaited},
    };
    MUST(argc > 1);
    word = argc > 2 ? argv[2] : "";
    OK(weft_init(&w, NULL));
    rank = weft_rank(w);
    size = weft_size(w);
    int i = 0;
    while (strcmp(scenes[i].name, argv[1]) != 0)
        MUST(++i < COUNT(scenes));
    scenes[i].play();
    weft_status_t status = weft_finalize(w);
    printf("%s%s%s\n", weft_status_name(status), status ? ": " : "",
           status ? weft_last_error() : "");
    return 0;
}
