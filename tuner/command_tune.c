#include "core/clock.h"
#include "core/files.h"
#include "core/process.h"
#include "db/campaigns.h"
#include "export/formats.h"
#include "export/ranking.h"
#include "tuner/campaign_options.h"
#include "tuner/local_run.h"
#include "tuner/ownership.h"
#include "tuner/preflight.h"
#include "workers/probe.h"

enum { MOST_JOBS = 1024 };

// Leaves zero in the limits that were not given.
static bool read_limits(const Arguments *arguments, LocalRun *run, Error *error) {
    Orders orders;
    int64_t jobs = 0, mebibytes = 0;
    bool read = read_budget(arguments, &orders, error) &&
                option_integer(arguments, "--jobs", 1, MOST_JOBS, &jobs, error) &&
                option_integer(arguments, "--max-memory", 1, INT32_MAX, &mebibytes, error);
    run->settings = orders.settings;
    run->budget = budget_from_orders(&orders, clock_now() + orders.seconds);
    orders_free(&orders);
    run->limits = (SupervisorLimits){(int)jobs, (size_t)mebibytes << 20};
    return read;
}

static bool check_devices(const Campaign *campaign, LocalRun *run, Error *error) {
    int count = (int)json_array_size(run->devices);
    run->limits = supervisor_limits(run->limits, count);
    for (size_t i = 0; !campaign->package->spec->recording && i < json_array_size(run->devices);
         i++) {
        Device device = device_from_json(json_array_get(run->devices, i));
        if (!preflight(campaign->package, campaign->shapes, &device, error))
            return false;
    }
    return true;
}

static bool run_campaign(const Arguments *arguments, LocalRun *run, Results *results,
                         int *stop_signal, Error *error) {
    Campaign *campaign = &results->campaign;
    if (!campaign_take(run->database, campaign, campaign_options_given(arguments), run->devices,
                       &run->epoch, error))
        return false;
    run->campaign = campaign;
    job_settings_adopt(&run->settings, campaign);
    // Only now are the shapes known: a resumed campaign brings its own.
    Device device = device_from_json(json_array_get(run->devices, 0));
    if (preflight_inputs(campaign->package, campaign->shapes, &device, error) &&
        local_run(run, stop_signal, error))
        return measurements_load_targets(run->database, results, true, error);
    Error ignored;
    campaigns_discard_if_empty(run->database, campaign->name, &ignored);
    return false;
}

// Returns how many.
static size_t report_missing_winners(const Results *results) {
    size_t missing = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        if (ranking_winner(target, results->campaign.max_error))
            continue;
        AUTO_FREE char *shape = settings_to_text(target->shape);
        AUTO_FREE char *why = ranking_explain_no_winner(target, results->campaign.max_error);
        say("No winner for %s on %s: %s", shape, target->device.name, why);
        missing++;
    }
    return missing;
}

static bool conclude(const Arguments *arguments, Results *results, int stop_signal, Error *error) {
    ranking_mark_frontiers(results);
    AUTO_TEXT Text text = {0};
    (option_text(arguments, "--json") ? write_winners_json : write_winners_table)(results, &text);
    if (option_text(arguments, "--frontier") && !option_text(arguments, "--json"))
        write_frontier_table(results, &text);
    if (!print_text(&text, error))
        return false;
    if (stop_signal)
        return fail(
            error, (ErrorKind)(ERROR_SIGNAL + stop_signal),
            "stopped; every finished trial is kept, and the name \"%s\" resumes the campaign",
            results->campaign.name);
    size_t missing = report_missing_winners(results);
    return !missing || fail(error, ERROR_FAILED,
                            "no valid configuration for %zu of %zu shapes; "
                            "`tiletune results` lists the trials of \"%s\"",
                            missing, results->target_count, results->campaign.name);
}

static bool tune(const Arguments *arguments, Error *error) {
    Results results = {0};
    LocalRun run = {0};
    int stop_signal = 0;
    bool ready =
        read_limits(arguments, &run, error) && read_campaign(arguments, &results.campaign, error);
    json_auto_t *devices = ready ? probe_devices_for(results.campaign.package->spec, error) : NULL;
    run.devices = devices;
    ready = devices && check_devices(&results.campaign, &run, error);
    AUTO_CLOSE int signals = run.signals = ready ? signals_open() : -1;
    run.database =
        ready ? database_open(database_address(option_text(arguments, "--db")), error) : NULL;
    bool done = run.database && run_campaign(arguments, &run, &results, &stop_signal, error);
    database_close(run.database);
    done = done && conclude(arguments, &results, stop_signal, error);
    results_free(&results);
    return done;
}

const Subcommand tune_command = {
    .name = "tune",
    .operands = "KERNEL",
    .summary = "Run a campaign on this machine",
    .example = "attention --name first --time 60s",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            CAMPAIGN_OPTIONS,
            {"--jobs", "N", .help = "compilers at once (default: what cores and memory allow)"},
            {"--max-memory", "MIB",
             .help = "host memory for one compiler or kernel (default: 3/4 of all)"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = tune,
};
