/*
 * A PMIx client. PMIx counts its users, so this can share a process with MPI.
 *
 * A fence collects the values at each host's server, and a get asks that server first. Fetching on
 * demand would cost rank 0, which reads every rank, a round trip across the network for each.
 */
#include "daemon.h"
#include "openmpi.h"
#include "process.h"

#include <weft/component/boot.h>
#include <weft/component/descriptor.h>
#include <weft/component/job.h>

#include <errno.h>
#include <inttypes.h>
#include <pmix.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define ABORT_WAIT_MS 3000
#define CONTEXTS_KEY "weft.contexts"
#define TOPOLOGY_FILE_KEY "pmix.hwlocfile" /* its macro is deprecated, but PMIx still uses it */
#define SECOND_NS UINT64_C(1000000000)

struct config {
    uint64_t timeout_ns;
};

static const weft_param_t params[] = {
    {"timeout", WEFT_PARAM_DURATION, 3, offsetof(struct config, timeout_ns),
     .default_value = "300s",
     .help = "How long weft_init waits for the other ranks, as a launcher may not say that one "
             "has ended; 0 for no limit"},
    {0},
};

/*
 * One client serves the process, since PMIx has global state and its events carry no user pointer.
 */
static struct pmix {
    atomic_flag in_use;
    pid_t user; /* the process that last took `in_use` */
    const weft_component_t *component;
    pmix_status_t started; /* the result of PMIx_Init */
    pmix_proc_t me;
    int size;
    uint32_t context;      /* counts this rank's contexts, and is part of every key */
    int lifeline;          /* an unbound socket, shut down when the server is lost */
    pmix_status_t handler; /* the registration of on_lost, or negative */
    int claim;             /* from process_claim_rank */
    sem_t fence_over;
    pmix_status_t fence_result;
} client = {.in_use = ATOMIC_FLAG_INIT};

static weft_status_t fail(const char *call, pmix_status_t result)
{
    return WEFT_FAIL(WEFT_ERR_SYSTEM, "%s failed: %s", call, PMIx_Error_string(result));
}

static pmix_info_t directive(const char *name)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    snprintf(info.key, sizeof info.key, "%s", name);
    return info;
}

/* PMIx keeps values for as long as the job lasts, so each context has keys of its own. */
static void name_key(const struct pmix *pmix, pmix_key_t name, const char *key)
{
    snprintf(name, sizeof(pmix_key_t), "weft.%u.%s", pmix->context, key);
}

static weft_status_t put_value(void *self, const char *key, const void *value, size_t size)
{
    /* The value gets one byte more, as PMIx loses an empty object. */
    char *bytes = calloc(1, size + 1);
    if (!bytes)
        return WEFT_FAIL_MEMORY("a start-up value");
    pmix_value_t object = {.type = PMIX_BYTE_OBJECT,
                           .data.bo = {.bytes = memcpy(bytes, value, size), .size = size + 1}};
    pmix_key_t name;
    name_key(self, name, key);
    pmix_status_t result = PMIx_Put(PMIX_GLOBAL, name, &object);
    free(bytes);
    return result == PMIX_SUCCESS ? WEFT_OK : fail("PMIx_Put", result);
}

/* Runs on PMIx's thread. */
static void on_fence_over(pmix_status_t result, void *user)
{
    struct pmix *pmix = user;
    daemon_guard_thread();
    pmix->fence_result = result;
    sem_post(&pmix->fence_over);
}

/*
 * Not every server obeys PMIX_TIMEOUT. Time is counted a second at a time, so that the time for
 * which a job is suspended does not count.
 */
static bool await_fence(struct pmix *pmix, uint64_t timeout_ns)
{
    for (uint64_t waited_ns = 0; !timeout_ns || waited_ns < timeout_ns; waited_ns += SECOND_NS) {
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        if (TEMP_FAILURE_RETRY(sem_clockwait(&pmix->fence_over, CLOCK_MONOTONIC, &deadline)) == 0)
            return true;
    }
    return false;
}

static weft_status_t fence(void *self)
{
    struct pmix *pmix = self;
    const struct config *config = weft_component_config(pmix->component);
    pmix_status_t result = PMIx_Commit();
    if (result != PMIX_SUCCESS)
        return fail("PMIx_Commit", result);
    pmix_info_t collect = directive(PMIX_COLLECT_DATA);
    result = PMIx_Fence_nb(NULL, 0, &collect, 1, on_fence_over, pmix);
    if (result == PMIX_SUCCESS) {
        if (!await_fence(pmix, config->timeout_ns))
            return WEFT_FAIL(WEFT_ERR_PEER_LOST,
                             "some rank has ended, or has not called weft_init, after "
                             "%" PRIu64 " s (boot_pmix_timeout)",
                             (config->timeout_ns - 1) / SECOND_NS + 1);
        result = pmix->fence_result;
    }
    if (result != PMIX_SUCCESS && result != PMIX_OPERATION_SUCCEEDED)
        return WEFT_FAIL(WEFT_ERR_PEER_LOST, "the job cannot start: PMIx_Fence failed: %s",
                         PMIx_Error_string(result));
    process_enter_context(pmix->claim);
    return WEFT_OK;
}

