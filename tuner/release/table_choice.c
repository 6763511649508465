#include "tuner/release/table_choice.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/space/space.h"
#include "export/table/device_variants.h"
#include "export/table/winner.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"
#include "tuner/release/config_limit.h"

static bool add_alias(const char *text, const json_t *devices, json_t *aliases, Error *error) {
    AUTO_FREE const char **names = json_names(devices);
    const char *equals = strchr(text, '=');
    AUTO_FREE char *alias = string_printf("%.*s", (int)strcspn(text, "="), text);
    if (!equals)
        return fail(error, ERROR_INPUT, "expected NAME=DEVICE, as in \"Other GPU=%s\"", names[0]);
    if (!name_check("an alias", alias, error))
        return false;
    if (names_find(names, equals + 1) < 0)
        return fail_unknown(error, "device", equals + 1, names);
    if (names_find(names, alias) >= 0)
        return fail(error, ERROR_INPUT, "\"%s\" has rows of its own", alias);
    json_object_set_new(aliases, alias, json_string(equals + 1));
    return true;
}

bool aliases_read(const json_t *texts, const json_t *devices, json_t *aliases, Error *error) {
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (!add_alias(json_string_value(json_array_get(texts, i)), devices, aliases, error))
            return fail_within(error, "--alias");
    return true;
}

static bool add_aliases(const TableOptions *options, Selection *selection, Error *error) {
    json_auto_t *devices = json_object();
    for (size_t i = 0; i < selection->entry_count; i++)
        json_object_set_new(devices, selection->entries[i].target.device.name, json_true());
    return aliases_read(options->aliases, devices, json_object_get(selection->about, "aliases"),
                        error);
}

// The campaigns' targets that the table takes, one for each entry. The caller frees the list.
static const Target **list_sources(const Results *campaigns, size_t count, double max_error) {
    const Target **sources = NULL;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE bool *taken = targets_taken(campaigns + i, count - i, max_error);
        for (size_t j = 0; j < campaigns[i].target_count; j++)
            if (taken[j])
                *APPEND(sources, found) = &campaigns[i].targets[j];
    }
    return sources;
}

// `source` is NULL for a release. The caller frees it.
static char *explain_gap(const Target *source, double budget) {
    if (source && ranking_winner(source, budget))
        return string_printf("its winner is provisional; resume the campaign with "
                             "--max-error %g to have it checked as a finalist",
                             budget);
    if (source)
        return ranking_explain_no_winner(source, budget);
    return string_printf("the release has no row within the budget of %g", budget);
}

static bool report_gaps(const Selection *selection, const Target *const *sources, Error *error) {
    const json_t *budgets = json_object_get(selection->about, "max_errors");
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        for (size_t j = 0; j < json_array_size(budgets); j++) {
            double budget = entry_budget(selection, entry, j);
            if (entry_winner(entry, budget))
                continue;
            AUTO_FREE char *where = target_describe(&entry->target);
            AUTO_FREE char *why = explain_gap(sources ? sources[i] : NULL, budget);
            say("No winner for %s: %s", where, why);
            break;
        }
    }
    return selection_row_count(selection) ||
           fail(error, ERROR_FAILED, "there is nothing to export");
}

// Approximate rows are not reported, because they always serve only their own shape.
static void report_failures(const Selection *selection) {
    json_auto_t *told = json_object();
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Target *target = &selection->entries[i].target;
        for (size_t j = 0; j < target->row_count; j++) {
            const Row *row = &target->rows[j];
            AUTO_FREE char *config = settings_to_text(row->config);
            if (!row_own_shape_only(row) || json_object_get(told, config) ||
                config_is_approximate(selection->package->spec, row->config, target->shape,
                                      &target->device))
                continue;
            json_object_set_new(told, config, json_true());
            say("%s serves only the shapes that it passed on: %s", *config ? config : "The kernel",
                row_own_shape_only(row));
        }
    }
}

static void report_device_variants(const Results *campaigns, size_t count, double max_error) {
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE const Target **variants = device_variants_to_export(&campaigns[i], max_error);
        AUTO_FREE bool *is_taken = targets_taken(campaigns + i, count - i, max_error);
        json_auto_t *labels = device_labels(&campaigns[i]);
        for (size_t left = 0; left < campaigns[i].target_count; left++) {
            size_t taken = (size_t)(variants[left] - campaigns[i].targets);
            if (taken == left || !is_taken[taken])
                continue;
            AUTO_FREE char *shape = shape_to_text(variants[left]->shape);
            say("For %s, taking %s and not %s: of those with a winner, the newest counts.", shape,
                json_string_value(json_array_get(labels, taken)),
                json_string_value(json_array_get(labels, left)));
        }
    }
}

