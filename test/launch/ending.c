/* weft-run: every way of ending a job gives all its processes the grace, and none survives it. */
#include "test/launch/script.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * worker NAME needs 0.3 s to save its work after a signal, and prints meanwhile. Each rank is a
 * script with one worker as its command, and another as a daemon in a session of its own.
 */
static void write_wrapped_job(void)
{
    write_file("worker",
               PROCESSES "save() { echo a; sleep 0.3; echo b; echo c; : >saved.$1; exit; }\n"
                         "trap 'save $1' HUP INT QUIT TERM; mark $1; while :; do sleep 0.02; done");
    write_file("rank", PROCESSES "setsid -f sh worker daemon$PMI_RANK\n"
                                 "if [ $PMI_RANK = 0 ]; then sh worker 0; exit; fi\n"
                                 "sh worker 1 & await test -e go; eval \"$(cat go)\"");
}

#define ALL_SAVED "saved.0 saved.1 saved.daemon0 saved.daemon1\n"

static const struct {
    const char *options;
    const char *ending; /* a command, where $job is weft-run and leads its process group */
    int status;
} endings[] = {
    {"", "kill -TERM $job", 128 + SIGTERM},
    {"", "kill -HUP $job", 128 + SIGHUP},
    {"", "kill -TERM -$job", 128 + SIGTERM},
    {"", "kill -KILL $job; await ended pid.*", 128 + SIGKILL},
    {"", "kill -ALRM $job; await ended pid.*", 128 + SIGALRM},
    {"", "kill -KILL $(parent rank.0)", 1},
    {"", "kill -TSTP $job; kill -STOP $(cat pid.*); kill -TERM $job; kill -CONT $job",
     128 + SIGTERM},
    {"", "echo 'exit 5' >new; mv new go", 5},
    {"--keep-going", "echo 'echo cmd=abort exitcode=9 >&$PMI_FD; wait' >new; mv new go", 9},
    {"--keep-going", "kill -KILL $(cat rank.0); echo 'exit' >new; mv new go", 128 + SIGKILL},
};

START_TEST(gives_the_whole_tree_its_grace)
{
    write_wrapped_job();
    /* The output is discarded, as nobody would read it once the supervisor has been killed. */
    struct result r =
        run(PROCESSES "setsid weft-run -n 2 --grace 100 %s sh -c "
                      "'echo $$ >rank.$PMI_RANK; exec bash rank >/dev/null 2>&1' & job=$!;"
                      "await ready 4; %s; wait $job; status=$?;"
                      "echo saved.*; exit $status",
            endings[_i].options, endings[_i].ending);
    assert_status(r, endings[_i].status);
    ck_assert_str_eq(r.out, ALL_SAVED);
}
END_TEST

START_TEST(so_does_the_timeout)
{
    /*
     * The supervisor is held until the workers are ready, by which time its deadline has passed.
     * Only the last rank stops it, as an earlier one could keep it from starting the rest.
     */
    write_wrapped_job();
    struct result r =
        run(PROCESSES
            "weft-run -n 2 --grace 100 --timeout 2 sh -c "
            "'[ $PMI_RANK = 0 ] || kill -STOP $PPID; echo $PPID >held.$PMI_RANK; exec sh rank' &"
            "await ready 4; kill -CONT $(cat held.1); wait $!; echo $? saved.*");
    assert_has(r.out, "\n1 " ALL_SAVED);
}
END_TEST

START_TEST(so_does_a_closed_output_pipe)
{
    write_wrapped_job();
    struct result r =
        run(PROCESSES "{ env --default-signal weft-run -n 2 --grace 100 sh rank; echo $? >status; }"
                      "| { await ready 4; exec <&-; echo 'echo unread; wait' >new; mv new go; };"
                      "echo $(cat status) saved.*");
    ck_assert_str_eq(r.out, "141 " ALL_SAVED);
}
END_TEST

START_TEST(so_does_a_normal_end)
{
    write_wrapped_job();
    struct result r = run("weft-run -n 2 --grace 100 sh -c '" PROCESSES
                          "sh worker $PMI_RANK & setsid -f sh worker daemon$PMI_RANK;"
                          "await ready 4' >/dev/null && echo saved.*");
    ck_assert_str_eq(r.out, ALL_SAVED);
}
END_TEST

