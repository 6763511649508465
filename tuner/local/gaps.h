// The shapes that `tune` leaves without a checked winner.
#pragma once

#include "core/campaign/campaign.h"

// A zeroed one has counted nothing.
typedef struct {
    size_t shapes;
    size_t failed;    // nothing that was tried is valid and within the budget
    size_t unreached; // the time ran out before it had a checked result
} Gaps;

// Lists a campaign's gaps on stderr, with its kernel if `names_kernel`, and adds them to `gaps`.
void gaps_report(Gaps *gaps, const Results *results, bool names_kernel);
// Fails with ERROR_FAILED if there are any.
bool gaps_refuse(const Gaps *gaps, const char *name, Error *error);
