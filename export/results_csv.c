#include "export/csv.h"
#include "export/formats.h"
#include "export/twins.h"

#define COLUMNS                                                                                    \
    "id", "device", "status", "ms", "ms_low", "ms_high", "brief_ms", "sustained_ms", "error",      \
        "row_error", "element_error", "finalist", "frontier", "message"

static bool has_namesakes(const Results *results) {
    for (size_t i = 0; i < results->target_count; i++) {
        AUTO_FREE char *label = device_label(results, &results->targets[i].device);
        if (!string_equal(label, results->targets[i].device.name))
            return true;
    }
    return false;
}

void write_results_csv(const Results *results, Text *text) {
    json_auto_t *rows = results_to_json(results);
    csv_write(rows, has_namesakes(results) ? NAMES(COLUMNS, "driver", "compiler") : NAMES(COLUMNS),
              results->campaign.package->spec, text);
}
