// Chooses which configuration of a space to measure next. Pure: the same settings and the same
// calls give the same proposals. No point is proposed twice, or after it was observed.
#pragma once

#include "search/inputs.h"

typedef struct Search Search;

// Borrows the space.
Search *search_new(const Space *space, SearchSettings settings);
void search_free(Search *search);

// Does a short piece of what the next proposal needs, for a caller that must stay responsive. Once
// `is_ready` is set, that proposal is quick.
bool search_prepare(Search *search, bool *is_ready, Error *error);
// Gives NO_POINT when none is left or, in a space of unknown size, when none can be found.
bool search_propose(Search *search, Point *point, Error *error);
// The point need not have been proposed, and results may come in any order.
void search_observe(Search *search, Point point, Outcome outcome);
// What the point did somewhere else: on another shape or device, which `source` numbers. A hint
// only steers. The point need not be valid here.
void search_hint(Search *search, uint64_t source, Point point, Outcome outcome);
// Has the point proposed after the first and before the strategy's own, if it is valid then.
// Returns false for NO_POINT, and for one that is known already.
bool search_suggest(Search *search, Point point);
// The point's binary exists, though it was not tried here.
void search_note_compiled(Search *search, Point point);

// Whether proposals depend on results, so that fewer in flight make a better search.
bool search_learns(const Search *search);
// How many proposals that were spread evenly over the space have failed, while nothing has worked.
size_t search_hopeless_count(const Search *search);
// How many results have come since the last one that was a gain.
size_t search_trials_without_gain(const Search *search);
// Whether search_remaining_gain will have an answer, once there are enough results.
bool search_estimates_gain(const Search *search);
// The share of the best time so far that trying every configuration is expected to save. NaN if it
// is not known.
double search_remaining_gain(const Search *search);