/* `how` is a directive that keeps PMIx from waiting for a key that is missing. */
static pmix_status_t fetch(const struct pmix *pmix, pmix_rank_t rank, const char *name,
                           const char *how, pmix_value_t **value)
{
    pmix_proc_t owner = pmix->me;
    owner.rank = rank;
    pmix_info_t info = directive(how);
    return PMIx_Get(&owner, name, &info, 1, value);
}

static void release(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

static weft_status_t get_value(void *self, int rank, const char *key, void **value, size_t *size)
{
    pmix_key_t name;
    name_key(self, name, key);
    pmix_value_t *object;
    pmix_status_t result = fetch(self, (pmix_rank_t)rank, name, PMIX_IMMEDIATE, &object);
    /* Open MPI 5's server does not find other hosts' values among those that a fence collected. */
    if (result == PMIX_ERR_NOT_FOUND)
        result = fetch(self, (pmix_rank_t)rank, name, PMIX_GET_REFRESH_CACHE, &object);
    if (result == PMIX_ERR_NOT_FOUND)
        return WEFT_FAIL(WEFT_ERR_NOT_FOUND, "rank %d published no %s", rank, key);
    if (result != PMIX_SUCCESS)
        return fail("PMIx_Get", result);
    weft_status_t status = WEFT_OK;
    void *copy;
    if (object->type != PMIX_BYTE_OBJECT || object->data.bo.size == 0) {
        status = WEFT_FAIL(WEFT_ERR_MALFORMED, "the launcher damaged rank %d's %s", rank, key);
    } else if ((copy = malloc(object->data.bo.size))) {
        *value = memcpy(copy, object->data.bo.bytes, object->data.bo.size);
        *size = object->data.bo.size - 1;
    } else {
        status = WEFT_FAIL_MEMORY("a start-up value");
    }
    release(object);
    return status;
}

/* Open MPI 5's mpirun can hang if the rank that aborts has exited before mpirun signals it. */
static void request_abort(int code, const char *message)
{
    if (PMIx_Abort(code, message, NULL, 0) == PMIX_SUCCESS)
        poll(NULL, 0, ABORT_WAIT_MS);
}

static void abort_job(void *self, int code)
{
    (void)self;
    /* srun takes 0 for no code at all, and would report its own SIGKILL. 256 exits as 0 too. */
    request_abort(code ? code : 256, "weft_abort was called");
}

static int lifeline(void *self)
{
    return ((const struct pmix *)self)->lifeline;
}

/* Runs on PMIx's thread. */
static void on_lost(size_t registration, pmix_status_t code, const pmix_proc_t *source,
                    pmix_info_t info[], size_t info_count, pmix_info_t results[],
                    size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *user)
{
    (void)registration, (void)code, (void)source, (void)info, (void)info_count, (void)results,
        (void)result_count;
    shutdown(client.lifeline, SHUT_RDWR);
    if (done)
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, user);
}

static void leave(void *self, bool clean)
{
    struct pmix *pmix = self;
    /* PMIx cannot make a fence fail, so the others would wait for ever. */
    if (!clean && pmix->size > 1) {
        weft_log(pmix->component, 0, "rank %u cannot start, and ends the job: %s", pmix->me.rank,
                 weft_last_error());
        request_abort(EXIT_FAILURE, "a rank gave up during start-up");
    }
    if (pmix->handler >= 0)
        PMIx_Deregister_event_handler((size_t)pmix->handler, NULL, NULL);
    if (pmix->started == PMIX_SUCCESS)
        PMIx_Finalize(NULL, 0);
    openmpi_release();
    /* The program's MPI will never finalize, and mpirun takes a client that remains for a crash. */
    while (weft_exiting() && PMIx_Initialized() && PMIx_Finalize(NULL, 0) == PMIX_SUCCESS)
        continue;
    daemon_guard_end();
    if (pmix->lifeline >= 0)
        close(pmix->lifeline);
    process_release_claim(pmix->claim);
    atomic_flag_clear(&pmix->in_use);
}

/*
 * Calls PMIx_Init. A failure leaves PMIx half started: PMIx_Finalize crashes (in 4.2), and a second
 * try may succeed as a job of one. So the first failure is kept, and returned to every later call.
 */
static weft_status_t start(struct pmix *pmix)
{
    if (pmix->started == PMIX_SUCCESS) {
        /* PMIx starts a thread, which must not receive the program's signals. */
        sigset_t all;
        sigset_t mask;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &mask);
        pmix->started = PMIx_Init(&pmix->me, NULL, 0);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    }
    if (pmix->started != PMIX_SUCCESS)
        return fail("PMIX_NAMESPACE is set, but PMIx_Init", pmix->started);
    return WEFT_OK;
}

