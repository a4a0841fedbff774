/*
 * Keeps the sockets of libfabric's connections from the programs that a rank executes. libfabric
 * opens them without close-on-exec and does not expose them, so they are found through /proc.
 */
#include "rdma.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static bool has_end(int fd, __typeof__(getsockname) *get_end, const void *name, size_t size)
{
    struct sockaddr_storage end;
    socklen_t end_size = sizeof end;
    return get_end(fd, (struct sockaddr *)&end, &end_size) == 0 && end_size == size &&
           memcmp(&end, name, size) == 0;
}

/* Whichever rank connected, one end of the socket has this endpoint's address or the peer's. */
void cloexec_connection(const struct peer *peer)
{
    const struct rdma *rdma = peer->rdma;
    if (!(rdma->traits & TRAIT_SOCKETS))
        return;
    size_t size = rdma->address_size - offsetof(struct address, name);
    struct sockaddr_storage theirs = {0};
    if (peer->address != FI_ADDR_NOTAVAIL)
        fi_av_lookup(rdma->av, peer->address, &theirs, &(size_t){sizeof theirs});

    DIR *folder = opendir("/proc/thread-self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && (has_end(fd, getsockname, rdma->address.name, size) ||
                                        has_end(fd, getpeername, &theirs, size)))
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    closedir(folder);
}
