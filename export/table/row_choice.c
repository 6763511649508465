// Choosing the rows of a Selection from campaigns.
#include <float.h>
#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "core/package/fingerprint.h"
#include "core/plan/plan.h"
#include "export/table/reach.h"
#include "export/table/selection.h"
#include "export/table/winner.h"

// The choice for one shape on one device.
typedef struct {
    const Selection *selection;
    const Policy *policy;
    const ReachIndex *reach_index;
    const Package *package; // of the target's campaign
    const Target *target;
    Entry *entry;
} Chooser;

static json_t *resources_of(const Spec *spec, const Target *target, const Row *row) {
    Variables variables = variables_make(spec, row->config, target->shape, &target->device);
    json_int_t threads = 0, shared = 0, workspace = 0;
    Plan plan;
    Error ignored; // a row that ran has a plan
    if (spec->traits->runs_kernels &&
        plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &ignored)) {
        const LaunchPlans *launches = &plan.launches[PHASE_RUN];
        for (size_t i = 0; spec->traits->has_grid && spec_is_native(spec) && i < launches->count;
             i++) {
            const LaunchPlan *launch = &launches->items[i];
            json_int_t own = launch->block[0] * launch->block[1] * launch->block[2];
            threads = own > threads ? own : threads;
            shared = launch->shared > shared ? launch->shared : shared;
        }
        workspace = (json_int_t)plan_workspace_bytes(&plan) +
                    json_integer_at(row->trial.details, "workspace_bytes");
    }
    return json_pack("{sI sI sI sI sI}", "registers",
                     json_integer_at(row->trial.details, "registers"), "spill_bytes",
                     json_integer_at(row->trial.details, "spill_bytes"), "threads", threads,
                     "shared_bytes", shared, "workspace_bytes", workspace);
}

// What an earlier release knew of a row still holds.
static void note_reach(const Chooser *chooser, const Row *row, Trial *trial) {
    const Target *target = chooser->target;
    const json_t *known = row->trial.details;
    Reach reach = reach_of(chooser->reach_index, target, row->config);
    const char *why =
        config_is_approximate(chooser->package->spec, row->config, target->shape, &target->device)
            ? "it is approximate"
        : reach.failure ? reach.failure
                        : row_own_shape_only(row);
    double worst = fmax(reach.worst_error, json_number_at(known, "worst_error"));
    if (why)
        trial_note(trial, "own_shape_only", json_string(why));
    // Scaling may have changed the last bit.
    else if (worst > trial->error * (1 + 4 * DBL_EPSILON))
        trial_note(trial, "worst_error", json_real(worst));
    if (reach.own_device_only || json_is_true(json_object_get(known, "own_device_only")))
        trial_note(trial, "own_device_only", json_true());
}

// A row that has its resources already is from the previous release.
static void insert_row(const Chooser *chooser, const Row *row, size_t place) {
    const Selection *previous = chooser->policy->previous;
    Target *target = &chooser->entry->target;
    Row copy = {.config = json_incref(row->config), .trial = row->trial};
    const json_t *known = json_object_get(row->trial.details, "resources");
    ErrorInputs inputs =
        error_inputs_of(chooser->package, row->config, target->shape, &target->device);
    copy.trial.status = STATUS_OK;
    copy.trial.message = copy.trial.program = copy.trial.same_as = copy.trial.own_shape_only = NULL;
    copy.trial.details =
        json_pack("{so sO* ss sf}", "resources",
                  known ? json_deep_copy(known) : resources_of(chooser->package->spec, target, row),
                  "tables", json_object_get(row->trial.details, "tables"), "error_inputs",
                  error_inputs_names[inputs], "max_error", chooser->entry->max_error);
    json_t *kept_from = json_object_get(row->trial.details, "kept_from");
    if (!kept_from && known && previous)
        kept_from = json_object_get(previous->about, "release");
    if (kept_from)
        trial_note(&copy.trial, "kept_from", json_incref(kept_from));
    note_reach(chooser, row, &copy.trial);
    (void)APPEND(target->rows, target->row_count);
    memmove(&target->rows[place + 1], &target->rows[place],
            (target->row_count - 1 - place) * sizeof copy);
    target->rows[place] = copy;
}

// Keeps the errors falling. Of two rows with one error, the first stays.
static void add_winner(const Chooser *chooser, const Row *row) {
    const Target *target = &chooser->entry->target;
    size_t place = 0;
    while (place < target->row_count && target->rows[place].trial.error > row->trial.error)
        place++;
    if (place == target->row_count || target->rows[place].trial.error != row->trial.error)
        insert_row(chooser, row, place);
}

// The rows are shallow copies: free only the array.
static Target exportable_part(const Target *target, const Policy *policy) {
    Target part = *target;
    part.rows = allocate(target->row_count, sizeof *part.rows);
    part.row_count = 0;
    const json_t *allowed = json_object_get(policy->allowed, target->device.name);
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (row_is_exportable(target, row) &&
            (!policy->allowed || json_array_find(allowed, row->config) >= 0))
            part.rows[part.row_count++] = *row;
    }
    return part;
}

