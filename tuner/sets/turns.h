// Runs the claimed campaigns of a set on this machine: their first pass, and then their searches.
#pragma once

#include "tuner/local/local_run.h"
#include "tuner/sets/set.h"

// `runs` has one for each member, with the whole budget. A campaign that fails sets its member's
// failure, and the others go on. So this fails only if the database or the machine does. `at_once`
// counts campaigns; 0: as suits the kernels and the machine.
bool turns_take(CampaignSet *set, const LocalRun *runs, int at_once, Error *error);
bool member_load(SetMember *member, Database *database, Error *error); // its targets and rows
