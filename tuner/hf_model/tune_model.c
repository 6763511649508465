#include "tuner/hf_model/tune_model.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "export/table/winner.h"
#include "search/strategies.h"
#include "tuner/client/client.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/common/console.h"
#include "tuner/hf_model/report.h"
#include "tuner/hf_model/shares.h"
#include "tuner/local/ownership.h"
#include "tuner/local/reuse.h"
#include "tuner/local/tuning.h"

// A turn shorter than the shortest would be spent on starting its workers.
static const double USUAL_SECONDS = 600, SHORTEST_TURN_SECONDS = 1;

typedef struct {
    const ModelRequest *request;
    Workload workload;
    LocalRun common;
    LocalRun *runs; // one for each part
    char *name;
    int stop_signal;
} ModelTuning;

static bool prepare_parts(ModelTuning *tuning, Error *error) {
    CampaignSettings settings = tuning->request->settings;
    settings.name = NULL; // the kernels' campaigns are named once the model's name is taken
    for (size_t i = 0; i < tuning->workload.part_count; i++) {
        Part *part = &tuning->workload.parts[i];
        LocalRun *run = &tuning->runs[i];
        *run = tuning->common;
        run->devices = part->devices;
        run->campaign = &part->results.campaign;
        if (!campaign_configure(&part->results.campaign, &settings, strategy_names, error) ||
            !tuning_check_devices(run->campaign, run, error))
            return false;
    }
    return true;
}

// Returns the names of its stored kernel campaigns. The name's own lock keeps any other campaign
// from it.
static json_t *take_name(ModelTuning *tuning, Error *error) {
    Database *database = tuning->common.database;
    const char *given = tuning->request->settings.name;
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *name =
            given ? string_copy(given) : name_for_campaign(tuning->workload.architecture, attempt);
        bool locked = true;
        int64_t id;
        if (!campaigns_find_id(database, name, &id, error) ||
            (!id && !(given ? campaign_lock_given_name(database, name, error)
                            : campaigns_lock_name(database, name, &locked, error))))
            return NULL;
        if (given && id) {
            error_set(error, ERROR_INPUT,
                      "\"%s\" is the campaign of one kernel; choose another --name", name);
            return NULL;
        }
        json_auto_t *kernel_campaigns =
            kernel_campaigns_of(&(Client){.database = database}, name, error);
        if (!kernel_campaigns || given || (locked && !id && !json_array_size(kernel_campaigns))) {
            tuning->name = string_copy(name);
            return json_incref(kernel_campaigns);
        }
    }
}

static bool has_all_shapes(const Campaign *asked, const Campaign *stored) {
    for (size_t i = 0; i < json_array_size(stored->shapes); i++)
        if (json_array_find(asked->shapes, json_array_get(stored->shapes, i)) < 0)
            return false;
    return true;
}

// Each of a campaign's shapes must be one that the model calls, since that gives it its share.
static bool refuse_lost_shapes(ModelTuning *tuning, const char *kernel_campaign, Error *error) {
    Campaign stored = {0};
    if (!campaigns_find(tuning->common.database, kernel_campaign, &stored, error))
        return false;
    bool keeps_all = false;
    for (size_t i = 0; i < tuning->workload.part_count; i++) {
        const Campaign *asked = tuning->runs[i].campaign;
        keeps_all |= string_equal(asked->name, kernel_campaign) && has_all_shapes(asked, &stored);
    }
    campaign_free(&stored);
    return keeps_all ||
           fail(error, ERROR_INPUT,
                "cannot resume campaign \"%s\": \"%s\" has other shapes. Give a model, --tokens "
                "and --set that call all of them, or choose another --name",
                tuning->name, kernel_campaign);
}

static bool load_part(ModelTuning *tuning, size_t index, Error *error) {
    Results *results = &tuning->workload.parts[index].results;
    while (results->target_count)
        target_free(&results->targets[--results->target_count]);
    return measurements_load_targets(tuning->common.database, results, true, error);
}

// Claims all the campaigns at once, so that any refusal comes before anything is measured.
static bool take_kernel_campaigns(ModelTuning *tuning, Error *error) {
    Workload *workload = &tuning->workload;
    json_auto_t *stored = take_name(tuning, error);
    bool taken = stored;
    for (size_t i = 0; taken && i < workload->part_count; i++) {
        Campaign *campaign = &workload->parts[i].results.campaign;
        campaign->name = kernel_campaign_name(tuning->name, campaign->package->spec->name);
        taken = name_check("--name, with a kernel's name after it,", campaign->name, error);
    }
    for (size_t i = 0; taken && i < json_array_size(stored); i++)
        taken = refuse_lost_shapes(tuning, json_string_value(json_array_get(stored, i)), error);
    Given given = campaign_settings_given(&tuning->request->settings);
    given.shapes = true;
    for (size_t i = 0; taken && i < workload->part_count; i++) {
        LocalRun *run = &tuning->runs[i];
        run->database = tuning->common.database;
        run->signals = tuning->common.signals;
        taken = campaign_take(run->database, &workload->parts[i].results.campaign, given,
                              run->devices, &run->epoch, error) &&
                reuse_measurements(run, error) && load_part(tuning, i, error);
        job_settings_adopt(&run->settings, run->campaign);
    }
    return taken;
}

static bool run_part(ModelTuning *tuning, size_t index, Budget budget, Error *error) {
    if (!tuning->stop_signal)
        tuning->stop_signal = signals_take(tuning->common.signals);
    LocalRun run = tuning->runs[index];
    run.budget = budget;
    return tuning->stop_signal ||
           (local_run(&run, &tuning->stop_signal, error) && load_part(tuning, index, error));
}

