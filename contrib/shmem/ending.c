/*
 * Runs the program's exit handlers and C++ destructors when some PE ends the job.
 *
 * They must be over before any PE exits, as a launcher may then kill the others. So Weft is still
 * needed after them, and `exit` will not do: it goes on to the ELF destructors of Weft's own
 * libraries, such as libfabric. __cxa_finalize takes the handlers in the same order, and it can be
 * left and called again, as it strikes each one off before running it. Unlike `exit` since glibc
 * 2.41, it also does not wait for a thread that is in `exit` already, as after a return from main.
 *
 * One of those handlers is the loader's, which runs the ELF destructors: first the executable's,
 * and this library's before those of anything that Weft has loaded. This library's destructor
 * leaves it.
 */
#include "contrib/shmem/layer.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

void __cxa_finalize(void *library); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

int ending_status;
static pthread_t runner; /* set before the stage becomes STAGE_ENDING */
static sigjmp_buf next_handler;

static bool runs_handlers(void)
{
    return stage == STAGE_ENDING && pthread_equal(runner, pthread_self());
}

void ending_stop_bystander(void)
{
    while (stage == STAGE_ENDING && !runs_handlers())
        pause();
}

__attribute__((destructor)) void ending_skip_handler(void)
{
    if (runs_handlers())
        siglongjmp(next_handler, 1);
}

void ending_refuse(const char *call)
{
    if (runs_handlers())
        report(call, "an exit handler is cut short here, as the job is ending");
    ending_skip_handler();
}

/* A thread that still computes may trip over what a destructor has freed. */
static void on_crash(int number)
{
    ending_stop_bystander();
    signal(number, SIG_DFL);
    raise(number);
}

void ending_run_handlers(weft_t *w, int code, void *user)
{
    (void)w, (void)user;
    ending_status = code;
    runner = pthread_self();
    stage = STAGE_ENDING;
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, NULL);
    (void)sigsetjmp(next_handler, 1);
    __cxa_finalize(NULL);
}
