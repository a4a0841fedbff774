/* How the OpenSHMEM tests start jobs, and read their output. */
#ifndef TEST_SHMEM_LAUNCH_H
#define TEST_SHMEM_LAUNCH_H

#include "test/support/support.h"

#include <stdio.h>
#include <string.h>

#define ISOLATED "$SOURCE/test/support/isolated "
#define RUN "weft-run --timeout 200 "
#define HYDRA ISOLATED "mpiexec.hydra -launcher fork "
/* Naming the transport spares Open MPI its search for hardware. It and PMIx leak. */
#define MPIRUN                                                                                     \
    "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 " ISOLATED                                          \
    "mpirun --oversubscribe --mca pml ob1 --mca btl self,vader "
#define BUILT(component) "test -e $BUILD/weft/weft_" component ".la"
#define CAN_ISOLATE ISOLATED "true"
#define HAS_HYDRA "command -v mpiexec.hydra && " CAN_ISOLATE
#define HAS_MPIRUN "mpirun --version | grep 'Open MPI' && " BUILT("boot_pmix") " && " CAN_ISOLATE
#define NO_SANITIZER "! ldd \"$BUILD/.libs/libweft.so\" | grep 'lib[at]san'"

static inline bool can_run(const char *needs)
{
    bool can = run("%s", needs).status == 0;
    if (!can)
        printf("Skipped a case, as this fails: %s\n", needs);
    fflush(stdout);
    return can;
}

static inline void assert_lines(struct result result, const char *line, int wanted)
{
    int count = 0;
    for (const char *at = result.out; (at = strstr(at, line)); at++)
        count++;
    ck_assert_msg(count == wanted, "`%s` printed \"%s\" %d times, not %d:\n%s%s", result.command,
                  line, count, wanted, result.out, result.err);
}

static inline void assert_passes(struct result result, int pes)
{
    assert_status(result, 0);
    assert_lines(result, "passed\n", pes);
    assert_lacks(result.err, "weft");
}

#endif
