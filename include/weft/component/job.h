/* What a component may know of the context that opened it. */
#ifndef WEFT_COMPONENT_JOB_H
#define WEFT_COMPONENT_JOB_H

#include <weft/component/stream.h>
#include <weft/context.h>
#include <weft/mca.h>

#include <sys/types.h>

WEFT_BEGIN_DECLS

#define WEFT_HOST_ID_SIZE 16

/* Constant from the end of boot until the context is freed. */
typedef struct weft_job {
    size_t struct_size;
    weft_loop_t *loop;
    int rank;
    int size;
    uint32_t id;                /* random, the same on every rank */
    bool one_host;              /* every rank has this host_id, so loopback reaches them all */
    uint8_t key[WEFT_KEY_SIZE]; /* the secret that ranks prove to each other */
    uint8_t host_id[WEFT_HOST_ID_SIZE]; /* equal for one kernel and network namespace */
    const char *host_name;
} weft_job_t;

WEFT_API const weft_job_t *weft_job(const weft_t *w);

/*
 * Turns a setting that names a file into its path. A leading "~" or "~user" is a home folder. %j is
 * the job's id, %r the rank and %h the host, unless a letter follows; %%j is "%j" itself. Any other
 * "%" stays. WEFT_ERR_SETTING if there is no home, or the path does not fit in `size` bytes.
 */
WEFT_API weft_status_t weft_job_path(const weft_job_t *job, const char *pattern, char *path,
                                     size_t size);

/* The context's base, for reading settings and outcomes. */
WEFT_API weft_mca_t *weft_mca(const weft_t *w);

/*
 * For a component's close: whether the process is about to end without running exit handlers, as
 * in weft_exit and weft_finalize_for_exit. Work that the component leaves to such a handler must
 * then be done at once.
 */
WEFT_API bool weft_exiting(void);

/*
 * The process id of the PMIx or PMI-1 launcher that started this rank, or of its daemon on this
 * host. A script or debugger between the two is passed over. 0 if there is no such launcher, or it
 * cannot be seen. Any thread may call it, with or without a context. Each call reads /proc.
 */
WEFT_API pid_t weft_launcher_pid(void);

/* Weft's frameworks, ended by NULL: for tools that make a base without joining a job. */
WEFT_API const weft_framework_desc_t *const *weft_frameworks(void);

WEFT_END_DECLS

#endif
