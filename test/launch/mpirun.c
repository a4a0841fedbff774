/* Open MPI's mpirun. */
#include "test/launch/launcher.h"

static const struct launcher mpirun = {
    .name = "mpirun",
    .boot = "pmix",
    .prepare = "env OMPI_MCA_plm_rsh_agent=agent PRTE_MCA_plm_ssh_agent=agent "
               "OMPI_MCA_odls_base_sigkill_timeout=0",
    .command = "mpirun.openmpi -H h1:2,h2:2 --bind-to none",
};

START_TEST(a_process_has_one_context)
{
    struct result r = launcher_run(&mpirun, "$launch" RANK "twice");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "a context from the launcher already");
}
END_TEST

START_TEST(a_rank_that_gives_up_alone_ends_the_job)
{
    /* Rank 0 makes the job's key, between two fences. Its wrapper outlives it. */
    write_file("rank", "[ $PMIX_RANK != 0 ] || export LD_PRELOAD=./unlucky.so\n"
                       "ASAN_OPTIONS=verify_asan_link_order=0" RANK "; sleep 1000");
    write_file("unlucky.c", "long getrandom(void) { return 0; }\n");
    struct result r =
        launcher_run(&mpirun, "cc -shared -fPIC -o unlucky.so unlucky.c && $launch sh rank");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "rank 0 cannot start, and ends the job: cannot make the job's key");
}
END_TEST

START_TEST(a_missing_server_is_an_error)
{
    struct result r = launcher_run(&mpirun, "PMIX_NAMESPACE=gone PMIX_RANK=0" RANK);
    assert_status(r, 3);
    assert_has(r.err, "PMIx_Init failed");
}
END_TEST

Suite *test_suite(void)
{
    require("command -v mpirun.openmpi", "no mpirun.openmpi (Debian package openmpi-bin)");
    Suite *suite = suite_create("mpirun");
    TCase *tcase = launcher_case(suite, &mpirun);
    tcase_add_test(tcase, a_process_has_one_context);
    tcase_add_test(tcase, a_rank_that_gives_up_alone_ends_the_job);
    tcase_add_test(tcase, a_missing_server_is_an_error);
    return suite;
}
