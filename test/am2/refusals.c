/* Each refusal, of each kind of request and reply, and the order of the receiver's checks. */
#include "program.h"

#define SEGMENT 100
#define REPEATS 300 /* far more than the credits, which refusals must give back */

enum {
    COUNT = 1,
    COUNT_DATA,
    ASK,
    UNSET = 200
};

static ep_t endpoint;
static char memory[3 * SEGMENT];
static const char payload[SEGMENT + 1] = "payload";
static int handled, returned;

/* The message under test, and what must become of it. */
static struct trial {
    op_t opcode;
    int handler;
    uintptr_t offset;
    size_t size;
    int status;
} trial;

static void on_count(void *token)
{
    (void)token;
    handled++;
}

static void on_count_data(void *token, void *data, size_t size)
{
    (void)data, (void)size;
    on_count(token);
}

static void on_returned(int status, op_t opcode, void *token)
{
    CHECK(status == trial.status && opcode == trial.opcode);
    handler_t handler;
    amx_category_t category;
    int is_request, index;
    ep_t destination;
    OK(AMX_GetTokenInfo(token, &handler, &category, &is_request));
    OK(AMX_GetSourceId(token, &index));
    OK(AM_GetDestEndpoint(token, &destination));
    CHECK(handler == trial.handler && is_request == (opcode < AM_REPLY_M));
    CHECK((int)category == (opcode - 1) % 3 && destination == endpoint);
    CHECK(index == (is_request ? next : previous));
    GIVES(AM_Reply0(token, COUNT), AM_ERR_RESOURCE);
    returned++;
}

/* A reply is refused for its tag only if the request was not, so the tag is spoilt meanwhile. */
static void on_ask(void *token)
{
    OK(AMX_SetTranslationTag(endpoint, previous, trial.status == EBADTAG ? TAG + 1 : TAG));
    if (trial.opcode == AM_REPLY_M)
        OK(AM_Reply0(token, trial.handler));
    else if (trial.opcode == AM_REPLY_IM)
        OK(AM_ReplyI0(token, trial.handler, payload, trial.size));
    else
        OK(AM_ReplyXfer0(token, trial.offset, trial.handler, payload, trial.size));
    OK(AMX_SetTranslationTag(endpoint, previous, TAG));
}

static void send_trial(void)
{
    if (trial.opcode == AM_REQUEST_M)
        OK(AM_Request0(endpoint, next, trial.handler));
    else if (trial.opcode == AM_REQUEST_IM)
        OK(AM_RequestI0(endpoint, next, trial.handler, payload, trial.size));
    else if (trial.opcode == AM_REQUEST_XFER_M)
        OK(AM_RequestXfer0(endpoint, next, trial.offset, trial.handler, payload, trial.size));
    else
        OK(AM_Request0(endpoint, next, ASK));
}

static void provoke(struct trial wanted, int times)
{
    trial = wanted;
    handled = returned = 0;
    OK(AMX_SPMDBarrier());
    for (int i = 0; i < times; i++)
        send_trial();
    POLL_UNTIL(eb, (wanted.status ? returned : handled) == times);
    OK(AMX_SPMDBarrier());
    CHECK(handled + returned == times);
    for (size_t i = 0; i < sizeof memory; i++)
        CHECK(!memory[i]);
}

static int handler_for(op_t opcode)
{
    return opcode == AM_REQUEST_M || opcode == AM_REPLY_M ? COUNT : COUNT_DATA;
}

static void provoke_requests(int handler, int status)
{
    for (op_t opcode = AM_REQUEST_M; opcode <= AM_REQUEST_XFER_M; opcode++)
        provoke((struct trial){opcode, handler ? handler : handler_for(opcode), 0, 8, status}, 1);
}

