/* Slurm's srun, with each of its plugins. */
#include "test/launch/launcher.h"

#define SLURM "$SOURCE/test/support/slurm"

static const struct launcher pmix = {
    .name = "pmix", .boot = "pmix", .prepare = SLURM, .command = "srun -N2 -n4 --mpi=pmix"};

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

Suite *test_suite(void)
{
    require("test \"$TEST_ALL\" = 1", "it runs Slurm, so only with contrib/quickstart test --all");
    require("PATH=$PATH:/usr/sbin; which srun slurmd slurmctld munged",
            "no Slurm (Debian packages slurm-client, slurmd, slurmctld and munge)");
    require("test $(id -u) = 0", "Slurm's daemons need root");
    Suite *suite = suite_create("slurm");
    launcher_case(suite, &pmix);
    tcase_add_test(launcher_case(suite, &pmi2), without_a_plugin_the_job_does_not_split);
    return suite;
}
