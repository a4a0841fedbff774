/* weft-check: our conduits pass its suite, and conduits that break the contract do not. */
#include "test/support/support.h"

#include <jansson.h>
#include <string.h>

#define TEST_CONDUITS " --mca mca_base_component_path $BUILD/test/tools/.libs "
#define FAULTY "weft-check conduit faulty" TEST_CONDUITS
#define MODEL "weft-check conduit model" TEST_CONDUITS

static const char *const conduits[] = {"shm", "tcp"};
static const char *const classes[] = {"request", "reply", "system", "data"};

START_TEST(our_conduits_pass)
{
    struct result r = run("weft-check conduit %s", conduits[_i]);
    assert_status(r, 0);
    assert_has(r.out, " passed, 0 skipped, on 3 ranks");
}
END_TEST

START_TEST(floods_finish_on_2_to_16_ranks)
{
    for (int ranks = 2; ranks <= 16; ranks *= 2)
        assert_status(run("weft-check conduit %s -n %d --case flood --light", conduits[_i], ranks),
                      0);
}
END_TEST

START_TEST(collectives_work_on_any_number_of_ranks)
{
    static const int sizes[] = {4, 7, 8, 10, 13, 16};
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_status(run("weft-check conduit shm -n %d --light "
                          "--case barrier,broadcast,allgather,allreduce,rounds,overlap,mismatch",
                          sizes[i]),
                      0);
}
END_TEST

/* So a Long's data comes before its header, and after it, in many fragments. */
START_TEST(a_class_may_lag_behind_the_others)
{
    struct result r = run("FAULT='lag %s' " FAULTY "-n 2 --light --mca conduit_faulty_frame_size 8K"
                          " --case long,long-attached,order,refusals,disable,transfers,finalize,"
                          "signal,fence,flush-rank",
                          classes[_i]);
    assert_status(r, 0);
    assert_has(r.err, "has struck");
}
END_TEST

static const char *const faults[] = {
    "corrupt request", "corrupt reply", "corrupt system", "corrupt data",
    "reorder request", "reorder reply", "repeat request", "repeat reply",
};

START_TEST(a_conduit_that_damages_frames_fails)
{
    struct result r = run("FAULT='%s' " FAULTY "--light --timeout 20", faults[_i]);
    assert_status(r, 1);
    assert_has(r.err, "has struck");
    assert_has(r.err, "weft-check: conduit faulty FAILED ");
    assert_lacks(r.out, "passed");
}
END_TEST

/* Each transfer arrives whole, so only a case that relies on their order can tell. */
START_TEST(a_conduit_that_lets_transfers_overtake_fails)
{
    struct result r = run("FAULT='stray data' " FAULTY "-n 2 --light --case fence");
    assert_status(r, 1);
    assert_has(r.err, "FAILED fence ");
    assert_has(r.err, "the data before a flag is corrupt");
}
END_TEST

START_TEST(the_model_of_a_fabric_passes)
{
    struct result r = run(MODEL "--light");
    assert_status(r, 0);
    assert_has(r.out, " passed, 0 skipped, on 3 ranks");
}
END_TEST

/* Faults that ordinary traffic hides, each with the case that finds it and a part of its rule. */
static const struct breach {
    const char *conduit;
    const char *fault;
    const char *name;
    const char *rule;
} breaches[] = {
    {"model", "blind", "death", "a conduit calls weft_conduit_lost when a peer dies"},
    {"model", "early", "visible", "a put is complete only when its data is visible"},
    {"faulty", "reorder data", "data-order", "frames of one class, here the data class, arrive in"},
    {"model", "drowsy", "arm", "`arm` returns WEFT_ERR_AGAIN while frames wait"},
    {"model", "stuck", "room", "after `send` returns WEFT_ERR_AGAIN, a watch or `arm` wakes"},
    {"model", "narrow", "header", "all 48 bits of a frame's header arrive"},
};

