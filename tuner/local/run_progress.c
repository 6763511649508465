#include "tuner/local/run_progress.h"

#include "core/base/clock.h"

static const double CAMPAIGN_MEMORY_SECONDS = 5;

uint64_t run_trials(const CampaignRun *run) {
    uint64_t trials = 0;
    for (size_t i = 0; i < run->device_run_count; i++)
        for (size_t j = 0; j < run->device_runs[i]->tuner_count; j++)
            trials += run->device_runs[i]->tuners[j].measured;
    return trials;
}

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

json_t *count_or_null(uint64_t count, bool is_known) {
    return is_known && count <= INT64_MAX ? json_integer((json_int_t)count) : json_null();
}

json_t *report_progress(const CampaignRun *run, double rate) {
    json_t *targets = json_array();
    uint64_t goal = 0;
    size_t workers = 0;
    bool goal_is_known = run->device_run_count;
    double left = INFINITY;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        workers += device_run->workers;
        left = device_run->budget.deadline - clock_now();
        for (size_t j = 0; j < device_run->tuner_count; j++) {
            const TargetTuner *tuner = &device_run->tuners[j];
            bool is_known = goal_of(tuner) || !tuner->searching;
            goal_is_known &= is_known && !__builtin_add_overflow(goal, goal_of(tuner), &goal);
            json_array_append_new(targets,
                                  json_pack("{sI ss so so sO?}", "id", (json_int_t)tuner->target.id,
                                            "phase", phase_of(run, tuner), "goal",
                                            count_or_null(goal_of(tuner), is_known), "best_ms",
                                            json_number_or_null(tuner->best_ms), "best_config",
                                            tuner->best_config));
        }
    }
    if (goal_is_known && rate > 0)
        left = fmin(left, (double)(goal - run_trials(run)) / rate);
    return json_pack("{so sf sI so sn so}", "goal", count_or_null(goal, goal_is_known), "rate",
                     rate, "workers", (json_int_t)workers, "seconds_left",
                     json_number_or_null(fmax(left, 0)), "waiting_for", "targets", targets);
}
