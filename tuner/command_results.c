#include "export/formats.h"
#include "tuner/commands.h"

static bool results(const Arguments *arguments, Error *error) {
    static const char *const formats[] = {"table", "json", "csv", "t4", NULL};
    static void (*const writers[])(const Results *, Text *) = {
        write_results_table, write_results_json, write_results_csv, write_results_t4};
    const char *format = option_text(arguments, "--format");
    bool json = option_text(arguments, "--json");
    if (json && format && !string_equal(format, "json"))
        return fail(error, ERROR_INPUT, "--json contradicts --format %s", format);
    int chosen = names_find(formats, format ? format : json ? "json" : "table");
    if (chosen < 0)
        return fail_unknown(error, "format", format, formats);
    Results loaded;
    AUTO_TEXT Text text = {0};
    bool found = load_named_results(arguments, &loaded, error);
    if (found)
        writers[chosen](&loaded, &text);
    results_free(&loaded);
    return found && print_text(&text, error);
}

const Subcommand results_command = {
    .name = "results",
    .operands = "NAME",
    .summary = "List a campaign's trials",
    .example = "first --format csv",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){{"--format", "FORMAT", .help = "table (default), json, csv or t4"},
                                DATABASE_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = results,
};
