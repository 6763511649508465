// A set: one campaign for each of several kernels, under one name and one time budget.
#pragma once

#include "core/campaign/settings.h"

// The budget of a set that is given none.
#define USUAL_SET_SECONDS 600.0

typedef struct {
    Results *results;      // borrowed; its campaign has the package, the shapes and their calls
    const json_t *devices; // borrowed: those of this machine that it runs on. A fleet needs none
    Error failure;         // what ended its campaign early, or ERROR_NONE
} SetMember;

typedef struct {
    SetMember *members;
    size_t count;
    const char *kind;  // a name is made from it if the user gives none
    char *name;        // once it is taken
    const void *model; // borrowed; NULL for a folder of kernels
    // May be NULL. It lowers some of the costs, which are as search/cost_shares.h takes them.
    void (*weigh_costs)(const void *model, json_t *costs);
    int stop_signal; // that ended the tuning early, or 0
} CampaignSet;

// Gives each campaign the user's settings, but for the name.
bool set_configure(CampaignSet *set, const CampaignSettings *settings, Error *error);
void set_refuse_name(const char *name, Error *error); // since one kernel's campaign has it
// Names the set and its campaigns.
bool set_take_name(CampaignSet *set, const char *name, Error *error);
// A stored campaign under the set's name must be a member that has all the stored shapes, since
// their calls give it its share.
bool set_check_stored(const CampaignSet *set, const char *campaign, const json_t *stored_shapes,
                      Error *error);
void set_limit_time(SubmitOptions *options); // unless there is some budget
json_t *set_summarise(const CampaignSet *set);
void set_free(CampaignSet *set);
