// Parameter importance, on responses whose total Sobol indices are known.
#include "core/device/random.h"
#include "tests/support/harness.h"
#include "web/analysis/importance.h"

enum { PARAMETERS = 5, MOST = 3000 };
static const uint32_t sizes[PARAMETERS] = {4, 4, 4, 2, 40};
static double shares[PARAMETERS];

typedef double Response(const uint32_t *x, double noise);

static double estimate(Response *response, size_t count) {
    static uint32_t positions[MOST][PARAMETERS];
    static double responses[MOST];
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < PARAMETERS; j++)
            positions[i][j] = (uint32_t)(random_bits(1000 + j, i) % sizes[j]);
        responses[i] = response(positions[i], random_unit(2000, i) - 0.5);
    }
    return importance_estimate(&(Observations){count, PARAMETERS, *positions, responses}, shares);
}

static void expect_shares(const double *expected, double tolerance) {
    for (size_t i = 0; i < PARAMETERS; i++)
        expect(fabs(shares[i] - expected[i]) <= tolerance, "share %zu is %g, not %g", i, shares[i],
               expected[i]);
}

static double sum(const uint32_t *x, double noise) {
    return 3.0 * x[0] + 2.0 * x[1] + x[2] + noise;
}

TEST(the_terms_of_a_sum_count_by_their_variance_and_many_values_count_for_nothing) {
    const double expected[] = {9.0 / 14, 4.0 / 14, 1.0 / 14, 0, 0};
    assert_true(estimate(sum, MOST) > 0.98);
    expect_shares(expected, 0.02);
    assert_true(estimate(sum, 100) > 0.8);
    expect_shares(expected, 0.1);
}

// Neither of the pair has any effect on average. Each has a total variance of 1, as has the third.
static double pair(const uint32_t *x, double noise) {
    (void)noise;
    return ((x[0] < 2) == (x[3] < 1) ? 1 : -1) + (x[1] < 2 ? 1 : -1);
}

TEST(parameters_that_matter_only_together_are_found) {
    assert_true(estimate(pair, MOST) > 0.9);
    expect_shares((double[]){1.0 / 3, 1.0 / 3, 0, 1.0 / 3, 0}, 0.05);
}

static double only_noise(const uint32_t *x, double noise) {
    (void)x;
    return noise;
}

static double constant(const uint32_t *x, double noise) {
    (void)x, (void)noise;
    return 0.1;
}

TEST(noise_and_sameness_are_not_explained) {
    assert_true(estimate(only_noise, MOST) < 0);
    assert_true(isnan(estimate(constant, 100)));
    expect_shares((double[PARAMETERS]){0}, 0);
}

RUN_TESTS(T(the_terms_of_a_sum_count_by_their_variance_and_many_values_count_for_nothing),
          T(parameters_that_matter_only_together_are_found),
          T(noise_and_sameness_are_not_explained))
