/* Lanes: what they keep apart, and what covers them all. One thread uses them here. */
#include "test/threads/scenes.h"

#include <string.h>
#include <unistd.h>

#define UNREGISTERED 200

static void begin_traffic(weft_ep_t *on, int rank)
{
    static const uint64_t word = 1;
    static uint64_t found;
    poke(on, rank, ECHOED);
    OK(weft_put(on, rank, 0, &word, sizeof word, WEFT_IMPLICIT, NULL));
    OK(weft_get(on, rank, 0, &found, sizeof found, WEFT_IMPLICIT, NULL));
}

/* Rank 2 stays outside Weft, so a flush that waited for the traffic to it would hang. */
void apart(const char *how)
{
    weft_ep_t *lanes[] = {new_lane(ep, 0), new_lane(ep, WEFT_PRIVATE), new_lane(ep, 0), ep};
    for (int i = 0; i < COUNT(lanes); i++) {
        begin_traffic(lanes[i], (me + 2) % 3); /* the first frames need both ends */
        OK(weft_flush(lanes[i]));
    }
    OK(weft_barrier(ep, NULL));
    if (me == 2) {
        raise_flag("away");
        await_flag("flushed");
    }
    if (me != 0)
        return;
    await_flag("away");
    counted = 0;
    int stuck = is(how, "endpoint") ? COUNT(lanes) - 1 : 0;
    begin_traffic(lanes[stuck], 2);
    for (int i = 0; i < COUNT(lanes); i++) {
        begin_traffic(lanes[i], 1);
        OK(i == stuck ? weft_flush_rank(lanes[i], 1) : weft_flush(lanes[i]));
        MUST(counted == (unsigned)i + 1);
    }
    raise_flag("flushed");
    OK(weft_flush(lanes[stuck]));
    MUST(counted == COUNT(lanes) + 1);
}

/* Only its target knows the size of attached memory, so these puts fail after their call. */
void failures(const char *how)
{
    (void)how;
    static uint64_t attached[4];
    weft_ep_t *other;
    OK(weft_ep_create(w, &other));
    OK(weft_segment_attach(other, attached, sizeof attached));
    OK(weft_ep_enable(other));
    OK(weft_barrier(other, NULL));
    weft_ep_t *lanes[] = {other, new_lane(other, 0), new_lane(other, 0), new_lane(other, 0)};
    const uint64_t word = 1;
    for (int bad = 0; bad < COUNT(lanes); bad++) {
        for (int i = 0; i < 3 * COUNT(lanes); i++)
            OK(weft_put(lanes[i % COUNT(lanes)], !me, i == COUNT(lanes) + bad ? sizeof attached : 0,
                        &word, sizeof word, WEFT_IMPLICIT | WEFT_MORE, NULL));
        for (int i = 0; i < COUNT(lanes); i++)
            MUST(weft_flush(lanes[i]) == (i == bad ? WEFT_ERR_RANGE : WEFT_OK));
        poke(lanes[bad], !me, UNREGISTERED);
        for (int i = 0; i < COUNT(lanes); i++)
            MUST(weft_flush(lanes[i]) == (i == bad ? WEFT_ERR_REFUSED : WEFT_OK));
    }
    /* A failure that no flush has reported ends with its lane, or with the endpoint. */
    for (int i = 1; i <= 2; i++)
        OK(weft_put(lanes[i], !me, sizeof attached, &word, sizeof word, WEFT_IMPLICIT, NULL));
    MUST(weft_ep_destroy(lanes[1]) == WEFT_ERR_RANGE);
    MUST(weft_ep_destroy(other) == WEFT_ERR_RANGE && strstr(weft_last_error(), "outside rank"));
}

static uint64_t sent_on(weft_ep_t *on, weft_kind_t kind)
{
    weft_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_ep_stats(on, !me, &stats));
    return stats.requests_sent[kind].messages;
}

void many(const char *how)
{
    (void)how;
    static weft_ep_t *lanes[3 * WEFT_MAX_ENDPOINTS];
    for (int i = 0; i < COUNT(lanes); i++) {
        lanes[i] = new_lane(i % 3 ? lanes[0] : ep, i % 2 ? WEFT_PRIVATE : 0);
        poke(lanes[i], !me, COUNTED);
        OK(weft_atomic(lanes[i], !me, 0, WEFT_ATOMIC_FETCH_ADD, 1, 0, NULL, WEFT_IMPLICIT, NULL));
    }
    MUST(sent_on(lanes[1], WEFT_KIND_SHORT) == 1 && sent_on(lanes[1], WEFT_KIND_ATOMIC) == 1);
    MUST(sent_on(ep, WEFT_KIND_SHORT) == COUNT(lanes));
    OK(weft_quiesce(ep, NULL));
    MUST(counted == COUNT(lanes) && *segment == COUNT(lanes));
    for (int i = 0; i < COUNT(lanes); i++)
        OK(weft_ep_destroy(lanes[i]));
    MUST(sent_on(ep, WEFT_KIND_SHORT) == COUNT(lanes) &&
         sent_on(ep, WEFT_KIND_ATOMIC) == COUNT(lanes));
}

