/* A launcher that is killed cannot end its ranks, so each does for itself what it would have. */
#include "framework/boot/state.h"
#include "util/log.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

static void on_lifeline(unsigned events, void *user)
{
    (void)events;
    weft_t *w = user;
    struct boot *boot = w->boot;
    /* The descriptor may also carry replies, to another thread. */
    struct pollfd lifeline = {.fd = boot->ops.lifeline(boot->self), .events = POLLRDHUP};
    if (poll(&lifeline, 1, 0) <= 0)
        return;
    weft_watch_destroy(boot->launcher);
    boot->launcher = NULL;
    log_line("weft: rank %d: the launcher is gone, so this rank sends itself SIGTERM", w->job.rank);
    kill(getpid(), SIGTERM);
}

weft_status_t boot_watch_launcher(weft_t *w)
{
    struct boot *boot = w->boot;
    const struct boot_config *config = weft_framework_config(weft_mca_framework(w->mca, "boot"));
    if (!boot->ops.lifeline || !config->end_orphans)
        return WEFT_OK;
    return weft_watch_create(w->loop, boot->ops.lifeline(boot->self), WEFT_READABLE, on_lifeline, w,
                             &boot->launcher);
}
