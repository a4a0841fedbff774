/*
 * Tells the library's threads from the program's, and ends the process when only the former remain.
 *
 * After a pthread_exit from main, the C library calls exit(0) when the last thread ends. The
 * library's threads would never end, as it is that exit which finalizes. So a watcher takes main's
 * place, and calls exit(0) once the program has no thread left.
 *
 * Some of the library's threads are started by PMIx or UCX, so they are known only by appearing
 * during a call. Another thread of the program may start one meanwhile. If the process had such a
 * thread, a newcomer is the library's only while it blocks every signal.
 */
#include "contrib/shmem/layer.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WATCH_PERIOD_US 20000
#define MAX_OWN 256

/* As /proc shows them: the standard signals, less the two that no thread can block. */
#define EVERY_SIGNAL (0x7FFFFFFFULL & ~(1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1)))

struct own_thread {
    char status_file[sizeof "/proc/self/task/4194304/status"];
    bool doubtful;
};

static struct {
    pthread_mutex_t mutex;
    struct own_thread list[MAX_OWN];
    size_t count;
} own = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* A main thread that has ended still counts. Returns SIZE_MAX if /proc does not tell. */
static size_t count_all(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : SIZE_MAX;
}

bool process_has_threads(void)
{
    return count_all() != 1;
}

void threads_list(glob_t *status_files)
{
    *status_files = (glob_t){0};
    glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, status_files);
}

static bool is_listed(const glob_t *status_files, const char *file)
{
    for (size_t i = 0; i < status_files->gl_pathc; i++)
        if (strcmp(status_files->gl_pathv[i], file) == 0)
            return true;
    return false;
}

void threads_claim_since(glob_t *before)
{
    glob_t now;
    threads_list(&now);
    pthread_mutex_lock(&own.mutex);
    for (size_t i = own.count; i-- > 0;)
        if (!is_listed(&now, own.list[i].status_file) ||
            !is_listed(before, own.list[i].status_file))
            own.list[i] = own.list[--own.count];
    for (size_t i = 0; i < now.gl_pathc && own.count < MAX_OWN; i++) {
        if (is_listed(before, now.gl_pathv[i]))
            continue;
        struct own_thread *thread = &own.list[own.count++];
        snprintf(thread->status_file, sizeof thread->status_file, "%s", now.gl_pathv[i]);
        thread->doubtful = before->gl_pathc != 1;
    }
    pthread_mutex_unlock(&own.mutex);
    globfree(&now);
    globfree(before);
}

struct status {
    char state; /* 0 if the thread is gone */
    unsigned long long blocked;
};

static struct status read_status(const char *path)
{
    struct status status = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return status;
    for (char line[256]; fgets(line, sizeof line, file);) {
        sscanf(line, "State: %c", &status.state);
        if (strncmp(line, "SigBlk:", strlen("SigBlk:")) == 0)
            status.blocked = strtoull(line + strlen("SigBlk:"), NULL, 16);
    }
    fclose(file);
    return status;
}

/* The library's threads are counted after all, so that one which ends between can only delay. */
static bool program_has_ended(void)
{
    if (read_status("/proc/self/status").state != 'Z')
        return false;
    pthread_mutex_lock(&own.mutex);
    size_t others = count_all() - 2; /* besides main and the watcher */
    for (size_t i = 0; i < own.count; i++) {
        struct status status = read_status(own.list[i].status_file);
        if (status.state && (!own.list[i].doubtful || !(EVERY_SIGNAL & ~status.blocked)))
            others--;
    }
    pthread_mutex_unlock(&own.mutex);
    return others == 0;
}

/* Without /proc the watcher just ends, so that it does not itself keep the process alive. */
static void *watch(void *unused)
{
    while (count_all() != SIZE_MAX) {
        if (program_has_ended())
            exit(EXIT_SUCCESS);
        usleep(WATCH_PERIOD_US);
    }
    return unused;
}

/* Main cannot wait here itself, as another thread may be joining it. */
static void start_watcher(void *unused)
{
    pthread_t watcher;
    int code = pthread_create(&watcher, NULL, watch, unused);
    if (code)
        fail("pthread_exit", "cannot start a thread: %s", strerror(code));
    pthread_detach(watcher);
}

/* A key's destructor runs when a thread ends, but not when the process exits. */
__attribute__((constructor)) static void hook_end_of_main(void)
{
    pthread_key_t key;
    if (pthread_key_create(&key, start_watcher) == 0)
        pthread_setspecific(key, &own);
}
