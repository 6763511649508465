// The operators and functions of expressions, on values.
#pragma once

#include "core/expr.h"

// Bounds what one evaluation may cost, so that no spec can hang its reader.
typedef struct {
    Arena *arena;
    size_t steps_left;
    Error *error;
} Workspace;

bool workspace_spend(Workspace *workspace, size_t steps);
// Sets `list` to a new list and returns its items to fill, or NULL if it would be too long.
Value *workspace_list(Workspace *workspace, size_t count, Value *list);

bool operation_apply(Workspace *workspace, Operation operation, Value a, Value b, Value *result);
extern const char *const operation_symbols[];

typedef struct Function {
    const char *name;
    size_t fewest_arguments, most_arguments;
    bool takes_numbers; // so `call` need not check
    bool (*call)(Workspace *workspace, const Value *arguments, size_t count, Value *result);
} Function;

const Function *function_find(const char *name, Error *error);
