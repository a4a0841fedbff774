#include "framework/conduit/transport/local.h"

#include <weft/component/descriptor.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#define FDS_PER_PEER 2 /* one for the conduit, and one for control messages */
#define SPARE_FDS 16

/*
 * Tells a peer where to find a segment. The peer checks the inode, since across containers the pid
 * may name another process.
 */
struct key {
    uint64_t device;
    uint64_t inode;
    int32_t pid;
    int32_t fd;
};

/*
 * Whether descriptors are running out. WEFT_NEW_FD leaves one near the top of the low numbers only
 * if the hard limit is close. The last ones are kept for connections: a segment can do without a
 * descriptor, but a connection cannot.
 */
static bool descriptors_are_scarce(const struct transport *transport, int fd)
{
    struct rlimit limit = {.rlim_cur = FD_SETSIZE};
    getrlimit(RLIMIT_NOFILE, &limit);
    int64_t top = (int64_t)MIN(limit.rlim_cur, FD_SETSIZE);
    int64_t kept = MIN(FDS_PER_PEER * (int64_t)transport->conduit.job->size + SPARE_FDS, top / 2);
    return fd < top && fd >= top - kept;
}

static weft_status_t expose(void *self, void *base, size_t size, int fd, void *key, void **region)
{
    (void)size;
    if (descriptors_are_scarce(self, fd)) {
        weft_error_system_text("its descriptor cannot be kept", EMFILE);
        return WEFT_ERR_LIMIT;
    }
    struct stat file;
    if (fstat(fd, &file))
        return WEFT_FAIL_SYSTEM("cannot identify the segment");
    memcpy(key, &(struct key){file.st_dev, file.st_ino, getpid(), fd}, sizeof(struct key));
    *region = base;
    return WEFT_OK;
}

/* The segment is opened through /proc, so that its owner need not be inside Weft. */
static weft_status_t map(void *link, const void *key_bytes, size_t size, void **base)
{
    (void)link;
    struct key key;
    memcpy(&key, key_bytes, sizeof key);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", key.pid, key.fd);
    struct stat file;
    if (stat(path, &file))
        return WEFT_FAIL_SYSTEM("cannot see %s", path);
    if (file.st_dev != key.device || file.st_ino != key.inode)
        return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "%s is another process's file", path);
    int fd = WEFT_NEW_FD(open(path, O_RDWR | O_CLOEXEC));
    if (fd < 0)
        return WEFT_FAIL_SYSTEM("cannot open %s", path);
    weft_status_t status = weft_shared_memory_map(fd, size, base);
    close(fd);
    return status;
}

static void unmap(void *self, void *base, size_t size)
{
    (void)self;
    munmap(base, size);
}

void local_take_over(struct transport *transport)
{
    weft_conduit_ops_t *ops = &transport->ops;
    ops->expose = expose;
    ops->map = map;
    ops->unmap = unmap;
    ops->expose_private = NULL;
    ops->conceal = NULL;
    ops->put = NULL;
    ops->get = NULL;
    ops->forget = NULL;
    transport->exposer = transport;
    transport->address.key_size = sizeof(struct key);
}
