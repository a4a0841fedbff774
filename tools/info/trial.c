#include "tools/info/trial.h"

#include "tools/common/tool.h"
#include "tools/info/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WARM_NS 3000000
#define SAMPLE_NS 10000000
#define MIN_PAIRS 9
#define MAX_PAIRS 201
#define PINGS 16 /* between looks at the clock */
#define BULK ((size_t)1 << 20)
#define SMALL 1024

enum {
    ECHO = 1,
    COUNT
};

struct work {
    weft_t *w;
    weft_ep_t *ep;
    int peer;
    uint64_t arrived;
    uint8_t bytes[BULK];
};

struct settings settings_with(struct settings settings, const char *name, const char *value)
{
    const char *line = text_format("%s=%s", name, value);
    size_t at = 0;
    while (at < settings.count && strncmp(settings.lines[at], line, strlen(name) + 1) != 0)
        at++;
    if (at == MAX_SETTINGS)
        tool_fail("cannot change more than %d parameters", MAX_SETTINGS);
    settings.lines[at] = line;
    settings.count += at == settings.count;
    return settings;
}

double trial_agree(const struct lab *lab, double value)
{
    if (weft_allreduce(lab->ep, &value, &value, 1, WEFT_NUMBER_DOUBLE, WEFT_REDUCE_MAX, NULL))
        tool_fail("%s", weft_last_error());
    return value;
}

static int allgather(const void *mine, void *all, size_t size, void *ep)
{
    return weft_allgather(ep, mine, all, size, NULL);
}

weft_t *trial_open(const struct lab *lab, const struct settings *settings)
{
    /* What belongs to the outer job alone. */
    struct settings embedded = settings_with(*settings, "boot", "app");
    embedded = settings_with(embedded, "conduit_stats", "false");
    embedded = settings_with(embedded, "rml_contact_file", "");
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = embedded.lines;
    options.allgather = allgather;
    options.allgather_user = lab->ep;
    options.rank = weft_rank(lab->w);
    options.size = weft_size(lab->w);
    weft_t *w = NULL;
    /* Warnings about the settings have been seen, and would be repeated for every trial. */
    int screen = dup(STDERR_FILENO);
    int silence = open("/dev/null", O_WRONLY);
    dup2(silence, STDERR_FILENO);
    weft_init(&w, &options);
    dup2(screen, STDERR_FILENO);
    close(silence);
    close(screen);
    return w;
}

static void on_echo(weft_msg_t *msg, void *user)
{
    (void)user;
    weft_am_reply(msg, COUNT, NULL, 0, msg->data, msg->size, 0);
}

/* Data that nobody reads would never leave the sender's cache. */
static void on_count(weft_msg_t *msg, void *user)
{
    struct work *work = user;
    memcpy(work->bytes, msg->data, msg->size);
    work->arrived++;
}

/* These return how many messages or bytes they moved, or 0 on failure. */
static size_t ping(struct work *work)
{
    weft_status_t status = WEFT_OK;
    for (unsigned i = 0; i < PINGS && !status; i++) {
        uint64_t before = work->arrived;
        status = weft_am_request(work->ep, work->peer, ECHO, NULL, 0, work->bytes, 8, 0);
        while (!status && work->arrived == before)
            status = weft_wait(work->w, 10000);
    }
    return status ? 0 : 2 * PINGS;
}

static weft_status_t stream(struct work *work, size_t size)
{
    weft_status_t status = WEFT_OK;
    for (size_t at = 0; at < BULK && !status; at += size)
        status = weft_am_request(work->ep, work->peer, COUNT, NULL, 0, work->bytes + at, size, 0);
    return status;
}

static size_t pour(struct work *work)
{
    bool failed = stream(work, SMALL) || stream(work, WEFT_MAX_MEDIUM) ||
                  weft_put(work->ep, work->peer, 0, work->bytes, BULK, WEFT_IMPLICIT, NULL) ||
                  weft_flush(work->ep);
    return failed ? 0 : 3 * BULK;
}

static double time_each(const struct lab *lab, struct work *work, uint64_t duration_ns)
{
    uint64_t start_ns = weft_now_ns();
    size_t total = 0;
    do {
        size_t moved = lab->aim == AIM_LATENCY ? ping(work) : pour(work);
        if (!moved)
            return 0;
        total += moved;
    } while (weft_now_ns() - start_ns < duration_ns);
    return (double)(weft_now_ns() - start_ns) / (double)total;
}

/* A new context each time, so that the luck of where its memory lies counts as noise. */
static double sample(const struct lab *lab, const struct settings *settings)
{
    static struct work work;
    work.w = trial_open(lab, settings);
    work.peer = weft_size(lab->w) - 1;
    void *base;
    double ns = 0;
    if (work.w && !weft_ep_create(work.w, &work.ep) && !weft_segment_alloc(work.ep, BULK, &base)) {
        weft_am_register(work.ep, ECHO, on_echo, NULL);
        weft_am_register(work.ep, COUNT, on_count, &work);
        weft_ep_enable(work.ep);
        if (weft_rank(work.w) == 0 && time_each(lab, &work, WARM_NS) > 0)
            ns = time_each(lab, &work, SAMPLE_NS);
    }
    weft_finalize(work.w); /* in which the last rank serves the first */
    return trial_agree(lab, ns);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

bool trial_compare(const struct lab *lab, const struct settings *before,
                   const struct settings *after, double seconds, struct comparison *result)
{
    double times[2][MAX_PAIRS];
    double ratios[MAX_PAIRS];
    size_t pairs = 0;
    uint64_t start_ns = weft_now_ns();
    while (pairs < MIN_PAIRS ||
           (pairs < MAX_PAIRS &&
            trial_agree(lab, (double)(weft_now_ns() - start_ns) / 1e9) < seconds)) {
        for (size_t turn = pairs; turn < pairs + 2; turn++) {
            times[turn % 2][pairs] = sample(lab, turn % 2 ? after : before);
            if (times[turn % 2][pairs] <= 0)
                return false;
        }
        ratios[pairs] = times[0][pairs] / times[1][pairs];
        pairs++;
    }
    result->before = median(times[0], pairs);
    result->after = median(times[1], pairs);
    result->gain = median(ratios, pairs) - 1;
    result->noise = ratios[pairs - 1 - pairs / 4] - ratios[pairs / 4];
    return true;
}
