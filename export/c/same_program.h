// A compiled row serves another shape only if that shape needs the same binary and launches.
#pragma once

#include "core/plan/plan.h"

typedef void FormulaVisitor(void *context, const Formula *formula, bool only_truth);

// Visits each formula that must keep its value, or only its truth. Some are absent.
void same_program_visit(const Plan *tuned, FormulaVisitor *visit, void *context);
