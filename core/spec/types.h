// The names of element types, and a tensor's type where an expression gives it.
#pragma once

#include "core/spec/variables.h"

// Takes the spec's own names, and PyTorch's and NumPy's with or without their module's. Gives an
// ElementType, or -1.
int type_find(const char *name);
// The same for a value. Fails with ERROR_INPUT.
bool type_from_value(Value value, ElementType *type, Error *error);
bool type_evaluate(const Choice *choice, const Variables *variables, ElementType *type,
                   Error *error);

static inline bool type_is_tuned(const Choice *choice) {
    return choice->formula.tree && choice->formula.tree->parameters;
}

enum { MOST_TYPE_CHOICES = 4096 }; // combinations of the parameters that one type reads

// The narrowest type that holds each type that the choice has in any configuration.
bool type_evaluate_widest(const Spec *spec, const Choice *choice, const Variables *variables,
                          ElementType *type, Error *error);
