#include "tuner/help/catalogue.h"

#include "tuner/commands/commands.h"

#define COMMANDS(...) ((const Subcommand *const[]){__VA_ARGS__, NULL})

const CommandGroup command_groups[] = {
    {"Tuning",
     COMMANDS(&init_command, &tune_command, &results_command, &dashboard_command, &rerun_command,
              &space_command, &compile_command, &schema_command, &replay_command, &import_command)},
    {"Shipping",
     COMMANDS(&export_command, &release_command, &releases_command, &diff_command, &check_command)},
    {"Triton programs", COMMANDS(&capture_command, &run_with_table_command)},
    {"Using a fleet",
     COMMANDS(&submit_command, &campaigns_command, &status_command, &workers_command,
              &pause_command, &resume_command, &cancel_command, &delete_command)},
    {"Running a fleet", COMMANDS(&serve_command, &worker_command, &launch_command, &grant_command,
                                 &revoke_command, &credentials_command)},
    {"Maintenance", COMMANDS(&doctor_command, &backup_command, &restore_command, &upgrade_command)},
    {0}};

const char program_summary[] = "Finds the fastest configuration of a kernel within an error budget";
const char operands_explained[] =
    "KERNEL is a spec, a T1 file, a folder that holds kernel.json, or a built-in's name.\n"
    "RECORDING is a Kernel Tuner cache, gzipped or not. `tune` takes one as a KERNEL.\n";

const Subcommand *command_find(const char *name, Error *error) {
    AUTO_FREE const char **names = NULL;
    size_t count = 0;
    for (const CommandGroup *group = command_groups; group->title; group++) {
        for (const Subcommand *const *command = group->commands; *command; command++) {
            if (string_equal((*command)->name, name))
                return *command;
            *APPEND(names, count) = (*command)->name;
        }
    }
    *APPEND(names, count) = NULL;
    error_unknown_name(error, "command", name, names);
    return NULL;
}
