// Chooses which configuration of a space to measure next. Pure: the same space, seed and
// observations give the same proposals. No point is proposed twice, or after it was observed.
#pragma once

#include "core/space.h"

typedef struct Search Search;

bool search_check_strategy(const char *strategy, Error *error);

// Borrows the space. `first` is proposed before all others if it is valid; it may be NO_POINT.
// `limited` says that the budget may end before the space does.
Search *search_new(const char *strategy, const Space *space, uint64_t seed, Point first,
                   bool limited);
void search_free(Search *search);

// Gives NO_POINT when none is left.
bool search_propose(Search *search, Point *point, Error *error);
// `sound` says whether the point ran and gave a usable result.
void search_observe(Search *search, Point point, bool sound);
// How many proposals that were spread evenly over the space have failed, while nothing has worked.
size_t search_hopeless_count(const Search *search);
