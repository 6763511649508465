// Where the server listens, and the names by which a request may call it.
#pragma once

#include <netinet/in.h>

#include "core/base/json.h"

enum { HOST_BYTES = 256 };

typedef struct {
    char host[HOST_BYTES]; // as given, without brackets
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
} Address;

// Gives the host of HOST, HOST:PORT or [HOST]:PORT, and the port's text, which may be empty.
bool authority_split(const char *authority, char host[HOST_BYTES], const char **port);

bool address_resolve(const char *text, Address *address, Error *error);
bool address_is_loopback(const Address *address);
// Gives a listening socket, or -1, and puts the port that it took in the address.
int address_listen(Address *address, Error *error);
char *address_url(const Address *address, bool secure); // the caller frees it

// Keeps out a page of another site, even one that has its own name resolve to this server. `names`
// are the server's other names. The headers may be NULL.
bool address_check_request(const Address *address, const json_t *names, const char *host,
                           const char *origin, Error *error);
