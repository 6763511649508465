// Random expressions must give what Python gives, or fail as it does. $TILETUNE_TEST_SEED tries
// others than the usual ones.
#include "core/expr/expr.h"
#include "tests/support/harness.h"

enum { CASES = 20000, MOST_VARIABLES = 8 };

// For each of Python's exceptions, a part of each message that may stand for it.
static const struct {
    const char *exception;
    const char *const *messages;
} faults[] = {
    {"SyntaxError", NAMES("column ")},
    {"ZeroDivisionError", NAMES("division by zero")},
    {"OverflowError", NAMES("the result does not fit in 64 bits", "not a finite number")},
    {"TypeError", NAMES("cannot apply", "() takes", "cannot loop over")},
    {"ValueError", NAMES("negative shift", "empty list", "step of zero", "not a finite number")},
    {"IndexError", NAMES("is outside a list")}};

// Its position among `faults`, or -1 if the message is that of another.
static int find_fault(const char *exception, const char *message) {
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        for (const char *const *part = faults[i].messages; *part; part++)
            if (string_equal(faults[i].exception, exception) && strstr(message, *part) &&
                string_starts_with(message, "column ") == (i == 0))
                return (int)i;
    return -1;
}

// The value as JSON, which keeps bools, integers and reals apart; or NULL.
static json_t *evaluate(const char *source, json_t *variables, Error *error) {
    Expr trees[MOST_VARIABLES];
    Binding bindings[MOST_VARIABLES];
    Value values[MOST_VARIABLES], result;
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        trees[count] = (Expr){.kind = EXPR_VARIABLE, .slot = count};
        bindings[count] = (Binding){name, &trees[count]};
        value_from_json(value, &values[count++]);
    }
    AUTO_ARENA Arena arena = {0};
    const Expr *tree = expr_parse(&arena, source, bindings, count, error);
    return tree && expr_evaluate(tree, values, &arena, &result, error) ? value_to_json(result)
                                                                       : NULL;
}

TEST(random_expressions_agree_with_python) {
    const char *seed = getenv("TILETUNE_TEST_SEED");
    json_t *made =
        output_json(expect_status(run_program("python3", "tests/fixtures/python_expressions.py",
                                              seed ? seed : "1", format("%d", CASES)),
                                  0));
    size_t index, values = 0, differing = 0, met[COUNT_OF(faults)] = {0};
    json_t *python;
    json_array_foreach (json_object_get(made, "cases"), index, python) {
        Error error;
        json_auto_t *own =
            evaluate(json_text_at(python, "source"), json_object_get(made, "variables"), &error);
        int fault = own ? -1 : find_fault(json_text_at(python, "fault"), error.message);
        // As text, which tells 0.0 from -0.0.
        AUTO_FREE char *got = own ? json_to_line(own) : NULL;
        const json_t *value = json_object_get(python, "value");
        AUTO_FREE char *wanted = value ? json_to_line(value) : NULL;
        if (fault >= 0)
            met[fault]++;
        else if (got && wanted && string_equal(got, wanted))
            values++;
        else if (differing++ < 20)
            print_message("%s, not %s\n", keep(json_to_line(python)), got ? got : error.message);
    }
    expect(!differing, "%zu of %d expressions differ", differing, CASES);
    expect(values > CASES / 2, "only %zu expressions have a value", values);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect(met[i] > CASES / 1000, "only %zu gave a %s", met[i], faults[i].exception);
}

RUN_TESTS(T(random_expressions_agree_with_python))
