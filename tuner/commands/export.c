#include "tuner/release/export.h"
#include "export/formats.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/table_options.h"
#include "tuner/commands/commands.h"
#include "tuner/release/triton_export.h"

static const char *const format_names[] = {EXPORT_FORMATS(FORMAT_NAME, FORMAT_NAME) TRITON_FORMAT,
                                           NULL};

// For a Triton table, `format` is left NULL.
static bool read_export(const Arguments *arguments, Export *export, const ExportFormat **format,
                        Error *error) {
    const char *path = option_text(arguments, "--output");
    const char *name = option_text(arguments, "--format");
    if (name && names_find(format_names, name) < 0)
        return fail_unknown(error, "format", name, format_names);
    *export = (Export){.path = path && !string_equal(path, "-") ? path : NULL,
                       .prefix = option_text(arguments, "--prefix"),
                       .size_key = option_text(arguments, "--size-key"),
                       .file_name = option_text(arguments, "--file-name"),
                       .size_key_option = "--size-key"};
    if (!arguments->operands[0] == !option_text(arguments, "--release"))
        return fail(error, ERROR_INPUT, "name either campaigns or a --release");
    if (name && string_equal(name, TRITON_FORMAT))
        return true;
    *format = export_format_find(name, error);
    if (!export->path && (*format)->output != OUTPUT_ONE_FILE)
        return fail(error, ERROR_INPUT, "--format %s writes several files, so it needs -o %s",
                    export_format_name(*format),
                    (*format)->output == OUTPUT_FOLDER ? "FOLDER" : "NAME.h");
    return export_format_check(*format, export, "--prefix", error);
}

static bool export(const Arguments *arguments, Error *error) {
    ExportRequest request = {.campaigns = arguments->operands,
                             .release = option_text(arguments, "--release"),
                             .client = client_options(arguments)};
    bool done = read_export(arguments, &request.export, &request.format, error) &&
                read_table_options(arguments, &request.table, error) &&
                (request.format ? export_table : export_triton_table)(&request, error);
    table_options_free(&request.table);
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
            {"--format", "FORMAT", .help = FORMATS_HELP(EXPORT_FORMATS) ", " TRITON_FORMAT,
             .choices = format_names},
            {"--release", "NAME", .help = "export this release instead of campaigns"},
            {"--prefix", "NAME", .help = "of the names in C (default: the kernel's name)"},
            {"--size-key", "KEY", .help = "for vllm: the shape key that a table is indexed by"},
            {"--file-name", "PATTERN", .help = "for vllm: as in E={E},device_name={device}.json"},
            TABLE_OPTIONS,
            {0}},
    .run = export,
};
