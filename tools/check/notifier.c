/*
 * The notifier suite. Each case has a context of its own, whose standard error is captured, and
 * the components that write elsewhere are pointed at the capture too.
 */
#include "tools/check/post.h"

#include <weft/component/job.h>

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_CAPTURE (1 << 20)
#define PATH_SIZE 64
#define SETTING_SIZE 160

struct capture {
    const struct check *c;
    weft_t *w;
    char folder[sizeof P_tmpdir "/weft-check-XXXXXX"];
    int file;
    int log; /* stands in for the log daemon */
    int real_stderr;
    char *text; /* once it has ended */
};

static const char *path_in(const struct capture *capture, const char *name, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "%s/%s", capture->folder, name);
    return path;
}

/* The setting that points a component of Weft's at a file, or at a socket; or NULL. */
static const char *setting_for(const char *component, const char *file, const char *log,
                               char setting[SETTING_SIZE])
{
    if (strcmp(component, "command") == 0)
        return "notifier_command_cmd=sh -c 'printf \"%s\\n\" \"$0\" >&2' $m";
    if (strcmp(component, "file") == 0)
        snprintf(setting, SETTING_SIZE, "notifier_file_name=%s", file);
    else if (strcmp(component, "syslog") == 0)
        snprintf(setting, SETTING_SIZE, "notifier_syslog_socket=%s", log);
    else
        return NULL;
    return setting;
}

/* This context sends nothing: its component only has to open. */
static void join(struct check *c)
{
    char setting[SETTING_SIZE];
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = POST_SETTINGS(c->setting, "notifier_threshold=emerg",
                                     setting_for(c->component, "/dev/null", "/dev/null", setting));
    CHECK_OK(weft_init(&c->w, &options));
}

static struct capture capture_begin(const struct check *c, const char *threshold)
{
    struct capture capture = {.c = c, .folder = P_tmpdir "/weft-check-XXXXXX"};
    CHECK(mkdtemp(capture.folder), "cannot make a folder in " P_tmpdir);
    char path[PATH_SIZE];
    capture.file = open(path_in(&capture, "out", path), O_RDWR | O_CREAT | O_APPEND, 0600);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    path_in(&capture, "log", address.sun_path);
    capture.log = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    capture.real_stderr = dup(STDERR_FILENO);
    CHECK(capture.file >= 0 && capture.real_stderr >= 0 &&
              bind(capture.log, (struct sockaddr *)&address, sizeof address) == 0,
          "cannot prepare %s", capture.folder);
    char setting[SETTING_SIZE];
    capture.w = check_context(
        c, 0, POST_SETTINGS(threshold, setting_for(c->component, path, address.sun_path, setting)));
    dup2(capture.file, STDERR_FILENO);
    return capture;
}

static void drain_log(const struct capture *capture)
{
    char datagram[8 * WEFT_NOTICE_MAX_TEXT];
    for (ssize_t size; (size = recv(capture->log, datagram, sizeof datagram, 0)) >= 0;)
        dprintf(capture->file, "%.*s\n", (int)size, datagram);
}

/* A failure must be reported to the real standard error. */
static void expect(const struct capture *capture, weft_status_t status, weft_status_t wanted)
{
    if (status != wanted)
        dup2(capture->real_stderr, STDERR_FILENO);
    check_status(status, wanted, "sending a notice");
    drain_log(capture);
}

static void capture_end(struct capture *capture)
{
    expect(capture, weft_finalize(capture->w), WEFT_OK);
    dup2(capture->real_stderr, STDERR_FILENO);
    capture->text = check_alloc(MAX_CAPTURE + 1);
    CHECK(pread(capture->file, capture->text, MAX_CAPTURE, 0) >= 0, "cannot read the capture");
    close(capture->file);
    close(capture->log);
    close(capture->real_stderr);
    char path[PATH_SIZE];
    unlink(path_in(capture, "out", path));
    unlink(path_in(capture, "log", path));
    CHECK(rmdir(capture->folder) == 0, "a notice's text was run as a command");
}

/* Collective: how often the ranks, together, captured `part`. */
static uint32_t occurrences(const struct capture *capture, const char *part)
{
    uint32_t count = 0;
    for (const char *at = capture->text; (at = strstr(at, part)); at++)
        count++;
    CHECK_OK(weft_allreduce(capture->c->ep, &count, &count, 1, WEFT_NUMBER_UINT32, WEFT_REDUCE_SUM,
                            NULL));
    return count;
}

/* Collective. Unless the component writes out of sight, each rank's `part` shows `each` times. */
static void expect_shown(const struct capture *capture, const char *part, uint32_t each)
{
    const char *component = capture->c->component;
    bool ours = false;
    for (const char *const *name = POST_SETTINGS("hnp", "stderr", "syslog", "file", "command");
         *name; name++)
        ours |= strcmp(*name, component) == 0;
    if (!ours && occurrences(capture, "probe") == 0) {
        check_skip("the calls succeeded, but their output is not on standard error");
        return;
    }
    uint32_t count = occurrences(capture, part);
    CHECK(count == each * (uint32_t)capture->c->size, "'%.60s' was shown %u times by %d ranks",
          part, count, capture->c->size);
}

