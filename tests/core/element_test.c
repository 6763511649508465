#include "core/device/random.h"
#include "tests/support/harness.h"

TEST(known_values_have_their_bits) {
    static const struct {
        ElementType type;
        double value;
        Bits bits;
    } cases[] = {{TYPE_F16, 1, 0x3c00},      {TYPE_F16, -65504, 0xfbff}, {TYPE_F16, 0x1p-24, 1},
                 {TYPE_BF16, 1.5, 0x3fc0},   {TYPE_F8E4M3, 448, 0x7e},   {TYPE_F8E4M3, 0x1p-9, 1},
                 {TYPE_F8E5M2, 57344, 0x7b}, {TYPE_F32, -2, 0xc0000000}, {TYPE_I8, -128, 0x80},
                 {TYPE_U16, 65535, 0xffff},  {TYPE_I64, -1, ~0ULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Bits stored[2] = {0}; // room for the widest type
        element_store(stored, cases[i].type, 0, cases[i].value);
        assert_int_equal(stored[0], cases[i].bits);
        assert_int_equal(stored[1], 0);
        assert_true(element_decode(cases[i].type, cases[i].bits) == cases[i].value);
    }
    assert_true(isinf(element_decode(TYPE_F16, 0x7c00)) &&
                isinf(element_decode(TYPE_F8E5M2, 0x7c)));
    assert_true(isnan(element_decode(TYPE_F8E4M3, 0x7f)) &&
                isnan(element_decode(TYPE_BF16, 0xffff)));
}

TEST(small_floats_round_to_nearest_even_and_saturate) {
    for (ElementType type = TYPE_F16; type <= TYPE_F8E5M2; type++) {
        for (Bits bits = 0; bits < small_float_largest(type); bits++) {
            double value = element_decode(type, bits),
                   half_step = (element_decode(type, bits + 1) - value) / 2;
            assert_int_equal(element_encode(type, value + 0.99 * half_step), bits);
            assert_int_equal(element_encode(type, value + half_step), bits + bits % 2);
        }
        assert_int_equal(element_encode(type, 1e300), small_float_largest(type));
    }
    assert_int_equal(element_encode(TYPE_I8, 300), 127);
    assert_int_equal(element_encode(TYPE_U8, -3), 0);
    assert_int_equal(element_encode(TYPE_U64, 1e30), ~0ULL);
}

TEST(distributions_have_their_moments_and_tails) {
    static const struct {
        Distribution from;
        double mean, variance, beyond_four;
    } cases[] = {{{DISTRIBUTION_NORMAL, 0, 1, 0}, 0, 1, 6.3e-5},
                 {{DISTRIBUTION_UNIFORM, -1, 4, 0}, 1, 16.0 / 12, 0},
                 {{DISTRIBUTION_LAPLACE, 0, 1, 0}, 0, 2, 0.01832},
                 {{DISTRIBUTION_STUDENT_T, 0, 1, 6}, 0, 1.5, 0.00712},
                 {{DISTRIBUTION_LOGNORMAL, 0, 1, 0.5}, 1.1331, 0.3647, 0.00278}};
    enum { COUNT = 400000 };
    AUTO_FREE double *values = allocate(COUNT, sizeof *values);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double mean = 0, square = 0, beyond_four = 0;
        for (Bits j = 0; j < COUNT; j++) {
            random_store(values, TYPE_F64, j, &cases[i].from, 7);
            mean += values[j] / COUNT;
            square += values[j] * values[j] / COUNT;
            beyond_four += (fabs(values[j]) > 4) / (double)COUNT;
        }
        assert_true(fabs(mean - cases[i].mean) < 0.01);
        assert_true(fabs(square - mean * mean - cases[i].variance) < 0.02 * cases[i].variance);
        assert_true(fabs(beyond_four - cases[i].beyond_four) <=
                    4 * sqrt(cases[i].beyond_four / COUNT));
    }
}

RUN_TESTS(T(known_values_have_their_bits), T(small_floats_round_to_nearest_even_and_saturate),
          T(distributions_have_their_moments_and_tails))
