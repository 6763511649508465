#include "core/base/files.h"
#include "core/formats/recording/recording.h"
#include "export/formats.h"
#include "tuner/hf_model/model_header.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/library_source.h"
#include "tuner/release/table_choice.h"

static bool read_export(const Arguments *arguments, Export *export, const ExportFormat **format,
                        Error *error) {
    const char *path = option_text(arguments, "--output");
    *format = export_format_find(option_text(arguments, "--format"), error);
    if (!*format)
        return false;
    *export = (Export){.path = path && !string_equal(path, "-") ? path : NULL,
                       .prefix = option_text(arguments, "--prefix"),
                       .size_key = option_text(arguments, "--size-key"),
                       .file_name = option_text(arguments, "--file-name"),
                       .size_key_option = "--size-key"};
    if (!arguments->operands[0] == !option_text(arguments, "--release"))
        return fail(error, ERROR_INPUT, "name either campaigns or a --release");
    if (!export->path && (*format)->output != OUTPUT_ONE_FILE)
        return fail(error, ERROR_INPUT, "--format %s writes several files, so it needs -o %s",
                    export_format_name(*format),
                    (*format)->output == OUTPUT_FOLDER ? "FOLDER" : "NAME.h");
    return export_format_check(*format, export, "--prefix", error);
}

static bool write_out(const Arguments *arguments, Selection *selection, Export export,
                      const ExportFormat *format, Error *error) {
    export.selection = selection;
    export.prefix = export.prefix ? export.prefix : selection->package->spec->name;
    JobSettings settings = default_job_settings;
    Files files = {0};
    bool done = read_timeouts(arguments, &settings, error) &&
                (!format->needs_binaries ||
                 library_gather_binaries(selection, settings.compile_timeout, error)) &&
                (!format->needs_binaries || library_study_source(selection, error)) &&
                format->write(&export, &files, error) &&
                (format->output != OUTPUT_FOLDER || folder_make(export.path, error)) &&
                files_replace(&files, error);
    files_free(&files);
    AUTO_TEXT Text notes = {0};
    if (done && format->write_notes)
        format->write_notes(selection, &notes);
    if (notes.length)
        say("%.*s", (int)notes.length - 1, notes.bytes); // say ends the last line
    if (done && !selection->package->spec->traits->runs_kernels)
        say("These rows are %s from a recording: none was run or checked here.",
            origin_names[spec_origin(selection->package->spec)]);
    return done;
}

static bool export(const Arguments *arguments, Error *error) {
    const char *release = option_text(arguments, "--release");
    Export export;
    const ExportFormat *format;
    if (!read_export(arguments, &export, &format, error))
        return false;
    AUTO_CLIENT Client client;
    if (!client_open(&client, arguments, release ? "release" : "campaign",
                     release ? release : arguments->operands[0], error))
        return false;
    json_auto_t *by_kernel = format->joins_kernels
                                 ? kernel_campaigns_by_kernel(&client, arguments->operands, error)
                                 : json_object();
    if (!by_kernel || json_object_size(by_kernel))
        return by_kernel && model_header_write(arguments, &client, by_kernel, export, error);
    Selection selection = {0};
    bool done = release ? table_from_release(arguments, &client, release, &selection, error)
                        : table_from_campaigns(arguments, &client, arguments->operands, NULL,
                                               &selection, error);
    client_close(&client);
    done = done && write_out(arguments, &selection, export, format, error);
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
            {"--format", "FORMAT", .help = FORMATS_HELP(EXPORT_FORMATS),
             .choices = export_format_names},
            {"--release", "NAME", .help = "export this release instead of campaigns"},
            {"--prefix", "NAME", .help = "of the names in C (default: the kernel's name)"},
            {"--size-key", "KEY", .help = "for vllm: the shape key that a table is indexed by"},
            {"--file-name", "PATTERN", .help = "for vllm: as in E={E},device_name={device}.json"},
            TABLE_OPTIONS,
            {0}},
    .run = export,
};
