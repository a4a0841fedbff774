/*
 * Listening sockets, and the callers: connections that have been accepted but have not yet proved
 * that they have the key. A stranger is a caller that has sent no valid hello. Each costs a
 * descriptor, so strangers are limited in time and number. The oldest is dropped to make room; if
 * it was a real peer, it dials again.
 */
#include "util/log.h"
#include "util/stream/ports.h"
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
#define STRANGERS_SHARE 16 /* strangers get at most 1 / STRANGERS_SHARE of all descriptors */
#define ACCEPT_BATCH 32
#define PAUSE_NS (50 * (uint64_t)NS_PER_MS)

struct queue {
    struct list callers; /* oldest first */
    size_t count;
    size_t limit;
};

struct caller {
    struct list node;
    struct acceptor *acceptor;
    struct queue *queue;
    struct wire wire;
    struct handshake handshake;
    struct partial_greeting heard;
    unsigned ticks;
};

struct listener {
    struct acceptor *acceptor;
    struct wire wire;
    struct listener *twin; /* the next on the same port, from malloc */
};

struct acceptor {
    weft_mesh_t *mesh;
    struct queue strangers;
    struct queue greeted; /* callers whose hello was signed, though it may be a replay */
    int spare_fd;         /* closed when no descriptor is left: see turn_away */
    uint64_t starved_since_ns;
    bool has_turned_away;
    weft_timer_t *pause;
    size_t count;
    struct listener listeners[WEFT_MESH_MAX_ADDRESSES];
    char addresses[WEFT_MESH_MAX_ADDRESSES * ADDRESS_TEXT_SIZE];
};

static void dequeue(struct caller *caller)
{
    list_remove(&caller->node);
    caller->queue->count--;
}

static void dismiss(struct caller *caller, enum greeting_kind why)
{
    wire_greet(&caller->wire, handshake_refusal(why));
    wire_close(&caller->wire);
    dequeue(caller);
    free(caller);
}

static bool shed(struct queue *queue)
{
    if (!queue->count)
        return false;
    dismiss(CONTAINER_OF(list_pop(&queue->callers), struct caller, node), GREETING_RETRY);
    return true;
}

static void enqueue(struct caller *caller, struct queue *queue)
{
    if (queue->count == queue->limit)
        shed(queue);
    caller->queue = queue;
    list_append(&queue->callers, &caller->node);
    queue->count++;
}

bool acceptor_shed(struct acceptor *acceptor)
{
    return acceptor && shed(&acceptor->strangers);
}

static bool age(struct queue *queue)
{
    LIST_EACH (node, &queue->callers) {
        struct caller *caller = CONTAINER_OF(node, struct caller, node);
        if (++caller->ticks > SILENT_TICKS)
            dismiss(caller, GREETING_RETRY);
    }
    return queue->count;
}

bool acceptor_tick(struct acceptor *acceptor)
{
    if (!acceptor)
        return false;
    bool strangers = age(&acceptor->strangers);
    return age(&acceptor->greeted) || strangers;
}

/*
 * Chooses the answer to a valid proof. When both sides dial, the connection whose proof arrives
 * first is kept. If the proofs cross, the side with the lower name refuses the other's connection
 * and keeps its own.
 */
static enum greeting_kind choose_answer(weft_mesh_t *mesh, uint64_t *name, weft_stream_t **stream)
{
    const weft_mesh_options_t *options = &mesh->options;
    if (!weft_mesh_find(mesh, *name) && options->admit && !options->admit(options->self, name))
        return GREETING_UNWANTED;
    weft_status_t status = weft_mesh_stream(mesh, *name, stream);
    if (status == WEFT_ERR_NO_MEMORY)
        return GREETING_NO_MEMORY;
    if (status)
        return GREETING_UNWANTED;
    if ((*stream)->state == WEFT_STREAM_CLOSED)
        return (*stream)->out_of_descriptors ? GREETING_STARVED : GREETING_UNWANTED;
    bool ours_wins = (*stream)->dial && dial_committed((*stream)->dial) && options->name < *name;
    return (*stream)->state == WEFT_STREAM_OPEN || ours_wins ? GREETING_RETRY : GREETING_WELCOME;
}

