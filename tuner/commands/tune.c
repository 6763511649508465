#include "core/base/files.h"
#include "core/base/process.h"
#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "export/formats.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/host_options.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/hf_model/tune_model.h"
#include "tuner/hf_model/workload.h"
#include "tuner/local/ownership.h"
#include "tuner/local/preflight.h"
#include "tuner/local/tuning.h"
#include "workers/supervisor/probe.h"

static bool run_campaign(const Arguments *arguments, LocalRun *run, Results *results,
                         int *stop_signal, Error *error) {
    Campaign *campaign = &results->campaign;
    if (!kernel_campaigns_leave_name(&(Client){.database = run->database}, campaign->name, error) ||
        !campaign_take(run->database, campaign, campaign_options_given(arguments), run->devices,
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

static bool conclude(const Arguments *arguments, Results *results, int stop_signal, Error *error) {
    ranking_mark_frontiers(results);
    AUTO_TEXT Text text = {0};
    (option_text(arguments, "--json") ? write_winners_json : write_winners_table)(results, &text);
    if (option_text(arguments, "--frontier") && !option_text(arguments, "--json"))
        write_frontier_table(results, &text);
    const char *name = results->campaign.name;
    return print_text(&text, error) && tuning_refuse_stop(name, stop_signal, error) &&
           tuning_refuse_gaps(name, tuning_report_gaps(results), results->target_count, error) &&
           tuning_export(arguments, name, error);
}

static bool tune_kernel(const Arguments *arguments, Error *error) {
    Results results = {0};
    LocalRun run = {0};
    int stop_signal = 0;
    bool ready = read_campaign(arguments, &results.campaign, error) &&
                 tuning_read_limits(arguments, results.campaign.package->spec, &run, error);
    json_auto_t *devices = ready ? probe_devices_for(results.campaign.package->spec, error) : NULL;
    run.devices = devices;
    ready = devices && tuning_check_devices(&results.campaign, &run, error);
    AUTO_CLOSE int signals = run.signals = ready ? signals_open() : -1;
    run.database =
        ready ? database_open(database_address(option_text(arguments, "--db")), error) : NULL;
    bool done = run.database && run_campaign(arguments, &run, &results, &stop_signal, error);
    database_close(run.database);
    done = done && conclude(arguments, &results, stop_signal, error);
    results_free(&results);
    return done;
}

static bool tune(const Arguments *arguments, Error *error) {
    const char *output = option_text(arguments, "--output");
    if (!arguments->operands[0] == !option_text(arguments, "--model"))
        return fail(error, ERROR_INPUT,
                    "%s; usage: tiletune tune KERNEL, or tiletune tune --model CONFIG",
                    arguments->operands[0] ? "name a kernel or a model, not both"
                                           : "an argument is missing");
    AUTO_FREE char *folder = path_folder(output ? output : ".");
    if (output && (string_equal(output, "-") || is_folder(output) || !is_folder(folder)))
        return fail(error, ERROR_INPUT, "--output: \"%s\" is not a file in a folder that exists",
                    output);
    return options_need(arguments, NAMES("--tokens", "--set", "--kernels", "--dry-run"), "--model",
                        error) &&
           options_need(arguments, NAMES("--arch"), "--dry-run", error) &&
           (arguments->operands[0] ? tune_kernel : tune_model)(arguments, error);
}

const Subcommand tune_command = {
    .name = "tune",
    .operands = "KERNEL",
    .summary = "Run a campaign on this machine, of a kernel or a --model",
    .example = "attention --name first --time 60s",
    .most_operands = 1,
    .options =
        (const Option[]){
            CAMPAIGN_OPTIONS,
            HOST_OPTIONS,
            {"--output", "FILE", "export the header here when all is done", .short_name = "-o"},
            {"--model", "CONFIG",
             .help = "instead of a KERNEL: all that this Hugging Face model calls"},
            {"--tokens", "N,...", .help = "in the model's passes (default " USUAL_TOKENS ")"},
            {"--set", "K=V,...", .help = "how the model runs, as in context=4096,decode=16"},
            {"--kernels", "FOLDER", .help = "holds the model's kernels (default: the built-ins)"},
            {"--dry-run", .help = "only list the model's shapes; needs no GPU"},
            {"--arch", "ARCH", .help = "the GPU of a dry run (default sm_90a)"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = tune,
};