/* The same limit holds for start-up, which must not be what reaches it. */
#ifdef __SANITIZE_ADDRESS__
#define HANG_S "20"
#else
#define HANG_S "8"
#endif

/* Some show only as a hang, so they wait side by side. */
START_TEST(each_breach_and_each_dropped_frame_is_caught)
{
    char script[4096];
    char *end = script;
    for (int i = 0; i < COUNT(classes); i++)
        end += sprintf(end,
                       "(FAULT='drop %s' " FAULTY "--case long-attached --light --timeout " HANG_S
                       "; echo status $?) >%s 2>&1 & ",
                       classes[i], classes[i]);
    for (int i = 0; i < COUNT(breaches); i++)
        end += sprintf(end,
                       "(FAULT='%s' weft-check conduit %s" TEST_CONDUITS
                       "--case %s --light --timeout " HANG_S "; echo status $?) >%s 2>&1 & ",
                       breaches[i].fault, breaches[i].conduit, breaches[i].name, breaches[i].name);
    assert_status(run("%s wait", script), 0);
    for (int i = 0; i < COUNT(classes); i++) {
        const char *said = output_of("cat %s", classes[i]);
        assert_has(said, "has struck");
        assert_has(said, "weft-check: conduit faulty FAILED ");
        assert_has(said, "status 1");
    }
    for (int i = 0; i < COUNT(breaches); i++) {
        const char *said = output_of("cat %s", breaches[i].name);
        char wanted[128];
        snprintf(wanted, sizeof wanted, " FAILED %s on rank ", breaches[i].name);
        assert_has(said, wanted);
        snprintf(wanted, sizeof wanted, "\n  The rule: %s", breaches[i].rule);
        assert_has(said, wanted);
        assert_has(said, "status 1");
    }
}
END_TEST

START_TEST(a_missing_fence_is_caught_on_shared_memory)
{
    struct result r = run("LD_PRELOAD=$BUILD/test/tools/.libs/fenceless.so "
                          "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "
                          "weft-check conduit shm --light --case fence");
    assert_status(r, 1);
    assert_has(r.err, "the data before a flag is corrupt");
    assert_has(r.err, "The rule: a write after a fence is never visible before");
}
END_TEST

/* Parses the line at *text, and moves on to the next. */
static json_t *next_object(const char **text)
{
    size_t size = strcspn(*text, "\n");
    json_t *object = json_loadb(*text, size, 0, NULL);
    ck_assert_msg(json_is_object(object), "this is no JSON object: %s", *text);
    *text += size + ((*text)[size] != '\0');
    return object;
}

static void assert_member(const json_t *object, const char *key, const char *value)
{
    ck_assert_pstr_eq(json_string_value(json_object_get(object, key)), value);
}

START_TEST(json_has_a_line_for_each_result)
{
    static const char *const wanted[][2] = {{"ok", "short"}, {"skip", "loans"}, {"passed", NULL}};
    const char *text = output_of("weft-check --json -n 2 conduit shm --case short,loans");
    for (int i = 0; i < COUNT(wanted); i++) {
        json_t *line = next_object(&text);
        assert_member(line, "component", "shm");
        assert_member(line, "result", wanted[i][0]);
        assert_member(line, "case", wanted[i][1]);
        json_decref(line);
    }
    ck_assert_str_eq(text, "");

    text = output_of("weft-check --json --list conduit");
    json_t *line = next_object(&text);
    assert_member(line, "case", "served");
    json_decref(line);
}
END_TEST

START_TEST(json_tells_of_a_failure)
{
    struct result r = run("FAULT=narrow " MODEL "--json --case header");
    assert_status(r, 1);
    const char *text = r.out;
    json_t *line = next_object(&text);
    assert_member(line, "result", "fail");
    assert_member(line, "case", "header");
    assert_member(line, "rule", "all 48 bits of a frame's header arrive as they were sent");
    json_decref(line);

    r = run("weft-check --json --join conduit \"$(printf 'caf\\351')\"");
    assert_status(r, 1);
    text = r.out;
    line = next_object(&text);
    assert_member(line, "component", "caf?");
    json_decref(line);
}
END_TEST

