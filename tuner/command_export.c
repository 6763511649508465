#include "core/files.h"
#include "export/formats.h"
#include "export/ranking.h"
#include "tuner/commands.h"

static void warn_of_unchecked_rows(const Results *results) {
    if (results->campaign.package->spec->recording) {
        say("These rows are replayed from a recording: none was run or checked here.");
        return;
    }
    for (size_t i = 0; i < results->target_count; i++) {
        const Row *winner = ranking_winner(&results->targets[i], results->campaign.max_error);
        AUTO_FREE char *shape = settings_to_text(results->targets[i].shape);
        if (winner && !winner->finalist)
            say("The winner for %s is provisional: resume the campaign to have it checked as a "
                "finalist.",
                shape);
    }
}

static bool write_out(const Results *results, const char *path, Error *error) {
    if (report_missing_winners(results) == results->target_count)
        return fail(error, ERROR_FAILED, "campaign \"%s\" has nothing to export",
                    results->campaign.name);
    warn_of_unchecked_rows(results);
    AUTO_TEXT Text text = {0};
    write_header(results, &text);
    return path && !string_equal(path, "-") ? file_replace(path, text.bytes, text.length, error)
                                            : print_text(&text, error);
}

static bool export(const Arguments *arguments, Error *error) {
    const char *format = option_text(arguments, "--format");
    double max_error = NAN;
    if (format && !string_equal(format, "header"))
        return fail_unknown(error, "format", format, NAMES("header"));
    if (!option_error_budget(arguments, "--max-error", &max_error, error))
        return false;
    Results results;
    bool done = load_named_results(arguments, &results, error);
    if (!isnan(max_error))
        results.campaign.max_error = max_error;
    done = done && write_out(&results, option_text(arguments, "--output"), error);
    results_free(&results);
    return done;
}

const Subcommand export_command = {
    .name = "export",
    .operands = "NAME",
    .summary = "Write a campaign's winners as a C header",
    .example = "first -o attention_tuned.h",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--output", "FILE", "replace this file (default: stdout)", .short_name = "-o"},
            {"--max-error", "E", .help = "the error budget (default: the campaign's)"},
            {"--format", "FORMAT", .help = "header (default)"},
            DATABASE_OPTION,
            {0}},
    .run = export,
};
