#include "session.h"

#include "proxy.h"
#include "wire.h"

#include <weft/component/descriptor.h>
#include <weft/component/job.h>
#include <weft/component/loop.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEY_SIZE 60 /* a context's number, a rank, a key and a piece's number */
#define DIGITS "0123456789"
#define MIN_PIECE 32
#define SLICE_MS 100
#define SLICE_NS (SLICE_MS * UINT64_C(1000000))

static struct session process_session;
static atomic_flag in_use = ATOMIC_FLAG_INIT;

/* Whether the descriptor still refers to the socket. MPICH before 4.2 closes it in MPI_Finalize. */
static bool is_connected(const struct session *session)
{
    struct stat file;
    return fstat(session->shared_fd, &file) == 0 && S_ISSOCK(file.st_mode) &&
           file.st_ino == session->inode;
}

static bool send_text(const struct session *session, const char *text)
{
    for (size_t length = strlen(text); length;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(session->fd, text, length, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        text += sent;
        length -= (size_t)sent;
    }
    return true;
}

static weft_status_t send_request(const struct session *session, const char *line)
{
    return send_text(session, line) ? WEFT_OK : WEFT_FAIL_SYSTEM("cannot reach the launcher");
}

/* Reads no further than the end of the line, as a second reply may follow it. */
static weft_status_t receive_line(struct session *session)
{
    for (size_t length = 0; length < LINE_SIZE;) {
        char *at = session->reply + length;
        ssize_t got = TEMP_FAILURE_RETRY(recv(session->fd, at, LINE_SIZE - length, MSG_PEEK));
        char *end = got > 0 ? memchr(at, '\n', (size_t)got) : NULL;
        if (got > 0)
            got = recv(session->fd, at, (size_t)(end ? end + 1 - at : got), 0);
        if (got < 0)
            return WEFT_FAIL_SYSTEM("cannot hear from the launcher");
        if (got == 0)
            return WEFT_FAIL(WEFT_ERR_SYSTEM, "the launcher has closed its connection");
        if (end) {
            *end = '\0';
            return WEFT_OK;
        }
        length += (size_t)got;
    }
    return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher sent a line of over %d bytes", LINE_SIZE);
}

static bool reply_has(const struct session *session, const char *name, const char *value)
{
    char word[NAME_SIZE];
    return wire_field(session->reply, name, word, sizeof word) && strcmp(word, value) == 0;
}

static bool reply_int(const struct session *session, const char *name, int *number)
{
    char word[NAME_SIZE];
    return wire_field(session->reply, name, word, sizeof word) && wire_int(word, number);
}

static weft_status_t check_reply(const struct session *session, const char *expected)
{
    char word[NAME_SIZE];
    if (!reply_has(session, "cmd", expected))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher sent '%.80s' in place of %s",
                         session->reply, expected);
    if (wire_field(session->reply, "rc", word, sizeof word) && strcmp(word, "0") != 0)
        return WEFT_FAIL(WEFT_ERR_REFUSED, "the launcher refused: %s", session->reply);
    return WEFT_OK;
}

static weft_status_t receive_reply(struct session *session, const char *expected)
{
    weft_status_t status = receive_line(session);
    return status == WEFT_OK ? check_reply(session, expected) : status;
}

weft_status_t session_ask(struct session *session, const char *expected, const char *format, ...)
{
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    weft_status_t status = send_request(session, line);
    return status == WEFT_OK ? receive_reply(session, expected) : status;
}

/* Waits for a reply for one slice of time, or until a signal arrives. */
static int poll_reply(const struct session *session)
{
    return poll(&(struct pollfd){.fd = session->fd, .events = POLLIN}, 1, SLICE_MS);
}

/*
 * Waits for a reply until the timeout. Time is counted in slices, so that the time for which a job
 * is suspended does not count.
 */
static bool await_reply(const struct session *session)
{
    if (session->weft_run || !session->timeout_ns)
        return true;
    for (uint64_t waited_ns = 0; waited_ns < session->timeout_ns;) {
        uint64_t start_ns = weft_now_ns();
        if (poll_reply(session) > 0)
            return true;
        uint64_t slice_ns = weft_now_ns() - start_ns;
        waited_ns += slice_ns < SLICE_NS ? slice_ns : SLICE_NS;
    }
    return false;
}

weft_status_t session_barrier(struct session *session)
{
    weft_status_t status = send_request(session, "cmd=barrier_in\n");
    if (status != WEFT_OK)
        return status;
    if (!await_reply(session))
        return WEFT_FAIL(WEFT_ERR_PEER_LOST,
                         "some rank has ended, or has not called weft_init, after "
                         "%" PRIu64 " s (boot_pmi1_timeout)",
                         (session->timeout_ns - 1) / 1000000000 + 1);
    return receive_reply(session, "barrier_out");
}

