/* Unusual and random sequences of calls, on real ranks. */
#include "test/support/support.h"

#define LEAST                                                                                      \
    "--mca conduit_credits 1 --mca conduit_transfers 1 --mca conduit_queue_size 1 "                \
    "--mca conduit_credit_bank 3 --mca conduit_credit_epoch 2 --mca conduit_spin_time 0us "

static const char *const corners[] = {"destroy", "more",   "backlog", "try",    "stalls",
                                      "release", "held",   "stale",   "fed",    "slot",
                                      "range",   "armed",  "served",  "next",   "moved",
                                      "later",   "hidden", "stirred", "during", "beside"};

START_TEST(corners_hold)
{
    assert_status(run("mkfifo pipe second-pipe && for conduit in shm tcp; do"
                      "  weft-run -n 2 --mca conduit $conduit --mca conduit_credit_mode static"
                      "    --mca conduit_shm_ring_size 16K --mca conduit_tcp_frame_size 1K"
                      "    $BUILD/test/conduit/corners %s || exit; "
                      "done",
                      corners[_i]),
                  0);
}
END_TEST

START_TEST(answers_reach_what_is_attached_after_a_release)
{
    assert_status(
        run("for conduit in shm tcp; do"
            "  weft-run -n 4 --mca conduit $conduit $BUILD/test/conduit/corners after || exit; "
            "done"),
        0);
}
END_TEST

static const char *const settings[] = {
    "-n 3 --mca conduit shm",
    "-n 2 --mca conduit tcp",
    "-n 2 --mca conduit shm --mca conduit_shm_ring_size 8K " LEAST,
    "-n 2 --mca conduit shm --mca conduit_shm_ring_size 8K --mca conduit_credits 200",
    "-n 3 --mca conduit tcp --mca conduit_tcp_frame_size 1K " LEAST,
};

START_TEST(random_calls_lose_nothing)
{
    for (int flags = 0; flags < 3; flags++)
        assert_status(
            run("weft-run %s $BUILD/test/conduit/stress %d 2 %d", settings[_i], _i + flags, flags),
            0);
}
END_TEST

START_TEST(so_do_random_calls_on_lanes)
{
    assert_status(run("weft-run %s $BUILD/test/conduit/stress %d 2 %d %d", settings[_i], _i, _i % 3,
                      3 - _i % 3),
                  0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("conduit sequences");
    TCase *sequences = test_case(suite, "sequences");
    tcase_add_loop_test(sequences, corners_hold, 0, COUNT(corners));
    tcase_add_test(sequences, answers_reach_what_is_attached_after_a_release);
    tcase_add_loop_test(sequences, random_calls_lose_nothing, 0, COUNT(settings));
    tcase_add_loop_test(sequences, so_do_random_calls_on_lanes, 0, COUNT(settings));
    return suite;
}