static weft_status_t watch_server(struct pmix *pmix)
{
    pmix->lifeline = WEFT_NEW_FD(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (pmix->lifeline < 0)
        return WEFT_FAIL_SYSTEM("cannot make a socket");
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    pmix->handler = PMIx_Register_event_handler(&lost, 1, NULL, 0, on_lost, NULL, NULL);
    return pmix->handler < 0 ? fail("PMIx_Register_event_handler", pmix->handler) : WEFT_OK;
}

static weft_status_t read_size(struct pmix *pmix)
{
    pmix_value_t *size;
    pmix_status_t result = fetch(pmix, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_IMMEDIATE, &size);
    if (result != PMIX_SUCCESS)
        return fail("PMIx_Get of the job's size", result);
    pmix->size = (int)size->data.uint32;
    release(size);
    return WEFT_OK;
}

/*
 * An earlier program on this rank may have made contexts too, so the launcher keeps the count. With
 * PMIx 4 a rank's second program may get an empty store, and then the count begins again.
 */
static weft_status_t count_context(struct pmix *pmix)
{
    pmix_value_t *count;
    if (fetch(pmix, pmix->me.rank, CONTEXTS_KEY, PMIX_IMMEDIATE, &count) == PMIX_SUCCESS) {
        if (count->data.uint32 > pmix->context)
            pmix->context = count->data.uint32;
        release(count);
    }
    pmix_value_t next = {.type = PMIX_UINT32, .data.uint32 = ++pmix->context};
    const pmix_key_t name = CONTEXTS_KEY;
    pmix_status_t result = PMIx_Put(PMIX_GLOBAL, name, &next);
    return result == PMIX_SUCCESS ? WEFT_OK : fail("PMIx_Put", result);
}

/* Returns a copy of one of PMIx's string attributes, from malloc, or NULL. */
static char *fetch_text(const struct pmix *pmix, pmix_rank_t rank, const char *name)
{
    pmix_value_t *value;
    if (fetch(pmix, rank, name, PMIX_OPTIONAL, &value) != PMIX_SUCCESS)
        return NULL;
    char *text =
        value->type == PMIX_STRING && value->data.string ? strdup(value->data.string) : NULL;
    release(value);
    return text;
}

static void protect_descriptors(const struct pmix *pmix)
{
    char *uri = fetch_text(pmix, pmix->me.rank, PMIX_SERVER_URI);
    char *topology = fetch_text(pmix, PMIX_RANK_WILDCARD, TOPOLOGY_FILE_KEY);
    process_close_on_exec(uri, topology);
    free(uri);
    free(topology);
}

static weft_status_t join(weft_component_t *component, const weft_options_t *options, int *rank,
                          int *size, void **self)
{
    if (options->allgather)
        return WEFT_FAIL(WEFT_ERR_DECLINED, "the program brings its own allgather");
    if (!getenv("PMIX_NAMESPACE"))
        return WEFT_FAIL(WEFT_ERR_DECLINED, "PMIX_NAMESPACE is not set");
    struct pmix *pmix = &client;
    if (atomic_flag_test_and_set(&pmix->in_use))
        return WEFT_FAIL(WEFT_ERR_STATE, "%s",
                         pmix->user == getpid()
                             ? "this process has a context from the launcher already"
                             : "this is the child of a rank (boot=solo runs it alone)");
    pmix->user = getpid();
    weft_status_t status = process_claim_rank(&pmix->claim);
    if (status != WEFT_OK) {
        atomic_flag_clear(&pmix->in_use);
        return status;
    }
    pmix->component = component;
    pmix->size = 0;
    pmix->lifeline = -1;
    pmix->handler = -1;
    sem_init(&pmix->fence_over, 0, 0);
    daemon_guard_begin();
    status = start(pmix);
    if (status == WEFT_OK) {
        openmpi_prepare();
        protect_descriptors(pmix);
        status = read_size(pmix);
    }
    if (status == WEFT_OK)
        status = count_context(pmix);
    if (status == WEFT_OK)
        status = watch_server(pmix);
    if (status != WEFT_OK) {
        leave(pmix, false);
        return status;
    }
    process_await_neighbours(pmix->claim);
    *rank = (int)pmix->me.rank;
    *size = pmix->size;
    *self = pmix;
    return WEFT_OK;
}

static const weft_boot_ops_t ops = {
    .struct_size = sizeof ops,
    .open = join,
    .close = leave,
    .put = put_value,
    .fence = fence,
    .get = get_value,
    .abort = abort_job,
    .lifeline = lifeline,
};

WEFT_COMPONENT_IF("PMIX_NAMESPACE", boot, pmix, WEFT_BOOT_VERSION, 60, 0,
                  .summary = "PMIx: Open MPI's mpirun, prterun, srun --mpi=pmix", .ops = &ops,
                  .params = params, .config_size = sizeof(struct config));
