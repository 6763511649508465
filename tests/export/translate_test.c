// Formulas as C, against the spec's own evaluator.
#include "export/c/defined_names.h"
#include "export/c/translate.h"
#include "tests/support/specs.h"

static const char *const chosen[] = {"a + b",
                                     "a - b",
                                     "a * b",
                                     "a // b",
                                     "a % b",
                                     "a << b",
                                     "a >> b",
                                     "-a",
                                     "abs(a)",
                                     "~a | b ^ 5 & a",
                                     "ceil_div(a, b)",
                                     "a ** abs(b % 70)",
                                     "x ** (b % 9 - 4)",
                                     "a ** -2",
                                     "abs(x) ** 0.5",
                                     "x % 0.3",
                                     "x // -0.25",
                                     "a / b",
                                     "int(x)",
                                     "floor(x)",
                                     "ceil(x)",
                                     "floor(sqrt(a))",
                                     "ceil(log2(a % 2**40))",
                                     "1 / sqrt(a)",
                                     "log2(x)",
                                     "a or b",
                                     "a and b",
                                     "1 if s and a > 0 or b else 0",
                                     "not s",
                                     "s == 'f16'",
                                     "s < 'f2'",
                                     "s in ['f16', 'x', 3]",
                                     "a not in [b, 1, 2.0]",
                                     "[4, 5, 6][b]",
                                     "[a, b][-1]",
                                     "['x', 'f16'][b] == s",
                                     "len([a, b] + [1])",
                                     "max([i * TILE + a % 9 for i in range(4) if i % 2])",
                                     "0 < a <= b < 100",
                                     "b != 0 and 7 // b",
                                     "1 // 0 if a > 5 else 2",
                                     "TILE // 0 if TILE < 0 else a",
                                     "min(sm_count, a) + max_shared + arch",
                                     "float(b) / 2"};

static Bits draw(Bits below) {
    static Bits count;
    return random_bits(11, count++) % below;
}

// Its variables are small, so that reals hold every integer that it meets.
static const char *random_formula(int depth) {
    static const char *const leaves[] = {"(a % 99 - 9)", "(b % 7 - 2)", "TILE", "3", "0", "-2"};
    static const char *const operators[] = {"+", "-", "*", "//", "%", "<", "==", ">=", "and", "or"};
    if (!depth)
        return draw(8) ? leaves[draw(COUNT_OF(leaves))] : "(a % 5 / 4)";
    const char *first = random_formula(depth - 1), *second = random_formula((int)draw(depth));
    switch (draw(10)) {
    case 0: return format("(not %s)", first);
    case 1: return format("%s(%s, %s)", draw(2) ? "min" : "max", first, second);
    case 2: return format("(%s if %s else %s)", random_formula(0), first, second);
    case 3: return format("ceil_div(%s, %s)", first, second);
    default: return format("(%s %s %s)", first, operators[draw(COUNT_OF(operators))], second);
    }
}

static const int64_t integers[] = {0,  1,  -1,   2,          7,         -13,      49,
                                   63, 64, 4096, 3037000500, INT64_MAX, INT64_MIN};
static const double reals[] = {0, 0.9, -2.5, 16, 1e30};
static const char *const strings[] = {"f16", "", "f32"};

static json_t *shape_number(size_t index) {
    return json_pack("{si sI sI sf ss}", "n", 1, "a",
                     (json_int_t)integers[index % COUNT_OF(integers)], "b",
                     (json_int_t)integers[index / COUNT_OF(integers)], "x",
                     reals[index % COUNT_OF(reals)], "s", strings[index % COUNT_OF(strings)]);
}

enum { SHAPE_COUNT = COUNT_OF(integers) * COUNT_OF(integers), RANDOM_FORMULAS = 250 };

static Spec *spec_with(json_t *formulas) {
    json_t *changes = parse("{`shapes`: [{`n`: 1, `a`: 1, `b`: 1, `x`: 0.5, `s`: `f16`}]}");
    json_object_set(changes, "constraints", formulas);
    return saxpy_spec(keep(json_to_line(changes)));
}

