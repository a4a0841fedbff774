/* Loads a component, fills its configuration and opens it. Nothing is ever unloaded. */
#include "base/base.h"

#include "base/catalog.h"
#include "util/sized.h"

#include <dlfcn.h>
#include <errno.h>
#include <ltdl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYMBOL_SIZE (2 * (size_t)WEFT_COMPONENT_NAME_SIZE + sizeof "weft___component")

/* libltdl is not thread-safe, and each thread may have a base. */
static pthread_mutex_t ltdl_lock = PTHREAD_MUTEX_INITIALIZER;

static bool start_ltdl(void)
{
    static bool started;
    if (!started)
        started = lt_dlinit() == 0 && lt_dlpreload(mca_preloaded) == 0;
    return started;
}

/* What the dynamic linker leaves unsaid about a file whose note has just been read. */
static const char *hint(const char *cause)
{
    if (strstr(cause, "failed to map"))
        return " (memory is short, see ulimit -v; or the file system is mounted noexec)";
    if (strstr(cause, strerror(EMFILE)))
        return " (see ulimit -n)";
    return strstr(cause, "cannot open") == cause ? " (it has just gone, or memory ran out)" : "";
}

/*
 * libltdl calls every failure "file not found", and binds lazily, so that a missing function would
 * end the process when called. Asking the dynamic linker first prevents both.
 */
static weft_status_t link_file(const char *path)
{
    void *file = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!file) {
        struct span cause = span_of(dlerror());
        if (span_take(&cause, path))
            span_take(&cause, ": ");
        if (errno == ENOMEM)
            return WEFT_FAIL_MEMORY("loading a component");
        return REFUSE("%s%s", cause.at, hint(cause.at));
    }
    const void *its_weft = dlsym(file, "weft_component_load");
    if (its_weft && its_weft != (const void *)weft_component_load)
        return REFUSE("it uses another copy of libweft than the program does; a program that "
                      "links libweft.a needs --enable-static-components");
    return WEFT_OK;
}

static weft_status_t find_descriptor(const weft_component_t *component,
                                     const weft_component_desc_t **desc)
{
    errno = 0;
    weft_status_t status = component->builtin ? WEFT_OK : link_file(component->path);
    if (status != WEFT_OK)
        return status;
    lt_dlhandle handle =
        start_ltdl() ? lt_dlopen(component->builtin ? MCA_BUILTIN_MODULE : component->path) : NULL;
    char symbol[SYMBOL_SIZE];
    snprintf(symbol, sizeof symbol, "weft_%s_component", component->owner);
    *desc = handle ? lt_dlsym(handle, symbol) : NULL;
    if (*desc)
        return WEFT_OK;
    if (errno == ENOMEM)
        return WEFT_FAIL_MEMORY("loading a component");
    return handle ? REFUSE("it does not export %s", symbol) : REFUSE("libltdl: %s", lt_dlerror());
}

static weft_status_t load_descriptor(weft_component_t *component)
{
    const weft_component_desc_t *desc = NULL;
    pthread_mutex_lock(&ltdl_lock);
    weft_status_t status = find_descriptor(component, &desc);
    pthread_mutex_unlock(&ltdl_lock);
    if (status != WEFT_OK)
        return status;

    if (desc->abi != WEFT_COMPONENT_ABI ||
        desc->struct_size < offsetof(weft_component_desc_t, params) ||
        desc->version != component->framework->desc.version)
        return REFUSE("its descriptor does not match its note; was the file replaced?");
    if (!desc->ops)
        return REFUSE("its descriptor has no .ops");
    if (*(const size_t *)desc->ops <= sizeof(size_t))
        return REFUSE("its operations do not start with their struct_size");
    sized_copy(&component->desc, sizeof component->desc, desc, desc->struct_size);
    return WEFT_OK;
}

