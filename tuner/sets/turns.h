// Runs the claimed campaigns of a set on this machine: their first pass, and then their searches.
#pragma once

#include "tuner/local/local_run.h"
#include "tuner/sets/set.h"

typedef struct {
    int at_once;    // campaigns; 0: as suits the kernels and the machine
    bool caps_jobs; // the user chose the number of compilers, so all together keep to it
} TurnRules;

// `runs` has one for each member, with the whole budget. A campaign that fails sets its member's
// failure, and the others go on. So this fails only if the database does.
bool turns_take(CampaignSet *set, const LocalRun *runs, TurnRules rules, Error *error);
bool member_load(SetMember *member, Database *database, Error *error); // its targets and rows
