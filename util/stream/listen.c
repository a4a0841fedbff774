/*
 * Listeners, and the guests who have connected but not yet proved the key. A stranger costs one
 * descriptor, for a bounded time and in bounded numbers. Shedding a true peer costs it a redial.
 */
#include "util/log.h"
#include "util/stream/private.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_STRANGERS 64
#define MAX_GREETED 1024
#define STRANGERS_SHARE 16 /* they get at most this fraction of the descriptors allowed */
#define ACCEPT_BATCH 32
#define PAUSE_NS (50 * (uint64_t)NS_PER_MS)

struct queue {
    struct list guests; /* oldest first */
    size_t count;
    size_t limit;
};

struct guest {
    struct list node;
    struct porch *porch;
    struct queue *queue;
    struct wire wire;
    struct handshake handshake;
    struct partial_greeting heard;
    unsigned ticks;
};

struct listener {
    struct porch *porch;
    struct wire wire;
};

struct porch {
    weft_mesh_t *mesh;
    struct queue strangers;
    struct queue greeted; /* their hello was made with the key, though it may be a replay */
    int spare_fd;         /* given up to tell a caller that there is no descriptor for it */
    uint64_t starved_since_ns;
    bool warned;
    weft_timer_t *pause;
    size_t count;
    struct listener listeners[WEFT_MESH_MAX_ADDRESSES];
    char addresses[WEFT_MESH_MAX_ADDRESSES * ADDRESS_TEXT_SIZE];
};

static void dequeue(struct guest *guest)
{
    list_remove(&guest->node);
    guest->queue->count--;
}

static void dismiss(struct guest *guest, enum greeting_kind why)
{
    wire_greet(&guest->wire, handshake_refusal(why));
    wire_close(&guest->wire);
    dequeue(guest);
    free(guest);
}

static bool shed(struct queue *queue)
{
    if (!queue->count)
        return false;
    dismiss(CONTAINER_OF(list_pop(&queue->guests), struct guest, node), GREETING_RETRY);
    return true;
}

static void enqueue(struct guest *guest, struct queue *queue)
{
    if (queue->count == queue->limit)
        shed(queue);
    guest->queue = queue;
    list_append(&queue->guests, &guest->node);
    queue->count++;
}

bool porch_shed(struct porch *porch)
{
    return porch && shed(&porch->strangers);
}

static bool age(struct queue *queue)
{
    LIST_EACH (node, &queue->guests) {
        struct guest *guest = CONTAINER_OF(node, struct guest, node);
        if (++guest->ticks > SILENT_TICKS)
            dismiss(guest, GREETING_RETRY);
    }
    return queue->count;
}

bool porch_tick(struct porch *porch)
{
    if (!porch)
        return false;
    bool strangers = age(&porch->strangers);
    return age(&porch->greeted) || strangers;
}

/*
 * When both sides dial, the first proof to arrive wins. If two cross, the lower name's does: that
 * side turns the other's down, and the higher side gives its own up.
 */
static enum greeting_kind judge(weft_mesh_t *mesh, uint64_t *name, weft_stream_t **stream)
{
    const weft_mesh_options_t *options = &mesh->options;
    if (!weft_mesh_find(mesh, *name) && options->admit && !options->admit(options->self, name))
        return GREETING_UNWANTED;
    weft_status_t status = weft_mesh_stream(mesh, *name, stream);
    if (status == WEFT_ERR_NO_MEMORY)
        return GREETING_NO_MEMORY;
    if (status || (*stream)->state == WEFT_STREAM_CLOSED)
        return GREETING_UNWANTED;
    bool ours_wins = (*stream)->dial && dial_committed((*stream)->dial) && options->name < *name;
    return (*stream)->state == WEFT_STREAM_OPEN || ours_wins ? GREETING_RETRY : GREETING_WELCOME;
}

