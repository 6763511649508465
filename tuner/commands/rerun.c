#include <stdlib.h>

#include "core/base/files.h"
#include "export/results.h"
#include "export/text/columns.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/cli/shape_options.h"
#include "tuner/cli/timeout_options.h"
#include "tuner/client/file_transfer.h"
#include "tuner/client/stored.h"
#include "tuner/commands/commands.h"
#include "tuner/common/settings_text.h"
#include "tuner/local/rerun.h"
#include "tuner/local/sanitizer.h"

// A parameter that --config leaves out takes the row's own value, and so matches.
static bool row_matches(const Arguments *arguments, const Spec *spec, const Row *row, bool *matches,
                        Error *error) {
    const char *config_text = option_text(arguments, "--config");
    json_auto_t *config = config_text ? config_from_text(spec, config_text, row->config, error)
                                      : json_incref(row->config);
    AUTO_FREE char *id = string_printf("%lld", (long long)row->id);
    *matches = json_equal(config, row->config) &&
               (!arguments->operands[1] || string_equal(arguments->operands[1], id));
    return config;
}

static bool choose_row(const Arguments *arguments, const Results *results, RerunRequest *request,
                       Error *error) {
    const Spec *spec = results->campaign.package->spec;
    AUTO_SHAPE_LIST ShapeList shapes = {0};
    if (!read_shape_options(arguments, spec, &shapes, error))
        return false;
    size_t found = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        if (!shape_list_admits(&shapes, target->shape))
            continue;
        for (size_t j = 0; j < target->row_count; j++) {
            bool matches;
            if (!row_matches(arguments, spec, &target->rows[j], &matches, error))
                return false;
            if (matches && found++ == 0) {
                request->target = target;
                request->row = &target->rows[j];
            }
        }
    }
    return found == 1 ||
           fail(error, ERROR_INPUT,
                "%zu trials of \"%s\" fit; name one by its id in `tiletune results`, or "
                "by --config and --shape",
                found, results->campaign.name);
}

static void add_outcome(Columns *columns, const char *when, const Trial *trial, bool with_energy) {
    columns_start_row(columns);
    columns_cell(columns, "%s", when);
    columns_cell(columns, "%s", status_names[trial->status]);
    columns_time_cell(columns, trial->ms);
    if (with_energy)
        columns_energy_cell(columns, trial);
    columns_error_cell(columns, trial->error);
}

static bool print_outcome(const Arguments *arguments, const RerunRequest *request, const Row *again,
                          json_t *sanitizer, Error *error) {
    if (option_text(arguments, "--json")) {
        json_auto_t *json = row_to_json(request->campaign->package, request->target, again);
        json_object_update_new(json,
                               json_pack("{so sO*}", "stored", trial_to_json(&request->row->trial),
                                         "sanitizer", sanitizer));
        return print_json(json, 1, error);
    }
    AUTO_FREE char *config = settings_to_text(again->config);
    AUTO_FREE char *shape = shape_to_text(request->target->shape);
    AUTO_TEXT Text text = {0};
    text_printf(&text, "Trial %lld: %s on %s\n", (long long)again->id, config, shape);
    Columns columns = {0};
    bool with_energy = request->campaign->objective == METRIC_ENERGY;
    columns_heading(&columns, with_energy ? NAMES("", "status", "ms", "mJ", "error")
                                          : NAMES("", "status", "ms", "error"));
    add_outcome(&columns, "stored", &request->row->trial, with_energy);
    add_outcome(&columns, "now", &again->trial, with_energy);
    columns_write(&columns, with_energy ? "llrrr" : "llrr", &text);
    if (again->trial.message)
        text_printf(&text, "%s\n", again->trial.message);
    if (sanitizer)
        text_printf(&text, "%s\n", json_text_at(sanitizer, "report"));
    return print_text(&text, error);
}

static bool repeat(const Arguments *arguments, const RerunRequest *request, Error *error) {
    RerunResult result;
    bool done = rerun_trial(request, &result, error) &&
                print_outcome(arguments, request, &result.row, result.sanitizer, error);
    if (done && !status_is_sound(result.row.trial.status))
        done = fail(error, ERROR_FAILED, "the trial failed");
    if (done && json_is_false(json_object_get(result.sanitizer, "clean")))
        done = fail(error, ERROR_FAILED, "the trial failed under compute-sanitizer");
    rerun_result_free(&result);
    return done;
}

static bool rerun(const Arguments *arguments, Error *error) {
    const char *tool = option_text(arguments, "--sanitizer");
    if (tool && names_find(sanitizer_tools, tool) < 0)
        return fail_unknown(error, "sanitizer", tool, sanitizer_tools);
    Results results = {0};
    RerunRequest request = {
        .campaign = &results.campaign, .sanitizer = tool, .timeouts = default_job_settings};
    Client client = {0};
    bool done = read_timeouts(arguments, &request.timeouts, error) &&
                client_open(&client, client_options(arguments), "campaign", arguments->operands[0],
                            error) &&
                load_results(&client, arguments->operands[0], &results, error) &&
                choose_row(arguments, &results, &request, error) &&
                fetch_tensors(&client, results.campaign.package, error);
    client_close(&client);
    done = done && repeat(arguments, &request, error);
    results_free(&results);
    return done;
}

const Subcommand rerun_command = {
    .name = "rerun",
    .operands = "NAME [ID]",
    .summary = "Repeat one stored trial from its sources and seed",
    .example = "first 17 --sanitizer memcheck",
    .fewest_operands = 1,
    .most_operands = 2,
    .options =
        (const Option[]){{"--config", "K=V,...", .help = "choose the trial by its configuration"},
                         {"--shape", "K=V,...", .help = "choose the trial by its shape"},
                         {"--shapes", "FILE", .help = "the same, from a CSV or JSON file"},
                         {"--sanitizer", "TOOL",
                          .help = "also run it under memcheck, racecheck, synccheck or initcheck",
                          .choices = sanitizer_tools},
                         TIMEOUT_OPTIONS,
                         CLIENT_OPTIONS,
                         JSON_OPTION,
                         {0}},
    .run = rerun,
};
