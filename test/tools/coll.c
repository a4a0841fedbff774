/* weft-check coll and weft-info --why, on our coll components and on one that is faulty. */
#include "test/support/support.h"

#define FAULTY_PATH " --mca mca_base_component_path $BUILD/test/tools/.libs "
#define WHY " weft-info --why | tr -s ' \\n' ' '"

static const char *const components[] = {"shm", "hier", "net"};

START_TEST(our_components_pass)
{
    struct result r = run("weft-check --light coll %s", components[_i]);
    assert_status(r, 0);
    assert_has(r.out, " passed, 0 skipped, on 5 ranks");
}
END_TEST

/* The fault, the case that is there to find it, and what that says. */
static const char *const faults[][3] = {
    {"size", "sizes", "weft_broadcast of 1 bytes"},
    {"root", "roots", "weft_broadcast of 24 bytes, with member 3 as root"},
    {"threshold", "thresholds", "byte 4999 of the destination is "},
    {"piece", "pieces", "weft_broadcast of "},
    {"in-place", "in-place", ", in place, on member "},
    {"order", "order", "by a function that does not commute"},
    {"bits", "same-bits", "gave the members different bits"},
    {"barrier", "barrier", "a member left a barrier before member 0 came"},
    {"team", "teams", " of 3: byte "},
    {"islands", "islands", "weft_broadcast of "},
};

#define CHECK_FAULTY "weft-check coll faulty -n 4 --light" FAULTY_PATH

START_TEST(a_faulty_component_fails)
{
    assert_status(run(CHECK_FAULTY "--case %s", faults[_i][1]), 0);
    struct result r = run("COLL_FAULT=%s " CHECK_FAULTY "--case %s", faults[_i][0], faults[_i][1]);
    assert_status(r, 1);
    assert_has(r.err, "weft-check: coll faulty FAILED ");
    assert_has(r.err, faults[_i][2]);
    assert_lacks(r.out, "passed");
}
END_TEST

/* The program's calls do match, so the error must point to the component. */
START_TEST(unmatched_steps_are_blamed_on_the_component)
{
    struct result r = run("COLL_FAULT=unmatched " CHECK_FAULTY "-n 2 --case sizes");
    assert_status(r, 1);
    assert_has(r.err, "their coll component planned steps that do not match");
}
END_TEST

/* With more ranks, one that only hears of the failure could end the job before it is printed. */
START_TEST(a_bad_step_is_named)
{
    struct result r = run("COLL_FAULT=bounds " CHECK_FAULTY "-n 1 --case sizes");
    assert_status(r, 1);
    assert_has(r.err, "weft_gather of 0 bytes, with member 0 as root");
    assert_has(r.err, "the coll component faulty planned a write outside");

    /* A team's first call is planned only after its census, when it is already under way. */
    r = run("COLL_FAULT=self " CHECK_FAULTY "-n 1 --case sizes");
    assert_status(r, 1);
    assert_has(r.err,
               "revoked the team: the coll component faulty planned a message with no other");
}
END_TEST

static const char *const idlers[][2] = {
    {"COLL_FAULT=idle " CHECK_FAULTY, "it is asked first, but has left every call to the next"},
    {"COLL_FAULT=decline " CHECK_FAULTY, "it likes no group"},
    {"weft-check coll hier --mca conduit shm", "the members all map each other's memory"},
};

START_TEST(a_component_that_serves_nothing_fails)
{
    struct result r = run("%s --case roots", idlers[_i][0]);
    assert_status(r, 1);
    assert_has(r.err, "the component did not serve: ");
    assert_has(r.err, idlers[_i][1]);
}
END_TEST

/* A way to start ranks, and what --why then says of shm, hier and net. */
static const char *const choices[][4] = {
    {"", "shm 100 selected it is the first that serves 1 rank on 1 island", "hier 80 declined",
     "net 50 selected"},
    {"weft-run -n 3", "shm 100 selected it is the first that serves 3 ranks on 1 island",
     "hier 80 declined the members all map each other's memory",
     "net 50 selected it gets the calls and parts that shm leaves"},
    {"weft-run -n 3 --mca conduit tcp",
     "shm 100 declined the members do not all map each other's memory",
     "hier 80 declined no two members map each other's memory",
     "net 50 selected it is the first that serves 3 ranks on 3 islands"},
    {"weft-run -n 2 --mca coll ^shm", "shm 100 excluded", "hier 80 declined",
     "net 50 selected it is the first"},
    {"weft-run -n 2 sh -c 'WEFT_MCA_coll_net_radix=$((PMI_RANK + 2)) exec \"$@\"' -",
     "shm 100 declined the members have different coll components or settings",
     "hier 80 declined the members have different", "net 50 declined the members have different"},
};

START_TEST(the_choice_is_explained)
{
    const char *text = output_of("%s" WHY, choices[_i][0]);
    for (int i = 1; i < 4; i++)
        assert_has(text, choices[_i][i]);
}
END_TEST

START_TEST(settings_are_checked)
{
    struct result r = run("weft-info --check --mca coll hire --mca coll_shm_radix 1");
    assert_status(r, 1);
    assert_has(r.err, "did you mean hier?");
    assert_has(r.err, "coll_shm_radix: \"1\" is out of range");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coll");
    TCase *check = test_case(suite, "check");
    tcase_add_loop_test(check, our_components_pass, 0, COUNT(components));
    tcase_add_loop_test(check, a_faulty_component_fails, 0, COUNT(faults));
    tcase_add_test(check, a_bad_step_is_named);
    tcase_add_test(check, unmatched_steps_are_blamed_on_the_component);
    tcase_add_loop_test(check, a_component_that_serves_nothing_fails, 0, COUNT(idlers));
    TCase *info = test_case(suite, "info");
    tcase_add_loop_test(info, the_choice_is_explained, 0, COUNT(choices));
    tcase_add_test(info, settings_are_checked);
    return suite;
}
