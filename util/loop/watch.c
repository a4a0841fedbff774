/*
 * Descriptor watches, on libevent. libevent does not expose its epoll set, so a second set mirrors
 * the watches for those that sleep elsewhere: a foreign loop, or a thread that has released the
 * lock.
 */
#include "util/fork.h"
#include "util/loop/private.h"

#include <weft/component/descriptor.h>

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LIBEVENT_FDS 3 /* an epoll set and a pipe */

struct weft_watch {
    struct list node;
    weft_loop_t *loop;
    struct event *event;
    int fd;
    unsigned events;
    weft_watch_fn *fn;
    void *user;
    struct fork_entry on_fork;
};

static void on_event(evutil_socket_t fd, short what, void *user)
{
    (void)fd;
    const weft_watch_t *watch = user;
    watch->loop->callback_ran = true;
    watch->loop->watch_ran_ns = weft_now_ns();
    watch->fn((what & EV_READ ? WEFT_READABLE : 0) | (what & EV_WRITE ? WEFT_WRITABLE : 0),
              watch->user);
}

static int mirror(const weft_watch_t *watch, unsigned from, unsigned to)
{
    if (watch->loop->mirror_fd < 0 || from == to)
        return 0;
    struct epoll_event event = {
        .events = (to & WEFT_READABLE ? EPOLLIN : 0U) | (to & WEFT_WRITABLE ? EPOLLOUT : 0U),
    };
    int change = from ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    return epoll_ctl(watch->loop->mirror_fd, to ? change : EPOLL_CTL_DEL, watch->fd, &event);
}

weft_status_t weft_watch_change(weft_watch_t *watch, unsigned events)
{
    if (events == watch->events)
        return WEFT_OK;
    if (events & ~(WEFT_READABLE | WEFT_WRITABLE))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "a watch has no events %#x", events);
    int what = (events & WEFT_READABLE ? EV_READ : 0) | (events & WEFT_WRITABLE ? EV_WRITE : 0);
    event_del(watch->event);
    event_assign(watch->event, watch->loop->base, watch->fd, (short)(what | EV_PERSIST), on_event,
                 watch);
    if ((!events || event_add(watch->event, NULL) == 0) &&
        mirror(watch, watch->events, events) == 0) {
        watch->events = events;
        return WEFT_OK;
    }
    weft_error_system("cannot watch descriptor %d", watch->fd);
    event_del(watch->event);
    mirror(watch, watch->events, 0);
    watch->events = 0;
    return WEFT_ERR_SYSTEM;
}

weft_status_t weft_watch_create(weft_loop_t *loop, int fd, unsigned events, weft_watch_fn *fn,
                                void *user, weft_watch_t **watch)
{
    weft_watch_t *made = malloc(sizeof *made);
    struct event *event = made ? event_new(loop->base, fd, 0, on_event, made) : NULL;
    if (!event) {
        free(made);
        return WEFT_FAIL_MEMORY("a descriptor watch");
    }
    *made = (weft_watch_t){.loop = loop, .event = event, .fd = fd, .fn = fn, .user = user};
    list_append(&loop->watches, &made->node);
    fork_add(&made->on_fork, fd);
    weft_status_t status = weft_watch_change(made, events);
    if (status)
        weft_watch_destroy(made);
    else
        *watch = made;
    return status;
}

void weft_watch_destroy(weft_watch_t *watch)
{
    if (!watch)
        return;
    mirror(watch, watch->events, 0);
    event_free(watch->event);
    list_remove(&watch->node);
    fork_remove(&watch->on_fork);
    free(watch);
}

int watches_mirror(weft_loop_t *loop)
{
    if (loop->mirror_fd >= 0)
        return loop->mirror_fd;
    loop->mirror_fd = WEFT_NEW_FD(epoll_create1(EPOLL_CLOEXEC));
    if (loop->mirror_fd < 0)
        return WEFT_FAIL_SYSTEM("cannot make an epoll set");
    LIST_EACH (node, &loop->watches) {
        const weft_watch_t *watch = CONTAINER_OF(node, weft_watch_t, node);
        if (mirror(watch, 0, watch->events) != 0) {
            weft_error_system("cannot watch descriptor %d", watch->fd);
            close(loop->mirror_fd);
            loop->mirror_fd = -1;
            return WEFT_ERR_SYSTEM;
        }
    }
    return loop->mirror_fd;
}

