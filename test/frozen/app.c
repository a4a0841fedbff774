/*
 * A program as one was written for the first release. Frozen: see README.md.
 *
 * Each rank works with the next one round a ring. Then the last rank leaves without finalize, so
 * run at least three, under weft-run --keep-going.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <weft/weft.h>

#define MUST(call) expect((call) == WEFT_OK, #call)
#define EXPECT(condition) expect(condition, #condition)

enum {
    ASK = 1,
    ANSWER,
    STORED,
    GOODBYE,
    UNREGISTERED
};
enum {
    TAG_SAMPLE = 1
};
enum {
    TYPE_SAMPLE = WEFT_TYPE_USER
};

struct segment {
    uint64_t counter;
    uint64_t put;
    char text[16];
};

struct sample {
    int32_t rank;
    char *label;
    double position[2];
};

struct app {
    weft_t *w;
    weft_ep_t *ep;
    struct segment *segment;
    int rank, size, next, previous;
    int answers, stored, refusals, samples, faults, goodbyes, losses, exceptions, unwanted;
};

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s (last error: %s)\n", what, weft_last_error());
    exit(1);
}

static void wait_for(struct app *app, const int *count, int wanted)
{
    while (*count < wanted)
        MUST(weft_wait(app->w, WEFT_FOREVER));
}

static void on_ask(weft_msg_t *msg, void *user)
{
    const struct app *app = user;
    EXPECT(msg->ep == app->ep && msg->source == app->previous && msg->handler == ASK);
    EXPECT(msg->is_request && msg->kind == WEFT_KIND_MEDIUM && msg->nargs == 2);
    uint32_t sum = msg->args[0] + msg->args[1];
    MUST(weft_am_reply(msg, ANSWER, &sum, 1, msg->data, msg->size, 0));
}

static void on_answer(weft_msg_t *msg, void *user)
{
    struct app *app = user;
    EXPECT(!msg->is_request && msg->args[0] == 40U + (unsigned)app->rank);
    EXPECT(msg->size == sizeof "warp" && strcmp(msg->data, "warp") == 0);
    app->answers++;
}

static void on_stored(weft_msg_t *msg, void *user)
{
    struct app *app = user;
    EXPECT(msg->kind == WEFT_KIND_LONG && msg->offset == offsetof(struct segment, text));
    EXPECT(msg->data == app->segment->text && strcmp(app->segment->text, "woof") == 0);
    app->stored++;
}

static void on_refusal(weft_msg_t *msg, void *user)
{
    struct app *app = user;
    EXPECT(msg->refusal == WEFT_REFUSAL_HANDLER && msg->handler == UNREGISTERED);
    app->refusals++;
}

static void on_goodbye(weft_msg_t *msg, void *user)
{
    struct app *app = user;
    EXPECT(msg->kind == WEFT_KIND_SHORT);
    app->goodbyes++;
}

static void exchange_messages(struct app *app)
{
    const uint32_t args[] = {40, (uint32_t)app->rank};
    MUST(weft_am_request(app->ep, app->next, ASK, args, 2, "warp", sizeof "warp", WEFT_MORE));
    MUST(weft_am_request(app->ep, app->next, UNREGISTERED, NULL, 0, NULL, 0, 0));
    MUST(weft_am_request_long(app->ep, app->next, STORED, NULL, 0, "woof", sizeof "woof",
                              offsetof(struct segment, text), 0, NULL));
    MUST(weft_flush(app->ep));
    EXPECT(app->answers == 1 && app->refusals == 1);
    wait_for(app, &app->stored, 1);

    weft_stats_t stats = {.struct_size = sizeof stats};
    MUST(weft_ep_stats(app->ep, app->next, &stats));
    EXPECT(stats.requests_sent[WEFT_KIND_MEDIUM].bytes == sizeof "warp");
    EXPECT(stats.refusals_received == 1);
}

static void use_memory(struct app *app)
{
    const size_t place = offsetof(struct segment, put);
    uint64_t mine = 100U + (unsigned)app->rank;
    uint64_t back = 0;
    weft_op_t *op;
    MUST(weft_put(app->ep, app->next, place, &mine, sizeof mine, 0, &op));
    MUST(weft_op_wait(&op, WEFT_FOREVER));
    MUST(weft_get(app->ep, app->next, place, &back, sizeof back, 0, NULL));
    EXPECT(back == mine);
    MUST(weft_atomic(app->ep, 0, offsetof(struct segment, counter), WEFT_ATOMIC_FETCH_ADD, 1, 0,
                     NULL, WEFT_IMPLICIT, NULL));
    MUST(weft_flush(app->ep));
    MUST(weft_barrier(app->ep, NULL));
    EXPECT(app->segment->put == 100U + (unsigned)app->previous);

    uint64_t count = app->segment->counter;
    MUST(weft_broadcast(app->ep, 0, &count, sizeof count, NULL));
    EXPECT(count == (uint64_t)app->size);
    int32_t highest = app->rank;
    MUST(weft_allreduce(app->ep, &highest, &highest, 1, WEFT_NUMBER_INT32, WEFT_REDUCE_MAX, NULL));
    EXPECT(highest == app->size - 1);
}

static void on_sample(weft_rml_msg_t *msg, void *user)
{
    struct app *app = user;
    struct sample sample;
    double weight;
    MUST(msg->status);
    EXPECT(msg->tag == TAG_SAMPLE && msg->peer.vpid == (uint32_t)app->previous);
    MUST(weft_dss_unpack(msg->buffer, &sample, NULL, TYPE_SAMPLE));
    MUST(WEFT_UNPACK(msg->buffer, &weight));
    EXPECT(sample.rank == app->previous && strcmp(sample.label, "twill") == 0);
    EXPECT(sample.position[1] == 2.5 && weight == 0.25);
    EXPECT(WEFT_UNPACK(msg->buffer, &weight) == WEFT_ERR_END);
    MUST(weft_dss_release(weft_dss(app->w), &sample, 1, TYPE_SAMPLE));
    app->samples++;
}

static void exchange_buffers(struct app *app)
{
    static const weft_field_t fields[] = {
        WEFT_FIELD(struct sample, rank, WEFT_TYPE_INT32),
        WEFT_FIELD(struct sample, label, WEFT_TYPE_STRING),
        WEFT_FIELD_ARRAY(struct sample, position, WEFT_TYPE_DOUBLE),
        {0},
    };
    MUST(WEFT_REGISTER_STRUCT(weft_dss(app->w), TYPE_SAMPLE, "sample", sizeof(struct sample),
                              fields));

    char label[] = "twill";
    const struct sample sample = {.rank = app->rank, .label = label, .position = {1.5, 2.5}};
    weft_buffer_t *buffer;
    MUST(weft_buffer_create(app->w, &buffer));
    MUST(weft_dss_pack(buffer, &sample, 1, TYPE_SAMPLE));
    MUST(WEFT_PACK(buffer, 0.25));
    MUST(weft_rml_recv(app->w, WEFT_NAME_ANY, TAG_SAMPLE, 0, on_sample, app));
    MUST(weft_rml_send(app->w, weft_rml_name(app->w, app->next), TAG_SAMPLE, &buffer, NULL, NULL));
    EXPECT(buffer == NULL);
    wait_for(app, &app->samples, 1);
}

static void on_fault(const weft_fault_t *fault, void *user)
{
    struct app *app = user;
    if (fault->code == 7 && fault->rank == app->rank && strstr(fault->text, "dropped a stitch"))
        app->faults++;
}

static void give_notice(struct app *app)
{
    MUST(weft_notify(app->w, WEFT_SEVERITY_ERROR, 7, "rank %d dropped a stitch", app->rank));
    MUST(weft_fault_collect(app->w, weft_rml_name(app->w, app->rank), WEFT_FOREVER, on_fault, app));
    EXPECT(app->faults == 1);
}

static void on_peer_lost(weft_t *w, int rank, const char *reason, void *user)
{
    struct app *app = user;
    EXPECT(w == app->w && rank == app->size - 1 && reason[0] != '\0');
    app->losses++;
}

static void on_exception(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                         const char *reason, void *user)
{
    int *count = user;
    EXPECT(exception == WEFT_RML_LOST && reason[0] != '\0');
    EXPECT(weft_name_matches(weft_rml_name(w, weft_size(w) - 1), name));
    ++*count;
}

/* The last rank leaves once every other is past its last collective, and has told it so. */
static void lose_a_peer(struct app *app)
{
    const int last = app->size - 1;
    MUST(weft_rml_exception_add(app->w, on_exception, &app->unwanted));
    MUST(weft_rml_exception_add(app->w, on_exception, &app->exceptions));
    MUST(weft_rml_exception_remove(app->w, on_exception, &app->unwanted));
    if (app->rank == last) {
        wait_for(app, &app->goodbyes, last);
        _exit(3);
    }
    MUST(weft_am_request(app->ep, last, GOODBYE, NULL, 0, NULL, 0, 0));
    wait_for(app, &app->losses, 1);
    EXPECT(weft_am_request(app->ep, last, GOODBYE, NULL, 0, NULL, 0, 0) == WEFT_ERR_PEER_LOST);
    EXPECT(weft_barrier(app->ep, NULL) == WEFT_ERR_PEER_LOST);
    if (app->next == last || app->previous == last)
        wait_for(app, &app->exceptions, 1);
    EXPECT(app->unwanted == 0);
}

