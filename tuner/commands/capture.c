#include "tuner/capture/capture.h"
#include "tuner/commands/commands.h"

static bool capture(const Arguments *arguments, Error *error) {
    CaptureRequest request = {.folder = option_text(arguments, "--output"),
                              .with_data = option_text(arguments, "--with-data"),
                              .command = arguments->command};
    if (!request.folder || !*request.folder)
        return fail(error, ERROR_INPUT, "name a folder for the specs with -o FOLDER");
    return capture_command_run(&request, error);
}

const Subcommand capture_command = {
    .name = "capture",
    .operands = "-o FOLDER -- COMMAND...",
    .summary = "Run a program, and write its Triton launches as specs",
    .example = "-o calls -- python train.py",
    .takes_command = true,
    .options = (const Option[]){{"--output", "FOLDER", "for the specs; replaces an earlier capture",
                                 .short_name = "-o"},
                                {"--with-data",
                                 .help = "also save floating-point inputs, and tune on them"},
                                {0}},
    .run = capture,
};
