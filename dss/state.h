/*
 * What a context's buffers share: encodings and registered types.
 *
 * Both only grow. A writer holds a lock, and publishes a finished entry with a release store;
 * readers use acquire loads and no lock. Nothing is freed before the last reference goes.
 */
#ifndef DSS_STATE_H
#define DSS_STATE_H

#include "dss/dss.h"
#include "dss/stencil.h"

#include <weft/component/dss.h>

#include <pthread.h>
#include <stdatomic.h>

#define TYPE_PAGE_SIZE 256

struct encoding {
    weft_dss_ops_t ops;
    void *state;
    struct encoding *next;
    size_t name_length;
    char name[WEFT_COMPONENT_NAME_SIZE];
    struct stencils stencils[2]; /* by whether items are described */
};

struct type_page {
    struct type *_Atomic types[TYPE_PAGE_SIZE];
};

struct weft_dss {
    atomic_size_t references; /* the context's, and one for each buffer */
    const struct encoding *selected;
    struct encoding *_Atomic encodings;
    struct type_page *_Atomic pages[WEFT_TYPE_MAX / TYPE_PAGE_SIZE + 1];

    /* Types may be registered after the context has ended, so its lock cannot guard them. */
    pthread_mutex_t registry_mutex;
    void *names; /* a tsearch tree of the registered types */

    /*
     * Guards the two pointers into the context. A thread that loads an encoding takes it to read,
     * and then takes the loop's lock. dss_close takes it to write, and sets the pointers to NULL.
     */
    pthread_rwlock_t context_lock;
    weft_framework_t *framework;
    weft_loop_t *loop;
};

void dss_retain(weft_dss_t *dss);
void dss_drop(weft_dss_t *dss);

/* Finds an encoding, and loads it on first use. `name` need not end in a NUL. */
weft_status_t dss_encoding(weft_dss_t *dss, const char *name, size_t length,
                           const struct encoding **encoding);

/* Leaves the function with the status of a call that fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        weft_status_t tried = (call);                                                              \
        if (!LIKELY(tried == WEFT_OK))                                                             \
            return tried;                                                                          \
    } while (0)

#define FAIL_NULL(what) WEFT_FAIL(WEFT_ERR_ARGUMENT, "%s needs %s, not NULL", __func__, what)

#endif
