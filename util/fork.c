#include "util/fork.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list entries = {&entries, &entries};

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void in_child(void)
{
    for (struct list *node; (node = list_pop(&entries));) {
        int fd = CONTAINER_OF(node, struct fork_entry, node)->fd;
        if (fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
    }
    unlock();
}

static void install(void)
{
    pthread_atfork(lock, unlock, in_child);
}

void fork_add(struct fork_entry *entry, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    entry->fd = fd;
    lock();
    list_append(&entries, &entry->node);
    unlock();
}

void fork_remove(struct fork_entry *entry)
{
    lock();
    list_remove(&entry->node);
    unlock();
}
