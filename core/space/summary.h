// Lets the count of a space reuse its work. Once the first few parameters have values, a constraint
// depends on them only through its largest subexpressions that read no other parameter. In A + B +
// C <= 8, with A and B assigned, that is A + B. Assignments that agree on these parts have equally
// many valid completions, so those are counted once.
#pragma once

#include "core/spec/variables.h"

// A zeroed one is empty. The caller frees `parts`.
typedef struct {
    const Expr **parts;
    size_t count, visits;
} Summary;

// `known` has the NEEDS_ flags of what will have values, apart from the first `assigned`
// parameters.
void summary_add(Summary *summary, const Expr *constraint, size_t assigned, unsigned known);
// A hash of the parts' values and the depth, or 0 if the constraints are too large to summarise.
// `allowance` is as for expr_evaluate_within.
uint64_t summary_key(const Summary *summary, const Variables *variables, size_t assigned,
                     uint64_t *allowance);
