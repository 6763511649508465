#include "core/base/files.h"
#include "core/formats/text_file.h"
#include "core/package/fingerprint.h"
#include "export/table/manifest.h"
#include "export/text/columns.h"
#include "tuner/cli/kernel_argument.h"
#include "tuner/commands/commands.h"
#include "tuner/release/check_build.h"
#include "tuner/release/check_rows.h"

static bool compare_build(const Arguments *arguments, const Selection *table,
                          const Package *package, Findings *findings, Error *error) {
    const char *line = option_text(arguments, "--flags"),
               *path = option_text(arguments, "--flags-file");
    AUTO_TEXT Text file = {0};
    if (!check_compiler(table, package->spec, option_text(arguments, "--compiler"), findings,
                        error) ||
        (path && !text_file_read(path, "file of flags", LARGEST_FILE, &file, error)))
        return false;
    json_auto_t *flags = json_split(text_string(&file), "\n");
    json_auto_t *words = json_split(line ? line : "", " \t\r\n");
    json_array_extend(flags, words);
    if ((line || path) && package->spec->traits->runs_kernels)
        check_flags(table, package, flags, findings);
    return true;
}

static void note_failed_rows(const json_t *rows, Findings *findings) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *verdict = json_text_at(row, "verdict");
        AUTO_FREE char *shape = settings_to_text(json_object_get(row, "shape"));
        AUTO_FREE char *config = settings_to_text(json_object_get(row, "config"));
        if (string_equal(verdict, "skipped"))
            json_array_intern(findings->warnings,
                              json_sprintf("the rows of %s were not measured: %s",
                                           json_text_at(row, "device"),
                                           json_text_at(row, "message")));
        else if (!string_equal(verdict, "ok"))
            json_array_append_new(findings->changes,
                                  json_sprintf("%s for %s on %s: %s", config, shape,
                                               json_text_at(row, "device"),
                                               json_text_at(row, "message")));
    }
}

static void write_rows(const json_t *rows, Text *text) {
    Columns table = {0};
    columns_heading(&table, NAMES("device", "shape", "budget", "tuned ms", "now ms", "tuned error",
                                  "now error", "verdict"));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *tuned = json_object_get(row, "tuned"), *now = json_object_get(row, "now");
        AUTO_FREE char *shape = settings_to_text(json_object_get(row, "shape"));
        columns_start_row(&table);
        columns_cell(&table, "%s", json_text_at(row, "device"));
        columns_cell(&table, "%s", *shape ? shape : "-");
        columns_error_cell(&table, json_number_at(row, "max_error"));
        columns_time_cell(&table, json_number_at(tuned, "ms"));
        columns_time_cell(&table, json_number_at(now, "ms"));
        columns_error_cell(&table, json_number_at(tuned, "error"));
        columns_error_cell(&table, json_number_at(now, "error"));
        columns_cell(&table, "%s", json_text_at(row, "verdict"));
    }
    columns_write(&table, "llrrrrrl", text);
}

static bool conclude(const Arguments *arguments, const char *kernel, const Findings *findings,
                     json_t *rows, Error *error) {
    const char *path = arguments->operands[0];
    if (option_text(arguments, "--strict")) {
        json_array_extend(findings->changes, findings->warnings);
        json_array_clear(findings->warnings);
    }
    for (size_t i = 0; i < json_array_size(findings->warnings); i++)
        say("%s: warning: %s", path, json_string_value(json_array_get(findings->warnings, i)));
    bool holds = !json_array_size(findings->changes);
    AUTO_TEXT Text text = {0};
    if (option_text(arguments, "--json")) {
        json_auto_t *json = json_pack("{sb sO sO sO?}", "ok", holds, "changes", findings->changes,
                                      "warnings", findings->warnings, "rows", rows);
        text_add_json(&text, json, 2);
        text_add(&text, "\n");
    } else {
        if (rows)
            write_rows(rows, &text);
        if (holds)
            text_printf(&text, "%s is true of %s.\n", path, kernel);
    }
    AUTO_TEXT Text list = {0};
    text_add_strings(&list, findings->changes, "\n  ");
    AUTO_FREE char *clean = string_printable(text_string(&list), SIZE_MAX);
    return print_text(&text, error) &&
           (holds ||
            fail(error, ERROR_FAILED, "%s is no longer true of %s:\n  %s", path, kernel, clean));
}

