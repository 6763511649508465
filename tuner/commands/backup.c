#include <unistd.h>

#include "core/base/home.h"
#include "db/backup/backup.h"
#include "db/cluster/cluster.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/database_summary.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"

static bool backup(const Arguments *arguments, Error *error) {
    const char *path = arguments->operands[0];
    const char *address = database_address(option_text(arguments, "--db"));
    bool prints = string_equal(path, "-");
    AUTO_FREE char *home = home_path("");
    if (prints && (isatty(STDOUT_FILENO) || option_text(arguments, "--json")))
        return fail(error, ERROR_INPUT, "a backup to stdout needs a pipe or a file, and no --json");
    if (!address && !cluster_exists())
        return fail(error, ERROR_INPUT, "\"%s\" holds no database yet", home);
    Database *database = database_open_unmigrated(address, error);
    json_auto_t *counts = !database ? NULL
                          : prints  ? backup_write(database, STDOUT_FILENO, error)
                                    : backup_save(database, path, error);
    database_close(database);
    return counts && report_rows(arguments, "Saved", counts, error);
}

const Subcommand backup_command = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Save the whole database, also while it is in use; - is stdout",
    .example = "tiletune-backup.gz",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){DATABASE_OPTION, JSON_OPTION, {0}},
    .run = backup,
};
