#include <stdlib.h>

#include "core/formats/recording/recording.h"
#include "export/formats.h"
#include "export/text/columns.h"
#include "tuner/cli/kernel_argument.h"
#include "tuner/cli/shape_options.h"
#include "tuner/client/file_transfer.h"
#include "tuner/client/stored.h"
#include "tuner/local/direct_jobs.h"
#include "tuner/local/sanitizer.h"
#include "workers/supervisor/probe.h"

typedef struct {
    const Campaign *campaign;
    const Target *target;
    const Row *row;
    DirectJobs jobs;
} Rerun;

// What the options leave unsaid is taken from the row itself, and so matches.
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

static bool choose_row(const Arguments *arguments, const Results *results, Rerun *rerun,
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
            if (matches && found++ == 0)
                *rerun = (Rerun){&results->campaign, target, .row = &target->rows[j]};
        }
    }
    return found == 1 ||
           fail(error, ERROR_INPUT,
                "%zu trials of \"%s\" fit; name one by its id in `tiletune results`, or "
                "by --config and --shape",
                found, results->campaign.name);
}

static bool choose_device(const Rerun *rerun, Device *device, Error *error) {
    json_auto_t *devices = probe_devices_for(rerun->campaign->package->spec, error);
    if (!devices)
        return false;
    const Device *stored = &rerun->target->device;
    for (size_t i = json_array_size(devices); i-- > 0;) {
        *device = device_from_json(json_array_get(devices, i));
        if (device_same_model(device, stored))
            return true;
    }
    say("Warning: the trial ran on %s (%s; %s), and this is %s (%s; %s).", stored->name,
        stored->compiler, stored->driver, device->name, device->compiler, device->driver);
    return true;
}

static bool run_stage(Rerun *rerun, Stage stage, Trial *trial, Error *error) {
    return direct_jobs_try(&rerun->jobs, stage, rerun->target->shape, rerun->row->config, trial,
                           error);
}

// Goes as far as the stored trial did: a finalist gets its checks again too.
static bool run_trial(Rerun *rerun, Trial *trial, Error *error) {
    Trial check = {0};
    if (!run_stage(rerun, STAGE_SEARCH, trial, error))
        return false;
    if (trial->status == STATUS_OK && rerun->row->stage != STAGE_SEARCH) {
        if (!run_stage(rerun, STAGE_CHECK, &check, error))
            return false;
        trial->error = fmax(trial->error, check.error);
        trial->row_error = fmax(trial->row_error, check.row_error);
        trial->element_error = fmax(trial->element_error, check.element_error);
        if (check.status != STATUS_OK)
            trial_fail(trial, check.status, "%s", check.message);
        trial_free(&check);
    }
    if (trial->status == STATUS_OK &&
        trial->error > campaign_budget(rerun->campaign, rerun->target->shape))
        trial->status = STATUS_INACCURATE;
    return true;
}

// The run before this one saved the reference's answer.
static json_t *sanitize(Rerun *rerun, const char *tool, Error *error) {
    json_auto_t *command = sanitizer_command(rerun->campaign->package->spec, tool);
    AUTO_FREE const char **wrapper = json_names(command);
    supervisor_wrap_runner(rerun->jobs.supervisor, wrapper);
    Trial trial = {0};
    bool ran = run_trial(rerun, &trial, error), clean;
    AUTO_FREE char *report = supervisor_finish_runner(rerun->jobs.supervisor, &clean);
    supervisor_wrap_runner(rerun->jobs.supervisor, NULL);
    clean &= status_is_sound(trial.status);
    trial_free(&trial);
    return ran ? json_pack("{ss sb ss}", "tool", tool, "clean", clean, "report", report) : NULL;
}

static void add_outcome(Columns *table, const char *when, const Trial *trial) {
    columns_start_row(table);
    columns_cell(table, "%s", when);
    columns_cell(table, "%s", status_names[trial->status]);
    columns_time_cell(table, trial->ms);
    columns_error_cell(table, trial->error);
}

static bool print_outcome(const Arguments *arguments, const Rerun *rerun, const Row *again,
                          json_t *sanitizer, Error *error) {
    if (option_text(arguments, "--json")) {
        json_auto_t *json = row_to_json(rerun->campaign->package, rerun->target, again);
        json_object_update_new(json,
                               json_pack("{so sO*}", "stored", trial_to_json(&rerun->row->trial),
                                         "sanitizer", sanitizer));
        return print_json(json, 1, error);
    }
    AUTO_FREE char *config = settings_to_text(again->config);
    AUTO_FREE char *shape = settings_to_text(rerun->target->shape);
    AUTO_TEXT Text text = {0};
    text_printf(&text, "Trial %lld: %s on %s\n", (long long)again->id, config, shape);
    Columns table = {0};
    columns_heading(&table, NAMES("", "status", "ms", "error"));
    add_outcome(&table, "stored", &rerun->row->trial);
    add_outcome(&table, "now", &again->trial);
    columns_write(&table, "llrr", &text);
    if (again->trial.message)
        text_printf(&text, "%s\n", again->trial.message);
    if (sanitizer)
        text_printf(&text, "%s\n", json_text_at(sanitizer, "report"));
    return print_text(&text, error);
}

static bool repeat(const Arguments *arguments, Rerun *rerun, JobSettings settings, Error *error) {
    const char *tool = option_text(arguments, "--sanitizer");
    Device device;
    if (!rerun->campaign->package->spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "campaign \"%s\" %s, so it has nothing to run",
                    rerun->campaign->name, recording_describe(rerun->campaign->package->spec));
    if (tool && !rerun->campaign->package->spec->traits->has_sanitizer)
        return fail(error, ERROR_INPUT, "--sanitizer: compute-sanitizer is for CUDA kernels");
    if (!choose_device(rerun, &device, error))
        return false;
    job_settings_adopt(&settings, rerun->campaign);
    Row again = {rerun->row->id, .config = rerun->row->config};
    json_auto_t *sanitizer = NULL;
    bool done =
        direct_jobs_open(&rerun->jobs, rerun->campaign->package, &device, settings, error) &&
        run_trial(rerun, &again.trial, error) &&
        (!tool || (sanitizer = sanitize(rerun, tool, error)));
    direct_jobs_close(&rerun->jobs);
    done = done && print_outcome(arguments, rerun, &again, sanitizer, error);
    if (done && !status_is_sound(again.trial.status))
        done = fail(error, ERROR_FAILED, "the trial failed");
    if (done && json_is_false(json_object_get(sanitizer, "clean")))
        done = fail(error, ERROR_FAILED, "the trial failed under compute-sanitizer");
    trial_free(&again.trial);
    return done;
}

static bool rerun(const Arguments *arguments, Error *error) {
    const char *tool = option_text(arguments, "--sanitizer");
    if (tool && names_find(sanitizer_tools, tool) < 0)
        return fail_unknown(error, "sanitizer", tool, sanitizer_tools);
    JobSettings settings = default_job_settings;
    Results results = {0};
    Rerun chosen = {0};
    Client client = {0};
    bool done = read_timeouts(arguments, &settings, error) &&
                client_open(&client, arguments, "campaign", arguments->operands[0], error) &&
                load_results(&client, arguments->operands[0], &results, error) &&
                choose_row(arguments, &results, &chosen, error) &&
                fetch_tensors(&client, results.campaign.package, error);
    client_close(&client);
    done = done && repeat(arguments, &chosen, settings, error);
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
