/* Runs an OpenSHMEM program on each transport and under each launcher, and ends it in each way. */
#include "test/shmem/launch.h"

#include <stdlib.h>

#define PROGRAM " $BUILD/test/shmem/program "
#define TCP "WEFT_MCA_conduit=tcp "
#define HAS_RDMA BUILT("conduit_rdma") " && " CAN_ISOLATE
#define RDMA "WEFT_MCA_conduit=rdma " ISOLATED RUN "--mca conduit_rdma_provider tcp "
#define HOSTS "$SOURCE/test/support/hosts "

static const struct {
    const char *needs;
    const char *launch;
    int pes;
} jobs[] = {
    {"true", "", 1},
    {"true", RUN "-n 2", 2},
    {"true", RUN "-n 7", 7},
    {"true", TCP RUN "-n 3", 3},
    {"true", "SHMEM_WORKERS=3 " TCP RUN "-n 2", 2},
    {HAS_RDMA, RDMA "-n 2", 2},
    {HAS_MPIRUN, MPIRUN "-n 2", 2},
    {HAS_HYDRA, HYDRA "-n 2", 2},
    {HOSTS "true", HOSTS RUN "-n 3 spread", 3},
};

START_TEST(every_case_passes)
{
    if (can_run(jobs[_i].needs))
        assert_passes(run("%s" PROGRAM, jobs[_i].launch), jobs[_i].pes);
}
END_TEST

static const char *const lives[] = {"repeat", "no-finalize", "early-thread", "late-thread"};

START_TEST(a_right_program_is_never_stopped)
{
    assert_passes(run(RUN "-n 2" PROGRAM "%s", lives[_i]), 2);
    if (_i < 2)
        assert_passes(run(TCP RUN "-n 2" PROGRAM "%s", lives[_i]), 2);
}
END_TEST

/* A sanitizer's own thread would keep the process alive, or its search for leaks would fail. */
START_TEST(a_pe_ends_with_the_last_thread_of_the_program)
{
    if (!can_run(NO_SANITIZER) || !can_run(jobs[_i].needs))
        return;
    assert_passes(run("%s" PROGRAM "init-and-end-main", jobs[_i].launch), jobs[_i].pes);
    assert_passes(run("%s" PROGRAM "end-main-and-init", jobs[_i].launch), jobs[_i].pes);
}
END_TEST

START_TEST(active_sets_outlast_the_endpoints)
{
    assert_passes(run(PROGRAM "many-sets"), 1);
}
END_TEST

START_TEST(a_pe_has_one_thread_besides_its_own)
{
    assert_lines(run(PROGRAM "threads"), "threads 1, static data mapped", 1);
    struct result r = run("SHMEM_DEBUG=1 " RUN "-n 2" PROGRAM "threads");
    assert_lines(r, "threads 2, static data mapped", 2);
    assert_lacks(r.err, "progress thread");
    assert_lines(run(TCP RUN "-n 2" PROGRAM "threads"), "threads 2, static data unmapped", 2);
    if (can_run(HAS_MPIRUN))
        assert_lines(run(MPIRUN "-n 2" PROGRAM "threads"), "static data mapped", 2);
}
END_TEST

START_TEST(an_allocation_fails_on_all_or_none)
{
    if (can_run(NO_SANITIZER))
        assert_passes(
            run(RUN "-n 2 sh -c '[ $PMI_RANK = 0 ] || ulimit -v 900000; exec" PROGRAM "short'"), 2);
}
END_TEST

START_TEST(the_variables_are_read)
{
    struct result r =
        run("SHMEM_INFO= SHMEM_SYMMETRIC_SIZE=3.1Mb SHMEM_WORKERS=2 " RUN "-n 2" PROGRAM "threads");
    assert_lines(r, "OpenSHMEM 1.6", 1);
    assert_has(r.out, "now 3250586;");
    assert_has(r.out, "at once, now 2\n");
    r = run("SMA_VERSION=1 SHMEM_DEBUG=1 SMA_SYMMETRIC_SIZE=.125g" PROGRAM "threads");
    assert_has(r.out, "OpenSHMEM 1.6");
    assert_has(r.err, ": 134217728 bytes at");
    r = run("SHMEM_SYMMETRIC_SIZE=12x" PROGRAM "threads");
    assert_status(r, 1);
    assert_has(r.err, "SHMEM_SYMMETRIC_SIZE is '12x'");
    r = run("SHMEM_WORKERS=0" PROGRAM "threads");
    assert_status(r, 1);
    assert_has(r.err, "SHMEM_WORKERS is '0'");
}
END_TEST

