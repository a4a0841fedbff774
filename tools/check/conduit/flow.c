/* Flow control: what holds a message back, and that it is let go. */
#include "tools/check/conduit/traffic.h"

#include <string.h>

#define UNBOUNDED 200000 /* requests; no window or queue in these cases is as large */
#define MAX_ROUNDS 200

enum {
    START = 1,
    ANSWER
};

static const struct exchange mixed[] = {
    {{FORM_MEDIUM, 1, 0, 0}, {FORM_MEDIUM, 2, 0, 0}},
    {{FORM_MEDIUM, 3, 700, 0}, {FORM_NONE, 0, 0, 0}},
    {{FORM_MEDIUM, 0, 5000, 0}, {FORM_MEDIUM, 16, 3000, 0}},
};
static const struct script mixed_script = {.exchanges = mixed, .count = COUNT(mixed), .reach = 2};

static void reply_later(weft_msg_t *msg, void *user)
{
    (void)user;
    CHECK_OK(weft_am_reply(msg, ANSWER, NULL, 0, NULL, 0, WEFT_MORE));
}

void case_more(const struct check *c)
{
    unsigned answers = 0;
    weft_ep_t *ep = open_endpoint(c->w);
    CHECK_OK(weft_am_register(ep, START, reply_later, NULL));
    CHECK_OK(weft_am_register(ep, ANSWER, on_count, &answers));
    unsigned sent = 0;
    for (unsigned burst = 1; burst <= (c->light ? 64 : 1024); burst *= 2) {
        for (unsigned i = 0; i < burst; i++, sent++)
            CHECK_OK(weft_am_request(ep, rank_at(c, 1), START, NULL, 0, NULL, 0, WEFT_MORE));
        if (burst % 3 == 2) {
            poke(ep, rank_at(c, 1), START);
            sent++;
        }
        CHECK_AWAIT(c->w, answers == sent);
    }
    CHECK_OK(weft_ep_destroy(ep));
}

/* Sends to a held endpoint until all ranks find that progress makes no more room. */
static void use_up_credits(struct traffic *t, int rank)
{
    for (int64_t busy = 1; busy;) {
        busy = t->partners[rank].sent == 0;
        while (traffic_send(t, rank, WEFT_TRY)) {
            CHECK(t->partners[rank].sent < UNBOUNDED, "a held endpoint takes requests without end");
            busy = 1;
        }
        busy = total(t->ep, busy);
    }
}

void case_held(const struct check *c)
{
    struct traffic *held = traffic_open(c, c->w, mixed_script);
    use_up_credits(held, rank_at(c, 1));
    traffic_run(c, c->w, mixed_script, c->light ? 10 : 100);
    CHECK(held->handled == 0, "a handler ran before its endpoint was enabled");
    use_up_credits(held, rank_at(c, 1));
    CHECK(stats_of(held->ep, rank_at(c, 1)).stalls > 0, "no stall was counted");

    CHECK_OK(weft_ep_enable(held->ep));
    while (!traffic_send(held, rank_at(c, 1), WEFT_TRY))
        CHECK_OK(weft_wait(c->w, WEFT_FOREVER));
    traffic_close(held);
}

static void disable(const weft_msg_t *msg, void *user)
{
    (void)user;
    CHECK_OK(weft_ep_disable(msg->ep));
}

/* Each handler disables the endpoint, so each enabling must let exactly one message through. */
void case_disable(const struct check *c)
{
    static const struct exchange exchanges[] = {
        {{FORM_MEDIUM, 1, 0, 0}, {FORM_MEDIUM, 2, 30000, 0}},
        {{FORM_MEDIUM, 3, 30000, 0}, {FORM_LONG, 0, 30000, 0}},
        {{FORM_LONG, 0, 90000, 0}, {FORM_MEDIUM, 5, 0, 0}},
        {{FORM_LONG, 9, 10, 0}, {FORM_LONG, 16, 10, 0}},
    };
    weft_t *w = open_context(c, 0, (const char *[]){"conduit_credits=128", NULL});
    struct traffic *t =
        traffic_open(c, w, (struct script){exchanges, COUNT(exchanges), 2, SEGMENT_ALLOCATED});
    CHECK_OK(weft_am_trace(t->ep, NULL, disable, NULL));
    for (size_t i = 0; i < 2 * COUNT(exchanges); i++)
        traffic_send(t, rank_at(c, (int)(i % 2)), 0);
    for (size_t wanted = 1; wanted <= 4 * COUNT(exchanges); wanted++) {
        CHECK_OK(weft_ep_enable(t->ep));
        CHECK_AWAIT(w, t->handled >= wanted);
        CHECK_OK(weft_progress(w));
        CHECK(t->handled == wanted, "a handler ran while its endpoint was disabled");
    }
    traffic_close(t);
    CHECK_OK(weft_finalize(w));
}

