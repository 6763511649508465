#include "tuner/local/tuning.h"

#include "core/base/clock.h"
#include "core/campaign/ranking.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/host_options.h"
#include "tuner/local/preflight.h"

bool tuning_read_limits(const Arguments *arguments, const Spec *spec, LocalRun *run, Error *error) {
    SubmitOptions submit_options;
    bool read = read_budget(arguments, spec, &submit_options, error) &&
                read_host_options(arguments, &run->limits, error);
    run->settings = submit_options.settings;
    run->budget = budget_from_options(&submit_options, clock_now() + submit_options.seconds);
    submit_options_free(&submit_options);
    return read;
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

size_t tuning_report_gaps(const Results *results) {
    size_t missing = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        if (ranking_winner(target, campaign_budget(&results->campaign, target->shape)))
            continue;
        AUTO_FREE char *shape = settings_to_text(target->shape);
        AUTO_FREE char *why =
            ranking_explain_no_winner(target, campaign_budget(&results->campaign, target->shape));
        say("No winner for %s on %s: %s", shape, target->device.name, why);
        missing++;
    }
    return missing;
}

bool tuning_refuse_stop(const char *name, int stop_signal, Error *error) {
    return !stop_signal ||
           fail(error, (ErrorKind)(ERROR_SIGNAL + stop_signal),
                "stopped; every finished trial is kept, and the name \"%s\" resumes the campaign",
                name);
}

bool tuning_refuse_gaps(const char *name, size_t gaps, size_t targets, Error *error) {
    return !gaps || fail(error, ERROR_FAILED,
                         "no valid configuration for %zu of %zu shapes; "
                         "`tiletune results` lists the trials of \"%s\"",
                         gaps, targets, name);
}

bool tuning_export(const Arguments *arguments, const char *name, Error *error) {
    const char *path = option_text(arguments, "--output");
    if (!path)
        return true;
    // The results are in the database, whatever server the environment names.
    json_auto_t *options =
        json_pack("{s[s] sO sO*}", "--server", "", "--output", option_list(arguments, "--output"),
                  "--db", option_list(arguments, "--db"));
    if (!export_command.run(&(Arguments){{name}, .options = options}, error))
        return fail_within(error, "campaign \"%s\" is kept, but was not exported", name);
    say("Wrote %s.", path);
    return true;
}
