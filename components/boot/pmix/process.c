#include "process.h"

#include <weft/component/descriptor.h>

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that has died may have left its lock to a child, so a wait for one has a limit. */
#define NEIGHBOUR_WAIT_MS 10000

/* The index of the lock that the ranks in a context share. */
#define IN_CONTEXT (-1)

/*
 * A lock on one byte, counted from FNV-1a of the job's name, as one server may have several jobs.
 * A rank's own lock has the rank as its index.
 */
static struct flock lock_at(int64_t index, short type)
{
    const char *job = getenv("PMIX_NAMESPACE");
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; job && *job; job++)
        hash = (hash ^ (uint8_t)*job) * UINT64_C(0x100000001B3);
    off_t start = (off_t)((hash + (uint64_t)index) & (UINT64_MAX >> (66 - 8 * sizeof(off_t))));
    return (struct flock){.l_type = type, .l_start = start, .l_len = 1};
}

static bool take(int fd, int64_t index)
{
    const struct flock lock = lock_at(index, F_RDLCK);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

static bool is_held_by_another(int fd, int64_t index)
{
    struct flock lock = lock_at(index, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/*
 * The claim is a lock on one byte of the server's private folder. It needs no file, other users
 * cannot take it, and it ends with the process. A folder can only be locked for reading, so the
 * test is whether a lock for writing would be granted.
 */
weft_status_t process_claim_rank(int *claim)
{
    const char *folder = getenv("PMIX_SERVER_TMPDIR");
    int fd = folder ? WEFT_NEW_FD(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) : -1;
    const char *rank = getenv("PMIX_RANK");
    const int64_t index = rank ? strtol(rank, NULL, 10) : 0;
    if (fd >= 0 && take(fd, index) && is_held_by_another(fd, index)) {
        close(fd);
        return WEFT_FAIL(WEFT_ERR_STATE, "another process has joined as this rank, so this may be "
                                         "the child of a rank (boot=solo runs it alone)");
    }
    *claim = fd;
    return WEFT_OK;
}

/*
 * When a client disconnects, even after PMIx_Finalize, its server ends any fence that is under way
 * without it. The ranks' fences would then be out of step for good.
 */
void process_await_neighbours(int claim)
{
    for (int ms = 0; claim >= 0 && ms < NEIGHBOUR_WAIT_MS && is_held_by_another(claim, IN_CONTEXT);
         ms++)
        poll(NULL, 0, 1);
}

/* No rank can mistake this context for an earlier one, as each has waited before that fence. */
void process_enter_context(int claim)
{
    if (claim >= 0)
        take(claim, IN_CONTEXT);
}

void process_release_claim(int claim)
{
    if (claim < 0)
        return;
    /* Closing alone would leave the locks to a forked child. */
    fcntl(claim, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(claim);
}

static bool is_connected_to(int fd, unsigned long port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {0};
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return false;
    return (peer.any.sa_family == AF_INET && ntohs(peer.v4.sin_port) == port) ||
           (peer.any.sa_family == AF_INET6 && ntohs(peer.v6.sin6_port) == port);
}

static bool is_file(int fd, const char *path)
{
    struct stat open_file;
    struct stat named_file;
    return fstat(fd, &open_file) == 0 && stat(path, &named_file) == 0 &&
           open_file.st_dev == named_file.st_dev && open_file.st_ino == named_file.st_ino;
}

void process_close_on_exec(const char *uri, const char *topology)
{
    DIR *descriptors = opendir("/proc/thread-self/fd");
    if (!descriptors)
        return;
    const char *colon = uri ? strrchr(uri, ':') : NULL;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if ((colon && is_connected_to(fd, strtoul(colon + 1, NULL, 10))) ||
            (topology && is_file(fd, topology)))
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    closedir(descriptors);
}