#define REFUSES_A_LANE(call)                                                                       \
    MUST((call) == WEFT_ERR_ARGUMENT && strstr(weft_last_error(), "its lanes"))

void misuse(const char *how)
{
    (void)how;
    weft_ep_t *lane;
    MUST(weft_ep_lane(NULL, 0, &lane) == WEFT_ERR_ARGUMENT);
    MUST(weft_ep_lane(ep, 0, NULL) == WEFT_ERR_ARGUMENT);
    MUST(weft_ep_lane(ep, WEFT_PRIVATE << 1, &lane) == WEFT_ERR_ARGUMENT);
    lane = new_lane(ep, 0);
    weft_ep_t *team;
    void *base;
    size_t sizes[2] = {0};
    uint32_t bits = 0;
    REFUSES_A_LANE(weft_barrier(lane, NULL));
    REFUSES_A_LANE(
        weft_allreduce(lane, &bits, &bits, 1, WEFT_NUMBER_UINT32, WEFT_REDUCE_SUM, NULL));
    REFUSES_A_LANE(weft_allgatherv(lane, NULL, NULL, sizes, NULL));
    REFUSES_A_LANE(weft_alltoallv(lane, NULL, sizes, NULL, NULL, sizes, NULL, NULL));
    REFUSES_A_LANE(weft_quiesce(lane, NULL));
    REFUSES_A_LANE(weft_ep_split(lane, 0, 0, &team));
    REFUSES_A_LANE(weft_ep_subset(lane, &me, 1, 0, &team));
    REFUSES_A_LANE(weft_ep_shrink(lane, &team));
    REFUSES_A_LANE(weft_ep_agree(lane, &bits));
    REFUSES_A_LANE(weft_ep_revoke(lane));
    REFUSES_A_LANE(weft_ep_enable(lane));
    REFUSES_A_LANE(weft_ep_disable(lane));
    REFUSES_A_LANE(weft_am_register(lane, COUNTED, NULL, NULL));
    REFUSES_A_LANE(weft_am_trace(lane, NULL, NULL, NULL));
    REFUSES_A_LANE(weft_segment_alloc(lane, 1, &base));
    REFUSES_A_LANE(weft_segment_attach(lane, &bits, sizeof bits));
    REFUSES_A_LANE(weft_segment_add(lane, &(weft_region_t){.struct_size = sizeof(weft_region_t)},
                                    &base, sizes));
    REFUSES_A_LANE(weft_segment_remove(lane, 0));
    REFUSES_A_LANE(weft_segment_release(lane));

    const int *ranks;
    int count;
    OK(weft_ep_members(lane, &ranks, &count));
    OK(weft_segment_query(lane, !me, sizes, NULL));
    MUST(count == 2 && *sizes == SEGMENT_SIZE);
    MUST(weft_am_request(lane, 2, COUNTED, NULL, 0, NULL, 0, 0) == WEFT_ERR_ARGUMENT);
}

#define HOPS 20

static weft_ep_t *relays[4];
static atomic_uint hops_run;

/* Each hop goes on another lane, and so on another worker. */
static void on_relay(weft_msg_t *msg, void *user)
{
    (void)user;
    uint32_t left = msg->args[0] - 1;
    hops_run++;
    if (left)
        OK(weft_am_request(relays[left % COUNT(relays)], !me, OWN_HANDLER, &left, 1, NULL, 0,
                           WEFT_MORE));
}

static void check_hops(void)
{
    MUST(hops_run == COUNT(relays) * HOPS);
}

void covered(const char *how)
{
    weft_ep_t *other;
    OK(weft_ep_create(w, &other));
    OK(weft_am_register(other, OWN_HANDLER, on_relay, NULL));
    for (int i = 0; i < COUNT(relays); i++)
        relays[i] = new_lane(other, 0);
    OK(weft_ep_enable(other));
    for (int i = 0; i < COUNT(relays); i++)
        OK(weft_am_request(relays[i], !me, OWN_HANDLER, &(uint32_t){HOPS}, 1, NULL, 0, WEFT_MORE));
    if (is(how, "finalize")) {
        MUST(atexit(check_hops) == 0);
        return;
    }
    weft_op_t *op = NULL;
    OK(is(how, "destroy") ? weft_ep_destroy(other)
                          : weft_quiesce(other, is(how, "handle") ? &op : NULL));
    OK(weft_op_wait(&op, WEFT_FOREVER));
    check_hops();
}

/* A lane that was made first reaches each region that comes later, and none that has gone. */
void regions(const char *how)
{
    (void)how;
    static _Alignas(65536) uint64_t own[8192];
    weft_ep_t *lanes[] = {new_lane(ep, WEFT_PRIVATE), new_lane(ep, 0), new_lane(ep, WEFT_PRIVATE)};
    for (uint64_t round = 1; round <= 4; round++) {
        weft_region_t region = {sizeof region, .size = sizeof own};
        if (round % 2)
            region = (weft_region_t){sizeof region, WEFT_REGION_EXISTING, .size = sizeof own,
                                     .address = own};
        uint64_t *base;
        size_t start;
        OK(weft_segment_add(ep, &region, (void **)&base, &start));
        for (size_t i = 0; i < COUNT(lanes); i++)
            for (int again = 0; again < 2; again++)
                OK(weft_put(lanes[i], !me, start + i * sizeof round, &round, sizeof round,
                            WEFT_IMPLICIT, NULL));
        OK(weft_quiesce(ep, NULL));
        for (int i = 0; i < COUNT(lanes); i++)
            MUST(base[i] == round);
        OK(weft_segment_remove(ep, start));
        for (int i = 0; i < COUNT(lanes); i++)
            MUST(weft_put(lanes[i], !me, start, &round, sizeof round, 0, NULL) == WEFT_ERR_RANGE);
    }
}

