// A set is a name that stands for one ordinary campaign for each kernel.
// The kernel campaign of "llama" for the kernel "sum" is called "llama/sum". Nothing else is
// stored.
#pragma once

#include "tuner/client/client.h"

char *kernel_campaign_name(const char *set, const char *kernel); // the caller frees it
// The names of a set's kernel campaigns. There are none if a campaign has that very name.
json_t *kernel_campaigns_of(Client *client, const char *name, Error *error);
// The same, but a name that is not a set's gives a list of just that name.
json_t *campaigns_named(Client *client, const char *name, Error *error);
bool names_are_kernel_campaigns(const json_t *names,
                                const char *name); // of what that gave for the name
// For a name that was not found: if it is a set's, makes the error list its kernel campaigns, and
// returns them. It may return NULL.
json_t *kernel_campaigns_explain(Client *client, const char *name, Error *error);
// Fails if the name, which may be NULL, is a set's: a campaign of that name would hide it.
bool kernel_campaigns_leave_name(Client *client, const char *name, Error *error);
