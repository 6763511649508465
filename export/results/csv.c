#include "export/text/csv.h"
#include "export/results.h"
#include "export/table/device_variants.h"

static bool has_namesakes(const Results *results) {
    for (size_t i = 0; i < results->target_count; i++) {
        AUTO_FREE char *label = device_label(results, &results->targets[i].device);
        if (!string_equal(label, results->targets[i].device.name))
            return true;
    }
    return false;
}

static void write_results(const Results *results, Text *text) {
    const Spec *spec = results->campaign.package->spec;
    json_auto_t *columns =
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
    AUTO_FREE const char **names = json_names(columns);
    json_auto_t *rows = results_to_json(results);
    csv_write(rows, names, spec, text);
}

const ResultsFormat csv_results_format = {
    .write = write_results,
    .suffix = "_results.csv",
    .media_type = "text/csv; charset=utf-8",
};