static void on_proof(struct guest *guest)
{
    weft_stream_t *stream;
    enum greeting_kind verdict = judge(guest->porch->mesh, &guest->handshake.dialler, &stream);
    if (verdict != GREETING_WELCOME) {
        dismiss(guest, verdict);
        return;
    }
    /* If the welcome cannot be sent, the stream will end as any other does. */
    if (wire_greet(&guest->wire, handshake_next(&guest->handshake)))
        shutdown(guest->wire.fd, SHUT_RDWR);
    dequeue(guest);
    stream_open(stream, &guest->wire);
    free(guest);
}

static void on_guest(unsigned events, void *user)
{
    (void)events;
    struct guest *guest = user;
    weft_status_t status = wire_hear(&guest->wire, &guest->heard);
    if (status == WEFT_ERR_AGAIN)
        return;
    enum greeting_kind kind =
        status ? GREETING_RETRY : handshake_read(&guest->handshake, &guest->heard.greeting);
    if (kind == GREETING_PROOF) {
        on_proof(guest);
    } else if (kind != GREETING_HELLO) {
        dismiss(guest, kind);
    } else if (wire_greet(&guest->wire, handshake_next(&guest->handshake))) {
        dismiss(guest, GREETING_RETRY);
    } else {
        dequeue(guest);
        enqueue(guest, &guest->porch->greeted);
    }
}

/* For a caller that cannot even be a guest. */
static void refuse(int fd, enum greeting_kind why)
{
    struct wire wire = {.fd = fd};
    wire_greet(&wire, handshake_refusal(why));
    wire_close(&wire);
}

static void receive_guest(const struct listener *listener, int fd)
{
    struct porch *porch = listener->porch;
    weft_mesh_t *mesh = porch->mesh;
    struct guest *guest = calloc(1, sizeof *guest);
    if (!guest ||
        wire_open(&guest->wire, fd, listener->wire.tcp, &mesh->options, on_guest, guest)) {
        refuse(fd, errno == ENOMEM ? GREETING_NO_MEMORY : GREETING_UNWANTED);
        free(guest);
        return;
    }
    guest->porch = porch;
    guest->handshake = (struct handshake){.key = mesh->key, .listener = mesh->options.name};
    enqueue(guest, &porch->strangers);
    mesh_start_ticking(mesh);
    on_guest(WEFT_READABLE, guest);
}

static void watch_listeners(struct porch *porch, unsigned events)
{
    bool failed = false;
    for (size_t i = 0; i < porch->count; i++)
        failed |= weft_watch_change(porch->listeners[i].wire.watch, events) != WEFT_OK;
    if (failed || !events)
        weft_timer_start(porch->pause, PAUSE_NS);
}

static void on_pause_over(void *user)
{
    watch_listeners(user, WEFT_READABLE);
}