/* Formats by hand, as printf is not safe in a signal handler. */
void session_abort(const struct session *session, int code)
{
    char line[32] = "cmd=abort exitcode=";
    size_t length = strlen(line);
    int status = code & 0xFF;
    for (int place = 100; place; place /= 10)
        if (status >= place || place == 1)
            line[length++] = (char)('0' + status / place % 10);
    line[length] = '\n';
    if (is_connected(session))
        send_text(session, line);
}

/*
 * Gets a descriptor that shows the launcher's death. A pidfd is best, because the launcher also
 * closes the socket when MPICH finalizes. If a container hides that process, the socket has to do.
 */
static weft_status_t find_launcher(struct session *session)
{
    struct ucred peer = {0};
    getsockopt(session->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    int pidfd = WEFT_NEW_FD((int)syscall(SYS_pidfd_open, peer.pid, 0));
    session->has_pidfd = pidfd >= 0;
    session->launcher = pidfd >= 0 ? pidfd : WEFT_NEW_FD(fcntl(session->fd, F_DUPFD_CLOEXEC, 0));
    return session->launcher >= 0 ? WEFT_OK : WEFT_FAIL_SYSTEM("cannot watch the launcher");
}

int session_launcher(const struct session *session)
{
    return session->has_pidfd || is_connected(session) ? session->launcher : -1;
}

/* Whether the launcher has read all that was sent, and has not answered for a while. */
static bool is_ignored(const struct session *session)
{
    int unread = 1;
    while (unread > 0 && poll_reply(session) <= 0)
        if (ioctl(session->fd, SIOCOUTQ, &unread) != 0)
            return false;
    return unread == 0 && poll_reply(session) == 0;
}

/*
 * Sends cmd=init and cmd=get_maxes, and leaves the second's reply in session->reply. Slurm ignores
 * cmd=init if MPICH has sent one already, so the first reply may never come. But the two cannot be
 * sent together either: Slurm drops a second line that it finds in one read.
 */
static weft_status_t say_init(struct session *session)
{
    weft_status_t status = send_request(session, "cmd=init pmi_version=1 pmi_subversion=1\n");
    bool early = status == WEFT_OK && is_ignored(session);
    if (early)
        status = send_request(session, "cmd=get_maxes\n");
    if (status == WEFT_OK)
        status = receive_line(session);
    if (status == WEFT_OK && early && reply_has(session, "cmd", "maxes"))
        return WEFT_OK;
    if (status == WEFT_OK)
        status = check_reply(session, "response_to_init");
    if (status != WEFT_OK)
        return WEFT_FAIL(status, "%s (most launchers serve only one program on each rank)",
                         weft_last_error());
    session->greeted = true;
    session->weft_run = reply_has(session, "weft_leave", "1");
    return early ? receive_reply(session, "maxes")
                 : session_ask(session, "maxes", "cmd=get_maxes\n");
}

/* Slurm names the table JOB.STEP. The environment would not tell, as hydra may run inside Slurm. */
static bool is_slurm(const struct session *session)
{
    const char *dot = session->space + strspn(session->space, DIGITS);
    return *dot == '.' && dot[1 + strspn(dot + 1, DIGITS)] == '\0';
}

static weft_status_t install_proxy(struct session *session)
{
    weft_status_t status = proxy_install(&session->fd, dlsym(RTLD_DEFAULT, "MPI_Init") != NULL);
    struct stat file;
    if (fstat(session->shared_fd, &file) == 0)
        session->inode = file.st_ino;
    return status;
}

static weft_status_t join(struct session *session)
{
    session->weft_run = session->greeted = false;
    weft_status_t status = say_init(session);
    if (status != WEFT_OK)
        return status;
    int key_size;
    int value_size;
    if (!reply_int(session, "keylen_max", &key_size) || key_size < KEY_SIZE ||
        !reply_int(session, "vallen_max", &value_size) || value_size <= MIN_PIECE)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "the launcher's keys or values are too short: %s",
                         session->reply);
    session->piece = value_size > MAX_PIECE ? MAX_PIECE : (size_t)value_size - 1;

    status = session_ask(session, "my_kvsname", "cmd=get_my_kvsname\n");
    if (status != WEFT_OK)
        return status;
    if (!wire_field(session->reply, "kvsname", session->space, sizeof session->space))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher did not name the job: %s",
                         session->reply);
    if (session->greeted && is_slurm(session) && (status = install_proxy(session)) != WEFT_OK)
        return status;
    session->owner = getpid();
    session->context = 0;
    return WEFT_OK;
}

