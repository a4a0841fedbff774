/* What the rml's calls wait for, how they match, and what they do when a peer or memory fails. */
#include "test/control/control.h"

#define JOB "weft-run --timeout 60 --keep-going "
#define WAITER " \"$BUILD/test/control/waiter\""
#define MATCHER " \"$BUILD/test/control/matcher\""
#define STARVED " \"$BUILD/test/control/starved\""

static const char *const components[] = {"oob", "am"};
static const char *const batches[] = {"large", "small"};

static void assert_both_ended_well(struct result result)
{
    assert_status(result, 0);
    ck_assert_str_eq(result.out, "WEFT_OK\nWEFT_OK\n");
}

static void assert_survivor_printed(struct result result, const char *text)
{
    assert_status(result, KILLED);
    assert_lacks(result.err, "not so");
    assert_has(result.out, text);
}

START_TEST(two_ranks_may_both_send_before_they_receive)
{
    assert_both_ended_well(
        run(JOB "-n 2 --mca rml %s" WAITER " exchange %s", components[_i / 2], batches[_i % 2]));
}
END_TEST

START_TEST(sends_do_not_wait_for_a_busy_addressee)
{
    assert_both_ended_well(run(JOB "-n 2 --mca rml %s" WAITER " busy-addressee %s",
                               components[_i / 2], batches[_i % 2]));
}
END_TEST

/* The default allowance is enough too, unless the machine is loaded. */
START_TEST(a_message_arrives_while_its_sender_computes)
{
    assert_both_ended_well(
        run(JOB "-n 2 --mca rml_push_time 60s --mca rml %s" WAITER " busy-sender", components[_i]));
}
END_TEST

START_TEST(calls_that_may_wait_do_so_at_a_full_queue)
{
    assert_both_ended_well(run(JOB "-n 2 --mca rml_queue_size 1K --mca rml_window_size 4K "
                                   "--mca rml_unexpected_size 1K" WAITER " full-queues"));
}
END_TEST

START_TEST(a_send_that_waits_for_ten_seconds_warns_once)
{
    struct result result =
        run(JOB "-n 2 --mca rml_queue_size 1K --mca rml_window_size 1K --mca notifier stderr "
                "--mca rml_unexpected_size 1K" WAITER " past-the-queue");
    assert_both_ended_well(result);
    assert_times(result.err, "rml_queue_size", 1);
    assert_has(result.err, "a send has waited 10 s");
}
END_TEST

#define BRIEF_HOLD JOB "-n 2 --mca rml_hold_time 20ms "

static const char *const ways[] = {"wait", "wait-any", "poll", "callback", "persistent-any"};

START_TEST(a_receive_gets_a_message_from_behind_kept_ones)
{
    assert_both_ended_well(run(JOB "-n 2 --mca rml_hold_time %s --mca rml_awaited_size 3M" WAITER
                                   " last-first %s",
                               _i ? "20ms" : "1h", ways[_i]));
}
END_TEST

START_TEST(a_receive_fails_if_too_much_lies_before_its_message)
{
    assert_both_ended_well(run(
        BRIEF_HOLD "--mca rml_unexpected_size 1M --mca rml_awaited_size 512K" WAITER " starved %s",
        ways[_i]));
}
END_TEST

START_TEST(a_sender_that_nothing_waits_for_stays_held_back)
{
    assert_both_ended_well(run(BRIEF_HOLD "--mca rml_unexpected_size 1M" WAITER " unawaited"));
}
END_TEST

/* Searching from the start each time would take 10^10 steps, and pass the job's timeout. */
START_TEST(matching_does_not_slow_down_in_a_crowd)
{
    assert_status(
        run(JOB "-n 2 --mca rml_unexpected_size 1G" MATCHER " %s", _i ? "receives" : "messages"),
        0);
}
END_TEST

START_TEST(matching_follows_its_rules)
{
    assert_status(run(JOB "-n 4" MATCHER " model"), 0);
}
END_TEST

static const char *const last_senders[][2] = {
    {"", "any"},
    {"", "job"},
    {"", "vpid"},
    {"--mca rml am", "any"},
    {"--mca rml am --mca conduit tcp", "job"},
    {"--mca routed radix --mca routed_radix_fanout 1", "any"},
};

START_TEST(a_wildcard_wait_ends_with_its_last_sender)
{
    assert_survivor_printed(
        run(JOB "-n 5 %s" WAITER " last-sender %s", last_senders[_i][0], last_senders[_i][1]),
        "WEFT_OK\n");
}
END_TEST

static const char *const calls[] = {"ping", "collect", "send", "receive", "connect"};

