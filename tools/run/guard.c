#include "tools/run/guard.h"

#include "tools/common/tool.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns whether it killed any. Only waitid is believed, as /proc may be another namespace's. */
static bool kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool any = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        siginfo_t info;
        if (pid > 0 && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            any |= kill(pid, SIGKILL) == 0;
    }
    closedir(processes);
    return any;
}

/* Each death makes its children ours, so this goes a generation at a time. */
void guard_kill_descendants(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (pid > 0)
            continue;
        if (!kill_children())
            return;
        wait(NULL);
    }
}

static _Noreturn void exit_as(int status, bool interrupted)
{
    if (WIFSIGNALED(status)) {
        guard_kill_descendants();
        tool_fail("the job's supervisor died: %s", strsignal(WTERMSIG(status)));
    }
    /* A shell breaks out of a loop only if its command died of the interrupt. */
    if (interrupted && WEXITSTATUS(status) == 128 + SIGINT) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        raise(SIGINT);
    }
    _exit(WEXITSTATUS(status));
}

static _Noreturn void stand_guard(pid_t supervisor, const sigset_t *awaited)
{
    bool interrupted = false;
    int status;
    while (waitpid(supervisor, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);
        if (number > 0 && number != SIGCHLD)
            sigqueue(supervisor, number,
                     (union sigval){.sival_int = info.si_code == SI_KERNEL && number != SIGHUP});
        interrupted |= number == SIGINT;
    }
    exit_as(status, interrupted);
}

void guard_start(struct guard *guard)
{
    static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&guard->awaited);
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++) {
        /* What is ignored, as under nohup, stays so for the whole job. */
        struct sigaction action;
        if (sigaction(forwarded[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&guard->awaited, forwarded[i]);
    }
    sigaddset(&guard->awaited, SIGCHLD);
    sigaddset(&guard->awaited, SIGNAL_GUARD_DIED);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &guard->awaited, &guard->original);

    pid_t self = getpid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t supervisor = fork();
    if (supervisor < 0)
        tool_fail("cannot start a process: %s (see ulimit -u)", strerror(errno));
    if (supervisor > 0)
        stand_guard(supervisor, &guard->awaited);

    /* Under a name of its own, it survives a killall of weft-run for long enough to clean up. */
    prctl(PR_SET_NAME, "weft-supervisor");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGNAL_GUARD_DIED);
    if (getppid() != self)
        _exit(EXIT_FAILURE);
}
