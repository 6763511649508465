#include "export/text/csv.h"
#include "export/results.h"

static bool has_namesakes(const Results *results) {
    json_auto_t *first_named = json_object(); // a device's name → the first target that has it
    for (size_t i = 0; i < results->target_count; i++) {
        const Device *device = &results->targets[i].device;
        const json_t *first = json_object_get(first_named, device->name);
        if (!first)
            json_object_set_new_nocheck(first_named, device->name, json_integer((json_int_t)i));
        else if (!device_same_model(device, &results->targets[json_integer_value(first)].device))
            return true;
    }
    return false;
}

static void write_head(RowOutput *output) {
    const Results *results = output->results;
    const Spec *spec = results->campaign.package->spec;
    json_t *columns = output->state =
        json_split("id device status ms ms_low ms_high brief_ms sustained_ms error "
                   "row_error element_error finalist frontier message",
                   " ");
    if (has_namesakes(results)) {
        json_array_append_new(columns, json_string("driver"));
        json_array_append_new(columns, json_string("compiler"));
    }
    if (!spec->traits->runs_kernels)
        json_array_append_new(columns, json_string("origin"));
    if (campaign_checked_against(&results->campaign))
        json_array_append_new(columns, json_string("checked_against"));
    json_array_append_new(columns, json_string("error_inputs"));
    if (spec->footprint.tree)
        json_array_append_new(columns, json_string("footprint_bytes"));
    if (results->campaign.objective == METRIC_ENERGY)
        for (const char *const *key = NAMES("joules", "joules_low", "joules_high"); *key; key++)
            json_array_append_new(columns, json_string(*key));
    AUTO_FREE const char **names = json_names(columns);
    csv_write_heading(names, spec, output->text);
}

static void write_row(RowOutput *output, const Target *target, const Row *row) {
    const Package *package = output->results->campaign.package;
    json_auto_t *json = row_to_json(package, target, row);
    AUTO_FREE const char **names = json_names(output->state);
    csv_write_row(json, names, package->spec, output->text);
}

const ResultsFormat csv_results_format = {
    .by_row = &(const RowWriter){.is_ranked = true, write_head, write_row, NULL},
    .suffix = "_results.csv",
    .media_type = "text/csv; charset=utf-8",
};
