// The formats of `results`, which write a campaign's trials; docs/results.md describes them. To add
// one, define a ResultsFormat in a file of export/results/ and give it a row here. The help, the
// API and the dashboard follow. All that write append to `text`, and give the same bytes for the
// same results.
#pragma once

#include "core/campaign/campaign.h"
#include "export/format_list.h"

#define RESULTS_FORMATS(DEFAULT, ROW)                                                              \
    DEFAULT("table", text_results_format)                                                          \
    ROW("json", json_results_format)                                                               \
    ROW("csv", csv_results_format)                                                                 \
    ROW("t4", t4_results_format)                                                                   \
    ROW("cache", cache_results_format)

typedef void ResultsWriter(const Results *results, Text *text);

// Results on their way out, a row at a time.
typedef struct {
    const Results *results; // its targets need hold no row but their default's
    Text *text;             // may be emptied between calls
    size_t row_count;       // of those that are written
    json_t *state;          // the format's own, which row_output_end releases
} RowOutput;

// The parts of a format that never needs all the rows at once.
typedef struct {
    bool is_ranked; // a target's rows come as ranking_order gives them, and otherwise by id
    void (*head)(RowOutput *output);
    void (*row)(RowOutput *output, const Target *target, const Row *row);
    void (*tail)(RowOutput *output); // may be NULL
} RowWriter;

typedef struct {
    // One of these two is set. A download is streamed only with `by_row`.
    ResultsWriter *write;
    const RowWriter *by_row;
    ResultsWriter *write_frontier; // used instead for --frontier; may be NULL
    // Fails with ERROR_INPUT on results that the format cannot hold. May be NULL.
    bool (*check)(const Results *results, Error *error);
    bool joins_kernels; // the results of several kernels can be written as one
    // Of a download, whose name is the campaign's and the suffix. The API offers the format only if
    // these are set.
    const char *suffix, *media_type;
} ResultsFormat;

#define DECLARE_RESULTS_FORMAT(name, format) extern const ResultsFormat format;
RESULTS_FORMATS(DECLARE_RESULTS_FORMAT, DECLARE_RESULTS_FORMAT)

// In the order of the rows. Both end with NULL.
extern const char *const results_format_names[];
extern const ResultsFormat *const results_formats[];

// A NULL name gives the default.
const ResultsFormat *results_format_find(const char *name, Error *error);
// Checks the results first.
bool results_write(const ResultsFormat *format, const Results *results, bool frontier_only,
                   Text *text, Error *error);

// For a caller that brings the rows itself, after `head`.
void row_output_add(RowOutput *output, const RowWriter *writer, const Target *target,
                    const Row *row);
void row_output_end(RowOutput *output, const RowWriter *writer);

json_t *results_to_json(const Results *results);
json_t *row_to_json(const Package *package, const Target *target, const Row *row);
// One of error_inputs_names.
const char *row_error_inputs(const Results *results, const Target *target, const Row *row);

// The winner of each target, under the campaign's budget.
ResultsWriter write_winners_text, write_winners_json;
json_t *winners_to_json(const Results *results);
// The whole frontier of each target.
ResultsWriter write_frontier_text;
// Adds a caution if the spec has no reference of its own, unless the text is empty or has it.
ResultsWriter write_reference_note;
