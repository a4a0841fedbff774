/* Traits of other machines that a preloaded library can give this one. test/cross has the rest. */
#include "test/launch/script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PRELOAD                                                                                    \
    "export LD_PRELOAD=$PWD/trait.so ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0; "
#define RANKS 6

static void build_trait(const char *source)
{
    write_file("trait.c", source);
    assert_status(run("cc -shared -fPIC -o trait.so trait.c"), 0);
}

/* Prints the size of each file of rings. That is the size of its sender's mapping, the largest. */
#define RING_FILES                                                                                 \
    "for pid in $(cat pid.*); do grep weft-ring /proc/$pid/maps; done |\n"                         \
    "while IFS='- ' read -r start end rest; do echo $((0x$end - 0x$start)) $rest; done |\n"        \
    "awk '$1 > size[$5] { size[$5] = $1 } END { for (inode in size) print size[inode] }'"

/* Each file costs kernel memory. One holds the five rings of a rank, or two if it may be no larger.
 */
START_TEST(a_rank_s_rings_share_files)
{
    write_file("files", RING_FILES);
    const char *files = output_of(
        PROCESSES "weft-run -n %d --mca conduit_shm_memory 320K --mca conduit_shm_ring_size %s" RANK
                  "linger &"
                  "await ready %d; sh files >sizes; touch stop; wait $! && wc -l <sizes",
        RANKS, _i ? "128K" : "2M", RANKS);
    ck_assert_int_eq(strtol(files, NULL, 10), _i ? 3 * RANKS : RANKS);
}
END_TEST

/* In KiB. The five rings of a rank get more than a page each, less than one, and a fifth of one. */
static const int budgets[] = {512, 300, 128, 64};

START_TEST(rings_stay_within_their_memory_with_large_pages)
{
    build_trait("int getpagesize(void) { return 65536; }");
    write_file("files", RING_FILES);
    const char *pages = output_of(
        PROCESSES "(" PRELOAD "weft-run -n %d --mca conduit_shm_memory %dK" RANK "linger) &"
                  "await ready %d; sh files >sizes; touch stop; wait $! &&"
                  "awk '{ pages += int(($1 + 65535) / 65536) } END { print pages }' sizes",
        RANKS, budgets[_i], RANKS);
    long kib = strtol(pages, NULL, 10) * 64;
    ck_assert_int_gt(kib, 0);
    ck_assert_int_le(kib, (long)RANKS * budgets[_i]);
}
END_TEST

START_TEST(rings_that_share_a_page_conform)
{
    build_trait("int getpagesize(void) { return 65536; }");
    assert_status(run(PRELOAD "weft-check -n 4 --light --case short,long,flood "
                              "--mca conduit_shm_memory 64K conduit shm"),
                  0);
}
END_TEST

START_TEST(a_folder_that_cannot_be_read_is_not_called_empty)
{
    build_trait("#include <errno.h>\n"
                "int scandir(void) { errno = EOVERFLOW; return -1; }\n"
                "int scandir64(void) { return scandir(); }\n");
    struct result r = run(PRELOAD "WEFT_MCA_conduit=tcp" RANK);
    assert_has(r.err, "tcp cannot be used: cannot search ");
    assert_lacks(r.err, "not installed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("platforms");
    TCase *tcase = test_case(suite, "platforms");
    tcase_add_loop_test(tcase, a_rank_s_rings_share_files, 0, 2);
    add_table_test(tcase, rings_stay_within_their_memory_with_large_pages, budgets);
    tcase_add_test(tcase, rings_that_share_a_page_conform);
    char tcp[PATH_MAX];
    snprintf(tcp, sizeof tcp, "%s/.libs/weft/weft_conduit_tcp.so", getenv("BUILD"));
    if (access(tcp, F_OK) == 0)
        tcase_add_test(tcase, a_folder_that_cannot_be_read_is_not_called_empty);
    else
        puts("An unreadable folder is not tested: tcp is built in.");
    return suite;
}