static void on_turn(weft_msg_t *msg, void *lane)
{
    if (msg->is_request) {
        OK(weft_am_reply(msg, OWN_HANDLER, NULL, 0, NULL, 0, 0));
        return;
    }
    static const uint64_t word = 1;
    OK(weft_put_signal(lane, !me, sizeof word, &word, sizeof word, 0, WEFT_SIGNAL_ADD, 1,
                       WEFT_IMPLICIT, NULL));
    if (++hops_run < HOPS)
        poke(lane, !me, OWN_HANDLER);
}

/* Destroying a lane waits for what the handlers of its replies send on it meanwhile. */
void last_words(const char *how)
{
    (void)how;
    weft_ep_t *lane = new_lane(ep, 0);
    OK(weft_am_register(ep, OWN_HANDLER, on_turn, lane));
    OK(weft_barrier(ep, NULL));
    poke(lane, !me, OWN_HANDLER);
    OK(weft_ep_destroy(lane));
    MUST(hops_run == HOPS);
    OK(weft_flush(ep));
    OK(weft_barrier(ep, NULL));
    MUST(*segment == HOPS);
}

/* A rank is lost on every worker by the time that weft_peer_drop returns. */
void dropped(const char *how)
{
    (void)how;
    if (me == 1) {
        weft_status_t status;
        while ((status = weft_wait(w, WEFT_FOREVER)) == WEFT_OK)
            continue;
        MUST(status == WEFT_ERR_PEER_LOST);
        return;
    }
    weft_ep_t *lanes[] = {new_lane(ep, WEFT_PRIVATE), new_lane(ep, 0), new_lane(ep, 0)};
    poke(lanes[0], 1, COUNTED);
    OK(weft_flush(lanes[0]));
    OK(weft_peer_drop(w, 1));
    for (int i = 0; i < COUNT(lanes); i++)
        MUST(weft_am_request(lanes[i], 1, COUNTED, NULL, 0, NULL, 0, WEFT_TRY) ==
             WEFT_ERR_PEER_LOST);
}

static struct {
    weft_ep_t *team;
    weft_ep_t *lane;
    int turns; /* until the last get; negative once there is to be none */
} fuse;

static void get_when_burnt(weft_status_t status, void *user)
{
    OK(status);
    if (fuse.turns < 0)
        return;
    usleep(1000); /* so that a destroy takes few turns */
    static uint64_t word;
    if (fuse.turns <= 1)
        OK(weft_get(fuse.turns ? fuse.team : fuse.lane, !me, 0, &word, sizeof word, WEFT_IMPLICIT,
                    NULL));
    if (fuse.turns-- > 0)
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, get_when_burnt, user));
}

/* While a destroy waits for a late transfer on one worker, a callback starts one on another. */
void too_late(const char *how)
{
    (void)how;
    for (int round = 0; round < 16; round++) {
        OK(weft_ep_create(w, &fuse.team));
        OK(weft_segment_attach(fuse.team, segment, SEGMENT_SIZE));
        fuse.lane = new_lane(fuse.team, 0);
        fuse.turns = me == 1 ? 2 + round % 8 : -1;
        OK(weft_barrier(ep, NULL));
        get_when_burnt(WEFT_OK, NULL);
        weft_status_t status = weft_ep_destroy(fuse.team);
        fuse.turns = -1;
        OK(status == WEFT_ERR_RANGE ? WEFT_OK : status);
        OK(weft_quiesce(ep, NULL));
    }
}

static long hops_left;

static void burst_after_hops(weft_msg_t *msg, void *lane)
{
    if (hops_left-- > 0) {
        poke(msg->ep, me, OWN_HANDLER);
        return;
    }
    for (int i = 0; i < 200; i++)
        OK(weft_am_request_long(lane, me, COUNTED, NULL, 0, "", 1, 0, WEFT_IMPLICIT, NULL));
}

/* A rank that is dropped has no rounds in finalize, so its handlers may leave a lane busy. */
void left_busy(const char *how)
{
    if (me == 0) {
        poke(ep, 1, COUNTED);
        OK(weft_flush(ep));
        OK(weft_peer_drop(w, 1));
        return;
    }
    OK(weft_am_register(ep, OWN_HANDLER, burst_after_hops, new_lane(ep, 0)));
    while (weft_wait(w, WEFT_FOREVER) == WEFT_OK)
        continue;
    hops_left = strtol(how, NULL, 10);
    poke(ep, me, OWN_HANDLER);
}
