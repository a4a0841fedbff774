/* The calls that send nothing: their results, and their answers to bad arguments. */
#include "program.h"

#define REFUSED(call) GIVES(call, AM_ERR_RESOURCE)
#define ALLOCATIONS 1100 /* more than may be alive at once */

static void check_run(int first, const int *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK(values[i] == first + (int)i);
}

#define RUN(first, ...)                                                                            \
    check_run(first, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int))

static void test_constants(void)
{
    RUN(0, AM_OK, AM_ERR_NOT_INIT, AM_ERR_BAD_ARG, AM_ERR_RESOURCE, AM_ERR_NOT_SENT, AM_ERR_IN_USE);
    RUN(0, AM_NONE, AM_ALL);
    RUN(0, AM_NOEVENTS, AM_NOTEMPTY);
    RUN(0, AM_SEQ, AM_PAR);
    RUN(0, ammpi_Short, ammpi_Medium, ammpi_Long);
    RUN(1, EBADARGS, EBADENTRY, EBADTAG, EBADHANDLER, EBADSEGOFF, EBADLENGTH, EBADENDPOINT,
        ECONGESTION, EUNREACHABLE, EREPLYREJECTED);
    RUN(1, AM_REQUEST_M, AM_REQUEST_IM, AM_REQUEST_XFER_M, AM_REPLY_M, AM_REPLY_IM,
        AM_REPLY_XFER_M);
    RUN(16, AM_MaxShort());
    RUN(256, AM_MaxNumHandlers());
    RUN(MAX_DATA, AM_MaxMedium());
    RUN(MAX_DATA, AM_MaxLong());
    CHECK(sizeof(ammpi_stats_t) < MAX_DATA);
}

static int source_index = -1;

static void on_request(void *token)
{
    OK(AMMPI_GetSourceId(token, &source_index));
}

static void test_bundle_calls(eb_t bundle, ep_t endpoint)
{
    eb_t other;
    en_t name;
    int mask;
    REFUSED(AM_AllocateBundle(AM_PAR, &other));
    BAD(AM_AllocateBundle(2, &other));
    BAD(AM_AllocateBundle(AM_SEQ, NULL));
    BAD(AM_AllocateEndpoint(NULL, &endpoint, &name));
    BAD(AM_AllocateEndpoint(bundle, &endpoint, NULL));
    BAD(AM_FreeBundle(NULL));
    BAD(AM_FreeEndpoint(NULL));
    BAD(AM_Poll(NULL));
    BAD(AM_WaitSema(NULL));
    BAD(AM_MoveEndpoint(endpoint, bundle, NULL));
    REFUSED(AM_MoveEndpoint(endpoint, eb, bundle));
    OK(AM_GetEventMask(bundle, &mask));
    CHECK(mask == AM_NOEVENTS);
    OK(AM_SetEventMask(bundle, AM_NOTEMPTY));
    BAD(AM_SetEventMask(bundle, 2));
    OK(AM_GetEventMask(bundle, &mask));
    CHECK(mask == AM_NOTEMPTY);
}

static void test_endpoint_calls(ep_t endpoint)
{
    tag_t tag;
    void *base;
    uintptr_t size;
    OK(AM_GetTag(endpoint, &tag));
    OK(AM_GetSeg(endpoint, &base, &size));
    CHECK(tag == AM_NONE && !base && !size);
    OK(AM_SetTag(endpoint, TAG));
    OK(AM_SetSeg(endpoint, &source_index, 3));
    OK(AM_GetTag(endpoint, &tag));
    OK(AM_GetSeg(endpoint, &base, &size));
    CHECK(tag == TAG && base == &source_index && size == 3);
    BAD(AM_SetTag(NULL, TAG));
    BAD(AM_GetTag(endpoint, NULL));
    BAD(AM_GetSeg(endpoint, &base, NULL));
    BAD(AM_MaxSegLength(NULL));
    BAD(AMX_GetEndpointStatistics(endpoint, NULL));
    BAD(AMX_AggregateStatistics(NULL, &AMMPI_initial_stats));
}

