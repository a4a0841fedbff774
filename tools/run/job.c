#include "tools/run/job.h"

#include "tools/common/tool.h"
#include "tools/run/output.h"
#include "tools/run/server.h"

#include <weft/component/loop.h>

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NS_PER_MS 1000000
/* When a rank fails, others are often about to explain why. */
#define LINGER_NS (UINT64_C(500) * NS_PER_MS)
#define NEVER UINT64_MAX
#define SIGNALS_EVENT UINT32_MAX /* other events carry a rank */
#define MAX_EVENTS 64

/* Each lasts until the deadline. */
enum phase {
    PHASE_RUNNING,
    PHASE_LINGERING, /* a rank has failed */
    PHASE_ENDING,    /* the ranks have been signalled */
    PHASE_KILLING
};

struct job {
    const struct plan *plan;
    struct child *children; /* a pid is 0 once reaped, and a pmi_fd -1 once closed */
    struct server *server;
    struct output *output;
    int epoll_fd;
    int signal_fd;
    int alive;
    enum phase phase;
    uint64_t deadline_ns;
    sigset_t sent;  /* to end the job: a death by one of these is no news */
    bool cut_short; /* by a signal or the timeout */
    bool abandoned; /* the guard is dead */
    /*
     * A dying rank's peers can notice, fail and be reaped before it is. So what orders failures is
     * the moment when a rank's connection closed.
     */
    unsigned moments;
    unsigned *left_at;
    int first_gone; /* whose connection closed first, or -1 */
    struct {
        unsigned moment; /* 0 if there is none */
        int status;
        char text[128];
    } cause;
};

static void enter(struct job *job, enum phase phase, uint64_t duration_ns)
{
    job->phase = phase;
    job->deadline_ns = duration_ns == NEVER ? NEVER : weft_now_ns() + duration_ns;
}

static void signal_ranks(const struct job *job, int number)
{
    for (int rank = 0; rank < job->plan->size; rank++)
        if (job->children[rank].pid)
            kill(job->children[rank].pid, number);
}

static void begin_ending(struct job *job, int number)
{
    sigaddset(&job->sent, number);
    if (job->phase < PHASE_ENDING)
        enter(job, PHASE_ENDING, job->plan->grace_ns);
    signal_ranks(job, SIGCONT);
}

static void terminate(struct job *job)
{
    if (job->phase >= PHASE_ENDING)
        return;
    signal_ranks(job, SIGTERM);
    begin_ending(job, SIGTERM);
}

static void kill_ranks(struct job *job)
{
    sigaddset(&job->sent, SIGKILL);
    signal_ranks(job, SIGKILL);
    enter(job, PHASE_KILLING, NEVER);
}

/* The earliest cause gives the job its status. `text` may be empty. */
static void record(struct job *job, unsigned moment, int status, const char *text)
{
    if (job->plan->keep_going && *text)
        output_note(job->output, "%s", text);
    if (job->cause.moment && job->cause.moment <= moment)
        return;
    job->cause.moment = moment;
    job->cause.status = status;
    snprintf(job->cause.text, sizeof job->cause.text, "%s", job->plan->keep_going ? "" : text);
}

static unsigned moment_of(struct job *job, int rank)
{
    if (!job->left_at[rank])
        job->left_at[rank] = ++job->moments;
    return job->left_at[rank];
}

WEFT_PRINTF(4) static void blame(struct job *job, int rank, int status, const char *format, ...)
{
    char text[sizeof job->cause.text];
    int length = snprintf(text, sizeof text, "rank %d ", rank);
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, args);
    va_end(args);
    record(job, moment_of(job, rank), status, text);
}

static void on_failure(struct job *job)
{
    if (job->phase == PHASE_RUNNING && !job->plan->keep_going)
        enter(job, PHASE_LINGERING, LINGER_NS);
}

/* A client waits for each reply, so one that lets its socket fill up is broken. */
static void on_reply(void *user, int rank, const char *line)
{
    int fd = ((struct job *)user)->children[rank].pmi_fd;
    ssize_t sent = send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent != (ssize_t)strlen(line))
        shutdown(fd, SHUT_RDWR);
}

static void on_abort(void *user, int rank, int code)
{
    struct job *job = user;
    blame(job, rank, code, "aborted the job with status %d", code);
    terminate(job);
}

static void disconnect(struct job *job, int rank)
{
    struct child *child = &job->children[rank];
    if (child->pmi_fd < 0)
        return;
    if (job->first_gone < 0)
        job->first_gone = rank;
    if (server_joined(job->server, rank)) {
        /* One that went without joining made this one's barrier fail. */
        moment_of(job, job->first_gone);
        moment_of(job, rank);
    }
    server_leave(job->server, rank);
    close(child->pmi_fd);
    child->pmi_fd = -1;
}

/* Returns whether there may be more. */
static bool serve(struct job *job, int rank)
{
    if (job->children[rank].pmi_fd < 0)
        return false;
    char bytes[SERVER_LINE_SIZE];
    ssize_t got = recv(job->children[rank].pmi_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return false;
    const char *fault = got > 0 ? server_receive(job->server, rank, bytes, (size_t)got) : NULL;
    if (fault) {
        blame(job, rank, EXIT_FAILURE, "wrote to PMI_FD %s", fault);
        on_failure(job);
    }
    if (fault || got <= 0)
        disconnect(job, rank);
    return got > 0;
}

static void on_exit_of(struct job *job, int rank, int status)
{
    job->children[rank].pid = 0;
    job->alive--;
    /* Its last words may be an abort. A descendant may hold the socket open, but adds no more. */
    shutdown(job->children[rank].pmi_fd, SHUT_RD);
    while (serve(job, rank))
        continue;
    disconnect(job, rank);

    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number && sigismember(&job->sent, number))
        record(job, ++job->moments, 128 + number, "");
    else if (number == SIGPIPE)
        record(job, moment_of(job, rank), 128 + number, "");
    else if (number)
        blame(job, rank, 128 + number, "was killed by signal %d (%s)", number, strsignal(number));
    else if (WEXITSTATUS(status) != 0)
        blame(job, rank, WEXITSTATUS(status), "exited with status %d", WEXITSTATUS(status));
    else if (server_joined(job->server, rank) && job->phase < PHASE_ENDING)
        blame(job, rank, EXIT_FAILURE, "exited without finalizing");
    else
        return;
    on_failure(job);
}

