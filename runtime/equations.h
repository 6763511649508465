// What a call's tensors say about its shape: each size, stride, type and "when" must have a known
// value.
#pragma once

#include "runtime/kernel.h"

typedef enum {
    EQUATION_GIVEN,
    EQUATION_OMITTED,
    EQUATION_TYPE,
    EQUATION_SIZE,
    EQUATION_STRIDE
} EquationKind;

typedef struct {
    EquationKind kind;
    const Tensor *tensor;
    size_t dimension;
    const Formula *formula;
    Value wanted; // the first two kinds want only a truth
    uint32_t keys;
} Equation;

// Borrows the JSON that it was read from.
typedef struct {
    const Kernel *kernel;
    Equation items[MOST_TENSORS * (2 * MOST_DIMENSIONS + 2)]; // in the order of their kinds
    size_t count;
    Variables variables;
    uint32_t known; // the keys that the caller gave, or that a tensor gives directly
} Equations;

// `call` is {"keys": {name: value}, "tensors": {name: {"type", "shape", "strides"}}}. A tensor may
// have more dimensions than in the spec; the leading ones then count as one.
bool equations_read(Equations *equations, const Kernel *kernel, const json_t *call, Error *error);
// False if the formula fails.
bool equation_evaluate(const Equation *equation, const Variables *variables, Arena *arena,
                       Value *value);
bool equation_holds(const Equation *equation, const Variables *variables);
// Says how a tensor differs from what these values need, and returns false.
bool equation_refuse(const Equation *equation, const Variables *variables, Error *error);
