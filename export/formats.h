// The formats of `export`, which write a tuned table; docs/export.md describes them. To add one,
// define an ExportFormat in a file of export/formats/ and give it a row here. The help, the API and
// the dashboard follow.
#pragma once

#include "core/base/file_set.h"
#include "export/format_list.h"
#include "export/results.h"
#include "export/table/selection.h"

#define EXPORT_FORMATS(DEFAULT, ROW)                                                               \
    DEFAULT("header", header_format)                                                               \
    ROW("library", library_format)                                                                 \
    ROW("operators", operators_format)                                                             \
    ROW("json", json_format)                                                                       \
    ROW("csv", csv_format)                                                                         \
    ROW("python", python_format)                                                                   \
    ROW("vllm", vllm_format)                                                                       \
    ROW("triton", triton_format)

typedef struct {
    const Selection *selection;  // has its package and at least one row
    const char *path;            // see ExportOutput
    const char *prefix;          // of the names in the code
    const char *size_key;        // may be NULL
    const char *file_name;       // a pattern; may be NULL
    const char *size_key_option; // for messages: the flag or query parameter that gives size_key
} Export;

// Whole campaigns, of any kernels. Of two that have the same rows, the later one counts.
typedef struct {
    const Results *campaigns;
    size_t count;
    json_t *aliases; // from other devices' names to tuned ones'; may be NULL
} SetExport;

typedef enum {
    OUTPUT_ONE_FILE,      // at `path`, or on stdout if that is NULL
    OUTPUT_SEVERAL_FILES, // the first is at `path`, and the others beside it
    OUTPUT_FOLDER,        // `path` names the folder
} ExportOutput;

typedef struct {
    const char *description; // one line, for the dashboard
    // Fails with ERROR_INPUT on what the format cannot hold.
    bool (*write)(const Export *export, Files *files, Error *error);
    // Adds a kernel's table to a file that may hold others. NULL if a file holds only one.
    bool (*append)(const Selection *selection, const char *prefix, Text *text, Error *error);
    // Tells the user what the files leave out, in whole lines. May be NULL.
    void (*write_notes)(const Selection *selection, Text *notes);
    // A format of whole sets has these two in place of the three above. It is one file, and chooses
    // its own rows. `notes` is as for write_notes.
    bool (*write_set)(const SetExport *export, Text *text, Text *notes, Error *error);
    bool (*suits_member)(const Package *package);
    ExportOutput output;
    const char *suffix;     // a download's `path` is the prefix and this
    const char *media_type; // for OUTPUT_ONE_FILE; other outputs are downloaded as an archive
    bool takes_prefix;
    bool takes_size_key;      // and a file name
    bool needs_binaries;      // the caller must give the selection its binaries or source facts
    bool needs_host_binaries; // for a C kernel too, in place of source facts
} ExportFormat;

#define DECLARE_EXPORT_FORMAT(name, format) extern const ExportFormat format;
EXPORT_FORMATS(DECLARE_EXPORT_FORMAT, DECLARE_EXPORT_FORMAT)

// In the order of the rows. Both end with NULL.
extern const char *const export_format_names[];
extern const ExportFormat *const export_formats[];

// A NULL name gives the default.
const ExportFormat *export_format_find(const char *name, Error *error);
const char *export_format_name(const ExportFormat *format);
// For one kernel's table. False if the format is for sets, or if it needs binaries and the kernel
// has none that tiletune could launch.
bool export_format_suits(const ExportFormat *format, const Spec *spec);
// Fails if `export` has an option that the format does not take, or a bad prefix. `prefix_option`
// is the flag or query parameter that gave the prefix.
bool export_format_check(const ExportFormat *format, const Export *export,
                         const char *prefix_option, Error *error);
