/* A TCP connection on loopback or a Unix one, which both ends poll without ever sleeping. */
#include "bare.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static int fd;
static bool first;
static char *buffer;
static size_t message_size;

static void take_end(const int ends[2], size_t size)
{
    errno = EINVAL;
    require(size > 0, "a message needs a byte");
    first = split();
    fd = ends[first];
    close(ends[!first]);
    buffer = allocate(size);
    message_size = size;
}

void unix_setup(size_t size)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    take_end(ends, size);
}

void socket_setup(size_t size)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int ends[2] = {socket(AF_INET, SOCK_STREAM, 0)};
    require(listener >= 0 && ends[0] >= 0, "socket");
    require(bind(listener, name, length) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, name, &length) == 0,
            "listen");
    require(connect(ends[0], name, length) == 0, "connect");
    ends[1] = accept(listener, NULL, NULL);
    require(ends[1] >= 0, "accept");
    close(listener);
    take_end(ends, size);
    require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0, "TCP_NODELAY");
}

static void move(bool sending)
{
    for (size_t done = 0; done < message_size;) {
        ssize_t count = sending ? send(fd, buffer + done, message_size - done, MSG_DONTWAIT)
                                : recv(fd, buffer + done, message_size - done, MSG_DONTWAIT);
        if (count > 0)
            done += (size_t)count;
        else
            require(count < 0 && errno == EAGAIN, "the connection ended");
    }
}

void socket_latency(uint64_t iters)
{
    while (iters--) {
        move(first);
        move(!first);
    }
}

void socket_bandwidth(uint64_t iters)
{
    while (iters--)
        move(first);
}
