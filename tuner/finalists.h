// Who goes into a target's final round, and whether one is due.
#pragma once

#include "export/ranking.h"

// The fastest few within the budget, the whole speed-error frontier, the default and the standing
// winner. Of rows that are the same program, only one is listed.
RowList finalists_choose(const Target *target, const Spec *spec, double max_error);
// Whether the last final round, if any, no longer speaks for the target.
bool finalists_are_stale(const Target *target, double max_error);
// Whether a row that was never in a final round looks clearly faster than the winner of the last
// one.
bool finalists_have_challenger(const Target *target, double max_error);
bool rows_are_same_program(const Row *a, const Row *b);