struct filling {
    struct traffic *t;
    unsigned times;
};

static void fill_queue(weft_msg_t *msg, void *user)
{
    (void)msg;
    struct filling *filling = user;
    struct traffic *t = filling->t;
    int rank = rank_at(t->c, 1);
    size_t handled = t->handled;
    size_t start = t->partners[rank].sent;
    while (traffic_send(t, rank, 0))
        CHECK(t->partners[rank].sent < start + UNBOUNDED, "the queue has no cap");
    CHECK(t->partners[rank].sent - start >= 30, "the queue holds far less than its cap");
    CHECK(t->handled == handled, "a handler ran inside another");
    filling->times++;
}

void case_queue(const struct check *c)
{
    static const char *const settings[] = {"conduit_queue_size=128K", "conduit_credits=2",
                                           "conduit_credit_bank=0", NULL};
    weft_t *w = open_context(c, 0, settings);
    struct filling filling = {.t = traffic_open(c, w, mixed_script)};
    CHECK_OK(weft_ep_enable(filling.t->ep));
    weft_ep_t *ep = open_endpoint(w);
    CHECK_OK(weft_am_register(ep, START, fill_queue, &filling));
    for (unsigned times = 1; times <= 3; times++) {
        poke(ep, c->rank, START);
        CHECK_AWAIT(w, filling.times == times);
        /* One from outside goes behind those that are queued. */
        traffic_round(filling.t);
    }
    traffic_close(filling.t);
    CHECK_OK(weft_finalize(w));
}

void case_flood(const struct check *c)
{
    static const char *const settings[][5] = {
        {"conduit_credits=1", "conduit_credit_bank=0", "conduit_credit_mode=static"},
        {"conduit_credits=1", "conduit_credit_bank=0", "conduit_credit_mode=dynamic"},
        {"conduit_credits=1", "conduit_credit_bank=4", "conduit_credit_mode=dynamic",
         "conduit_credit_epoch=16"},
        {NULL}, /* the usual window lets replies fill the wire */
    };
    struct exchange exchanges[256];
    size_t count = (c->light ? 24 : 400) / ((size_t)c->size * (size_t)c->size) + 4;
    for (size_t i = 0; i < count; i++)
        exchanges[i] = (struct exchange){{FORM_MEDIUM, 2, i % 4 == 3 ? WEFT_MAX_MEDIUM : 0, 0},
                                         {FORM_MEDIUM, 16, WEFT_MAX_MEDIUM, 0}};
    for (size_t i = 0; i < COUNT(settings); i++) {
        weft_t *w = open_context(c, 0, settings[i]);
        traffic_run(c, w, (struct script){.exchanges = exchanges, .count = count}, 1);
        CHECK_OK(weft_finalize(w));
    }
}

/* Collective. `sender` keeps rank 0 busy for a while; returns this rank's dealings with rank 0. */
static weft_stats_t press(const struct check *c, weft_ep_t *ep, int sender)
{
    for (int i = 0; c->rank == sender && i < 256; i++)
        poke(ep, 0, START);
    settle(ep);
    return stats_of(ep, 0);
}

static void lend(const struct check *c, weft_ep_t *ep)
{
    const uint64_t floor = 2;
    weft_stats_t stats = press(c, ep, 1);
    for (int round = 0; total(ep, c->rank == 1 && stats.window < floor + 8); round++) {
        CHECK(round < MAX_ROUNDS, "a busy peer was not lent the whole bank");
        stats = press(c, ep, 1);
    }
    for (int round = 0; total(ep, c->rank == 2 && stats.window <= floor); round++) {
        CHECK(round < MAX_ROUNDS, "an idle peer's credits did not move to a busy one");
        stats = press(c, ep, 2);
    }
    CHECK(c->rank != 1 || stats_of(ep, 0).loans_returned > 0, "credits were lent twice");
    if (c->rank == 1 || c->rank == 2)
        CHECK_EQUAL(stats.window, floor + stats.loans_received - stats.loans_returned);
    CHECK(c->rank != 0 || stats_of(ep, 1).loans_granted >= 8, "loans were not counted");
}

