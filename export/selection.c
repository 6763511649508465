#include "export/selection.h"

#include <stdlib.h>

#include "core/fingerprint.h"
#include "core/plan.h"
#include "core/recording/recording.h"
#include "export/ranking.h"
#include "export/twins.h"

void budgets_add(json_t *budgets, double budget) {
    size_t place = 0, count = json_array_size(budgets);
    while (place < count && json_number_value(json_array_get(budgets, place)) > budget)
        place++;
    if (place == count || json_number_value(json_array_get(budgets, place)) < budget)
        json_array_insert_new(budgets, place, json_real(budget));
}

bool devices_are_alike(const Device *a, const Device *b) {
    return string_equal(a->name, b->name) && a->capability == b->capability &&
           a->sm_count == b->sm_count;
}

bool targets_are_alike(const Target *a, const Target *b) {
    return devices_are_alike(&a->device, &b->device) && json_equal(a->shape, b->shape);
}

bool target_is_taken(const Target *target, const Results *campaigns, size_t count,
                     double max_error) {
    for (size_t i = 1; i < count; i++)
        for (size_t j = 0; j < campaigns[i].target_count; j++)
            if (targets_are_alike(target, &campaigns[i].targets[j]))
                return false;
    return twin_to_export(campaigns, target, max_error) == target;
}

bool row_is_exportable(const Target *target, const Row *row) {
    return row->stage != STAGE_SEARCH || device_is_recorded(&target->device);
}

const Entry *selection_find(const Selection *selection, const Target *like) {
    for (size_t i = 0; i < selection->entry_count; i++)
        if (targets_are_alike(&selection->entries[i].target, like))
            return &selection->entries[i];
    return NULL;
}

const Row *entry_winner(const Entry *entry, double max_error) {
    for (size_t i = 0; entry && i < entry->target.row_count; i++)
        if (entry->target.rows[i].trial.error <= max_error)
            return &entry->target.rows[i];
    return NULL;
}

size_t selection_row_count(const Selection *selection) {
    size_t count = 0;
    for (size_t i = 0; i < selection->entry_count; i++)
        count += selection->entries[i].target.row_count;
    return count;
}

double selection_budget_of(const Selection *selection, const Row *row) {
    const json_t *budgets = json_object_get(selection->about, "max_errors");
    size_t tier = json_array_size(budgets) - 1;
    while (tier > 0 && row->trial.error > json_number_value(json_array_get(budgets, tier)))
        tier--;
    return json_number_value(json_array_get(budgets, tier));
}

double selection_default_error(const Selection *selection, const Variant *variant) {
    double worst = 0;
    Error ignored;
    for (size_t i = 0; i < selection->entry_count; i++)
        if (spec_variant(selection->package->spec, &selection->entries[i].target.device,
                         &ignored) == variant)
            worst = fmax(worst, selection->entries[i].default_error);
    return worst;
}

bool selection_key_is_real(const Selection *selection, const char *key) {
    const json_t *shapes = selection->package->spec->shapes;
    bool real = false;
    for (size_t i = 0; i < json_array_size(shapes); i++)
        real |= json_is_real(json_object_get(json_array_get(shapes, i), key));
    for (size_t i = 0; i < selection->entry_count; i++)
        real |= json_is_real(json_object_get(selection->entries[i].target.shape, key));
    return real;
}

const char *entry_origin(const Entry *entry) {
    return origin_names[device_origin(&entry->target.device)];
}

char *target_describe(const Target *target) {
    AUTO_FREE char *shape = settings_to_text(target->shape);
    return string_printf("%s on %s", *shape ? shape : "the only shape", target->device.name);
}

