#include "tuner/release/release.h"
#include "core/base/files.h"
#include "export/table/diff.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/cli/table_options.h"
#include "tuner/commands/commands.h"

static bool print_release(const Arguments *arguments, const Selection *selection,
                          const Selection *base, Error *error) {
    json_auto_t *diff = base->about ? diff_make(base, selection) : json_null();
    const char *name = arguments->operands[0], *kernel = json_text_at(selection->about, "kernel");
    size_t rows = selection_row_count(selection);
    if (option_text(arguments, "--json")) {
        json_auto_t *json = json_pack("{ss ss sI sO? sO}", "release", name, "kernel", kernel,
                                      "rows", (json_int_t)rows, "base",
                                      json_object_get(base->about, "release"), "diff", diff);
        return print_json(json, 3, error);
    }
    AUTO_TEXT Text text = {0};
    text_printf(&text, "Released \"%s\": %zu row%s of %s.\n", name, rows, plural(rows), kernel);
    if (base->about) {
        text_printf(&text, "Since \"%s\":\n", json_text_at(base->about, "release"));
        diff_write_text(diff, &text);
    }
    return print_text(&text, error);
}

static bool release(const Arguments *arguments, Error *error) {
    ReleaseRequest request = {.name = arguments->operands[0],
                              .campaigns = arguments->operands + 1,
                              .base = option_text(arguments, "--base"),
                              .no_base = option_text(arguments, "--no-base"),
                              .client = client_options(arguments)};
    Release made = {0};
    bool done = read_table_options(arguments, &request.table, error) &&
                release_make(&request, &made, error) &&
                print_release(arguments, &made.table, &made.base, error);
    release_free(&made);
    table_options_free(&request.table);
    return done;
}

const Subcommand release_command = {
    .name = "release",
    .operands = "RELEASE NAME...",
    .summary = "Freeze the winners of campaigns under a name, for good",
    .example = "v2 h100 a100 --max-error 1e-2 --max-error 1e-3",
    .fewest_operands = 2,
    .most_operands = MOST_OPERANDS,
    .options = (const Option[]){{"--base", "RELEASE",
                                 .help = "whose rows stay on a tie (default: the kernel's latest)"},
                                {"--no-base", .help = "keep no old row"},
                                TABLE_OPTIONS,
                                JSON_OPTION,
                                {0}},
    .run = release,
};
