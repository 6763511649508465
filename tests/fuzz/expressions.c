// An expression gives a finite value or a message, and brackets around it change neither.
#include <math.h>
#include <string.h>

#include "core/expr/expr.h"
#include "tests/fuzz/target.h"

static void require_finite(Value value) {
    require(value.kind != VALUE_REAL || isfinite(value.real), "a real is finite");
    require(value.kind != VALUE_BOOL || value.integer == 0 || value.integer == 1,
            "a bool is 0 or 1");
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.count; i++)
        require_finite(value.items[i]);
}

static bool evaluate(const char *source, Arena *arena, Value *result, Error *error) {
    static const Expr trees[] = {{EXPR_VARIABLE, .slot = 0},
                                 {EXPR_VARIABLE, .slot = 1},
                                 {EXPR_VARIABLE, .slot = 2},
                                 {EXPR_VARIABLE, .slot = 3}};
    const Binding names[] = {{"n", trees}, {"m", trees + 1}, {"x", trees + 2}, {"s", trees + 3}};
    const Value values[] = {value_integer(10),
                            value_integer(INT64_MIN),
                            value_real(-2.5),
                            {VALUE_STRING, .string = "f16"}};
    const Expr *tree = expr_parse(arena, source, names, COUNT_OF(names), error);
    return tree && expr_evaluate(tree, values, arena, result, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_ARENA Arena arena = {0};
    const char *source = arena_copy(&arena, (const char *)bytes, length);
    Value value, again;
    Error error;
    if (!evaluate(source, &arena, &value, &error)) {
        require_refusal(&error);
        return 0;
    }
    require_finite(value);
    AUTO_FREE char *bracketed = string_printf("(%s)", source);
    require(evaluate(bracketed, &arena, &again, &error) ? value_equal(value, again)
                                                        : strstr(error.message, "nested") != NULL,
            "brackets change nothing");
    if (value.kind != VALUE_REAL)
        return 0;
    AUTO_TEXT Text written = {0};
    text_add_value(&written, value);
    require(evaluate(written.bytes, &arena, &again, &error) && value_equal(value, again),
            "a real reads back the same");
    return 0;
}