static void on_proof(struct caller *caller)
{
    weft_stream_t *stream;
    enum greeting_kind answer =
        choose_answer(caller->acceptor->mesh, &caller->handshake.dialler, &stream);
    if (answer != GREETING_WELCOME) {
        dismiss(caller, answer);
        return;
    }
    /* If the welcome cannot be sent, the stream opens and then ends at its first read. */
    if (wire_greet(&caller->wire, handshake_next(&caller->handshake)))
        shutdown(caller->wire.fd, SHUT_RDWR);
    dequeue(caller);
    stream_open(stream, &caller->wire);
    free(caller);
}

static void on_caller(unsigned events, void *user)
{
    (void)events;
    struct caller *caller = user;
    weft_status_t status = wire_hear(&caller->wire, &caller->heard);
    if (status == WEFT_ERR_AGAIN)
        return;
    enum greeting_kind kind =
        status ? GREETING_RETRY : handshake_read(&caller->handshake, &caller->heard.greeting);
    if (kind == GREETING_PROOF) {
        on_proof(caller);
    } else if (kind != GREETING_HELLO) {
        dismiss(caller, kind);
    } else if (wire_greet(&caller->wire, handshake_next(&caller->handshake))) {
        dismiss(caller, GREETING_RETRY);
    } else {
        dequeue(caller);
        enqueue(caller, &caller->acceptor->greeted);
    }
}

/* Answers and closes a socket for which there is no `struct caller`. */
static void refuse(int fd, enum greeting_kind why)
{
    struct wire wire = {.fd = fd};
    wire_greet(&wire, handshake_refusal(why));
    wire_close(&wire);
}

static void receive_caller(const struct listener *listener, int fd)
{
    struct acceptor *acceptor = listener->acceptor;
    weft_mesh_t *mesh = acceptor->mesh;
    struct caller *caller = calloc(1, sizeof *caller);
    if (!caller ||
        wire_open(&caller->wire, fd, listener->wire.tcp, &mesh->options, on_caller, caller)) {
        refuse(fd, errno == ENOMEM ? GREETING_NO_MEMORY : GREETING_UNWANTED);
        free(caller);
        return;
    }
    caller->acceptor = acceptor;
    caller->handshake = (struct handshake){.key = mesh->key, .listener = mesh->options.name};
    enqueue(caller, &acceptor->strangers);
    mesh_start_ticking(mesh);
    on_caller(WEFT_READABLE, caller);
}

static void watch_listeners(struct acceptor *acceptor, unsigned events)
{
    bool failed = false;
    for (size_t i = 0; i < acceptor->count; i++)
        for (const struct listener *each = &acceptor->listeners[i]; each; each = each->twin)
            failed |= weft_watch_change(each->wire.watch, events) != WEFT_OK;
    if (failed || !events)
        weft_timer_start(acceptor->pause, PAUSE_NS);
}

static void on_pause_over(void *user)
{
    watch_listeners(user, WEFT_READABLE);
}