static json_t *resources_of(const Spec *spec, const Target *target, const Row *row) {
    Variables variables = variables_make(spec, row->config, target->shape, &target->device);
    json_int_t threads = 0, shared = 0, workspace = 0;
    Plan plan;
    Error ignored; // a row that ran has a plan
    if (!spec->recording && plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &ignored)) {
        const LaunchPlans *launches = &plan.launches[PHASE_RUN];
        for (size_t i = 0;
             spec->language == LANGUAGE_CUDA && spec_is_native(spec) && i < launches->count; i++) {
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

// Keeps the errors falling. Of two rows with one error, the first stays. A row that has its
// resources already is from a Selection: `previous`, if that is not NULL.
static void add_row(Entry *entry, const Spec *spec, const Row *row, const Selection *previous) {
    Target *target = &entry->target;
    size_t place = 0;
    while (place < target->row_count && target->rows[place].trial.error > row->trial.error)
        place++;
    if (place < target->row_count && target->rows[place].trial.error == row->trial.error)
        return;
    Row copy = {.config = json_incref(row->config), .trial = row->trial};
    const json_t *known = json_object_get(row->trial.details, "resources");
    copy.trial.status = STATUS_OK;
    copy.trial.message = NULL;
    copy.trial.details = json_pack("{so sO*}", "resources",
                                   known ? json_deep_copy(known) : resources_of(spec, target, row),
                                   "tables", json_object_get(row->trial.details, "tables"));
    json_t *kept_from = json_object_get(row->trial.details, "kept_from");
    if (!kept_from && known && previous)
        kept_from = json_object_get(previous->about, "release");
    if (kept_from)
        trial_note(&copy.trial, "kept_from", json_incref(kept_from));
    (void)APPEND(target->rows, target->row_count);
    memmove(&target->rows[place + 1], &target->rows[place],
            (target->row_count - 1 - place) * sizeof copy);
    target->rows[place] = copy;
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
    return device_same_model(&entry->target.device, &old->target.device) &&
           json_equal(json_object_get(selection->about, "fingerprint"),
                      json_object_get(previous->about, "fingerprint"));
}

// The old configuration is judged by the new campaign if that checked it, or found it unfit, and
// otherwise by its old time.
static const Row *choose_row(const Selection *selection, const Entry *entry, const Target *whole,
                             const Target *part, const Policy *policy, double budget) {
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
    if (!checked && !measured_alike(selection, entry, policy->previous, old_entry))
        return winner;
    const Row *rival = checked ? checked : old;
    return trials_tie(&winner->trial, &rival->trial) ? rival : winner;
}

static json_t *describe_campaign(const Campaign *campaign) {
    return json_pack("{ss sI ss so ss*}", "name", campaign->name, "seed",
                     (json_int_t)campaign->seed, "timing", campaign_timing_name(campaign), "inputs",
                     package_input_digests(campaign->package), "checked_against",
                     campaign_checked_against(campaign));
}

static void add_entry(Selection *selection, const Campaign *campaign, const Target *target,
                      const Policy *policy) {
    const Spec *spec = campaign->package->spec;
    const Row *standard = target_default_row(target, spec);
    Entry *entry = APPEND(selection->entries, selection->entry_count);
    *entry = (Entry){{.shape = json_incref(target->shape), .device = target->device},
                     describe_campaign(campaign),
                     !standard                                 ? NAN
                     : status_is_sound(standard->trial.status) ? standard->trial.error
                                                               : INFINITY};
    Target part = exportable_part(target, policy);
    for (size_t i = 0; i < json_array_size(policy->budgets); i++) {
        double budget = json_number_value(json_array_get(policy->budgets, i));
        for (const Row *row; (row = choose_row(selection, entry, target, &part, policy, budget));) {
            add_row(entry, spec, row, policy->previous);
            if (!policy->whole_frontier)
                break;
            budget = nextafter(row->trial.error, -1);
        }
    }
    free(part.rows);
}

static bool check_campaign(const Selection *selection, const Campaign *campaign,
                           const Campaign *last, const Policy *policy, Error *error) {
    if (campaign->package->spec->recording && !policy->allow_replayed)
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
    double loosest = json_number_value(json_array_get(policy->budgets, 0));
    for (size_t i = 0; i < count; i++) {
        if (!check_campaign(selection, &campaigns[i].campaign, last, policy, error))
            return false;
        for (size_t j = 0; j < campaigns[i].target_count; j++)
            if (target_is_taken(&campaigns[i].targets[j], campaigns + i, count - i, loosest))
                add_entry(selection, &campaigns[i].campaign, &campaigns[i].targets[j], policy);
    }
    return true;
}

void selection_narrow(Selection *selection, json_t *budgets) {
    json_object_set(selection->about, "max_errors", budgets);
    for (size_t i = 0; i < selection->entry_count; i++) {
        Entry *entry = &selection->entries[i], whole = *entry;
        entry->target.rows = NULL;
        entry->target.row_count = 0;
        for (size_t j = 0; j < json_array_size(budgets); j++) {
            const Row *row = entry_winner(&whole, json_number_value(json_array_get(budgets, j)));
            if (row)
                add_row(entry, selection->package->spec, row, NULL);
        }
        target_forget_rows(&whole.target);
    }
}

void selection_free(Selection *selection) {
    for (size_t i = 0; i < selection->entry_count; i++) {
        target_free(&selection->entries[i].target);
        json_decref(selection->entries[i].campaign);
    }
    free(selection->entries);
    json_decref(selection->about);
    package_free(selection->package);
    json_decref(selection->binaries);
    *selection = (Selection){0};
}
