#include "core/files.h"
#include "core/fingerprint.h"
#include "export/manifest.h"
#include "export/table.h"
#include "tuner/check_build.h"
#include "tuner/check_rows.h"
#include "tuner/commands.h"
#include "tuner/kernel_argument.h"

static bool compare_build(const Arguments *arguments, const Selection *table,
                          const Package *package, Findings *findings, Error *error) {
    const char *line = option_text(arguments, "--flags"),
               *path = option_text(arguments, "--flags-file");
    AUTO_TEXT Text file = {0};
    if (!check_compiler(table, package->spec->language, option_text(arguments, "--compiler"),
                        findings, error) ||
        (path && !file_read(path, "file of flags", &file, error)))
        return false;
    json_auto_t *flags = json_split(string_after_byte_order_mark(text_string(&file)), "\r\n");
    json_auto_t *words = json_split(line ? line : "", " \t\r\n");
    json_array_extend(flags, words);
    if ((line || path) && !package->spec->recording)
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
    Table table = {0};
    table_heading(&table, NAMES("device", "shape", "budget", "tuned ms", "now ms", "tuned error",
                                "now error", "verdict"));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *tuned = json_object_get(row, "tuned"), *now = json_object_get(row, "now");
        AUTO_FREE char *shape = settings_to_text(json_object_get(row, "shape"));
        table_start_row(&table);
        table_cell(&table, "%s", json_text_at(row, "device"));
        table_cell(&table, "%s", *shape ? shape : "-");
        table_error_cell(&table, json_number_at(row, "max_error"));
        table_time_cell(&table, json_number_at(tuned, "ms"));
        table_time_cell(&table, json_number_at(now, "ms"));
        table_error_cell(&table, json_number_at(tuned, "error"));
        table_error_cell(&table, json_number_at(now, "error"));
        table_cell(&table, "%s", json_text_at(row, "verdict"));
    }
    table_write(&table, "llrrrrrl", text);
}

static bool conclude(const Arguments *arguments, const Findings *findings, json_t *rows,
                     Error *error) {
    const char *path = arguments->operands[0], *kernel = arguments->operands[1];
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

static bool compare(const Arguments *arguments, const Selection *table, bool edited,
                    const Package *package, Error *error) {
    const char *kernel = json_text_at(table->about, "kernel");
    json_t *tuned = json_object_get(table->about, "fingerprint");
    json_auto_t *now = fingerprint_of(package);
    json_auto_t *changes = fingerprint_changes(tuned, now);
    json_auto_t *warnings = json_array();
    json_auto_t *rows = NULL;
    Findings findings = {changes, warnings};
    if (!string_equal(kernel, package->spec->name))
        return fail(error, ERROR_FAILED, "%s is a table of the kernel \"%s\", not of \"%s\"",
                    arguments->operands[0], kernel, package->spec->name);
    if (edited)
        json_array_append_new(changes, json_string("the header was edited after it was exported"));
    if (!compare_build(arguments, table, package, &findings, error))
        return false;
    // With other shape keys, the table's shapes mean nothing to the spec.
    bool can_run = json_equal(json_object_get(json_object_get(tuned, "spec"), "shapes"),
                              json_object_get(json_object_get(now, "spec"), "shapes"));
    if (option_text(arguments, "--measure") && can_run &&
        !(rows = check_rows(arguments, table, package, error)))
        return false;
    note_failed_rows(rows, &findings);
    return conclude(arguments, &findings, rows, error);
}

static bool check(const Arguments *arguments, Error *error) {
    if (!options_need(arguments, NAMES("--tolerance", "--inputs"), "--measure", error))
        return false;
    Selection table;
    bool edited = false;
    Package *package = manifest_load(arguments->operands[0], &table, &edited, error)
                           ? kernel_load(arguments->operands[1], error)
                           : NULL;
    bool done = package && compare(arguments, &table, edited, package, error);
    package_free(package);
    selection_free(&table);
    return done;
}

const Subcommand check_command = {
    .name = "check",
    .operands = "HEADER KERNEL",
    .summary = "Say whether an exported table is still true of a kernel; needs no GPU",
    .example = "attention_tuned.h attention",
    .fewest_operands = 2,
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