START_TEST(a_receiver_without_memory_refuses)
{
    struct result r = run("weft-run -n 2 --tag-output --mca conduit tcp "
                          "--mca conduit_tcp_frame_size 4K $BUILD/test/tools/starved | sort");
    assert_status(r, 0);
    ck_assert_str_eq(r.out,
                     "[0] handler 7, argument 42, 54321 bytes: the receiver is out of memory\n"
                     "[1] handler 7, argument 43, 54321 bytes: arrived\n");
    ck_assert_str_eq(r.err, "");
}
END_TEST

START_TEST(it_uses_the_ranks_of_a_launcher)
{
    struct result r = run("weft-run -n 2 weft-check conduit tcp --case short,loans");
    assert_status(r, 0);
    assert_has(r.out, "conduit tcp: 1 passed, 1 skipped, on 2 ranks");
}
END_TEST

START_TEST(it_never_passes_what_it_did_not_try)
{
    struct result r = run("weft-run -n 1 weft-check conduit shm");
    assert_status(r, 1);
    assert_lacks(r.out, "passed");
    r = run("weft-run -n 2 weft-check --cluster");
    assert_status(r, 1);
    assert_has(r.err, "the job has one host");
    r = run("weft-check conduit tpc");
    assert_status(r, 1);
    assert_has(r.err, "did you mean tcp?");
}
END_TEST

static const char *const misuses[][2] = {
    {"conduit", "name a framework and a component"},
    {"conduits shm", "there is no framework 'conduits'; there are "},
    {"conduit shm,tcp", "name one component"},
    {"conduit shm --case shrot", "there is no case 'shrot'"},
    {"conduit shm --case short --skip short", "no case is left"},
    {"--cluster conduit shm", "--cluster takes no framework"},
    {"conduit shm --slow 3", "--slow needs --cluster"},
    {"conduit shm -n 0", "-n takes a whole number"},
};

START_TEST(misuse_is_explained)
{
    struct result r = run("weft-check %s", misuses[_i][0]);
    assert_status(r, 2);
    assert_has(r.err, misuses[_i][1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("weft-check");
    TCase *sound = test_case(suite, "sound");
    tcase_add_loop_test(sound, our_conduits_pass, 0, COUNT(conduits));
    tcase_add_loop_test(sound, floods_finish_on_2_to_16_ranks, 0, COUNT(conduits));
    tcase_add_test(sound, collectives_work_on_any_number_of_ranks);
    tcase_add_loop_test(sound, a_class_may_lag_behind_the_others, 0, COUNT(classes));
    tcase_add_test(sound, the_model_of_a_fabric_passes);
    tcase_add_test(sound, a_receiver_without_memory_refuses);
    TCase *faulty = test_case(suite, "faulty");
    tcase_add_loop_test(faulty, a_conduit_that_damages_frames_fails, 0, COUNT(faults));
    tcase_add_test(faulty, a_conduit_that_lets_transfers_overtake_fails);
    TCase *rules = test_case(suite, "rules");
    tcase_add_test(rules, each_breach_and_each_dropped_frame_is_caught);
    tcase_add_test(rules, a_missing_fence_is_caught_on_shared_memory);
    TCase *runner = test_case(suite, "runner");
    tcase_add_test(runner, json_has_a_line_for_each_result);
    tcase_add_test(runner, json_tells_of_a_failure);
    tcase_add_test(runner, it_uses_the_ranks_of_a_launcher);
    tcase_add_test(runner, it_never_passes_what_it_did_not_try);
    tcase_add_loop_test(runner, misuse_is_explained, 0, COUNT(misuses));
    return suite;
}
