#include "tuner/local/direct_jobs.h"

#include <poll.h>

#include "core/base/files.h"
#include "core/base/process.h"

static void take_answer(void *context, int64_t job, TrialList trials) {
    (void)job;
    ((DirectJobs *)context)->answer = trials;
}

bool direct_jobs_open(DirectJobs *jobs, const Package *package, const Device *device,
                      JobSettings settings, Error *error) {
    *jobs = (DirectJobs){.signals = signals_open()};
    jobs->supervisor = supervisor_open(package, device, settings, supervisor_usual_limits(1),
                                       take_answer, jobs, error);
    return jobs->supervisor;
}

void direct_jobs_close(DirectJobs *jobs) {
    supervisor_close(jobs->supervisor);
    close_descriptor_at(&jobs->signals);
    trial_list_free(&jobs->answer);
}

bool direct_jobs_run(DirectJobs *jobs, Stage stage, json_t *shape, json_t *configs,
                     TrialList *trials, Error *error) {
    if (!supervisor_submit(jobs->supervisor,
                           (Job){1, stage, json_incref(shape), .configs = json_incref(configs)},
                           error))
        return false;
    while (supervisor_advance(jobs->supervisor, error) == SUPERVISOR_WORKING) {
        if (jobs->answer.count) {
            *trials = trial_list_take(&jobs->answer);
            return true;
        }
        struct pollfd waits[] = {{.fd = jobs->signals, .events = POLLIN},
                                 {.fd = supervisor_descriptor(jobs->supervisor), .events = POLLIN}};
        poll(waits, COUNT_OF(waits), SUPERVISOR_TICK_MS);
        int stop = signals_take(jobs->signals);
        if (stop) {
            error_set(error, (ErrorKind)(ERROR_SIGNAL + stop), "stopped");
            break;
        }
    }
    return false;
}

bool direct_jobs_try(DirectJobs *jobs, Stage stage, json_t *shape, json_t *config, Trial *trial,
                     Error *error) {
    json_auto_t *configs = json_pack("[O]", config);
    AUTO_TRIALS TrialList trials = {0};
    if (!direct_jobs_run(jobs, stage, shape, configs, &trials, error))
        return false;
    if (!trial_list_at(&trials, 0))
        return fail(error, ERROR_ENVIRONMENT, "the runner gave no result");
    *trial = trial_copy(trials.items[0]);
    return true;
}