// Whether every shape has been tried, and its best, if it has one, checked as a finalist.
static bool has_first_results(const Part *part) {
    const Results *results = &part->results;
    bool complete = results->target_count >= json_array_size(part->uses);
    for (size_t i = 0; complete && i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        const Row *winner = winner_in_campaign(&results->campaign, target);
        complete = target->row_count && (!winner || winner->finalist);
    }
    return complete;
}

// Times each shape's default, which gives it a cost and a row for the header.
static bool time_defaults(ModelTuning *tuning, Error *error) {
    const Budget *whole = &tuning->common.budget;
    Budget budget = {
        .trials = 1, .deadline = whole->deadline, .grace = whole->grace, .alone = true};
    for (size_t i = 0; i < tuning->workload.part_count && (!i || clock_now() < whole->deadline);
         i++)
        if (!has_first_results(&tuning->workload.parts[i]) && !run_part(tuning, i, budget, error))
            return false;
    return true;
}

static double share_of(const Workload *workload, const Part *part) {
    AUTO_FREE double *shares = workload_shares(workload, part);
    double sum = 0;
    for (size_t i = 0; i < json_array_size(part->uses); i++)
        sum += shares[i];
    return sum;
}

// The costliest kernel goes first, and what it leaves of its time goes to the others.
static bool search(ModelTuning *tuning, Error *error) {
    const Workload *workload = &tuning->workload;
    AUTO_FREE double *waiting = allocate(workload->part_count, sizeof *waiting);
    for (size_t i = 0; i < workload->part_count; i++)
        waiting[i] = share_of(workload, &workload->parts[i]);
    for (size_t turn = 0; turn < workload->part_count && !tuning->stop_signal; turn++) {
        size_t next = 0;
        double all = 0;
        for (size_t i = 0; i < workload->part_count; i++) {
            next = waiting[i] > waiting[next] ? i : next;
            all += waiting[i];
        }
        const Part *part = &workload->parts[next];
        const char *kernel = part->results.campaign.package->spec->name;
        Budget budget = tuning->common.budget;
        double left = budget.deadline - clock_now();
        double seconds = fmax(left * waiting[next] / all, SHORTEST_TURN_SECONDS);
        waiting[next] = 0;
        if (left < SHORTEST_TURN_SECONDS) {
            say("No time is left to search %s; more --time under the same name would.", kernel);
            continue;
        }
        AUTO_FREE char *duration = isfinite(seconds) ? duration_text(seconds) : NULL;
        if (duration)
            say("By its cost, %s gets %s.", kernel, duration);
        AUTO_FREE double *shares = workload_shares(workload, part);
        budget.shares = isfinite(seconds) ? shares : NULL;
        budget.deadline = clock_now() + seconds;
        budget.grace += isfinite(left) ? left - seconds : 0; // its checks outrank later searches
        if (!run_part(tuning, next, budget, error))
            return false;
    }
    return true;
}

// If any kernel has results, the empty campaigns stay too, so that an export notices the gap.
static void discard_if_empty(ModelTuning *tuning) {
    const Workload *workload = &tuning->workload;
    for (size_t i = 0; i < workload->part_count; i++)
        for (size_t j = 0; j < workload->parts[i].results.target_count; j++)
            if (workload->parts[i].results.targets[j].row_count)
                return;
    Error ignored;
    for (size_t i = 0; i < workload->part_count; i++)
        campaigns_discard_if_empty(tuning->common.database, tuning->runs[i].campaign->name,
                                   &ignored);
}

static bool run_kernel_campaigns(ModelTuning *tuning, Error *error) {
    LocalRun *common = &tuning->common;
    AUTO_CLOSE int signals = common->signals = signals_open();
    common->database = database_open(database_address(tuning->request->options.database), error);
    bool is_taken = common->database && take_kernel_campaigns(tuning, error);
    if (is_taken)
        say("Tuning a %s model as campaign \"%s\". Each shape's default is timed first.",
            tuning->workload.architecture, tuning->name);
    bool done = is_taken && time_defaults(tuning, error) && search(tuning, error);
    if (is_taken)
        discard_if_empty(tuning);
    database_close(common->database);
    return done;
}

static bool tune_workload(ModelTuning *tuning, Error *error) {
    Workload *workload = &tuning->workload;
    report_uncovered(workload);
    if (!workload->part_count)
        return fail(error, ERROR_FAILED, "no kernel covers any of the model");
    tuning->runs = allocate(workload->part_count, sizeof *tuning->runs);
    if (!prepare_parts(tuning, error) ||
        (!tuning->request->workload.dry_run && !run_kernel_campaigns(tuning, error)))
        return false;
    for (size_t i = 0; i < workload->part_count; i++)
        ranking_mark_frontiers(&workload->parts[i].results);
    return true;
}

bool tune_model(const ModelRequest *request, ModelResults *results, Error *error) {
    ModelTuning tuning = {.request = request, .common = tuning_start(&request->options)};
    Budget *budget = &tuning.common.budget;
    if (!budget->trials && !budget->patience && isinf(budget->deadline)) {
        budget->deadline = clock_now() + USUAL_SECONDS;
        budget->grace = time_plan_grace(USUAL_SECONDS);
    }
    const char *name = request->settings.name;
    bool done = (!name || name_check("--name", name, error)) &&
                workload_derive(&tuning.workload, &request->workload, error) &&
                tune_workload(&tuning, error);
    free(tuning.runs);
    *results = (ModelResults){tuning.workload, tuning.name, tuning.stop_signal};
    return done;
}

void model_results_free(ModelResults *results) {
    workload_free(&results->workload);
    free(results->name);
}
