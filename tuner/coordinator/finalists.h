// Who goes into a target's final round, and whether one is due.
#pragma once

#include "core/campaign/ranking.h"

// Unless `from_search` is 0: up to that many of the fastest few within the budget and the
// speed-error frontier, and then the default and the standing winner. `required`, unless NULL: its
// configurations and the last round's finalists. Of rows that are the same program, only one is
// listed.
RowList finalists_choose(const Target *target, const Spec *spec, double max_error,
                         size_t from_search, const json_t *required);
// Those of the configurations that are valid here, have not failed, and are not finalists.
json_t *finalists_lacking(const Target *target, const Spec *spec, const json_t *required);
// Whether the last final round, if any, no longer speaks for the target.
bool finalists_are_stale(const Target *target, double max_error);
// Whether a row that was never in a final round looks clearly faster than the winner of the last
// one.
bool finalists_have_challenger(const Target *target, double max_error);
