/* The mpi conduit, under the launcher of the MPI that it was built with, and built with MPICH. */
#include "test/support/support.h"

#include <mpi.h> /* only to learn which it is */

#include <stdio.h>
#include <stdlib.h>

/* MPI libraries do not free all that they allocate. */
#define ISOLATED "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 $SOURCE/test/support/isolated "
#define CHECK_MPI " weft-check conduit mpi --light"
#define BARRIER " weft-bench barrier --iters 10 --json --mca conduit mpi"

#define GUEST " env WEFT_MCA_conduit=mpi $BUILD/test/launch/guest "
#define CONTEXTS "thread init greet finalize later init greet"

#define HYDRA "mpiexec.hydra -launcher fork "
#ifndef OPEN_MPI
#define MPIRUN ISOLATED HYDRA
#define MPI_PACKAGE "mpich"
#else
#define MPI_PACKAGE "ompi-c"
/* Naming the transport spares Open MPI its search for hardware. A failed job need not linger. */
#define MPIRUN                                                                                     \
    ISOLATED "mpirun --oversubscribe --mca pml ob1 --mca btl self,vader "                          \
             "--mca odls_base_sigkill_timeout 0 "
#endif

START_TEST(conforms)
{
    assert_status(run(MPIRUN "-n 3" CHECK_MPI), 0);
}
END_TEST

START_TEST(conforms_in_synchronous_mode_with_few_buffers)
{
    assert_status(run(MPIRUN "-n 2" CHECK_MPI " --mca conduit_mpi_sync_threshold 100"
                             " --mca conduit_mpi_sends 4 --mca conduit_mpi_receives 2"),
                  0);
}
END_TEST

START_TEST(a_failed_transfer_lets_go_of_its_buffer)
{
    assert_status(run(MPIRUN "-n 3 env WEFT_MCA_conduit=mpi $BUILD/test/fabric/reuse drop"), 0);
}
END_TEST

/* Without a single copy, Open MPI is left halfway through a receive. */
START_TEST(a_lost_peers_put_misses_a_removed_region)
{
    assert_status(run("OMPI_MCA_btl_vader_single_copy_mechanism=none " MPIRUN
                      "-n 2 env WEFT_MCA_conduit=mpi $BUILD/test/fabric/removed reserved"),
                  0);
}
END_TEST

/* Four stopped peers hold every stage and every buffer of rank 0's. */
START_TEST(stopped_peers_hold_up_no_other)
{
    assert_has(output_of(MPIRUN "-n 6 env WEFT_MCA_conduit=mpi WEFT_MCA_conduit_mpi_sends=8 "
                                "$BUILD/test/fabric/faults stopped"),
               "rank 0 finished");
}
END_TEST

START_TEST(remote_memory_holds)
{
    write_file("launch", "exec env " MPIRUN "\"$@\"\n");
    assert_status(run("$SOURCE/test/memory/scenes mpi sh launch"), 0);
}
END_TEST

START_TEST(collectives_are_right)
{
    assert_status(run(MPIRUN "-n 3 env WEFT_MCA_conduit=mpi $BUILD/test/coll/random 1 100 1000000"),
                  0);
}
END_TEST

START_TEST(serves_only_when_named)
{
    struct result r = run("LD_DEBUG=files " ISOLATED "weft-run -n 2 --mca conduit ^shm,tcp,rdma "
                          "weft-bench barrier --iters 10");
    assert_status(r, 1);
    assert_lacks(r.err, "weft_conduit_mpi.so");
}
END_TEST

START_TEST(shares_mpi_with_a_program_whose_ranks_differ)
{
    assert_status(run(MPIRUN "-n 3 $BUILD/test/fabric/host reversed"), 0);
}
END_TEST

START_TEST(declines_a_part_of_the_world)
{
    struct result r = run(MPIRUN "-n 3 $BUILD/test/fabric/host part");
    assert_status(r, 0);
    assert_has(r.out, "the job has 2 ranks, but MPI_COMM_WORLD has 3");
}
END_TEST

START_TEST(refuses_threads_that_mpi_does_not_allow)
{
    struct result r = run(MPIRUN "-n 2 $BUILD/test/fabric/host threads");
    assert_status(r, 0);
    assert_has(r.out, "needs MPI_THREAD_MULTIPLE, and the program's MPI_Init gave MPI less");

    r = run(MPIRUN "-n 2" CHECK_MPI
                   " --case progress-thread --mca conduit_mpi_thread_level single");
    assert_status(r, 1);
    assert_has(r.err, "conduit_mpi_thread_level gave MPI less");
}
END_TEST

START_TEST(outlives_mpi)
{
    struct result r = run(MPIRUN "-n 2 $BUILD/test/fabric/host early");
    assert_status(r, 0);
    assert_has(r.out, "is lost");
    assert_has(r.err, "the program finalized MPI before Weft");
}
END_TEST

static const char *const endings[] = {CONTEXTS, "thread init greet finalize init greet finalize",
                                      "thread init greet greet weft_exit"};

