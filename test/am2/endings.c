/*
 * Ways for a job to end. Every rank leaves a line in stdio's buffer. The last rank ends the job
 * with $CODE, while the others do what $OTHERS says.
 */
#include "program.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    NOTHING = 1,
    EXIT,
    UNSET
};

static int code;
static int arrivals;

static bool is(const char *a, const char *b)
{
    return a && strcmp(a, b) == 0;
}

static void on_nothing(void *token)
{
    (void)token;
    arrivals++;
}

static void on_exit_request(void *token)
{
    (void)token;
    AMX_SPMDExit(code);
    abort();
}

static void on_signal(int number)
{
    (void)number;
    AMX_SPMDExit(code);
    abort();
}

static void callback(int status)
{
    printf("callback %d\n", status);
}

static void kill_me(int status)
{
    printf("killed %d\n", status);
    exit(status);
}

/* Only the end of the job stops it. */
static void keep_busy(const char *how)
{
    int all[MAX_RANKS];
    ep_t endpoint;
    en_t name;
    OK(AM_SetEventMask(eb, AM_NOTEMPTY));
    for (;;) {
        if (is(how, "barrier"))
            AMX_SPMDBarrier();
        else if (is(how, "gather"))
            AMX_SPMDAllGather(&me, all, sizeof me);
        else if (is(how, "allocate"))
            AM_AllocateEndpoint(eb, &endpoint, &name);
        else if (is(how, "wait"))
            AM_WaitSema(eb);
        else if (is(how, "send"))
            AM_Request0(ep, ranks - 1, NOTHING);
        else if (is(how, "pause"))
            pause();
        else if (is(how, "malloc"))
            free(calloc(1, (size_t)arrivals++ % 5000 + 1));
        else
            AM_Poll(eb);
    }
}

static ssize_t write_and_signal(void *cookie, const char *data, size_t size)
{
    (void)cookie;
    ssize_t written = write(STDOUT_FILENO, data, size);
    raise(SIGALRM);
    return written;
}

static void end_the_job(const char *way)
{
    if (is(way, "exit")) {
        AMX_SPMDExit(code);
    } else if (is(way, "handler")) {
        OK(AM_Request0(ep, me, EXIT));
    } else if (is(way, "refused")) {
        OK(AM_Request0(ep, 0, UNSET));
        keep_busy("poll");
    } else if (is(way, "fatal")) {
        AMX_FatalErr("%s %d", "out of", 42);
    } else if (is(way, "crash")) {
        POLL_UNTIL(eb, arrivals == ranks - 1); /* the others have left the gather */
        raise(SIGKILL);
    } else if (is(way, "flush")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
        fputs("once\n", fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_and_signal}));
        AMX_SPMDBarrier();
    } else {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        keep_busy(way);
    }
    abort();
}

/* Rank 0 sends more than the default credits allow, to a rank that is not polling. */
static void fill_the_window(void)
{
    int all[MAX_RANKS];
    for (int i = 0; me == 0 && i < 100; i++)
        OK(AM_Request0(ep, next, NOTHING));
    OK(AMX_SPMDAllGather(&me, all, sizeof me));
    POLL_UNTIL(eb, me != 1 || arrivals == 100);
}

void end_by(const char *way)
{
    const char *text = getenv("CODE");
    code = text ? (int)strtol(text, NULL, 10) : 0;
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    OK(AM_SetHandler(ep, NOTHING, on_nothing));
    OK(AM_SetHandler(ep, EXIT, on_exit_request));
    OK(AMX_SPMDSetExitCallback(callback));
    AMX_SPMDkillmyprocess = kill_me;
    printf("buffered\n");
    int all[MAX_RANKS];
    OK(AMX_SPMDAllGather(&me, all, sizeof me));

    if (is(way, "depth")) {
        fill_the_window();
    } else if (is(way, "verbose")) {
        BAD(AM_Request0(ep, -5, NOTHING));
        AMMPI_VerboseErrors = 1;
        CHECK(AM_GetTranslationInuse(ep, ranks) != AM_OK);
        BAD(AM_Request0(ep, -7, NOTHING));
        OK(AMX_SPMDSetExitCallback(NULL));
        AMX_SPMDExit(0);
    } else if (is(way, "last-words")) {
        for (int rank = 0; me == 0 && rank < ranks; rank++)
            OK(AM_Request0(ep, rank, NOTHING));
        OK(AMX_SPMDAllGather(&me, all, sizeof me)); /* nobody may exit before all are sent */
        POLL_UNTIL(eb, arrivals);
        printf("heard\n");
        AMX_SPMDExit(0);
    } else if (is(way, "remote-handler")) {
        if (me == 0)
            OK(AM_Request0(ep, ranks - 1, EXIT));
        keep_busy(getenv("OTHERS"));
    } else if (!is(way, "return")) {
        if (me == ranks - 1)
            end_the_job(way);
        if (is(way, "crash"))
            OK(AM_Request0(ep, ranks - 1, NOTHING));
        keep_busy(getenv("OTHERS"));
    }
}
