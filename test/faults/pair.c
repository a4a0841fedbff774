#include "test/faults/pair.h"

#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HUNG_S 200
#define SEGMENT_SIZE 100000
#define STEPS 12

enum {
    ECHOED = RANK_ECHO + 1
};

const char *const conduits[] = {"shm", "tcp", "rdma"};

int count_conduits(void)
{
    // NOLINTNEXTLINE(cert-env33-c)
    if (system("test -e $BUILD/weft/weft_conduit_rdma.la && $SOURCE/test/support/isolated true") ==
        0)
        return 3;
    puts("skipped the cases on rdma: they need that component, and a network namespace");
    return 2;
}

void pair_isolate(void)
{
    static bool isolated;
    if (isolated)
        return;
    isolated = true;
    ck_assert_int_eq(unshare(CLONE_NEWNET | CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0)), 0);
    /* Each rank's libfabric would read the kernel's symbols twice. The mount is private. */
    ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert(mount("/dev/null", "/proc/kallsyms", NULL, MS_BIND, NULL) == 0 || errno == ENOENT);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    ck_assert_int_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    close(fd);
    setenv("WEFT_MCA_conduit_rdma_provider", "tcp", 1);
}

void pair_run(rank_fn *fn, const char *conduit, long step, int statuses[2])
{
    int fds[2];
    pid_t pids[2];
    if (strstr(conduit, "rdma"))
        pair_isolate();
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    fflush(NULL);
    for (int rank = 0; rank < 2; rank++) {
        pids[rank] = fork();
        if (pids[rank] != 0)
            continue;
        close(fds[!rank]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGALRM, SIG_DFL);
        alarm(HUNG_S);
        _exit(fn(&(struct rank){.rank = rank, .fd = fds[rank], .conduit = conduit, .step = step}));
    }
    close(fds[0]);
    close(fds[1]);
    for (int rank = 0; rank < 2; rank++) {
        int status;
        ck_assert_int_eq(waitpid(pids[rank], &status, 0), pids[rank]);
        statuses[rank] = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

void pair_pass_step(rank_fn *fn, const char *conduit, long step)
{
    int statuses[2];
    pair_run(fn, conduit, step, statuses);
    ck_assert_msg(!statuses[0] && !statuses[1], "on %s, the ranks gave %d and %d", conduit,
                  statuses[0], statuses[1]);
}

static int allgather(const void *mine, void *all, size_t size, void *user)
{
    const struct rank *self = user;
    memcpy((char *)all + (size_t)self->rank * size, mine, size);
    if (TEMP_FAILURE_RETRY(send(self->fd, mine, size, MSG_NOSIGNAL)) != (ssize_t)size)
        return -1;
    char *theirs = (char *)all + (size_t)!self->rank * size;
    return TEMP_FAILURE_RETRY(recv(self->fd, theirs, size, MSG_WAITALL)) == (ssize_t)size ? 0 : -1;
}

void rank_meet(const struct rank *self)
{
    char both[2];
    allgather("", both, 1, (void *)self);
}

static void on_lost(weft_t *w, int rank, const char *reason, void *user)
{
    (void)w, (void)rank;
    struct rank *self = user;
    self->losses++;
    snprintf(self->loss, sizeof self->loss, "%s", reason);
}

weft_status_t rank_init(struct rank *self)
{
    char setting[64];
    snprintf(setting, sizeof setting, "conduit=%s", self->conduit);
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = (const char *[]){setting, NULL};
    options.allgather = allgather;
    options.allgather_user = self;
    options.rank = self->rank;
    options.size = 2;
    self->w = NULL;
    weft_status_t status = weft_init(&self->w, &options);
    return status ? status : weft_on_peer_lost(self->w, on_lost, self);
}

static void on_echo(weft_msg_t *msg, void *user)
{
    ((struct rank *)user)->handled++;
    weft_am_reply(msg, ECHOED, NULL, 0, msg->data, msg->size, 0);
}

static void on_echoed(weft_msg_t *msg, void *user)
{
    (void)user;
    for (size_t i = 0; i < msg->size; i++)
        MUST(((const uint8_t *)msg->data)[i] == (uint8_t)i);
}

weft_status_t rank_open(struct rank *self)
{
    void *base;
    weft_status_t status = weft_ep_create(self->w, &self->ep);
    if (!status)
        status = weft_segment_alloc(self->ep, SEGMENT_SIZE, &base);
    if (status)
        return status;
    weft_am_register(self->ep, RANK_ECHO, on_echo, self);
    weft_am_register(self->ep, ECHOED, on_echoed, NULL);
    return weft_ep_enable(self->ep);
}

weft_status_t rank_send_letter(const struct rank *self, weft_rml_fn *fn, void *user)
{
    weft_buffer_t *buffer = NULL;
    weft_status_t status = weft_buffer_create(self->w, &buffer);
    if (!status)
        status = WEFT_PACK(buffer, self->rank);
    if (!status)
        status = weft_rml_send(self->w, weft_rml_name(self->w, !self->rank), RANK_TAG, &buffer, fn,
                               user);
    weft_buffer_destroy(buffer);
    return status;
}

static void on_settled(weft_rml_msg_t *msg, void *user)
{
    *(weft_status_t *)user = msg->status;
    if (msg->status)
        fprintf(stderr, "%s\n", weft_last_error());
}

/* Only a callback hears if the addressee had no memory for it. */
static weft_status_t deliver_letter(const struct rank *self)
{
    weft_status_t outcome = WEFT_ERR_AGAIN;
    weft_status_t status = rank_send_letter(self, on_settled, &outcome);
    while (!status && outcome == WEFT_ERR_AGAIN)
        MUST(!weft_wait(self->w, WEFT_FOREVER));
    return status ? status : outcome;
}

static weft_status_t read_letter(const struct rank *self)
{
    weft_buffer_t *buffer;
    weft_status_t status = weft_rml_recv_wait(self->w, weft_rml_name(self->w, !self->rank),
                                              RANK_TAG, WEFT_FOREVER, NULL, &buffer);
    if (status)
        return status;
    int sender;
    MUST(!WEFT_UNPACK(buffer, &sender) && sender == !self->rank);
    weft_buffer_destroy(buffer);
    return WEFT_OK;
}

/* After a refusal, or a loss that only the rml saw, the other rank would wait in the next barrier.
 */
static weft_status_t drop_if_failed(const struct rank *self, weft_status_t status)
{
    if (status && status != WEFT_ERR_NO_MEMORY) {
        fprintf(stderr, "rank %d: %s\n", self->rank, weft_last_error());
        weft_peer_drop(self->w, !self->rank);
    }
    return status;
}

static weft_status_t take_step(struct rank *self, int step, const uint8_t *data, uint8_t *back)
{
    int other = !self->rank;
    switch (step) {
    case 0:
        return weft_am_request(self->ep, other, RANK_ECHO, NULL, 0, data, 8, WEFT_MORE);
    case 1:
        return weft_am_request(self->ep, other, RANK_ECHO, NULL, 0, data, WEFT_MAX_MEDIUM, 0);
    case 2:
        return weft_am_request_long(self->ep, other, RANK_ECHO, NULL, 0, data, 9000, 0, 0, NULL);
    case 3:
        return weft_am_request(self->ep, self->rank, RANK_ECHO, NULL, 0, data, 100, 0);
    case 4:
        return weft_put(self->ep, other, 0, data, SEGMENT_SIZE, 0, NULL);
    case 5:
        return weft_get(self->ep, other, 0, back, SEGMENT_SIZE, 0, NULL);
    case 6:
        return drop_if_failed(self, weft_flush(self->ep));
    case 7:
        return drop_if_failed(self, deliver_letter(self));
    case 9: /* after a barrier, which fails if the other rank gave up before sending */
        return drop_if_failed(self, read_letter(self));
    case 10:
        return drop_if_failed(self,
                              weft_rml_ping(self->w, weft_rml_name(self->w, other), WEFT_FOREVER));
    default:
        return weft_barrier(self->ep, NULL);
    }
}

/* A call that had no memory has done nothing, so it is simply made again. */
weft_status_t rank_exchange(struct rank *self)
{
    static uint8_t data[SEGMENT_SIZE];
    static uint8_t back[SEGMENT_SIZE];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)i;
    memset(back, 0, sizeof back);
    for (int step = 0; step < STEPS; step++) {
        weft_status_t status = take_step(self, step, data, back);
        if (status == WEFT_ERR_NO_MEMORY)
            status = take_step(self, step, data, back);
        if (status)
            return status;
    }
    MUST(memcmp(data, back, sizeof data) == 0 && self->handled >= 4);
    return WEFT_OK;
}
