#include "core/expr/expr.h"
#include "tests/support/harness.h"

// The value as text, or the error. `n` is 10.
static const char *outcome(const char *source) {
    AUTO_ARENA Arena arena = {0};
    const Expr variable = {.kind = EXPR_VARIABLE};
    Error error;
    Value result, n = value_integer(10);
    const Expr *expr = expr_parse(&arena, source, &(Binding){"n", &variable}, 1, &error);
    if (!expr || !expr_evaluate(expr, &n, &arena, &result, &error))
        return format("%s", error.message);
    Text text = {0};
    text_add_value(&text, result);
    return keep(text_take(&text));
}

TEST(values_are_as_in_python) {
    static const char *const cases[][2] = {
        {"1 + 2 * 3", "7"},
        {"(1 + 2) * 3", "9"},
        {"7 / 2", "3.5"},
        {"8 / 2", "4.0"},
        {"-7 // 2", "-4"},
        {"7 // -2", "-4"},
        {"-7 % 3", "2"},
        {"7 % -3", "-2"},
        {"7.5 % 2", "1.5"},
        {"-7.5 // 2", "-4.0"},
        {"1 // 0.1", "9.0"},
        {"-2 ** 2", "-4"},
        {"2 ** 3 ** 2", "512"},
        {"2 ** -1", "0.5"},
        {"(-2) ** 63", "-9223372036854775808"},
        {"1 << 4 | 3 & 6 ^ 1", "19"},
        {"-8 >> 1", "-4"},
        {"~5", "-6"},
        {"1_000 + 0x10 + 1e1", "1026.0"},
        {"0b101 + 0o17 + 1e-400", "20.0"},
        {"True + True", "2"},
        {"True & True", "true"},
        {"10 / (2 ** 53 + 1)", "1.1102230246251563e-15"},
        {"[-0.0, abs(-0.0), 4.0 % -2, 0.0 // -1]", "[-0.0, 0.0, -0.0, -0.0]"},
        {"int(-2.0 ** 63)", "-9223372036854775808"},
        {"32 <= n * 4 <= 39", "false"},
        {"1 < 2 < 3 != 4", "true"},
        {"2 ** 53 + 1 > 2.0 ** 53", "true"},
        {"1 == 1.0 == True", "true"},
        {"0 or 5", "5"},
        {"3 and 0", "0"},
        {"not 1 == 2", "true"},
        {"0 and 1 / 0", "0"},
        {"1 / 0 if n < 5 else 'big'", "big"},
        {"'a' < 'b' and 'a' != 1", "true"},
        {"n in (8, 10)", "true"},
        {"n not in [8, 10]", "false"},
        {"'int' in \"int8\"", "true"},
        {"[1, 2, 3][-1]", "3"},
        {"(1,)", "[1]"},
        {"[2**i for i in range(4)]", "[1, 2, 4, 8]"},
        {"[1] + [2 * i for i in range(1, 3)]", "[1, 2, 4]"},
        {"[n for n in range(n) if n % 4 == 0]", "[0, 4, 8]"},
        {"list(range(6, 0, -2))", "[6, 4, 2]"},
        {"[[i * j for j in range(i)] for i in [1, 3]]", "[[0], [0, 3, 6]]"},
        {"min(3, n, 7) + max([1, 9])", "12"},
        {"ceil_div(n, 4)", "3"},
        {"abs(-3) + len(range(5))", "8"},
        {"int(-2.7) + floor(-2.5) + ceil(2.1)", "-2"},
        {"sqrt(16) + log2(8) + float(1)", "8.0"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(string_equal(outcome(cases[i][0]), cases[i][1]), "%s gave %s", cases[i][0],
               outcome(cases[i][0]));
}

TEST(faults_are_named_with_their_column) {
    static const char *const cases[][2] = {
        {"1 +", "column 4: expected a value, but the expression ends"},
        {"(1", "expected \")\""},
        {"1 2", "column 3: expected an operator, not \"2\""},
        {"2 * nn", "column 5: unknown name \"nn\"; did you mean \"n\"?"},
        {"rang(3)", "did you mean \"range\"?"},
        {"n && 1", "write \"and\""},
        {"n = 1", "write \"==\""},
        {"n \xc3\x97 2", "unexpected character \"\xc3\x97\""},
        {"'open", "never closed"},
        {"12ab", "not a number"},
        {"lambda x: x", "column 9"},
        {"ceil_div(1)", "cannot take 1 arguments"},
        {"[1 for 2 in n]", "expected a name"},
        {"n // 0", "division by zero"},
        {"n % 0.0", "division by zero"},
        {"0 ** -1", "division by zero"},
        {"010", "leading zero"},
        {"1__0", "not a number"},
        {"2 ** 63", "64 bits"},
        {"1 << 63", "64 bits"},
        {"99999999999999999999", "64 bits"},
        {"(-2) ** 63 // -1", "64 bits"},
        {"int(1e30)", "64 bits"},
        {"sqrt(-1)", "not a finite number"},
        {"1 + 'a'", "cannot apply \"+\" to an integer and a string"},
        {"1.5 & 1", "cannot apply"},
        {"[1][1]", "outside a list of 1"},
        {"max([])", "empty list"},
        {"range(1, 2, 0)", "step of zero"},
        {"[i for i in 3]", "cannot loop over an integer"},
        {"range(10**18)", "steps or list items"},
        {"[[i for i in range(9999)] for j in range(9999)]", "steps or list items"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(outcome(cases[i][0]), cases[i][1]);
}

TEST(depth_cannot_exhaust_the_stack) {
    for (const char *const *piece = NAMES("(", "[", "-", "not ", "1+", "2**", "1 if 1 else ", "1<");
         *piece; piece++) {
        AUTO_TEXT Text source = {0};
        for (int i = 0; i < 5000; i++)
            text_add(&source, *piece);
        text_add(&source, "1");
        expect_text(outcome(text_string(&source)), "nested more than");
    }
}

// Each is short to write and quick to make, since its lists share their items.
TEST(work_is_counted_wherever_it_hides) {
    const char *doubling = "[1]";
    for (int i = 0; i < 60; i++)
        doubling = format("[[a, a] for a in %s]", doubling);
    expect_text(outcome(doubling), "steps or list items");
    expect_text(outcome(format("%s == %s", doubling, doubling)), "steps or list items");
    expect_text(outcome("[[a == a for i in a] for a in [range(99999)]]"), "steps or list items");
    expect_text(outcome(format("['x' in '%100000s' for i in range(99999)]", "")),
                "steps or list items");
    expect_text(outcome(format("1%300000s", "")), "longer than 256 KiB");
}

RUN_TESTS(T(work_is_counted_wherever_it_hides), T(values_are_as_in_python),
          T(faults_are_named_with_their_column), T(depth_cannot_exhaust_the_stack))
