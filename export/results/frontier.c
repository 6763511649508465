// Each target's frontier, for people.
#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "export/formats.h"
#include "export/table/device_variants.h"
#include "export/text/columns.h"

static void add_row(Columns *columns, const Results *results, const Target *target, const Row *row,
                    const Row *most_accurate) {
    AUTO_FREE char *config = config_for_cell(results, target, row);
    columns_start_row(columns);
    columns_cell(columns, "%lld", (long long)row->id);
    columns_time_cell(columns, row->trial.ms);
    if (target->objective == METRIC_ENERGY)
        columns_energy_cell(columns, &row->trial);
    if (results->campaign.package->spec->footprint.tree)
        columns_bytes_cell(columns, row->trial.footprint_bytes);
    columns_error_cell(columns, trial_known_error(&row->trial));
    columns_cell(columns, "%s", row_error_inputs(results, target, row));
    columns_cell(columns, "%.2fx", most_accurate->trial.ms / row->trial.ms);
    columns_cell(columns, "%s", status_names[row->trial.status]);
    columns_cell(columns, "%s", config);
}

static const Row *most_accurate_of(RowList rows) {
    const Row *found = NULL;
    for (size_t i = 0; i < rows.count; i++)
        if (!found || rows.items[i]->trial.error < found->trial.error)
            found = rows.items[i];
    return found;
}

void write_frontier_text(const Results *results, Text *text) {
    json_auto_t *labels = device_labels(results);
    bool has_footprint = results->campaign.package->spec->footprint.tree;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *shape = shape_to_text(target->shape);
        const char *device = json_string_value(json_array_get(labels, i));
        text_printf(text, "%sFrontier of %s on %s (error budget %g):\n", text->length ? "\n" : "",
                    shape, device, campaign_budget(&results->campaign, target->shape));
        Columns columns = {0};
        AUTO_FREE char *alignments = columns_aligned_heading(
            &columns, NAMES("id:r", "ms:r", target->objective == METRIC_ENERGY ? "mJ:r" : "",
                            has_footprint ? "footprint:r" : "", "error:r", "inputs:l", "speed:r",
                            "status:l", "config:l"));
        RowList rows = ranking_whole_frontier(target, true);
        const Row *most_accurate = most_accurate_of(rows);
        for (size_t j = rows.count; j-- > 0;)
            add_row(&columns, results, target, rows.items[j], most_accurate);
        free(rows.items);
        columns_write(&columns, alignments, text);
    }
    write_reference_note(results, text);
}
