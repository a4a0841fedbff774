/* Which of this host's addresses to offer, and what they say about a peer's. */
#include "util/stream/address.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An IP address, of which the first `bits` count. */
struct network {
    int family;
    unsigned bits;
    uint8_t bytes[sizeof(struct in6_addr)];
};

static struct network network_of(const struct sockaddr *address)
{
    struct network network = {.family = address ? address->sa_family : AF_UNSPEC};
    if (network.family == AF_INET) {
        network.bits = 32;
        memcpy(network.bytes, &((const struct sockaddr_in *)(const void *)address)->sin_addr, 4);
    } else if (network.family == AF_INET6) {
        network.bits = 128;
        memcpy(network.bytes, &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr, 16);
    }
    return network;
}

static bool contains(struct network network, const struct sockaddr *address)
{
    struct network host = network_of(address);
    for (unsigned bit = 0; bit < network.bits; bit++)
        if ((host.bytes[bit / 8] ^ network.bytes[bit / 8]) & (0x80U >> bit % 8))
            return false;
    return host.family == network.family;
}

static bool parse_network(const char *entry, struct network *network)
{
    char host[INET6_ADDRSTRLEN];
    size_t length = strcspn(entry, "/");
    if (length >= sizeof host)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)length, entry);
    *network = strchr(host, ':') ? (struct network){.family = AF_INET6, .bits = 128}
                                 : (struct network){.family = AF_INET, .bits = 32};
    if (inet_pton(network->family, host, network->bytes) != 1)
        return false;
    if (!entry[length])
        return true;
    const char *digits = entry + length + 1;
    unsigned long bits = strtoul(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || bits > network->bits)
        return false;
    network->bits = (unsigned)bits;
    return true;
}

const char *interfaces_malformed(const char *const *entries)
{
    for (; entries && *entries; entries++) {
        const char *entry = *entries;
        struct network network;
        bool numeric = strchr(entry, '.') && !entry[strspn(entry, "0123456789.*")];
        if ((numeric || strpbrk(entry, "/ \t")) && !parse_network(entry, &network))
            return entry;
    }
    return NULL;
}

static weft_status_t check_entries(const char *const *entries)
{
    const char *entry = interfaces_malformed(entries);
    if (entry)
        return WEFT_FAIL(WEFT_ERR_SETTING,
                         "\"%s\" is neither an interface's name nor a network such as 10.1.0.0/16",
                         entry);
    return WEFT_OK;
}

static bool matches(const char *const *entries, const struct ifaddrs *interface)
{
    for (; entries && *entries; entries++) {
        struct network network;
        if (parse_network(*entries, &network) ? contains(network, interface->ifa_addr)
                                              : fnmatch(*entries, interface->ifa_name, 0) == 0)
            return true;
    }
    return false;
}

/* A link-local address is of no use to a peer, which cannot tell which of its links is meant. */
static bool usable(const struct ifaddrs *interface)
{
    static const struct network link_local = {AF_INET6, 10, {0xfe, 0x80}};
    return interface->ifa_flags & IFF_UP && network_of(interface->ifa_addr).bits &&
           !contains(link_local, interface->ifa_addr);
}

static void add(struct address_list *list, const struct sockaddr *host)
{
    if (list->count == WEFT_MESH_MAX_ADDRESSES)
        return;
    struct address *address = &list->at[list->count++];
    address->size = host->sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    memcpy(&address->v6, host, address->size);
}

static weft_status_t explain_none(const struct ifaddrs *interfaces, bool filtered)
{
    weft_error_set("no address is left to listen on; this host has");
    const char *separator = "";
    for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next) {
        if (!usable(i))
            continue;
        struct network host = network_of(i->ifa_addr);
        char text[INET6_ADDRSTRLEN];
        weft_error_format("%s%s %s (%s)", weft_last_error(), separator, i->ifa_name,
                          inet_ntop(host.family, host.bytes, text, sizeof text));
        separator = ",";
    }
    if (!*separator)
        weft_error_set("no network interface is up and has an address");
    return filtered ? WEFT_ERR_SETTING : WEFT_ERR_SYSTEM;
}

weft_status_t interfaces_choose(bool one_host, const char *const *include,
                                const char *const *exclude, struct address_list *list)
{
    if (check_entries(include) || check_entries(exclude))
        return WEFT_ERR_SETTING;
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return WEFT_FAIL_SYSTEM("cannot list the network interfaces");

    bool named = include && *include;
    list->count = 0;
    for (int pass = 0; pass < 2 && !list->count; pass++) {
        bool loopback = one_host == (pass == 0);
        for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next) {
            bool wanted = named ? matches(include, i) : !(i->ifa_flags & IFF_LOOPBACK) != loopback;
            if (wanted && usable(i) && !matches(exclude, i))
                add(list, i->ifa_addr);
        }
        if (loopback && !named && list->count)
            list->count = 1;
    }
    weft_status_t status =
        list->count ? WEFT_OK : explain_none(interfaces, named || (exclude && *exclude));
    freeifaddrs(interfaces);
    return status;
}

enum nearness interfaces_nearness(const struct ifaddrs *interfaces, const struct address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return NEAR_UNIX;
    enum nearness nearness = NEAR_ROUTED;
    for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next) {
        struct network network = network_of(i->ifa_addr);
        if (contains(network, &address->any))
            return NEAR_OWN;
        struct network mask = network_of(i->ifa_netmask);
        network.bits = 0;
        for (size_t at = 0; at < sizeof mask.bytes; at++)
            network.bits += (unsigned)__builtin_popcount(mask.bytes[at]);
        if (contains(network, &address->any))
            nearness = NEAR_SUBNET;
    }
    return nearness;
}
