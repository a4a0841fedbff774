/* Builds OpenSHMEM programs against an installation that has been moved, in each way. */
#include "test/base/prefix.h"
#include "test/shmem/launch.h"

#define STRICT " -Wall -Wextra -pedantic -Werror "
#define STANDARD_NAMES "PATH=$(pkg-config --variable=bindir weft-shmem):$PATH; "

/* It is C89 and C++, and uses only what OpenSHMEM 1.0 had. A program's macros must do no harm. */
static const char old_program[] = "#define p 1\n"
                                  "#define uint unsigned\n"
                                  "#include <mpp/shmem.h>\n"
                                  "#include <stdio.h>\n"
                                  "long word, sync_array[_SHMEM_BARRIER_SYNC_SIZE];\n"
                                  "static const long constant = 5;\n"
                                  "int main(void) {\n"
                                  "    int right;\n"
                                  "    start_pes(0);\n"
                                  "    right = (_my_pe() + 1) % _num_pes();\n"
                                  "    shmem_swap(&word, shmem_long_g(&constant, right), right);\n"
                                  "    shmem_wait_until(&word, _SHMEM_CMP_EQ, 5);\n"
                                  "    shmem_udcflush();\n"
                                  "    shmem_barrier(0, 0, _num_pes(), sync_array);\n"
                                  "    return puts(\"passed\") < 0;\n"
                                  "}\n";

static void set_up(void)
{
    install_here();
    write_file("old.c", old_program);
}

static const char *const commands[] = {
    "weft-oshcc -std=c89" STRICT "old.c -o old",
    "cc -no-pie -fno-pie -std=c11" STRICT "old.c -o old $(pkg-config --cflags --libs weft-shmem)",
    STANDARD_NAMES "oshcc -v && oshcc -c -Werror old.c && CC=oshcc MAKEFLAGS= make old",
    STANDARD_NAMES "oshc++ -std=c++98" STRICT "-x c++ old.c -o old",
    "printf '%s\\n' 'cmake_minimum_required(VERSION 3.13)' 'project(old C)' "
    "'find_package(Weft REQUIRED COMPONENTS shmem)' 'add_executable(old old.c)' "
    "'target_link_libraries(old Weft::shmem)' >CMakeLists.txt && cmake . && make",
};

START_TEST(an_old_program_builds)
{
    assert_status(run("%s", commands[_i]), 0);
    assert_passes(run(STANDARD_NAMES "oshrun --oversubscribe -x A=1 -np 2 ./old"), 2);
}
END_TEST

START_TEST(a_profiler_sees_the_calls_of_overloads_and_no_others)
{
    write_file("new.cc", "#include <pshmem.h>\n"
                         "#include <cstdio>\n"
                         "static int puts_seen, barriers;\n"
                         "static double real;\n"
                         "static volatile long flag;\n"
                         "void shmem_double_p(double *dest, double value, int pe)\n"
                         "{ puts_seen++; pshmem_double_p(dest, value, pe); }\n"
                         "void shmem_barrier_all() { barriers++; pshmem_barrier_all(); }\n"
                         "int main() {\n"
                         "    shmem_init();\n"
                         "    shmem_free(shmem_malloc(8));\n"
                         "    shmem_p(&real, 2.5, 1 - shmem_my_pe());\n"
                         "    shmem_atomic_inc(SHMEM_CTX_DEFAULT, (long *)&flag, shmem_my_pe());\n"
                         "    shmem_wait_until(&flag, SHMEM_CMP_EQ, 1);\n"
                         "    shmem_barrier_all();\n"
                         "    shmem_sum_reduce(SHMEM_TEAM_WORLD, &real, &real, 1);\n"
                         "    shmem_sync(SHMEM_TEAM_WORLD);\n"
                         "    shmem_finalize();\n"
                         "    if (real == 5 && puts_seen == 1 && barriers == 1)\n"
                         "        std::puts(\"passed\");\n"
                         "}\n");
    assert_passes(run("weft-oshc++" STRICT "new.cc -o new && " RUN "-n 2 ./new"), 2);
}
END_TEST

/*
 * PE 0 ends the job, PE 1 waits, PE 2 has returned from main, PE 3 reads memory that a destructor
 * frees, and PE 4 reads input that never comes. The last handler to be registered waits for ever.
 */
