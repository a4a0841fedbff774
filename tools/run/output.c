#include "tools/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE 65536        /* the capacity of a pipe */
#define MAX_LINE (1024 * 1024) /* a longer line goes out in parts */
#define PROMPT_MS 100          /* a terminal shows an unfinished line after this much quiet */
#define MAX_LAST_READS 1024    /* of one source, which a process outside the job could fill */

/* The standard output or error of weft-run. */
struct sink {
    int fd;
    int error; /* the errno of the first write that failed */
    /* The source whose last line lacks its newline. Sinks that are one file share this pointer. */
    const struct source **unfinished;
    size_t length;
    char buffer[READ_SIZE];
};

/* A rank's standard output or error, or the pipe of weft-run's own notes. */
struct source {
    struct sink *sink;
    char tag[16];
    char *held; /* the start of a line whose end has yet to come */
    size_t held_length;
};

struct output {
    pthread_t thread;
    int note_fd;
    /* Notes that found their pipe full. The thread takes them once that pipe has been closed. */
    char *_Atomic late_notes;
    size_t late_length;
    int done_fd;
    bool eager;     /* there is one rank, so no line needs holding */
    bool prompting; /* the output is a terminal, where an unfinished line may be a prompt */
    bool ignores_sigpipe;
    struct sink sinks[2];
    const struct source *unfinished[2];
    size_t count; /* of sources; the last is the notes */
    struct pollfd *polls;
    struct source sources[];
};

