// The commands, one to a file. Each reads its arguments, does or calls its work, and prints.
// tuner/help/catalogue.c puts them in order.
#pragma once

#include "tuner/cli/arguments.h"

extern const Subcommand backup_command, campaigns_command, cancel_command, capture_command,
    check_command, compile_command, credentials_command, dashboard_command, delete_command,
    diff_command, doctor_command, export_command, grant_command, import_command, init_command,
    launch_command, pause_command, release_command, releases_command, replay_command, rerun_command,
    restore_command, results_command, resume_command, revoke_command, run_with_table_command,
    schema_command, serve_command, space_command, status_command, submit_command, tune_command,
    upgrade_command, worker_command, workers_command;
