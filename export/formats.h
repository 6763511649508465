// The ways to write a campaign out. Each appends to `text`, and gives the same bytes for the same
// results. docs/results.md describes them.
#pragma once

#include "core/base/file_set.h"
#include "export/table/selection.h"

// Every configuration.
void write_results_table(const Results *results, Text *text);
void write_results_json(const Results *results, Text *text);
void write_results_csv(const Results *results, Text *text);
void write_results_t4(const Results *results, Text *text);
void write_results_cache(const Results *results, Text *text); // there must be exactly one target
// Ends a table with a caution, unless the text has it, if the spec has no reference of its own.
void write_reference_note(const Results *results, Text *text);
json_t *results_to_json(const Results *results);
json_t *row_to_json(const Package *package, const Target *target, const Row *row);
// One of error_inputs_names.
const char *row_error_inputs(const Results *results, const Target *target, const Row *row);

// The winner of each target, under the campaign's budget.
void write_winners_table(const Results *results, Text *text);
void write_winners_json(const Results *results, Text *text);
json_t *winners_to_json(const Results *results);

// The whole frontier of each target.
void write_frontier_table(const Results *results, Text *text);

// The rest write a tuned table, which has its package and at least one row. docs/export.md
// describes them. They fail with ERROR_INPUT on what the format cannot hold.

typedef struct {
    const Selection *selection;
    const char *path;            // where it goes, or NULL for stdout; a folder for vllm
    const char *prefix;          // of the names in C
    const char *size_key;        // for vllm; may be NULL
    const char *file_name;       // for vllm; may be NULL
    const char *size_key_option; // for messages: the flag or query parameter that gives size_key
} Export;

typedef enum {
    EXPORT_HEADER,
    EXPORT_LIBRARY,
    EXPORT_JSON,
    EXPORT_CSV,
    EXPORT_PYTHON,
    EXPORT_VLLM
} ExportFormat;

typedef bool ExportWriter(const Export *export, Files *files, Error *error);
ExportWriter export_header, export_json, export_csv, export_python;
ExportWriter export_vllm;    // needs a path
ExportWriter export_library; // needs a path, and a CUDA kernel's binaries; the source comes second

// By ExportFormat. The names end with NULL.
extern const char *const export_format_names[];
extern ExportWriter *const export_writers[];

// Adds a kernel's header to those that the text may hold already.
bool header_append(const Selection *selection, const char *prefix, Text *text, Error *error);
