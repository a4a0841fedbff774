/* Open MPI's mpirun. */
#include "test/launch/launcher.h"

static const struct launcher mpirun = {
    .name = "mpirun",
    .boot = "pmix",
    .prepare = "env OMPI_MCA_plm_rsh_agent=agent PRTE_MCA_plm_ssh_agent=agent "
               "OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp",
    .command = "mpirun.openmpi -H h1:2,h2:2 --bind-to none",
    .mpi_flags = "$(pkg-config --cflags --libs ompi-c)",
    .serves_many_programs = true,
};

START_TEST(a_process_has_one_context)
{
    struct result r = launcher_run(&mpirun, "$launch" RANK "twice");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "a context from the launcher already");
}
END_TEST

START_TEST(a_missing_server_is_an_error)
{
    struct result r = launcher_run(&mpirun, "PMIX_NAMESPACE=gone PMIX_RANK=0" RANK);
    assert_status(r, 3);
    assert_has(r.err, "PMIx_Init failed");
}
END_TEST

static const char slow_finalize[] =
    "#include <dlfcn.h>\n"
    "#include <stdlib.h>\n"
    "#include <unistd.h>\n"
    "int PMIx_Finalize(const void *info, size_t count) {\n"
    "    int (*real)(const void *, size_t) =\n"
    "        dlsym(dlopen(\"libpmix.so.2\", RTLD_LAZY | RTLD_NOLOAD), \"PMIx_Finalize\");\n"
    "    if (atoi(getenv(\"PMIX_RANK\")) % 2 == 0)\n"
    "        usleep(300000);\n"
    "    return real(info, count);\n"
    "}\n";

/* The odd ranks begin a context while their neighbours are still connected for the last. */
START_TEST(a_rank_may_be_slow_to_leave_a_context)
{
    write_file("slow.c", slow_finalize);
    assert_status(run("cc -shared -fPIC -o slow.so slow.c"), 0);
    struct result r = launcher_run(
        &mpirun, "$launch env ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "
                 "LD_PRELOAD=./slow.so sh -c '" GUEST "init greet finalize &&" GUEST
                 "init greet finalize init greet finalize &&" GUEST "init greet finalize'");
    assert_status(r, 0);
    assert_has(r.out, "greeted 4\ngreeted 4\ngreeted 4\ngreeted 4\n");
}
END_TEST

/* The daemon stays runnable, as if it had lost its core, just after it answers PMIx_Finalize. */
static const char slow_daemon[] =
    "#include <dlfcn.h>\n"
    "#include <sched.h>\n"
    "#include <time.h>\n"
    "#include <unistd.h>\n"
    "static long now_ms(void) {\n"
    "    struct timespec now;\n"
    "    clock_gettime(CLOCK_MONOTONIC, &now);\n"
    "    return now.tv_sec % 100000 * 1000 + now.tv_nsec / 1000000;\n"
    "}\n"
    "void event_active(void *event, int what, short calls) {\n"
    "    void *pmix = dlopen(\"libpmix.so.2\", RTLD_LAZY | RTLD_NOLOAD);\n"
    "    void (*real)(void *, int, short) = dlsym(RTLD_NEXT, \"event_active\");\n"
    "    void *(*callback_of)(void *) = dlsym(RTLD_NEXT, \"event_get_callback\");\n"
    "    int answers = pmix && callback_of(event) == dlsym(pmix, \"pmix_ptl_base_send\");\n"
    "    real(event, what, calls);\n"
    "    if (answers && gettid() == getpid())\n"
    "        for (long start = now_ms(); now_ms() - start < 50 && now_ms() >= start;)\n"
    "            sched_yield();\n"
    "}\n";

START_TEST(a_daemon_may_be_slow_to_note_that_a_rank_has_left)
{
    write_file("slow.c", slow_daemon);
    assert_status(run("cc -D_GNU_SOURCE -shared -fPIC -o slow.so slow.c"), 0);
    struct result r = launcher_run(
        &mpirun,
        "LD_PRELOAD=$PWD/slow.so $launch env -u LD_PRELOAD WEFT_MCA_boot_pmix_timeout=20s "
        "sh -c '" GUEST "init greet finalize init greet finalize &&" GUEST "init greet finalize'");
    assert_status(r, 0);
    assert_has(r.out, "greeted 4\ngreeted 4\ngreeted 4\n");
}
END_TEST

Suite *test_suite(void)
{
    require("command -v mpirun.openmpi && pkg-config ompi-c",
            "no Open MPI (Debian packages openmpi-bin and libopenmpi-dev)");
    Suite *suite = suite_create("mpirun");
    TCase *tcase = launcher_case(suite, &mpirun);
    tcase_add_test(tcase, a_process_has_one_context);
    tcase_add_test(tcase, a_missing_server_is_an_error);
    tcase_add_test(test_case(suite, "slow"), a_rank_may_be_slow_to_leave_a_context);
    tcase_add_test(test_case(suite, "daemon"), a_daemon_may_be_slow_to_note_that_a_rank_has_left);
    return suite;
}
