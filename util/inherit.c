/* Finds, through /proc, the descriptors that another library opens without close-on-exec. */
#include <weft/component/descriptor.h>

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FOLDER "/proc/thread-self/fd"

struct descriptors {
    struct dirent **entries;
    int count; /* negative if they could not be listed */
};

static int fd_of(const struct dirent *entry)
{
    return (int)strtol(entry->d_name, NULL, 10);
}

/*
 * Whether a descriptor is inheritable and could be the library's. Files and blocking pipes are not,
 * and another thread may have just made one for a child. A library's pipes, which only wake its
 * threads, do not block.
 */
static int is_inheritable(const struct dirent *entry)
{
    struct stat file;
    int fd = fd_of(entry);
    if (entry->d_name[0] == '.' || fcntl(fd, F_GETFD) != 0 || fstat(fd, &file) != 0)
        return false;
    return S_ISFIFO(file.st_mode) ? fcntl(fd, F_GETFL) & O_NONBLOCK : !S_ISREG(file.st_mode);
}

static struct descriptors list_inheritable(void)
{
    struct descriptors list = {0};
    list.count = scandir(FOLDER, &list.entries, is_inheritable, NULL);
    return list;
}

static void list_free(struct descriptors *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
}

static bool list_has(const struct descriptors *list, int fd)
{
    for (int i = 0; i < list->count; i++)
        if (fd_of(list->entries[i]) == fd)
            return true;
    return false;
}

weft_status_t weft_fd_close_on_exec(weft_status_t (*step)(void *user), void *user)
{
    struct descriptors before = list_inheritable();
    weft_status_t status = step(user);
    struct descriptors after = list_inheritable();
    for (int i = 0; before.count >= 0 && i < after.count; i++)
        if (!list_has(&before, fd_of(after.entries[i])))
            fcntl(fd_of(after.entries[i]), F_SETFD, FD_CLOEXEC);
    list_free(&before);
    list_free(&after);
    return status;
}
