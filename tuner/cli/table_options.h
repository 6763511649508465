// The options that `export` and `release` share.
#pragma once

#include "tuner/cli/client_options.h"
#include "tuner/cli/timeout_options.h"
#include "tuner/release/table_options.h"

// clang-format off
#define TABLE_OPTIONS                                                                              \
    {"--max-error", "E", "take only the winners under this budget; may be repeated", .repeats = true}, \
    {"--max-configs", "K", .help = "at most K configurations a device; measures what it must"},    \
    {"--traffic", "FILE", .help = "for --max-configs: how often each shape is called"},            \
    {"--no-measure", .help = "for --max-configs: choose by what is known"},                        \
    {"--alias", "NAME=DEVICE", "let another name find a device's rows; may be repeated",           \
     .repeats = true},                                                                             \
    {"--allow-replayed", .help = "take replayed or imported rows, and mark them"},                 \
    TIMEOUT_OPTIONS,                                                                               \
    CLIENT_OPTIONS
// clang-format on

// Free the options whether or not this succeeds.
bool read_table_options(const Arguments *arguments, TableOptions *options, Error *error);
