// The commands, one to a file, and what they share.
#pragma once

#include "core/base/files.h"
#include "core/campaign/campaign.h"
#include "core/campaign/job.h"
#include "core/campaign/names.h"
#include "db/database.h"
#include "export/text/columns.h"
#include "tuner/cli/arguments.h"

extern const Subcommand tune_command, results_command, export_command, release_command,
    releases_command, diff_command, check_command, rerun_command, space_command, compile_command,
    replay_command, import_command, doctor_command, dashboard_command, schema_command, init_command,
    backup_command, restore_command, upgrade_command;

#define DATABASE_OPTION                                                                            \
    {                                                                                              \
        "--db", "ADDRESS",                                                                         \
            .help = "an outside PostgreSQL (default: $TILETUNE_DB, or the private one)",           \
            .is_secret = true                                                                      \
    }
#define JSON_OPTION                                                                                \
    { "--json", .help = "print JSON" }
// clang-format off
#define TIMEOUT_OPTIONS                                                                            \
    {"--timeout", "DURATION", .help = "bounds one trial's run (default 10s)"},                     \
    {"--compile-timeout", "DURATION", .help = "bounds one compile (default 2m)"},                  \
    {"--reference-timeout", "DURATION", .help = "bounds one run of the reference (default 10m)"}
// clang-format on

bool read_timeouts(const Arguments *arguments, JobSettings *settings, Error *error);

// Makes no private cluster: if there is none, the `what` called `name` is unknown.
Database *open_database_for(const Arguments *arguments, const char *what, const char *name,
                            Error *error);

bool print_json(const json_t *json, int open_levels, Error *error);
// As JSON with --json, and otherwise as a table with a row for each item.
bool print_list(const Arguments *arguments, const json_t *items, const char *const *heading,
                const char *alignment, void add_cells(Columns *, const json_t *), Error *error);
// A line for the user, on stderr.
void say(const char *format, ...) PRINTF_LIKE(1);
