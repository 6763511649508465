#include "tuner/capture/triton_table.h"
#include "tuner/commands/commands.h"

static bool run(const Arguments *arguments, Error *error) {
    RunRequest request = {.table = option_text(arguments, "--table"),
                          .misses = option_text(arguments, "--misses"),
                          .strict = option_text(arguments, "--strict"),
                          .command = arguments->command};
    if (!request.table)
        return fail(error, ERROR_INPUT,
                    "name a table with --table FILE; `export --format triton` writes one");
    return triton_table_run(&request, error);
}

const Subcommand run_with_table_command = {
    .name = "run",
    .operands = "--table FILE -- COMMAND...",
    .summary = "Run a program whose Triton kernels take their configurations from a table",
    .example = "--table tuned.json -- python train.py",
    .takes_command = true,
    .options =
        (const Option[]){{"--table", "FILE", .help = "from export --format triton"},
                         {"--strict", .help = "fail if the table is stale or lacks a call"},
                         {"--misses", "FOLDER",
                          .help = "log the calls that it lacks here (default: beside the table)"},
                         {0}},
    .run = run,
};
