#include <math.h>

#include "core/expr/builtins.h"

static bool need_list(Workspace *workspace, const char *function, Value value) {
    return value.kind == VALUE_LIST ||
           fail(workspace->error, ERROR_INPUT, "%s() takes a list, not %s", function,
                value_kind_name(value));
}

static bool extreme(Workspace *workspace, Operation better, const Value *values, size_t count,
                    Value *result) {
    const char *name = better == OP_LESS ? "min" : "max";
    if (count == 1) {
        if (!need_list(workspace, name, values[0]) || !workspace_spend(workspace, values[0].count))
            return false;
        count = values[0].count;
        values = values[0].items;
    }
    if (count == 0)
        return fail(workspace->error, ERROR_INPUT, "%s() of an empty list", name);
    *result = values[0];
    for (size_t i = 1; i < count; i++) {
        Value wins;
        if (!operation_apply(workspace, better, values[i], *result, &wins))
            return false;
        if (wins.integer)
            *result = values[i];
    }
    return true;
}

static bool call_min(Workspace *workspace, const Value *arguments, size_t count, Value *result) {
    return extreme(workspace, OP_LESS, arguments, count, result);
}

static bool call_max(Workspace *workspace, const Value *arguments, size_t count, Value *result) {
    return extreme(workspace, OP_GREATER, arguments, count, result);
}

static bool call_range(Workspace *workspace, const Value *arguments, size_t count, Value *result) {
    for (size_t i = 0; i < count; i++)
        if (arguments[i].kind == VALUE_REAL)
            return fail(workspace->error, ERROR_INPUT, "range() takes integers");
    int64_t start = count > 1 ? arguments[0].integer : 0;
    int64_t stop = arguments[count > 1].integer;
    int64_t step = count > 2 ? arguments[2].integer : 1;
    if (step == 0)
        return fail(workspace->error, ERROR_INPUT, "range() cannot take a step of zero");
    // Unsigned, because the distance between two int64 values may not fit in one.
    uint64_t span = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    bool empty = step > 0 ? stop <= start : stop >= start;
    Value *items = workspace_list(workspace, empty ? 0 : (span - 1) / stride + 1, result);
    for (size_t i = 0; items && i < result->count; i++)
        items[i] = value_integer((int64_t)((uint64_t)start + i * (uint64_t)step));
    return items;
}

static bool call_ceil_div(Workspace *workspace, const Value *arguments, size_t count,
                          Value *result) {
    (void)count;
    Value negated, floored, minus = value_integer(-1);
    return operation_apply(workspace, OP_MULTIPLY, minus, arguments[0], &negated) &&
           operation_apply(workspace, OP_FLOOR_DIVIDE, negated, arguments[1], &floored) &&
           operation_apply(workspace, OP_MULTIPLY, minus, floored, result);
}

static bool rounded(Workspace *workspace, double (*rule)(double), Value number, Value *result) {
    *result = value_integer(0);
    return value_as_integer(number.kind == VALUE_REAL ? value_real(rule(number.real)) : number,
                            &result->integer) ||
           fail(workspace->error, ERROR_INPUT, "the result does not fit in 64 bits");
}

static bool finite_real(Workspace *workspace, double real, Value *result) {
    *result = value_real(real);
    return isfinite(real) ||
           fail(workspace->error, ERROR_INPUT, "the result is not a finite number");
}

// Defines a function of one argument, `x`, by an expression that sets `result` and says if it did.
#define UNARY(name, body)                                                                          \
    static bool call_##name(Workspace *workspace, const Value *arguments, size_t count,            \
                            Value *result) {                                                       \
        (void)count;                                                                               \
        Value x = arguments[0];                                                                    \
        return (body);                                                                             \
    }

UNARY(abs, operation_apply(workspace, OP_MULTIPLY, x,
                           value_integer(signbit(value_as_real(x)) ? -1 : 1), result))
UNARY(int, rounded(workspace, trunc, x, result))
UNARY(floor, rounded(workspace, floor, x, result))
UNARY(ceil, rounded(workspace, ceil, x, result))
UNARY(float, finite_real(workspace, value_as_real(x), result))
UNARY(sqrt, finite_real(workspace, sqrt(value_as_real(x)), result))
UNARY(log2, finite_real(workspace, log2(value_as_real(x)), result))
UNARY(list, need_list(workspace, "list", x) && (*result = x, true))
UNARY(len, need_list(workspace, "len", x) && (*result = value_integer((int64_t)x.count), true))

static const Function functions[] = {
    {"abs", 1, 1, true, call_abs},           {"ceil", 1, 1, true, call_ceil},
    {"ceil_div", 2, 2, true, call_ceil_div}, {"float", 1, 1, true, call_float},
    {"floor", 1, 1, true, call_floor},       {"int", 1, 1, true, call_int},
    {"len", 1, 1, false, call_len},          {"list", 1, 1, false, call_list},
    {"log2", 1, 1, true, call_log2},         {"max", 1, SIZE_MAX, false, call_max},
    {"min", 1, SIZE_MAX, false, call_min},   {"range", 1, 3, true, call_range},
    {"sqrt", 1, 1, true, call_sqrt},
};

const Function *function_find(const char *name, Error *error) {
    const char *names[COUNT_OF(functions) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (string_equal(functions[i].name, name))
            return &functions[i];
        names[i] = functions[i].name;
    }
    error_unknown_name(error, "function", name, names);
    return NULL;
}
