/* The ucx conduit, on UCX's tcp and shared memory. verbs.c runs it on Soft-RoCE. */
#include "test/support/support.h"

#include <stdio.h>
#include <stdlib.h>

#define ISOLATED "$SOURCE/test/support/isolated "
#define HOSTS "$SOURCE/test/support/hosts "
#define RUN "weft-run --timeout 120 "
#define ON_UCX " --mca conduit ucx "
#define FABRIC "$BUILD/test/fabric/"

/* Follows ISOLATED or HOSTS, and runs the script `setup` before the rest of the command. */
#define PREPARED "sh -c '. ./setup && exec \"$@\"' - "

static void pose_as(const char *node_type, const char *state, const char *driver)
{
    char setup[1024];
    snprintf(setup, sizeof setup,
             "d=/sys/class/infiniband/posed0\n"
             "mkdir net && cp -a /sys/class/net/. net && mount -t tmpfs none /sys/class &&\n"
             "mkdir -p $d/ports/1 $d/device /sys/class/net && cp -a net/. /sys/class/net &&\n"
             "echo '%s' >$d/node_type && echo '%s' >$d/ports/1/state &&\n"
             "ln -s ../drivers/%s $d/device/driver\n",
             node_type, state, driver);
    write_file("setup", setup);
}

/* UCX's own puts and gets are not safe from a death here, so that case uses frames. */
START_TEST(conforms)
{
    static const char *const settings[] = {
        "conduit_ucx_transports tcp",
        "conduit_ucx_transports shm -n 2",
        "conduit_ucx_transports shm --mca conduit_ucx_rma never -n 2",
        "conduit_ucx_rma always --skip death -n 2",
    };
    struct result r = run(ISOLATED "weft-check conduit ucx --light --mca %s", settings[_i]);
    assert_status(r, 0);
    assert_lacks(r.err, "by messages");
}
END_TEST

START_TEST(puts_and_gets_natively_when_told_to)
{
    assert_status(run(ISOLATED RUN "-n 2 --mca conduit_ucx_rma always" ON_UCX FABRIC "native new"),
                  0);
}
END_TEST

START_TEST(maps_segments_on_shared_memory)
{
    assert_status(
        run(ISOLATED RUN "-n 2 --mca conduit_ucx_transports shm" ON_UCX FABRIC "native new"), 0);
}
END_TEST

/* On shared memory, closing an endpoint does not stop what the peer sends. */
START_TEST(a_lost_peers_put_misses_a_removed_region)
{
    assert_status(
        run(ISOLATED RUN
            "-n 2 --mca conduit_ucx_transports shm --mca conduit_ucx_rma always" ON_UCX FABRIC
            "removed %s",
            _i ? "reserved" : "existing"),
        0);
}
END_TEST

START_TEST(is_a_guest)
{
    static const char *const transports[] = {"tcp", "shm"};
    write_file("setup", "mount -t tmpfs none /dev/shm");
    write_file("job", RUN "-n 2" ON_UCX FABRIC "lodger && ls -A /dev/shm");
    ck_assert_str_eq(
        output_of("WEFT_MCA_conduit_ucx_transports=%s " ISOLATED PREPARED "sh job", transports[_i]),
        "");
}
END_TEST

START_TEST(one_host_never_loads_it)
{
    pose_as("1: CA", "4: ACTIVE", "mlx5_core");
    struct result r = run("LD_DEBUG=files " ISOLATED PREPARED RUN "-n 2 weft-info --why");
    assert_status(r, 0);
    assert_has(r.err, "weft_conduit_shm.so");
    assert_lacks(r.err, "weft_conduit_ucx.so");
}
END_TEST

