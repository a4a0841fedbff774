#include "tools/check/watchdog.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LABEL 256
#define MAX_REASON 8192

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

static struct {
    const char *framework;
    const char *component;
    const char *skipped;
    unsigned seconds;
    char label[MAX_LABEL];
    char hang[MAX_LABEL];
    struct sigaction before[NSIG];
} watchdog;

/* Async-signal-safe, and one write, so that the lines of several ranks do not mingle. */
static void report(const char *reason)
{
    char line[MAX_LABEL + MAX_REASON];
    char *end = stpcpy(stpcpy(line, watchdog.label), reason);
    *end++ = '\n';
    if (write(STDERR_FILENO, line, (size_t)(end - line)) < 0)
        _exit(EXIT_FAILURE);
}

static void on_alarm(int number)
{
    (void)number;
    report(watchdog.hang);
    _exit(EXIT_FAILURE);
}

/* The signal then takes its usual course: a core file, or a sanitizer's report. */
static void on_crash(int number)
{
    report("it crashed");
    sigaction(number, &watchdog.before[number], NULL);
    raise(number);
}

void watchdog_start(const char *framework, const char *component, unsigned seconds)
{
    watchdog.framework = framework;
    watchdog.component = component;
    watchdog.seconds = seconds;
    snprintf(watchdog.hang, sizeof watchdog.hang,
             "it hung for %u s (on a slow machine, try --light or --timeout)", seconds);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    for (size_t i = 0; i < COUNT(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash},
                  &watchdog.before[crashes[i]]);
}

void watchdog_step(const char *name, int rank)
{
    check_alive();
    watchdog.skipped = NULL;
    char where[32] = "";
    if (rank >= 0)
        snprintf(where, sizeof where, " on rank %d", rank);
    snprintf(watchdog.label, sizeof watchdog.label,
             "weft-check: %s %s FAILED %s%s: ", watchdog.framework, watchdog.component, name,
             where);
}

const char *watchdog_skipped(void)
{
    return watchdog.skipped;
}

void check_skip(const char *reason)
{
    watchdog.skipped = reason;
}

void check_alive(void)
{
    alarm(watchdog.seconds);
}

void check_fail(const char *format, ...)
{
    char reason[MAX_REASON];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    report(reason);
    /* Exit handlers of a component's libraries may wait for the other ranks. */
    _exit(EXIT_FAILURE);
}
