// The sampling rules, on a simulated clock.
#include "core/device/random.h"
#include "tests/support/harness.h"
#include "workers/runner/samples.h"

static struct {
    double now, ms, noise;
    Bits runs, cold_runs;
} device;

static double now(void) {
    return device.now;
}

static bool run(void *context, double *ms, Error *error) {
    (void)context, (void)error;
    double coldness = device.runs < device.cold_runs ? (double)(device.cold_runs - device.runs) : 0;
    *ms = device.ms * (1 + 0.2 * coldness + device.noise * (random_unit(1, device.runs++) - 0.5));
    device.now += *ms / 1e3;
    return true;
}

static Samples collect_against(double ms_to_beat, double ms, double noise, Bits cold_runs,
                               double deadline) {
    device = (__typeof__(device)){.ms = ms, .noise = noise, .cold_runs = cold_runs};
    Samples samples = {0};
    Error error;
    assert_true(
        samples_collect(&samples, (Timer){run, now, NULL}, ms, ms_to_beat, deadline, &error));
    return samples;
}

static Samples collect(double ms, double noise, int cold_runs, double deadline) {
    return collect_against(INFINITY, ms, noise, cold_runs, deadline);
}

TEST(only_a_sure_loser_is_sampled_briefly) {
    assert_int_equal(collect_against(0.09, 0.1, 0.001, 0, 10).count, 10);
    assert_int_equal(collect_against(0.099, 0.1, 0.001, 0, 10).count, MOST_SAMPLES);
}

TEST(warming_up_lasts_until_the_times_are_stable) {
    Samples samples = collect(1, 0, 12, 10);
    assert_true(samples_estimate(&samples).high == 1 && samples.values[0] == 1);
}

TEST(noise_buys_more_samples_up_to_a_limit) {
    assert_in_range(collect(1, 0.001, 0, 10).count, 10, 22);
    assert_in_range(collect(1, 0.03, 0, 10).count, 23, 90);
    assert_in_range(collect(1, 0.5, 0, 10).count, 90, 110);
    assert_int_equal(collect(900, 0.5, 0, 10).count, 3);
    assert_int_equal(collect(900, 0, 0, 1).count, 1); // a second run would pass the deadline
}

TEST(the_interval_holds_the_true_median_nineteen_times_in_twenty) {
    int held = 0;
    for (Bits seed = 0; seed < 2000; seed++) {
        Samples samples = {.count = 40};
        for (size_t i = 0; i < samples.count; i++)
            samples.values[i] = random_unit(seed, i);
        Estimate estimate = samples_estimate(&samples);
        held += estimate.low <= 0.5 && 0.5 <= estimate.high;
    }
    assert_in_range(held, 1880, 1960);
}

TEST(a_time_must_be_positive_and_finite) {
    const double times[] = {0, -1, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        Samples samples = {0};
        Error error;
        assert_false(samples_add(&samples, times[i], &error));
    }
}

TEST(a_race_is_unclear_until_it_is_won_or_close) {
    Estimate best = {1, 0.99, 1.01};
    assert_true(race_is_unclear(best, (Estimate){1.09, 1, 1.2}, 0.04));
    assert_true(race_is_unclear((Estimate){1, 0.9, 1.1}, (Estimate){1.09, 1.08, 1.1}, 0.04));
    assert_false(race_is_unclear(best, (Estimate){1.09, 1.02, 1.2}, 0.04));
    assert_false(race_is_unclear(best, (Estimate){1.01, 1, 1.02}, 0.04));
}

RUN_TESTS(T(only_a_sure_loser_is_sampled_briefly), T(a_race_is_unclear_until_it_is_won_or_close),
          T(warming_up_lasts_until_the_times_are_stable), T(noise_buys_more_samples_up_to_a_limit),
          T(the_interval_holds_the_true_median_nineteen_times_in_twenty),
          T(a_time_must_be_positive_and_finite))
