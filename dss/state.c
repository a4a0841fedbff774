/* Opening and closing the dss framework, and loading encodings. */
#include "dss/state.h"

#include "dss/type.h"
#include "util/loop/lock.h"
#include "util/sized.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FORMAT_VERSION 127

const weft_framework_desc_t dss_framework = {
    .struct_size = sizeof dss_framework,
    .param_size = sizeof(weft_param_t),
    .name = "dss",
    .summary = "encodings of typed buffers: one is written, and any is read",
    .version = WEFT_DSS_VERSION,
    .min_ops_size = SIZE_THROUGH(weft_dss_ops_t, get_group),
};

static weft_status_t check_ops(const weft_dss_ops_t *ops)
{
    if (!ops->put_item || !ops->put_view || !ops->put_group || !ops->get_head || !ops->get_values ||
        !ops->get_view || !ops->get_group)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "it lacks a put or get operation");
    if (ops->version < 1 || ops->version > MAX_FORMAT_VERSION)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "its format version, %u, is not from 1 to %d",
                         ops->version, MAX_FORMAT_VERSION);
    return WEFT_OK;
}

static bool never_put(weft_dss_writer_t *out, const weft_dss_shape_t *shape, const void *value)
{
    (void)out, (void)shape, (void)value;
    return false;
}

static bool never_get(weft_dss_reader_t *in, const weft_dss_shape_t *shape, void *value)
{
    (void)in, (void)shape, (void)value;
    return false;
}

/* Opens a component, and puts it first in dss->encodings. */
static weft_status_t open_encoding(weft_component_t *component, void *user)
{
    weft_dss_t *dss = user;
    struct encoding *encoding = calloc(1, sizeof *encoding);
    if (!encoding)
        return WEFT_FAIL_MEMORY("an encoding");
    weft_component_ops(component, &encoding->ops, sizeof encoding->ops);
    weft_status_t status = check_ops(&encoding->ops);
    if (status == WEFT_OK && encoding->ops.open)
        status = encoding->ops.open(component, &encoding->state);
    if (status != WEFT_OK) {
        free(encoding);
        return status;
    }
    if (!encoding->ops.put_one)
        encoding->ops.put_one = never_put;
    if (!encoding->ops.get_one)
        encoding->ops.get_one = never_get;
    for (int described = 0; described < 2; described++)
        stencils_cut(&encoding->stencils[described], &encoding->ops,
                     &(weft_dss_mode_t){encoding->state, encoding->ops.version, described});
    const char *name = weft_component_name(component);
    encoding->name_length = strnlen(name, sizeof encoding->name - 1);
    memcpy(encoding->name, name, encoding->name_length);
    encoding->next = dss->encodings;
    atomic_store_explicit(&dss->encodings, encoding, memory_order_release);
    return WEFT_OK;
}

static const struct encoding *find_loaded(weft_dss_t *dss, const char *name, size_t length)
{
    const struct encoding *each = atomic_load_explicit(&dss->encodings, memory_order_acquire);
    while (each && (each->name_length != length || memcmp(each->name, name, length) != 0))
        each = each->next;
    return each;
}

static weft_component_t *find_installed(weft_framework_t *framework, const char *name)
{
    weft_component_t *component;
    for (size_t i = 0; (component = weft_framework_component(framework, i)); i++)
        if (strcmp(weft_component_name(component), name) == 0)
            break;
    return component;
}

static bool is_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] <= ' ' || name[i] > '~')
            return false;
    return length > 0 && length < WEFT_COMPONENT_NAME_SIZE;
}

/* The caller holds `context_lock` for reading. */
static weft_status_t load_encoding(weft_dss_t *dss, const char *name)
{
    if (!dss->loop)
        return WEFT_FAIL(WEFT_ERR_STATE,
                         "the encoding '%s' cannot be loaded, as the buffer's context has ended",
                         name);
    LOOP_LOCKED(dss->loop);
    if (find_loaded(dss, name, strlen(name)))
        return WEFT_OK;
    weft_component_t *component = find_installed(dss->framework, name);
    if (!component)
        return WEFT_FAIL(WEFT_ERR_NOT_FOUND,
                         "the encoding '%s' is not installed: no weft_dss_%s.so was found", name,
                         name);
    /* The `dss` parameter picks what is written, so an excluded component is loaded too. */
    weft_status_t status = weft_component_open(component, open_encoding, dss);
    if (weft_component_outcome(component) == WEFT_OUTCOME_MISSING)
        return WEFT_FAIL(WEFT_ERR_NOT_FOUND, "the encoding '%s' is not installed: %s", name,
                         weft_component_reason(component));
    if (status != WEFT_OK)
        return WEFT_FAIL(status == WEFT_ERR_NO_MEMORY ? status : WEFT_ERR_COMPONENT,
                         "the encoding '%s' cannot be used: %s", name, weft_last_error());
    weft_component_record(component, WEFT_OUTCOME_UNNEEDED, "loaded for buffers that use it");
    return WEFT_OK;
}

weft_status_t dss_encoding(weft_dss_t *dss, const char *name, size_t length,
                           const struct encoding **encoding)
{
    const struct encoding *found = find_loaded(dss, name, length);
    if (!found) {
        if (!is_name(name, length))
            return WEFT_FAIL(WEFT_ERR_MALFORMED,
                             "an encoding's name has 1 to %d printable characters and no space",
                             WEFT_COMPONENT_NAME_SIZE - 1);
        char text[WEFT_COMPONENT_NAME_SIZE] = "";
        memcpy(text, name, length);
        pthread_rwlock_rdlock(&dss->context_lock);
        weft_status_t status = load_encoding(dss, text);
        pthread_rwlock_unlock(&dss->context_lock);
        TRY(status);
        found = find_loaded(dss, name, length);
    }
    *encoding = found;
    return WEFT_OK;
}

void dss_retain(weft_dss_t *dss)
{
    atomic_fetch_add_explicit(&dss->references, 1, memory_order_relaxed);
}

void dss_drop(weft_dss_t *dss)
{
    if (atomic_fetch_sub_explicit(&dss->references, 1, memory_order_acq_rel) != 1)
        return;
    for (struct encoding *each = dss->encodings, *next; each; each = next) {
        next = each->next;
        if (each->ops.close)
            each->ops.close(each->state);
        free(each);
    }
    registry_fini(dss);
    pthread_mutex_destroy(&dss->registry_mutex);
    pthread_rwlock_destroy(&dss->context_lock);
    free(dss);
}

weft_status_t dss_open(weft_dss_t **result, weft_mca_t *mca, weft_loop_t *loop)
{
    weft_dss_t *dss = malloc(sizeof *dss);
    if (!dss)
        return WEFT_FAIL_MEMORY("the dss framework");
    *dss = (weft_dss_t){
        .references = 1,
        .registry_mutex = PTHREAD_MUTEX_INITIALIZER,
        .context_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .framework = weft_mca_framework(mca, dss_framework.name),
        .loop = loop,
    };
    weft_status_t status = weft_framework_select(dss->framework, open_encoding, dss, NULL);
    if (status != WEFT_OK) {
        dss_drop(dss);
        return status;
    }
    dss->selected = dss->encodings;
    *result = dss;
    return WEFT_OK;
}

void dss_close(weft_dss_t *dss)
{
    if (!dss)
        return;
    pthread_rwlock_wrlock(&dss->context_lock);
    dss->framework = NULL;
    dss->loop = NULL;
    pthread_rwlock_unlock(&dss->context_lock);
    dss_drop(dss);
}
