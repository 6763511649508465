#include "tuner/release/check_rows.h"

#include "core/space/space.h"
#include "export/table/device_variants.h"
#include "tuner/coordinator/culprits.h"
#include "tuner/local/direct_jobs.h"
#include "workers/supervisor/probe.h"

// Noise only ever adds time, so a row is slower only if it is so in every one of these rounds.
enum { MOST_ROUNDS = 3 };

typedef struct {
    const MeasureOptions *options;
    const Selection *table;
    json_t *verdicts;
} Checker;

typedef struct {
    const Row *row;
    Trial now; // its worst error, and its least time
} Attempt;

static bool is_fast_enough(const Checker *checker, const Attempt *attempt) {
    return !trial_is_slower(&attempt->row->trial, &attempt->now,
                            checker->options->tolerance_percent / 100);
}

// `now` is NULL for a row that was not run.
static void add_verdict(Checker *checker, const Entry *entry, const Row *row, const Trial *now,
                        const char *verdict, const char *message) {
    json_array_append_new(
        checker->verdicts,
        json_pack("{ss sO sO sf ss so so so}", "device", entry->target.device.name, "shape",
                  entry->target.shape, "config", row->config, "max_error",
                  selection_budget_of(checker->table, row), "verdict", verdict, "message",
                  json_printable(message), "tuned", trial_summary_to_json(&row->trial), "now",
                  now ? trial_summary_to_json(now) : json_null()));
}

static void judge(Checker *checker, const Entry *entry, const Attempt *attempt) {
    const Row *row = attempt->row;
    const Trial *now = &attempt->now;
    double budget = selection_budget_of(checker->table, row);
    const char *verdict = "ok";
    AUTO_TEXT Text message = {0};
    if (!status_is_sound(now->status)) {
        verdict = "failed";
        text_printf(&message, "%s: %s", status_names[now->status], now->message);
    } else if (now->error > budget) {
        verdict = "inaccurate";
        text_printf(&message, "its error is %.3g, over the budget of %g", now->error, budget);
    } else if (!is_fast_enough(checker, attempt)) {
        verdict = "slower";
        text_printf(&message, "it takes %.4g ms, %.1f%% more than the %.4g ms that were tuned",
                    now->ms, 100 * (now->ms / row->trial.ms - 1), row->trial.ms);
    }
    add_verdict(checker, entry, row, now, verdict, text_string(&message));
}

static bool verify(DirectJobs *jobs, const Space *space, const Entry *entry, Attempt *attempt,
                   Error *error) {
    Point point = space_point(space->spec, attempt->row->config);
    const Formula *broken = NULL;
    if (point != NO_POINT && !space_test(space, point, &broken, error))
        return false;
    if (point != NO_POINT && !broken)
        return direct_jobs_try(jobs, STAGE_CHECK, entry->target.shape, attempt->row->config,
                               &attempt->now, error);
    attempt->now = trial_make();
    trial_fail(&attempt->now, STATUS_LAUNCH_ERROR, "the spec no longer allows this configuration");
    return true;
}

static void absorb(Attempt *attempt, const Trial *timed) {
    Trial *now = &attempt->now;
    now->error = fmax(now->error, timed->error);
    if (!status_is_sound(timed->status)) {
        trial_fail(now, timed->status, "%s", timed->message);
    } else if (!(now->ms <= timed->ms)) {
        now->ms = timed->ms;
        now->ms_low = timed->ms_low;
        now->ms_high = timed->ms_high;
    }
}

// The row that was running when a round failed may be another's victim. Replaces the round's trials
// with a failed one for each row at fault, and none for the others.
static bool find_culprits(DirectJobs *jobs, json_t *shape, json_t *configs, TrialList *trials,
                          Error *error) {
    Culprits *culprits = culprits_new(configs, trials, NULL);
    bool done = true;
    for (json_t *next; done && (next = culprits_next_round(culprits)); json_decref(next)) {
        AUTO_TRIALS TrialList answer = {0};
        done = direct_jobs_run(jobs, STAGE_FINAL, shape, next, &answer, error);
        if (done)
            culprits_take_round(culprits, &answer);
    }
    trial_list_free(trials);
    *trials = culprits_take_verdicts(culprits);
    culprits_free(culprits);
    return done;
}

static bool run_round(DirectJobs *jobs, json_t *shape, json_t *configs, TrialList *trials,
                      Error *error) {
    return direct_jobs_run(jobs, STAGE_FINAL, shape, configs, trials, error) &&
           (trials->count == 1 || !trial_list_has_failure(trials) ||
            find_culprits(jobs, shape, configs, trials, error));
}

