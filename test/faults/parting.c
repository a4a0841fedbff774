/*
 * parting VICTIM letters|relay|drop N: that rank dies just before its Nth write to a socket in
 * weft_finalize, or prints "through" if it makes fewer. The others must finish, and hear of no loss
 * but that one. Those that hear of it write to all, or start a relay that must run to its end.
 * With "drop", the victim first drops rank 1, which may therefore lose anyone, and be lost.
 */
#include <weft/rml.h>
#include <weft/weft.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LETTER 1
#define BATON 1
#define LAPS 50

static int victim;
static long writes_left;
static weft_ep_t *ep;
static int next_survivor;
static int batons_out;
static bool with_relay;
static bool with_drop;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    printf("failed: %s (%s)\n", what, weft_last_error());
    exit(EXIT_FAILURE);
}

static void count_write(void)
{
    if (writes_left && !--writes_left)
        raise(SIGKILL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t send(int fd, const void *bytes, size_t size,
                                                    int flags)
{
    count_write();
    return syscall(SYS_sendto, fd, bytes, size, flags, NULL, 0);
}

__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *msg, int flags)
{
    count_write();
    return syscall(SYS_sendmsg, fd, msg, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void ignore(weft_rml_msg_t *msg, void *user)
{
    (void)msg, (void)user;
}

static void write_to_all(weft_t *w)
{
    for (int rank = 0; rank < weft_size(w); rank++) {
        weft_buffer_t *buffer;
        require(!weft_buffer_create(w, &buffer), "a buffer");
        weft_rml_send(w, weft_rml_name(w, rank), LETTER, &buffer, ignore, NULL);
        weft_buffer_destroy(buffer);
    }
}

static void pass_baton(uint32_t starter, uint32_t laps)
{
    const uint32_t args[] = {starter, laps};
    require(!weft_am_request(ep, next_survivor, BATON, args, 2, NULL, 0, 0), "passing the baton");
}

static void on_baton(weft_msg_t *msg, void *w)
{
    uint32_t laps = msg->args[1] - ((int)msg->args[0] == weft_rank(w));
    if (laps)
        pass_baton(msg->args[0], laps);
    else
        batons_out--;
}

static bool may_lose(const weft_t *w, int rank)
{
    return rank == victim || (with_drop && (rank == 1 || weft_rank(w) == 1));
}

/* Some of the addressees may have stopped listening by now. */
static void on_lost(weft_t *w, int rank, const char *reason, void *user)
{
    (void)user;
    require(may_lose(w, rank), reason);
    if (with_relay) {
        batons_out++;
        pass_baton((uint32_t)weft_rank(w), LAPS);
    } else {
        write_to_all(w);
    }
}

static void on_exception(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                         const char *reason, void *user)
{
    (void)exception, (void)user;
    require(may_lose(w, (int)name.vpid), reason);
}

int main(int argc, char **argv)
{
    weft_t *w;
    require(argc == 4, "usage");
    require(!weft_init(&w, NULL), "start-up");
    with_relay = strcmp(argv[2], "relay") == 0;
    with_drop = strcmp(argv[2], "drop") == 0;
    victim = (int)strtol(argv[1], NULL, 10);
    bool doomed = weft_rank(w) == victim;
    next_survivor = (weft_rank(w) + 1) % weft_size(w);
    if (next_survivor == victim)
        next_survivor = (victim + 1) % weft_size(w);
    require(!weft_ep_create(w, &ep) && !weft_am_register(ep, BATON, on_baton, w) &&
                !weft_ep_enable(ep),
            "an endpoint");
    weft_on_peer_lost(w, on_lost, NULL);
    weft_rml_exception_add(w, on_exception, NULL);
    write_to_all(w);
    /* A letter shows that its sender is past start-up, which a death would fail. */
    for (int i = 0; doomed && i < weft_size(w); i++)
        require(!weft_rml_recv_wait(w, WEFT_NAME_ANY, LETTER, WEFT_FOREVER, NULL, NULL),
                "a letter");
    if (doomed && with_drop)
        require(!weft_peer_drop(w, 1), "a drop");
    if (doomed)
        writes_left = strtol(argv[3], NULL, 10);
    require(!weft_finalize(w), "finalize");
    require(!batons_out, "the relay's end");
    puts(doomed ? "through" : "survived");
    return EXIT_SUCCESS;
}
