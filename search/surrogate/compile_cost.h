// What it would cost to compile a configuration, from what the others cost.
#pragma once

#include "search/evidence.h"
#include "search/value_tallies.h"

// A zeroed one is ready to be updated.
typedef struct {
    ValueTallies log_times;
    size_t results_counted;
} CompileCosts;

void compile_costs_update(CompileCosts *costs, const Evidence *evidence);
void compile_costs_free(CompileCosts *costs);
// Relative to the usual cost, which is 1. It is 0 if the binary exists already.
double compile_cost(const CompileCosts *costs, const Evidence *evidence, Point point);
