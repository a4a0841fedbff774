/*
 * Holds the counted costs to their bounds under default settings, and docs/coll-scaling.md and
 * counts.md to the counts. At 4,096 ranks, the dense rows and the uneven hosts need TEST_ALL=1.
 */
#include "test/coll/simulator/rows.h"
#include "test/support/support.h"

#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define MAX_SCRATCH (8 * MIB)
#define SHM_RADIX 8

static bool thorough;
static struct components components;
static struct placement placement;

static void open_components(void)
{
    components_init(&components, NULL);
}

static void close_components(void)
{
    components_fini(&components);
}

#define assert_at_most(scene, figure, bound)                                                       \
    do {                                                                                           \
        if ((double)(figure) > (double)(bound))                                                    \
            ck_abort_msg("%s: %s is %.0f, above %.0f", scene_describe(scene), #figure,             \
                         (double)(figure), (double)(bound));                                       \
    } while (0)

static unsigned logarithm(int count, int base)
{
    unsigned power = 0;
    for (int reached = 1; reached < count; reached *= base)
        power++;
    return power;
}

static struct scene call_of(weft_coll_kind_t kind, size_t size)
{
    return scene_of(&components.planners, &placement, &(struct row){kind, (uint32_t)size, false});
}

static void check_bounds(const struct scene *scene, const struct cost *cost)
{
    const weft_coll_kind_t kind = scene->kind;
    const int count = placement.count;
    assert_at_most(scene, cost->scratch, MAX_SCRATCH);
    if (scene->whole >= MIB && (kind == WEFT_COLL_ALLREDUCE || kind == WEFT_COLL_BROADCAST))
        assert_at_most(scene, cost->sent, 2.1 * (double)scene->whole);

    /* An alltoallv's members do not know each other's sizes, so none can forward a block. */
    if (scene->whole <= SMALL_SIZE && kind != WEFT_COLL_ALLTOALLV) {
        assert_at_most(scene, cost->rounds, 2 * logarithm(count, 2) + 2);
        assert_at_most(scene, cost->round_peers,
                       (SHM_RADIX - 1) * logarithm(count, SHM_RADIX) + logarithm(count, 2));
    }
}

static const struct team {
    enum layout layout;
    int hosts;
} teams[] = {{ONE_HOST, 1}, {HOST_EACH, 1},        {EVEN, 2},
             {UNEVEN, 7},   {EVEN_INTERLEAVED, 4}, {UNEVEN_INTERLEAVED, 5}};

START_TEST(large_calls_send_little)
{
    for (int count = 1; count <= 130; count++) {
        place(&placement, teams[_i].layout, count, teams[_i].hosts);
        const size_t size = count % 2 ? MIB : 9 * MIB + 8;
        struct scene scenes[] = {call_of(WEFT_COLL_BROADCAST, size),
                                 call_of(WEFT_COLL_ALLREDUCE, size),
                                 call_of(WEFT_COLL_ALLREDUCE, size)};
        scenes[0].root = count / 3;
        scenes[2].commutative = false;
        for (int i = 0; i < COUNT(scenes); i++) {
            const struct cost cost = cost_of(&scenes[i]);
            check_bounds(&scenes[i], &cost);
            if (i == 1)
                assert_at_most(&scenes[i], cost.host_sent, 2.1 * (double)size);
        }
    }
}
END_TEST

START_TEST(small_calls_take_few_rounds)
{
    static const int counts[] = {2, 3, 7, 9, 31, 64, 65, 128, 130};
    for (int i = 0; i < COUNT(counts) * KINDS; i++) {
        const weft_coll_kind_t kind = (weft_coll_kind_t)(i % KINDS);
        place(&placement, teams[_i].layout, counts[i / KINDS], teams[_i].hosts);
        struct scene scene = call_of(kind, kind == WEFT_COLL_BARRIER ? 0 : SMALL_SIZE);
        for (int ordered = 0; ordered <= (kind >= WEFT_COLL_ALLREDUCE); ordered++) {
            scene.commutative = !ordered;
            const struct cost cost = cost_of(&scene);
            check_bounds(&scene, &cost);
        }
    }
}
END_TEST

START_TEST(scratch_does_not_grow_with_the_call)
{
    place(&placement, teams[_i].layout, 24, teams[_i].hosts);
    for (int kind = WEFT_COLL_BROADCAST; kind < KINDS; kind++) {
        for (size_t size = 1024; size <= 64 * MIB; size *= 4) {
            struct scene scene = call_of((weft_coll_kind_t)kind, size);
            scene.in_place = IN_PLACE_ALL;
            assert_at_most(&scene, cost_of(&scene).scratch, MAX_SCRATCH);
        }
    }
}
END_TEST

/* A large gather's root, and a large scatter's, meet every member in turn. */
START_TEST(shm_reads_few_tracks_in_a_round)
{
    place(&placement, ONE_HOST, 128, 1);
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        const struct scene scene = scene_of(&components.planners, &placement, row);
        if (row->size <= SMALL_SIZE ||
            (row->kind != WEFT_COLL_GATHER && row->kind != WEFT_COLL_SCATTER))
            assert_at_most(&scene, cost_of(&scene).round_peers, 2 * SHM_RADIX);
    }
}
END_TEST

START_TEST(the_manual_has_the_counts)
{
    const struct table *table = &tables[_i];
    const char *page = _i ? "test/coll/simulator/counts.md" : "docs/coll-scaling.md";
    const char *section =
        output_of("sed -n '/^## %s, simulated$/,/^## /p' \"$SOURCE/%s\"", table->title, page);
    assert_has(section, table_head);
    place(&placement, table->layout, table->count, table->hosts);
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        if (!thorough && table->hosts > 1 && (row->is_dense || table->layout == UNEVEN))
            continue;
        const struct scene scene = scene_of(&components.planners, &placement, row);
        const struct cost cost = cost_of(&scene);
        check_bounds(&scene, &cost);
        const char *line = format_row(&scene, &cost);
        ck_assert_msg(strstr(section, line),
                      "%s lacks %s: build/test/coll/simulator/table prints the tables anew", page,
                      line);
    }
}
END_TEST

Suite *test_suite(void)
{
    const char *all = getenv("TEST_ALL");
    thorough = all && strcmp(all, "1") == 0;
    Suite *suite = suite_create("scaling");
    TCase *bounds = test_case(suite, "bounds");
    tcase_add_checked_fixture(bounds, open_components, close_components);
    tcase_add_loop_test(bounds, large_calls_send_little, 0, COUNT(teams));
    tcase_add_loop_test(bounds, small_calls_take_few_rounds, 0, COUNT(teams));
    tcase_add_loop_test(bounds, scratch_does_not_grow_with_the_call, 0, COUNT(teams));
    tcase_add_test(bounds, shm_reads_few_tracks_in_a_round);
    TCase *manual = test_case(suite, "manual");
    tcase_add_checked_fixture(manual, open_components, close_components);
    tcase_add_loop_test(manual, the_manual_has_the_counts, 0, TABLES);
    return suite;
}
