/* With no argument, runs every case. With one, ends in that way: see endings.c. */
#include "program.h"

eb_t eb;
ep_t ep;
int me, ranks, next, previous;

ep_t allocate(eb_t bundle, en_t *names)
{
    ep_t made;
    en_t name;
    OK(AM_AllocateEndpoint(bundle, &made, &name));
    OK(AM_SetTag(made, TAG));
    OK(AMX_SPMDAllGather(&name, names, sizeof name));
    return made;
}

void map_all(ep_t endpoint, const en_t *names)
{
    for (int rank = 0; rank < ranks; rank++)
        OK(AM_Map(endpoint, rank, names[rank], TAG));
    OK(AM_SetExpectedResources(endpoint, ranks, 4));
}

static void test_before_startup(void)
{
    GIVES(AM_AllocateBundle(AM_SEQ, &eb), AM_ERR_NOT_INIT);
    GIVES(AM_Poll(eb), AM_ERR_NOT_INIT);
    GIVES(AM_Request0(ep, 0, 1), AM_ERR_NOT_INIT);
    GIVES(AM_Terminate(), AM_ERR_NOT_INIT);
    GIVES(AMX_SPMDBarrier(), AM_ERR_NOT_INIT);
    GIVES(AMX_SPMDExit(1), AM_ERR_NOT_INIT);
    CHECK(AMX_SPMDMyProc() == -1 && AMX_SPMDNumProcs() == -1);
    BAD(AMX_SPMDStartup(NULL, NULL, 0, NULL, NULL, &ep));
    BAD(AMX_SPMDStartup(NULL, NULL, -1, NULL, &eb, &ep));
}

static void test_startup(uint64_t job_id)
{
    uint64_t first_id = job_id;
    OK(AMX_SPMDBroadcast(&first_id, sizeof first_id, 0));
    CHECK(first_id == job_id);

    tag_t mine;
    tag_t tags[MAX_RANKS];
    OK(AM_GetTag(ep, &mine));
    CHECK(mine != AM_NONE && mine != AM_ALL);
    OK(AMX_SPMDAllGather(&mine, tags, sizeof mine));
    for (int rank = 0; rank < ranks; rank++) {
        tag_t tag;
        OK(AM_GetTranslationTag(ep, rank, &tag));
        CHECK(tag == tags[rank] && (tag == mine) == (rank == me));
    }
    CHECK(AM_GetTranslationInuse(ep, ranks) != AM_OK);
    CHECK(AMX_SPMDIsWorker(NULL) == 1 && AMX_SPMDgetenvMaster("PATH") == getenv("PATH"));
    GIVES(AMX_SPMDStartup(NULL, NULL, 0, NULL, &eb, &ep), AM_ERR_RESOURCE);
}

static void test_collectives(void)
{
    static unsigned char large[3 * MAX_DATA];
    for (int root = 0; root < ranks; root++) {
        memset(large, me, sizeof large);
        OK(AMX_SPMDBroadcast(large, sizeof large, root));
        CHECK(large[0] == root && large[sizeof large - 1] == root);
    }
    OK(AMX_SPMDAllGather(NULL, NULL, 0));
    BAD(AMX_SPMDAllGather(NULL, large, 1));
    BAD(AMX_SPMDBroadcast(NULL, 1, 0));
    BAD(AMX_SPMDBroadcast(large, 1, ranks));
}

static void test_termination(void)
{
    eb_t bundle;
    OK(AM_Init());
    OK(AM_Terminate());
    OK(AM_Poll(eb));
    OK(AM_Terminate());
    GIVES(AM_Poll(eb), AM_ERR_NOT_INIT);
    OK(AM_Init());
    BAD(AM_Poll(eb));
    OK(AM_AllocateBundle(AM_SEQ, &bundle));
    OK(AM_Terminate());
}

/* It runs after the library's own exit handler. */
static void test_after_leaving(void)
{
    GIVES(AM_Poll(eb), AM_ERR_NOT_INIT);
    GIVES(AMX_SPMDBarrier(), AM_ERR_NOT_INIT);
    GIVES(AM_Init(), AM_ERR_RESOURCE);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "return") == 0)
        atexit(test_after_leaving);
    test_before_startup();
    uint64_t job_id;
    const char *depth = getenv("DEPTH");
    if (AMX_SPMDStartup(&argc, &argv, depth ? (int)strtol(depth, NULL, 10) : 0, &job_id, &eb, &ep))
        return EXIT_FAILURE;
    me = AMX_SPMDMyProc();
    ranks = AMX_SPMDNumProcs();
    CHECK(me >= 0 && me < ranks && ranks <= MAX_RANKS);
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
    if (argc > 1) {
        end_by(argv[1]);
        return EXIT_SUCCESS;
    }
    test_startup(job_id);
    test_collectives();
    test_messages();
    test_refusals();
    test_bundles();
    test_management();
    test_termination();
    OK(AMX_SPMDBarrier());
    printf("rank %d of %d passed\n", me, ranks);
    return AMX_SPMDExit(0);
}
