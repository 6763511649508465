// Each target's speed-error frontier, for people.
#include <stdlib.h>

#include "core/recording/recording.h"
#include "export/formats.h"
#include "export/ranking.h"
#include "export/table.h"
#include "export/twins.h"

static void add_row(Table *table, const Results *results, const Target *target, const Row *row,
                    const Row *most_accurate) {
    AUTO_FREE char *config = config_for_table(results, target, row);
    table_start_row(table);
    table_cell(table, "%lld", (long long)row->id);
    table_time_cell(table, row->trial.ms);
    table_error_cell(table, trial_known_error(&row->trial));
    table_cell(table, "%s", row_error_inputs(results, target, row));
    table_cell(table, "%.2fx", most_accurate->trial.ms / row->trial.ms);
    table_cell(table, "%s", status_names[row->trial.status]);
    table_cell(table, "%s", config);
}

void write_frontier_table(const Results *results, Text *text) {
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *shape = settings_to_text(target->shape);
        AUTO_FREE char *device = device_label(results, &target->device);
        text_printf(text, "%sFrontier of %s on %s (error budget %g):\n", text->length ? "\n" : "",
                    shape, device, campaign_budget(&results->campaign, target->shape));
        Table table = {0};
        table_heading(&table, NAMES("id", "ms", "error", "inputs", "speed", "status", "config"));
        RowList rows = ranking_frontier(target, INFINITY, true);
        for (size_t j = rows.count; j-- > 0;)
            add_row(&table, results, target, rows.items[j], rows.items[rows.count - 1]);
        free(rows.items);
        table_write(&table, "rrrlrll", text);
    }
    write_reference_note(results, text);
}
