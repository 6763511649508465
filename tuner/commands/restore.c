#include <fcntl.h>
#include <unistd.h>

#include "core/base/files.h"
#include "db/backup/backup.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/database_summary.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"

static bool restore(const Arguments *arguments, Error *error) {
    const char *path = arguments->operands[0];
    AUTO_CLOSE int file =
        string_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(error, ERROR_INPUT, "could not open backup \"%s\"", path);
    Database *database =
        database_open_unmigrated(database_address(option_text(arguments, "--db")), error);
    if (!database)
        return false;
    json_auto_t *counts =
        backup_restore(database, file, option_text(arguments, "--replace"), error);
    database_close(database);
    return counts ? report_rows(arguments, "Restored", counts, error)
                  : fail_within(error, "nothing was restored from \"%s\"", path);
}

const Subcommand restore_command = {
    .name = "restore",
    .operands = "FILE",
    .summary = "Load a backup into an empty database; - is stdin",
    .example = "tiletune-backup.gz",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){{"--replace", .help = "first drop all that the database holds"},
                                DATABASE_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = restore,
};
