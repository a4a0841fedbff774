/* Peers that die, and peers that only seem to. */
#include "test/faults/pair.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* 28 seeds go through every moment with every number of ranks. test/fabric does so on rdma. */
START_TEST(survivors_carry_on)
{
    assert_status(run("$SOURCE/test/faults/kill --runs 28 --tries 3 %s", conduits[_i]), 0);
}
END_TEST

/* 21 seeds go through every size of job with every rml. test/fabric runs some on rdma. */
START_TEST(survivors_shrink_and_agree)
{
    assert_status(run("$SOURCE/test/faults/kill --recover --runs 21 --tries 3 %s", conduits[_i]),
                  0);
}
END_TEST

/* A death can split a vote, so that some ranks move on while others still listen. */
START_TEST(a_death_at_any_write_of_finalize_is_the_only_loss)
{
    static const char *const scenes[] = {"0 letters", "0 relay", "1 letters", "1 relay", "0 drop"};
    int nth = 0;
    for (bool through = false; !through;) {
        struct result result = run("weft-run -n 4 --keep-going --timeout 100 --mca conduit tcp "
                                   "$BUILD/test/faults/parting %s %d",
                                   scenes[_i], ++nth);
        through = strstr(result.out, "through");
        ck_assert_msg(through ? result.status == 0
                              : strcmp(result.out, "survived\nsurvived\nsurvived\n") == 0,
                      "at write %d: %s%s", nth, result.out, result.err);
    }
    ck_assert_int_gt(nth, 1);
}
END_TEST

static void expect_losses(const char *conduit, const char *rml, const char *mode,
                          const char *losses)
{
    struct result result = run("weft-run -n 4 --keep-going --timeout 60 --mca conduit %s "
                               "--mca rml %s $BUILD/test/faults/absentee %s | sort",
                               conduit, rml, mode);
    assert_status(result, strcmp(mode, "dies") == 0 ? 128 + SIGKILL : 0);
    ck_assert_msg(strcmp(result.out, losses) == 0, "%s%s", result.out, result.err);
}

START_TEST(a_second_death_in_a_busy_finalize_is_told_and_answered)
{
    expect_losses(conduits[_i / 2], _i % 2 ? "am" : "oob", "dies", "0 lost 0011\n1 lost 0011\n");
}
END_TEST

START_TEST(a_drop_lets_the_job_end_without_a_rank_that_hangs)
{
    expect_losses(conduits[_i / 2 % 2], _i % 2 ? "am" : "oob", _i / 4 ? "stalls" : "hangs",
                  "0 lost 0010\n1 lost 0010\n2 lost 1101\n3 lost 0010\n");
}
END_TEST

START_TEST(a_live_rank_0_that_is_dropped_ends_alone)
{
    expect_losses(conduits[_i / 2], _i % 2 ? "am" : "oob", "drops",
                  "0 lost 0111\n1 lost 1000\n2 lost 1000\n3 lost 1000\n");
}
END_TEST

START_TEST(a_dropped_relay_is_lost_to_all_and_routed_around)
{
    setenv("WEFT_MCA_routed", _i / 2 ? "radix" : "binomial", 1);
    setenv("WEFT_MCA_routed_radix_fanout", "1", 1);
    expect_losses("shm", _i % 2 ? "am" : "oob", "parts",
                  "0 lost 0010\n1 lost 0010\n2 lost 1101\n3 lost 0010\n");
}
END_TEST

static int send_and_die(struct rank *self)
{
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    unsigned before = self->handled;
    rank_meet(self);
    for (int i = 0; i < 5 && self->rank == 1; i++)
        MUST(!weft_am_request(self->ep, 0, RANK_ECHO, NULL, 0, NULL, 0, 0));
    if (self->rank == 1)
        raise(SIGKILL);
    rank_meet(self);
    while (!self->losses)
        MUST(!weft_wait(self->w, WEFT_FOREVER));
    MUST(self->handled == before + 5);
    return weft_finalize(self->w);
}

START_TEST(last_words_come_before_the_loss)
{
    int statuses[2];
    pair_run(send_and_die, conduits[_i], 0, statuses);
    ck_assert_int_eq(statuses[0], 0);
    ck_assert_int_eq(statuses[1], 128 + SIGKILL);
}
END_TEST

static int die_unmet(struct rank *self)
{
    MUST(!rank_init(self));
    if (self->rank == 1)
        return 0;
    rank_meet(self);
    MUST(weft_ep_create(self->w, &self->ep) == WEFT_ERR_PEER_LOST && self->losses == 1);
    return weft_finalize(self->w);
}

START_TEST(a_peer_that_went_before_any_contact_is_lost)
{
    pair_pass(die_unmet, conduits[_i]);
}
END_TEST

/* The child outlives its parent until rank 0, which holds the other end of `fd`, has ended. */
static int die_leaving_a_child(struct rank *self)
{
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    rank_meet(self);
    if (self->rank == 1) {
        char byte;
        return fork() == 0 ? (int)read(self->fd, &byte, 1) : 0;
    }
    MUST(weft_barrier(self->ep, NULL) == WEFT_ERR_PEER_LOST);
    return weft_finalize(self->w);
}

