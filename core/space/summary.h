// All that some constraints can still tell of the first few parameters: the values of their largest
// parts that read no other. Prefixes that agree in those have equally many valid completions, so a
// sum over many parameters is counted once for each partial sum.
#pragma once

#include "core/spec/variables.h"

// A zeroed one is empty. The caller frees `parts`.
typedef struct {
    const Expr **parts;
    size_t count, visits;
} Summary;

// `known` has the NEEDS_ flags of what the variables will hold beside the `assigned` parameters.
void summary_add(Summary *summary, const Expr *constraint, size_t assigned, unsigned known);
// A hash of the parts' values and the depth, or 0 if the constraints are too large to summarise.
// `allowance` is as for expr_evaluate_within.
uint64_t summary_key(const Summary *summary, const Variables *variables, size_t assigned,
                     uint64_t *allowance);