START_TEST(starts_mpi_once_and_ends_it_on_the_same_thread)
{
    write_file("spy.c", "#include <mpi.h>\n"
                        "#include <stdio.h>\n"
                        "int MPI_Finalize(void) {\n"
                        "    int is_main = 0;\n"
                        "    MPI_Is_thread_main(&is_main);\n"
                        "    puts(is_main ? \"same thread\" : \"another thread\");\n"
                        "    fflush(stdout);\n"
                        "    return PMPI_Finalize();\n"
                        "}\n");
    assert_status(
        run("cc -shared -fPIC -o spy.so spy.c $(pkg-config --cflags --libs " MPI_PACKAGE ")"), 0);
    struct result r = run("ASAN_OPTIONS=verify_asan_link_order=0; " MPIRUN
                          "-n 2 env LD_PRELOAD=./spy.so" GUEST "%s >out && sort out",
                          endings[_i]);
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "greeted 2\ngreeted 2\nsame thread\nsame thread\n");
}
END_TEST

/* Only the main thread is sure to be there at the end, so no other may start MPI by itself. */
START_TEST(asks_for_a_single_thread_only_from_the_main_one)
{
    write_file("spy.c",
               "#include <mpi.h>\n"
               "#include <stdio.h>\n"
               "int MPI_Finalize(void) {\n"
               "    int is_main = 0, level = 0;\n"
               "    MPI_Is_thread_main(&is_main);\n"
               "    MPI_Query_thread(&level);\n"
               "    printf(\"same %d, single %d\\n\", is_main, level == MPI_THREAD_SINGLE);\n"
               "    fflush(stdout);\n"
               "    return PMPI_Finalize();\n"
               "}\n");
    assert_status(
        run("cc -shared -fPIC -o spy.so spy.c $(pkg-config --cflags --libs " MPI_PACKAGE ")"), 0);
    assert_has(
        output_of("ASAN_OPTIONS=verify_asan_link_order=0; " MPIRUN
                  "-n 2 env LD_PRELOAD=./spy.so WEFT_MCA_conduit_mpi_thread_level=single" GUEST
                  "%s init greet finalize init greet finalize",
                  _i ? "thread" : ""),
        _i ? "same 1, single 0" : "same 1, single 1");
}
END_TEST

#ifdef OPEN_MPI
START_TEST(names_the_launcher_that_open_mpi_needs)
{
    struct result r = run("OMPI_MCA_pml=ob1 OMPI_MCA_btl=self " ISOLATED "weft-run -n 2" BARRIER);
    assert_status(r, 1);
    assert_has(r.err, "start it with mpirun");
}
END_TEST
#endif

/* A component in HOME comes before the built one. Boot pmi1 and MPICH share one socket. */
START_TEST(works_with_mpich)
{
    assert_status(run("mkdir -p .weft/components && cc -O2 -shared -fPIC -I$SOURCE/include "
                      "$SOURCE/components/conduit/mpi/*.c $(pkg-config --cflags --libs mpich) "
                      "-o .weft/components/weft_conduit_mpi.so"),
                  0);
    assert_status(run(ISOLATED "weft-check conduit mpi --light -n 2"), 0);
    struct result r = run(ISOLATED HYDRA "-n 2" BARRIER);
    assert_status(r, 0);
    assert_has(r.out, "\"mpi\"");
    assert_status(run(ISOLATED HYDRA "-n 2" GUEST CONTEXTS), 0);
    assert_status(run(ISOLATED "weft-run -n 2" GUEST CONTEXTS), 0);
}
END_TEST

Suite *test_suite(void)
{
    if (system(ISOLATED "true") != 0) /* NOLINT(cert-env33-c) */
        exit(77);
    Suite *suite = suite_create("mpi");
    TCase *tcase = test_case(suite, "conformance");
    tcase_add_test(tcase, conforms);
    if (wants_slow("conforms_in_synchronous_mode_with_few_buffers"))
        tcase_add_test(tcase, conforms_in_synchronous_mode_with_few_buffers);
    tcase_add_test(tcase, a_failed_transfer_lets_go_of_its_buffer);
    tcase_add_test(tcase, collectives_are_right);

    tcase = test_case(suite, "memory");
    tcase_add_test(tcase, remote_memory_holds);
    tcase_add_test(tcase, a_lost_peers_put_misses_a_removed_region);
    tcase_add_test(tcase, stopped_peers_hold_up_no_other);

    tcase = test_case(suite, "world");
    tcase_add_test(tcase, serves_only_when_named);
    tcase_add_test(tcase, shares_mpi_with_a_program_whose_ranks_differ);
    tcase_add_test(tcase, declines_a_part_of_the_world);
    tcase_add_test(tcase, refuses_threads_that_mpi_does_not_allow);
    tcase_add_test(tcase, outlives_mpi);
    tcase_add_loop_test(tcase, starts_mpi_once_and_ends_it_on_the_same_thread, 0,
                        sizeof endings / sizeof *endings);
    tcase_add_loop_test(tcase, asks_for_a_single_thread_only_from_the_main_one, 0, 2);
#ifdef OPEN_MPI
    tcase_add_test(tcase, names_the_launcher_that_open_mpi_needs);
#endif

    /* NOLINTNEXTLINE(cert-env33-c) */
    if (system("pkg-config mpich && command -v mpiexec.hydra >/dev/null") == 0)
        tcase_add_test(test_case(suite, "mpich"), works_with_mpich);
    else
        puts("skipped works_with_mpich: it needs the Debian packages mpich and libmpich-dev");
    return suite;
}