static void test_handler_calls(ep_t endpoint)
{
    int count;
    handler_t handler;
    OK(AM_GetNumHandlers(endpoint, &count));
    CHECK(count == 256);
    OK(AM_SetNumHandlers(endpoint, 256));
    REFUSED(AM_SetNumHandlers(endpoint, 257));
    BAD(AM_SetHandler(endpoint, 256, on_request));
    BAD(AM_SetHandler(endpoint, 1, NULL));
    BAD(AM_SetHandlerAny(endpoint, NULL, on_request));
    OK(AM_SetHandler(endpoint, 2, on_request));
    for (int lowest = 1; lowest < 256; lowest += lowest == 1 ? 2 : 1) {
        OK(AM_SetHandlerAny(endpoint, &handler, on_request));
        CHECK(handler == lowest);
    }
    REFUSED(AM_SetHandlerAny(endpoint, &handler, on_request));
}

static void test_translation_calls(ep_t endpoint, en_t mine)
{
    int size, most, index;
    tag_t tag;
    en_t name, other;
    OK(AM_GetTranslationName(ep, me, &other));
    CHECK(!AMX_enEqual(mine, other));
    OK(AM_GetNumTranslations(endpoint, &size));
    OK(AM_MaxNumTranslations(&most));
    CHECK(size >= 256 && most > size);
    BAD(AM_Map(endpoint, -1, mine, TAG));
    BAD(AM_Map(endpoint, size, mine, TAG));
    memset(&name, 0xFF, sizeof name);
    BAD(AM_Map(endpoint, 0, name, TAG));
    REFUSED(AM_UnMap(endpoint, 0));
    REFUSED(AM_GetTranslationTag(endpoint, 0, &tag));
    REFUSED(AMX_SetTranslationTag(endpoint, 0, TAG));
    for (int lowest = 0; lowest < size; lowest++) {
        CHECK(AM_GetTranslationInuse(endpoint, lowest) != AM_OK);
        OK(AM_MapAny(endpoint, &index, other, (tag_t)lowest));
        CHECK(index == lowest);
    }
    REFUSED(AM_MapAny(endpoint, &index, mine, TAG));
    REFUSED(AM_Map(endpoint, 7, mine, TAG));
    OK(AM_UnMap(endpoint, 7));
    OK(AM_MapAny(endpoint, &index, other, 7));
    CHECK(index == 7);

    REFUSED(AM_SetNumTranslations(endpoint, most + 1));
    BAD(AM_SetNumTranslations(endpoint, -1));
    OK(AM_SetNumTranslations(endpoint, 1001));
    OK(AM_GetNumTranslations(endpoint, &size));
    CHECK(size == 1001);
    OK(AM_Map(endpoint, 1000, mine, TAG));
    REFUSED(AM_SetNumTranslations(endpoint, 1000));
    OK(AM_GetTranslationInuse(endpoint, 9));
    OK(AM_GetTranslationTag(endpoint, 9, &tag));
    OK(AM_GetTranslationName(endpoint, 9, &name));
    CHECK(tag == 9 && AMX_enEqual(name, other));

    GIVES(AM_Request0(endpoint, 1000, 1), AM_ERR_NOT_INIT);
    BAD(AM_SetExpectedResources(endpoint, 1, -1));
    OK(AM_SetExpectedResources(endpoint, 1, 1));
    REFUSED(AM_SetExpectedResources(endpoint, 1, 1));
    REFUSED(AM_Map(endpoint, 999, mine, TAG));
    REFUSED(AM_UnMap(endpoint, 0));
    REFUSED(AM_SetNumTranslations(endpoint, 2000));
    OK(AM_Request0(endpoint, 1000, 1));
    CHECK(source_index == 1000);
}

void test_management(void)
{
    eb_t bundle;
    ep_t endpoint;
    en_t name;
    OK(AM_AllocateBundle(AM_SEQ, &bundle));
    OK(AM_AllocateEndpoint(bundle, &endpoint, &name));
    test_constants();
    test_bundle_calls(bundle, endpoint);
    test_endpoint_calls(endpoint);
    test_handler_calls(endpoint);
    test_translation_calls(endpoint, name);
    OK(AM_FreeBundle(bundle));
    BAD(AM_FreeBundle(bundle));
    BAD(AM_FreeEndpoint(endpoint));

    for (int i = 0; i < (ranks == 1 ? ALLOCATIONS : 3); i++) {
        OK(AM_AllocateEndpoint(eb, &endpoint, &name));
        OK(AM_FreeEndpoint(endpoint));
    }
}
