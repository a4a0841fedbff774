/* The collectives on real ranks: their results, and their promises. */
#include "test/support/support.h"

#include <stdlib.h>
#include <string.h>

#define RUN "weft-run --keep-going --timeout 100 "
#define RANDOM " $BUILD/test/coll/random "
#define HOSTS "$SOURCE/test/support/hosts "

/* The ways by which data can go. */
#define BOARD "WEFT_MCA_coll_shm_board_after=0 WEFT_MCA_coll_shm_single_copy_size=32K "
#define STAGED "WEFT_MCA_coll_shm_board_after=0 WEFT_MCA_coll_shm_single_copy_size=1G "
#define MESSAGES "WEFT_MCA_coll=net "
#define TCP "WEFT_MCA_conduit=tcp "

/* Runs a program with settings that depend on its rank, as the arms of a `case` give them. */
#define BY_RANK(arms) " sh -c 'case $PMI_RANK in " arms " esac; exec \"$@\"' -"

static const char *const ways[] = {BOARD, MESSAGES, TCP};

static int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void play_with_losses(const char *way, int ranks, int losses, const char *scene)
{
    struct result r = run("cd $(mktemp -d -p .) && %s" RUN "-n %d %s$BUILD/test/coll/member %s",
                          way, ranks, strstr(way, HOSTS) ? "spread " : "", scene);
    ck_assert_msg(count_in(r.out, "played\n") == ranks - losses && !strstr(r.err, "not so") &&
                      !strstr(r.err, "Sanitizer") && r.status == (losses ? 137 : 0),
                  "%s: status %d: %s%.2000s", r.command, r.status, r.out, r.err);
}

static void play(const char *way, int ranks, const char *scene)
{
    play_with_losses(way, ranks, 0, scene);
}

START_TEST(random_calls_are_right)
{
    static const char *const jobs[] = {
        RUN "-n 1" RANDOM "1 100 2000000",
        RUN "-n 2" RANDOM "2 200 2000000",
        RUN "-n 2" RANDOM "15 3000 12",
        RUN "-n 3" RANDOM "16 1000 12",
        RUN "-n 11" RANDOM "3 100 100000",
        TCP RUN "-n 5" RANDOM "4 100 1000000",
        TCP RUN "-n 4" RANDOM "17 400 10000",
        MESSAGES RUN "-n 6" RANDOM "5 100 1000000",
        "WEFT_MCA_coll=shm " RUN "-n 3" RANDOM "6 100 1000000",
        "WEFT_MCA_coll=hier " RUN "-n 5" RANDOM "7 100 300000",
        STAGED RUN "-n 4" RANDOM "8 100 1000000",
        STAGED RUN "-n 5 --mca coll_shm_stage_size 16K --mca coll_shm_radix 2" RANDOM
                   "9 100 300000",
        BOARD RUN "-n 4 --mca coll_shm_single_copy_size 1K" RANDOM "10 100 300000",
        BOARD RUN "-n 3" RANDOM "11 100 1000000 1",
        BOARD RUN "-n 3" RANDOM "12 100 1000000 2",
        TCP RUN "-n 3" RANDOM "13 100 1000000 2",
        BOARD RUN "-n 5" BY_RANK("1|4) export WEFT_MCA_conduit=tcp;;") RANDOM "14 100 1000000",
    };
    struct result r = run("%s", jobs[_i]);
    assert_status(r, 0);
    ck_assert_str_eq(r.err, "");
}
END_TEST

/* The hosts have 3, 1 and 2 ranks, in order or mixed; or 2 each. */
START_TEST(hier_serves_several_hosts)
{
    static const char *const placements[] = {"111233", "132131", "112233"};
    struct result r =
        run(BOARD HOSTS "-n 3 " RUN "-n 6 --mca conduit shm,tcp "
                        "--mca coll_base_verbose 1 sh -c "
                        "'exec on h$(echo %s | cut -c $((PMI_RANK + 1))) \"$@\"' -" RANDOM
                        "%d 200 500000",
            placements[_i], _i);
    assert_status(r, 0);
    assert_has(r.err, "it is the first that serves 6 ranks on 3 islands");
    assert_has(r.err, _i < 2 ? "has a board for 3 ranks" : "has a board for 2 ranks");
}
END_TEST

