/*
 * The end of the job.
 *
 * The rank that asks for it sends notices, and each rank that hears passes them on. All then run
 * their callback, flush stdio and finalize together. Where that cannot be (in a signal handler, or
 * when a rank does not come in time) the launcher ends the job, and ranks flush at its SIGTERM.
 */
#include "contrib/am2/layer.h"

#include <weft/component/loop.h>
#include <weft/mca.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOTICE_HANDLER 1
/* A notice that was passed on can overtake the messages sent before it, so a rank polls on. */
#define LINGER_NS UINT64_C(50000000)
/* A rank that was off its processor meanwhile needs a few polls to find a message on a new link. */
#define LATE_POLLS 4
#define TIMEOUT_VARIABLE "AMMPI_EXIT_TIMEOUT"
#define BASE_TIMEOUT_S 5
#define RANKS_PER_SECOND 8
#define MAX_TIMEOUT_S 86400
#define SECOND_NS UINT64_C(1000000000)

enum {
    NOTICE_CODE,
    NOTICE_COLLECTIVES,
    NOTICE_WORDS
};

void (*AMX_SPMDkillmyprocess)(int) = _exit;

static struct {
    void (*callback)(int);
    int code;
    uint32_t collectives; /* that the rank which asked had finished */
    uint64_t due_ns;
    unsigned late_polls;
    unsigned timeout_s;
    pid_t pid;
    sigset_t blocked; /* at start-up */
} end;

/* The job's exit code is the first one that is not 0. */
static void set_code(int code)
{
    if (!end.code)
        end.code = code;
}

/* Tells the ranks at each power of two, so that one which is not polling cuts no other off. */
static void announce(int code, uint32_t collectives)
{
    set_code(code);
    if (layer.ending)
        return;
    layer.ending = true;
    end.collectives = collectives;
    end.due_ns = weft_now_ns() + LINGER_NS;
    uint32_t notice[NOTICE_WORDS] = {(uint32_t)code, collectives};
    for (int64_t step = 1; step < layer.size; step *= 2)
        CALL_WEFT(weft_am_request(layer.control, (int)((layer.rank + step) % layer.size),
                                  NOTICE_HANDLER, notice, NOTICE_WORDS, NULL, 0, WEFT_TRY));
}

static void on_notice(weft_msg_t *msg, void *user)
{
    (void)user;
    announce((int)msg->args[NOTICE_CODE], msg->args[NOTICE_COLLECTIVES]);
}

/* An AM-2 program cannot learn of a loss, and would poll for ever. */
void exit_on_lost(weft_t *w, int rank, const char *reason, void *user)
{
    (void)w, (void)rank, (void)reason, (void)user;
    announce(EXIT_FAILURE, layer.collectives);
}

static void run_callback(void)
{
    void (*callback)(int) = end.callback;
    end.callback = NULL; /* it may call AMX_SPMDExit */
    if (callback)
        callback(end.code);
}

static void catch_once(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)SA_RESETHAND};
    sigaction(number, &action, NULL);
}

static void on_timeout(int number)
{
    (void)number;
    static const char text[] =
        "weft-am2: not every rank came to the exit within " TIMEOUT_VARIABLE "; ending the job\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    weft_abort(layer.w, end.code);
}

static void start_timeout(void)
{
    catch_once(SIGALRM, on_timeout);
    alarm(end.timeout_s);
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
}

/* What peers send from now on is dropped, so that none of them waits for this rank. */
static void go_deaf(void)
{
    layer.deaf = true;
    for (ep_t ep = layer.endpoints; ep; ep = ep->next)
        endpoint_review(ep);
}

