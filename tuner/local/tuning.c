#include "tuner/local/tuning.h"

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "tuner/client/client.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/local/ownership.h"
#include "tuner/local/preflight.h"
#include "tuner/local/reuse.h"
#include "workers/supervisor/probe.h"

LocalRun tuning_start(const TuneOptions *options) {
    const SubmitOptions *run = &options->run;
    Budget budget = budget_from_options(run, clock_now() + run->seconds);
    budget.grace = time_plan_grace(run->seconds);
    return (LocalRun){.settings = run->settings, .limits = options->limits, .budget = budget};
}

bool tuning_check_devices(const Campaign *campaign, LocalRun *run, Error *error) {
    int count = (int)json_array_size(run->devices);
    run->limits = supervisor_limits(run->limits, count);
    for (size_t i = 0;
         campaign->package->spec->traits->runs_kernels && i < json_array_size(run->devices); i++) {
        Device device = device_from_json(json_array_get(run->devices, i));
        if (!preflight(campaign->package, campaign->shapes, &device, error))
            return false;
    }
    return true;
}

static bool run_campaign(LocalRun *run, Given given, Results *results, int *stop_signal,
                         Error *error) {
    Campaign *campaign = &results->campaign;
    if (!kernel_campaigns_leave_name(&(Client){.database = run->database}, campaign->name, error) ||
        !campaign_take(run->database, campaign, given, run->devices, &run->epoch, error))
        return false;
    run->campaign = campaign;
    job_settings_adopt(&run->settings, campaign);
    // Only now are the shapes known: a resumed campaign brings its own.
    Device device = device_from_json(json_array_get(run->devices, 0));
    if (preflight_inputs(campaign->package, campaign->shapes, &device, error) &&
        reuse_measurements(run, error) && local_run(run, stop_signal, error))
        return measurements_load_targets(run->database, results, true, error);
    Error ignored;
    campaigns_discard_if_empty(run->database, campaign->name, &ignored);
    return false;
}

bool tune_kernel(const TuneOptions *options, Given given, Results *results, int *stop_signal,
                 Error *error) {
    LocalRun run = tuning_start(options);
    json_auto_t *devices = probe_devices_for(results->campaign.package->spec, error);
    run.devices = devices;
    bool ready = devices && tuning_check_devices(&results->campaign, &run, error);
    AUTO_CLOSE int signals = run.signals = ready ? signals_open() : -1;
    run.database = ready ? database_open(database_address(options->database), error) : NULL;
    bool done = run.database && run_campaign(&run, given, results, stop_signal, error);
    database_close(run.database);
    if (done)
        ranking_mark_frontiers(results);
    return done;
}
