#include "util/stream/ports.h"

#include "util/stream/wire.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Two processes that try one port at the same moment may both fail, so each is tried twice. */
#define PASSES 2

#define LEAST_BACKLOG 8
#define TWIN_MARGIN 4 /* the kernel deals callers out by a hash, so not evenly */

/* Without this, the last job's closed connections would hold its ports for a minute. */
static bool reuse_address(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0;
}

/* Returns a listening socket, or -1 with errno set. With port 0, the kernel chooses. */
static int try_port(struct address *address, uint16_t port)
{
    if (address->any.sa_family == AF_INET)
        address->v4.sin_port = htons(port);
    else if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
    int fd = wire_socket(address->any.sa_family);
    if (fd < 0)
        return -1;
    if ((!port || reuse_address(fd)) && bind(fd, &address->any, address->size) == 0 &&
        listen(fd, INT32_MAX) == 0 && getsockname(fd, &address->any, &address->size) == 0)
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

/* Starting at random keeps the ranks of a host from all trying the same ports. */
static int try_range(struct address *address, uint16_t first, uint32_t count)
{
    uint32_t start = randombytes_uniform(count);
    for (uint32_t i = 0; i < PASSES * count; i++) {
        int fd = try_port(address, (uint16_t)(first + (start + i) % count));
        if (fd >= 0 || (errno != EADDRINUSE && errno != EACCES))
            return fd;
    }
    return -1;
}

weft_status_t ports_listen(struct address *address, uint16_t first, uint16_t last, int *fd)
{
    bool ranged = first && address->any.sa_family != AF_UNIX;
    int made = ranged ? try_range(address, first, last - first + 1U) : try_port(address, 0);
    if (made >= 0) {
        *fd = made;
        return WEFT_OK;
    }
    int code = errno;
    char text[ADDRESS_TEXT_SIZE];
    address_format(address, text);
    if (address->any.sa_family != AF_UNIX)
        *strrchr(text, ':') = '\0';
    if (ranged && (code == EADDRINUSE || code == EACCES))
        return WEFT_FAIL(WEFT_ERR_LIMIT, "cannot listen on %s: conduit_port_range (%u-%u) %s", text,
                         first, last,
                         code == EACCES ? "has no free port that this user may take"
                                        : "is used up; each rank on a host needs up to 3 ports");
    errno = code;
    weft_error_system("cannot listen on %s", text);
    return code == EADDRNOTAVAIL || code == EAFNOSUPPORT ? WEFT_ERR_UNREACHABLE : WEFT_ERR_SYSTEM;
}

int ports_count_twins(int callers)
{
    char text[16] = "";
    FILE *file = callers > LEAST_BACKLOG ? fopen("/proc/sys/net/core/somaxconn", "re") : NULL;
    if (!file)
        return 0;
    long backlog = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    fclose(file);
    if (backlog < LEAST_BACKLOG || backlog >= callers)
        return 0;
    return (int)((int64_t)TWIN_MARGIN * callers / backlog);
}

static bool share_port(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0;
}

/* The first socket shares its port only now, or two ranks could have taken the same one. */
int ports_listen_twin(int fd, const struct address *address)
{
    int twin = share_port(fd) ? wire_socket(address->any.sa_family) : -1;
    if (twin < 0 || (share_port(twin) && reuse_address(twin) &&
                     bind(twin, &address->any, address->size) == 0 && listen(twin, INT32_MAX) == 0))
        return twin;
    close(twin);
    return -1;
}
