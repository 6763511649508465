#include "tuner/local/rerun.h"

#include "core/formats/recording/recording.h"
#include "tuner/common/console.h"
#include "tuner/local/direct_jobs.h"
#include "tuner/local/sanitizer.h"
#include "workers/supervisor/probe.h"

static bool choose_device(const RerunRequest *request, Device *device, Error *error) {
    json_auto_t *devices = probe_devices_for(request->campaign->package->spec, error);
    if (!devices)
        return false;
    const Device *stored = &request->target->device;
    for (size_t i = json_array_size(devices); i-- > 0;) {
        *device = device_from_json(json_array_get(devices, i));
        if (device_same_model(device, stored))
            return true;
    }
    say("Warning: the trial ran on %s (%s; %s), and this is %s (%s; %s).", stored->name,
        stored->compiler, stored->driver, device->name, device->compiler, device->driver);
    return true;
}

static bool run_stage(const RerunRequest *request, DirectJobs *jobs, Stage stage, Trial *trial,
                      Error *error) {
    return direct_jobs_try(jobs, stage, request->target->shape, request->row->config, trial, error);
}

// Goes as far as the stored trial did: a finalist gets its checks again too.
static bool run_trial(const RerunRequest *request, DirectJobs *jobs, Trial *trial, Error *error) {
    Trial check = {0};
    if (!run_stage(request, jobs, STAGE_SEARCH, trial, error))
        return false;
    if (trial->status == STATUS_OK && request->row->stage != STAGE_SEARCH) {
        if (!run_stage(request, jobs, STAGE_CHECK, &check, error))
            return false;
        trial->error = fmax(trial->error, check.error);
        trial->row_error = fmax(trial->row_error, check.row_error);
        trial->element_error = fmax(trial->element_error, check.element_error);
        if (check.status != STATUS_OK)
            trial_fail(trial, check.status, "%s", check.message);
        trial_free(&check);
    }
    if (trial->status == STATUS_OK &&
        trial->error > campaign_budget(request->campaign, request->target->shape))
        trial->status = STATUS_INACCURATE;
    return true;
}

// The run before this one saved the reference's answer.
static json_t *sanitize(const RerunRequest *request, DirectJobs *jobs, const char *tool,
                        Error *error) {
    json_auto_t *command = sanitizer_command(request->campaign->package->spec, tool);
    AUTO_FREE const char **wrapper = json_names(command);
    supervisor_wrap_runner(jobs->supervisor, wrapper);
    Trial trial = {0};
    bool ran = run_trial(request, jobs, &trial, error), clean;
    AUTO_FREE char *report = supervisor_finish_runner(jobs->supervisor, &clean);
    supervisor_wrap_runner(jobs->supervisor, NULL);
    bool failed = ran && !status_is_sound(trial.status);
    AUTO_FREE char *whole =
        failed ? string_printf("%s\n%s: %s", report, status_names[trial.status], trial.message)
               : NULL;
    trial_free(&trial);
    return ran ? json_pack("{ss sb ss}", "tool", tool, "clean", clean && !failed, "report",
                           failed ? whole : report)
               : NULL;
}

bool rerun_trial(const RerunRequest *request, RerunResult *result, Error *error) {
    *result = (RerunResult){.row = {request->row->id, .config = request->row->config}};
    const char *tool = request->sanitizer;
    Device device;
    if (!request->campaign->package->spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "campaign \"%s\" %s, so it has nothing to run",
                    request->campaign->name, recording_describe(request->campaign->package->spec));
    if (tool && !request->campaign->package->spec->traits->has_sanitizer)
        return fail(error, ERROR_INPUT, "--sanitizer: compute-sanitizer is for CUDA kernels");
    if (!choose_device(request, &device, error))
        return false;
    JobSettings settings = request->timeouts;
    job_settings_adopt(&settings, request->campaign);
    DirectJobs jobs;
    bool done = direct_jobs_open(&jobs, request->campaign->package, &device, settings, error) &&
                run_trial(request, &jobs, &result->row.trial, error) &&
                (!tool || (result->sanitizer = sanitize(request, &jobs, tool, error)));
    direct_jobs_close(&jobs);
    return done;
}

void rerun_result_free(RerunResult *result) {
    trial_free(&result->row.trial);
    json_decref(result->sanitizer);
}
