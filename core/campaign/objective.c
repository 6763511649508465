#include "core/campaign/objective.h"

#include <math.h>

const char *const objective_names[] = {"time", "energy", NULL};
static const Metric objectives[] = {METRIC_TIME, METRIC_ENERGY};

bool objective_parse(const char *name, Metric *objective, Error *error) {
    int index = names_find(objective_names, name);
    if (index < 0)
        return fail_unknown(error, "objective", name, objective_names);
    *objective = objectives[index];
    return true;
}

json_t *objective_add_to_json(json_t *json, Metric objective, double max_slowdown) {
    if (objective != METRIC_TIME)
        json_object_update_new(json, json_pack("{ss sf}", "objective", metric_table[objective].name,
                                               "max_slowdown", max_slowdown));
    return json;
}

bool objective_from_json(const json_t *json, Metric *objective, double *max_slowdown,
                         Error *error) {
    const char *name = json_text_at(json, "objective");
    *max_slowdown = fmax(0, json_number_at(json, "max_slowdown"));
    return objective_parse(*name ? name : objective_names[0], objective, error);
}

bool objectives_are_equal(const json_t *a, const json_t *b) {
    return string_equal(json_text_at(a, "objective"), json_text_at(b, "objective")) &&
           fmax(0, json_number_at(a, "max_slowdown")) == fmax(0, json_number_at(b, "max_slowdown"));
}
