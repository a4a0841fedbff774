#include "daemon.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A daemon that forwards a flood of output may never sleep. */
#define DAEMON_WAIT_MS 2000
#define JOB_VARIABLE "PMIX_NAMESPACE"

static pthread_key_t key;
static atomic_bool guarding;

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

struct process {
    char state; /* of its main thread */
    pid_t parent;
};

/* The result is zero if the process cannot be seen. */
static struct process look_at(pid_t pid)
{
    char line[128] = "";
    FILE *file = open_proc(pid, "stat");
    if (file) {
        line[fread(line, 1, sizeof line - 1, file)] = '\0';
        fclose(file);
    }
    const char *name_end = strrchr(line, ')');
    if (!name_end || strlen(name_end) < sizeof ") S 1")
        return (struct process){0};
    return (struct process){name_end[2], (pid_t)strtol(name_end + 3, NULL, 10)};
}

static bool was_started_in(pid_t pid, const char *job)
{
    FILE *file = open_proc(pid, "environ");
    if (!file)
        return false;
    char *entry = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getdelim(&entry, &size, '\0', file) > 0)
        found = strncmp(entry, JOB_VARIABLE "=", sizeof JOB_VARIABLE) == 0 &&
                strcmp(entry + sizeof JOB_VARIABLE, job) == 0;
    free(entry);
    fclose(file);
    return found;
}

/* The daemon is the nearest ancestor that is no part of the job. */
static pid_t find_daemon(void)
{
    const char *job = getenv(JOB_VARIABLE);
    pid_t pid = getppid();
    while (job && was_started_in(pid, job))
        pid = look_at(pid).parent;
    return pid;
}

static bool is_awake(pid_t pid)
{
    char state = look_at(pid).state;
    return state == 'R' || state == 'D';
}

static void await_daemon(void *unused)
{
    (void)unused;
    pid_t pid = find_daemon();
    for (int ms = 0; ms < DAEMON_WAIT_MS && is_awake(pid); ms++)
        poll(NULL, 0, 1);
}

void daemon_guard_begin(void)
{
    guarding = pthread_key_create(&key, await_daemon) == 0;
}

void daemon_guard_thread(void)
{
    if (guarding)
        pthread_setspecific(key, &key);
}

void daemon_guard_end(void)
{
    if (atomic_exchange(&guarding, false))
        pthread_key_delete(key);
}
