/* The example that embeds Weft in each half of an MPI job. */
#include "test/launch/script.h"

#include <string.h>

START_TEST(each_half_is_a_job)
{
    const char *launch = strcmp(MPI_MODULE, "mpich") == 0
                             ? "weft-run"
                             : "mpirun.openmpi --oversubscribe --mca pml ob1 --mca btl self,tcp";
    /* MPI frees little of what it allocates. */
    struct result r = run("ASAN_OPTIONS=detect_leaks=0 $SOURCE/test/support/isolated %s -n 5 "
                          "$BUILD/contrib/examples/embed-mpi >out && sort out",
                          launch);
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "world rank 0 is 0 of 3 in Weft, and heard from world rank 4\n"
                            "world rank 1 is 0 of 2 in Weft, and heard from world rank 3\n"
                            "world rank 2 is 1 of 3 in Weft, and heard from world rank 0\n"
                            "world rank 3 is 1 of 2 in Weft, and heard from world rank 1\n"
                            "world rank 4 is 2 of 3 in Weft, and heard from world rank 2\n");
}
END_TEST

Suite *test_suite(void)
{
    if (strcmp(MPI_MODULE, "mpich") != 0)
        require("command -v mpirun.openmpi", "no mpirun.openmpi (Debian package openmpi-bin)");
    require("$SOURCE/test/support/isolated true", "no private network");
    Suite *suite = suite_create("embed");
    tcase_add_test(test_case(suite, "example"), each_half_is_a_job);
    return suite;
}