static const struct {
    const char *name;
    const char *call;
    const char *cause;
} mistakes[] = {
    {"early", ": shmem_long_p: ", "called before shmem_init"},
    {"late", "PE 1: shmem_quiet: ", "called after shmem_finalize"},
    {"stack", "PE 1: shmem_long_p: ", "is not symmetric"},
    {"stack-wait", "PE 1: shmem_long_wait_until: ", "is not symmetric"},
    {"stack-sum", "PE 1: shmem_long_sum_reduce: ", "is not symmetric"},
    {"overrun", "PE 1: shmem_long_get: ", "past the end of symmetric memory"},
    {"stride", "PE 1: shmem_long_iput: ", "past the end of symmetric memory"},
    {"constant", "PE 1: shmem_long_atomic_inc: ", "is in a constant"},
    {"misaligned", "PE 1: shmem_int_atomic_add: ", "not aligned to 4 bytes"},
    {"pe", "PE 1: shmem_long_g: ", "PE 2 is out of range"},
    {"context", "PE 1: shmem_ctx_long_p: ", "SHMEM_CTX_INVALID"},
    {"comparison", "PE 1: shmem_long_test: ", "no comparison 77"},
    {"set", "PE 1: shmem_barrier: ", "not in the active set"},
    {"free", "PE 1: shmem_free: ", "is not a block"},
    {"unlock", "PE 1: shmem_clear_lock: ", "is not set"},
    {"sizes", ": shmem_malloc: ", "unequal sizes, from 100 to 104857600 bytes"},
    {"blocks", ": shmem_free: ", "unequal blocks"},
    {"barrier", "weft-shmem: PE ", "weft_barrier"},
};

START_TEST(a_wrong_program_is_told)
{
    struct result r = run(RUN "-n 2" PROGRAM "%s", mistakes[_i].name);
    assert_status(r, 1);
    assert_has(r.err, mistakes[_i].call);
    assert_has(r.err, mistakes[_i].cause);
}
END_TEST

static const struct {
    const char *launch;
    const char *life;
    int status;
} ends[] = {
    {"CODE=7 ", "global-exit", 7},
    {"CODE=0 SHMEM_WORKERS=2 ", "global-exit", 0},
    {"CODE=0 " TCP, "global-exit", 0},
    {"", "err", 1},
};

START_TEST(a_global_exit_keeps_the_output_of_a_pe_that_computes)
{
    struct result r = run("%s" RUN "-n 3 --mca boot_exit_timeout 20s" PROGRAM "%s", ends[_i].launch,
                          ends[_i].life);
    assert_status(r, ends[_i].status);
    assert_lines(r, "printed\n", 3);
    char unfinished[32];
    snprintf(unfinished, sizeof unfinished, "(status %d)", ends[_i].status);
    assert_lines(r, unfinished, 3);
}
END_TEST

START_TEST(a_pe_that_fails_ends_the_job)
{
    struct result r = run("CODE=5 " RUN "-n 2" PROGRAM "exit");
    assert_status(r, 5);
    assert_has(r.err, "PE 0: exit: its status is 5");
    assert_lines(r, "(status 5)", 2);
}
END_TEST

/* With several workers, the barrier fails before the loss callback runs. */
static const char *const deaths[] = {"", TCP, ("SHMEM_WORKERS=2 " TCP)};

START_TEST(a_dead_pe_ends_the_job)
{
    struct result r = run("%s" RUN "--keep-going -n 2" PROGRAM "die", deaths[_i]);
    assert_status(r, 1);
    assert_has(r.err, "weft-shmem: PE 1: ");
    assert_has(r.err, "PE 0 is lost");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shmem");
    TCase *tcase = test_case(suite, "jobs");
    tcase_add_loop_test(tcase, every_case_passes, 0, COUNT(jobs));
    tcase = test_case(suite, "lives");
    tcase_add_loop_test(tcase, a_right_program_is_never_stopped, 0, COUNT(lives));
    tcase_add_loop_test(tcase, a_pe_ends_with_the_last_thread_of_the_program, 0, COUNT(jobs));
    tcase_add_test(tcase, active_sets_outlast_the_endpoints);
    tcase_add_test(tcase, a_pe_has_one_thread_besides_its_own);
    tcase_add_test(tcase, an_allocation_fails_on_all_or_none);
    tcase_add_test(tcase, the_variables_are_read);
    tcase = test_case(suite, "endings");
    tcase_add_loop_test(tcase, a_wrong_program_is_told, 0, COUNT(mistakes));
    tcase_add_loop_test(tcase, a_global_exit_keeps_the_output_of_a_pe_that_computes, 0,
                        COUNT(ends));
    tcase_add_test(tcase, a_pe_that_fails_ends_the_job);
    tcase_add_loop_test(tcase, a_dead_pe_ends_the_job, 0, COUNT(deaths));
    return suite;
}