START_TEST(declines_other_hardware_without_loading_ucx)
{
    static const char *const devices[][3] = {
        {"1: CA", "1: DOWN", "mlx5_core"},
        {"7: unspecified", "4: ACTIVE", "efa"},
        {"1: CA", "4: ACTIVE", "hfi1"},
    };
    pose_as(devices[_i][0], devices[_i][1], devices[_i][2]);
    struct result r =
        run("LD_DEBUG=files " ISOLATED PREPARED RUN "-n 2 --mca conduit ^shm,rdma weft-info --why");
    assert_status(r, 0);
    assert_has(r.out, "no active InfiniBand or RoCE port");
    assert_has(r.out, "rank 1 is served by tcp");
    assert_lacks(r.err, "libucp.so");
}
END_TEST

/* Both are told to use sockets, as the device is only a pose. */
START_TEST(is_preferred_to_rdma_on_infiniband)
{
    pose_as("1: CA", "4: ACTIVE", "mlx5_core");
    assert_has(output_of("UCX_TLS=tcp " ISOLATED PREPARED RUN
                         "-n 2 --mca conduit ^shm --mca conduit_rdma_provider tcp weft-info --why"),
               "rank 1 is served by ucx");
}
END_TEST

START_TEST(says_why_ucx_cannot_start)
{
    struct result r =
        run(ISOLATED RUN "-n 2 --mca conduit_ucx_devices mlx9:1" ON_UCX FABRIC "lodger");
    ck_assert_int_ne(r.status, 0);
    assert_has(r.err, "ucx: failed: ucp_init failed");
    ck_assert_str_eq(r.out, "");
}
END_TEST

/* UCX's shared memory joins no two hosts, which only the attempt shows unless segments are mapped.
 */
START_TEST(a_pair_that_ucx_cannot_join_falls_back)
{
    struct result r =
        run(HOSTS RUN "-n 2 --mca conduit ucx,tcp --mca conduit_ucx_rma never spread sh -c "
                      "'UCX_TLS=$([ $(hostname) = h1 ] && echo shm || echo tcp) "
                      "exec " FABRIC "lodger'");
    assert_status(r, 0);
    assert_has(r.err, "ucp_ep_create failed");
}
END_TEST

/* The stand-in for libfabric has room to register its buffers, and nothing more. */
START_TEST(a_conduit_in_reserve_registers_no_segment)
{
    if (run("test -e " FABRIC ".libs/libfabric.so.1").status != 0)
        return;
    for (int reserve = 0; reserve <= 1; reserve++) {
        struct result r = run("LD_LIBRARY_PATH=" FABRIC ".libs PICKY_PIN_LIMIT=2 " ISOLATED RUN
                              "-n 2 --mca conduit %s --mca conduit_rdma_provider picky "
                              "--mca conduit_base_verbose 1 $BUILD/test/faults/crowd 1 1000",
                              reserve ? "ucx,rdma" : "rdma");
        assert_status(r, 0);
        assert_has(r.err, "provider picky");
        ck_assert_int_eq(!strstr(r.err, "rdma will reach the segment by messages"), reserve);
    }
}
END_TEST

/* Lifelines on one host are Unix sockets, so the rule touches only UCX. */
START_TEST(ranks_without_a_path_are_parted)
{
    write_file("setup", "nft 'add table inet t; "
                        "add chain inet t c { type filter hook input priority 0; }; "
                        "add rule inet t c meta l4proto tcp drop'");
    struct result r =
        run(ISOLATED PREPARED RUN "-n 2 --mca conduit_peer_timeout 3s" ON_UCX FABRIC "pacer once");
    assert_has(r.out, "rank 0 lost rank 1: ");
    assert_has(r.out, "rank 1 lost rank 0: ");
    assert_has(r.out, "does not arrive by ucx");
}
END_TEST

/* The job's status is that of a killed rank, so it would hide a survivor's leak. */
START_TEST(survives)
{
    static const char *const scenes[] = {"stopped", "killed", "dropped", "released"};
    struct result r = run(
        ISOLATED RUN "-n 4 --keep-going --mca conduit_ucx_in_flight 4" ON_UCX FABRIC "faults %s",
        scenes[_i]);
    assert_lacks(r.err, "Sanitizer");
    assert_lacks(r.err, "not so");
    assert_has(r.out, "rank 0 finished");
    assert_has(r.out, "rank 1 finished");
}
END_TEST

