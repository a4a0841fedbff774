#include "util/stream/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ABSTRACT_NAME_AT (offsetof(struct sockaddr_un, sun_path) + 1)

/* Each parser returns the fault, or NULL. */

static const char *parse_port(const char *text, in_port_t *port)
{
    unsigned long value = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || value < 1 || value > UINT16_MAX)
        return "its port is not a number from 1 to 65535";
    *port = htons((uint16_t)value);
    return NULL;
}

static const char *parse_v4(char *text, struct address *address)
{
    char *colon = strrchr(text, ':');
    if (!colon)
        return "it has no port";
    *colon = '\0';
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) != 1)
        return "its host is not a numeric IPv4 address";
    address->v4.sin_family = AF_INET;
    address->size = sizeof address->v4;
    return parse_port(colon + 1, &address->v4.sin_port);
}

static const char *parse_v6(char *text, struct address *address)
{
    char *end = strstr(text, "]:");
    if (text[0] != '[' || !end)
        return "it is not of the form [host]:port";
    *end = '\0';
    if (inet_pton(AF_INET6, text + 1, &address->v6.sin6_addr) != 1)
        return "its host is not a numeric IPv6 address";
    address->v6.sin6_family = AF_INET6;
    address->size = sizeof address->v6;
    return parse_port(end + 2, &address->v6.sin6_port);
}

static const char *parse_unix(const char *name, struct address *address)
{
    size_t length = strlen(name);
    if (length == 0 || length >= sizeof address->local.sun_path)
        return "its name is not 1 to 107 characters long";
    for (const char *c = name; *c; c++)
        if (*c <= ' ' || *c > '~')
            return "its name has a space or an unprintable character";
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path + 1, name, length);
    address->size = (socklen_t)(ABSTRACT_NAME_AT + length);
    return NULL;
}

static char *after(char *text, const char *scheme)
{
    return strncmp(text, scheme, strlen(scheme)) == 0 ? text + strlen(scheme) : NULL;
}

static const char *parse(const char *start, size_t length, struct address *address)
{
    char text[ADDRESS_TEXT_SIZE];
    if (length >= sizeof text)
        return "it is too long";
    memcpy(text, start, length);
    text[length] = '\0';
    memset(address, 0, sizeof *address);
    if (after(text, "tcp://"))
        return parse_v4(after(text, "tcp://"), address);
    if (after(text, "tcp6://"))
        return parse_v6(after(text, "tcp6://"), address);
    if (after(text, "unix://"))
        return parse_unix(after(text, "unix://"), address);
    return "it does not start with tcp://, tcp6:// or unix://";
}

weft_status_t address_parse_list(const char *text, struct address_list *list)
{
    if (!text || !*text)
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "there is no address");
    for (list->count = 0; list->count < WEFT_MESH_MAX_ADDRESSES; text++) {
        size_t length = strcspn(text, ";");
        const char *fault = parse(text, length, &list->at[list->count++]);
        if (fault)
            return WEFT_FAIL(WEFT_ERR_MALFORMED, "\"%.*s\" is not an address: %s",
                             length < ADDRESS_TEXT_SIZE ? (int)length : ADDRESS_TEXT_SIZE, text,
                             fault);
        text += length;
        if (!*text)
            return WEFT_OK;
    }
    return WEFT_FAIL(WEFT_ERR_MALFORMED, "there are more than %d addresses",
                     WEFT_MESH_MAX_ADDRESSES);
}

weft_status_t weft_mesh_check_addresses(const char *addresses)
{
    struct address_list list;
    return address_parse_list(addresses, &list);
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_UNIX)
        snprintf(text, ADDRESS_TEXT_SIZE, "unix://%.*s", (int)(address->size - ABSTRACT_NAME_AT),
                 address->local.sun_path + 1);
    else if (address->any.sa_family == AF_INET)
        snprintf(text, ADDRESS_TEXT_SIZE, "tcp://%s:%u",
                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                 ntohs(address->v4.sin_port));
    else
        snprintf(text, ADDRESS_TEXT_SIZE, "tcp6://[%s]:%u",
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                 ntohs(address->v6.sin6_port));
}
