#include "workers/runner/energy.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/clock.h"
#include "core/plan/energy_bursts.h"
#include "workers/runner/power_meter.h"

static const double ROUGH_TOLERANCE = 0.05, PRECISE_TOLERANCE = 0.02;
static const double POLL_SECONDS = 0.001, REPORT_SECONDS = 0.02;
// Both limits must pass, so that a pause of the whole process is not taken for a stuck counter.
static const double STUCK_SECONDS = 1;
enum { STUCK_READINGS = 200 };

// A reading can take milliseconds, so another thread makes them while this one keeps the device
// busy.
typedef struct {
    const Backend *backend;
    PowerMeter meter;
    atomic_bool is_over;
    bool has_failed;
    Error error;
} Reader;

static bool read_until_done(Reader *reader) {
    double moved_at = clock_now();
    for (int unmoved = 0; !reader->is_over; clock_sleep(POLL_SECONDS)) {
        double asked = clock_now(), joules;
        if (!reader->backend->read_energy(&joules, &reader->error))
            return false;
        unmoved = joules == reader->meter.last_joules ? unmoved + 1 : 0;
        moved_at = unmoved ? moved_at : asked;
        if (unmoved > STUCK_READINGS && asked > moved_at + STUCK_SECONDS)
            return fail(&reader->error, ERROR_ENVIRONMENT,
                        "the device's energy counter does not move; tune with --objective time");
        if (power_meter_add(&reader->meter, asked, clock_now(), joules))
            break;
    }
    return true;
}

static void *read_in_thread(void *context) {
    Reader *reader = context;
    reader->has_failed = !read_until_done(reader);
    reader->is_over = true;
    return NULL;
}

bool energy_check_counter(const Runner *runner, Error *error) {
    double joules;
    return !runner_measures_energy(runner) || runner->backend->read_energy(&joules, error);
}

typedef struct {
    double run_ms, busy_share;
} Load;

// Leaves out the runs that end while the clocks settle, unless there are no others.
static Load keep_busy(Candidate *candidate, size_t place, Reader *reader, double settled) {
    double began = clock_now(), reported = 0, sum_ms = 0, chains = 0, busy_ms = 0, ms = NAN;
    do {
        if (clock_now() > reported + REPORT_SECONDS) { // the timeout is for one chain
            runner_enter_candidate(candidate->runner, place);
            reported = clock_now();
        }
        Error error;
        if (!candidate_run(candidate, (TimingMode){.rotating = true}, &ms, &error)) {
            candidate_fail(candidate, &error);
            break;
        }
        busy_ms += candidate->sample_ms;
        if (clock_now() > settled) {
            sum_ms += ms;
            chains++;
        }
    } while (!reader->is_over);
    reader->is_over = true;
    return (Load){chains > 0 ? sum_ms / chains : ms,
                  fmin(1, busy_ms / 1e3 / (clock_now() - began))};
}

static void add_sample(Energy *energy, Candidate *candidate, MetricValue watts, Load load) {
    double seconds = load.run_ms / 1e3;
    Error error;
    energy->busy_share = load.busy_share;
    if (!samples_add(&energy->joules, watts.value * seconds, &error) ||
        !samples_add(&energy->lows, watts.low * seconds, &error) ||
        !samples_add(&energy->highs, watts.high * seconds, &error) ||
        !samples_add(&energy->watts, watts.value, &error))
        candidate_fail(candidate, &error);
}

bool energy_add_burst(Energy *energy, Candidate *candidate, size_t place, bool is_precise,
                      Error *error) {
    Runner *runner = candidate->runner;
    double ms;
    runner_enter_candidate(runner, place);
    if (!candidate->chain.original &&
        !candidate_chain_runs(candidate, runner->settings.timing.cold, &ms))
        return true;
    Error own;
    // The clocks start to settle with this run.
    if (!candidate_run(candidate, (TimingMode){.rotating = true}, &ms, &own)) {
        candidate_fail(candidate, &own);
        return true;
    }
    // The phases of a long run may draw different power, so the window covers a whole one.
    double settled = clock_now() + ENERGY_SETTLING_SECONDS,
           window = fmax(is_precise ? PRECISE_ENERGY_SECONDS : ROUGH_ENERGY_SECONDS,
                         candidate->sample_ms / 1e3);
    Reader reader = {runner->backend,
                     .meter = {settled, window, is_precise ? PRECISE_TOLERANCE : ROUGH_TOLERANCE}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, read_in_thread, &reader) != 0)
        return fail(error, ERROR_ENVIRONMENT,
                    "could not start a thread to read the energy counter");
    Load load = keep_busy(candidate, place, &reader, settled);
    pthread_join(thread, NULL);
    if (candidate->trial->status != STATUS_OK)
        return true;
    if (reader.has_failed)
        return fail(error, reader.error.kind, "%s", reader.error.message);
    add_sample(energy, candidate, reader.meter.watts, load);
    return true;
}

Estimate energy_estimate(const Energy *energy) {
    return (Estimate){samples_estimate(&energy->joules).median, samples_estimate(&energy->lows).low,
                      samples_estimate(&energy->highs).high};
}

// To five digits, which is finer than the counter.
static double tidy(double number) {
    double scale = pow(10, 4 - floor(log10(number)));
    return round(number * scale) / scale;
}

void energy_record(const Energy *energy, Trial *trial) {
    Estimate estimate = energy_estimate(energy);
    trial->metrics[METRIC_ENERGY] =
        (MetricValue){tidy(estimate.median), tidy(estimate.low), tidy(estimate.high)};
    trial_note(trial, "watts", json_real(tidy(samples_estimate(&energy->watts).median)));
    trial_note(trial, "energy_bursts", json_integer((json_int_t)energy->joules.count));
    trial_note(trial, "energy_busy_share", json_real(round(1e3 * energy->busy_share) / 1e3));
}