// Only then may the times of one be ranked with those of the other.
static bool measured_alike(const Selection *selection, const Entry *entry,
                           const Selection *previous, const Entry *old) {
    for (const char *const *key = NAMES("seed", "timing", "inputs"); *key; key++)
        if (!json_equal(json_object_get(entry->campaign, *key),
                        json_object_get(old->campaign, *key)))
            return false;
    json_auto_t *changes = fingerprint_changes(json_object_get(previous->about, "fingerprint"),
                                               json_object_get(selection->about, "fingerprint"));
    return objectives_are_equal(entry->campaign, old->campaign) &&
           device_same_model(&entry->target.device, &old->target.device) &&
           !json_array_size(changes);
}

static bool has_failed(const Chooser *chooser, const Row *row) {
    const Target *target = chooser->target;
    return reach_of(chooser->reach_index, target, row->config).failure ||
           (row_own_shape_only(row) && !config_is_approximate(chooser->package->spec, row->config,
                                                              target->shape, &target->device));
}

// The old configuration is judged by the new campaign if that checked it, or found it unfit, and
// otherwise by its old time.
static const Row *choose_row(const Chooser *chooser, const Target *part, double budget) {
    const Policy *policy = chooser->policy;
    const Target *whole = chooser->target;
    const Row *winner = ranking_winner(part, budget);
    const Entry *old_entry = policy->previous ? selection_find(policy->previous, whole) : NULL;
    const Row *old = entry_winner(old_entry, budget);
    if (!winner || !old)
        return winner;
    const Row *checked = target_find_row(part, old->config),
              *tried = target_find_row(whole, old->config);
    const json_t *allowed = json_object_get(policy->allowed, whole->device.name);
    if ((tried && !row_meets(tried, budget)) ||
        (allowed && json_array_find(allowed, old->config) < 0))
        return winner;
    if (!checked &&
        !measured_alike(chooser->selection, chooser->entry, policy->previous, old_entry))
        return winner;
    const Row *rival = checked ? checked : old;
    if (has_failed(chooser, rival) && !has_failed(chooser, winner))
        return winner;
    return trials_tie_in(whole->objective, &winner->trial, &rival->trial) &&
                   ranking_allows(part, ranking_fastest(part, budget, true), &rival->trial)
               ? rival
               : winner;
}

static json_t *describe_campaign(const Campaign *campaign) {
    json_t *json = json_pack("{ss sI ss so ss*}", "name", campaign->name, "seed",
                             (json_int_t)campaign->seed, "timing", campaign_timing_name(campaign),
                             "inputs", package_input_digests(campaign->package), "checked_against",
                             campaign_checked_against(campaign));
    return objective_add_to_json(json, campaign->objective, campaign->max_slowdown);
}

// The greatest error that is less than this one by more than rounding noise, or -1.
static double next_budget(const Target *part, double error) {
    double next = -1;
    for (size_t i = 0; i < part->row_count; i++) {
        const Row *row = &part->rows[i];
        if (row_meets(row, error) && error_is_clearly_less(row->trial.error, error))
            next = fmax(next, row->trial.error);
    }
    return next;
}

static void add_winners(const Chooser *chooser, const Target *part, double budget) {
    for (const Row *row; (row = choose_row(chooser, part, budget));) {
        add_winner(chooser, row);
        if (!chooser->policy->whole_frontier)
            break;
        budget = next_budget(part, row->trial.error);
    }
}

// The rows that may serve other shapes under the budget, as shallow copies.
static Target general_part(const Chooser *chooser, const Target *part, double budget) {
    Target general = *part;
    general.rows = allocate(part->row_count, sizeof *general.rows);
    general.row_count = 0;
    for (size_t i = 0; i < part->row_count; i++) {
        const Row *row = &part->rows[i];
        if (!row_meets(row, budget) ||
            config_is_approximate(chooser->package->spec, row->config, part->shape, &part->device))
            continue;
        Reach reach = reach_of(chooser->reach_index, chooser->target, row->config);
        if (!reach.failure && reach.worst_error <= budget)
            general.rows[general.row_count++] = *row;
    }
    return general;
}

// Whether other shapes have a row already that costs as little, and as accurate if that is asked.
static bool has_match(const Entry *entry, const Row *row, double budget, bool as_accurate) {
    for (size_t i = 0; i < entry->target.row_count; i++) {
        const Row *other = &entry->target.rows[i];
        if (json_equal(other->config, row->config) ||
            (row_error_elsewhere(other) <= budget &&
             trials_tie_in(entry->target.objective, &row->trial, &other->trial) &&
             !(as_accurate && error_is_clearly_less(row->trial.error, other->trial.error))))
            return true;
    }
    return false;
}

