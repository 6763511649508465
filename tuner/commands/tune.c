#include "core/base/files.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/host_options.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/hf_model/report.h"
#include "tuner/hf_model/tune_model.h"
#include "tuner/hf_model/workload.h"
#include "tuner/local/gaps.h"
#include "tuner/local/tuning.h"
#include "tuner/release/export.h"

static bool refuse_stop(const char *name, int stop_signal, Error *error) {
    return !stop_signal ||
           fail(error, (ErrorKind)(ERROR_SIGNAL + stop_signal),
                "stopped; every finished trial is kept, and the name \"%s\" resumes the campaign",
                name);
}

static bool write_header(const Arguments *arguments, const char *name, Error *error) {
    const char *path = option_text(arguments, "--output");
    if (!path)
        return true;
    if (!export_local_header(name, path, option_text(arguments, "--db"), error))
        return fail_within(error, "campaign \"%s\" is kept, but was not exported", name);
    say("Wrote %s.", path);
    return true;
}

// The spec may be NULL. Free `options->run` whether or not this succeeds.
static bool read_tune_options(const Arguments *arguments, const Spec *spec, TuneOptions *options,
                              Error *error) {
    options->database = option_text(arguments, "--db");
    return read_budget(arguments, spec, &options->run, error) &&
           read_host_options(arguments, &options->limits, error);
}

static bool finish_kernel(const Arguments *arguments, const Results *results, int stop_signal,
                          Error *error) {
    AUTO_TEXT Text text = {0};
    (option_text(arguments, "--json") ? write_winners_json : write_winners_text)(results, &text);
    if (option_text(arguments, "--frontier") && !option_text(arguments, "--json"))
        write_frontier_text(results, &text);
    const char *name = results->campaign.name;
    if (!print_text(&text, error) || !refuse_stop(name, stop_signal, error))
        return false;
    Gaps gaps = {0};
    gaps_report(&gaps, results, false);
    return gaps_refuse(&gaps, name, error) && write_header(arguments, name, error);
}

static bool run_for_kernel(const Arguments *arguments, Error *error) {
    Results results = {0};
    TuneOptions options = {0};
    Given given;
    int stop_signal = 0;
    bool done = read_campaign(arguments, &results.campaign, &given, error) &&
                read_tune_options(arguments, results.campaign.package->spec, &options, error) &&
                tune_kernel(&options, given, &results, &stop_signal, error) &&
                finish_kernel(arguments, &results, stop_signal, error);
    submit_options_free(&options.run);
    results_free(&results);
    return done;
}

static bool print_model(const Arguments *arguments, const ModelResults *results, Error *error) {
    if (option_text(arguments, "--json")) {
        json_auto_t *report = report_to_json(&results->workload, results->name);
        return print_json(report, 2, error);
    }
    AUTO_TEXT Text text = {0};
    report_write_text(&results->workload, &text);
    return print_text(&text, error);
}

static bool finish_model(const Arguments *arguments, const ModelResults *results, Error *error) {
    const Workload *workload = &results->workload;
    if (!refuse_stop(results->name, results->stop_signal, error))
        return false;
    Gaps gaps = {0};
    for (size_t i = 0; i < workload->part_count; i++)
        gaps_report(&gaps, &workload->parts[i].results, true);
    return gaps_refuse(&gaps, results->name, error) &&
           write_header(arguments, results->name, error);
}

static bool run_for_model(const Arguments *arguments, Error *error) {
    for (const char *const *option = NAMES("--shape", "--shapes", "--inputs"); *option; option++)
        if (option_text(arguments, *option))
            return fail(error, ERROR_INPUT, "%s is for one kernel, not for --model", *option);
    ModelRequest request = {.workload = {.config_path = option_text(arguments, "--model"),
                                         .tokens = option_text(arguments, "--tokens"),
                                         .settings = option_text(arguments, "--set"),
                                         .kernels_folder = option_text(arguments, "--kernels"),
                                         .dry_run = option_text(arguments, "--dry-run"),
                                         .arch = option_text(arguments, "--arch")}};
    ModelResults results = {0};
    bool done = read_campaign_settings(arguments, &request.settings, error) &&
                read_tune_options(arguments, NULL, &request.options, error) &&
                tune_model(&request, &results, error) && print_model(arguments, &results, error) &&
                (request.workload.dry_run || finish_model(arguments, &results, error));
    submit_options_free(&request.options.run);
    model_results_free(&results);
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
           (arguments->operands[0] ? run_for_kernel : run_for_model)(arguments, error);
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