/* Here a call uses boards and messages together. */
START_TEST(the_promises_hold_on_several_hosts)
{
    static const char *const scenes[] = {"large-death", "other-calls", "leaving"};
    play_with_losses(BOARD "WEFT_MCA_conduit=shm,tcp " HOSTS, 5, _i == 0, scenes[_i]);
}
END_TEST

START_TEST(sums_have_the_same_bits_in_every_run)
{
    const char *first = output_of("%s" RUN "-n 5" RANDOM "20 100 200000", ways[_i]);
    ck_assert_uint_gt(strlen(first), 8);
    ck_assert_str_eq(output_of("%s" RUN "-n 5" RANDOM "20 100 200000", ways[_i]), first);
}
END_TEST

START_TEST(ranks_with_different_settings_still_agree)
{
    static const char *const settings[] = {"coll=net", "coll_shm_radix=2",
                                           "coll_shm_board_after=1"};
    struct result r =
        run(RUN "-n 4" BY_RANK("2) export WEFT_MCA_%s;;") RANDOM "21 60 300000", settings[_i]);
    assert_status(r, 0);
    assert_has(r.err, "different coll components or settings");
}
END_TEST

START_TEST(every_number_and_reduction_is_right)
{
    play(ways[_i], 3, "numbers");
}
END_TEST

START_TEST(bad_arguments_change_nothing)
{
    play(BOARD, 2, "bad-arguments");
}
END_TEST

START_TEST(a_wide_alltoall_works_in_place_on_some_members)
{
    play(ways[_i], 3, "wide-swap");
}
END_TEST

START_TEST(a_mismatch_is_an_error)
{
    play(ways[_i], 4, "other-calls");
    play(ways[_i], 4, "other-arguments");
    play(ways[_i], 3, "other-blocks");
}
END_TEST

START_TEST(a_mismatch_is_found_after_some_members_have_finished)
{
    play(_i ? MESSAGES "WEFT_MCA_coll_net_broadcast_radix=2 " : BOARD "WEFT_MCA_coll_shm_radix=2 ",
         4, "two-roots");
}
END_TEST

START_TEST(a_mismatch_is_found_after_many_calls)
{
    play(BOARD "WEFT_MCA_coll_shm_radix=2 ", 4, "old-roots");
}
END_TEST

START_TEST(finalize_finds_a_broadcast_that_was_left_out)
{
    play(_i ? TCP : MESSAGES, 4, "skipped-broadcast");
}
END_TEST

START_TEST(a_death_fails_the_others_and_frees_their_buffers)
{
    play_with_losses(ways[_i], 4, 1, "small-death");
    play_with_losses(ways[_i], 4, 1, "large-death");
}
END_TEST

START_TEST(a_root_that_need_not_wait_hears_of_a_death)
{
    play_with_losses(_i ? TCP : MESSAGES, 2, 1, "unheard-death");
}
END_TEST

START_TEST(a_reused_buffer_is_never_taken_for_data)
{
    play(ways[_i], 2, "reuse");
}
END_TEST

START_TEST(only_large_exchanges_take_a_single_copy_by_default)
{
    play("WEFT_MCA_coll_shm_board_after=0 ", 2, "staging");
}
END_TEST

START_TEST(a_refused_single_copy_goes_through_the_stage)
{
    play(BOARD, 2, "refusal");
}
END_TEST

START_TEST(a_call_without_memory_can_be_repeated)
{
    play(_i ? MESSAGES : "WEFT_MCA_coll_shm_board_after=1 ", 3, "shortage");
}
END_TEST

START_TEST(a_lasting_lack_of_memory_holds_up_nobody)
{
    play(BOARD, 3, "famine");
}
END_TEST

START_TEST(a_waiting_rank_serves_and_sleeps)
{
    play(ways[_i], 2, "serving");
}
END_TEST

