#include "workers/runner/stages.h"

#include "core/base/clock.h"

enum { MOST_RETIMINGS = 2 };
static const double CALMING_SECONDS = 0.05;

bool measure_undisturbed(Runner *runner, bool (*measure)(void *context), void *context,
                         double deadline, json_t *details, bool *device_was_shared) {
    for (int retimings = 0;; retimings++) {
        double started = clock_now();
        runner->backend->watch_begin();
        if (!measure(context))
            return false;
        Disturbance disturbance = runner->backend->watch_end(details);
        if (retimings)
            json_object_set_new(details, "retimed", json_integer(retimings));
        if (!disturbance.reason)
            return true;
        double another = clock_now() - started + CALMING_SECONDS;
        if (retimings == MOST_RETIMINGS || clock_now() + another > deadline) {
            json_object_set_new(details, "disturbed", json_string(disturbance.reason));
            *device_was_shared = disturbance.device_was_shared;
            return true;
        }
        clock_sleep(CALMING_SECONDS);
    }
}

bool stages_run(Runner *runner, const Job *job, Rivals rivals, TrialList *results, Error *error) {
    size_t count = json_array_size(job->configs);
    AUTO_FREE Trial *trials = allocate(count, sizeof *trials);
    for (size_t i = 0; i < count; i++)
        trials[i] = trial_make();
    bool ran = job->stage == STAGE_SEARCH  ? stage_search(runner, job, rivals, trials, error)
               : job->stage == STAGE_CHECK ? stage_check(runner, job, trials, error)
                                           : stage_final(runner, job, trials, error);
    *results = trial_list_make(count);
    for (size_t i = 0; i < count; i++) {
        bool cut_short =
            job->stage == STAGE_FINAL && trials[i].status == STATUS_OK && isnan(trials[i].ms);
        trial_note(&trials[i], "busy_ms", json_number_or_null(runner->busy_ms / (double)count));
        if (cut_short)
            trial_free(&trials[i]);
        else
            trial_list_set(results, i, trials[i]);
    }
    return ran;
}
