/* Unusual sequences of calls, on real ranks. */
#include "test/support/support.h"

static const char *const corners[] = {
    "destroy", "more",   "backlog", "try",    "stalls", "release", "held",   "stale",  "fed",
    "slot",    "range",  "armed",   "served", "next",   "moved",   "later",  "hidden", "stirred",
    "during",  "beside", "chain",   "owed",   "lonely", "slow",    "control"};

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

Suite *test_suite(void)
{
    Suite *suite = suite_create("conduit sequences");
    TCase *sequences = test_case(suite, "sequences");
    tcase_add_loop_test(sequences, corners_hold, 0, COUNT(corners));
    tcase_add_test(sequences, answers_reach_what_is_attached_after_a_release);
    return suite;
}