/* Orphans that were adopted are reaped too. */
static void reap(struct job *job)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (int rank = 0; rank < job->plan->size; rank++)
            if (job->children[rank].pid == pid)
                on_exit_of(job, rank, status);
}

static void on_signal(struct job *job)
{
    struct signalfd_siginfo info;
    if (read(job->signal_fd, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGCHLD) {
        reap(job);
        return;
    }
    if (number == SIGNAL_GUARD_DIED) {
        job->abandoned = true;
        kill_ranks(job);
        return;
    }
    bool from_terminal = info.ssi_code == SI_QUEUE && info.ssi_int;
    if (!from_terminal)
        signal_ranks(job, number);
    if (number == SIGUSR1 || number == SIGUSR2)
        return;
    if (from_terminal && job->cut_short)
        kill_ranks(job);
    job->cut_short = true;
    begin_ending(job, number);
}

static void on_deadline(struct job *job)
{
    if (job->phase == PHASE_RUNNING) {
        char text[sizeof job->cause.text];
        snprintf(text, sizeof text, "the job timed out after %g s",
                 (double)job->plan->timeout_ns / 1e9);
        record(job, ++job->moments, EXIT_FAILURE, text);
        job->cut_short = true;
    }
    if (job->phase < PHASE_ENDING)
        terminate(job);
    else
        kill_ranks(job);
}

static int ms_until(uint64_t deadline_ns)
{
    uint64_t now = weft_now_ns();
    uint64_t ms = deadline_ns > now ? (deadline_ns - now - 1) / NS_PER_MS + 1 : 0;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

static void supervise(struct job *job)
{
    while (job->alive > 0) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(job->epoll_fd, events, MAX_EVENTS, ms_until(job->deadline_ns));
        for (int i = 0; i < count; i++) {
            if (events[i].data.u32 == SIGNALS_EVENT)
                on_signal(job);
            else
                serve(job, (int)events[i].data.u32);
        }
        if (job->alive > 0 && ms_until(job->deadline_ns) == 0)
            on_deadline(job);
    }
}

/* Waits for a slow reader as any program would, unless the user has asked for an end. */
static bool await_output(struct job *job)
{
    struct pollfd polls[] = {{.fd = output_done_fd(job->output), .events = POLLIN},
                             {.fd = job->signal_fd, .events = POLLIN}};
    uint64_t deadline_ns = NEVER;
    while (!job->abandoned && !polls[0].revents) {
        if (job->cut_short && deadline_ns == NEVER)
            deadline_ns = weft_now_ns() + job->plan->grace_ns + LINGER_NS;
        if (poll(polls, 2, ms_until(deadline_ns)) == 0 && deadline_ns != NEVER)
            return false;
        if (polls[1].revents)
            on_signal(job);
    }
    return !job->abandoned;
}

static bool watch(const struct job *job, int fd, uint32_t what)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = what};
    return epoll_ctl(job->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool attend(struct job *job, const struct guard *guard)
{
    job->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    job->signal_fd = signalfd(-1, &guard->awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    if (job->epoll_fd < 0 || job->signal_fd < 0 || !watch(job, job->signal_fd, SIGNALS_EVENT))
        return false;
    for (int rank = 0; rank < job->plan->size; rank++)
        if (!watch(job, job->children[rank].pmi_fd, (uint32_t)rank))
            return false;
    job->output = output_start(job->plan, job->children);
    return job->output != NULL;
}

static int conduct(struct job *job, const struct guard *guard)
{
    int status = spawn_ranks(job->plan, &guard->original, job->children);
    if (status != 0)
        return status;
    /* The ranks stay in the user's process group. This process must outlive a kill of that. */
    setsid();
    if (!attend(job, guard)) {
        fprintf(stderr, "weft-run: cannot attend to the ranks: %s (see ulimit -a)\n",
                strerror(errno));
        return EXIT_FAILURE;
    }
    supervise(job);
    guard_kill_descendants();
    if (*job->cause.text)
        output_note(job->output, "%s", job->cause.text);
    output_finish(job->output);
    status = job->cause.status;
    if (!await_output(job))
        _exit(status ? status : EXIT_FAILURE);
    return output_destroy(job->output) || status ? status : EXIT_FAILURE;
}

int job_run(const struct plan *plan, const struct guard *guard)
{
    static const struct server_ops ops = {.reply = on_reply, .abort = on_abort};
    struct job job = {
        .plan = plan,
        .children = calloc((size_t)plan->size, sizeof *job.children),
        .left_at = calloc((size_t)plan->size, sizeof *job.left_at),
        .server = server_create(plan->size, &ops, &job),
        .alive = plan->size,
        .first_gone = -1,
    };
    if (!job.children || !job.left_at || !job.server)
        tool_fail("out of memory for %d ranks", plan->size);
    sigemptyset(&job.sent);
    enter(&job, PHASE_RUNNING, plan->timeout_ns ? plan->timeout_ns : NEVER);

    int status = conduct(&job, guard);
    guard_kill_descendants();
    server_destroy(job.server);
    free(job.left_at);
    free(job.children);
    return status;
}
