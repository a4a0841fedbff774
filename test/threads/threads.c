/* Threads, workers and lanes, on real ranks. scenes.c has the ranks' side. */
#include "test/support/support.h"

#define RUN "weft-run --timeout 200 "
#define SCENES " $BUILD/test/threads/scenes "

static const char *const conduits[] = {"shm", "tcp"};

/* A job of two, unless the options say otherwise. Its numbers are weft_init's flags and workers. */
static const struct {
    const char *options;
    const char *scene;
} anywhere[] = {
    {"", "reply_running 1 1"},
    {"", "reply_running 0 2 destroy"},
    {"", "between_handlers 0 2"},
    {"-n 1", "withdrawn 1 1 register"},
    {"-n 1", "withdrawn 0 2 disable"},
    {"-n 1", "withdrawn 1 1 cancel"},
    {"", "withdrawn 1 1 loss"},
    {"-n 3", "apart 0 1"},
    {"-n 3", "apart 0 1 endpoint"},
    {"-n 3", "apart 0 2"},
    {"", "failures 0 1"},
    {"", "failures 0 2"},
    {"", "many 0 1"},
    {"", "many 2 3"},
    {"", "misuse 0 2"},
    {"", "covered 0 1 quiesce"},
    {"", "covered 0 3 quiesce"},
    {"", "covered 2 3 handle"},
    {"", "covered 0 3 handle"},
    {"", "covered 0 3 destroy"},
    {"", "covered 0 3 finalize"},
    {"", "regions 0 1"},
    {"", "regions 0 3"},
    {"", "last_words 0 1"},
    {"", "last_words 2 2"},
    {"", "dropped 0 3"},
    {"", "too_late 0 2"},
    {"", "left_busy 0 2 2"},
    {"", "left_busy 0 2 3"},
    {"", "parallel 0 3"},
    {"", "unattended 0 3 barrier"},
    {"", "unattended 0 3 wait"},
    {"", "unattended 0 3 word"},
    {"", "unattended 0 3 progress"},
    {"", "unattended 0 3 flush"},
    {"", "unattended 0 3 foreign"},
    {"", "unattended 2 3 foreign"},
    {"", "unattended 0 3 thread"},
    {"", "unattended 0 3 left"},
    {"", "behind_handler 0 3 0"},
    {"", "behind_handler 0 3 1"},
    {"", "behind_handler 0 3 2"},
    {"-n 3", "teams 1 1"},
    {"-n 4", "teams 0 2"},
    {"", "idle 2 3"},
};

START_TEST(scenes_hold)
{
    for (int i = 0; i < COUNT(conduits); i++)
        assert_status(run("mkdir %d && cd %d &&" RUN "-n 2 %s --mca conduit %s" SCENES "%s", i, i,
                          anywhere[_i].options, conduits[i], anywhere[_i].scene),
                      0);
}
END_TEST

static const char *const callbacks[] = {"handler", "completion", "receive"};

START_TEST(a_callback_holds_up_no_other_thread)
{
    assert_status(run(RUN "-n 2 --mca conduit shm" SCENES "blocked 1 1 %s", callbacks[_i]), 0);
}
END_TEST

START_TEST(a_handler_on_any_worker_can_end_the_job)
{
    struct result r = run(RUN "-n 2 --mca conduit %s" SCENES "exit_in_handler 0 3", conduits[_i]);
    assert_status(r, 3);
    assert_has(r.out, "rank 0 was here");
    assert_has(r.out, "rank 1 was here");
}
END_TEST

START_TEST(a_handler_that_a_thread_waits_for_can_end_the_job)
{
    struct result r = run(RUN "-n 2" SCENES "exit_in_handler 1 1 awaited");
    assert_status(r, 0);
    assert_has(r.out, "rank 1 was here");
    ck_assert_str_eq(r.err, "");
}
END_TEST

START_TEST(a_warning_on_any_worker_reaches_the_notifier)
{
    struct result r = run(RUN "-n 2 --mca notifier stderr" SCENES "failures 0 4 2>&1 |"
                              "grep -c 'from rank 0 .* refused'");
    ck_assert_str_eq(r.out, "4\n");
}
END_TEST

