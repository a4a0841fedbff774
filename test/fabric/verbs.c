/* The rdma and ucx conduits on real verbs, over Soft-RoCE in a virtual machine. */
#include "test/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

START_TEST(conforms)
{
    assert_status(run("$SOURCE/contrib/softroce"), 0);
}
END_TEST

/*
 * Closing with frames unread, and ucx, are tested in the same boot, as each boot takes long. So
 * does each start of UCX, so the cases that open further contexts are left out. The lodger's job
 * does not name it.
 */
START_TEST(reaches_existing_memory_while_its_owner_computes)
{
    write_file("job",
               "set -e\n"
               "run='weft-run --timeout 240 -n 2'\n"
               "$run --mca conduit rdma --mca conduit_rdma_provider verbs "
               "--mca conduit_rdma_domain rxe0 $1/test/fabric/native computing\n"
               "$run --mca conduit rdma $1/test/fabric/pacer unread >/dev/null\n"
               "[ -e $1/weft/weft_conduit_ucx.la ] || exit 0\n"
               "$run --mca conduit ucx --mca conduit_ucx_transports ud $1/test/fabric/pacer "
               "stopped &\n"
               "weft-check conduit ucx -n 2 --light --timeout 240 --case short,medium,long,order,"
               "data-order,segments,transfers,regions,strided,signal,fence,reuse,barrier\n"
               "$run --mca conduit ucx $1/test/fabric/native computing\n"
               "$run --mca conduit ^shm --mca conduit_base_verbose 1 $1/test/fabric/lodger 2>&1 |\n"
               "    tee /dev/shm/said\n"
               "grep -q 'connects to rank 1 by ucx' /dev/shm/said\n"
               "wait $!\n"
               "weft-run --timeout 240 -n 4 --keep-going --mca conduit ucx $1/test/fabric/pacer "
               "stranger \\\n"
               "    >/dev/shm/said 2>&1 || true\n"
               "[ $(grep -c '^finished' /dev/shm/said) = 3 ] || { cat /dev/shm/said; exit 1; }\n");
    struct result r = run("$SOURCE/contrib/softroce bash -o pipefail job $BUILD");
    assert_status(r, 0);
    assert_lacks(r.out, "lost rank");
}
END_TEST

/* Both adapters have one fabric name, but no link joins them. */
START_TEST(keeps_to_one_of_two_unconnected_adapters)
{
    char job[1024];
    snprintf(job, sizeof job,
             "set -e\n"
             "ip link add dummy1 up type dummy\n"
             "ip address add 203.0.113.1/24 dev dummy1\n"
             "rdma link add rxe1 type rxe netdev dummy1\n"
             "export WEFT_MCA_conduit=rdma WEFT_MCA_conduit_peer_timeout=3s\n"
             "WEFT_MCA_conduit_base_verbose=1 weft-run --timeout 240 -n 2 "
             "'%s/test/fabric/pacer' computing\n",
             getenv("BUILD"));
    write_file("job", job);
    struct result r = run("$SOURCE/contrib/softroce sh job");
    assert_status(r, 0);
    assert_has(r.out, "provider verbs;ofi_rxm, domain rxe0");
    assert_lacks(r.out, "domain rxe1");
    assert_lacks(r.out, "lost rank");
}
END_TEST

Suite *test_suite(void)
{
    const char *all = getenv("TEST_ALL");
    if (!all || strcmp(all, "1") != 0)
        skip("it runs QEMU, so only with contrib/quickstart test --all");
    Suite *suite = suite_create("verbs");
    TCase *tcase = test_case(suite, "conformance");
    tcase_set_timeout(tcase, 900);
    tcase_add_test(tcase, conforms);
    tcase = test_case(suite, "memory");
    tcase_set_timeout(tcase, 900);
    tcase_add_test(tcase, reaches_existing_memory_while_its_owner_computes);
    tcase = test_case(suite, "adapters");
    tcase_set_timeout(tcase, 900);
    tcase_add_test(tcase, keeps_to_one_of_two_unconnected_adapters);
    return suite;
}
