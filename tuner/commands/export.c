#include "core/base/files.h"
#include "core/formats/recording/recording.h"
#include "export/formats.h"
#include "tuner/hf_model/model_header.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/library_source.h"
#include "tuner/release/table_choice.h"

static bool read_export(const Arguments *arguments, Export *export, ExportWriter **writer,
                        Error *error) {
    const char *format = option_text(arguments, "--format"),
               *path = option_text(arguments, "--output");
    int found = format ? names_find(export_format_names, format) : 0;
    if (found < 0)
        return fail_unknown(error, "format", format, export_format_names);
    *writer = export_writers[found];
    *export = (Export){.path = path && !string_equal(path, "-") ? path : NULL,
                       .prefix = option_text(arguments, "--prefix"),
                       .size_key = option_text(arguments, "--size-key"),
                       .file_name = option_text(arguments, "--file-name"),
                       .size_key_option = "--size-key"};
    if (!arguments->operands[0] == !option_text(arguments, "--release"))
        return fail(error, ERROR_INPUT, "name either campaigns or a --release");
    if (!export->path && (*writer == export_library || *writer == export_vllm))
        return fail(error, ERROR_INPUT, "--format %s writes several files, so it needs -o %s",
                    format, *writer == export_vllm ? "FOLDER" : "NAME.h");
    if ((export->size_key || export->file_name) && *writer != export_vllm)
        return fail(error, ERROR_INPUT, "--size-key and --file-name are for --format vllm");
    if (export->prefix && *writer != export_header && *writer != export_library)
        return fail(error, ERROR_INPUT, "--prefix is for a header or a library");
    return !export->prefix || string_is_identifier(export->prefix) ||
           fail(error, ERROR_INPUT, "--prefix: \"%s\" is not a C identifier", export->prefix);
}

static void say_sizes_left_out(const Selection *selection) {
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        double budget = entry_budget(selection, entry, 0);
        AUTO_FREE char *where = target_describe(&entry->target);
        if (entry_winner(entry, budget) && !entry_neighbour_row(entry, budget))
            say("Left out %s: its rows serve only that shape, and vLLM would use them for others.",
                where);
    }
}

static bool write_out(const Arguments *arguments, Selection *selection, Export export,
                      ExportWriter *writer, Error *error) {
    export.selection = selection;
    export.prefix = export.prefix ? export.prefix : selection->package->spec->name;
    JobSettings settings = default_job_settings;
    bool is_library = writer == export_library;
    Files files = {0};
    bool done =
        read_timeouts(arguments, &settings, error) &&
        (!is_library || library_gather_binaries(selection, settings.compile_timeout, error)) &&
        (!is_library || library_study_source(selection, error)) && writer(&export, &files, error) &&
        (writer != export_vllm || folder_make(export.path, error)) && files_replace(&files, error);
    files_free(&files);
    if (done && writer == export_vllm)
        say_sizes_left_out(selection);
    if (done && selection->package->spec->recording)
        say("These rows are %s from a recording: none was run or checked here.",
            origin_names[spec_origin(selection->package->spec)]);
    return done;
}

static bool export(const Arguments *arguments, Error *error) {
    const char *release = option_text(arguments, "--release");
    Export export;
    ExportWriter *writer;
    if (!read_export(arguments, &export, &writer, error))
        return false;
    AUTO_CLIENT Client client;
    if (!client_open(&client, arguments, release ? "release" : "campaign",
                     release ? release : arguments->operands[0], error))
        return false;
    json_auto_t *by_kernel = writer == export_header
                                 ? kernel_campaigns_by_kernel(&client, arguments->operands, error)
                                 : json_object();
    if (!by_kernel || json_object_size(by_kernel))
        return by_kernel && model_header_write(arguments, &client, by_kernel, export, error);
    Selection selection = {0};
    bool done = release ? table_from_release(arguments, &client, release, &selection, error)
                        : table_from_campaigns(arguments, &client, arguments->operands, NULL,
                                               &selection, error);
    client_close(&client);
    done = done && write_out(arguments, &selection, export, writer, error);
    selection_free(&selection);
    return done;
}

const Subcommand export_command = {
    .name = "export",
    .operands = "NAME...",
    .summary = "Write the winners of campaigns, or a release, as a header, a library or data",
    .example = "first --max-error 1e-2 --max-error 1e-3 -o attention_tuned.h",
    .most_operands = MOST_OPERANDS,
    .options =
        (const Option[]){
            {"--output", "FILE", "replace this file (default: stdout)", .short_name = "-o"},
            {"--format", "FORMAT", .help = "header (default), library, json, csv, python or vllm",
             .choices = export_format_names},
            {"--release", "NAME", .help = "export this release instead of campaigns"},
            {"--prefix", "NAME", .help = "of the names in C (default: the kernel's name)"},
            {"--size-key", "KEY", .help = "for vllm: the shape key that a table is indexed by"},
            {"--file-name", "PATTERN", .help = "for vllm: as in E={E},device_name={device}.json"},
            TABLE_OPTIONS,
            {0}},
    .run = export,
};
