/* corners NAME: one of two ranks, in an unusual sequence of calls. Most fail by hanging. */
#include "test/conduit/must.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define HANDLER 1
#define LAPS 500
#define BACKLOG 12

static weft_t *w;
static weft_ep_t *ep;
static int peer;
static atomic_uint count;

static void on_count(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    count++;
}

static weft_ep_t *open_endpoint(weft_handler_fn *fn)
{
    weft_ep_t *made;
    OK(weft_ep_create(w, &made));
    OK(weft_am_register(made, HANDLER, fn, NULL));
    OK(weft_ep_enable(made));
    return made;
}

static void poke(weft_ep_t *through, unsigned flags)
{
    OK(weft_am_request(through, peer, HANDLER, NULL, 0, NULL, 0, flags));
}

static void await_count(unsigned wanted)
{
    while (count < wanted)
        OK(weft_wait(w, WEFT_FOREVER));
}

/* With collectives broken, nothing else makes a destroy wait for what the endpoint holds. */
static void destroy_refuses_what_is_held(void)
{
    weft_ep_t *held;
    OK(weft_ep_create(w, &held));
    OK(weft_am_register(held, 0, on_count, NULL));
    char bytes[2] = "";
    MUST(weft_broadcast(held, 0, bytes, (size_t)peer, NULL) == WEFT_ERR_ARGUMENT);
    if (peer) {
        OK(weft_ep_enable(held));
        poke(held, 0);
        poke(ep, 0);
    }
    await_count(1);
    MUST(weft_ep_destroy(held) == WEFT_ERR_ARGUMENT);
}

/* Neither rank is in Weft while it waits here for the other. */
static void meet_at(const char *fifo)
{
    char byte;
    int fd = open(fifo, peer ? O_RDONLY : O_WRONLY);
    MUST(peer ? read(fd, &byte, 1) == 1 : write(fd, "", 1) == 1);
    close(fd);
}

static void wait_sends_what_is_held(void)
{
    if (peer) {
        poke(ep, WEFT_MORE);
        weft_wake(w);
        OK(weft_wait(w, WEFT_FOREVER));
    } else {
        await_count(1);
    }
    meet_at("pipe");
}

/* More than the queue of a 16K ring holds, and less than the ring does. */
static void backlog_fills_the_whole_ring(void)
{
    static const char data[500];
    if (peer)
        poke(ep, 0);
    else
        await_count(1);
    meet_at("pipe");
    for (int i = 0; i < BACKLOG && peer; i++)
        OK(weft_am_request(ep, peer, HANDLER, NULL, 0, data, sizeof data, 0));
    meet_at("second-pipe");
    await_count(peer ? 0 : 1 + BACKLOG);
}

/* No retry could ever succeed where a transfer needs its peer. */
static void trying_needs_a_way_to_complete(void)
{
    void *base;
    uint64_t word = 0;
    OK(weft_segment_alloc(ep, sizeof word, &base));
    OK(weft_put(ep, peer, 0, &word, sizeof word, 0, NULL));
    MUST(weft_put(ep, peer, 0, &word, sizeof word, WEFT_TRY, NULL) == WEFT_ERR_ARGUMENT);
    MUST(weft_get(ep, peer, 0, &word, sizeof word, WEFT_TRY, NULL) == WEFT_ERR_ARGUMENT);
    MUST(weft_atomic(ep, peer, 0, WEFT_ATOMIC_SWAP, 1, 0, NULL, WEFT_TRY, NULL) ==
         WEFT_ERR_ARGUMENT);
    OK(weft_put(ep, peer, 0, &word, sizeof word, WEFT_TRY | WEFT_IMPLICIT, NULL));
}

static void on_reply_wanted(weft_msg_t *msg, void *user)
{
    (void)user;
    if (msg->is_request)
        OK(weft_am_reply(msg, HANDLER, NULL, 0, NULL, 0, 0));
}

static void every_stall_is_counted(void)
{
    weft_ep_t *echo = open_endpoint(on_reply_wanted);
    for (int lap = 0; lap < 3 && peer; lap++) {
        while (weft_am_request(echo, peer, HANDLER, NULL, 0, NULL, 0, WEFT_TRY) != WEFT_OK)
            OK(weft_wait(w, WEFT_FOREVER));
        while (weft_am_request(echo, peer, HANDLER, NULL, 0, NULL, 0, WEFT_TRY) == WEFT_OK)
            continue;
    }
    weft_stats_t stats = {.struct_size = sizeof stats};
    OK(weft_ep_stats(echo, peer, &stats));
    MUST(stats.stalls == (peer ? 3 : 0));
}

static void on_long_wanted(weft_msg_t *msg, void *user)
{
    static const char data[WEFT_MAX_MEDIUM];
    (void)user;
    if (msg->kind == WEFT_KIND_LONG)
        count++;
    else
        OK(weft_am_request_long(msg->ep, peer, HANDLER, NULL, 0, data, sizeof data, 0, 0, NULL));
}

/* A handler starts the Long after its own rank has flushed. */
static void release_waits_for_handlers(void)
{
    weft_ep_t *asking = open_endpoint(on_long_wanted);
    for (unsigned lap = 1; lap <= 20; lap++) {
        void *base;
        OK(weft_segment_alloc(asking, WEFT_MAX_MEDIUM, &base));
        poke(asking, 0);
        OK(weft_segment_release(asking));
        MUST(count == lap);
    }
}

static void arm(void)
{
    int timeout_ms;
    while (weft_arm(w, &timeout_ms) != WEFT_OK)
        OK(weft_progress(w));
}

static void *wake_and_progress(void *user)
{
    weft_wake(w);
    OK(weft_wait(w, WEFT_FOREVER));
    OK(weft_progress(w));
    return user;
}

/* Another thread takes the wake-up before the sleeper has looked. */
static void threads_leave_the_descriptor_ready(void)
{
    struct pollfd watch = {.fd = weft_fd(w), .events = POLLIN};
    arm();
    pthread_t other;
    MUST(pthread_create(&other, NULL, wake_and_progress, NULL) == 0);
    pthread_join(other, NULL);
    MUST(poll(&watch, 1, 0) == 1);
}

static void descriptor_shows_the_progress_thread(void)
{
    struct pollfd watch = {.fd = weft_fd(w), .events = POLLIN};
    for (unsigned lap = 1; lap <= LAPS; lap++) {
        poke(ep, 0);
        for (int timeout_ms; count < lap;) {
            if (weft_arm(w, &timeout_ms) == WEFT_OK)
                poll(&watch, 1, timeout_ms);
            OK(weft_progress(w));
        }
    }
}

static const struct {
    const char *name;
    void (*run)(void);
    uint64_t flags;
} corners[] = {
    {"destroy", destroy_refuses_what_is_held, 0},
    {"more", wait_sends_what_is_held, 0},
    {"backlog", backlog_fills_the_whole_ring, 0},
    {"try", trying_needs_a_way_to_complete, 0},
    {"stalls", every_stall_is_counted, 0},
    {"release", release_waits_for_handlers, 0},
    {"armed", threads_leave_the_descriptor_ready, WEFT_THREAD_SAFE},
    {"served", descriptor_shows_the_progress_thread, WEFT_PROGRESS_THREAD},
};

int main(int argc, char **argv)
{
    size_t i = 0;
    while (argc == 2 && strcmp(corners[i].name, argv[1]) != 0)
        MUST(++i < sizeof corners / sizeof *corners);
    w = join_job(corners[i].flags);
    peer = 1 - weft_rank(w);
    ep = open_endpoint(on_count);
    corners[i].run();
    OK(weft_finalize(w));
    return 0;
}
