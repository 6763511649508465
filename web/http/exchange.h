// One HTTP request, from its first line to its response, as libmicrohttpd's callbacks.
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "core/base/hash.h"
#include "web/http/address.h"
#include "web/http/client_limits.h"
#include "web/http/events.h"
#include "web/routes/api.h"

enum { STATUS_LIMIT = 600 };

// What all exchanges share. What changes in it is safe for threads.
typedef struct {
    Address address;
    json_t *names;
    Digest own_token; // empty if it has none
    // Health checks and downloads have their own, so that none of the three waits for another.
    Connections *connections, *health_connections, *download_connections;
    Events *events;
    CampaignCache *campaign_cache;
    Hooks hooks;
    atomic_llong responses[STATUS_LIMIT]; // by status
} Site;

void *exchange_begin(void *unused, const char *target, struct MHD_Connection *connection);
enum MHD_Result exchange_continue(void *site, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *length, void **state);
void exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why);