static void keep_windows(const struct check *c, weft_ep_t *ep)
{
    uint64_t window = press(c, ep, 1).window;
    weft_stats_t stats = press(c, ep, 1);
    CHECK_EQUAL(stats.window, window);
    CHECK_EQUAL(stats.loans_received, 0);
}

void case_loans(const struct check *c)
{
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        const char *settings[] = {"conduit_credits=2",
                                  "conduit_credits_max=64",
                                  "conduit_credit_bank=8",
                                  "conduit_credit_epoch=64",
                                  dynamic ? "conduit_credit_mode=dynamic"
                                          : "conduit_credit_mode=static",
                                  NULL};
        unsigned count = 0;
        weft_t *w = open_context(c, 0, settings);
        weft_ep_t *ep = open_endpoint(w);
        CHECK_OK(weft_am_register(ep, START, on_count, &count));
        (dynamic ? lend : keep_windows)(c, ep);
        CHECK_OK(weft_finalize(w));
    }
}

static void compare_traffic(const char *table, const weft_traffic_t *counted,
                            const weft_traffic_t *wanted, int kinds)
{
    for (int kind = 0; kind < kinds; kind++)
        CHECK(memcmp(&counted[kind], &wanted[kind], sizeof *wanted) == 0,
              "%s of kind %d are %llu with %llu bytes, not %llu with %llu", table, kind,
              (unsigned long long)counted[kind].messages, (unsigned long long)counted[kind].bytes,
              (unsigned long long)wanted[kind].messages, (unsigned long long)wanted[kind].bytes);
}

void case_statistics(const struct check *c)
{
    static const struct exchange exchanges[] = {
        {{FORM_MEDIUM, 4, 0, 0}, {FORM_MEDIUM, 1, 50000, 0}},
        {{FORM_MEDIUM, 4, 10, 0}, {FORM_NONE, 0, 0, 0}},
        {{FORM_MEDIUM, 0, 60000, 0}, {FORM_LONG, 1, 40000, 0}},
        {{FORM_LONG, 2, 100, 0}, {FORM_MEDIUM, 3, 0, 0}},
        {{FORM_LONG, 2, 100000, 0}, {FORM_MEDIUM, 3, 0, 0}},
    };
    static const weft_traffic_t requests[] = {{1, 0},  {2, 60010}, {2, 100100},
                                              {1, 24}, {1, 16},    {1, 8}};
    static const weft_traffic_t replies[] = {{2, 0}, {1, 50000}, {1, 40000}};
    const int message_kinds = WEFT_KIND_LONG + 1;
    int next = rank_at(c, 1);

    weft_t *w = open_context(c, 0, NULL);
    struct traffic *t =
        traffic_open(c, w, (struct script){exchanges, COUNT(exchanges), 2, SEGMENT_ALLOCATED});
    CHECK_OK(weft_ep_enable(t->ep));
    traffic_round(t);
    CHECK_OK(weft_barrier(t->ep, NULL));
    uint8_t bytes[24] = {0};
    CHECK_OK(weft_put(t->ep, next, 0, bytes, 24, 0, NULL));
    CHECK_OK(weft_get(t->ep, next, 0, bytes, 16, 0, NULL));
    CHECK_OK(weft_atomic(t->ep, next, 0, WEFT_ATOMIC_SWAP, 0, 0, NULL, 0, NULL));

    weft_stats_t to = stats_of(t->ep, next);
    weft_stats_t from = stats_of(t->ep, rank_at(c, -1));
    compare_traffic("requests sent", to.requests_sent, requests, COUNT(requests));
    compare_traffic("replies received", to.replies_received, replies, message_kinds);
    compare_traffic("requests received", from.requests_received, requests, message_kinds);
    compare_traffic("replies sent", from.replies_sent, replies, message_kinds);
    CHECK_EQUAL(stats_of(t->ep, WEFT_ALL_RANKS).requests_sent[WEFT_KIND_LONG].messages, 2 * 2);

    /* A peer's figures add up the endpoints'. An older, shorter struct gets only what it has. */
    unsigned count = 0;
    weft_ep_t *other = open_endpoint(w);
    CHECK_OK(weft_am_register(other, START, on_count, &count));
    poke(other, next, START);
    weft_stats_t older = {.struct_size = offsetof(weft_stats_t, window), .window = 12345};
    CHECK_OK(weft_peer_stats(w, next, &older));
    CHECK_EQUAL(older.requests_sent[WEFT_KIND_SHORT].messages, 2);
    CHECK_EQUAL(older.window, 12345);
    traffic_close(t);
    CHECK_OK(weft_finalize(w));
}
