// Telling a URL of each campaign that ends: at least once, and for up to a day.
#pragma once

#include <stdatomic.h>

#include "db/database.h"

typedef struct {
    const char *url;
    const atomic_bool *stopping; // abandons a delivery under way
    json_t *retries;             // its own; an ending, as text → {"delay", "due"}
} Webhook;

bool webhook_check_url(const char *url, Error *error);
// Sends what is due. Only a fault of the database fails it.
bool webhook_deliver(Webhook *webhook, Database *database, Error *error);
