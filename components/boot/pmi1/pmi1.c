/*
 * A client of the PMI-1 wire protocol, on the socket that PMI_FD names. Each request
 * is a line, and so is its reply.
 *
 * The socket belongs to the process, not to a context, and is never closed: its number must not
 * come to mean another file while PMI_FD still names it.
 */
#include "wire.h"

#include <weft/component/boot.h>

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_SIZE 2048
#define NAME_SIZE 257
#define KEY_SIZE 48 /* a rank, a key and a piece's number */
#define MIN_PIECE 32
#define MAX_PIECE 768 /* Slurm advertises 1,024 bytes, but that bounds its whole line */

struct pmi1 {
    const weft_component_t *component;
    int fd;
    int rank;
    size_t piece; /* the longest value that the launcher carries */
    char space[NAME_SIZE];
    char reply[LINE_SIZE];
};

static atomic_flag in_use = ATOMIC_FLAG_INIT;

static bool send_all(int fd, const char *text, size_t length)
{
    while (length) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, text, length, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        text += sent;
        length -= (size_t)sent;
    }
    return true;
}

static weft_status_t receive_reply(struct pmi1 *pmi)
{
    for (size_t length = 0; length < LINE_SIZE;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(pmi->fd, pmi->reply + length, LINE_SIZE - length, 0));
        if (got < 0)
            return WEFT_FAIL_SYSTEM("cannot hear from the launcher");
        if (got == 0)
            return WEFT_FAIL(WEFT_ERR_SYSTEM, "the launcher has closed its connection");
        char *end = memchr(pmi->reply + length, '\n', (size_t)got);
        if (end) {
            *end = '\0';
            return WEFT_OK;
        }
        length += (size_t)got;
    }
    return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher sent a line of over %d bytes", LINE_SIZE);
}

/* Sends a request, and leaves its reply in pmi->reply. WEFT_ERR_REFUSED if that reports failure. */
WEFT_PRINTF(3)
static weft_status_t ask(struct pmi1 *pmi, const char *expected, const char *format, ...)
{
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (!send_all(pmi->fd, line, (size_t)length))
        return WEFT_FAIL_SYSTEM("cannot reach the launcher");
    weft_status_t status = receive_reply(pmi);
    if (status != WEFT_OK)
        return status;

    char word[NAME_SIZE];
    if (!wire_field(pmi->reply, "cmd", word, sizeof word) || strcmp(word, expected) != 0)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher sent '%.80s' in place of %s", pmi->reply,
                         expected);
    if (wire_field(pmi->reply, "rc", word, sizeof word) && strcmp(word, "0") != 0)
        return WEFT_FAIL(WEFT_ERR_REFUSED, "the launcher refused: %s", pmi->reply);
    return WEFT_OK;
}

static weft_status_t pmi1_put(void *self, const char *key, const void *value, size_t size)
{
    struct pmi1 *pmi = self;
    char *text = wire_encode(value, size);
    if (!text)
        return WEFT_FAIL_MEMORY("a start-up value");
    size_t length = strlen(text);
    weft_status_t status = WEFT_OK;
    for (size_t index = 0; index * pmi->piece < length && status == WEFT_OK; index++)
        status = ask(pmi, "put_result", "cmd=put kvsname=%s key=w%d-%s-%zu value=%.*s\n",
                     pmi->space, pmi->rank, key, index, (int)pmi->piece, text + index * pmi->piece);
    free(text);
    return status;
}

static weft_status_t pmi1_fence(void *self)
{
    struct pmi1 *pmi = self;
    weft_status_t status = ask(pmi, "barrier_out", "cmd=barrier_in\n");
    char reason[NAME_SIZE];
    if (status != WEFT_ERR_REFUSED || !wire_field(pmi->reply, "msg", reason, sizeof reason))
        return status;
    /* A message has underscores for its spaces. */
    for (char *at = reason; (at = strchr(at, '_'));)
        *at = ' ';
    return WEFT_FAIL(WEFT_ERR_PEER_LOST, "the job cannot start: %s", reason);
}

/* `piece` has room for MAX_PIECE and a NUL. */
static weft_status_t get_piece(struct pmi1 *pmi, int rank, const char *key, size_t index,
                               char *piece)
{
    weft_status_t status =
        ask(pmi, "get_result", "cmd=get kvsname=%s key=w%d-%s-%zu\n", pmi->space, rank, key, index);
    if (status == WEFT_ERR_REFUSED)
        return WEFT_FAIL(WEFT_ERR_NOT_FOUND, "rank %d published no %s", rank, key);
    if (status == WEFT_OK && !(wire_field(pmi->reply, "value", piece, MAX_PIECE + 1) && *piece))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher damaged rank %d's %s", rank, key);
    return status;
}

