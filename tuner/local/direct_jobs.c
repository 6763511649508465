#include "tuner/local/direct_jobs.h"

#include <poll.h>

#include "core/base/files.h"
#include "core/base/process.h"

static void take_answer(void *context, int64_t job, json_t *trials) {
    (void)job;
    ((DirectJobs *)context)->answer = json_incref(trials);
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
    json_decref(jobs->answer);
}

json_t *direct_jobs_run(DirectJobs *jobs, Stage stage, json_t *shape, json_t *configs,
                        Error *error) {
    if (!supervisor_submit(jobs->supervisor,
                           (Job){1, stage, json_incref(shape), json_incref(configs)}, error))
        return NULL;
    while (supervisor_advance(jobs->supervisor, error) == SUPERVISOR_WORKING) {
        if (jobs->answer) {
            json_t *trials = jobs->answer;
            jobs->answer = NULL;
            return trials;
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
    return NULL;
}

bool direct_jobs_try(DirectJobs *jobs, Stage stage, json_t *shape, json_t *config, Trial *trial,
                     Error *error) {
    json_auto_t *configs = json_pack("[O]", config);
    json_auto_t *trials = direct_jobs_run(jobs, stage, shape, configs, error);
    if (trials)
        *trial = trial_from_json(json_array_get(trials, 0), stage != STAGE_CHECK);
    return trials;
}
