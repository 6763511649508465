#include "core/clock.h"
#include "core/files.h"
#include "core/process.h"
#include "db/campaigns.h"
#include "export/formats.h"
#include "export/ranking.h"
#include "tuner/commands.h"
#include "tuner/kernel_argument.h"
#include "tuner/local_run.h"
#include "tuner/ownership.h"
#include "tuner/preflight.h"
#include "workers/backend.h"
#include "workers/probe.h"

enum { USUAL_GIVE_UP_AFTER = 50, MOST_JOBS = 1024 };

static bool read_name(const Arguments *arguments, Campaign *campaign, Error *error) {
    const char *name = option_text(arguments, "--name");
    campaign->name = name ? string_copy(name) : NULL;
    return !name || check_name("--name", name, error);
}

static bool read_shapes(const Arguments *arguments, Campaign *campaign, Error *error) {
    const Spec *spec = campaign->package->spec;
    const json_t *texts = option_list(arguments, "--shape");
    if (texts && spec->recording)
        return fail(error, ERROR_INPUT,
                    "--shape: a recording has only the shape that it was made on");
    campaign->shapes = texts ? json_array() : json_incref(spec->shapes);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        if (json_array_append_new(campaign->shapes, shape_from_text(spec, text, NULL, error)) != 0)
            return false;
        for (size_t j = 0; j < i; j++)
            if (json_equal(json_array_get(campaign->shapes, i),
                           json_array_get(campaign->shapes, j)))
                return fail(error, ERROR_INPUT, "--shape %s repeats an earlier shape", text);
    }
    return true;
}

static bool read_inputs(const Arguments *arguments, Package *package, Error *error) {
    const char *path = option_text(arguments, "--inputs");
    if (!path)
        return true;
    if (!package_take_inputs(package, path, error))
        return fail_within(error, "--inputs");
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, package->input_names, ", ");
    say("Inputs from %s: %s", path, text_string(&names));
    return true;
}

static bool read_campaign(const Arguments *arguments, Campaign *campaign, Error *error) {
    campaign->package = kernel_load(arguments->operands[0], error);
    if (!campaign->package)
        return false;
    const Backend *backend = backend_for(campaign->package->spec->language);
    const char *strategy = option_text(arguments, "--strategy"),
               *timing = option_text(arguments, "--timing");
    campaign->strategy = string_copy(strategy ? strategy : "auto");
    campaign->timing = backend->timing;
    campaign->max_error = campaign->package->spec->max_error;
    if (timing && backend->recall)
        return fail(error, ERROR_INPUT, "--timing: a recording's times were taken already");
    if (timing && !timing_mode_parse(timing, &campaign->timing, error))
        return false;
    if (campaign->timing.graph && !backend->has_graphs)
        return fail(error, ERROR_INPUT, "--timing %s: only CUDA kernels run as graphs", timing);
    return read_name(arguments, campaign, error) && read_shapes(arguments, campaign, error) &&
           search_check_strategy(campaign->strategy, error) &&
           option_integer(arguments, "--seed", 0, INT64_MAX, &campaign->seed, error) &&
           option_error_budget(arguments, "--max-error", &campaign->max_error, error) &&
           read_inputs(arguments, campaign->package, error);
}

// Leaves zero in the limits that were not given.
static bool read_limits(const Arguments *arguments, LocalRun *run, Error *error) {
    double seconds = INFINITY;
    int64_t jobs = 0, mebibytes = 0;
    run->settings = default_job_settings;
    run->budget.give_up_after = USUAL_GIVE_UP_AFTER;
    run->budget.frontier = option_text(arguments, "--frontier");
    run->budget.alone = option_text(arguments, "--no-transfer");
    bool read =
        option_integer(arguments, "--trials", 1, INT64_MAX, &run->budget.trials, error) &&
        option_duration(arguments, "--time", &seconds, error) &&
        option_integer(arguments, "--patience", 1, INT64_MAX, &run->budget.patience, error) &&
        option_integer(arguments, "--give-up-after", 0, INT64_MAX, &run->budget.give_up_after,
                       error) &&
        read_timeouts(arguments, &run->settings, error) &&
        option_integer(arguments, "--jobs", 1, MOST_JOBS, &jobs, error) &&
        option_integer(arguments, "--max-memory", 1, INT32_MAX, &mebibytes, error);
    run->budget.deadline = clock_now() + seconds;
    run->limits = (SupervisorLimits){(int)jobs, (size_t)mebibytes << 20};
    return read;
}

static bool check_devices(const Campaign *campaign, LocalRun *run, Error *error) {
    int count = (int)json_array_size(run->devices);
    SupervisorLimits usual = supervisor_usual_limits(count);
    run->limits.jobs = run->limits.jobs ? (run->limits.jobs + count - 1) / count : usual.jobs;
    run->limits.memory = run->limits.memory ? run->limits.memory : usual.memory;
    run->budget.compilers = (size_t)run->limits.jobs * (size_t)count;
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
    Given given = {option_text(arguments, "--shape"), option_text(arguments, "--strategy"),
                   option_text(arguments, "--seed"), option_text(arguments, "--timing"),
                   option_text(arguments, "--max-error")};
    if (!campaign_take(run->database, campaign, given, run->devices, &run->epoch, error))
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
            {"--name", "NAME", .help = "the campaign's name; the same name resumes"},
            {"--shape", "K=V,...", "tune this shape instead of the spec's; may be repeated",
             .repeats = true},
            {"--inputs", "FILE",
             .help = "fill the tensors that this safetensors file names from it"},
            {"--strategy", "NAME", .help = "auto (default), model, genetic, random or exhaustive"},
            {"--trials", "N", .help = "configurations for each shape and device model, in all"},
            {"--time", "DURATION", .help = "how long this run may take, as in 90s or 10m"},
            {"--patience", "N", .help = "end a shape's search after N trials without a gain"},
            {"--frontier", .help = "search the whole speed-error frontier, not one budget"},
            {"--no-transfer", .help = "ignore what other shapes and campaigns found"},
            {"--seed", "N", .help = "of the search and the inputs (default 0)"},
            {"--max-error", "E", .help = "the error budget (default: the spec's)"},
            {"--timing", "MODE",
             .help = "cold (a GPU's default), warm (a CPU's), cold-graph or warm-graph"},
            TIMEOUT_OPTIONS,
            {"--jobs", "N", .help = "compilers at once (default: what cores and memory allow)"},
            {"--max-memory", "MIB",
             .help = "host memory for one compiler or kernel (default: 3/4 of all)"},
            {"--give-up-after", "N",
             .help = "failures with nothing working (default 50; 0: never)"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = tune,
};