static void severities(const struct check *c)
{
    struct capture capture = capture_begin(c, "notifier_threshold=notice");
    for (weft_severity_t each = WEFT_SEVERITY_EMERG; each <= WEFT_SEVERITY_DEBUG; each++)
        expect(&capture, weft_notify(capture.w, each, 7, "probe-%d of %d", (int)each, c->rank),
               WEFT_OK);
    expect(&capture, weft_notify_text(capture.w, (weft_severity_t)8, 0, "probe-8"),
           WEFT_ERR_ARGUMENT);
    capture_end(&capture);
    for (int each = 0; each <= 8; each++) {
        char part[32];
        snprintf(part, sizeof part, "probe-%d", each);
        expect_shown(&capture, part, each <= WEFT_SEVERITY_NOTICE);
    }
    free(capture.text);
}

static void kinds(const struct check *c)
{
    struct capture capture = capture_begin(c, "notifier_threshold=warn");
    weft_t *w = capture.w;
    expect(
        &capture,
        weft_notify_peer(w, WEFT_SEVERITY_ERROR, 1, weft_rml_name(w, 0), "probe-peer %d", c->rank),
        WEFT_OK);
    char path[PATH_SIZE];
    FILE *help = fopen(path_in(&capture, "help", path), "w");
    bool written = help && fputs("[topic]\nprobe-%s\nsecond line\n", help) >= 0 && !fclose(help);
    expect(&capture, written ? WEFT_OK : WEFT_FAIL_SYSTEM("cannot write %s", path), WEFT_OK);
    expect(&capture,
           weft_notify_help(w, WEFT_SEVERITY_WARN, 2, path, "topic", POST_SETTINGS("help")),
           WEFT_OK);
    unlink(path);
    capture_end(&capture);
    expect_shown(&capture, "probe-peer", 1);
    expect_shown(&capture, "probe-help", 1);
    expect_shown(&capture, "second line", 1);
    free(capture.text);
}

static void text(const struct check *c)
{
    struct capture capture = capture_begin(c, "notifier_threshold=warn");
    const char *folder = capture.folder;
    expect(&capture,
           weft_notify(capture.w, WEFT_SEVERITY_ERROR, c->rank,
                       "probe %%n%%s%%999d $m $(touch %s/a) `touch %s/b` ' \" ; touch %s/c\n"
                       "touch %s/d \\ \033[2J \xff\xfe last-word",
                       folder, folder, folder, folder),
           WEFT_OK);
    capture_end(&capture);
    expect_shown(&capture, "probe %n%s%999d $m $(touch ", 1);
    expect_shown(&capture, "last-word", 1);
    free(capture.text);
}

static void lengths(const struct check *c)
{
    struct capture capture = capture_begin(c, "notifier_threshold=warn");
    expect(&capture, weft_notify_text(capture.w, WEFT_SEVERITY_ERROR, c->rank, ""), WEFT_OK);
    for (int over = 0; over < 2; over++)
        expect(&capture,
               weft_notify(capture.w, WEFT_SEVERITY_ERROR, c->rank, "probe%*s",
                           WEFT_NOTICE_MAX_TEXT - 5 + over, "last-word"),
               over ? WEFT_ERR_LIMIT : WEFT_OK);
    capture_end(&capture);
    expect_shown(&capture, " last-word", 1);
    expect_shown(&capture, " last-...", 1);
    free(capture.text);
}

static void notify_inside(weft_rml_msg_t *msg, void *capture)
{
    expect(capture, weft_notify_text(msg->weft, WEFT_SEVERITY_ERROR, weft_rank(msg->weft), "probe"),
           WEFT_OK);
}

static void last_moment(const struct check *c)
{
    struct capture capture = capture_begin(c, "notifier_threshold=warn");
    weft_t *w = capture.w;
    expect(&capture, weft_rml_recv(w, WEFT_NAME_ANY, 1, 0, notify_inside, &capture), WEFT_OK);
    struct notes sent = {0};
    post_send_noted(w, weft_rml_name(w, (c->rank + 1) % c->size), 1, &sent);
    capture_end(&capture);
    expect_shown(&capture, "probe", 1);
    free(capture.text);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder, "cannot list the open descriptors");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* The first round also makes the connections of the runner's own context. */
static void descriptors(const struct check *c)
{
    int before = 0;
    for (int round = 0; round < 2; round++) {
        before = open_descriptors();
        last_moment(c);
    }
    CHECK_EQUAL(open_descriptors(), before);
}

static const struct check_case cases[] = {
    {"severities", severities, "those up to the threshold are shown, once each", 1, false},
    {"kinds", kinds, "notices about a peer, and from a help file", 1, false},
    {"text", text, "formats, quotes, newlines and shell syntax stay text", 1, false},
    {"lengths", lengths, "empty text, the longest, and longer", 1, false},
    {"last-moment", last_moment, "a notice from a callback inside finalize arrives", 1, false},
    {"descriptors", descriptors, "closing leaves none open", 1, false},
    {0},
};

const struct check_suite check_notifier = {
    .framework = "notifier", .ranks = 3, .cases = cases, .join = join};
