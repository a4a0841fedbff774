/*
 * Lets a PE that computes hear that the job is ending, where it has no progress thread.
 *
 * A signal handler could not flush the program's streams, as it may have interrupted a write to
 * one. So each PE has a thread, the sentry, that sleeps on a semaphore in PE 0's segment. The PE
 * that ends the job posts them all. Only then does a sentry enter Weft, which ends the process.
 */
#include "contrib/shmem/layer.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

static struct {
    sem_t *_Atomic bells; /* one for each PE; NULL if there are no sentries */
    pthread_t thread;
    atomic_bool dismissed;
} sentry;

static void *keep_watch(void *bell)
{
    while (sem_wait(bell) != 0)
        continue;
    while (!sentry.dismissed)
        weft_wait(job.w, WEFT_FOREVER);
    return NULL;
}

/* Returns NULL on all PEs if any cannot map them. */
static sem_t *share_bells(const char *call)
{
    void *own;
    void *mapped = NULL;
    size_t size = job.me == 0 ? (size_t)job.size * sizeof(sem_t) : 0;
    if (weft_segment_alloc(job.memory, size, &own) == WEFT_OK)
        must(call, weft_segment_map(job.memory, 0, 0, &mapped, NULL));
    sem_t *bells = mapped;
    uint64_t failed = !bells || sem_init(&bells[job.me], true, 0) != 0;
    agree_on_max(call, job.world.ep, &failed, 1);
    return failed ? NULL : bells;
}

void sentry_open(const char *call)
{
    if (!job.direct || job.size == 1)
        return;
    sem_t *bells = share_bells(call);
    if (!bells) {
        start_serving(call);
        return;
    }
    /* The thread inherits this mask, and must take no signal of the program's. */
    sigset_t every;
    sigset_t before;
    sigfillset(&every);
    sentry.dismissed = false;
    sentry.bells = bells;
    glob_t threads;
    threads_list(&threads);
    pthread_sigmask(SIG_SETMASK, &every, &before);
    int code = pthread_create(&sentry.thread, NULL, keep_watch, &bells[job.me]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    threads_claim_since(&threads);
    if (code)
        fail(call, "cannot start a thread: %s", strerror(code));
}

void sentry_alert_others(void)
{
    sem_t *bells = sentry.bells;
    for (int pe = 0; bells && pe < job.size; pe++)
        if (pe != job.me)
            sem_post(&bells[pe]);
}

void sentry_close(void)
{
    sem_t *bells = atomic_exchange(&sentry.bells, NULL);
    if (!bells)
        return;
    sentry.dismissed = true;
    sem_post(&bells[job.me]);
    pthread_join(sentry.thread, NULL);
}
