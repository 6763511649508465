// The HTTP server and the webhook. They run in threads of their own and share nothing with the
// coordinator but the database, so neither waits for the other.
#pragma once

#include "web/routes/hooks.h"

// All of it is copied. NULL means none.
typedef struct {
    const char *database;          // from database_connection_string
    const char *address;           // ADDRESS:PORT; port 0 takes a free one
    const char *certificate, *key; // paths of PEM files, for TLS
    bool behind_proxy;
    const char *own_token;  // a read token that only this server knows
    const json_t *hosts;    // names that requests may use for this server, besides its address
    const char *webhook;    // a URL
    bool only_answers;      // it leaves webhooks and abandoned uploads to other servers
    double request_seconds; // 0: REQUEST_SECONDS
    Hooks hooks;
} WebSettings;

typedef struct WebServer WebServer;

// Refuses what would be unsafe or cannot work. It needs no database.
bool web_settings_check(const WebSettings *settings, Error *error);
// Call it after signals_open.
WebServer *web_server_start(const WebSettings *settings, Error *error);
const char *web_server_url(const WebServer *server);
void web_server_stop(WebServer *server); // and frees it; accepts NULL
