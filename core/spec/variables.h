// Evaluating a spec's formulas for one configuration, shape and device.
#pragma once

#include "core/spec/spec.h"

// Strings in it point into the JSON that it was made from.
typedef struct {
    Value slots[SLOT_COUNT];
} Variables;

// Any of the last three may be NULL, if the formulas to come do not need it.
Variables variables_make(const Spec *spec, const json_t *config, const json_t *shape,
                         const Device *device);

// These fail with ERROR_INPUT, naming the formula and its place.
bool formula_evaluate(const Formula *formula, const Variables *variables, Arena *arena,
                      Value *result, Error *error);
// `allowance` is as for expr_evaluate_within.
bool formula_evaluate_within(const Formula *formula, const Variables *variables, Arena *arena,
                             uint64_t *allowance, Value *result, Error *error);
bool formula_truth(const Formula *formula, const Variables *variables, bool *truth, Error *error);
bool formula_number(const Formula *formula, const Variables *variables, double *number,
                    Error *error);
bool formula_integer(const Formula *formula, const Variables *variables, int64_t lowest,
                     int64_t highest, int64_t *integer, Error *error);
// Appends the constraint's "why", if it has one, to an error that names the constraint. Returns
// false.
bool fail_with_why(Error *error, const Formula *constraint);
// `what` and `names` are those that the choice was read with.
bool choice_evaluate(const Choice *choice, const Variables *variables, const char *what,
                     const char *const *names, size_t *index, Error *error);
