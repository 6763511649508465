#include "web/http/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool authority_split(const char *authority, char host[HOST_BYTES], const char **port) {
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":/@ ");
    if (!length || length >= HOST_BYTES || (bracketed && !start[length]))
        return false;
    string_copy_into(host, length + 1, start);
    const char *rest = start + length + bracketed;
    *port = rest + (*rest == ':');
    return (!*rest || *rest == ':') && !(*port)[strspn(*port, "0123456789")] &&
           strtol(*port, NULL, 10) <= UINT16_MAX;
}

static int look_up(Address *address, const char *port, int flags) {
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *all;
    int fault = getaddrinfo(address->host, port, &hints, &all);
    if (fault)
        return fault;
    const struct addrinfo *chosen = all; // IPv4 if there is one, since some clients try no other
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&address->v6, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(all);
    return 0;
}

bool address_resolve(const char *text, Address *address, Error *error) {
    *address = (Address){0};
    const char *port;
    if (!authority_split(text, address->host, &port) || !*port)
        return fail(error, ERROR_INPUT, "\"%s\" is not ADDRESS:PORT, as in 127.0.0.1:8080", text);
    int fault = look_up(address, port, 0);
    return !fault || fail(error, ERROR_INPUT, "could not find \"%s\": %s", address->host,
                          gai_strerror(fault));
}

bool address_is_loopback(const Address *address) {
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static int port_of(const Address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

int address_listen(Address *address, Error *error) {
    socklen_t size = address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, &address->any, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, &address->any, &size) == 0)
        return listener;
    error_from_errno(error, ERROR_ENVIRONMENT, "could not listen on port %d of %s",
                     port_of(address), address->host);
    if (listener >= 0)
        close(listener);
    return -1;
}

char *address_url(const Address *address, bool secure) {
    return string_printf(strchr(address->host, ':') ? "http%s://[%s]:%d" : "http%s://%s:%d",
                         secure ? "s" : "", address->host, port_of(address));
}

static bool is_among(const json_t *names, const char *host) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        char name[HOST_BYTES];
        const char *port;
        if (authority_split(json_string_value(json_array_get(names, i)), name, &port) &&
            strcasecmp(name, host) == 0)
            return true;
    }
    return false;
}

// Off loopback, any numeric address is accepted: only a name can be rebound to this server, and an
// address may be translated on the way.
static bool answers_to(const Address *address, const json_t *names, const char *authority) {
    Address asked = {0};
    const char *port;
    char machine[HOST_BYTES] = "";
    if (!authority_split(authority, asked.host, &port))
        return false;
    if (strcasecmp(asked.host, "localhost") == 0 || strcasecmp(asked.host, address->host) == 0 ||
        is_among(names, asked.host))
        return true;
    if (look_up(&asked, NULL, AI_NUMERICHOST) == 0)
        return address_is_loopback(&asked) || !address_is_loopback(address);
    return !address_is_loopback(address) && gethostname(machine, sizeof machine - 1) == 0 &&
           strcasecmp(asked.host, machine) == 0;
}

// A proxy may have put its own Host in place of the page's.
static bool is_own_origin(const json_t *names, const char *host, const char *origin) {
    const char *authority = string_starts_with(origin, "http://")    ? origin + strlen("http://")
                            : string_starts_with(origin, "https://") ? origin + strlen("https://")
                                                                     : "";
    char name[HOST_BYTES];
    const char *port;
    return authority_split(authority, name, &port) &&
           ((host && strcasecmp(authority, host) == 0) || is_among(names, name));
}

bool address_check_request(const Address *address, const json_t *names, const char *host,
                           const char *origin, Error *error) {
    if (host && !answers_to(address, names, host))
        return fail(
            error, ERROR_INPUT,
            "this server does not answer to the Host \"%.300s\"; `serve --host` adds a name", host);
    return !origin || is_own_origin(names, host, origin) ||
           fail(error, ERROR_INPUT, "the Origin \"%.300s\" is another site", origin);
}
