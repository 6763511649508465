// The spec's expressions: a subset of Python, with Python's arithmetic on checked 64-bit integers.
// A tree is immutable once parsed, and lives in the arena that it was parsed into.
#pragma once

#include "core/expr/value.h"

typedef enum {
    EXPR_CONSTANT,
    EXPR_VARIABLE,      // `slot` indexes the variables given to expr_evaluate
    EXPR_LOOP_VARIABLE, // `slot` is 0 for the innermost comprehension, 1 for the next
    EXPR_LIST,
    EXPR_COMPREHENSION, // item, sequence, and optionally a condition
    EXPR_CONDITIONAL,   // condition, then, else
    EXPR_AND,
    EXPR_OR,
    EXPR_NOT,
    EXPR_OPERATION, // `operation` on two operands; a < b < c becomes a < b and b < c
    EXPR_CALL,
} ExprKind;

typedef enum {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_IN,
    OP_NOT_IN,
    OP_INDEX,
} Operation;

// What an expression's value depends on, apart from parameters.
enum { NEEDS_SHAPE = 1, NEEDS_DEVICE = 2, NEEDS_SEED = 4, NEEDS_COLUMN = 8, NEEDS_INFINITY = 16 };

typedef struct Expr {
    ExprKind kind;
    Operation operation;
    Value constant;
    size_t slot;
    const struct Function *function;
    const struct Expr **operands;
    size_t operand_count;
    unsigned depth;      // of this subtree; the parser limits it
    unsigned terms;      // its nodes, counting a shared one at each use; also limited
    unsigned needs;      // NEEDS_ flags of the whole tree
    uint64_t parameters; // bit i: the tree reads parameter i
} Expr;

// A name and the tree that it refers to: an EXPR_VARIABLE, or a whole named expression.
typedef struct {
    const char *name;
    const Expr *meaning;
} Binding;

// Whether the word is a keyword or a function, and so cannot be used as a name.
bool expr_is_keyword(const char *word);
// Fails with ERROR_INPUT and the column of the mistake.
const Expr *expr_parse(Arena *arena, const char *source, const Binding *bindings,
                       size_t binding_count, Error *error);

// Lists and strings in the result live in `arena`, the tree or the variables. Fails with
// ERROR_INPUT on a division by zero, an overflow, mismatched types or too much work.
bool expr_evaluate(const Expr *expr, const Value *variables, Arena *arena, Value *result,
                   Error *error);
// The same, but it subtracts its steps from `allowance`, which limits many evaluations together. If
// the allowance is too small, it is set to 0.
bool expr_evaluate_within(const Expr *expr, const Value *variables, Arena *arena,
                          uint64_t *allowance, Value *result, Error *error);