START_TEST(a_forked_child_does_not_hide_a_death)
{
    pair_pass(die_leaving_a_child, conduits[_i]);
}
END_TEST

/* Rank 0 floods a peer that is stopped for longer than conduit_peer_timeout. */
static int stop_for_a_while(struct rank *self)
{
    static char data[WEFT_MAX_MEDIUM];
    setenv("WEFT_MCA_conduit_peer_timeout", "3s", 1);
    setenv("WEFT_MCA_rml_unix_sockets", "false", 1); /* only TCP has a timeout */
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    pid_t stopped = getpid();
    rank_meet(self);
    if (self->rank == 1) {
        MUST(write(self->fd, &stopped, sizeof stopped) == sizeof stopped);
    } else {
        MUST(read(self->fd, &stopped, sizeof stopped) == sizeof stopped);
        MUST(kill(stopped, SIGSTOP) == 0);
        for (int i = 0; i < 200; i++)
            MUST(!weft_put(self->ep, 1, 0, data, sizeof data, WEFT_IMPLICIT, NULL));
        MUST(!weft_am_request(self->ep, 1, RANK_ECHO, NULL, 0, NULL, 0, 0));
        MUST(weft_rml_ping(self->w, weft_rml_name(self->w, 1), 1) != WEFT_ERR_PEER_LOST);
        for (int i = 0; i < 4; i++)
            weft_wait(self->w, 1000);
        MUST(kill(stopped, SIGCONT) == 0);
    }
    MUST(!weft_flush(self->ep) && !weft_barrier(self->ep, NULL));
    MUST(!rank_exchange(self) && !self->losses);
    return weft_finalize(self->w);
}

START_TEST(a_stopped_peer_is_not_lost)
{
    pair_pass(stop_for_a_while, conduits[_i]);
}
END_TEST

#define SLEEPER " --timeout 100 --mca conduit_peer_timeout 3s $BUILD/test/faults/sleeper "

START_TEST(a_rank_that_stops_after_the_last_vote_holds_up_nobody)
{
    ck_assert_str_eq(
        output_of("weft-run -n 3 --mca conduit tcp --mca conduit_base_verbose 2" SLEEPER "late"),
        "slept\n");
}
END_TEST

START_TEST(more_callers_than_a_backlog_holds_lose_nobody)
{
#define SHORT_BACKLOG                                                                              \
    "$SOURCE/test/support/isolated sh -c 'echo 8 >/proc/sys/net/core/somaxconn && \"$@\"' - "
    if (run(SHORT_BACKLOG "true").status != 0) {
        puts("Skipped a case, as somaxconn cannot be set in a network namespace");
        return;
    }
    ck_assert_str_eq(
        output_of(SHORT_BACKLOG "weft-run -n 18 --mca conduit tcp --mca rml am" SLEEPER "early"),
        "slept\n");
}
END_TEST

START_TEST(the_farm_requeues_a_killed_workers_task)
{
    struct result result = run("weft-run -n 4 --keep-going --mca conduit %s "
                               "$BUILD/contrib/examples/farm/farm --kill 2",
                               conduits[_i]);
    assert_status(result, 128 + SIGKILL);
    assert_has(result.out, "worker 2 is lost; task ");
    assert_has(result.out, "78498 primes below 1000000\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("peers");
    int count = count_conduits();
    TCase *deaths = test_case(suite, "deaths");
    tcase_add_loop_test(deaths, survivors_carry_on, 0, 2);
    tcase_add_loop_test(deaths, survivors_shrink_and_agree, 0, 2);
    tcase_add_loop_test(deaths, a_death_at_any_write_of_finalize_is_the_only_loss, 0, 5);
    tcase_add_loop_test(deaths, a_second_death_in_a_busy_finalize_is_told_and_answered, 0, 4);
    tcase_add_loop_test(deaths, a_drop_lets_the_job_end_without_a_rank_that_hangs, 0, 8);
    tcase_add_loop_test(deaths, a_live_rank_0_that_is_dropped_ends_alone, 0, 4);
    tcase_add_loop_test(deaths, a_dropped_relay_is_lost_to_all_and_routed_around, 0, 4);
    tcase_add_loop_test(deaths, last_words_come_before_the_loss, 0, count);
    tcase_add_loop_test(deaths, a_peer_that_went_before_any_contact_is_lost, 0, count);
    tcase_add_loop_test(deaths, a_forked_child_does_not_hide_a_death, 0, count);
    tcase_add_loop_test(deaths, the_farm_requeues_a_killed_workers_task, 0, 2);
    tcase_add_loop_test(test_case(suite, "stops"), a_stopped_peer_is_not_lost, 0, count);
    TCase *sleepers = test_case(suite, "sleepers");
    tcase_add_test(sleepers, a_rank_that_stops_after_the_last_vote_holds_up_nobody);
    tcase_add_test(sleepers, more_callers_than_a_backlog_holds_lose_nobody);
    return suite;
}