// A round that one row's fault cut short does not count.
static bool time_rows(const Checker *checker, DirectJobs *jobs, const Entry *entry,
                      Attempt *attempts, Error *error) {
    size_t count = entry->target.row_count;
    AUTO_FREE Attempt **due = allocate(count, sizeof *due);
    for (size_t round = 0, faults = 0; round < MOST_ROUNDS + faults; round++) {
        json_auto_t *configs = json_array();
        for (size_t i = 0; i < count; i++) {
            if (status_is_sound(attempts[i].now.status) && !is_fast_enough(checker, &attempts[i])) {
                due[json_array_size(configs)] = &attempts[i];
                json_array_append(configs, attempts[i].row->config);
            }
        }
        if (!json_array_size(configs))
            break;
        AUTO_TRIALS TrialList trials = {0};
        if (!run_round(jobs, entry->target.shape, configs, &trials, error))
            return false;
        for (size_t i = 0; i < json_array_size(configs); i++) {
            if (trial_list_at(&trials, i))
                absorb(due[i], trials.items[i]);
            faults += !status_is_sound(due[i]->now.status);
        }
    }
    return true;
}

static bool check_entry(Checker *checker, DirectJobs *jobs, const Spec *spec, const Device *device,
                        const Entry *entry, Error *error) {
    size_t count = entry->target.row_count;
    AUTO_FREE Attempt *attempts = allocate(count, sizeof *attempts);
    Space space = space_make(spec, entry->target.shape, device);
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        attempts[i].row = &entry->target.rows[i];
        done = verify(jobs, &space, entry, &attempts[i], error);
    }
    done = done && time_rows(checker, jobs, entry, attempts, error);
    for (size_t i = 0; i < count; i++) {
        if (done)
            judge(checker, entry, &attempts[i]);
        trial_free(&attempts[i].now);
    }
    return done;
}

// A copy of the package with the inputs that the campaign had.
static Package *package_for(const Checker *checker, const Package *package, const json_t *campaign,
                            Error *error) {
    const json_t *inputs = json_object_get(campaign, "inputs");
    const json_t *paths = checker->options->input_paths;
    json_auto_t *stored = package_to_json(package);
    if (!json_object_size(inputs))
        return package_from_json(stored, error);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        json_auto_t *own = json_deep_copy(stored);
        Package *copy = package_from_json(own, error);
        bool taken =
            copy && package_take_inputs(copy, json_string_value(json_array_get(paths, i)), error);
        if (taken && package_holds_inputs(copy, inputs))
            return copy;
        package_free(copy);
        if (!taken)
            return NULL;
    }
    error_set(error, ERROR_INPUT,
              "campaign \"%s\" was tuned on inputs of its own; give the same file with --inputs",
              json_text_at(campaign, "name"));
    return NULL;
}

// The entries from `first` up to `end` have one campaign and device.
static bool check_entries(Checker *checker, const Package *package, const Device *device,
                          const Entry *first, const Entry *end, Error *error) {
    JobSettings settings = checker->options->timeouts;
    settings.seed = json_integer_at(first->campaign, "seed");
    settings.max_error =
        json_number_value(json_array_get(json_object_get(checker->table->about, "max_errors"), 0));
    if (!timing_mode_parse(json_text_at(first->campaign, "timing"), &settings.timing, error))
        return false;
    Package *own = package_for(checker, package, first->campaign, error);
    if (!own)
        return false;
    DirectJobs jobs;
    bool done = direct_jobs_open(&jobs, own, device, settings, error);
    for (const Entry *entry = first; done && entry < end; entry++)
        done = check_entry(checker, &jobs, own->spec, device, entry, error);
    direct_jobs_close(&jobs);
    package_free(own);
    return done;
}

static bool find_alike(const json_t *devices, const Device *tuned, Device *device) {
    for (size_t i = 0; i < json_array_size(devices); i++) {
        *device = device_from_json(json_array_get(devices, i));
        if (devices_are_alike(device, tuned))
            return true;
    }
    return false;
}

static bool check_all(Checker *checker, const Package *package, const json_t *devices,
                      Error *error) {
    const Entry *first = checker->table->entries, *last = first + checker->table->entry_count;
    bool any_here = false;
    for (const Entry *end = first; first < last; first = end) {
        while (end < last && json_equal(end->campaign, first->campaign) &&
               devices_are_alike(&end->target.device, &first->target.device))
            end++;
        Device device;
        bool here = find_alike(devices, &first->target.device, &device);
        any_here |= here;
        if (here && !check_entries(checker, package, &device, first, end, error))
            return false;
        for (const Entry *entry = first; !here && entry < end; entry++)
            for (size_t i = 0; i < entry->target.row_count; i++)
                add_verdict(checker, entry, &entry->target.rows[i], NULL, "skipped",
                            "this machine does not have the device");
    }
    Device own = device_from_json(json_array_get(devices, 0));
    const Device *tuned = &checker->table->entries[0].target.device;
    return any_here ||
           fail(
               error, ERROR_ENVIRONMENT,
               "--measure needs a device of the table, such as %s with %d SMs or cores; this is %s "
               "with %d",
               tuned->name, tuned->sm_count, own.name, own.sm_count);
}

json_t *check_rows(const MeasureOptions *options, const Selection *table, const Package *package,
                   Error *error) {
    json_auto_t *verdicts = json_array();
    Checker checker = {options, table, verdicts};
    if (!package->spec->traits->runs_kernels) {
        error_set(error, ERROR_INPUT, "--measure: a recording has nothing to run");
        return NULL;
    }
    json_auto_t *devices = probe_devices_for(package->spec, error);
    return devices && check_all(&checker, package, devices, error) ? json_incref(verdicts) : NULL;
}
