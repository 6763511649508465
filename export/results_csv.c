#include "export/csv.h"
#include "export/formats.h"

void write_results_csv(const Results *results, Text *text) {
    json_auto_t *rows = results_to_json(results);
    csv_write(rows,
              NAMES("id", "device", "status", "ms", "ms_low", "ms_high", "brief_ms", "sustained_ms",
                    "error", "row_error", "element_error", "finalist", "frontier", "driver",
                    "compiler", "message"),
              results->campaign.package->spec, text);
}
