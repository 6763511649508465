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
double value_tallies_mean(const ValueTallies *tallies);
// By how much the point's number should exceed the mean, if the effects of its values add up.
// `parameters` has a bit for each one that has an effect.
double value_tallies_excess(const ValueTallies *tallies, const Spec *spec, uint64_t parameters,
                            Point point);
// Replaces what `copy` held.
void value_tallies_copy(ValueTallies *copy, const ValueTallies *tallies, const Spec *spec);
void value_tallies_free(ValueTallies *tallies);
