/*
 * leaver CODE ROLES: a job that weft_exit ends. Each rank leaves a line in the buffers of standard
 * output and of the file "lines", and then plays the role that its letter in ROLES gives it. The
 * last letter serves for all further ranks. Callers wait until every rank has taken up its role.
 *
 * These call weft_exit:                          These do not:
 *   E  in main                                     w  waits in weft_wait
 *   R  likewise, with CODE plus its rank           b  waits in a barrier
 *   H  in a handler, for a message from `a`        f  is in weft_finalize
 *   M  in an rml callback                          a  sends to every H without end
 *   T  in a thread, while main waits               c  computes
 *   I  while a thread has locked a stream          p  computes beside a progress thread
 *   K  while a thread is stuck in a handler        s  is stopped
 *   P  having purged every other rank              d  is dead
 *   L  in its loss callback                        x  drops rank 0, and waits
 *   X  once rank 0, which it drops, has ended
 */
#include "test/support/rank.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT = 1,
    STICK
};

static weft_t *w;
static weft_ep_t *ep;
static const char *roles;
static int code;
static pid_t first_pid; /* of rank 0 */
static atomic_bool stuck;

static char role_of(int rank)
{
    size_t last = strlen(roles) - 1;
    return roles[(size_t)rank < last ? (size_t)rank : last];
}

static const char *mark_of(int rank)
{
    static char name[32];
    snprintf(name, sizeof name, "ready.%d", rank);
    return name;
}

static void await_everyone(void)
{
    for (int rank = 0; rank < weft_size(w); rank++)
        while (access(mark_of(rank), F_OK) != 0)
            weft_wait(w, 10);
}

static _Noreturn void wait_for_ever(void)
{
    for (;;)
        weft_wait(w, WEFT_FOREVER);
}

static _Noreturn void compute(void)
{
    for (;;)
        pause();
}

/* Many messages follow the one that ends the job, and none may be handled. */
static void on_exit_request(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    static bool called;
    MUST(!called);
    called = true;
    usleep(50000); /* so that a backlog builds up */
    weft_exit(w, code);
}

static void on_control_message(weft_rml_msg_t *msg, void *user)
{
    (void)msg;
    on_exit_request(NULL, user);
}

static void on_loss(weft_t *context, int rank, const char *reason, void *user)
{
    (void)rank, (void)reason, (void)user;
    weft_exit(context, code);
}

static void on_stick(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    stuck = true;
    compute();
}

static void *exit_in_thread(void *user)
{
    (void)user;
    weft_exit(w, code);
}

static void *hold_stream(void *user)
{
    flockfile(stderr);
    stuck = true;
    compute();
    return user;
}

static void start_thread(void *(*fn)(void *user))
{
    pthread_t id;
    MUST(pthread_create(&id, NULL, fn, NULL) == 0);
}

static void await_stuck(void)
{
    while (!stuck)
        usleep(1000);
}

static void send_to_self(void)
{
    weft_buffer_t *buffer;
    OK(weft_buffer_create(w, &buffer));
    OK(weft_rml_send(w, weft_rml_name(w, weft_rank(w)), EXIT, &buffer, NULL, NULL));
}

static _Noreturn void flood(void)
{
    static const char data[50001];
    await_everyone();
    for (;;)
        for (int rank = 0; rank < weft_size(w); rank++)
            if (role_of(rank) == 'H')
                OK(weft_am_request(ep, rank, EXIT, NULL, 0, data, sizeof data, 0));
}

static _Noreturn void call(char role)
{
    await_everyone();
    switch (role) {
    case 'R':
        code += weft_rank(w);
        break;
    case 'M':
        send_to_self();
        send_to_self();
        OK(weft_rml_recv(w, WEFT_NAME_ANY, EXIT, WEFT_RML_PERSISTENT, on_control_message, NULL));
        wait_for_ever();
    case 'T':
        start_thread(exit_in_thread);
        wait_for_ever();
    case 'I':
        start_thread(hold_stream);
        await_stuck();
        break;
    case 'K':
        OK(weft_am_request(ep, weft_rank(w), STICK, NULL, 0, NULL, 0, 0));
        await_stuck();
        break;
    case 'P':
        for (int rank = 0; rank < weft_size(w); rank++)
            if (rank != weft_rank(w))
                OK(weft_rml_purge(w, weft_rml_name(w, rank)));
        break;
    case 'X':
        OK(weft_peer_drop(w, 0));
        while (kill(first_pid, 0) == 0)
            weft_wait(w, 10);
        break;
    default:
        break;
    }
    weft_exit(w, code);
}

static _Noreturn void play(char role)
{
    switch (role) {
    case 'w':
    case 'H':
    case 'L':
        wait_for_ever();
    case 'x':
        await_everyone();
        OK(weft_peer_drop(w, 0));
        wait_for_ever();
    case 'b':
        weft_barrier(ep, NULL);
        break;
    case 'f':
        weft_finalize(w);
        break;
    case 'a':
        flood();
    case 'c':
    case 'p':
        compute();
    case 's':
        raise(SIGSTOP);
        wait_for_ever();
    case 'd':
        raise(SIGKILL);
        break;
    default:
        call(role);
    }
    not_so(__FILE__, __LINE__, "the job ends inside the call");
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    code = (int)strtol(argv[1], NULL, 10);
    roles = argv[2];
    uint64_t flags = strchr(roles, 'T') ? WEFT_THREAD_SAFE : 0;
    w = join_job(strpbrk(roles, "Kp") ? WEFT_PROGRESS_THREAD : flags);
    OK(weft_ep_create(w, &ep));
    OK(weft_am_register(ep, EXIT, on_exit_request, NULL));
    OK(weft_am_register(ep, STICK, on_stick, NULL));
    OK(weft_ep_enable(ep));
    if (role_of(weft_rank(w)) == 'L')
        OK(weft_on_peer_lost(w, on_loss, NULL));
    first_pid = getpid();
    OK(weft_broadcast(ep, 0, &first_pid, sizeof first_pid, NULL));

    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    FILE *lines = fopen("lines", "a");
    MUST(lines);
    printf("rank %d\n", weft_rank(w));
    fprintf(lines, "rank %d\n", weft_rank(w));
    weft_barrier(ep, NULL);
    close(creat(mark_of(weft_rank(w)), 0600));
    play(role_of(weft_rank(w)));
}
