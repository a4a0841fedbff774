/* Every form of request and reply, and the rules of sending. */
#include "program.h"

#define COUNTS 17 /* of arguments: 0 to 16 */
#define REPLY_OFFSET (MAX_DATA + 2)
#define FLOOD 2000

/* The handlers of every form, and then the others. */
enum {
    SHORTS = 1,
    DATAS = SHORTS + COUNTS,
    OTHER = DATAS + COUNTS,
    LAST = 255
};

static unsigned char source[MAX_DATA];
static unsigned char memory[2 * MAX_DATA + 3];
static unsigned char *const segment = memory + 1;
static int requests, replies;

/* What is being sent. All ranks step together. */
static amx_category_t category;
static size_t length;

static int value(int i)
{
    return i % 2 ? INT32_MIN + i : INT32_MAX - i;
}

/* Checks a message, and returns whether it is a request. */
static bool arrive(void *token, int handler, const int *args, int nargs)
{
    handler_t its_handler;
    amx_category_t its_category;
    int is_request;
    OK(AMX_GetTokenInfo(token, &its_handler, &its_category, &is_request));
    CHECK(its_handler == handler && its_category == category);
    for (int i = 0; i < nargs; i++)
        CHECK(args[i] == value(i));

    int index;
    en_t name, mapped;
    ep_t destination;
    tag_t tag, mine;
    OK(AMX_GetSourceId(token, &index));
    OK(AM_GetSourceEndpoint(token, &name));
    OK(AM_GetTranslationName(ep, index, &mapped));
    OK(AM_GetDestEndpoint(token, &destination));
    OK(AM_GetMsgTag(token, &tag));
    OK(AM_GetTag(ep, &mine));
    CHECK(index == (is_request ? previous : next) && AMX_enEqual(name, mapped));
    CHECK(destination == ep && tag == mine);
    ++*(is_request ? &requests : &replies);
    return is_request;
}

static void check_data(unsigned char *data, size_t size, bool is_request)
{
    CHECK(size == length && (!size || memcmp(data, source, size) == 0));
    if (category == amx_Long)
        CHECK(data == segment + (is_request ? 1 : REPLY_OFFSET));
    else
        CHECK((uintptr_t)data % 8 == 0);
}

#define LIST_0(F)
#define LIST_1(F) LIST_0(F), F(0)
#define LIST_2(F) LIST_1(F), F(1)
#define LIST_3(F) LIST_2(F), F(2)
#define LIST_4(F) LIST_3(F), F(3)
#define LIST_5(F) LIST_4(F), F(4)
#define LIST_6(F) LIST_5(F), F(5)
#define LIST_7(F) LIST_6(F), F(6)
#define LIST_8(F) LIST_7(F), F(7)
#define LIST_9(F) LIST_8(F), F(8)
#define LIST_10(F) LIST_9(F), F(9)
#define LIST_11(F) LIST_10(F), F(10)
#define LIST_12(F) LIST_11(F), F(11)
#define LIST_13(F) LIST_12(F), F(12)
#define LIST_14(F) LIST_13(F), F(13)
#define LIST_15(F) LIST_14(F), F(14)
#define LIST_16(F) LIST_15(F), F(15)
#define PARAMETER(i) int a##i
#define NAME(i) a##i
#define VALUE(i) value(i)
#define APPLY(macro, ...) macro(__VA_ARGS__)

