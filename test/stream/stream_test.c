/* Streams between peers that behave, though they may be slow or die. */
#include "test/stream/node.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static struct node a = {.name = 1};
static struct node b = {.name = 2};

static weft_stream_t *start_pair(enum kind kind)
{
    node_start(&a, kind);
    node_start(&b, kind);
    return node_dial(&a, b.name, node_addresses(&b));
}

static void stop_pair(void)
{
    node_stop(&a);
    node_stop(&b);
}

static size_t random_size(uint64_t *seed)
{
    static const size_t bounds[] = {1, 70, 70, 5000, 70000, NODE_MAX_FRAME + 1};
    size_t bound = bounds[next_random(seed) % COUNT(bounds)];
    return next_random(seed) % bound;
}

/* Sends until the socket has no room, and returns how many frames that took. */
static unsigned fill(weft_stream_t *stream, unsigned index)
{
    while (try_frame(stream, index, 100001) == WEFT_OK)
        index++;
    return index;
}

START_TEST(frames_arrive_whole_and_in_order)
{
    uint64_t seed = (uint64_t)_i;
    b.places = _i & 2;
    weft_stream_t *stream = start_pair((enum kind)_i % KINDS);
    ck_assert_int_eq(try_frame(stream, 0, 0), WEFT_ERR_AGAIN);
    for (unsigned sent = 0; b.frames < 500;) {
        for (uint64_t burst = next_random(&seed) % 40; burst > 0 && sent < 500; burst--)
            sent += try_frame(stream, sent, random_size(&seed)) == WEFT_OK;
        b.holds = _i & 4 && next_random(&seed) % 2;
        turn();
        if (b.frames)
            weft_stream_hold(weft_mesh_find(b.mesh, a.name), false);
    }
    ck_assert(b.places == (b.placed > 0));
    ck_assert_uint_eq(a.ends + b.ends + b.discarded, 0);
    ck_assert_int_eq(try_frame(stream, 0, NODE_MAX_FRAME + 1), WEFT_ERR_LIMIT);
    stop_pair();
}
END_TEST

/* A busy stream is read in another way while its frames are small. It may rest or end at any one.
 */
START_TEST(a_busy_stream_delivers_each_frame_once)
{
    uint64_t seed = (uint64_t)_i;
    b.places = _i & 2;
    weft_stream_t *stream = start_pair((enum kind)_i % KINDS);
    for (unsigned sent = 0; sent < 2000;) {
        send_frame(stream, sent++, next_random(&seed) % (next_random(&seed) % 8 ? 200 : 2000));
        while (b.frames < sent && next_random(&seed) % 4)
            busy_turn();
        if (sent % 700 == 0)
            one_turn();
    }
    UNTIL(weft_stream_drain(stream) == WEFT_OK);
    weft_stream_close(stream);
    while (!b.ends)
        busy_turn();
    ck_assert_uint_eq(b.frames_at_end, 2000);
    stop_pair();
}
END_TEST

START_TEST(a_place_that_is_taken_back_is_not_written)
{
    b.places = b.revokes = true;
    weft_stream_t *stream = start_pair((enum kind)_i);
    send_frame(stream, 0, NODE_MAX_FRAME - 1);
    send_frame(stream, 1, 9);
    UNTIL(b.frames == 2);
    ck_assert_uint_eq(b.discarded, 1);
    stop_pair();
}
END_TEST

START_TEST(a_hold_stops_the_sender_and_delays_the_end)
{
    b.holds = true;
    weft_stream_t *stream = start_pair((enum kind)_i);
    UNTIL(a.readies);
    unsigned sent = fill(stream, 0);
    turn_for(50);
    sent = fill(stream, sent);
    ck_assert_uint_le(b.frames, 1);
    ck_assert_uint_eq((uint32_t)weft_stream_last_header(stream), sent - 1);

    unsigned readies = a.readies;
    b.holds = false;
    weft_stream_t *back = weft_mesh_find(b.mesh, a.name);
    weft_stream_hold(back, false);
    UNTIL(b.frames == sent && a.readies > readies);
    assert_ok(weft_stream_drain(stream));

    weft_stream_hold(back, true);
    send_frame(stream, sent, 5);
    weft_stream_close(stream);
    ck_assert_int_eq(try_frame(stream, 0, 0), WEFT_ERR_PEER_LOST);
    turn_for(20);
    ck_assert_uint_eq(b.ends, 0);
    weft_stream_hold(back, false);
    UNTIL(b.ends);
    ck_assert_uint_eq(b.frames_at_end, sent + 1);
    ck_assert_uint_eq(a.ends, 0);
    stop_pair();
}
END_TEST