static weft_status_t configure(weft_component_t *component)
{
    weft_mca_t *mca = component->framework->mca;
    const weft_component_desc_t *desc = &component->desc;
    struct owner owner = {.prefix = component->owner,
                          .framework = component->framework->desc.name,
                          .component = component->name,
                          .config = arena_alloc(&mca->arena, desc->config_size),
                          .config_size = desc->config_size};
    if (!owner.config)
        return WEFT_FAIL_MEMORY("a component's configuration");
    const char *fault = params_bind(mca, &owner, desc->params, desc->param_size);
    if (fault)
        return REFUSE("%s", fault);
    component->config = owner.config;
    return WEFT_OK;
}

static weft_status_t load(weft_component_t *component)
{
    weft_framework_t *framework = component->framework;
    weft_mca_t *mca = framework->mca;
    if (component->usable) {
        uint64_t start_ns = weft_now_ns();
        const char *place = component->builtin ? "built in" : component->path;
        weft_status_t status = load_descriptor(component);
        if (status == WEFT_OK)
            status = configure(component);
        if (status == WEFT_ERR_NO_MEMORY)
            return status;
        if (status == WEFT_OK) {
            mca_trace(framework, start_ns, "%s: loaded, %s", component->name, place);
        } else {
            weft_error_format("%s: %s", place, weft_last_error());
            weft_component_record(component, WEFT_OUTCOME_REFUSED, weft_last_error());
        }
    }
    params_report_unused(mca, component);
    weft_status_t status = mca_verdict(mca);
    if (status == WEFT_ERR_NO_MEMORY || component->config)
        return status;
    return REFUSE("%s", component->reason);
}

static weft_status_t load_once(weft_component_t *component)
{
    if (!component->tried) {
        component->tried = true;
        component->load_status = load(component);
        if (component->load_status != WEFT_OK)
            component->load_error =
                arena_format(&component->framework->mca->arena, "%s", weft_last_error());
    } else if (component->load_status != WEFT_OK) {
        weft_error_set(component->load_error);
    }
    return component->load_status;
}

static weft_status_t load_and_open(weft_component_t *component, weft_open_fn *open, void *user)
{
    weft_status_t status = *component->variable && !getenv(component->variable)
                               ? WEFT_FAIL(WEFT_ERR_DECLINED, "%s is not set", component->variable)
                               : load_once(component);
    if (status == WEFT_ERR_COMPONENT && component->named)
        return WEFT_FAIL(WEFT_ERR_SETTING, "the %s component %s is named, but cannot be used: %s",
                         component->framework->desc.name, component->name, component->reason);
    if (status == WEFT_ERR_COMPONENT)
        return status;

    uint64_t start_ns = weft_now_ns();
    if (status == WEFT_OK) {
        weft_error_set("it gave no reason");
        status = open(component, user);
    }
    if (status == WEFT_OK)
        component_record(component, WEFT_OUTCOME_SELECTED, "", start_ns);
    else
        component_record(component,
                         status == WEFT_ERR_DECLINED ? WEFT_OUTCOME_DECLINED : WEFT_OUTCOME_FAILED,
                         weft_last_error(), start_ns);
    return status;
}

/* Some libraries take signals as soon as they are loaded or started. The program keeps its own. */
static void save_dispositions(struct sigaction saved[NSIG])
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved[number]);
}

static void restore_dispositions(const struct sigaction saved[NSIG])
{
    for (int number = 1; number < NSIG; number++) {
        const struct sigaction *old = &saved[number];
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            (now.sa_handler != old->sa_handler || now.sa_flags != old->sa_flags))
            sigaction(number, old, NULL);
    }
}

weft_status_t weft_component_load(weft_component_t *component)
{
    struct sigaction saved[NSIG] = {0};
    save_dispositions(saved);
    weft_status_t status = load_once(component);
    restore_dispositions(saved);
    return status;
}

/* Once around both steps, as each look at the dispositions is 62 system calls. */
weft_status_t weft_component_open(weft_component_t *component, weft_open_fn *open, void *user)
{
    struct sigaction saved[NSIG] = {0};
    save_dispositions(saved);
    weft_status_t status = load_and_open(component, open, user);
    restore_dispositions(saved);
    return status;
}