void watches_run(weft_loop_t *loop, uint64_t deadline_ns)
{
    /* With NONBLOCK alone, libevent would go on for as long as any descriptor is ready. */
    int ms = deadline_ns ? ms_until(deadline_ns) : 0;
    if (ms > 0)
        event_add(loop->alarm, &(struct timeval){ms / 1000, ms % 1000 * (suseconds_t)1000});
    event_base_loop(loop->base, ms ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    if (ms > 0)
        event_del(loop->alarm);
}

void watches_signal(const weft_loop_t *loop)
{
    int code = errno;
    eventfd_write(loop->wake_fd, 1);
    errno = code;
}

static void on_signal(unsigned events, void *user)
{
    (void)events;
    weft_loop_t *loop = user;
    eventfd_t count;
    eventfd_read(loop->wake_fd, &count);
    loop_run_posts(loop);
}

static void on_alarm(evutil_socket_t fd, short what, void *user)
{
    (void)fd, (void)what, (void)user;
}

/* libevent 2.1 exits the process if it cannot make its pipe, so check that descriptors are free. */
static weft_status_t check_descriptors(int any_fd)
{
    int fds[LIBEVENT_FDS];
    int count = 0;
    while (count < LIBEVENT_FDS && (fds[count] = fcntl(any_fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    weft_status_t status =
        count < LIBEVENT_FDS ? WEFT_FAIL_SYSTEM("cannot open the event loop") : WEFT_OK;
    while (count > 0)
        close(fds[--count]);
    return status;
}

static weft_status_t create_base(weft_loop_t *loop)
{
    weft_status_t status = check_descriptors(loop->wake_fd);
    if (status)
        return status;

    struct event_config *config = event_config_new();
    if (!config)
        return WEFT_FAIL_MEMORY("the event loop");
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop->base)
        return WEFT_FAIL_SYSTEM("cannot open the event loop");

    /* Adding the alarm once reserves its place in libevent's heap, so no later add can fail. */
    loop->alarm = evtimer_new(loop->base, on_alarm, NULL);
    if (!loop->alarm || event_add(loop->alarm, &(struct timeval){1, 0}) != 0)
        return WEFT_FAIL_MEMORY("the event loop");
    event_del(loop->alarm);
    return WEFT_OK;
}

weft_status_t watches_init(weft_loop_t *loop)
{
    list_init(&loop->watches);
    loop->mirror_fd = -1;
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wake_fd < 0)
        return WEFT_FAIL_SYSTEM("cannot make an eventfd");
    weft_status_t status = create_base(loop);
    if (status)
        return status;
    return weft_watch_create(loop, loop->wake_fd, WEFT_READABLE, on_signal, loop,
                             &loop->wake_watch);
}

/*
 * Moves the watches to a new base, as libevent refuses to run one that is already running. The old
 * base is not freed, because frames further up the stack still use it.
 */
weft_status_t watches_replace_base(weft_loop_t *loop)
{
    loop->old_alarm = loop->alarm;
    weft_status_t status = create_base(loop);
    LIST_EACH (node, &loop->watches) {
        weft_watch_t *watch = CONTAINER_OF(node, weft_watch_t, node);
        unsigned events = watch->events;
        if (!status)
            status = weft_watch_change(watch, 0);
        if (!status)
            status = weft_watch_change(watch, events);
    }
    return status;
}

void watches_fini(weft_loop_t *loop)
{
    weft_watch_destroy(loop->wake_watch);
    if (loop->alarm)
        event_free(loop->alarm);
    if (loop->base)
        event_base_free(loop->base);
    if (loop->mirror_fd >= 0)
        close(loop->mirror_fd);
    if (loop->wake_fd >= 0)
        close(loop->wake_fd);
}
