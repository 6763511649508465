// A spec's formulas as C expressions. What is known is folded away; the rest is read from
// `const @_shape *shape` and `const tiletune_limits *limits`, and a fault clears `int *ok`.
#pragma once

#include "core/spec/variables.h"
#include "export/c/syntax.h"

// Borrows the spec, the fields and what the variables point to. Texts live in the arena.
typedef struct {
    const Spec *spec;
    const CFields *shape;
    Variables variables;
    bool known[SLOT_COUNT];
    Arena *arena;
} Translator;

// These give NULL, with ERROR_INPUT and the formula's place, for what C cannot express: chiefly a
// list whose length is not known. A formula with a known value gives a plain literal.
const char *translate_truth(const Translator *translator, const Formula *formula, Error *error);
const char *translate_integer(const Translator *translator, const Formula *formula, Error *error);
const char *translate_real(const Translator *translator, const Formula *formula, Error *error);
// Whether the formula has the value that it has for `variables`; or only the same truth.
const char *translate_unchanged(const Translator *translator, const Formula *formula,
                                bool only_truth, Error *error);
