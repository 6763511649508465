#include "tuner/release/export.h"
#include "export/formats.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/table_options.h"
#include "tuner/commands/commands.h"
#include "tuner/release/set_export.h"

static bool read_export(const Arguments *arguments, Export *export, const ExportFormat **format,
                        Error *error) {
    const char *path = option_text(arguments, "--output");
    if (!(*format = export_format_find(option_text(arguments, "--format"), error)))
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

static bool export(const Arguments *arguments, Error *error) {
    ExportRequest request = {.campaigns = arguments->operands,
                             .release = option_text(arguments, "--release"),
                             .client = client_options(arguments)};
    bool done = read_export(arguments, &request.export, &request.format, error) &&
                read_table_options(arguments, &request.table, error) &&
                (request.format->write_set ? export_sets : export_table)(&request, error);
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
