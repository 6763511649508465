#include "tests/support/harness.h"
#include "workers/runner/power_meter.h"

// A counter that moves ten times a second, on a device that idles until the time 1.
static double counter_at(double time, double phase) {
    double tick = floor((time - phase) * 10) / 10 + phase;
    return 100 * fmin(tick, 1) + 600 * fmax(0, tick - 1);
}

typedef struct {
    double phase, latency; // each reading takes that long, and reads the counter at its end
    double pause_at, pause;
} Polling;

// Returns when the window was complete.
static double measure(PowerMeter *meter, Polling polling) {
    double now = 1;
    while (now < 20) {
        if (polling.pause > 0 && now >= polling.pause_at) {
            now += polling.pause;
            polling.pause = 0;
        }
        if (power_meter_add(meter, now, now + polling.latency,
                            counter_at(now + polling.latency, polling.phase)))
            return now;
        now += polling.latency + 0.001;
    }
    return INFINITY;
}

static void expect_power(const PowerMeter *meter) {
    MetricValue watts = meter->watts;
    expect(watts.low <= 600 && 600 <= watts.high, "%g to %g W", watts.low, watts.high);
    assert_float_equal(watts.value, 600, 600 * meter->tolerance);
    assert_true(watts.high - watts.low < 2.01 * meter->tolerance * watts.value);
}

TEST(the_power_is_right_wherever_the_ticks_fall) {
    for (int step = 0; step < 50; step++) {
        PowerMeter meter = {1.1, 0.2, .tolerance = 0.02};
        assert_true(measure(&meter, (Polling){0.002 * step, .latency = 0.0002}) < 1.41);
        expect_power(&meter);
    }
}

TEST(slow_readings_make_the_window_longer) {
    PowerMeter meter = {1.1, 0.5, .tolerance = 0.02};
    assert_true(measure(&meter, (Polling){0.03, .latency = 0.01}) > 2.1);
    expect_power(&meter);
}

TEST(a_pause_of_the_reader_does_not_spoil_the_power) {
    for (int step = 0; step < 40; step++) {
        PowerMeter meter = {1.1, 0.2, .tolerance = 0.02};
        assert_true(measure(&meter, (Polling){0.03, 0.0002, 1 + 0.01 * step, 0.25}) < 2);
        expect_power(&meter);
    }
}

TEST(readings_that_are_always_slow_end_with_a_wide_interval) {
    PowerMeter meter = {1.1, 0.2, .tolerance = 0.02};
    assert_true(measure(&meter, (Polling){0.03, .latency = 0.06}) < 2.3);
    assert_true(meter.watts.low <= 600 && 600 <= meter.watts.high);
    assert_true(meter.watts.high > 1.1 * meter.watts.low);
}

TEST(a_counter_that_starts_again_starts_the_window_again) {
    PowerMeter meter = {0, 0.2, .tolerance = 0.02};
    bool is_done = false;
    for (int ms = 0; ms < 1000 && !is_done; ms++) {
        int tick = ms / 100;
        is_done = power_meter_add(&meter, ms / 1e3, ms / 1e3, (tick < 3 ? 5000 : 0) + 60 * tick);
    }
    expect_power(&meter);
}

RUN_TESTS(T(the_power_is_right_wherever_the_ticks_fall), T(slow_readings_make_the_window_longer),
          T(a_pause_of_the_reader_does_not_spoil_the_power),
          T(readings_that_are_always_slow_end_with_a_wide_interval),
          T(a_counter_that_starts_again_starts_the_window_again))