static void test_tags(void)
{
    OK(AMX_SetTranslationTag(endpoint, next, TAG ^ (tag_t)1 << 63));
    provoke_requests(0, EBADTAG);
    provoke_requests(UNSET, EBADTAG);
    OK(AM_SetTag(endpoint, AM_ALL));
    provoke((struct trial){AM_REQUEST_M, COUNT, 0, 0, 0}, 1);
    OK(AM_SetTag(endpoint, AM_NONE));
    OK(AMX_SetTranslationTag(endpoint, next, AM_NONE));
    provoke_requests(0, EBADTAG);
    OK(AM_SetTag(endpoint, TAG));
    OK(AMX_SetTranslationTag(endpoint, next, AM_ALL));
    provoke_requests(0, EBADTAG);
    OK(AMX_SetTranslationTag(endpoint, next, TAG));
    for (op_t opcode = AM_REPLY_M; opcode <= AM_REPLY_XFER_M; opcode++)
        provoke((struct trial){opcode, handler_for(opcode), 0, 8, EBADTAG}, 1);
}

static void test_places(op_t opcode)
{
    OK(AM_SetSeg(endpoint, NULL, 0));
    provoke((struct trial){opcode, UNSET, 0, 8, EBADHANDLER}, 1);
    provoke((struct trial){opcode, COUNT_DATA, 0, 8, EBADSEGOFF}, 1);
    provoke((struct trial){opcode, COUNT_DATA, 0, 0, 0}, 1);
    OK(AM_SetSeg(endpoint, NULL, SEGMENT));
    provoke((struct trial){opcode, COUNT_DATA, 0, 8, EBADSEGOFF}, 1);
    OK(AM_SetSeg(endpoint, memory + SEGMENT, SEGMENT));
    provoke((struct trial){opcode, COUNT_DATA, 0, SEGMENT + 1, EBADLENGTH}, 1);
    provoke((struct trial){opcode, COUNT_DATA, SEGMENT - 7, 8, EBADLENGTH}, 1);
    provoke((struct trial){opcode, COUNT_DATA, SEGMENT + 1, 0, EBADLENGTH}, 1);
    provoke((struct trial){opcode, COUNT_DATA, UINTPTR_MAX - 3, 8, EBADLENGTH}, 1);
    provoke((struct trial){opcode, COUNT_DATA, SEGMENT, 0, 0}, 1);
}

/* Sends to the next rank's endpoint of another allocation, which has mapped nobody. */
static void test_strangers(void)
{
    en_t names[MAX_RANKS];
    en_t unused[MAX_RANKS];
    ep_t stranger = allocate(eb, names);
    OK(AM_SetTag(stranger, AM_NONE));
    OK(AM_SetExpectedResources(stranger, 0, 0));
    endpoint = allocate(eb, unused);
    map_all(endpoint, names);
    OK(AM_SetHandler(endpoint, 0, on_returned));
    provoke_requests(UNSET, EBADENDPOINT);
    OK(AM_FreeEndpoint(stranger));
    provoke_requests(0, EBADENDPOINT);
    OK(AM_FreeEndpoint(allocate(eb, unused)));
    GIVES(AM_Request0(endpoint, next, COUNT), AM_ERR_NOT_SENT);
    OK(AM_FreeEndpoint(endpoint));
}

void test_refusals(void)
{
    en_t names[MAX_RANKS];
    endpoint = allocate(eb, names);
    map_all(endpoint, names);
    OK(AM_SetHandler(endpoint, 0, on_returned));
    OK(AM_SetHandler(endpoint, COUNT, on_count));
    OK(AM_SetHandler(endpoint, COUNT_DATA, on_count_data));
    OK(AM_SetHandler(endpoint, ASK, on_ask));
    OK(AM_SetSeg(endpoint, memory + SEGMENT, SEGMENT));
    for (op_t opcode = AM_REQUEST_M; opcode <= AM_REPLY_XFER_M; opcode++)
        provoke((struct trial){opcode, UNSET, 0, 8, EBADHANDLER}, REPEATS);
    amx_stats_t stats;
    OK(AMX_GetEndpointStatistics(endpoint, &stats));
    CHECK(stats.ReturnedMessages == 6 * REPEATS);
    test_tags();
    test_places(AM_REQUEST_XFER_M);
    test_places(AM_REPLY_XFER_M);
    OK(AM_FreeEndpoint(endpoint));
    test_strangers();
}