static weft_status_t fail_closed(int fd)
{
    return WEFT_FAIL(WEFT_ERR_SYSTEM,
                     "PMI_FD is %d, which is no open socket: a wrapper or MPI_Finalize closed it, "
                     "or this is the child of a rank (boot=solo runs it alone)",
                     fd);
}

static weft_status_t start(struct session *session)
{
    if (session->fd != session->shared_fd)
        return WEFT_FAIL(WEFT_ERR_STATE,
                         "this process has left the job, and Slurm takes none back");
    int fd;
    if (!wire_int(getenv("PMI_FD"), &fd) || !wire_int(getenv("PMI_RANK"), &session->rank) ||
        !wire_int(getenv("PMI_SIZE"), &session->size))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "PMI_FD, PMI_RANK and PMI_SIZE are not all numbers");
    session->fd = session->shared_fd = fd;
    struct stat file;
    if (fstat(session->fd, &file) != 0 || !S_ISSOCK(file.st_mode))
        return fail_closed(session->fd);
    session->inode = file.st_ino;
    fcntl(session->fd, F_SETFD, FD_CLOEXEC);
    weft_status_t status = join(session);
    if (status != WEFT_OK)
        shutdown(session->fd, SHUT_RDWR);
    return status;
}

static weft_status_t resume(struct session *session)
{
    session->context++;
    return is_connected(session) ? WEFT_OK : fail_closed(session->shared_fd);
}

weft_status_t session_open(const weft_component_t *component, uint64_t timeout_ns,
                           struct session **session)
{
    struct session *own = &process_session;
    bool taken = atomic_flag_test_and_set(&in_use);
    weft_status_t status;
    if (own->owner && own->owner != getpid())
        status = WEFT_FAIL(WEFT_ERR_STATE, "this is the child of a rank (boot=solo runs it alone)");
    else if (taken)
        status = WEFT_FAIL(WEFT_ERR_STATE, "this process has a context from the launcher already");
    else
        status = own->owner ? resume(own) : start(own);
    if (status != WEFT_OK) {
        if (!taken)
            atomic_flag_clear(&in_use);
        return status;
    }
    own->component = component;
    own->timeout_ns = timeout_ns;
    status = find_launcher(own);
    if (status == WEFT_OK)
        *session = own;
    else
        session_close(own, false);
    return status;
}

static bool mpi_says(const char *function)
{
    int (*query)(int *flag);
    *(void **)&query = dlsym(RTLD_DEFAULT, function);
    int flag = 0;
    return query && query(&flag) == 0 && flag;
}

/* Sends cmd=finalize. If MPICH has sent it already, the socket is closed and nothing happens. */
static void finalize(struct session *session)
{
    if (is_connected(session) && send_text(session, "cmd=finalize\n") && await_reply(session))
        receive_line(session);
    session->owner = 0;
}

/*
 * A process that exits with MPI running has failed, and other ranks may be waiting for it in MPI.
 * The launcher ends those ranks only if this one does not send cmd=finalize.
 */
static void finalize_unless_in_mpi(struct session *session)
{
    if (!mpi_says("MPI_Initialized") || mpi_says("MPI_Finalized"))
        finalize(session);
}

/* A destructor runs after every atexit handler, so after those of MPICH and the program. */
__attribute__((destructor)) static void on_process_exit(void)
{
    struct session *session = &process_session;
    session->exiting = true;
    if (session->owner == getpid())
        proxy_flush();
    if (atomic_flag_test_and_set(&in_use))
        return;
    if (session->owner == getpid())
        finalize_unless_in_mpi(session);
    atomic_flag_clear(&in_use);
}

/*
 * Tells the job that this rank cannot start. Only weft-run makes the other ranks' barrier fail.
 * Under other launchers they would wait for ever, so the job is aborted.
 */
static void give_up(struct session *session)
{
    if (!session->weft_run && session->size > 1) {
        weft_log(session->component, 0, "rank %d cannot start, and ends the job: %s", session->rank,
                 weft_last_error());
        /* Hydra stops reading output at an abort. Once it has answered a request, it has read the
         * line that was just logged. */
        if (send_text(session, "cmd=get_maxes\n") && await_reply(session))
            receive_line(session);
        session_abort(session, EXIT_FAILURE);
    } else {
        shutdown(session->fd, SHUT_RDWR);
    }
    session->owner = 0;
}

void session_close(struct session *session, bool clean)
{
    if (session->launcher >= 0)
        close(session->launcher);
    if (!clean) {
        give_up(session);
    } else if (session->weft_run) {
        if (is_connected(session))
            send_text(session, "cmd=weft_leave\n");
        session->owner = 0;
    } else if (weft_exiting()) {
        finalize(session);
    } else if (session->exiting) {
        finalize_unless_in_mpi(session);
    }
    atomic_flag_clear(&in_use);
}