/* An exit from a signal handler flushes too, and would repeat a write that it had interrupted. */
void exit_flush_stdio(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    weft_stdio_flush();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void finalize(weft_status_t (*end_context)(weft_t *w))
{
    exit_flush_stdio();
    go_deaf();
    CALL_WEFT(end_context(layer.w));
    layer.w = NULL;
    layer.inits = 0;
    layer.served = NULL;
}

__attribute__((noreturn)) static void leave(void)
{
    run_callback();
    start_timeout();
    finalize(weft_finalize_for_exit);
    alarm(0);
    AMX_SPMDkillmyprocess(end.code);
    _exit(end.code);
}

void exit_if_due(void)
{
    if (layer.deaf || (weft_now_ns() >= end.due_ns && ++end.late_polls > LATE_POLLS))
        leave();
}

bool exit_follows_collective(void)
{
    return !layer.deaf && (int32_t)(end.collectives - layer.collectives) > 0;
}

/* The kernel blocks a signal while its handler runs. A false positive only skips the orderly end.
 */
static bool in_signal_handler(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&blocked, number) == 1 && !sigismember(&end.blocked, number))
            return true;
    return false;
}

int AMX_SPMDExit(int code)
{
    REQUIRE(AMX_SPMDMyProc() >= 0, AM_ERR_NOT_INIT, "AMX_SPMDStartup has not been called");
    set_code(code);
    if (!layer.w || layer.place == IN_WEFT || in_signal_handler()) {
        /* The signal may have stopped Weft or malloc half way, so neither can be used. */
        layer.place = IN_WEFT;
        start_timeout();
        run_callback();
        weft_abort(layer.w, end.code);
    }
    announce(code, layer.collectives);
    if (layer.place == IN_PROGRAM)
        leave();
    /* Weft cannot finalize inside a callback, so the call that ran this handler does. */
    exit_flush_stdio();
    start_timeout();
    go_deaf();
    handler_abandon();
}

int AMX_SPMDSetExitCallback(void (*callback)(int))
{
    end.callback = callback;
    return AM_OK;
}

/* A launcher takes a rank that ends without finalizing for a failure. */
static void on_process_exit(int code, void *user)
{
    (void)user;
    if (code == 0 && layer.w && layer.place == IN_PROGRAM && getpid() == end.pid)
        finalize(weft_finalize);
}

static weft_status_t read_timeout(void)
{
    const char *text = getenv(TIMEOUT_VARIABLE);
    long seconds = BASE_TIMEOUT_S + layer.size / RANKS_PER_SECOND;
    if (text && *text) {
        /* A plain number is seconds. The blank keeps that unit from joining one that is there. */
        char in_seconds[64];
        snprintf(in_seconds, sizeof in_seconds, "%.60s s", text);
        uint64_t ns;
        if ((weft_duration_parse(text, &ns) && weft_duration_parse(in_seconds, &ns)) || !ns ||
            ns > MAX_TIMEOUT_S * SECOND_NS)
            return WEFT_FAIL(WEFT_ERR_SETTING,
                             "%s is \"%s\", not seconds from 1 to %d or a duration such as 2min",
                             TIMEOUT_VARIABLE, text, MAX_TIMEOUT_S);
        seconds = (long)((ns + SECOND_NS - 1) / SECOND_NS);
    }
    end.timeout_s = (unsigned)seconds;
    return WEFT_OK;
}

weft_status_t exit_init(void)
{
    weft_status_t status = read_timeout();
    if (status)
        return status;
    end.pid = getpid();
    if (on_exit(on_process_exit, NULL) != 0)
        return WEFT_FAIL_MEMORY("an exit handler");
    weft_am_register(layer.control, NOTICE_HANDLER, on_notice, NULL);
    return weft_ep_enable(layer.control);
}

/* A flush is not safe here, but the output is lost without it, and a SIGKILL follows anyway. */
static void on_terminate(int number)
{
    if (getpid() == end.pid)
        weft_stdio_flush(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    raise(number);
}

void exit_prepare(void)
{
    pthread_sigmask(SIG_BLOCK, NULL, &end.blocked);
    struct sigaction action;
    if (sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        catch_once(SIGTERM, on_terminate);
}
