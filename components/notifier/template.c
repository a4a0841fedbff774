/*
 * The notifier component "TEMPLATE": a working one, which numbers each rank's notices and prints
 * them.
 *
 * `notify` must not block; for slow work, use watches and timers (<weft/component/loop.h>) and
 * finish in `close`. If it fails, the framework prints the notice. A notice's text is the
 * program's, so never use it as a format or give it to a shell.
 * <weft/component/notifier.h> has the whole contract.
 *
 * Try it:  weft-check notifier TEMPLATE
 */
#include <weft/component/notifier.h>

#include <stdio.h>
#include <stdlib.h>

/* Each row of `params` fills a field. Users set this one as notifier_TEMPLATE_label. */
struct config {
    const char *label;
};

static const weft_param_t params[] = {
    {.name = "label",
     .help = "What each line starts with",
     .type = WEFT_PARAM_STRING,
     .offset = offsetof(struct config, label),
     .level = 2,
     .default_value = "TEMPLATE"},
    {0},
};

/* One for each context. Keep no state in globals, as a process may have several contexts. */
struct printer {
    const struct config *config;
    unsigned count;
};

static weft_status_t printer_open(weft_t *w, weft_component_t *component, void **self)
{
    (void)w;
    struct printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return WEFT_FAIL_MEMORY("the TEMPLATE notifier");
    printer->config = weft_component_config(component);
    *self = printer;
    return WEFT_OK;
}

static weft_status_t printer_notify(void *self, const weft_notice_t *notice)
{
    struct printer *printer = self;
    char *line;
    weft_status_t status = weft_notice_format(notice, WEFT_NOTICE_ONE_LINE, &line);
    if (status)
        return status;
    if (fprintf(stderr, "%s #%u: %s\n", printer->config->label, ++printer->count, line) < 0)
        status = WEFT_FAIL_SYSTEM("cannot write to standard error");
    free(line);
    return status;
}

static const weft_notifier_ops_t ops = {
    .struct_size = sizeof ops, .open = printer_open, .notify = printer_notify, .close = free};

/* It runs when the parameter `notifier` names it, as in notifier=hnp,TEMPLATE. */
WEFT_COMPONENT(notifier, TEMPLATE, WEFT_NOTIFIER_VERSION, 5, 0,
               .summary = "numbered lines on standard error", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
