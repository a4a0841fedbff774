/* Slurm's srun, with each of its plugins. */
#include "test/launch/launcher.h"

#define SLURM "$SOURCE/test/support/slurm"

static const struct launcher pmix = {.name = "pmix",
                                     .boot = "pmix",
                                     .prepare = SLURM,
                                     .command = "srun -N2 -n4 --mpi=pmix",
                                     .serves_many_programs = true};

static const struct launcher pmi2 = {.name = "pmi2",
                                     .boot = "pmi1",
                                     .prepare = SLURM,
                                     .command = "srun -N2 -n4 --mpi=pmi2",
                                     .loses_abort_code = true};

START_TEST(without_a_plugin_the_job_does_not_split)
{
    struct result r = launcher_run(&pmi2, "srun -N2 -n4 --mpi=none" RANK);
    assert_status(r, 3);
    assert_has(r.err, "srun needs --mpi=pmix or --mpi=pmi2");
}
END_TEST

/* Slurm answers only the first greeting, whether that is Weft's or MPICH's. */
static const char *const overlaps[] = {
    "mpi_init init greet finalize mpi_sum mpi_finalize",
    "init mpi_init mpi_sum finalize init mpi_sum mpi_finalize greet finalize",
    "init greet finalize mpi_init mpi_sum mpi_finalize",
};

START_TEST(runs_beside_mpich)
{
    struct launcher mpich = pmi2;
    mpich.mpi_flags = MPICH_FLAGS;
    struct result r = launcher_run_with_mpi(&mpich, overlaps[_i]);
    assert_status(r, 0);
    assert_has(r.out, "greeted 4");
}
END_TEST

START_TEST(an_mpich_that_is_loaded_too_late_says_so)
{
    struct result r =
        launcher_run(&pmi2, "$launch env ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0" GUEST
                            "init +libmpich.so");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "MPI_must_be_loaded_before_weft_init");
}
END_TEST

Suite *test_suite(void)
{
    require("test \"$TEST_ALL\" = 1", "it runs Slurm, so only with contrib/quickstart test --all");
    require("PATH=$PATH:/usr/sbin; which srun slurmd slurmctld munged",
            "no Slurm (Debian packages slurm-client, slurmd, slurmctld and munge)");
    require("pkg-config mpich", "no MPICH (Debian package libmpich-dev)");
    require("test $(id -u) = 0", "Slurm's daemons need root");
    Suite *suite = suite_create("slurm");
    launcher_case(suite, &pmix);
    TCase *tcase = launcher_case(suite, &pmi2);
    tcase_add_test(tcase, without_a_plugin_the_job_does_not_split);
    tcase = test_case(suite, "mpich");
    tcase_add_loop_test(tcase, runs_beside_mpich, 0, COUNT(overlaps));
    tcase_add_test(tcase, an_mpich_that_is_loaded_too_late_says_so);
    return suite;
}
