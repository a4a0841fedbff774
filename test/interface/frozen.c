/* The examples in test/frozen build and run on an installation. Their README has the reasons. */
#include "test/base/prefix.h"

#include <stdio.h>
#include <stdlib.h>

#define COMPILE "cc -std=c11 -Wall -Wpedantic -Werror -Iinclude " SANITIZERS " "
#define LINK " -L\"$LIB\" -Wl,-rpath,\"$LIB\" -lweft"
#define TODAYS_HEADERS "cp -R 'moved" INCLUDEDIR "' include"
#define GIT "git -C \"$SOURCE\" "
#define RELEASE GIT "log -1 --format=%H -- test/frozen/app.c"
#define FIRST_HEADERS GIT "archive \"$(" RELEASE ")\" include | tar x"
#define OLD_FILE "--mca mca_base_param_files old.conf"

/* Commands that make include/. The last needs the project's history. */
static const char *const headers[] = {
    TODAYS_HEADERS,
    TODAYS_HEADERS " && find include -name '*.h' | xargs sed -i -E "
                   "'/ struct_size;|^typedef struct weft_(param|field) /,/^}/ "
                   "s/^}/void *later; }/' && grep -rq 'later; } weft_options_t' include",
    FIRST_HEADERS,
};

START_TEST(the_examples_build_and_run)
{
    install_here();
    assert_status(run("%s", headers[_i]), 0);
    assert_status(run(COMPILE "\"$SOURCE/test/frozen/app.c\" -o app" LINK), 0);
    assert_status(run("mkdir -p .weft/components && for f in conduit notifier; do " COMPILE
                      "-shared -fPIC \"$SOURCE/test/frozen/$f.c\" "
                      "-o .weft/components/weft_${f}_frozen.so" LINK " || exit; done"),
                  0);

    /* The last rank leaves with status 3, and a failed expectation gives 1. */
    struct result result = run("weft-run -n 3 --keep-going ./app");
    assert_status(result, 3);
    assert_has(result.out, "rank 0 of 3 uses shm\n");
    assert_has(result.out, "rank 0 is done\n");
    assert_has(result.out, "rank 1 is done\n");

    result = run("weft-run -n 3 --keep-going --mca conduit frozen --mca notifier frozen "
                 "--mca conduit_frozen_frame_size 2K --mca conduit_base_verbose 1 "
                 "--mca notifier_frozen_label ice --mca notifier_frozen_count true ./app");
    assert_status(result, 3);
    assert_has(result.out, "rank 0 of 3 uses frozen\n");
    assert_has(result.out, "rank 0 is done\n");
    assert_has(result.out, "rank 1 is done\n");
    assert_has(result.err, "frames of up to 2048 bytes\n");
    assert_has(result.err, "ice: <3> error 7 from rank 2 on ");
    assert_has(result.err, "ice: rank 1 gave 1\n");

    assert_status(run("weft-check --light conduit frozen"), 0);
    result = run("weft-check --light notifier frozen");
    assert_status(result, 0);
    assert_has(result.out, " 0 skipped");
}
END_TEST

/* The frameworks that have no example in test/frozen, and how their suites are started. */
static const char *const others[][2] = {
    {"boot", "weft-run -n 2"}, {"dss", ""}, {"rml", ""}, {"routed", ""}};

START_TEST(the_first_templates_conform)
{
    install_here();
    assert_status(run("%s && mkdir -p .weft/components", FIRST_HEADERS), 0);
    for (int i = 0; i < COUNT(others); i++) {
        const char *framework = others[i][0];
        assert_status(run(GIT "show \"$(%s):components/%s/template.c\" | sed s/TEMPLATE/frozen/g | "
                              "cc -Iinclude " SANITIZERS " -shared -fPIC -xc - "
                              "-o .weft/components/weft_%s_frozen.so" LINK,
                          RELEASE, framework, framework),
                      0);
        assert_status(run("%s weft-check --light %s frozen", others[i][1], framework), 0);
    }
}
END_TEST

static const char *const files[] = {"typed", "tuned"};

START_TEST(parameter_files_keep_their_meaning)
{
    setenv("FILE", files[_i], 1);
    assert_status(run("cp \"$SOURCE/test/frozen/$FILE.conf\" old.conf"), 0);
    assert_status(run("weft-info --check --mca mca_base_strict 1 " OLD_FILE), 0);
    assert_status(run("weft-info --changed --parsable " OLD_FILE " | grep :value: | "
                      "grep -v param_files | cut -d: -f5,7- | LC_ALL=C sort | "
                      "diff \"$SOURCE/test/frozen/$FILE.values\" - >&2"),
                  0);
}
END_TEST

Suite *test_suite(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): the test's own command */
    const bool has_history = system(RELEASE " 2>/dev/null | grep -q .") == 0;
    Suite *suite = suite_create("frozen");
    TCase *tests = test_case(suite, "frozen");
    tcase_add_loop_test(tests, the_examples_build_and_run, 0, COUNT(headers) - !has_history);
    tcase_add_loop_test(tests, parameter_files_keep_their_meaning, 0, COUNT(files));
    if (has_history)
        tcase_add_test(tests, the_first_templates_conform);
    else
        puts("The first release's headers and templates are not tested: this is no git checkout.");
    return suite;
}
