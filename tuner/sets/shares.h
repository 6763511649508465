// How a set's time is spent, here and in a fleet. A first pass gives each shape a cost and a
// checked winner. The rest of the time is shared by those costs.
#pragma once

#include "search/cost_shares.h"
#include "tuner/coordinator/target_tuner.h"

// It tries the default and the shortlist, and spends little on their finals.
Budget budget_for_first_pass(const Spec *spec, Budget whole);
bool has_had_first_pass(const Results *results);
// A search that had less time would spend it on starting its processes.
double shortest_search_seconds(const Spec *spec);

// For each of the campaign's shapes: its calls × its best time, on all device types together. Null
// if it has no winner. The targets need only the rows that could win.
json_t *shape_costs(const Results *results);
