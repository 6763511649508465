#include "export/results.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"

const char *const results_format_names[] = {RESULTS_FORMATS(FORMAT_NAME, FORMAT_NAME) NULL};
const ResultsFormat *const results_formats[] = {RESULTS_FORMATS(FORMAT_ADDRESS, FORMAT_ADDRESS)
                                                    NULL};

const ResultsFormat *results_format_find(const char *name, Error *error) {
    int index = name ? names_find(results_format_names, name) : 0;
    if (index >= 0)
        return results_formats[index];
    error_unknown_name(error, "format", name, results_format_names);
    return NULL;
}

void row_output_add(RowOutput *output, const RowWriter *writer, const Target *target,
                    const Row *row) {
    writer->row(output, target, row);
    output->row_count++;
}

void row_output_end(RowOutput *output, const RowWriter *writer) {
    if (writer->tail)
        writer->tail(output);
    json_decref(output->state);
}

static void write_by_row(const RowWriter *writer, const Results *results, Text *text) {
    RowOutput output = {results, .text = text};
    writer->head(&output);
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        RowList ranked = writer->is_ranked ? ranking_order(target, true) : (RowList){0};
        for (size_t j = 0; j < target->row_count; j++)
            row_output_add(&output, writer, target,
                           ranked.items ? ranked.items[j] : &target->rows[j]);
        free(ranked.items);
    }
    row_output_end(&output, writer);
}

bool results_write(const ResultsFormat *format, const Results *results, bool frontier_only,
                   Text *text, Error *error) {
    if (format->check && !format->check(results, error))
        return false;
    if (frontier_only && format->write_frontier)
        format->write_frontier(results, text);
    else if (format->by_row)
        write_by_row(format->by_row, results, text);
    else
        format->write(results, text);
    return true;
}
