// The endings of campaigns that await the webhook. A campaign that ends is only marked. Its status
// is then copied to a queue, where it outlives the campaign. An ending is {"id", "name",
// "ended_at"}.
#pragma once

#include "db/database.h"

// Tells other servers, for as long as the connection lasts, that there is one with a webhook.
bool webhook_queue_attend(Database *database, Error *error);
// Forgets them all, unless a server with a webhook attends.
bool webhook_queue_forget_unattended(Database *database, Error *error);
// Copies the campaign's ending to the queue, if it is marked. Call it within a transaction, before
// the campaign is deleted or begins again.
bool webhook_queue_keep(Database *database, const char *name, Error *error);
bool webhook_queue_keep_all(Database *database, Error *error); // outside a transaction
// Forgets those that are over a day old, and gives their campaigns' names.
json_t *webhook_queue_expire(Database *database, Error *error);
json_t *webhook_queue_list(Database *database, Error *error); // oldest first

// Gives the campaign as it was at its end, or JSON's null if another server has the ending or it no
// longer waits. Release it in either case.
json_t *webhook_queue_take(Database *database, json_t *ending, Error *error);
bool webhook_queue_release(Database *database, json_t *ending, bool delivered, Error *error);