int main(void)
{
    struct app app = {0};
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = (const char *const[]){"notifier_threshold=error", NULL};
    MUST(weft_init(&app.w, &options));
    app.rank = weft_rank(app.w);
    app.size = weft_size(app.w);
    app.next = (app.rank + 1) % app.size;
    app.previous = (app.rank + app.size - 1) % app.size;
    MUST(weft_on_peer_lost(app.w, on_peer_lost, &app));

    void *base;
    MUST(weft_ep_create(app.w, &app.ep));
    MUST(weft_segment_alloc(app.ep, sizeof(struct segment), &base));
    app.segment = base;
    MUST(weft_am_register(app.ep, 0, on_refusal, &app));
    MUST(weft_am_register(app.ep, ASK, on_ask, &app));
    MUST(weft_am_register(app.ep, ANSWER, on_answer, &app));
    MUST(weft_am_register(app.ep, STORED, on_stored, &app));
    MUST(weft_am_register(app.ep, GOODBYE, on_goodbye, &app));
    MUST(weft_ep_enable(app.ep));

    const char *conduit;
    MUST(weft_peer_conduit(app.w, app.next, &conduit));
    printf("rank %d of %d uses %s\n", app.rank, app.size, conduit);

    exchange_messages(&app);
    use_memory(&app);
    exchange_buffers(&app);
    give_notice(&app);
    MUST(weft_barrier(app.ep, NULL));
    lose_a_peer(&app);

    MUST(weft_finalize(app.w));
    printf("rank %d is done\n", app.rank);
    return 0;
}