static const char ending_program[] =
    "#include <shmem.h>\n"
    "#include <cstdio>\n"
    "#include <cstdlib>\n"
    "#include <fstream>\n"
    "#include <iostream>\n"
    "#include <vector>\n"
    "#include <unistd.h>\n"
    "static std::ofstream file;\n"
    "static long never, arrived;\n"
    "static struct tidy {\n"
    "    void *block;\n"
    "    ~tidy() { shmem_barrier_all(); shmem_free(block); shmem_finalize();\n"
    "              usleep(shmem_my_pe() == 1 ? 700000 : 0); file << \"tidy\\n\"; }\n"
    "} tidy;\n"
    "static std::vector<char> big(1 << 20);\n"
    "int main() {\n"
    "    std::ios::sync_with_stdio(false);\n"
    "    shmem_init();\n"
    "    int me = shmem_my_pe();\n"
    "    tidy.block = shmem_malloc(8);\n"
    "    file.open(\"file.\" + std::to_string(me));\n"
    "    file << \"written\\n\";\n"
    "    std::cout << \"printed\\n\";\n"
    "    std::fputs(\"buffered\\n\", std::fopen((\"log.\" + std::to_string(me)).c_str(), \"w\"));\n"
    "    if (me != 2) on_exit([](int status, void *) { file << status << '\\n'; }, nullptr);\n"
    "    int ends[2];\n"
    "    if (pipe(ends)) return 1;\n"
    "    FILE *input = fdopen(ends[0], \"r\");\n"
    "    if (me == 4) flockfile(input);\n"
    "    if (me != 2) {\n"
    "        std::atexit([] { std::exit(9); });\n"
    "        std::atexit([] { shmem_global_exit(9); });\n"
    "        std::atexit([] { shmem_long_wait_until(&never, SHMEM_CMP_NE, 0); });\n"
    "    }\n"
    "    volatile char *bytes = big.data();\n"
    "    shmem_long_atomic_inc(&arrived, 0);\n"
    "    if (me == 0) {\n"
    "        shmem_long_wait_until(&arrived, SHMEM_CMP_EQ, shmem_n_pes());\n"
    "        shmem_global_exit(7);\n"
    "    }\n"
    "    if (me == 1) shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);\n"
    "    while (me == 3) usleep(1000 + bytes[5000]);\n"
    "    if (me == 4) std::fgetc(input);\n"
    "}\n";

START_TEST(a_global_exit_runs_destructors_and_flushes_streams)
{
    write_file("end.cc", ending_program);
    assert_status(run("weft-oshc++" STRICT "end.cc -o end"), 0);
    for (int tcp = 0; tcp <= 1; tcp++) {
        struct result r =
            run(RUN "--mca boot_exit_timeout 20s --mca conduit %s -n 5 ./end", tcp ? "tcp" : "shm");
        assert_status(r, 7);
        assert_lines(r, "printed\n", 5);
        assert_lines(run("cat log.*"), "buffered\n", 5);
        assert_lines(run("cat file.[0134]"), "written\n7\ntidy\n", 4);
        assert_lines(run("cat file.2 && rm file.* log.*"), "written\ntidy\n", 1);
        assert_has(r.err, "PE 1: shmem_long_wait_until: an exit handler is cut short");
    }
}
END_TEST

START_TEST(python_loads_the_library)
{
    write_file("ring.py", "import ctypes as c, os\n"
                          "lib = c.CDLL(os.environ['LIBRARY'])\n"
                          "lib.shmem_malloc.restype = c.POINTER(c.c_int)\n"
                          "lib.shmem_init()\n"
                          "me, word = lib.shmem_my_pe(), lib.shmem_malloc(c.c_size_t(4))\n"
                          "lib.shmem_int_p(word, me + 10, 1 - me)\n"
                          "lib.shmem_barrier_all()\n"
                          "assert word[0] == 11 - me\n"
                          "print('passed')\n");
    assert_passes(run("LIBRARY=$(pkg-config --variable=libdir weft-shmem)/libweft-shmem.so " RUN
                      "-n 2 python3 ring.py"),
                  2);
}
END_TEST

START_TEST(a_program_uses_mpi_too)
{
    if (!can_run(HAS_MPIRUN " && pkg-config ompi-c"))
        return;
    write_file("both.c", "#include <mpi.h>\n"
                         "#include <shmem.h>\n"
                         "#include <stdio.h>\n"
                         "static int count;\n"
                         "int main(int argc, char **argv) {\n"
                         "    if (argc > 1) shmem_init();\n"
                         "    MPI_Init(&argc, &argv);\n"
                         "    if (argc == 1) shmem_init();\n"
                         "    if (shmem_my_pe() == 0) shmem_int_atomic_fetch_inc(&count, 1);\n"
                         "    MPI_Barrier(MPI_COMM_WORLD);\n"
                         "    if (count == shmem_my_pe()) puts(\"passed\");\n"
                         "    if (argc == 1) shmem_finalize();\n"
                         "    return MPI_Finalize();\n"
                         "}\n");
    /* Open MPI has a shmem.h of its own, which must not be found first. */
    assert_status(run("weft-oshcc both.c -o both $(pkg-config --cflags --libs ompi-c)"), 0);
    assert_passes(run(MPIRUN "-n 2 ./both"), 2);
    assert_passes(run(MPIRUN "-n 2 ./both shmem-first"), 2);
}
END_TEST

Suite *test_suite(void)
{
    require(NO_SANITIZER, "a library with a sanitizer serves only programs that have it too");
    require("c++ --version && cmake --version && python3 --version",
            "it needs c++, cmake and python3");
    if (strcmp(PREFIX, "/usr") == 0)
        skip("an installation in /usr is not made to be moved");
    Suite *suite = suite_create("shmem builds");
    TCase *tcase = test_case(suite, "builds");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_loop_test(tcase, an_old_program_builds, 0, COUNT(commands));
    tcase_add_test(tcase, a_profiler_sees_the_calls_of_overloads_and_no_others);
    tcase_add_test(tcase, python_loads_the_library);
    tcase_add_test(tcase, a_program_uses_mpi_too);
    tcase = test_case(suite, "ending");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_test(tcase, a_global_exit_runs_destructors_and_flushes_streams);
    return suite;
}
