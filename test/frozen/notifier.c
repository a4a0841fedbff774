/* A notifier as one was written for the first release. Frozen: see README.md. */
#include <stdio.h>
#include <stdlib.h>

#include <weft/component/notifier.h>

struct config {
    const char *label;
    bool count;
};

struct frozen {
    const struct config *config;
    int rank;
    unsigned notices;
};

static weft_status_t frozen_open(weft_t *w, weft_component_t *component, void **self)
{
    struct frozen *frozen = calloc(1, sizeof *frozen);
    if (!frozen)
        return WEFT_FAIL_MEMORY("the frozen notifier");
    frozen->config = weft_component_config(component);
    frozen->rank = weft_rank(w);
    *self = frozen;
    return WEFT_OK;
}

static void frozen_close(void *self)
{
    struct frozen *frozen = self;
    if (frozen->config->count)
        fprintf(stderr, "%s: rank %d gave %u\n", frozen->config->label, frozen->rank,
                frozen->notices);
    free(frozen);
}

static weft_status_t frozen_notify(void *self, const weft_notice_t *notice)
{
    struct frozen *frozen = self;
    char *line;
    weft_status_t status = weft_notice_format(notice, WEFT_NOTICE_ONE_LINE, &line);
    if (status != WEFT_OK)
        return status;
    if (fprintf(stderr, "%s: <%d> %s\n", frozen->config->label, (int)notice->severity, line) < 0)
        status = WEFT_FAIL_SYSTEM("cannot write a notice");
    free(line);
    frozen->notices++;
    return status;
}

static const weft_param_t params[] = {
    {.name = "label",
     .type = WEFT_PARAM_STRING,
     .level = 2,
     .offset = offsetof(struct config, label),
     .default_value = "frozen",
     .help = "What starts each line."},
    {.name = "count",
     .type = WEFT_PARAM_BOOL,
     .level = 2,
     .offset = offsetof(struct config, count),
     .default_value = "false",
     .help = "Ends with the number of notices that this rank gave."},
    {0},
};

static const weft_notifier_ops_t ops = {
    .struct_size = sizeof ops,
    .notify = frozen_notify,
    .open = frozen_open,
    .close = frozen_close,
};

WEFT_COMPONENT(notifier, frozen, WEFT_NOTIFIER_VERSION, 10, 0,
               .summary = "labelled lines on standard error", .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
