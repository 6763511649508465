// How much more a search is likely to find, and what that makes a second of it worth.
#pragma once

#include "search/evidence.h"

// The share of the best time so far that trying every configuration is expected to save. `promise`
// is the model's greatest expected improvement, in scores. The evidence must have all its leaders.
double remaining_gain(const Evidence *evidence, double promise);

// A search's gain falls about as 1 / its time. So the sum of the losses is least when each search's
// time is in proportion to its remaining gain. This is that gain, kept within bounds so that a
// wrong estimate neither starves a search nor gives it everything. NaN counts as the most.
double remaining_gain_weight(double gain);
