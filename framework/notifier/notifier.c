/* The notifier's life: opening its components, closing them, and an end without finalize. */
#include "framework/notifier/state.h"
#include "util/status.h"

#include <stdlib.h>
#include <unistd.h>

#define ABORT_PATIENCE_MS 100

static const weft_param_t params[] = {
    {.name = "threshold",
     .help = "The least severe notice that goes to the components",
     .type = WEFT_PARAM_ENUM,
     .offset = offsetof(struct notifier_config, threshold),
     .level = 1,
     .default_value = "warn",
     .choices = "emerg,alert,crit,error,warn,notice,info,debug",
     .synonyms = "notifier_threshold_severity"},
    {.name = "errors",
     .help = "Recent errors that each rank keeps, for the head and weft-info --attach",
     .type = WEFT_PARAM_INT,
     .offset = offsetof(struct notifier_config, errors),
     .level = 4,
     .default_value = "64",
     .min = "0",
     .max = "4096"},
    {0},
};

const weft_framework_desc_t notifier_framework = {
    .struct_size = sizeof(weft_framework_desc_t),
    .param_size = sizeof(weft_param_t),
    .name = "notifier",
    .summary = "where notices and warnings go",
    .version = WEFT_NOTIFIER_VERSION,
    .defaults = "hnp",
    .params = params,
    .config_size = sizeof(struct notifier_config),
};

/* A program that reports an error and then calls exit names no context, so they are listed. */
static struct list everyone = {&everyone, &everyone};
static pthread_mutex_t everyone_lock = PTHREAD_MUTEX_INITIALIZER;

static weft_status_t open_outlet(weft_component_t *component, void *user)
{
    struct notifier *notifier = user;
    struct outlet *outlet = calloc(1, sizeof *outlet);
    if (!outlet)
        return WEFT_FAIL_MEMORY("a notifier component");
    outlet->component = component;
    weft_component_ops(component, &outlet->ops, sizeof outlet->ops);
    weft_status_t status = WEFT_OK;
    if (!outlet->ops.notify)
        status = WEFT_FAIL(WEFT_ERR_COMPONENT, "it lacks the operation notify");
    else if (outlet->ops.open)
        status = outlet->ops.open(notifier->w, component, &outlet->self);
    if (status)
        free(outlet);
    else
        list_append(&notifier->outlets, &outlet->node);
    return status;
}

static weft_status_t open_outlets(struct notifier *notifier, weft_framework_t *framework)
{
    weft_component_t *component;
    for (size_t i = 0; (component = weft_framework_component(framework, i)); i++) {
        if (weft_component_outcome(component) != WEFT_OUTCOME_CANDIDATE)
            continue;
        weft_status_t status = weft_component_open(component, open_outlet, notifier);
        if (status && status != WEFT_ERR_DECLINED)
            return WEFT_FAIL(status, "the notifier %s cannot start: %s",
                             weft_component_name(component), weft_last_error());
    }
    weft_framework_conclude(framework);
    return WEFT_OK;
}

weft_status_t notifier_open(weft_t *w)
{
    struct notifier *notifier = w->notifier = calloc(1, sizeof *notifier);
    if (!notifier)
        return WEFT_FAIL_MEMORY("the notifier");
    weft_framework_t *framework = weft_mca_framework(w->mca, notifier_framework.name);
    notifier->w = w;
    notifier->config = weft_framework_config(framework);
    list_init(&notifier->outlets);
    list_init(&notifier->faults);
    list_init(&notifier->collections);
    weft_status_t status = collect_serve(notifier);
    return status ? status : open_outlets(notifier, framework);
}

static void on_warning(weft_t *w, weft_status_t code, const char *text)
{
    struct saved_error cause;
    error_save(&cause);
    weft_notify_text(w, WEFT_SEVERITY_WARN, code, text);
    weft_error_set(cause.text);
}

void notifier_start(weft_t *w)
{
    w->on_warning = on_warning;
    pthread_mutex_lock(&everyone_lock);
    list_append(&everyone, &w->notifier->node);
    pthread_mutex_unlock(&everyone_lock);
}

void notifier_close(weft_t *w)
{
    struct notifier *notifier = w->notifier;
    if (!notifier)
        return;
    w->on_warning = NULL;
    w->notifier = NULL;
    pthread_mutex_lock(&everyone_lock);
    list_remove(&notifier->node);
    pthread_mutex_unlock(&everyone_lock);
    for (struct list *node; (node = list_pop(&notifier->outlets));) {
        struct outlet *outlet = CONTAINER_OF(node, struct outlet, node);
        if (outlet->ops.close)
            outlet->ops.close(outlet->self);
        free(outlet);
    }
    faults_free(notifier);
    free(notifier);
}

/* A thread that keeps the lock this long is in the program's code, or stopped by a signal. */
static void abort_outlets(const struct notifier *notifier)
{
    bool locked = loop_lock_within(notifier->w->loop, ABORT_PATIENCE_MS);
    LIST_EACH (node, &notifier->outlets) {
        const struct outlet *outlet = CONTAINER_OF(node, struct outlet, node);
        if (outlet->ops.abort)
            outlet->ops.abort(outlet->self);
    }
    if (locked)
        loop_unlock(notifier->w->loop);
}

__attribute__((destructor)) void notifier_abort(void)
{
    if (pthread_mutex_trylock(&everyone_lock) != 0)
        return;
    LIST_EACH (node, &everyone) {
        const struct notifier *notifier = CONTAINER_OF(node, struct notifier, node);
        if (notifier->w->pid == getpid()) /* and not the parent of a forked child */
            abort_outlets(notifier);
    }
    pthread_mutex_unlock(&everyone_lock);
}