static int accept_one(const struct listener *listener)
{
    return WEFT_NEW_FD(accept4(listener->wire.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

bool acceptor_has_turned_away(const struct acceptor *acceptor)
{
    return acceptor && acceptor->has_turned_away;
}

/*
 * When no descriptor is left, frees the spare one to accept a caller and refuse it. A caller that
 * was left in the backlog would take this process for a busy one, and wait for ever.
 */
static bool turn_away(const struct listener *listener)
{
    struct acceptor *acceptor = listener->acceptor;
    if (loop_first_shortage(acceptor->mesh->options.loop)) {
        weft_error_system("this process is turning connections away");
        log_line("weft: warning: %s", weft_last_error());
    }
    acceptor->has_turned_away = true;
    if (acceptor->spare_fd >= 0)
        close(acceptor->spare_fd);
    int fd = accept_one(listener);
    if (fd >= 0)
        refuse(fd, GREETING_STARVED);
    acceptor->spare_fd = WEFT_NEW_FD(eventfd(0, EFD_CLOEXEC));
    return fd >= 0;
}

static void on_starved(const struct listener *listener)
{
    struct acceptor *acceptor = listener->acceptor;
    if (acceptor_shed(acceptor))
        return;
    uint64_t now_ns = weft_now_ns();
    if (!acceptor->starved_since_ns)
        acceptor->starved_since_ns = now_ns;
    if (now_ns - acceptor->starved_since_ns < STARVED_NS || !turn_away(listener))
        watch_listeners(acceptor, 0);
}

static void on_listener(unsigned events, void *user)
{
    (void)events;
    const struct listener *listener = user;
    for (int taken = 0; taken < ACCEPT_BATCH; taken++) {
        int fd = accept_one(listener);
        if (fd < 0) {
            /* accept reports EMFILE even if the backlog is empty. Only on the first try is a caller
             * known to be waiting. */
            if (taken == 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                on_starved(listener);
            return;
        }
        listener->acceptor->starved_since_ns = 0;
        receive_caller(listener, fd);
    }
}

static weft_status_t acceptor_create(weft_mesh_t *mesh)
{
    struct acceptor *acceptor = calloc(1, sizeof *acceptor);
    if (!acceptor)
        return WEFT_FAIL_MEMORY("a listener");
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t share = files.rlim_cur / STRANGERS_SHARE + 1;
    acceptor->strangers.limit = share < MAX_STRANGERS ? share : MAX_STRANGERS;
    acceptor->greeted.limit = MAX_GREETED;
    list_init(&acceptor->strangers.callers);
    list_init(&acceptor->greeted.callers);
    acceptor->mesh = mesh;
    acceptor->spare_fd = -1;
    weft_status_t status =
        weft_timer_create(mesh->options.loop, on_pause_over, acceptor, &acceptor->pause);
    if (status)
        free(acceptor);
    else
        mesh->acceptor = acceptor;
    return status;
}

static weft_status_t watch_listener(struct listener *listener)
{
    return weft_watch_create(listener->acceptor->mesh->options.loop, listener->wire.fd,
                             WEFT_READABLE, on_listener, listener, &listener->wire.watch);
}

/* Where the kernel refuses a twin, the listener makes do with those that it has. */
static weft_status_t add_twins(struct listener *first, const struct address *address, int count)
{
    weft_status_t status = WEFT_OK;
    for (int fd;
         !status && count-- > 0 && (fd = ports_listen_twin(first->wire.fd, address)) >= 0;) {
        struct listener *twin = malloc(sizeof *twin);
        if (!twin) {
            close(fd);
            return WEFT_FAIL_MEMORY("a listener");
        }
        *twin = (struct listener){first->acceptor, {.fd = fd, .tcp = true}, first->twin};
        first->twin = twin;
        status = watch_listener(twin);
    }
    return status;
}

static void close_listener(struct listener *first)
{
    wire_close(&first->wire);
    for (struct listener *twin; (twin = first->twin); free(twin)) {
        wire_close(&twin->wire);
        first->twin = twin->twin;
    }
}

void acceptor_destroy(struct acceptor *acceptor)
{
    if (!acceptor)
        return;
    for (size_t i = 0; i < acceptor->count; i++)
        close_listener(&acceptor->listeners[i]);
    if (acceptor->spare_fd >= 0)
        close(acceptor->spare_fd);
    while (shed(&acceptor->strangers) || shed(&acceptor->greeted))
        continue;
    weft_timer_destroy(acceptor->pause);
    free(acceptor);
}

/* Returns WEFT_ERR_UNREACHABLE if only this address is at fault, such as a tentative IPv6 one. */
static weft_status_t listen_at(weft_mesh_t *mesh, struct address address)
{
    weft_status_t status = mesh->acceptor ? WEFT_OK : acceptor_create(mesh);
    if (status)
        return status;
    struct acceptor *acceptor = mesh->acceptor;
    if (acceptor->count == WEFT_MESH_MAX_ADDRESSES)
        return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "a mesh listens on at most %d addresses",
                         WEFT_MESH_MAX_ADDRESSES);
    if (acceptor->spare_fd < 0 && (acceptor->spare_fd = WEFT_NEW_FD(eventfd(0, EFD_CLOEXEC))) < 0)
        return WEFT_FAIL_SYSTEM("cannot make an eventfd for a listener");

    weft_loop_t *loop = mesh->options.loop;
    struct listener *listener = &acceptor->listeners[acceptor->count];
    *listener =
        (struct listener){acceptor, {.fd = -1, .tcp = address.any.sa_family != AF_UNIX}, NULL};
    status = ports_listen(&address, loop->first_port, loop->last_port, &listener->wire.fd);
    if (!status)
        status = watch_listener(listener);
    if (!status && listener->wire.tcp)
        status = add_twins(listener, &address, ports_count_twins(loop->callers));
    if (status) {
        close_listener(listener);
        return status;
    }
    char text[ADDRESS_TEXT_SIZE];
    address_format(&address, text);
    size_t used = strlen(acceptor->addresses);
    snprintf(acceptor->addresses + used, sizeof acceptor->addresses - used, "%s%s", used ? ";" : "",
             text);
    acceptor->count++;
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
    return mesh->acceptor ? mesh->acceptor->addresses : "";
}