START_TEST(so_does_ctrl_c)
{
    write_wrapped_job();
    write_file("rank", "setsid -f sh worker daemon$PMI_RANK; sh worker $PMI_RANK; exit");
    struct result r = run(PROCESSES "{ await ready 4; printf '\\3'; await ended pid.*; } | "
                                    "SHELL=/bin/sh env --default-signal script -qec "
                                    "'exec weft-run -n 2 --grace 100 sh rank' /dev/null >shown;"
                                    "echo $? saved.*");
    ck_assert_str_eq(r.out, "130 " ALL_SAVED);
    assert_lacks(output_of("cat shown"), "weft-run");
}
END_TEST

START_TEST(a_wrapped_program_can_use_weft_during_its_grace)
{
    write_file("rank", RANK "checkpoint; exit");
    struct result r = run(PROCESSES "weft-run -n 3 --grace 100 sh rank & await ready 3; "
                                    "for pid in pid.*; do parent $pid >wrapper.$pid; done; kill $!;"
                                    "await ended wrapper.*; touch stop; wait $!");
    assert_status(r, 128 + SIGTERM);
    ck_assert_str_eq(r.out, "saved after 1 signal\nsaved after 1 signal\nsaved after 1 signal\n");
    ck_assert_str_eq(r.err, "");
}
END_TEST

START_TEST(an_ignored_sigpipe_ends_no_job)
{
    write_file("rank", "while echo unread; do sleep 0.02; done; sleep 1; touch finished");
    assert_status(run("trap '' PIPE; weft-run -n 2 sh rank | true; test -e finished"), 0);
}
END_TEST

#define NEW_PIDS "unshare --map-root-user --pid --fork "

START_TEST(signals_the_ranks_under_a_foreign_proc)
{
    write_file("rank", PROCESSES "trap 'echo told; exit' TERM; mark $PMI_RANK; await false");
    write_file("job", PROCESSES "weft-run -n 2 sh rank & await ready 2; kill $!; wait");
    ck_assert_str_eq(output_of(NEW_PIDS "sh job"), "told\ntold\n");
}
END_TEST

/* Each rank leaves a daemon, in a session of its own, that ignores SIGTERM. */
static const char daemons[] =
    PROCESSES "trap '' TERM; (setsid sleep 1000 & mark daemon.$PMI_RANK $!); mark $PMI_RANK\n"
              "[ $1 = return ] || exec sleep 1000";

START_TEST(leaves_nothing_when_it_ends)
{
    write_file("rank", daemons);
    assert_status(
        run(PROCESSES "weft-run -n 2 --grace 0.1 sh rank return && ready 4 && ended pid.*"), 0);
}
END_TEST

static const char *const victims[] = {"$!", "-$!", "$(parent pid.0)"};

START_TEST(leaves_nothing_when_it_is_killed)
{
    write_file("rank", daemons);
    assert_status(run(PROCESSES "setsid weft-run -n 2 --grace 0.1 sh rank stay & await ready 4;"
                                "mark supervisor $(parent pid.0); kill -9 %s; await ended pid.*",
                      victims[_i]),
                  0);
}
END_TEST

START_TEST(takes_its_ranks_along_when_both_its_processes_are_killed)
{
    write_file("rank", PROCESSES "mark $PMI_RANK; exec sleep 1000");
    assert_status(run(PROCESSES
                      "weft-run -n 2 sh rank & await ready 2; both=\"$! $(parent pid.0)\";"
                      "kill -STOP $both; kill -9 $both; await ended pid.*"),
                  0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ending");
    TCase *tcase = test_case(suite, "grace");
    add_table_test(tcase, gives_the_whole_tree_its_grace, endings);
    tcase_add_test(tcase, so_does_the_timeout);
    tcase_add_test(tcase, so_does_a_closed_output_pipe);
    tcase_add_test(tcase, so_does_a_normal_end);
    tcase_add_test(tcase, so_does_ctrl_c);
    tcase_add_test(tcase, a_wrapped_program_can_use_weft_during_its_grace);
    tcase_add_test(tcase, an_ignored_sigpipe_ends_no_job);
    if (system(NEW_PIDS "true") == 0) // NOLINT(cert-env33-c): a fixed command
        tcase_add_test(tcase, signals_the_ranks_under_a_foreign_proc);
    else
        puts("The /proc of another namespace is not tested: no PID namespace can be made.");

    tcase = test_case(suite, "survivors");
    tcase_add_test(tcase, leaves_nothing_when_it_ends);
    add_table_test(tcase, leaves_nothing_when_it_is_killed, victims);
    tcase_add_test(tcase, takes_its_ranks_along_when_both_its_processes_are_killed);
    return suite;
}
