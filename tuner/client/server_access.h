// A server's URL and the token for it, checked to be safe to use together.
#pragma once

#include "core/base/error.h"

typedef struct {
    char *url;           // http or https, without a slash at its end
    char *token;         // may be NULL
    const char *ca_file; // NULL: trust the system's authorities
    bool on_loopback;
} ServerAccess;

// Free it whether or not this succeeds. No message holds the token.
bool server_access_read(ServerAccess *access, const char *url, const char *token_file,
                        Error *error);
void server_access_free(ServerAccess *access);
