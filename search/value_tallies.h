// A running mean of some number over the trials, for each value of each parameter.
#pragma once

#include "core/space/space.h"

typedef struct {
    double sum, count;
} ValueTally;

// A zeroed one is empty.
typedef struct {
    ValueTally all;
    ValueTally *by_value; // the first parameter's values, then the second's, and so on
} ValueTallies;

void value_tallies_add(ValueTallies *tallies, const Spec *spec, Point point, double number);
// Gives the tally of the point's value of each parameter.
void value_tallies_find(const ValueTallies *tallies, const Spec *spec, Point point,
                        ValueTally found[MOST_PARAMETERS]);
void value_tallies_free(ValueTallies *tallies);