static weft_status_t pmi1_get(void *self, int rank, const char *key, void **value, size_t *size)
{
    char first[MAX_PIECE + 1];
    weft_status_t status = get_piece(self, rank, key, 0, first);
    if (status != WEFT_OK)
        return status;
    size_t length = wire_length(first);
    char *text = malloc(length + sizeof first);
    if (!text)
        return WEFT_FAIL_MEMORY("a start-up value");
    char *end = stpcpy(text, first);
    for (size_t index = 1; end < text + length && status == WEFT_OK; index++) {
        status = get_piece(self, rank, key, index, end);
        end += strlen(end);
    }
    if (status == WEFT_OK)
        status = wire_decode(text, value, size);
    free(text);
    return status;
}

/* Formats by hand, as printf is not safe in a signal handler. */
static void pmi1_abort(void *self, int code)
{
    char line[32] = "cmd=abort exitcode=";
    size_t length = strlen(line);
    int status = code & 0xFF;
    for (int place = 100; place; place /= 10)
        if (status >= place || place == 1)
            line[length++] = (char)('0' + status / place % 10);
    line[length++] = '\n';
    send_all(((const struct pmi1 *)self)->fd, line, length);
}

static int pmi1_lifeline(void *self)
{
    return ((const struct pmi1 *)self)->fd;
}

static void pmi1_close(void *self, bool clean)
{
    struct pmi1 *pmi = self;
    if (!clean)
        shutdown(pmi->fd, SHUT_RDWR);
    else if (ask(pmi, "finalize_ack", "cmd=finalize\n") != WEFT_OK)
        weft_log(pmi->component, 1, "%s", weft_last_error());
    free(pmi);
    atomic_flag_clear(&in_use);
}

static bool reply_int(const struct pmi1 *pmi, const char *name, int *number)
{
    char word[NAME_SIZE];
    return wire_field(pmi->reply, name, word, sizeof word) && wire_int(word, number);
}

static weft_status_t greet(struct pmi1 *pmi)
{
    weft_status_t status =
        ask(pmi, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
    if (status != WEFT_OK)
        return WEFT_FAIL(status, "%s (most launchers let a rank join only once)",
                         weft_last_error());
    status = ask(pmi, "maxes", "cmd=get_maxes\n");
    if (status != WEFT_OK)
        return status;
    int key_size;
    int value_size;
    if (!reply_int(pmi, "keylen_max", &key_size) || key_size < KEY_SIZE ||
        !reply_int(pmi, "vallen_max", &value_size) || value_size <= MIN_PIECE)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "the launcher's keys or values are too short: %s",
                         pmi->reply);
    pmi->piece = value_size > MAX_PIECE ? MAX_PIECE : (size_t)value_size - 1;

    status = ask(pmi, "my_kvsname", "cmd=get_my_kvsname\n");
    if (status == WEFT_OK && !wire_field(pmi->reply, "kvsname", pmi->space, sizeof pmi->space))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher did not name the job: %s", pmi->reply);
    return status;
}

static weft_status_t read_environment(int *fd, int *rank, int *size)
{
    if (!getenv("PMI_FD"))
        return WEFT_FAIL(WEFT_ERR_DECLINED, "PMI_FD is not set");
    if (!wire_int(getenv("PMI_FD"), fd) || !wire_int(getenv("PMI_RANK"), rank) ||
        !wire_int(getenv("PMI_SIZE"), size))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "PMI_FD, PMI_RANK and PMI_SIZE are not all numbers");
    struct stat file;
    if (fstat(*fd, &file) != 0 || !S_ISSOCK(file.st_mode))
        return WEFT_FAIL(WEFT_ERR_SYSTEM,
                         "PMI_FD is %d, which is no open socket: a wrapper closed it, or this is "
                         "the child of a rank",
                         *fd);
    return WEFT_OK;
}

static weft_status_t pmi1_open(weft_component_t *component, const weft_options_t *options,
                               int *rank, int *size, void **self)
{
    if (options->allgather)
        return WEFT_FAIL(WEFT_ERR_DECLINED, "the program brings its own allgather");
    int fd;
    weft_status_t status = read_environment(&fd, rank, size);
    if (status != WEFT_OK)
        return status;
    struct pmi1 *pmi = calloc(1, sizeof *pmi);
    if (!pmi)
        return WEFT_FAIL_MEMORY("the launcher's connection");
    if (atomic_flag_test_and_set(&in_use)) {
        free(pmi);
        return WEFT_FAIL(WEFT_ERR_STATE, "this process has a context from the launcher already");
    }
    pmi->component = component;
    pmi->fd = fd;
    pmi->rank = *rank;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    status = greet(pmi);
    if (status == WEFT_OK)
        *self = pmi;
    else
        pmi1_close(pmi, false);
    return status;
}

static const weft_boot_ops_t ops = {
    .struct_size = sizeof ops,
    .open = pmi1_open,
    .close = pmi1_close,
    .put = pmi1_put,
    .fence = pmi1_fence,
    .get = pmi1_get,
    .abort = pmi1_abort,
    .lifeline = pmi1_lifeline,
};

WEFT_COMPONENT(boot, pmi1, WEFT_BOOT_VERSION, 50, 0,
               .summary = "PMI-1: weft-run, MPICH's mpiexec, Flux, srun --mpi=pmi2", .ops = &ops);
