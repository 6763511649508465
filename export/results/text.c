#include <stdlib.h>
#include <string.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "export/results.h"
#include "export/table/device_variants.h"
#include "export/table/selection.h"
#include "export/text/columns.h"

static void add_row(Columns *columns, const Results *results, const Target *target, const Row *row,
                    const Row *fastest) {
    AUTO_FREE char *config = config_for_cell(results, target, row);
    AUTO_FREE char *headline = trial_headline(&row->trial);
    columns_start_row(columns);
    columns_cell(columns, "%lld", (long long)row->id);
    columns_cell(columns, "%s", config);
    columns_cell(columns, "%s", status_names[row->trial.status]);
    columns_time_cell(columns, row->trial.ms);
    if (target->objective == METRIC_ENERGY)
        columns_energy_cell(columns, &row->trial);
    if (results->campaign.package->spec->footprint.tree)
        columns_bytes_cell(columns, row->trial.footprint_bytes);
    columns_error_cell(columns, trial_known_error(&row->trial));
    columns_cell(columns, "%s", row_error_inputs(results, target, row));
    AUTO_TEXT Text note = {0};
    text_add(&note, row->finalist ? "finalist" : headline);
    if (row->frontier) {
        text_separate(&note, "; ");
        text_add(&note, "frontier");
    }
    if (row->trial.status == STATUS_OK && !ranking_allows(target, fastest, &row->trial)) {
        text_separate(&note, "; ");
        text_add(&note, "too slow to win");
    }
    if (row_own_shape_only(row)) {
        text_separate(&note, "; ");
        text_add(&note, "own shape only");
    }
    if (json_object_get(row->trial.details, "disturbed")) {
        text_separate(&note, "; ");
        text_add(&note, json_text_at(row->trial.details, "disturbed"));
    }
    columns_cell(columns, "%s", text_string(&note));
}

void write_reference_note(const Results *results, Text *text) {
    const char *note = results->campaign.package->spec->shortlist_votes
                           ? "Note: checked against the rest of the shortlist, not a reference; a "
                             "fault that most of it shares goes unseen.\n"
                           : "Note: checked against the default configuration, not a reference; a "
                             "fault that it shares goes unseen.\n";
    if (campaign_checked_against(&results->campaign) && text->length && !strstr(text->bytes, note))
        text_add(text, note);
}

static void write_results(const Results *results, Text *text) {
    json_auto_t *labels = device_labels(results);
    bool has_footprint = results->campaign.package->spec->footprint.tree;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *shape = shape_to_text(target->shape);
        const char *device = json_string_value(json_array_get(labels, i));
        text_printf(text, "%s%s on %s (%s timing, error budget %g", i ? "\n" : "", shape, device,
                    campaign_timing_name(&results->campaign),
                    campaign_budget(&results->campaign, target->shape));
        text_add_objective(text, &results->campaign);
        text_add(text, ")\n");
        Columns columns = {0};
        AUTO_FREE char *alignments = columns_aligned_heading(
            &columns, NAMES("id:r", "config:l", "status:l", "ms:r",
                            target->objective == METRIC_ENERGY ? "mJ:r" : "",
                            has_footprint ? "footprint:r" : "", "error:r", "inputs:l", "note:l"));
        const Row *fastest =
            ranking_fastest(target, campaign_budget(&results->campaign, target->shape), true);
        RowList rows = ranking_order(target, true);
        for (size_t j = 0; j < rows.count; j++)
            add_row(&columns, results, target, rows.items[j], fastest);
        free(rows.items);
        columns_write(&columns, alignments, text);
    }
    write_reference_note(results, text);
}

const ResultsFormat text_results_format = {
    .write = write_results,
    .write_frontier = write_frontier_text,
    .joins_kernels = true,
};
