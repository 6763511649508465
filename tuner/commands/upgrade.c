#include <stdlib.h>

#include "core/base/environment.h"
#include "db/backup/upgrade.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static bool upgrade(const Arguments *arguments, Error *error) {
    Upgrade done;
    if (!cluster_upgrade(option_text(arguments, "--old"), &done, error))
        return false;
    AUTO_FREE char *kept = done.kept;
    if (option_text(arguments, "--json")) {
        json_auto_t *json =
            json_pack("{si si so}", "from", done.from, "to", kept ? done.to : done.from, "kept",
                      kept ? json_printable(kept) : json_null());
        return print_json(json, 1, error);
    }
    if (kept && environment_value("TILETUNE_POSTGRES"))
        say("Keep TILETUNE_POSTGRES set, unless those programs are found without it.");
    if (kept)
        say("Moved the database from PostgreSQL %d to %d. The old one is in \"%s\", which you can "
            "remove.",
            done.from, done.to, kept);
    else
        say("The database has PostgreSQL %d, and no newer one was found. TILETUNE_POSTGRES can "
            "name one.",
            done.from);
    return true;
}

const Subcommand upgrade_command = {
    .name = "upgrade",
    .operands = "",
    .summary = "Move the private database to a newer PostgreSQL",
    .example = "--old /usr/lib/postgresql/15/bin",
    .options =
        (const Option[]){{"--old", "FOLDER",
                          .help = "the programs of its present version, if they are not found"},
                         JSON_OPTION,
                         {0}},
    .run = upgrade,
};