// Where a winner serves only its own shape, other shapes need the best row that does not.
static void add_neighbour_rows(const Chooser *chooser, const Target *part, double budget) {
    const Target *chosen = &chooser->entry->target;
    Target general = general_part(chooser, part, budget);
    RowList rows = ranking_frontier(&general, budget, true);
    for (size_t i = 0; i < rows.count && (!i || chooser->policy->whole_frontier); i++) {
        const Row *row = rows.items[i];
        if (has_match(chooser->entry, row, budget, i > 0))
            continue;
        size_t place = (size_t)(entry_winner(chooser->entry, budget) - chosen->rows) + 1;
        while (place < chosen->row_count &&
               row_cost(chosen, &chosen->rows[place]) <= row_cost(chosen, row))
            place++;
        insert_row(chooser, row, place);
    }
    free(rows.items);
    free(general.rows);
}

static double default_error_on(const ReachIndex *reach_index, const Target *target) {
    json_auto_t *config = target_default_config(target, reach_index->spec);
    if (!config)
        return NAN;
    const Row *row = target_find_row(target, config);
    return reach_of(reach_index, target, config).failure ? INFINITY : row ? row->trial.error : NAN;
}

static void add_entry(Selection *selection, const Campaign *campaign, const Target *target,
                      const Policy *policy, const ReachIndex *reach_index) {
    Entry *entry = selection_add(
        selection, (Entry){{.shape = json_incref(target->shape), .device = target->device},
                           describe_campaign(campaign),
                           default_error_on(reach_index, target),
                           policy_budget(policy, reach_index->spec, target->shape)});
    target_take_objective(&entry->target, campaign);
    Chooser chooser = {selection, policy, reach_index, campaign->package, target, entry};
    Target part = exportable_part(target, policy);
    for (size_t i = 0; i < json_array_size(policy->budgets); i++)
        add_winners(&chooser, &part, entry_budget(selection, entry, i));
    for (size_t i = 0; i < json_array_size(policy->budgets); i++)
        add_neighbour_rows(&chooser, &part, entry_budget(selection, entry, i));
    free(part.rows);
}

// `max_errors` stays a list of numbers, for the programs that read it.
static void note_budget_by_shape(Selection *selection, const Policy *policy) {
    double most = json_number_value(json_array_get(policy->budgets, 0)), loosest = 0;
    for (size_t i = 0; i < selection->entry_count; i++)
        loosest = fmax(loosest, selection->entries[i].max_error);
    json_object_update_new(selection->about,
                           json_pack("{s[f] s{so}}", "max_errors", loosest, "budget_by_shape",
                                     "at_most", json_number_or_null(most < DBL_MAX ? most : NAN)));
}

static bool check_campaign(const Selection *selection, const Campaign *campaign,
                           const Campaign *last, const Policy *policy, Error *error) {
    if (!campaign->package->spec->traits->runs_kernels && !policy->allow_replayed)
        return fail(error, ERROR_FAILED,
                    "campaign \"%s\" %s, so none of its rows was run or checked "
                    "here; --allow-replayed exports them, marked as such",
                    campaign->name, recording_describe(campaign->package->spec));
    json_auto_t *own = fingerprint_of(campaign->package);
    json_auto_t *changes =
        fingerprint_changes(own, json_object_get(selection->about, "fingerprint"));
    AUTO_TEXT Text list = {0};
    text_add_strings(&list, changes, "; ");
    return !list.length ||
           fail(error, ERROR_INPUT, "campaigns \"%s\" and \"%s\" did not tune the same code: %s",
                campaign->name, last->name, list.bytes);
}

bool selection_choose(Selection *selection, const Results *campaigns, size_t count,
                      const Policy *policy, Error *error) {
    const Campaign *last = &campaigns[count - 1].campaign;
    const Spec *spec = last->package->spec;
    json_auto_t *package = package_to_json(last->package);
    *selection = (Selection){json_pack("{ss ss sn sO s{} sn so}", "kernel", spec->name, "language",
                                       spec_language_name(spec), "release", "max_errors",
                                       policy->budgets, "aliases", "max_configs", "fingerprint",
                                       fingerprint_of(last->package)),
                             .package = package_from_json(package, error)};
    if (!selection->package)
        return false;
    for (size_t i = 0; i < count; i++)
        package_add_dependencies(selection->package, campaigns[i].campaign.package->dependencies);
    json_object_set_new(selection->about, "fingerprint", fingerprint_of(selection->package));
    for (size_t i = 0; i < count; i++)
        if (!check_campaign(selection, &campaigns[i].campaign, last, policy, error))
            return false;
    double loosest = policy_loosest(policy);
    ReachIndex reach_index = reach_index_make(spec, campaigns, count, loosest);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE bool *taken = targets_taken(campaigns + i, count - i, loosest);
        for (size_t j = 0; j < campaigns[i].target_count; j++)
            if (taken[j])
                add_entry(selection, &campaigns[i].campaign, &campaigns[i].targets[j], policy,
                          &reach_index);
    }
    reach_index_free(&reach_index);
    if (policy->by_shape)
        note_budget_by_shape(selection, policy);
    return true;
}
