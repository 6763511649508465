#include "export/table/selection.h"

#include <float.h>
#include <stdlib.h>

#include "core/formats/recording/recording.h"
#include "core/plan/accuracy.h"
#include "export/table/device_variants.h"
#include "export/table/reach.h"

void budgets_add(json_t *budgets, double budget) {
    size_t place = 0, count = json_array_size(budgets);
    while (place < count && json_number_value(json_array_get(budgets, place)) > budget)
        place++;
    if (place == count || json_number_value(json_array_get(budgets, place)) < budget)
        json_array_insert_new(budgets, place, json_real(budget));
}

void policy_take_default_budget(Policy *policy, json_t *budgets, const Results *campaigns,
                                size_t count) {
    const Spec *spec = campaigns[count - 1].campaign.package->spec;
    double tightest = DBL_MAX;
    for (size_t i = 0; i < count; i++) {
        double own = campaigns[i].campaign.max_error;
        own = isnan(own) ? spec->max_error : own;
        policy->by_shape |= isnan(own);
        tightest = fmin(tightest, own);
    }
    budgets_add(budgets, tightest);
    policy->budgets = budgets;
    policy->whole_frontier = true;
}

double policy_loosest(const Policy *policy) {
    return policy->by_shape ? NAN : json_number_value(json_array_get(policy->budgets, 0));
}

double policy_budget(const Policy *policy, const Spec *spec, const json_t *shape) {
    return fmin(json_number_value(json_array_get(policy->budgets, 0)),
                error_budget(spec, shape, policy_loosest(policy)));
}

bool *targets_taken(const Results *campaigns, size_t count, double max_error) {
    json_auto_t *later = json_object();
    for (size_t i = 1; i < count; i++) {
        for (size_t j = 0; j < campaigns[i].target_count; j++) {
            AUTO_FREE char *likeness = target_likeness(&campaigns[i].targets[j]);
            json_object_set_new_nocheck(later, likeness, json_true());
        }
    }
    AUTO_FREE const Target **variants = device_variants_to_export(campaigns, max_error);
    bool *taken = allocate(campaigns->target_count, sizeof *taken);
    for (size_t i = 0; i < campaigns->target_count; i++) {
        AUTO_FREE char *likeness = target_likeness(&campaigns->targets[i]);
        taken[i] = variants[i] == &campaigns->targets[i] && !json_object_get(later, likeness);
    }
    return taken;
}

Entry *selection_add(Selection *selection, Entry entry) {
    if (!selection->places)
        selection->places = json_object();
    AUTO_FREE char *likeness = target_likeness(&entry.target);
    if (!json_object_get(selection->places, likeness))
        json_object_set_new_nocheck(selection->places, likeness,
                                    json_integer((json_int_t)selection->entry_count));
    Entry *added = APPEND(selection->entries, selection->entry_count);
    *added = entry;
    return added;
}

const Entry *selection_find(const Selection *selection, const Target *like) {
    AUTO_FREE char *likeness = target_likeness(like);
    const json_t *place = json_object_get(selection->places, likeness);
    return place ? &selection->entries[json_integer_value(place)] : NULL;
}

const Row *entry_winner(const Entry *entry, double max_error) {
    for (size_t i = 0; entry && i < entry->target.row_count; i++)
        if (entry->target.rows[i].trial.error <= max_error)
            return &entry->target.rows[i];
    return NULL;
}

const char *row_own_shape_only(const Row *row) {
    return row->trial.own_shape_only;
}

double row_error_elsewhere(const Row *row) {
    return row_own_shape_only(row)
               ? INFINITY
               : fmax(row->trial.error, json_number_at(row->trial.details, "worst_error"));
}

const Row *entry_neighbour_row(const Entry *entry, double max_error) {
    for (size_t i = 0; entry && i < entry->target.row_count; i++) {
        const Row *row = &entry->target.rows[i];
        if (!row_own_shape_only(row) && row_error_elsewhere(row) <= max_error)
            return row;
    }
    return NULL;
}

double entry_budget(const Selection *selection, const Entry *entry, size_t tier) {
    const json_t *budgets = json_object_get(selection->about, "max_errors");
    return fmin(json_number_value(json_array_get(budgets, tier)), entry->max_error);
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
    return fmin(json_number_value(json_array_get(budgets, tier)),
                json_number_at(row->trial.details, "max_error"));
}

DefaultError selection_default_error(const Selection *selection, const Variant *variant) {
    const Spec *spec = selection->package->spec;
    DefaultError worst = {NAN, NAN, INPUTS_UNKNOWN};
    double loosest = 0;
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        Error ignored;
        loosest = fmax(loosest, error_budget(spec, entry->target.shape, NAN));
        if (isnan(entry->default_error) ||
            spec_variant(spec, &entry->target.device, &ignored) != variant)
            continue;
        if (!(worst.error >= entry->default_error))
            worst.inputs = entry_error_inputs(entry);
        worst.error = fmax(worst.error, entry->default_error);
        worst.scaled =
            fmax(worst.scaled, scaled_error(spec, entry->target.shape, entry->default_error));
    }
    return isnan(worst.error)
               ? (DefaultError){loosest, isnan(spec->max_error) ? 1 : loosest, INPUTS_UNKNOWN}
               : worst;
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

ErrorInputs entry_error_inputs(const Entry *entry) {
    if (device_is_recorded(&entry->target.device))
        return INPUTS_UNKNOWN;
    return json_object_size(json_object_get(entry->campaign, "inputs")) ? INPUTS_USER : INPUTS_SPEC;
}

const char *entry_origin(const Entry *entry) {
    return origin_names[device_origin(&entry->target.device)];
}

static bool is_needed(const Entry *entry, const Row *row, const json_t *budgets) {
    for (size_t i = 0; i < json_array_size(budgets); i++) {
        double budget = json_number_value(json_array_get(budgets, i));
        if (row == entry_winner(entry, budget) || row == entry_neighbour_row(entry, budget))
            return true;
    }
    return false;
}

void selection_narrow(Selection *selection, json_t *budgets) {
    json_object_set(selection->about, "max_errors", budgets);
    json_object_del(selection->about, "budget_by_shape");
    for (size_t i = 0; i < selection->entry_count; i++) {
        Entry *entry = &selection->entries[i];
        Target *target = &entry->target;
        entry->max_error = json_number_value(json_array_get(budgets, 0));
        for (size_t j = target->row_count; j-- > 0;) {
            Row *row = &target->rows[j];
            json_object_del(row->trial.details, "max_error");
            if (is_needed(entry, row, budgets))
                continue;
            row_free(row);
            memmove(row, row + 1, (--target->row_count - j) * sizeof *row);
        }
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
    json_decref(selection->source_facts);
    json_decref(selection->places);
    *selection = (Selection){0};
}
