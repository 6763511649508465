// The operators and functions of expressions, on values.
#pragma once

#include "core/expr/expr.h"

enum { MOST_STEPS = 2000000, DEEPEST_NESTING = 200 };

// Limits the work of one evaluation, so that no spec can hang the program that reads it.
typedef struct {
    Arena *arena;
    size_t steps_left;
    Error *error;
} Workspace;

bool workspace_spend(Workspace *workspace, size_t steps);
// Charges the steps that it takes to read the whole value. Lists share their items, so reading a
// value can cost far more than making it did.
bool workspace_spend_on(Workspace *workspace, Value value);
// Sets `list` to a new list and returns its items to fill, or NULL if it would be too long.
Value *workspace_list(Workspace *workspace, size_t count, Value *list);

bool operation_apply(Workspace *workspace, Operation operation, Value a, Value b, Value *result);
extern const char *const operation_symbols[];

// A fast path for the common operations on integers, which counting a space runs millions of times.
// Returns false, and sets no error, for any other case.
static inline bool operation_apply_simply(Operation operation, const Value *first,
                                          const Value *second, Value *result) {
    if (first->kind != VALUE_INTEGER || second->kind != VALUE_INTEGER)
        return false;
    int64_t a = first->integer, b = second->integer, *number = &result->integer;
    result->kind = operation >= OP_EQUAL ? VALUE_BOOL : VALUE_INTEGER;
    switch (operation) {
    case OP_ADD: return !__builtin_add_overflow(a, b, number);
    case OP_SUBTRACT: return !__builtin_sub_overflow(a, b, number);
    case OP_MULTIPLY: return !__builtin_mul_overflow(a, b, number);
    case OP_FLOOR_DIVIDE:
    case OP_MODULO:
        if (a < 0 || b <= 0)
            return false;
        *number = operation == OP_MODULO ? a % b : a / b;
        return true;
    case OP_EQUAL: *number = a == b; return true;
    case OP_NOT_EQUAL: *number = a != b; return true;
    case OP_LESS: *number = a < b; return true;
    case OP_LESS_EQUAL: *number = a <= b; return true;
    case OP_GREATER: *number = a > b; return true;
    case OP_GREATER_EQUAL: *number = a >= b; return true;
    default: return false;
    }
}

typedef struct Function {
    const char *name;
    size_t fewest_arguments, most_arguments;
    bool takes_numbers; // so `call` need not check
    bool (*call)(Workspace *workspace, const Value *arguments, size_t count, Value *result);
} Function;

const Function *function_find(const char *name, Error *error);
