#include "tuner/release/check.h"
#include "core/base/files.h"
#include "export/text/columns.h"
#include "tuner/cli/print.h"
#include "tuner/cli/timeout_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static void write_rows(const json_t *rows, Text *text) {
    Columns columns = {0};
    columns_heading(&columns, NAMES("device", "shape", "budget", "tuned ms", "now ms",
                                    "tuned error", "now error", "verdict"));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *tuned = json_object_get(row, "tuned"), *now = json_object_get(row, "now");
        AUTO_FREE char *shape = settings_to_text(json_object_get(row, "shape"));
        columns_start_row(&columns);
        columns_cell(&columns, "%s", json_text_at(row, "device"));
        columns_cell(&columns, "%s", *shape ? shape : "-");
        columns_error_cell(&columns, json_number_at(row, "max_error"));
        columns_time_cell(&columns, json_number_at(tuned, "ms"));
        columns_time_cell(&columns, json_number_at(now, "ms"));
        columns_error_cell(&columns, json_number_at(tuned, "error"));
        columns_error_cell(&columns, json_number_at(now, "error"));
        columns_cell(&columns, "%s", json_text_at(row, "verdict"));
    }
    columns_write(&columns, "llrrrrrl", text);
}

static bool print_result(const Arguments *arguments, const CheckResult *result, Error *error) {
    const char *path = arguments->operands[0], *kernel = result->kernels;
    const Findings *findings = &result->findings;
    json_t *rows = json_array_size(result->rows) ? result->rows : NULL;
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

static bool check(const Arguments *arguments, Error *error) {
    CheckRequest request = {.path = arguments->operands[0],
                            .kernel = arguments->operands[1],
                            .compiler = option_text(arguments, "--compiler"),
                            .flags = option_text(arguments, "--flags"),
                            .flags_path = option_text(arguments, "--flags-file"),
                            .strict = option_text(arguments, "--strict"),
                            .measure = option_text(arguments, "--measure"),
                            .measuring = {.input_paths = option_list(arguments, "--inputs"),
                                          .tolerance_percent = USUAL_TOLERANCE_PERCENT,
                                          .timeouts = default_job_settings}};
    CheckResult result = {0};
    bool done =
        options_need(arguments, NAMES("--tolerance", "--inputs"), "--measure", error) &&
        read_timeouts(arguments, &request.measuring.timeouts, error) &&
        option_percentage(arguments, "--tolerance", &request.measuring.tolerance_percent, error) &&
        check_exported_file(&request, &result, error) && print_result(arguments, &result, error);
    check_result_free(&result);
    return done;
}

const Subcommand check_command = {
    .name = "check",
    .operands = "HEADER [KERNEL]",
    .summary = "Say whether an exported table is stale; needs no GPU",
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
