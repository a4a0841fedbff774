#include "test/launch/launcher.h"

#include <stdlib.h>
#include <string.h>

#define MAX_LAUNCHERS 4

static const struct launcher *launchers[MAX_LAUNCHERS];

int launcher_index(const struct launcher *launcher)
{
    int index = 0;
    while (launchers[index] && launchers[index] != launcher)
        index++;
    if (!launchers[index])
        require("$SOURCE/test/support/hosts true", "no test hosts");
    launchers[index] = launcher;
    return index;
}

const struct launcher *launcher_at(int index)
{
    return launchers[index];
}

struct result launcher_run(const struct launcher *launcher, const char *script)
{
    write_file("job", script);
    setenv("launch", run("printf %%s \"%s\"", launcher->command).out, 1);
    setenv("boot", launcher->boot, 1);
    return run("$SOURCE/test/support/hosts %s sh job", launcher->prepare);
}

START_TEST(runs_the_same_binary)
{
    struct result r = launcher_run(launchers[_i], "$launch" RANK ">out && sort out");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "0 of 4 on h1: self shm tcp tcp\n"
                            "1 of 4 on h1: shm self tcp tcp\n"
                            "2 of 4 on h2: tcp tcp self shm\n"
                            "3 of 4 on h2: tcp tcp shm self\n");
}
END_TEST

START_TEST(conforms)
{
    struct result r = launcher_run(launchers[_i], "$launch weft-check boot $boot");
    assert_status(r, 0);
    assert_has(r.out, "0 skipped, on 4 ranks");
}
END_TEST

START_TEST(lets_ranks_say_why_they_cannot_start)
{
    struct result r = launcher_run(launchers[_i], "$launch env WEFT_MCA_conduit=shm" RANK);
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "rank: ");
    assert_has(r.err, "in common");
}
END_TEST

START_TEST(a_bad_setting_on_one_rank_fails_them_all)
{
    write_file("rank",
               "[ ${PMIX_RANK:-$PMI_RANK} != 3 ] || export WEFT_MCA_boot_end_orphans=perhaps\n" RANK
               "; exit 0");
    struct result r =
        launcher_run(launchers[_i], "$launch sh rank 2>&1 | grep -o 'perhaps. is not' | wc -l");
    ck_assert_str_eq(r.out, "4\n");
}
END_TEST

START_TEST(a_rank_that_never_comes_hangs_nobody)
{
    write_file("rank", "[ ${PMIX_RANK:-$PMI_RANK} = 1 ] || exec" RANK);
    struct result r =
        launcher_run(launchers[_i], "$launch env WEFT_MCA_boot_${boot}_timeout=1s sh rank");
    ck_assert_int_ne(r.status, 0);
    /* mpirun may notice first. */
    ck_assert_msg(strstr(r.err, "has not called weft_init, after 1 s") ||
                      strstr(r.err, "exiting improperly"),
                  "%s", r.err);
}
END_TEST

START_TEST(a_rank_that_gives_up_alone_ends_the_job)
{
    /*
     * Rank 0 makes the job's key, between two fences. Its wrapper outlives it, but does not fork:
     * Slurm kills by walking the tree of processes, and would miss a child that is born meanwhile.
     */
    write_file("rank", "[ ${PMIX_RANK:-$PMI_RANK} != 0 ] || export LD_PRELOAD=./unlucky.so\n"
                       "ASAN_OPTIONS=verify_asan_link_order=0" RANK "; exec sleep 1000");
    write_file("unlucky.c", "long getrandom(void) { return 0; }\n");
    struct result r =
        launcher_run(launchers[_i], "cc -shared -fPIC -o unlucky.so unlucky.c && $launch sh rank");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "rank 0 cannot start, and ends the job: cannot make the job's key");
}
END_TEST

START_TEST(abort_ends_the_job)
{
    struct result r = launcher_run(launchers[_i], "$launch" RANK "abort 42");
    if (launchers[_i]->loses_abort_code)
        ck_assert_int_ne(r.status, 0);
    else
        assert_status(r, 42);
    assert_has(r.out, "last words");
}
END_TEST

