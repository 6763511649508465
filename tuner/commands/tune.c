#include "core/base/clock.h"
#include "core/base/files.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/host_options.h"
#include "tuner/cli/outcome.h"
#include "tuner/cli/print.h"
#include "tuner/cli/set_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/hf_model/choice.h"
#include "tuner/hf_model/report.h"
#include "tuner/hf_model/whole_pass.h"
#include "tuner/local/gaps.h"
#include "tuner/release/export.h"
#include "tuner/sets/kernel_folder.h"
#include "tuner/sets/tune_set.h"

enum { MOST_AT_ONCE = 64 };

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
    if (!export_local(name, &header_format, path, option_text(arguments, "--db"), error))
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

static bool read_set_request(const Arguments *arguments, SetRequest *request, Error *error) {
    int64_t at_once = 0;
    bool good = refuse_kernel_options(arguments, NAMES("--shape", "--shapes", "--inputs"), error) &&
                read_campaign_settings(arguments, &request->settings, error) &&
                read_tune_options(arguments, NULL, &request->options, error) &&
                option_integer(arguments, "--at-once", 1, MOST_AT_ONCE, &at_once, error);
    request->at_once = (int)at_once;
    request->dry_run = option_text(arguments, "--dry-run");
    return good;
}

static bool finish_set(const Arguments *arguments, const CampaignSet *set, Error *error) {
    if (!refuse_stop(set->name, set->stop_signal, error))
        return false;
    Gaps gaps = {0};
    const SetMember *failed = NULL;
    size_t failures = 0;
    for (const SetMember *member = set->members; member < set->members + set->count; member++) {
        if (!member->failure.kind)
            gaps_report(&gaps, member->results, true);
        else if (!failures++)
            failed = member;
    }
    if (failed)
        return fail(
            error, failed->failure.kind,
            "%zu of %zu campaigns failed, and the results of the others are kept; \"%s\": %s",
            failures, set->count, failed->results->campaign.name, failed->failure.message);
    return gaps_refuse(&gaps, set->name, error) && write_header(arguments, set->name, error);
}

// The tuning has succeeded even if this cannot be done.
static bool measure_model(const Arguments *arguments, const Workload *workload,
                          const CampaignSet *set, json_t *passes) {
    bool is_wanted =
        json_array_size(passes) && !set->stop_signal && !option_text(arguments, "--no-whole-pass");
    for (size_t i = 0; i < json_array_size(passes); i++)
        is_wanted &= !isnan(json_number_at(json_array_get(passes, i), "ms"));
    Error why;
    if (!is_wanted)
        return false;
    if (measure_whole_passes(workload, passes, set->name, option_text(arguments, "--db"), &why))
        return true;
    say("No whole pass was timed: %s.", why.message);
    return false;
}

static bool report_model(const Arguments *arguments, const Workload *workload,
                         const CampaignSet *set, Error *error) {
    json_auto_t *passes = choose_plans(workload);
    if (option_text(arguments, "--json")) {
        measure_model(arguments, workload, set, passes);
        json_auto_t *report = report_to_json(workload, passes, set->name);
        return print_json(report, 2, error);
    }
    AUTO_TEXT Text sums = {0};
    AUTO_TEXT Text whole = {0};
    report_write_text(workload, passes, &sums);
    if (!print_text(&sums, error))
        return false;
    if (measure_model(arguments, workload, set, passes))
        report_write_whole_passes(passes, &whole);
    return print_text(&whole, error);
}

static bool run_for_model(const Arguments *arguments, Error *error) {
    double began = clock_now();
    SetRequest request = {0};
    Workload workload = {0};
    CampaignSet set = {0};
    bool done = read_set_request(arguments, &request, error) &&
                read_model(arguments, !request.dry_run, &workload, &set, error) &&
                tune_set(&set, &request, began, error) &&
                report_model(arguments, &workload, &set, error) &&
                (request.dry_run || finish_set(arguments, &set, error));
    submit_options_free(&request.options.run);
    set_free(&set);
    workload_free(&workload);
    return done;
}

static bool print_set(const Arguments *arguments, const CampaignSet *set, Error *error) {
    json_auto_t *summary = set_summarise(set);
    return print_set_summary(arguments, summary, error);
}

static bool run_for_folder(const Arguments *arguments, Error *error) {
    double began = clock_now();
    SetRequest request = {0};
    KernelFolder folder = {0};
    bool done = read_set_request(arguments, &request, error) &&
                kernel_folder_load(&folder, arguments->operands[0], error) &&
                kernel_folder_find_devices(&folder, error) &&
                tune_set(&folder.set, &request, began, error) &&
                print_set(arguments, &folder.set, error) &&
                finish_set(arguments, &folder.set, error);
    submit_options_free(&request.options.run);
    kernel_folder_free(&folder);
    return done;
}

static bool tune(const Arguments *arguments, Error *error) {
    const char *output = option_text(arguments, "--output");
    if (!check_kernel_or_model(arguments, "tune", error))
        return false;
    AUTO_FREE char *folder = path_folder(output ? output : ".");
    if (output && (string_equal(output, "-") || is_folder(output) || !is_folder(folder)))
        return fail(error, ERROR_INPUT, "--output: \"%s\" is not a file in a folder that exists",
                    output);
    if (!options_need(arguments, NAMES("--dry-run", "--no-whole-pass"), "--model", error) ||
        !options_need(arguments, NAMES("--arch"), "--dry-run", error))
        return false;
    if (!arguments->operands[0])
        return run_for_model(arguments, error);
    if (is_kernel_folder(arguments->operands[0]))
        return run_for_folder(arguments, error);
    return option_text(arguments, "--at-once")
               ? fail(error, ERROR_INPUT, "--at-once is for a folder of kernels or --model")
               : run_for_kernel(arguments, error);
}

const Subcommand tune_command = {
    .name = "tune",
    .operands = "KERNEL",
    .summary = "Run a campaign on this machine, of a kernel, a folder of them or a --model",
    .example = "attention --name first --time 60s",
    .most_operands = 1,
    .options =
        (const Option[]){
            CAMPAIGN_OPTIONS,
            HOST_OPTIONS,
            {"--output", "FILE", "export the header here when all is done", .short_name = "-o"},
            {"--at-once", "N", .help = "kernels of a folder or model that take turns on a device"},
            MODEL_OPTIONS,
            {"--dry-run", .help = "only list the model's shapes; needs no GPU"},
            {"--no-whole-pass", .help = "do not end by timing the model in PyTorch"},
            {"--arch", "ARCH", .help = "the GPU of a dry run (default sm_90a)"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = tune,
};