START_TEST(no_wait_outlasts_a_stranger)
{
    assert_survivor_printed(
        run(JOB "-n 2 --mca rml %s" WAITER " silent-death %s", components[_i % 2], calls[_i / 2]),
        "WEFT_OK\n");
}
END_TEST

START_TEST(calls_that_end_at_once_still_serve_peers)
{
    assert_both_ended_well(run(JOB "-n 2 --mca rml_queue_size 1G" WAITER " spin %s", calls[_i]));
}
END_TEST

START_TEST(finalize_reports_messages_lost_in_silence)
{
    struct result result = run(JOB "-n 2 --mca rml %s" WAITER " undelivered %s", components[_i % 2],
                               _i / 2 ? "broadcast" : "");
    assert_survivor_printed(result, "WEFT_ERR_PEER_LOST: control messages to ");
    assert_has(result.out, ".1 may be lost");
}
END_TEST

static const char *const reports[] = {"callback", "exception", "loss",
                                      "wait",     "receive",   "received"};

START_TEST(finalize_does_not_repeat_or_invent_a_loss)
{
    assert_survivor_printed(run(JOB "-n 2 --mca rml_push_time %s" WAITER " undelivered %s",
                                strcmp(reports[_i], "received") ? "50ms" : "60s", reports[_i]),
                            "WEFT_OK\n");
}
END_TEST

static const char *const shortages[] = {
    "-n 2" STARVED " waits",
    "-n 1" STARVED " callbacks",
    "-n 1" STARVED " collecting",
};

START_TEST(a_receive_that_lacks_memory_loses_nothing)
{
    assert_status(run(JOB "%s", shortages[_i]), 0);
}
END_TEST

static const char *const first_calls[] = {
    "-n 3" STARVED " first-send",
    "-n 4 --mca routed binomial" STARVED " first-send",
    "-n 1" STARVED " listening",
};

START_TEST(a_call_that_lacks_memory_changes_nothing)
{
    int nth = 1;
    while (*output_of("rm -f sent; " JOB "%s %d", first_calls[_i], nth))
        nth++;
    ck_assert_int_gt(nth, 5);
}
END_TEST

START_TEST(a_notice_that_lacks_memory_is_sent_once)
{
    write_file("help", "[news]\nthe news\n");
    struct result result = run("WEFT_MCA_notifier=stderr" STARVED " notices");
    assert_status(result, 0);
    assert_times(result.err, "the news", (int)strtol(result.out, NULL, 10));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("waits");
    TCase *tests = test_case(suite, "sending");
    tcase_add_loop_test(tests, two_ranks_may_both_send_before_they_receive, 0, 4);
    tcase_add_loop_test(tests, sends_do_not_wait_for_a_busy_addressee, 0, 4);
    tcase_add_loop_test(tests, a_message_arrives_while_its_sender_computes, 0, 2);
    tcase_add_test(tests, calls_that_may_wait_do_so_at_a_full_queue);
    tcase_add_test(tests, a_send_that_waits_for_ten_seconds_warns_once);
    tcase_add_loop_test(tests, calls_that_end_at_once_still_serve_peers, 0, COUNT(calls));
    tests = test_case(suite, "holding");
    tcase_add_loop_test(tests, a_receive_gets_a_message_from_behind_kept_ones, 0, COUNT(ways));
    tcase_add_loop_test(tests, a_receive_fails_if_too_much_lies_before_its_message, 0, COUNT(ways));
    tcase_add_test(tests, a_sender_that_nothing_waits_for_stays_held_back);
    tests = test_case(suite, "matching");
    tcase_add_loop_test(tests, matching_does_not_slow_down_in_a_crowd, 0, 2);
    tcase_add_test(tests, matching_follows_its_rules);
    tests = test_case(suite, "deaths");
    tcase_add_loop_test(tests, a_wildcard_wait_ends_with_its_last_sender, 0, COUNT(last_senders));
    tcase_add_loop_test(tests, no_wait_outlasts_a_stranger, 0, 8);
    tcase_add_loop_test(tests, finalize_reports_messages_lost_in_silence, 0, 4);
    tcase_add_loop_test(tests, finalize_does_not_repeat_or_invent_a_loss, 0, COUNT(reports));
    tests = test_case(suite, "memory");
    tcase_add_loop_test(tests, a_receive_that_lacks_memory_loses_nothing, 0, COUNT(shortages));
    tcase_add_loop_test(tests, a_call_that_lacks_memory_changes_nothing, 0, COUNT(first_calls));
    tcase_add_test(tests, a_notice_that_lacks_memory_is_sent_once);
    return suite;
}