static bool compare(const Arguments *arguments, const ExportedTable *exported,
                    const Package *package, Findings *findings, json_t *rows, Error *error) {
    const Selection *table = &exported->selection;
    json_t *tuned = json_object_get(table->about, "fingerprint");
    json_auto_t *now = fingerprint_of(package);
    json_auto_t *changes = fingerprint_changes(tuned, now);
    json_array_extend(findings->changes, changes);
    if (exported->edited)
        json_array_append_new(findings->changes,
                              json_string("the header was edited after it was exported"));
    if (!compare_build(arguments, table, package, findings, error))
        return false;
    // With other shape keys, the table's shapes mean nothing to the spec.
    bool can_run = json_equal(json_object_get(json_object_get(tuned, "spec"), "shapes"),
                              json_object_get(json_object_get(now, "spec"), "shapes"));
    if (!option_text(arguments, "--measure") || !can_run)
        return true;
    json_auto_t *own = check_rows(arguments, table, package, error);
    for (size_t i = 0; i < json_array_size(own); i++)
        json_object_set_new(json_array_get(own, i), "kernel", json_string(package->spec->name));
    note_failed_rows(own, findings);
    json_array_extend(rows, own);
    return own;
}

static void name_kernel(json_t *sentences, size_t first, const char *kernel) {
    for (size_t i = first; i < json_array_size(sentences); i++)
        json_array_set_new(
            sentences, i,
            json_sprintf("%s: %s", kernel, json_string_value(json_array_get(sentences, i))));
}

// The kernel of that name in a folder of kernels, or else the one that the operand names.
static Package *load_kernel(const char *operand, const char *name, Error *error) {
    if (!operand) {
        AUTO_FREE char *path = builtin_spec(name);
        if (is_file(path))
            return package_load(path, error);
        error_set(error, ERROR_INPUT, "\"%s\" is not a built-in; name its spec after the header",
                  name);
        return NULL;
    }
    AUTO_FREE char *own = path_join(operand, "kernel.json");
    AUTO_FREE char *within = string_printf("%s/%s/kernel.json", operand, name);
    return !is_file(own) && is_file(within) ? package_load(within, error)
                                            : kernel_load(operand, error);
}

static bool check_tables(const Arguments *arguments, const ExportedFile *file, Error *error) {
    json_auto_t *changes = json_array();
    json_auto_t *warnings = json_array();
    json_auto_t *rows = json_array();
    Findings findings = {changes, warnings};
    AUTO_TEXT Text checked = {0};
    for (size_t i = 0; i < file->count; i++) {
        const char *kernel = json_text_at(file->tables[i].selection.about, "kernel");
        size_t old_changes = json_array_size(changes), old_warnings = json_array_size(warnings);
        Package *package = load_kernel(arguments->operands[1], kernel, error);
        bool fits = package && string_equal(kernel, package->spec->name);
        bool done = package && (!fits || compare(arguments, &file->tables[i], package, &findings,
                                                 rows, error));
        if (done && !fits && !checked.length && i + 1 == file->count)
            done = fail(error, ERROR_FAILED, "%s %s a table of the kernel \"%s\", not of \"%s\"",
                        arguments->operands[0], file->count > 1 ? "has" : "is", kernel,
                        package->spec->name);
        package_free(package);
        if (!done)
            return false;
        if (fits) {
            text_separate(&checked, ", ");
            text_add(&checked, kernel);
        }
        if (file->count > 1) {
            name_kernel(changes, old_changes, kernel);
            name_kernel(warnings, old_warnings, kernel);
        }
    }
    return conclude(arguments,
                    file->count == 1 && arguments->operands[1] ? arguments->operands[1]
                                                               : checked.bytes,
                    &findings, json_array_size(rows) ? rows : NULL, error);
}

static bool check(const Arguments *arguments, Error *error) {
    if (!options_need(arguments, NAMES("--tolerance", "--inputs"), "--measure", error))
        return false;
    ExportedFile file;
    bool done = exported_file_load(arguments->operands[0], &file, error) &&
                check_tables(arguments, &file, error);
    exported_file_free(&file);
    return done;
}

const Subcommand check_command = {
    .name = "check",
    .operands = "HEADER [KERNEL]",
    .summary = "Say whether an exported table is still true of a kernel; needs no GPU",
    .example = "attention_tuned.h attention",
    .fewest_operands = 1,
    .most_operands = 2,
    .options =
        (const Option[]){
            {"--compiler", "PROGRAM", .help = "your build's compiler; warn if it is another"},
            {"--flags", "TEXT",
             .help = "your build's flags and -I folders; warn where they differ"},
            {"--flags-file", "FILE", .help = "the same, one a line"},
            {"--strict", .help = "fail on a warning too"},
            {"--measure", .help = "verify and time the rows again on this machine"},
            {"--tolerance", "PERCENT",
             .help = "the slowdown allowed beyond the intervals (default 5)"},
            {"--inputs", "FILE", "what a campaign had as --inputs; may be repeated",
             .repeats = true},
            TIMEOUT_OPTIONS,
            JSON_OPTION,
            {0}},
    .run = check,
};