static void flush(struct sink *sink)
{
    for (size_t done = 0; done < sink->length && !sink->error;) {
        ssize_t written = write(sink->fd, sink->buffer + done, sink->length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            sink->error = errno;
        /* The kernel's own SIGPIPE goes to this thread, where the supervisor cannot see it. */
        if (sink->error == EPIPE)
            kill(getpid(), SIGPIPE);
    }
    sink->length = 0;
}

static void append(struct sink *sink, const char *bytes, size_t size)
{
    while (size) {
        if (sink->length == sizeof sink->buffer)
            flush(sink);
        size_t room = sizeof sink->buffer - sink->length;
        size_t part = size < room ? size : room;
        memcpy(sink->buffer + sink->length, bytes, part);
        sink->length += part;
        bytes += part;
        size -= part;
    }
}

/* A line never mixes two sources: if another source has left one unfinished, this ends it. */
static void emit(const struct source *source, const char *bytes, size_t size)
{
    struct sink *sink = source->sink;
    while (size) {
        if (*sink->unfinished != source) {
            append(sink, "\n", *sink->unfinished ? 1 : 0);
            append(sink, source->tag, strlen(source->tag));
        }
        const char *newline = *source->tag ? memchr(bytes, '\n', size) : NULL;
        size_t part = newline ? (size_t)(newline + 1 - bytes) : size;
        append(sink, bytes, part);
        *sink->unfinished = bytes[part - 1] == '\n' ? NULL : source;
        bytes += part;
        size -= part;
    }
}

static void release(struct source *source)
{
    emit(source, source->held, source->held_length);
    free(source->held);
    source->held = NULL;
    source->held_length = 0;
}

static bool hold(struct source *source, const char *bytes, size_t size)
{
    size_t length = source->held_length + size;
    char *held = length <= MAX_LINE ? realloc(source->held, length) : NULL;
    if (!held)
        return false;
    memcpy(held + source->held_length, bytes, size);
    source->held = held;
    source->held_length = length;
    return true;
}

static void forward(struct source *source, const char *bytes, size_t size, bool eager)
{
    const char *newline = memrchr(bytes, '\n', size);
    size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
    if (whole) {
        release(source);
        emit(source, bytes, whole);
    }
    if (whole < size && (eager || !hold(source, bytes + whole, size - whole))) {
        release(source);
        emit(source, bytes + whole, size - whole);
    }
    flush(source->sink);
}

static void end_source(struct output *output, size_t index)
{
    release(&output->sources[index]);
    flush(output->sources[index].sink);
    if (output->polls[index].fd >= 0)
        close(output->polls[index].fd);
    output->polls[index].fd = -1;
}

/*
 * Forwards what a source has, and returns whether there was anything. Output that nobody reads any
 * more is discarded, so that no rank dies of SIGPIPE during its grace. But if SIGPIPE is ignored
 * the job goes on, and the rank's pipe is closed so that it learns through EPIPE.
 */
static bool pump(struct output *output, size_t index)
{
    struct source *source = &output->sources[index];
    if (output->polls[index].fd < 0)
        return false;
    char bytes[READ_SIZE];
    ssize_t got = read(output->polls[index].fd, bytes, sizeof bytes);
    if (got > 0)
        forward(source, bytes, (size_t)got, output->eager);
    bool is_rank = index < output->count - 1;
    bool broken = is_rank && source->sink->error == EPIPE && output->ignores_sigpipe;
    if (got == 0 || (got < 0 && errno != EAGAIN) || broken)
        end_source(output, index);
    return got > 0;
}

static void *run(void *user)
{
    struct output *output = user;
    size_t notes = output->count - 1;
    int timeout_ms = -1;
    for (;;) {
        int ready = poll(output->polls, output->count, timeout_ms);
        if (output->polls[notes].revents & POLLHUP)
            break;
        for (size_t i = 0; i < output->count; i++) {
            if (ready == 0) {
                release(&output->sources[i]);
                flush(output->sources[i].sink);
            } else if (output->polls[i].revents || output->polls[notes].revents) {
                pump(output, i);
            }
        }
        timeout_ms = ready != 0 && output->prompting ? PROMPT_MS : -1;
    }
    for (size_t i = 0; i < output->count; i++) {
        for (int reads = 0; reads < MAX_LAST_READS && pump(output, i);)
            reads++;
        end_source(output, i);
    }
    char *late_notes = output->late_notes;
    if (late_notes)
        forward(&output->sources[notes], late_notes, output->late_length, true);
    int error = output->sinks[0].error;
    if (error && error != EPIPE)
        dprintf(STDERR_FILENO, "weft-run: cannot write the output: %s\n", strerror(error));
    eventfd_write(output->done_fd, 1);
    return NULL;
}

static bool sinks_are_one_file(void)
{
    struct stat out;
    struct stat err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static struct source *add_source(struct output *output, int fd, struct sink *sink)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    output->polls[output->count] = (struct pollfd){.fd = fd, .events = POLLIN};
    output->sources[output->count].sink = sink;
    return &output->sources[output->count++];
}

struct output *output_start(const struct plan *plan, const struct child *children)
{
    size_t count = 2 * (size_t)plan->size + 1;
    struct output *output = calloc(1, sizeof *output + count * sizeof *output->sources);
    if (!output)
        return NULL;
    int notes[2];
    if (!(output->polls = calloc(count, sizeof *output->polls)) ||
        (output->done_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
        pipe2(notes, O_CLOEXEC | O_NONBLOCK) != 0)
        goto fail;
    output->note_fd = notes[1];
    output->eager = plan->size == 1 && !plan->tag_output;
    output->prompting = isatty(STDOUT_FILENO);
    for (int i = 0; i < 2; i++) {
        output->sinks[i].fd = STDOUT_FILENO + i;
        output->sinks[i].unfinished = &output->unfinished[sinks_are_one_file() ? 0 : i];
    }
    for (int rank = 0; rank < plan->size; rank++) {
        for (int i = 0; i < 2; i++) {
            struct source *source =
                add_source(output, children[rank].output_fds[i], &output->sinks[i]);
            if (plan->tag_output)
                snprintf(source->tag, sizeof source->tag, "[%d] ", rank);
        }
    }
    add_source(output, notes[0], &output->sinks[1]);
    struct sigaction on_sigpipe;
    sigaction(SIGPIPE, NULL, &on_sigpipe);
    output->ignores_sigpipe = on_sigpipe.sa_handler == SIG_IGN;
    signal(SIGXFSZ, SIG_IGN);
    errno = pthread_create(&output->thread, NULL, run, output);
    if (errno == 0)
        return output;
fail:
    free(output->polls);
    free(output);
    return NULL;
}

void output_note(struct output *output, const char *format, ...)
{
    char text[PIPE_BUF / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char line[PIPE_BUF]; /* a pipe takes this much whole, or not at all */
    size_t length = (size_t)snprintf(line, sizeof line, "weft-run: %s\n", text);
    if (!output->late_notes && write(output->note_fd, line, length) >= 0)
        return;
    char *late_notes = realloc(output->late_notes, output->late_length + length);
    if (!late_notes)
        return;
    memcpy(late_notes + output->late_length, line, length);
    output->late_length += length;
    output->late_notes = late_notes;
}

void output_finish(struct output *output)
{
    close(output->note_fd);
}

int output_done_fd(const struct output *output)
{
    return output->done_fd;
}

bool output_destroy(struct output *output)
{
    pthread_join(output->thread, NULL);
    bool complete = true;
    for (int i = 0; i < 2; i++)
        complete &= output->sinks[i].error == 0 || output->sinks[i].error == EPIPE;
    close(output->done_fd);
    free(output->late_notes);
    free(output->polls);
    free(output);
    return complete;
}