START_TEST(a_callback_may_destroy_its_stream)
{
    b.destroys = true;
    b.places = _i & 2;
    weft_stream_t *stream = start_pair((enum kind)_i % KINDS);
    send_frame(stream, 0, _i & 4 ? NODE_MAX_FRAME - 1 : 8);
    try_frame(stream, 1, 8);
    UNTIL(a.ends);
    ck_assert_uint_eq(b.frames, 1);
    ck_assert_ptr_null(weft_mesh_find(b.mesh, a.name));

    weft_stream_destroy(stream);
    send_frame(node_dial(&a, b.name, node_addresses(&b)), 1, 8);
    UNTIL(b.frames == 2);
    stop_pair();
}
END_TEST

START_TEST(crossed_dials_leave_one_stream_for_each_pair)
{
    enum {
        COUNT = 20
    };
    static struct node nodes[COUNT];
    for (unsigned i = 0; i < COUNT; i++) {
        nodes[i].name = i * 7 % COUNT;
        node_start(&nodes[i], (enum kind)_i);
    }
    size_t before = count_descriptors();
    uint64_t seed = 5;
    for (unsigned step = 1; step < COUNT; step++)
        for (unsigned i = 0; i < COUNT; i++) {
            /* Both directions start together, or a few turns of a handshake apart. */
            struct node *peer = &nodes[(i + step) % COUNT];
            node_dial(&nodes[i], peer->name, node_addresses(peer));
            if (next_random(&seed) % 16 == 0)
                one_turn();
            node_dial(peer, nodes[i].name, node_addresses(&nodes[i]));
            if (next_random(&seed) % 4 == 0)
                one_turn();
        }
    for (unsigned i = 0; i < COUNT; i++)
        UNTIL(nodes[i].readies == COUNT - 1);
    UNTIL(count_descriptors() == before + (size_t)COUNT * (COUNT - 1));
    turn_for(10);
    for (unsigned i = 0; i < COUNT; i++) {
        ck_assert_uint_eq(nodes[i].ends, 0);
        ck_assert_uint_eq(nodes[i].readies, COUNT - 1);
        node_stop(&nodes[i]);
    }
}
END_TEST

START_TEST(a_nameless_peer_is_given_a_name)
{
    a.name = WEFT_MESH_NAMELESS;
    send_frame(start_pair((enum kind)_i), 0, 10);
    UNTIL(b.frames);
    ck_assert_uint_eq(weft_mesh_name(a.mesh), GIVEN_NAME);
    ck_assert_ptr_nonnull(weft_mesh_find(b.mesh, GIVEN_NAME));
    stop_pair();
}
END_TEST

START_TEST(a_closed_stream_turns_its_peer_away)
{
    start_pair((enum kind)_i);
    weft_stream_t *back;
    assert_ok(weft_mesh_stream(b.mesh, a.name, &back));
    weft_stream_close(back);
    UNTIL(a.ends);
    assert_has(a.reason, "refuses");
    stop_pair();
}
END_TEST

static void send_and_die(struct node *node)
{
    UNTIL(node->readies);
    for (unsigned i = 0; i < 5; i++) /* few enough for TCP to send them all at once */
        send_frame(weft_mesh_find(node->mesh, a.name), i, 100);
}

