#include <math.h>
#include <string.h>

#include "core/expr/builtins.h"

const char *const operation_symbols[] = {
    "+", "-",  "*",  "/", "//", "%", "**", "<<", ">>",     "&", "|",
    "^", "==", "!=", "<", "<=", ">", ">=", "in", "not in", "[]"};

static bool overflow(Error *error) {
    return fail(error, ERROR_INPUT, "the result does not fit in 64 bits");
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *power) {
    for (*power = 1; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*power, base, power))
            return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return false;
    }
    return true;
}

// Returns false on overflow. Divisors are not zero; exponents and shifts are not negative.
static bool integer_operation(Operation operation, int64_t a, int64_t b, int64_t *result) {
    switch (operation) {
    case OP_ADD: return !__builtin_add_overflow(a, b, result);
    case OP_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
    case OP_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
    case OP_POWER: return integer_power(a, b, result);
    case OP_FLOOR_DIVIDE:
        if (b == -1)
            return !__builtin_sub_overflow(0, a, result);
        *result = a / b - (a % b != 0 && (a < 0) != (b < 0));
        return true;
    case OP_MODULO:
        *result = b == -1 ? 0 : a % b;
        if (*result != 0 && (*result < 0) != (b < 0))
            *result += b;
        return true;
    case OP_SHIFT_LEFT:
        *result = 0;
        return a == 0 || (b < 64 && !__builtin_mul_overflow(a, UINT64_C(1) << b, result));
    case OP_SHIFT_RIGHT: *result = a >> (b < 63 ? b : 63); return true;
    case OP_BIT_AND: *result = a & b; return true;
    case OP_BIT_OR: *result = a | b; return true;
    default: *result = a ^ b; return true;
    }
}

static uint64_t magnitude(int64_t number) {
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

// Divides exactly and rounds once. Converting both to doubles first would round three times.
static double integer_quotient(int64_t a, int64_t b) {
    int shift = 64 + __builtin_clzll(magnitude(a) | 1);
    __uint128_t scaled = (__uint128_t)magnitude(a) << shift;
    __uint128_t quotient = scaled / magnitude(b) | (scaled % magnitude(b) != 0);
    return ldexp((a < 0) != (b < 0) ? -(double)quotient : (double)quotient, -shift);
}

static double real_modulo(double a, double b) {
    double remainder = fmod(a, b);
    if (remainder == 0)
        return copysign(0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// The computed quotient is an integer apart from rounding error, so it is rounded to the nearest
// one. A half rounds down, as in Python.
static double real_floor_divide(double a, double b) {
    double remainder = fmod(a, b);
    double quotient = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0));
    if (quotient == 0)
        return copysign(0, a / b);
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

static double real_operation(Operation operation, double a, double b) {
    switch (operation) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_FLOOR_DIVIDE: return real_floor_divide(a, b);
    case OP_MODULO: return real_modulo(a, b);
    default: return pow(a, b);
    }
}

static bool mismatch(Operation operation, Value a, Value b, Error *error) {
    return fail(error, ERROR_INPUT, "cannot apply \"%s\" to %s and %s",
                operation_symbols[operation], value_kind_name(a), value_kind_name(b));
}

static bool arithmetic(Operation operation, Value a, Value b, Value *result, Error *error) {
    bool whole = a.kind != VALUE_REAL && b.kind != VALUE_REAL;
    if (!value_is_number(a) || !value_is_number(b) || (!whole && operation >= OP_SHIFT_LEFT))
        return mismatch(operation, a, b, error);
    double right = value_as_real(b);
    if ((operation >= OP_DIVIDE && operation <= OP_MODULO && right == 0) ||
        (operation == OP_POWER && right < 0 && !value_truth(a)))
        return fail(error, ERROR_INPUT, "division by zero");
    if ((operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT) && right < 0)
        return fail(error, ERROR_INPUT, "negative shift count");
    if (whole && operation != OP_DIVIDE && !(operation == OP_POWER && right < 0)) {
        bool logical = operation >= OP_BIT_AND && a.kind == VALUE_BOOL && b.kind == VALUE_BOOL;
        *result = logical ? value_bool(false) : value_integer(0);
        return integer_operation(operation, a.integer, b.integer, &result->integer) ||
               overflow(error);
    }
    *result = value_real(whole && operation == OP_DIVIDE
                             ? integer_quotient(a.integer, b.integer)
                             : real_operation(operation, value_as_real(a), right));
    return isfinite(result->real) || !isfinite(value_as_real(a)) || !isfinite(right) ||
           fail(error, ERROR_INPUT, "the result is not a finite number");
}

static bool order(Operation operation, Value a, Value b, Value *result, Error *error) {
    bool strings = a.kind == VALUE_STRING && b.kind == VALUE_STRING;
    if (!strings && !(value_is_number(a) && value_is_number(b)))
        return mismatch(operation, a, b, error);
    int sign = value_compare(a, b);
    if (sign == 0)
        *result = value_bool(operation == OP_LESS_EQUAL || operation == OP_GREATER_EQUAL);
    else
        *result = value_bool((sign < 0) == (operation == OP_LESS || operation == OP_LESS_EQUAL));
    return true;
}

static bool membership(Operation operation, Value a, Value b, Value *result, Error *error) {
    bool found = false;
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING)
        found = strstr(b.string, a.string);
    else if (b.kind != VALUE_LIST)
        return mismatch(operation, a, b, error);
    for (size_t i = 0; b.kind == VALUE_LIST && i < b.count && !found; i++)
        found = value_equal(a, b.items[i]);
    *result = value_bool(found == (operation == OP_IN));
    return true;
}

static bool subscript(Value list, Value index, Value *result, Error *error) {
    if (list.kind != VALUE_LIST || index.kind > VALUE_INTEGER)
        return mismatch(OP_INDEX, list, index, error);
    int64_t position = index.integer < 0 ? index.integer + (int64_t)list.count : index.integer;
    if (position < 0 || (size_t)position >= list.count)
        return fail(error, ERROR_INPUT, "index %lld is outside a list of %zu",
                    (long long)index.integer, list.count);
    *result = list.items[position];
    return true;
}

static bool concatenate(Workspace *workspace, Value a, Value b, Value *result) {
    Value *items = workspace_list(workspace, a.count + b.count, result);
    for (size_t i = 0; items && i < result->count; i++)
        items[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    return items;
}

bool operation_apply(Workspace *workspace, Operation operation, Value a, Value b, Value *result) {
    // Only `b` is charged for, since a comparison never reads more of `a` than of `b`.
    if (operation >= OP_EQUAL && operation <= OP_NOT_IN && !workspace_spend_on(workspace, b))
        return false;
    switch (operation) {
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        *result = value_bool(value_equal(a, b) == (operation == OP_EQUAL));
        return true;
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_GREATER:
    case OP_GREATER_EQUAL: return order(operation, a, b, result, workspace->error);
    case OP_IN:
    case OP_NOT_IN: return membership(operation, a, b, result, workspace->error);
    case OP_INDEX: return subscript(a, b, result, workspace->error);
    default:
        if (operation == OP_ADD && a.kind == VALUE_LIST && b.kind == VALUE_LIST)
            return concatenate(workspace, a, b, result);
        return arithmetic(operation, a, b, result, workspace->error);
    }
}
