/* weft-run: job control, under an interactive shell on a terminal. */
#include "test/launch/script.h"

/*
 * Runs a script whose output is typed at the shell; what the terminal shows is in the file "shown".
 * Each rank of `job` is a wrapper with a command and a daemon. Rank 0's command reads a line.
 */
static void at_a_terminal(const char *script)
{
    write_file("worker", PROCESSES "mark $1\n"
                                   "if [ $1 = 0 ]; then read -r line; echo \"read $line.\";"
                                   "touch done; else exec sleep 1000; fi");
    write_file("rank",
               PROCESSES "mark wrapper$PMI_RANK; setsid -f sh worker daemon$PMI_RANK\n"
                         "[ $PMI_RANK = 0 ] || { sh worker 1 & await test -e done; exit; }\n"
                         "await test -e pid.1 -a -e pid.daemon0 -a -e pid.daemon1\n"
                         "sh worker 0; exit");
    write_file("typist", script);
    /* The input outlasts script, which at its end would wait 2 s for the shell to read it all. */
    struct result r =
        run(PROCESSES "job='weft-run -n 2 sh rank'; shown() { grep -q \"$1\" shown; };"
                      "{ (. ./typist) && touch passed; printf 'kill -9 %%%%1\\nexit\\nexit\\n';"
                      "  await test -e closed; } | "
                      "{ SHELL=/bin/sh env --default-signal script -qc "
                      "  'exec bash --norc --noediting -bi' /dev/null >shown; touch closed; };"
                      "cat shown; test -e passed");
    assert_status(r, 0);
}

#define ALL_STOP "await shown Stopped; await stopped pid.0 pid.1 pid.daemon? pid.wrapper0;"
#define FINISH_IN_FOREGROUND                                                                       \
    "echo 'fg; echo status $?.'; await running pid.*; echo words;"                                 \
    "await shown 'read words.'; await shown 'status 0.'"

START_TEST(ctrl_z_stops_every_process)
{
    at_a_terminal("echo $job; await ready 6; printf '\\32';" ALL_STOP FINISH_IN_FOREGROUND);
}
END_TEST

START_TEST(so_does_a_signal_to_the_launcher)
{
    at_a_terminal("echo $job; await ready 6; parent pid.wrapper0 >supervisor;"
                  "kill -TSTP $(parent supervisor);" ALL_STOP FINISH_IN_FOREGROUND);
}
END_TEST

START_TEST(so_does_a_read_in_the_background)
{
    at_a_terminal("echo \"$job &\"; await ready 6;" ALL_STOP FINISH_IN_FOREGROUND);
}
END_TEST

START_TEST(a_signal_to_the_launcher_continues_them)
{
    at_a_terminal(
        "echo \"mkfifo in; $job 0<>in &\"; await ready 6; parent pid.wrapper0 >supervisor;"
        "kill -TSTP $(parent supervisor);" ALL_STOP
        "for i in $(seq 200); do echo CONT TSTP; done >signals; launcher=$(parent supervisor);"
        "for signal in $(cat signals) CONT; do kill -$signal $launcher; done;"
        "await running pid.*; echo words >in; await shown 'read words.';"
        "await ended pid.* supervisor");
}
END_TEST

START_TEST(a_stopped_job_can_be_ended)
{
    at_a_terminal("echo $job; await ready 6; printf '\\32';" ALL_STOP
                  "echo 'kill %1'; await ended pid.*");
}
END_TEST

START_TEST(a_launcher_that_cannot_stop_leaves_no_rank_stopped)
{
    /* The kernel discards SIGTSTP in a process group that has no shell to continue it. */
    write_file("rank", PROCESSES "setsid -w sh -c '" PROCESSES "mark $PMI_RANK; await test -e go'");
    assert_status(run(PROCESSES "setsid weft-run -n 2 --timeout 100 sh rank & await ready 2;"
                                "kill -TSTP $!; sleep 0.2; touch go; wait $!"),
                  0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("terminal");
    TCase *tcase = test_case(suite, "job control");
    tcase_add_test(tcase, ctrl_z_stops_every_process);
    tcase_add_test(tcase, so_does_a_signal_to_the_launcher);
    tcase_add_test(tcase, so_does_a_read_in_the_background);
    tcase_add_test(tcase, a_signal_to_the_launcher_continues_them);
    tcase_add_test(tcase, a_stopped_job_can_be_ended);
    tcase_add_test(tcase, a_launcher_that_cannot_stop_leaves_no_rank_stopped);
    return suite;
}
