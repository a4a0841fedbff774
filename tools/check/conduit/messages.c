/* Sound messages of every shape arrive whole and in order. */
#include "tools/check/conduit/traffic.h"

#include <stdlib.h>

#define MAX_EXCHANGES 512
#define ARG_COUNTS (WEFT_MAX_ARGS + 1)

void case_short(const struct check *c)
{
    struct exchange exchanges[ARG_COUNTS * 8];
    for (unsigned i = 0; i < COUNT(exchanges); i++)
        exchanges[i] = (struct exchange){{.form = FORM_MEDIUM, .nargs = i % ARG_COUNTS},
                                         {.form = FORM_MEDIUM, .nargs = i * 5 % ARG_COUNTS}};
    traffic_run(c, c->w, (struct script){.exchanges = exchanges, .count = COUNT(exchanges)}, 1);
}

/*
 * Protocols change at small sizes, and a little below powers of two, where a header must fit. So
 * this lists every small size, and those around each power.
 */
static size_t awkward_sizes(const struct check *c, size_t largest, size_t *sizes)
{
    static const size_t below[] = {0, 1, 8, 16, 24, 33, 64, 72, 100};
    size_t count = 0;
    for (size_t size = 0; size <= 136; size += c->light ? 7 : 1)
        sizes[count++] = size;
    for (size_t power = 256; power <= largest; power *= 2) {
        size_t variants = c->light || power > WEFT_MAX_MEDIUM ? 1 : COUNT(below);
        for (size_t i = 0; i < variants; i++)
            sizes[count++] = power - below[i];
        if (power < largest)
            sizes[count++] = power + 1;
    }
    return count;
}

static void run_sizes(const struct check *c, enum form form, enum segment segment, size_t largest)
{
    size_t sizes[MAX_EXCHANGES];
    struct exchange exchanges[MAX_EXCHANGES];
    size_t count = awkward_sizes(c, largest, sizes);
    for (unsigned i = 0; i < count; i++) {
        size_t back = sizes[count - 1 - i];
        exchanges[i] = (struct exchange){
            {form, i % ARG_COUNTS, sizes[i], 0},
            {form, i * 3 % ARG_COUNTS, back < WEFT_MAX_MEDIUM ? back : WEFT_MAX_MEDIUM, 0}};
    }
    traffic_run(c, c->w, (struct script){exchanges, count, 2, segment}, c->light ? 1 : 3);
}

static size_t largest_long(const struct check *c)
{
    return c->light || c->size > 8 ? 256 * KIB : 2 * MIB;
}

void case_medium(const struct check *c)
{
    run_sizes(c, FORM_MEDIUM, SEGMENT_ALLOCATED, WEFT_MAX_MEDIUM);
}

void case_long(const struct check *c)
{
    run_sizes(c, FORM_LONG, SEGMENT_ALLOCATED, largest_long(c));
}

void case_long_attached(const struct check *c)
{
    run_sizes(c, FORM_LONG, SEGMENT_ATTACHED, largest_long(c));
}

/* Small messages follow large ones closely, and would overtake them if they could. */
static struct message random_message(uint64_t *seed, enum form least, size_t largest)
{
    struct message message = {.form = least + (enum form)(check_random(seed) % (3 - least))};
    if (message.form == FORM_NONE)
        return message;
    size_t bound = message.form == FORM_LONG ? largest : WEFT_MAX_MEDIUM;
    message.nargs = (unsigned)(check_random(seed) % ARG_COUNTS);
    message.size = check_random(seed) % bound;
    message.size >>= check_random(seed) % 18;
    message.flags = check_random(seed) % 2 ? WEFT_MORE : 0;
    return message;
}

void case_order(const struct check *c)
{
    struct exchange exchanges[MAX_EXCHANGES];
    size_t count = (c->light ? MAX_EXCHANGES / 4 : MAX_EXCHANGES) / (size_t)c->size + 16;
    for (uint64_t round = 0; round < 2; round++) {
        uint64_t seed = round;
        for (size_t i = 0; i < count; i++) {
            exchanges[i].request = random_message(&seed, FORM_MEDIUM, 200 * KIB);
            exchanges[i].reply = random_message(&seed, FORM_NONE, WEFT_MAX_MEDIUM);
        }
        enum segment segment = round ? SEGMENT_ATTACHED : SEGMENT_ALLOCATED;
        traffic_run(c, c->w, (struct script){exchanges, count, 0, segment}, c->light ? 1 : 3);
    }
}

static void reach_the_limit(const struct check *c)
{
    weft_t *w = open_context(c, 0, NULL);
    weft_ep_t *ep = NULL;
    for (int i = 0; i < WEFT_MAX_ENDPOINTS; i++) {
        CHECK_OK(weft_ep_create(w, &ep));
        check_alive();
    }
    weft_ep_t *extra;
    CHECK_STATUS(weft_ep_create(w, &extra), WEFT_ERR_LIMIT);
    CHECK_OK(weft_ep_destroy(ep));

    static const struct exchange ping = {{FORM_MEDIUM, 1, 8, 0}, {FORM_MEDIUM, 1, 8, 0}};
    traffic_run(c, w, (struct script){.exchanges = &ping, .count = 1}, 1);
    CHECK_OK(weft_finalize(w));
}

void case_endpoints(const struct check *c)
{
    /* The sizes differ between endpoints, so that one cannot take another's message for its own. */
    struct exchange exchanges[5][3];
    struct traffic *all[COUNT(exchanges)];
    for (size_t i = 0; i < COUNT(all); i++) {
        exchanges[i][0] = (struct exchange){{FORM_MEDIUM, 1, i, 0}, {FORM_LONG, 2, 20000 + i, 0}};
        exchanges[i][1] = (struct exchange){{FORM_LONG, 3, 70000 + i, 0}, {FORM_MEDIUM, 4, i, 0}};
        exchanges[i][2] = (struct exchange){.request = {FORM_MEDIUM, 5, 40000 + i, 0}};
        all[i] = traffic_open(c, c->w, (struct script){exchanges[i], 3, 2, (enum segment)(i % 2)});
        CHECK_OK(weft_ep_enable(all[i]->ep));
    }
    for (size_t step = 0; step < 3 * COUNT(all); step++)
        traffic_send(all[step % COUNT(all)], rank_at(c, 1), 0);
    for (size_t i = 0; i < COUNT(all); i++)
        traffic_close(all[i * 2 % COUNT(all)]);
    if (!c->light && c->size <= 4)
        reach_the_limit(c);
}