static const struct {
    const char *job;
    const char *threads;
} starts[] = {
    {"-n 2" SCENES "count_threads 0 0", "1 workers; 0 threads, WEFT_ERR_STATE, 0 threads\n"},
    {"-n 2" SCENES "count_threads 0 64", "64 workers; 0 threads, WEFT_OK, 1 threads\n"},
    {"-n 2" SCENES "count_threads 2 1", "1 workers; 1 threads, WEFT_OK, 1 threads\n"},
};

START_TEST(the_thread_starts_when_asked)
{
    ck_assert_str_eq(output_of(RUN "%s", starts[_i].job), starts[_i].threads);
}
END_TEST

START_TEST(the_thread_takes_a_free_core)
{
#define PLACE "--bind-to core" SCENES "place_thread 2 1"
#define ONE_CPU "taskset -c $(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status) "
    bool has_spare = run(RUN "-n 2 --bind-to core sh -c 'grep Cpus_allowed: /proc/self/status' |"
                             "sort -u | wc -l | grep -x 2")
                         .status == 0;
    ck_assert_str_eq(output_of(RUN "-n 1 " PLACE), has_spare ? "apart\n" : "shared\n");
    ck_assert_str_eq(output_of(RUN "-n 1 --mca conduit_bind_thread 0 " PLACE), "shared\n");
    ck_assert_str_eq(output_of(ONE_CPU RUN "-n 1 " PLACE), "shared\n");
    ck_assert_str_eq(output_of(ONE_CPU SCENES "place_thread 2 1"), "shared\n");
    ck_assert_str_eq(output_of(RUN "-n $(nproc) " PLACE " | sort -u"), "shared\n");
}
END_TEST

START_TEST(a_conduit_that_does_not_reopen_gets_one_worker)
{
    assert_status(
        run("sed 's/TEMPLATE/mine/g' $SOURCE/components/conduit/template.c | cc "
            "-D_GNU_SOURCE -I$SOURCE/include -shared -fPIC -o weft_conduit_mine.so -x c -"),
        0);
    struct result r = run(RUN "-n 2 --mca mca_base_component_path $PWD --mca conduit mine" SCENES
                              "count_threads 0 3");
    assert_status(r, 0);
    assert_has(r.out, "1 workers;");
    assert_has(r.err, "one worker, as the conduit mine cannot be opened for several");
}
END_TEST

START_TEST(a_bad_number_of_workers_is_refused)
{
    assert_has(run(RUN "-n 2 sh -c '" SCENES "idle 0 $((PMI_RANK + 2))'").err,
               "rank 0 asks for 2 workers, but rank 1 for 3");
    assert_has(run(SCENES "idle 0 65").err, "a context has at most 64 workers");
}
END_TEST

START_TEST(survivors_carry_on)
{
    assert_status(run("$SOURCE/test/faults/kill --workers --runs 8 --tries 3 %s", conduits[_i]), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    TCase *tcase = test_case(suite, "scenes");
    tcase_add_loop_test(tcase, scenes_hold, 0, COUNT(anywhere));
    tcase_add_loop_test(tcase, a_callback_holds_up_no_other_thread, 0, COUNT(callbacks));
    tcase_add_loop_test(tcase, survivors_carry_on, 0, COUNT(conduits));
    tcase_add_test(tcase, a_warning_on_any_worker_reaches_the_notifier);

    /* ThreadSanitizer's own thread would be counted here. */
    tcase = test_case(suite, "process");
    tcase_add_loop_test(tcase, a_handler_on_any_worker_can_end_the_job, 0, COUNT(conduits));
    tcase_add_test(tcase, a_handler_that_a_thread_waits_for_can_end_the_job);
    tcase_add_loop_test(tcase, the_thread_starts_when_asked, 0, COUNT(starts));
    tcase_add_test(tcase, the_thread_takes_a_free_core);
    tcase_add_test(tcase, a_conduit_that_does_not_reopen_gets_one_worker);
    tcase_add_test(tcase, a_bad_number_of_workers_is_refused);
    return suite;
}