// If the tuned shapes need fewer than `most` configurations, adds those that untuned shapes would
// get without a limit.
static void allow_neighbour_rows(json_t *allowed, const Selection *unlimited, size_t most) {
    const json_t *budgets = json_object_get(unlimited->about, "max_errors");
    for (size_t i = 0; i < unlimited->entry_count; i++) {
        const Entry *entry = &unlimited->entries[i];
        json_t *configs = json_object_get(allowed, entry->target.device.name);
        for (size_t j = 0; j < json_array_size(budgets); j++) {
            double budget = entry_budget(unlimited, entry, j);
            const Row *row = entry_neighbour_row(entry, budget);
            if (configs && row && row != entry_winner(entry, budget) &&
                json_array_size(configs) < most)
                json_array_intern(configs, json_incref(row->config));
        }
    }
}

static bool choose_within_limit(const TableOptions *options, Client *client, Results *campaigns,
                                size_t count, Policy policy, Selection *selection, Error *error) {
    size_t most = (size_t)options->max_configs;
    json_auto_t *choices = config_limit_apply(options, client, campaigns, count, &policy, error);
    json_auto_t *allowed = json_object();
    const char *device;
    json_t *choice;
    json_object_foreach (choices, device, choice) {
        json_object_set(allowed, device, json_object_get(choice, "configs"));
        json_object_del(choice, "configs");
    }
    allow_neighbour_rows(allowed, selection, most);
    policy.allowed = allowed;
    selection_free(selection);
    if (!choices || !selection_choose(selection, campaigns, count, &policy, error))
        return false;
    json_object_set_new(selection->about, "max_configs",
                        json_pack("{sI sO}", "count", (json_int_t)most, "devices", choices));
    return true;
}

const char *limit_option_given(const TableOptions *options) {
    if (options->max_configs)
        return "--max-configs";
    if (options->traffic_path)
        return "--traffic";
    return options->no_measure ? "--no-measure" : NULL;
}

static bool choose(const TableOptions *options, Client *client, Results *campaigns, size_t count,
                   const Selection *previous, Selection *selection, Error *error) {
    json_auto_t *budgets = json_copy(options->budgets);
    bool is_limited = options->max_configs > 0;
    if (!is_limited && limit_option_given(options))
        return fail(error, ERROR_INPUT, "%s needs --max-configs", limit_option_given(options));
    if (is_limited && client->remote && !options->no_measure)
        return fail(error, ERROR_INPUT,
                    "--max-configs needs --no-measure with a server, which takes measurements only "
                    "from its workers");
    Policy policy = {budgets, .allow_replayed = options->allow_replayed, .previous = previous};
    if (!json_array_size(budgets))
        policy_take_default_budget(&policy, budgets, campaigns, count);
    // Whatever can be refused is refused before anything is measured.
    if (!selection_choose(selection, campaigns, count, &policy, error) ||
        (selection->entry_count && !add_aliases(options, selection, error)))
        return false;
    if (is_limited && selection_row_count(selection) &&
        !(choose_within_limit(options, client, campaigns, count, policy, selection, error) &&
          add_aliases(options, selection, error)))
        return false;
    report_device_variants(campaigns, count, policy_loosest(&policy));
    report_failures(selection);
    AUTO_FREE const Target **sources = list_sources(campaigns, count, policy_loosest(&policy));
    return report_gaps(selection, sources, error);
}

bool table_from_campaigns(const TableOptions *options, Client *client, const char *const *names,
                          const Selection *previous, Selection *selection, Error *error) {
    *selection = (Selection){0};
    Results *campaigns = NULL;
    size_t count = 0;
    bool done = true;
    while (done && names[count]) {
        const char *name = names[count];
        done = ((size_t)names_find(names, name) == count ||
                fail(error, ERROR_INPUT, "campaign \"%s\" is named twice", name)) &&
               load_results(client, name, APPEND(campaigns, count), error);
    }
    done = done && choose(options, client, campaigns, count, previous, selection, error);
    for (size_t i = 0; i < count; i++)
        results_free(&campaigns[i]);
    free(campaigns);
    return done;
}

bool table_from_release(const TableOptions *options, Client *client, const char *name,
                        Selection *selection, Error *error) {
    if (!load_release(client, name, NULL, selection, error))
        return false;
    if (!string_equal(name, json_text_at(selection->about, "release")))
        say("The latest release is \"%s\", of %s.", json_text_at(selection->about, "release"),
            selection->package->spec->name);
    if (limit_option_given(options))
        return fail(error, ERROR_INPUT, "%s is for campaigns: a release's rows are frozen",
                    limit_option_given(options));
    if (json_array_size(options->budgets))
        selection_narrow(selection, options->budgets);
    return add_aliases(options, selection, error) && report_gaps(selection, NULL, error);
}