/* Open MPI 5's mpirun sometimes warns about a setpgid call of its own. */
START_TEST(exit_ends_the_job_in_good_order)
{
    struct result r = launcher_run(
        launchers[_i],
        "for code in 0 42; do rm -f ready.*;"
        "$launch env WEFT_MCA_boot_exit_timeout=1000s" LEAVER "$code afHb >out 2>errors.$code;"
        "echo $? $(sort out | grep ^rank); done; grep -v setpgid errors.0");
    ck_assert_str_eq(r.out, "0 rank 0 rank 1 rank 2 rank 3\n42 rank 0 rank 1 rank 2 rank 3\n");
}
END_TEST

START_TEST(exit_ends_ranks_that_are_outside_weft)
{
    struct result r = launcher_run(launchers[_i], "$launch" LEAVER "0 cwsE");
    if (!launchers[_i]->loses_abort_code)
        assert_status(r, 0);
    assert_has(r.out, "rank 1\n");
    assert_has(r.out, "rank 3\n");
    /* A launcher may wake rank 2 after it has killed another host's ranks, which are then lost. */
    assert_lacks(r.err, "from rank 1");
    assert_lacks(r.err, "from rank 3");
    assert_lacks(r.err, "rank 3 is lost");
}
END_TEST

START_TEST(a_rank_that_skips_finalize_hangs_nobody)
{
    struct result r = launcher_run(launchers[_i], "$launch" RANK "quit 0");
    assert_has(r.err, "last words");
    ck_assert(r.status != 0 || strstr(r.out, "WEFT_ERR_PEER_LOST"));
    assert_lacks(r.out, "WEFT_OK");
}
END_TEST

START_TEST(a_killed_launcher_leaves_no_orphan)
{
    assert_status(launcher_run(launchers[_i], PROCESSES "$launch" RANK "linger & await ready 4;"
                                                        "kill -9 $!; await ended pid.*"),
                  0);
}
END_TEST

START_TEST(nor_do_its_killed_daemons)
{
    assert_status(launcher_run(launchers[_i], PROCESSES "$launch" RANK "linger & await ready 4;"
                                                        "kill -9 $(parent pid.0) $(parent pid.2);"
                                                        "await ended pid.*"),
                  0);
}
END_TEST

/* The ranks on h1 and h2 can be seen from h0, as the hosts share their processes. */
START_TEST(a_stall_is_noticed_and_explained)
{
    struct result r =
        launcher_run(launchers[_i], PROCESSES
                     "$launch env WEFT_MCA_conduit_stall_time=1s $BUILD/test/where/stuck late 0 "
                     "2>log & await grep -qs 'no. 6 on' log; weft-info --where $!;"
                     "touch go; wait $! && grep 'no. 6 on' log >&2");
    assert_status(r, 0);
    assert_has(r.err, "in weft_barrier no. 6 on endpoint 1, and rank 0 has not come");
    ck_assert_str_eq(output_of("grep -c 'no. 6 on' log"), "1\n");
    assert_has(r.out, "3 ranks (1-3)  in weft_barrier no. 6 on endpoint 1");
    assert_has(r.out, "Suspect: rank 0, process ");
}
END_TEST

TCase *launcher_case(Suite *suite, const struct launcher *launcher)
{
    int index = launcher_index(launcher);
    const TTest *const tests[] = {runs_the_same_binary,
                                  conforms,
                                  lets_ranks_say_why_they_cannot_start,
                                  a_bad_setting_on_one_rank_fails_them_all,
                                  a_rank_that_never_comes_hangs_nobody,
                                  a_rank_that_gives_up_alone_ends_the_job,
                                  abort_ends_the_job,
                                  exit_ends_the_job_in_good_order,
                                  exit_ends_ranks_that_are_outside_weft,
                                  a_rank_that_skips_finalize_hangs_nobody,
                                  a_killed_launcher_leaves_no_orphan,
                                  nor_do_its_killed_daemons};
    TCase *tcase = test_case(suite, launcher->name);
    for (size_t i = 0; i < COUNT(tests); i++)
        tcase_add_loop_test(tcase, tests[i], index, index + 1);
    add_sharing_tests(tcase, launcher);
    if (wants_slow("a_stall_is_noticed_and_explained"))
        tcase_add_loop_test(test_case(suite, "stall"), a_stall_is_noticed_and_explained, index,
                            index + 1);
    return tcase;
}
