#include "daemon.h"

#include <weft/component/job.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* A daemon that forwards a flood of output may never sleep. */
#define DAEMON_WAIT_MS 2000

static pthread_key_t key;
static atomic_bool guarding;

/* The state in /proc is that of the process's main thread. */
static bool is_awake(pid_t pid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')');
    return name_end && (strncmp(name_end, ") R", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

static void await_daemon(void *unused)
{
    (void)unused;
    pid_t pid = weft_launcher_pid();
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
