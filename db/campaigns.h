// Storing and finding campaigns, and owning one.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

// The server takes a moment to notice that a lock's holder was killed.
enum { NAME_PATIENCE_SECONDS = 2 };

// Takes the name's lock, for as long as the connection lasts, unless another coordinator has it.
bool campaigns_lock_name(Database *database, const char *name, bool *locked, Error *error);
// The same, until the transaction ends, and with patience.
bool campaigns_hold_name(Database *database, const char *name, bool *held, Error *error);
// Gives the campaign a name that is not stored, and locks it with one of those two.
typedef bool NameLock(Database *database, const char *name, bool *locked, Error *error);
bool campaigns_take_new_name(Database *database, Campaign *campaign, NameLock *lock, Error *error);
// Sets the error for a name whose lock another has, and returns false.
bool campaigns_refuse_held_name(const char *name, Error *error);
// The same, for a campaign that cannot be run because it was imported.
bool campaigns_refuse_import(const char *name, Error *error);
// Sets the error for a name that is not stored, and returns false.
bool campaigns_refuse_unknown_name(Database *database, const char *name, Error *error);
void campaigns_refuse_unknown_target(const char *name, int64_t target, Error *error);
// For this folder: the one row of a statement whose $1 is the name. None means that it is unknown.
json_t *campaigns_query_by_name(Database *database, const char *statement, const char *name,
                                Error *error);
// Gives 0 if there is none of that name.
bool campaigns_find_id(Database *database, const char *name, int64_t *id, Error *error);
// Leaves `campaign` zeroed if there is none of that name.
bool campaigns_find(Database *database, const char *name, Campaign *campaign, Error *error);
json_t *campaigns_devices(Database *database, int64_t campaign, Error *error); // first used first
json_t *campaigns_names(Database *database, Error *error);                     // oldest first

// The rest need the name's lock.

bool campaigns_unlock_name(Database *database, const char *name, Error *error);
// Stores a new campaign and sets its id, or updates the budget, package and shapes of a stored
// one. Gives the epoch that the owner's writes must carry.
bool campaigns_claim(Database *database, Campaign *campaign, int64_t *epoch, Error *error);
// After its dependencies have grown. It does nothing for a former owner.
bool campaigns_store_package(Database *database, const Campaign *campaign, int64_t epoch,
                             Error *error);
// Forgets a campaign of `tune` that has measured nothing, so that its name is free for fixed
// sources.
bool campaigns_discard_if_empty(Database *database, const char *name, Error *error);
// Finds or makes the target of this shape and device, and sets its id.
bool campaigns_add_target(Database *database, const Campaign *campaign, Target *target,
                          Error *error);
// The same for several shapes. Gives [{"id", "trials", "failed", "winner"}] in their order. The
// winner is the fastest configuration of the last final round within the budget, or null.
json_t *campaigns_add_targets(Database *database, const Campaign *campaign, const Device *device,
                              const json_t *shapes, Error *error);
// For `tune`: stores its state, and its progress, whose reference is taken.
bool campaigns_report_run(Database *database, const Campaign *campaign, const char *state,
                          json_t *progress, const char *message, Error *error);
