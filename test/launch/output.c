/* weft-run: the ranks' input and output. */
#include "test/launch/script.h"

#include <stdio.h>

START_TEST(keeps_the_streams_apart)
{
    struct result r = run("weft-run -n 2 sh -c 'echo out; echo err >&2'");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "out\nout\n");
    ck_assert_str_eq(r.err, "err\nerr\n");
}
END_TEST

START_TEST(tags_every_line)
{
    struct result r =
        run("weft-run -n 2 --tag-output sh -c 'printf \"a\\n\\n%%%%s\"; echo e >&2' 2>&1 |"
            "LC_ALL=C sort");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "[0] \n[0] %s\n[0] a\n[0] e\n[1] \n[1] %s\n[1] a\n[1] e\n");
}
END_TEST

START_TEST(keeps_lines_whole_and_in_order)
{
    /* stdio cuts its writes in the middle of lines. */
    struct result r = run("weft-run -n 4 sh -c 'seq -f \"$PMI_RANK %%.0f end\" 20000' |"
                          "awk 'NF == 3 && $2 == ++seen[$1] { good++ } END { print good, NR }'");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "80000 80000\n");
    r = run("weft-run -n 3 sh -c 'head -c 300000 /dev/zero | tr \"\\0\" $PMI_RANK; echo' >long &&"
            "wc -c <long; tr -s 012 <long | sort");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "900003\n0\n1\n2\n");
}
END_TEST

START_TEST(passes_one_ranks_bytes_unchanged)
{
    /* Only rank 0 has the input. Its last line is longer than any that is held, and has no end. */
    assert_status(run("{ cat /bin/sh; head -c 3000000 /dev/zero; } >in;"
                      "weft-run -n 3 cat <in >out && cmp in out"),
                  0);
}
END_TEST

START_TEST(shows_a_line_while_the_job_runs)
{
    write_file("rank", PROCESSES "echo early; await grep -q early out");
    assert_status(run("weft-run -n 2 sh rank >out"), 0);
}
END_TEST

START_TEST(gives_ranks_a_terminal_if_it_has_one)
{
    write_file("rank", PROCESSES "test -t 1 && printf 'prompt> ' && await grep -q 'prompt> ' out");
    assert_status(run("script -qec 'weft-run -n 2 sh rank' /dev/null >out"), 0);
    assert_status(run("weft-run -n 1 test -t 1"), 1);
}
END_TEST

START_TEST(ends_quietly_when_its_reader_does)
{
    struct result r = run("{ env --default-signal weft-run -n 2 yes; echo $? >&2; } | head -n 1");
    assert_status(r, 0);
    ck_assert_str_eq(r.out, "y\n");
    ck_assert_str_eq(r.err, "141\n");
}
END_TEST

START_TEST(fails_if_output_is_lost)
{
    struct result r = run("weft-run -n 2 echo words >/dev/full");
    assert_status(r, 1);
    assert_has(r.err, "No space left");
}
END_TEST

START_TEST(is_not_held_up_by_a_stuck_reader)
{
    assert_status(run("mkfifo pipe; weft-run -n 2 --timeout 0.2 --grace 0.1 yes 1<>pipe"), 1);
}
END_TEST

/*
 * The way to the reader is full from the start, and stays so until every rank has ended. The notes
 * of their ends are more than a pipe holds.
 */
START_TEST(keeps_its_notes_for_a_late_reader)
{
    if (run("ulimit -n 8192").status != 0) {
        puts("Skipped a case, as it needs 8,192 descriptors");
        return;
    }
    struct result r =
        run("touch ended; { head -c 65536 /dev/zero | tr '\\0' '\\n';"
            "  weft-run -n 1400 --keep-going sh -c 'echo; echo >>ended; kill $$' 2>&1; } |"
            "{ until [ $(wc -l <ended) = 1400 ]; do sleep 0.1; done;"
            "  sleep 0.3; grep -c 'was killed by signal'; }");
    ck_assert_str_eq(r.out, "1400\n");
}
END_TEST

START_TEST(works_with_closed_streams)
{
    assert_status(run("weft-run -n 2" RANK "<&- >&- 2>&-"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("output");
    TCase *tcase = test_case(suite, "output");
    tcase_add_test(tcase, keeps_the_streams_apart);
    tcase_add_test(tcase, tags_every_line);
    tcase_add_test(tcase, keeps_lines_whole_and_in_order);
    tcase_add_test(tcase, passes_one_ranks_bytes_unchanged);
    tcase_add_test(tcase, shows_a_line_while_the_job_runs);
    tcase_add_test(tcase, gives_ranks_a_terminal_if_it_has_one);
    tcase_add_test(tcase, ends_quietly_when_its_reader_does);
    tcase_add_test(tcase, fails_if_output_is_lost);
    tcase_add_test(tcase, is_not_held_up_by_a_stuck_reader);
    tcase_add_test(tcase, keeps_its_notes_for_a_late_reader);
    tcase_add_test(tcase, works_with_closed_streams);
    return suite;
}