/* Left in the backlog, the caller would take this process for a busy one and wait for ever. */
static bool turn_away(const struct listener *listener)
{
    struct porch *porch = listener->porch;
    if (!porch->warned) {
        weft_error_system("turning connections away");
        log_line("%s", weft_last_error());
        porch->warned = true;
    }
    if (porch->spare_fd >= 0)
        close(porch->spare_fd);
    int fd = accept4(listener->wire.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        refuse(fd, GREETING_STARVED);
    porch->spare_fd = eventfd(0, EFD_CLOEXEC);
    return fd >= 0;
}

static void on_starved(const struct listener *listener)
{
    struct porch *porch = listener->porch;
    if (porch_shed(porch))
        return;
    uint64_t now_ns = weft_now_ns();
    if (!porch->starved_since_ns)
        porch->starved_since_ns = now_ns;
    if (now_ns - porch->starved_since_ns < STARVED_NS || !turn_away(listener))
        watch_listeners(porch, 0);
}

static void on_listener(unsigned events, void *user)
{
    (void)events;
    const struct listener *listener = user;
    for (int taken = 0; taken < ACCEPT_BATCH; taken++) {
        int fd = accept4(listener->wire.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* EMFILE comes even if nobody is waiting, which is known only the first time. */
            if (taken == 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                on_starved(listener);
            return;
        }
        listener->porch->starved_since_ns = 0;
        receive_guest(listener, fd);
    }
}

static weft_status_t make_porch(weft_mesh_t *mesh)
{
    struct porch *porch = calloc(1, sizeof *porch);
    if (!porch)
        return WEFT_FAIL_MEMORY("a listener");
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t share = files.rlim_cur / STRANGERS_SHARE + 1;
    porch->strangers.limit = share < MAX_STRANGERS ? share : MAX_STRANGERS;
    porch->greeted.limit = MAX_GREETED;
    list_init(&porch->strangers.guests);
    list_init(&porch->greeted.guests);
    porch->mesh = mesh;
    porch->spare_fd = -1;
    weft_status_t status =
        weft_timer_create(mesh->options.loop, on_pause_over, porch, &porch->pause);
    if (status)
        free(porch);
    else
        mesh->porch = porch;
    return status;
}

void porch_destroy(struct porch *porch)
{
    if (!porch)
        return;
    for (size_t i = 0; i < porch->count; i++)
        wire_close(&porch->listeners[i].wire);
    if (porch->spare_fd >= 0)
        close(porch->spare_fd);
    while (shed(&porch->strangers) || shed(&porch->greeted))
        continue;
    weft_timer_destroy(porch->pause);
    free(porch);
}

/* WEFT_ERR_UNREACHABLE if only this address is at fault, as a tentative IPv6 one is. */
static weft_status_t listen_at(weft_mesh_t *mesh, struct address address)
{
    weft_status_t status = mesh->porch ? WEFT_OK : make_porch(mesh);
    if (status)
        return status;
    struct porch *porch = mesh->porch;
    if (porch->count == WEFT_MESH_MAX_ADDRESSES)
        return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "a mesh listens on at most %d addresses",
                         WEFT_MESH_MAX_ADDRESSES);

    char text[ADDRESS_TEXT_SIZE];
    struct listener *listener = &porch->listeners[porch->count];
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *listener = (struct listener){porch, {.fd = fd, .tcp = address.any.sa_family != AF_UNIX}};
    if (fd < 0 || bind(fd, &address.any, address.size) || listen(fd, INT32_MAX) ||
        getsockname(fd, &address.any, &address.size) ||
        (porch->spare_fd < 0 && (porch->spare_fd = eventfd(0, EFD_CLOEXEC)) < 0)) {
        status = errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT ? WEFT_ERR_UNREACHABLE
                                                                 : WEFT_ERR_SYSTEM;
        address_format(&address, text);
        weft_error_system("cannot listen on %s", text);
    } else {
        status = weft_watch_create(mesh->options.loop, fd, WEFT_READABLE, on_listener, listener,
                                   &listener->wire.watch);
    }
    if (status) {
        wire_close(&listener->wire);
        return status;
    }
    address_format(&address, text);
    size_t used = strlen(porch->addresses);
    snprintf(porch->addresses + used, sizeof porch->addresses - used, "%s%s", used ? ";" : "",
             text);
    porch->count++;
    return WEFT_OK;
}

weft_status_t weft_mesh_listen_unix(weft_mesh_t *mesh)
{
    uint8_t random[12];
    char hex[2 * sizeof random + 1];
    char text[ADDRESS_TEXT_SIZE];
    randombytes_buf(random, sizeof random);
    snprintf(text, sizeof text, "unix://weft-%s",
             sodium_bin2hex(hex, sizeof hex, random, sizeof random));
    struct address_list list;
    weft_status_t status = address_parse_list(text, &list);
    return status ? status : listen_at(mesh, list.at[0]);
}

weft_status_t weft_mesh_listen_tcp(weft_mesh_t *mesh, bool one_host, const char *const *include,
                                   const char *const *exclude)
{
    struct address_list list;
    weft_status_t status = interfaces_choose(one_host, include, exclude, &list);
    if (status)
        return status;
    bool listening = false;
    for (size_t i = 0; i < list.count; i++) {
        status = listen_at(mesh, list.at[i]);
        if (status && status != WEFT_ERR_UNREACHABLE)
            return status;
        listening |= !status;
    }
    return listening ? WEFT_OK : status;
}

const char *weft_mesh_addresses(const weft_mesh_t *mesh)
{
    return mesh->porch ? mesh->porch->addresses : "";
}
