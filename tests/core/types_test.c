// The names of element types, the widest of several, and conversions between them.
#include "core/spec/types.h"

#include "tests/support/specs.h"

TEST(pytorchs_and_numpys_names_are_known) {
    static const char *const cases[][2] = {
        {"torch.float16", "f16"}, {"half", "f16"},           {"np.float64", "f64"},
        {"float", "f32"},         {"torch.long", "i64"},     {"numpy.uint8", "u8"},
        {"torch.bool", "bool"},   {"complex128", "c128"},    {"float8_e4m3fn", "f8e4m3"},
        {"torch.cfloat", "c64"},  {"torch.bfloat16", "bf16"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(type_find(cases[i][0]), names_find(type_names, cases[i][1]));
    for (const char *const *name = NAMES("", "torch.", "np.int", "float8_e4m3fnuz", "jax.float32");
         *name; name++)
        assert_int_equal(type_find(*name), -1);
}

TEST(the_widest_type_holds_every_value_of_each) {
    static const char *const cases[][3] = {
        {"f16", "f32", "f32"},  {"f16", "bf16", "f32"},      {"f8e4m3", "f8e5m2", "f16"},
        {"i8", "u8", "i16"},    {"bool", "u8", "u8"},        {"i32", "f32", "f64"},
        {"i8", "bf16", "bf16"}, {"f8e4m3", "bf16", "bf16"},  {"c32", "c64", "c64"},
        {"i16", "i64", "i64"},  {"bf16", "bfloat16", "bf16"}};
    const Expr variable = {.kind = EXPR_VARIABLE, .parameters = 1};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value values[] = {{VALUE_STRING, .string = cases[i][0]},
                          {VALUE_STRING, .string = cases[i][1]}};
        Spec spec = {.parameters = &(Parameter){"T", values, .count = 2}, .parameter_count = 1};
        ElementType widest;
        Error error;
        expect_done(type_evaluate_widest(&spec, &(Choice){.formula.tree = &variable},
                                         &(Variables){0}, &widest, &error));
        assert_string_equal(type_names[widest], cases[i][2]);
    }
}

TEST(complex_and_bool_elements_are_converted_and_drawn) {
    float pairs[] = {1, 2, 0, 0, 0.5F, -4};
    double wide[6] = {0};
    unsigned char flags[3];
    for (Bits i = 0; i < 3; i++) {
        element_convert(wide, TYPE_C128, pairs, TYPE_C64, i);
        element_convert(flags, TYPE_BOOL, pairs, TYPE_C64, i);
    }
    assert_true(wide[1] == 2 && wide[4] == 0.5 && wide[5] == -4);
    assert_memory_equal(flags, "\1\0\1", 3);
    random_store(wide, TYPE_C128, 0, &(Distribution){DISTRIBUTION_CONSTANT, .offset = 3}, 1);
    random_store(wide, TYPE_C128, 1, &(Distribution){DISTRIBUTION_NORMAL, .scale = 1}, 1);
    assert_true(element_load(wide, TYPE_C128, 0) == 3 &&
                element_load_imaginary(wide, TYPE_C128, 0) == 0);
    double imaginary = element_load_imaginary(wide, TYPE_C128, 1);
    assert_true(imaginary != 0 && imaginary != element_load(wide, TYPE_C128, 1));
    int trues = 0;
    for (Bits seed = 0; seed < 1000; seed++) {
        random_store(flags, TYPE_BOOL, 0, &(Distribution){DISTRIBUTION_NORMAL, .scale = 1}, seed);
        trues += flags[0];
    }
    assert_in_range(trues, 450, 550);
}

RUN_TESTS(T(pytorchs_and_numpys_names_are_known), T(the_widest_type_holds_every_value_of_each),
          T(complex_and_bool_elements_are_converted_and_drawn))