START_TEST(a_dead_peer_ends_after_its_frames)
{
    struct child child = fork_node(b, (enum kind)_i, send_and_die);
    node_start(&a, (enum kind)_i);
    weft_stream_t *stream = node_dial(&a, b.name, child.addresses);
    weft_stream_hold(stream, true);
    UNTIL(a.readies);
    ck_assert_int_eq(waitid(P_PID, (id_t)child.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    for (unsigned i = 0; i < 10; i++)
        send_frame(stream, i, 10); /* and no SIGPIPE */
    weft_stream_hold(stream, false);
    UNTIL(a.ends);
    ck_assert_uint_eq(a.frames_at_end, 5);
    ck_assert_int_eq(a.end_status, WEFT_ERR_PEER_LOST);

    weft_stream_destroy(stream);
    node_dial(&a, b.name, child.addresses);
    UNTIL(a.ends == 2);
    ck_assert_int_eq(a.end_status, WEFT_ERR_UNREACHABLE);
    assert_has(a.reason, child.addresses);
    kill_child(&child);
    node_stop(&a);
}
END_TEST

static void stop_when_open(struct node *node)
{
    UNTIL(node->readies);
    weft_stream_t *stream = weft_mesh_find(node->mesh, a.name);
    unsigned sent = node->holds ? fill(stream, 0) : 0;
    node->holds = false;
    raise(SIGSTOP);
    send_frame(stream, sent, 0);
    UNTIL(node->ends);
}

static void stop_at_once(struct node *node)
{
    raise(SIGSTOP);
    UNTIL(node->ends);
}

static void await_stop(const struct child *child)
{
    UNTIL(waitpid(child->pid, NULL, WUNTRACED | WNOHANG) == child->pid);
}

/* Idle, before its handshake, with one window shut, and with both. */
START_TEST(stopped_peers_outlast_the_timeout)
{
    struct child children[] = {
        fork_node((struct node){.name = 10}, TCP, stop_when_open),
        fork_node((struct node){.name = 11}, TCP, stop_at_once),
        fork_node((struct node){.name = 12}, TCP, stop_when_open),
        fork_node((struct node){.name = 13, .holds = true}, TCP, stop_when_open),
    };
    enum {
        COUNT = COUNT(children)
    };
    static struct node nodes[COUNT];
    weft_stream_t *streams[COUNT];
    unsigned sent[COUNT] = {0};
    for (unsigned i = 0; i < COUNT; i++) {
        nodes[i].name = a.name;
        node_start(&nodes[i], TCP);
        streams[i] = node_dial(&nodes[i], 10 + i, children[i].addresses);
        weft_stream_hold(streams[i], i == 3);
        await_stop(&children[i]);
    }
    for (int round = 0; round < 9; round++) {
        for (unsigned i = 2; i < COUNT; i++)
            sent[i] = fill(streams[i], sent[i]);
        turn_for(LEAST_TIMEOUT_MS / 6);
    }
    for (unsigned i = 0; i < COUNT; i++) {
        kill(children[i].pid, SIGCONT);
        weft_stream_hold(streams[i], false);
        send_frame(streams[i], sent[i], 1);
        UNTIL(i == 1 || nodes[i].frames || nodes[i].ends);
        ck_assert_msg(!nodes[i].ends, "peer %u: %s", i, nodes[i].reason);
    }
    for (unsigned i = 0; i < COUNT; i++) {
        kill_child(&children[i]);
        node_stop(&nodes[i]);
    }
}
END_TEST

START_TEST(bad_addresses_are_named)
{
    static const char *const cases[][2] = {
        {"", "no address"},
        {"udp://127.0.0.1:1", "does not start with"},
        {"tcp://127.0.0.1", "no port"},
        {"tcp://127.0.0.1:0", "port"},
        {"tcp://127.0.0.1:65536", "port"},
        {"tcp://127.0.0.1:+1", "port"},
        {"tcp://localhost:1", "numeric IPv4"},
        {"tcp6://::1:1", "[host]:port"},
        {"tcp6://[1.2.3.4]:1", "numeric IPv6"},
        {"unix://", "1 to 107"},
        {"unix://a b", "space"},
        {"unix://a;", "\"\" is not an address"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ck_assert_int_eq(weft_mesh_check_addresses(cases[i][0]), WEFT_ERR_MALFORMED);
        assert_has(weft_last_error(), cases[i][1]);
    }
    assert_ok(weft_mesh_check_addresses("unix://a;tcp://192.0.2.1:65535;tcp6://[2001:db8::1]:1"));

    char many[512] = "unix://a";
    for (size_t i = 0; i < WEFT_MESH_MAX_ADDRESSES; i++) {
        assert_ok(weft_mesh_check_addresses(many));
        snprintf(many + strlen(many), sizeof many - strlen(many), ";unix://a");
    }
    ck_assert_int_eq(weft_mesh_check_addresses(many), WEFT_ERR_MALFORMED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stream");
    TCase *tcase = test_case(suite, "stream");
    tcase_add_loop_test(tcase, frames_arrive_whole_and_in_order, 0, 8);
    tcase_add_loop_test(tcase, a_busy_stream_delivers_each_frame_once, 0, 4);
    tcase_add_loop_test(tcase, a_place_that_is_taken_back_is_not_written, 0, KINDS);
    tcase_add_loop_test(tcase, a_hold_stops_the_sender_and_delays_the_end, 0, KINDS);
    tcase_add_loop_test(tcase, a_callback_may_destroy_its_stream, 0, 8);
    tcase_add_loop_test(tcase, crossed_dials_leave_one_stream_for_each_pair, 0, KINDS);
    tcase_add_loop_test(tcase, a_nameless_peer_is_given_a_name, 0, KINDS);
    tcase_add_loop_test(tcase, a_closed_stream_turns_its_peer_away, 0, KINDS);
    tcase_add_loop_test(tcase, a_dead_peer_ends_after_its_frames, 0, KINDS);
    tcase_add_test(tcase, bad_addresses_are_named);
    tcase_add_test(test_case(suite, "slow"), stopped_peers_outlast_the_timeout);
    return suite;
}