START_TEST(a_failed_transfer_lets_go_of_its_buffer)
{
    assert_status(run(ISOLATED RUN "-n 3" ON_UCX FABRIC "reuse %s", _i ? "finalize" : "drop"), 0);
}
END_TEST

/* 7 seeds go through every moment, and 28 with every number of ranks. */
START_TEST(survivors_learn_of_a_death)
{
    assert_status(run("$SOURCE/test/faults/kill --tries 3 "
                      "--runs $([ \"$TEST_ALL\" = 1 ] && echo 28 || echo 7) ucx"),
                  0);
}
END_TEST

/* UCX 1.13 aborts a rank whose answer to such a request still waits when the asker dies. */
START_TEST(only_frames_too_large_for_a_segment_ask_for_an_id)
{
    struct result r =
        run("UCX_LOG_LEVEL=debug " ISOLATED RUN "-n 2 --mca conduit_ucx_chunk_size %s" ON_UCX
            "--mca conduit_base_verbose 1 weft-bench put-bw --size 1M --iters 3",
            _i ? "256K" : "0");
    assert_status(r, 0);
    if (strstr(r.err, "UCX 1.13."))
        ck_assert_int_eq(strstr(r.out, "send wireup request") != NULL, _i);
}
END_TEST

START_TEST(workers_survive_a_death)
{
    assert_status(run("$SOURCE/test/faults/kill --workers --tries 3 "
                      "--runs $([ \"$TEST_ALL\" = 1 ] && echo 40 || echo 2) ucx"),
                  0);
}
END_TEST

START_TEST(survivors_shrink_and_agree)
{
    assert_status(run("$SOURCE/test/faults/kill --recover --runs 3 --tries 3 ucx"), 0);
}
END_TEST

Suite *test_suite(void)
{
    require(ISOLATED "true", "cannot make a network namespace");
    Suite *suite = suite_create("ucx");
    TCase *tcase = test_case(suite, "conformance");
    tcase_add_loop_test(tcase, conforms, 0, 4);
    tcase_add_test(tcase, puts_and_gets_natively_when_told_to);
    tcase_add_test(tcase, maps_segments_on_shared_memory);
    tcase_add_loop_test(tcase, is_a_guest, 0, 2);

    tcase = test_case(suite, "choice");
    tcase_add_test(tcase, one_host_never_loads_it);
    tcase_add_loop_test(tcase, declines_other_hardware_without_loading_ucx, 0, 3);
    tcase_add_test(tcase, is_preferred_to_rdma_on_infiniband);
    tcase_add_test(tcase, says_why_ucx_cannot_start);
    tcase_add_test(tcase, a_pair_that_ucx_cannot_join_falls_back);
    tcase_add_test(test_case(suite, "reserve"), a_conduit_in_reserve_registers_no_segment);

    tcase = test_case(suite, "faults");
    tcase_add_loop_test(tcase, survives, 0, 4);
    tcase_add_loop_test(tcase, a_failed_transfer_lets_go_of_its_buffer, 0, 2);
    tcase_add_loop_test(tcase, a_lost_peers_put_misses_a_removed_region, 0, 2);
    tcase_add_test(tcase, survivors_learn_of_a_death);
    if (system(ISOLATED "nft add table inet t") == 0) /* NOLINT(cert-env33-c) */
        tcase_add_test(tcase, ranks_without_a_path_are_parted);
    else
        puts("skipped ranks_without_a_path_are_parted: it needs nftables");
    tcase_add_loop_test(tcase, only_frames_too_large_for_a_segment_ask_for_an_id, 0, 2);
    tcase_add_test(tcase, workers_survive_a_death);
    tcase_add_test(tcase, survivors_shrink_and_agree);
    return suite;
}