static const char *write_program(const Translator *translator) {
    AUTO_TEXT Text text = {0};
    text_add(&text, "#include <stdio.h>\n#include \"export/templates/shared.h\"\n"
                    "#include \"export/templates/arithmetic.h\"\n"
                    "typedef struct { long long n, a, b; double x; const char *s; } Shape;\n"
                    "static const Shape shapes[] = {\n");
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        json_auto_t *shape = shape_number(i);
        for (size_t j = 0; j < translator->shape->count; j++) {
            text_add(&text, j ? ", " : "{");
            c_add_value(&text, c_field_value(&translator->shape->items[j], shape));
        }
        text_add(&text, "},\n");
    }
    text_add(&text, "};\nstatic void show(int *ok, double value) {\n"
                    "    printf(\"%d %a\\n\", *ok, value);\n    *ok = 1;\n}\n"
                    "int main(void) {\n    int sound = 1, *ok = &sound;\n"
                    "    tiletune_limits own = {132, 1000, 90}, *limits = &own;\n"
                    "    for (const Shape *shape = shapes; shape < *(&shapes + 1); shape++) {\n");
    for (size_t i = 0; i < translator->spec->constraint_count; i++) {
        Error error;
        const char *code = translate_real(translator, &translator->spec->constraints[i], &error);
        expect(code, "%s", error.message);
        text_printf(&text, "        show(ok, %s);\n", code);
    }
    text_add(&text, "    }\n}\n");
    return write_file("formulas.c", text.bytes);
}

TEST(c_computes_what_the_spec_does_and_faults_where_it_does) {
    json_auto_t *formulas = json_array();
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        json_array_append_new(formulas, json_string(chosen[i]));
    for (size_t i = 0; i < RANDOM_FORMULAS; i++) // the sum keeps the default from being tested
        json_array_append_new(formulas, json_sprintf("%s + (n - 1)", random_formula(3)));
    Spec *spec = spec_with(formulas);
    CFields shape = {{{"n", "n", C_LONG_LONG},
                      {"a", "a", C_LONG_LONG},
                      {"b", "b", C_LONG_LONG},
                      {"x", "x", C_DOUBLE},
                      {"s", "s", C_STRING}},
                     5};
    json_t *config = spec->variants->default_config;
    AUTO_ARENA Arena arena = {0};
    Translator translator = {
        spec, &shape, variables_make(spec, config, NULL, NULL), {true, true}, &arena};
    expect_status(run_program("cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror",
                              "-fsanitize=undefined", "-fno-sanitize-recover=all", "-I.",
                              write_program(&translator), "-o", sandbox("formulas")),
                  0);
    char *next = (char *)expect_status(run_program(sandbox("formulas")), 0).out;
    Device device = {.sm_count = 132, .max_shared = 1000, .capability = 90};
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        json_auto_t *own = shape_number(i);
        Variables variables = variables_make(spec, config, own, &device);
        for (size_t j = 0; j < spec->constraint_count; j++) {
            bool ok = strtol(next, &next, 10);
            double got = strtod(next, &next), wanted = 0;
            Error error;
            bool sound = formula_number(&spec->constraints[j], &variables, &wanted, &error);
            expect(ok == sound && (!ok || fabs(got - wanted) <= 1e-14 * fabs(wanted)),
                   "%s on %s: %d %.17g, not %d %.17g", spec->constraints[j].text,
                   keep(json_to_line(own)), ok, got, sound, wanted);
        }
    }
    spec_free(spec);
}

TEST(the_names_that_a_source_defines_are_found) {
    json_auto_t *names = defined_names(
        "#include <math.h>\n#define SIZE 4\n"
        "float expf(float); extern int outside; struct timespec *clock_state, other[SIZE];\n"
        "typedef float wide __attribute__((vector_size(32)));\n"
        "uint32_t __attribute__((aligned(64))) counts[2] = {SIZE, 1}, total = (int)sizeof(long);\n"
        "typedef struct pair { int first; enum { LEFT, RIGHT = MAX(1, LEFT) } side; } Pair;\n"
        "static size_t (*const hooks[2])(int unused); typedef void Callback(int code);\n"
        "_Static_assert(SIZE > 1, \"static int text;\"); /* int remark; */\n"
        "static inline uint8_t helper(int x) { static int local; return x; }\n"
        "#if SIZE\nALIGNED(8) void kernel(float *y) {}\n#else\nint spare;\n#endif\n");
    AUTO_FREE const char **list = json_names(names);
    AUTO_TEXT Text text = {0};
    for (const char **name = list; *name; name++)
        text_printf(&text, "%s ", *name);
    assert_string_equal(text.bytes,
                        "clock_state other wide counts total pair LEFT RIGHT Pair hooks "
                        "Callback helper kernel spare ");
}

RUN_TESTS(T(c_computes_what_the_spec_does_and_faults_where_it_does),
          T(the_names_that_a_source_defines_are_found))
