// The ended campaigns that await the webhook. An ending is {"id", "name", "ended_at"}.
#pragma once

#include "db/database.h"

// Tells other servers, for as long as the connection lasts, that there is one with a webhook.
bool webhook_queue_attend(Database *database, Error *error);
// Forgets them all, unless a server with a webhook attends.
bool webhook_queue_forget_unattended(Database *database, Error *error);
// Forgets those that are over a day old, and gives their campaigns' names.
json_t *webhook_queue_expire(Database *database, Error *error);
json_t *webhook_queue_list(Database *database, Error *error); // oldest first

// Takes it unless another server has it or it no longer waits. Release it in any case.
bool webhook_queue_take(Database *database, json_t *ending, bool *taken, Error *error);
bool webhook_queue_release(Database *database, json_t *ending, bool delivered, Error *error);
