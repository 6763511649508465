#include <string.h>

#include "core/expr/builtins.h"

// A failed evaluation is charged for formatting its error message.
enum { BYTES_A_STEP = 16, STEPS_A_FAULT = 100 };

// The variables of the comprehensions being evaluated, innermost first.
typedef struct Loop {
    Value variable;
    const struct Loop *outer;
} Loop;

typedef struct {
    Workspace workspace;
    const Value *variables;
} Evaluation;

bool workspace_spend(Workspace *workspace, size_t steps) {
    if (steps > workspace->steps_left)
        return fail(workspace->error, ERROR_INPUT, "it takes more than %d steps or list items",
                    MOST_STEPS);
    workspace->steps_left -= steps;
    return true;
}

static bool spend_on(Workspace *workspace, Value value, int depth) {
    if (value.kind == VALUE_STRING)
        return workspace_spend(workspace, strlen(value.string) / BYTES_A_STEP);
    if (value.kind != VALUE_LIST)
        return true;
    if (depth > DEEPEST_NESTING)
        return fail(workspace->error, ERROR_INPUT, "a list is nested more than %d deep",
                    DEEPEST_NESTING);
    bool afforded = workspace_spend(workspace, value.count);
    for (size_t i = 0; afforded && i < value.count; i++)
        afforded = spend_on(workspace, value.items[i], depth + 1);
    return afforded;
}

bool workspace_spend_on(Workspace *workspace, Value value) {
    return spend_on(workspace, value, 1);
}

Value *workspace_list(Workspace *workspace, size_t count, Value *list) {
    if (!workspace_spend(workspace, count))
        return NULL;
    Value *items = arena_allocate(workspace->arena, count, sizeof *items);
    *list = (Value){.kind = VALUE_LIST, .items = items, .count = count};
    return items;
}

static bool evaluate(Evaluation *evaluation, const Expr *expr, const Loop *loop, Value *result);

static bool evaluate_operands(Evaluation *evaluation, const Expr *expr, const Loop *loop,
                              Value *list) {
    Value *items = workspace_list(&evaluation->workspace, expr->operand_count, list);
    for (size_t i = 0; items && i < expr->operand_count; i++)
        if (!evaluate(evaluation, expr->operands[i], loop, &items[i]))
            return false;
    return items;
}

static bool evaluate_call(Evaluation *evaluation, const Expr *expr, const Loop *loop,
                          Value *result) {
    Value arguments;
    if (!evaluate_operands(evaluation, expr, loop, &arguments))
        return false;
    for (size_t i = 0; expr->function->takes_numbers && i < arguments.count; i++)
        if (!value_is_number(arguments.items[i]))
            return fail(evaluation->workspace.error, ERROR_INPUT, "%s() takes a number, not %s",
                        expr->function->name, value_kind_name(arguments.items[i]));
    return expr->function->call(&evaluation->workspace, arguments.items, arguments.count, result);
}

static bool evaluate_comprehension(Evaluation *evaluation, const Expr *expr, const Loop *outer,
                                   Value *result) {
    Value sequence;
    if (!evaluate(evaluation, expr->operands[1], outer, &sequence))
        return false;
    if (sequence.kind != VALUE_LIST)
        return fail(evaluation->workspace.error, ERROR_INPUT, "cannot loop over %s",
                    value_kind_name(sequence));
    Value *items = workspace_list(&evaluation->workspace, sequence.count, result);
    if (!items)
        return false;
    result->count = 0;
    for (size_t i = 0; i < sequence.count; i++) {
        Loop loop = {sequence.items[i], outer};
        Value wanted = value_bool(true);
        if (expr->operand_count > 2 && !evaluate(evaluation, expr->operands[2], &loop, &wanted))
            return false;
        if (value_truth(wanted) &&
            !evaluate(evaluation, expr->operands[0], &loop, &items[result->count++]))
            return false;
    }
    return true;
}

static Value loop_variable(const Loop *loop, size_t levels_out) {
    for (; loop; loop = loop->outer)
        if (levels_out-- == 0)
            return loop->variable;
    __builtin_unreachable(); // the parser resolved the name to an enclosing comprehension
}

// Most operands are names and numbers, which need neither a call nor a copy. NULL on an error.
static inline const Value *operand_value(Evaluation *evaluation, const Expr *expr, const Loop *loop,
                                         Value *place) {
    if (expr->kind == EXPR_VARIABLE)
        return &evaluation->variables[expr->slot];
    if (expr->kind == EXPR_CONSTANT)
        return &expr->constant;
    return evaluate(evaluation, expr, loop, place) ? place : NULL;
}

static bool evaluate_operation(Evaluation *evaluation, const Expr *expr, const Loop *loop,
                               Value *result) {
    Value places[2];
    const Value *a = operand_value(evaluation, expr->operands[0], loop, &places[0]);
    const Value *b = a ? operand_value(evaluation, expr->operands[1], loop, &places[1]) : NULL;
    return b && (operation_apply_simply(expr->operation, a, b, result) ||
                 operation_apply(&evaluation->workspace, expr->operation, *a, *b, result));
}

static bool evaluate(Evaluation *evaluation, const Expr *expr, const Loop *loop, Value *result) {
    if (!workspace_spend(&evaluation->workspace, 1))
        return false;
    switch (expr->kind) {
    case EXPR_CONSTANT: *result = expr->constant; return true;
    case EXPR_VARIABLE: *result = evaluation->variables[expr->slot]; return true;
    case EXPR_LOOP_VARIABLE: *result = loop_variable(loop, expr->slot); return true;
    case EXPR_OPERATION: return evaluate_operation(evaluation, expr, loop, result);
    case EXPR_LIST: return evaluate_operands(evaluation, expr, loop, result);
    case EXPR_CALL: return evaluate_call(evaluation, expr, loop, result);
    case EXPR_COMPREHENSION: return evaluate_comprehension(evaluation, expr, loop, result);
    default: break;
    }

    Value first;
    if (!evaluate(evaluation, expr->operands[0], loop, &first))
        return false;
    switch (expr->kind) {
    case EXPR_NOT: *result = value_bool(!value_truth(first)); return true;
    case EXPR_CONDITIONAL:
        return evaluate(evaluation, expr->operands[value_truth(first) ? 1 : 2], loop, result);
    default: // and, or
        *result = first;
        return value_truth(first) == (expr->kind == EXPR_OR) ||
               evaluate(evaluation, expr->operands[1], loop, result);
    }
}

bool expr_evaluate_within(const Expr *expr, const Value *variables, Arena *arena,
                          uint64_t *allowance, Value *result, Error *error) {
    if (*allowance) {
        Evaluation evaluation = {{arena, MOST_STEPS, error}, variables};
        Workspace reading = evaluation.workspace; // the caller may print or compare the result
        bool evaluated = evaluate(&evaluation, expr, NULL, result) &&
                         (value_is_number(*result) || workspace_spend_on(&reading, *result));
        uint64_t steps = (MOST_STEPS - evaluation.workspace.steps_left) +
                         (MOST_STEPS - reading.steps_left) + (evaluated ? 0 : STEPS_A_FAULT);
        *allowance -= steps < *allowance ? steps : *allowance;
        if (*allowance || !evaluated)
            return evaluated;
    }
    return fail(error, ERROR_INPUT,
                "it and the expressions before it take too many steps together");
}

bool expr_evaluate(const Expr *expr, const Value *variables, Arena *arena, Value *result,
                   Error *error) {
    uint64_t allowance = UINT64_MAX;
    return expr_evaluate_within(expr, variables, arena, &allowance, result, error);
}
