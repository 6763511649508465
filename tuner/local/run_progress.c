#include "tuner/local/run_progress.h"

#include "core/base/clock.h"

static const double CAMPAIGN_MEMORY_SECONDS = 5;

double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed) {
    double lately = fmax((double)now - (double)before, 0) / elapsed;
    return rate + (lately - rate) * (rate > 0 ? fmin(elapsed / CAMPAIGN_MEMORY_SECONDS, 1) : 1);
}

static const char *phase_of(const CampaignRun *run, const TargetTuner *tuner) {
    if (tuner->finished)
        return "finished";
    if (run->setup.baseline && !tuner->is_judged)
        return "baseline";
    return tuner->searching || !tuner->target.rows ? "search" : "finals";
}

// 0 if it is not known.
static uint64_t goal_of(const TargetTuner *tuner) {
    uint64_t handed_out = tuner->measured + (tuner->target.rows ? 0 : tuner->in_flight);
    if (tuner->finished || (!tuner->searching && !tuner->required))
        return handed_out;
    return tuner->goal && tuner->goal < handed_out ? handed_out : tuner->goal;
}

// The size of an unopened shape's space is not known, so only a limit on trials gives it a goal.
static void add_shapes(RunTotals *totals, const DeviceRun *device_run) {
    const ShapeQueue *shapes = &device_run->shapes;
    uint64_t limit = (uint64_t)device_run->budget.trials, waiting;
    bool any_wait = shapes->unopened && device_run_has_work_left(device_run);
    totals->measured += shapes->measured;
    totals->measured_before += shapes->measured_before;
    totals->failed += shapes->failed;
    totals->gains.sum += shapes->gains.sum;
    totals->gains.count += shapes->gains.count;
    if (shapes->gains.most > totals->gains.most) {
        totals->gains.most = shapes->gains.most;
        totals->gains.shape_with_most = shapes->gains.shape_with_most;
    }
    totals->shapes += shapes->count;
    totals->shapes_done += shapes->count - shapes->unopened - device_run->tuner_count;
    totals->is_searching |= any_wait;
    uint64_t stored = shapes->measured - shapes->measured_when_closed;
    totals->has_goal &= !__builtin_mul_overflow(any_wait ? limit : 0, shapes->unopened, &waiting) &&
                        (limit || !any_wait) &&
                        !__builtin_add_overflow(totals->goal,
                                                shapes->measured_when_closed +
                                                    (waiting > stored ? waiting : stored),
                                                &totals->goal);
}

static void add_tuner(RunTotals *totals, const TargetTuner *tuner) {
    totals->measured += tuner->measured;
    totals->failed += tuner->failed;
    totals->shapes_done += tuner->finished;
    remaining_gains_add(&totals->gains, tuner);
    totals->is_searching |= !tuner->finished && (tuner->searching || !tuner->target.rows);
    totals->has_goal &= (goal_of(tuner) || !tuner->searching) &&
                        !__builtin_add_overflow(totals->goal, goal_of(tuner), &totals->goal);
}

RunTotals run_totals(const CampaignRun *run) {
    RunTotals totals = {.has_goal = run->device_run_count};
    for (size_t i = 0; i < run->device_run_count; i++) {
        add_shapes(&totals, run->device_runs[i]);
        for (size_t j = 0; j < run->device_runs[i]->tuner_count; j++)
            add_tuner(&totals, run->device_runs[i]->tuners[j]);
    }
    return totals;
}

uint64_t run_trials(const CampaignRun *run) {
    RunTotals totals = run_totals(run);
    return totals.measured > totals.measured_before ? totals.measured - totals.measured_before : 0;
}

json_t *count_or_null(uint64_t count, bool is_known) {
    return is_known && count <= INT64_MAX ? json_integer((json_int_t)count) : json_null();
}

json_t *report_progress(const CampaignRun *run, double rate) {
    json_t *targets = json_array();
    RunTotals totals = run_totals(run);
    size_t workers = 0;
    double left = INFINITY;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        workers += device_run->workers;
        left = device_run->budget.deadline - clock_now();
        for (size_t j = 0; j < device_run->tuner_count; j++) {
            const TargetTuner *tuner = device_run->tuners[j];
            bool is_known = goal_of(tuner) || !tuner->searching;
            json_array_append_new(
                targets,
                json_pack("{sI ss so so sO? so}", "id", (json_int_t)tuner->target.id, "phase",
                          phase_of(run, tuner), "goal", count_or_null(goal_of(tuner), is_known),
                          "best_ms", json_number_or_null(tuner->best_ms), "best_config",
                          tuner->best_config, "remaining_gain",
                          json_number_or_null(search_remaining_gain(tuner->search))));
        }
    }
    if (totals.has_goal && rate > 0)
        left = fmin(left, (double)(totals.goal - totals.measured) / rate);
    return json_pack("{so sf sI so sn so so}", "goal", count_or_null(totals.goal, totals.has_goal),
                     "rate", rate, "workers", (json_int_t)workers, "seconds_left",
                     json_number_or_null(fmax(left, 0)), "waiting_for", "remaining_gain",
                     json_number_or_null(
                         totals.gains.count ? totals.gains.sum / (double)totals.gains.count : NAN),
                     "targets", targets);
}
