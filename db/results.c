#include "db/results.h"

#include "db/campaigns.h"
#include "db/measurements.h"

static bool load_targets(Database *database, const char *name, Results *results, Error *error) {
    return campaigns_find(database, name, &results->campaign, error) &&
           (results->campaign.id ? measurements_load_targets(database, results, false, error)
                                 : campaigns_refuse_unknown_name(database, name, error));
}

bool results_load(Database *database, const char *name, Results *results, Error *error) {
    return load_targets(database, name, results, error) &&
           measurements_load_rows(database, results, error);
}

// With several targets every row counts, since a failure on one restricts the rows of the others.
// A lone target needs only its checked rows and the default's. A recording has no checked rows:
// under one budget its fastest are enough, but its frontier could hold any.
bool results_load_for_table(Database *database, const char *name, const json_t *budgets,
                            Results *results, Error *error) {
    if (!load_targets(database, name, results, error))
        return false;
    const Spec *spec = results->campaign.package->spec;
    if (results->target_count != 1 ||
        (!spec->traits->runs_kernels && json_array_size(budgets) != 1))
        return measurements_load_rows(database, results, error);
    json_auto_t *default_config = target_default_config(results->targets, spec);
    return measurements_load_leaders(database, results->targets,
                                     json_number_value(json_array_get(budgets, 0)), default_config,
                                     error);
}