START_TEST(no_wake_up_is_lost)
{
    play(_i ? STAGED "WEFT_MCA_coll_shm_stage_size=16K " : BOARD, 3, "waking");
}
END_TEST

START_TEST(a_member_that_has_left_holds_up_nobody)
{
    play(ways[_i], _i ? 5 : 9, "leaving");
}
END_TEST

START_TEST(a_request_overtakes_a_large_collective)
{
    play(ways[_i], 2, "overtaking");
}
END_TEST

START_TEST(a_root_runs_only_a_little_ahead)
{
    play(_i ? TCP : MESSAGES, 3, "running-ahead");
}
END_TEST

START_TEST(scratch_memory_is_bounded)
{
    play(ways[_i], 3, "scratch");
}
END_TEST

START_TEST(a_team_takes_a_board_late_and_leaks_nothing)
{
    /* Without this, the freed blocks that malloc keeps at hand would count as in use. */
    play(_i ? "GLIBC_TUNABLES=glibc.malloc.tcache_count=0 " MESSAGES
            : "GLIBC_TUNABLES=glibc.malloc.tcache_count=0 " BOARD,
         3, "boards");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coll");
    TCase *results = test_case(suite, "results");
    tcase_add_loop_test(results, random_calls_are_right, 0, 17);
    tcase_add_loop_test(results, sums_have_the_same_bits_in_every_run, 0, 2);
    tcase_add_loop_test(results, ranks_with_different_settings_still_agree, 0, 3);
    tcase_add_loop_test(results, every_number_and_reduction_is_right, 0, 2);
    tcase_add_loop_test(results, a_wide_alltoall_works_in_place_on_some_members, 0, 2);
    tcase_add_test(results, bad_arguments_change_nothing);

    if (system(HOSTS "true") == 0) { /* NOLINT(cert-env33-c) */
        TCase *hosts = test_case(suite, "hosts");
        tcase_add_loop_test(hosts, hier_serves_several_hosts, 0, 3);
        tcase_add_loop_test(hosts, the_promises_hold_on_several_hosts, 0, 3);
    }

    TCase *mismatches = test_case(suite, "mismatches");
    tcase_add_loop_test(mismatches, a_mismatch_is_an_error, 0, 2);
    tcase_add_loop_test(mismatches, a_mismatch_is_found_after_some_members_have_finished, 0, 2);
    tcase_add_test(mismatches, a_mismatch_is_found_after_many_calls);
    tcase_add_loop_test(mismatches, finalize_finds_a_broadcast_that_was_left_out, 0, 2);

    TCase *failures = test_case(suite, "failures");
    tcase_add_loop_test(failures, a_death_fails_the_others_and_frees_their_buffers, 0, COUNT(ways));
    tcase_add_loop_test(failures, a_root_that_need_not_wait_hears_of_a_death, 0, 2);
    tcase_add_loop_test(failures, a_reused_buffer_is_never_taken_for_data, 0, 2);
    tcase_add_test(failures, only_large_exchanges_take_a_single_copy_by_default);
    tcase_add_test(failures, a_refused_single_copy_goes_through_the_stage);
    tcase_add_loop_test(failures, a_call_without_memory_can_be_repeated, 0, 2);
    tcase_add_test(failures, a_lasting_lack_of_memory_holds_up_nobody);

    TCase *waits = test_case(suite, "waits");
    tcase_add_loop_test(waits, a_waiting_rank_serves_and_sleeps, 0, 2);
    tcase_add_loop_test(waits, no_wake_up_is_lost, 0, 2);
    tcase_add_loop_test(waits, a_member_that_has_left_holds_up_nobody, 0, COUNT(ways));
    tcase_add_loop_test(waits, a_request_overtakes_a_large_collective, 0, COUNT(ways));
    tcase_add_loop_test(waits, a_root_runs_only_a_little_ahead, 0, 2);

    TCase *memory = test_case(suite, "memory");
    tcase_add_loop_test(memory, scratch_memory_is_bounded, 0, 2);
    tcase_add_loop_test(memory, a_team_takes_a_board_late_and_leaks_nothing, 0, 2);
    return suite;
}
