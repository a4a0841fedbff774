/* Making a listening socket, on a port that a firewall lets through. */
#ifndef UTIL_STREAM_PORTS_H
#define UTIL_STREAM_PORTS_H

#include "util/stream/address.h"

/*
 * Listens at an address, on a free port from `first` to `last`, or on any if `first` is 0, and
 * stores that port in the address. WEFT_ERR_LIMIT if all are taken, and WEFT_ERR_UNREACHABLE if
 * only this address is at fault, as a tentative IPv6 one is.
 */
weft_status_t ports_listen(struct address *address, uint16_t first, uint16_t last, int *fd);

/*
 * A kernel ignores the callers that a TCP listener's backlog cannot hold, and they would take its
 * host for dead. This is how many more sockets on the same port are needed to hold `callers`.
 */
int ports_count_twins(int callers);

/* Returns one more socket that listens at the address of `fd`, and shares its callers; or -1. */
int ports_listen_twin(int fd, const struct address *address);

#endif