#define FORMS(n)                                                                                   \
    static void on_short##n(void *token LIST_##n(PARAMETER))                                       \
    {                                                                                              \
        int args[] = {0 LIST_##n(NAME)};                                                           \
        if (arrive(token, SHORTS + (n), args + 1, n))                                              \
            OK(APPLY(AM_Reply##n, token, SHORTS + (n)LIST_##n(NAME)));                             \
    }                                                                                              \
    static void on_data##n(void *token, void *data, size_t size LIST_##n(PARAMETER))               \
    {                                                                                              \
        int args[] = {0 LIST_##n(NAME)};                                                           \
        bool is_request = arrive(token, DATAS + (n), args + 1, n);                                 \
        check_data(data, size, is_request);                                                        \
        if (is_request && category == amx_Long)                                                    \
            OK(APPLY(AM_ReplyXfer##n, token, REPLY_OFFSET, DATAS + (n), data,                      \
                     size LIST_##n(NAME)));                                                        \
        else if (is_request)                                                                       \
            OK(APPLY(AM_ReplyI##n, token, DATAS + (n), data, size LIST_##n(NAME)));                \
        if (size)                                                                                  \
            memset(data, 0, size);                                                                 \
    }                                                                                              \
    static void send##n(void *data, bool async)                                                    \
    {                                                                                              \
        if (category == amx_Short)                                                                 \
            OK(APPLY(AM_Request##n, ep, next, SHORTS + (n)LIST_##n(VALUE)));                       \
        else if (category == amx_Medium)                                                           \
            OK(APPLY(AM_RequestI##n, ep, next, DATAS + (n), data, length LIST_##n(VALUE)));        \
        else if (async)                                                                            \
            OK(APPLY(AM_RequestXferAsync##n, ep, next, 1, DATAS + (n), data,                       \
                     length LIST_##n(VALUE)));                                                     \
        else                                                                                       \
            OK(APPLY(AM_RequestXfer##n, ep, next, 1, DATAS + (n), data, length LIST_##n(VALUE)));  \
    }
#define ROW(n) {on_short##n, on_data##n, send##n},
#define ALL(F)                                                                                     \
    F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16)

ALL(FORMS) // NOLINT(bugprone-branch-clone): the two Long requests may expand alike

static const struct {
    amx_handler_fn_t on_short;
    amx_handler_fn_t on_data;
    void (*send)(void *data, bool async);
} forms[COUNTS] = {ALL(ROW)};

static void exchange(amx_category_t what, size_t size, bool async)
{
    static unsigned char copy[MAX_DATA];
    category = what;
    length = size;
    requests = replies = 0;
    OK(AMX_SPMDBarrier());
    for (int n = 0; n < COUNTS; n++) {
        memcpy(copy, source, size);
        forms[n].send(size ? copy : NULL, async);
        memset(copy, 0, size);
    }
    POLL_UNTIL(eb, requests == COUNTS && replies == COUNTS);
}

static void test_forms(void)
{
    static const size_t sizes[] = {0, 1, 4099, MAX_DATA};
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (unsigned char)(i % 251 + 1);
    for (int n = 0; n < COUNTS; n++) {
        OK(AM_SetHandler(ep, SHORTS + n, forms[n].on_short));
        OK(AM_SetHandler(ep, DATAS + n, forms[n].on_data));
    }
    OK(AM_SetSeg(ep, segment, sizeof memory - 1));
    exchange(amx_Short, 0, false);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        exchange(amx_Medium, sizes[i], false);
        exchange(amx_Long, sizes[i], false);
        exchange(amx_Long, sizes[i], true);
    }
}

/* It follows test_forms. */
static void test_statistics(void)
{
    const uint64_t argument_bytes = 4 * (16 * 17 / 2);
    const uint64_t medium_bytes = 4 * argument_bytes + COUNTS * (1 + 4099 + MAX_DATA);
    const uint64_t counts[] = {COUNTS, 4 * COUNTS, 8 * COUNTS};
    const uint64_t bytes[] = {argument_bytes, medium_bytes, 2 * medium_bytes};
    amx_stats_t stats;
    amx_stats_t sum = AMX_initial_stats;
    OK(AMX_GetEndpointStatistics(ep, &stats));
    OK(AMX_AggregateStatistics(&sum, &stats));
    CHECK(memcmp(&sum, &stats, sizeof sum) == 0);
    OK(AMX_AggregateStatistics(&sum, &stats));
    for (int i = amx_Short; i <= amx_Long; i++) {
        CHECK(sum.RequestsSent[i] == 2 * counts[i] && sum.RequestsReceived[i] == 2 * counts[i]);
        CHECK(sum.RepliesSent[i] == 2 * counts[i] && sum.RepliesReceived[i] == 2 * counts[i]);
        CHECK(sum.RequestDataBytesSent[i] == 2 * bytes[i]);
        CHECK(sum.ReplyDataBytesSent[i] == 2 * bytes[i]);
    }
    CHECK(stats.TotalBytesSent > 2 * (bytes[0] + bytes[1] + bytes[2]) && !stats.ReturnedMessages);

    char printed[2048] = "";
    FILE *file = tmpfile();
    CHECK(file);
    const char *text = AMX_DumpStatistics(file, &stats, 0);
    rewind(file);
    CHECK(fread(printed, 1, sizeof printed - 1, file) > 0 && strcmp(printed, text) == 0);
    CHECK(strstr(text, " 17 ") && strstr(text, " 68 ") && strstr(text, " 136\n"));
    fclose(file);
    memset(&stats, 0xFF, sizeof stats);
    CHECK(strstr(AMX_DumpStatistics(NULL, &stats, 1), "Returned messages: 18446744073709551615"));
}

static void *stale;

static void on_rules_request(void *token)
{
    BAD(AM_Reply0(token, 0));
    BAD(AM_ReplyI0(token, LAST, source, MAX_DATA + 1));
    BAD(AM_ReplyXfer0(token, 0, LAST, NULL, 1));
    BAD(AM_GetMsgTag(token, NULL));
    GIVES(AM_Poll(eb), AM_ERR_RESOURCE);
    GIVES(AMX_SPMDBarrier(), AM_ERR_RESOURCE);
    OK(AM_Reply0(token, LAST));
    GIVES(AM_Reply0(token, LAST), AM_ERR_RESOURCE);
    requests++;
}

static void on_rules_reply(void *token)
{
    GIVES(AM_Reply0(token, LAST), AM_ERR_RESOURCE);
    stale = token;
    replies++;
}

static void test_rules(void)
{
    requests = replies = 0;
    OK(AM_SetHandler(ep, OTHER, on_rules_request));
    OK(AM_SetHandler(ep, LAST, on_rules_reply));
    OK(AMX_SPMDBarrier());
    BAD(AM_Request0(NULL, next, OTHER));
    BAD(AM_Request0(ep, -1, OTHER));
    BAD(AM_Request0(ep, ranks, OTHER));
    BAD(AM_Request0(ep, INT32_MAX, OTHER));
    BAD(AM_Request0(ep, next, 0));
    BAD(AM_Request0(ep, next, 256 + OTHER));
    BAD(AM_RequestI0(ep, next, OTHER, NULL, 1));
    BAD(AM_RequestI0(ep, next, OTHER, source, MAX_DATA + 1));
    BAD(AM_RequestXfer0(ep, next, 0, OTHER, source, (size_t)-1));
    OK(AM_Request0(ep, next, OTHER));
    POLL_UNTIL(eb, requests && replies);
    int index;
    GIVES(AM_Reply0(stale, LAST), AM_ERR_RESOURCE);
    BAD(AMX_GetSourceId(stale, &index));
    BAD(AM_Reply0(NULL, LAST));
    OK(AMX_SPMDBarrier());
    CHECK(requests == 1 && replies == 1);
}

static void on_stored(void *token, void *data, size_t size)
{
    (void)token, (void)data, (void)size;
    requests++;
}

static void test_overlap_with_oneself(void)
{
    requests = 0;
    OK(AM_SetHandler(ep, OTHER, on_stored));
    memcpy(segment, source, MAX_DATA);
    OK(AM_RequestXfer0(ep, me, 3, OTHER, segment, MAX_DATA));
    CHECK(requests == 1 && memcmp(segment + 3, source, MAX_DATA) == 0);
}

static void test_offsets_as_addresses(void)
{
    uintptr_t all;
    uintptr_t addresses[MAX_RANKS];
    char target[8] = "";
    uintptr_t address = (uintptr_t)target;
    requests = 0;
    OK(AM_MaxSegLength(&all));
    OK(AM_SetSeg(ep, NULL, all));
    OK(AMX_SPMDAllGather(&address, addresses, sizeof address));
    OK(AM_RequestXfer0(ep, next, addresses[next], OTHER, "stacked", sizeof target));
    POLL_UNTIL(eb, requests);
    CHECK(strcmp(target, "stacked") == 0);
    OK(AM_SetSeg(ep, NULL, 0));
}

static int due[MAX_RANKS];

static void on_numbered(void *token, int number)
{
    int from;
    OK(AMX_GetSourceId(token, &from));
    CHECK(number == due[from]++);
}

/* Nobody polls or replies: the requests must, and the barrier. */
static void test_flood(void)
{
    OK(AM_SetHandler(ep, OTHER, on_numbered));
    OK(AMX_SPMDBarrier());
    for (int number = 0; number < FLOOD; number++)
        for (int rank = 0; rank < ranks; rank++)
            OK(AM_Request1(ep, rank, OTHER, number));
    OK(AMX_SPMDBarrier());
    for (int rank = 0; rank < ranks; rank++)
        CHECK(due[rank] == FLOOD);
}

void test_messages(void)
{
    test_forms();
    test_statistics();
    test_rules();
    test_overlap_with_oneself();
    test_offsets_as_addresses();
    test_flood();
}
