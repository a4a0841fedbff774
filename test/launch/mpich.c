/* MPICH: its launcher starts Weft's programs, and weft-run starts its. */
#include "test/launch/launcher.h"

static const struct launcher hydra = {
    .name = "hydra",
    .boot = "pmi1",
    .prepare = "",
    .command = "mpiexec.hydra -launcher ssh -launcher-exec /run/bin/agent -hosts h1:2,h2:2",
};

static const char program[] =
    "#include <mpi.h>\n"
    "#include <stdio.h>\n"
    "int main(int argc, char **argv) {\n"
    "    int rank, sum;\n"
    "    MPI_Init(&argc, &argv);\n"
    "    MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n"
    "    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);\n"
    "    if (rank == 1 && argc > 1) MPI_Abort(MPI_COMM_WORLD, 42);\n"
    "    if (rank == 2) printf(\"sum %d\\n\", sum);\n"
    "    return MPI_Finalize();\n"
    "}\n";

START_TEST(weft_run_starts_an_mpich_program)
{
    write_file("sum.c", program);
    assert_status(run("mpicc.mpich -o sum sum.c"), 0);
    struct result r = launcher_run(&hydra, "weft-run -n 3 ./sum");
    assert_status(r, 0);
    assert_has(r.out, "sum 3\n");
    assert_status(launcher_run(&hydra, "weft-run -n 3 ./sum abort"), 42);
}
END_TEST

Suite *test_suite(void)
{
    require(
        "command -v mpiexec.hydra && echo '#include <mpi.h>' | mpicc.mpich -fsyntax-only -c -xc -",
        "no MPICH (Debian packages mpich and libmpich-dev)");
    Suite *suite = suite_create("mpich");
    tcase_add_test(launcher_case(suite, &hydra), weft_run_starts_an_mpich_program);
    return suite;
}
