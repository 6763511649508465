#include "db/credentials.h"
#include "tuner/cli/client_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static bool revoke_credential(const Arguments *arguments, Error *error) {
    const char *name = arguments->operands[0];
    Database *database =
        name_check("a credential's name", name, error)
            ? database_open_for_lookup(option_text(arguments, "--db"), "credential", name, error)
            : NULL;
    bool revoked = database && credentials_revoke(database, name, error);
    database_close(database);
    if (revoked)
        say("Revoked \"%s\".", name);
    return revoked;
}

const Subcommand revoke_command = {
    .name = "revoke",
    .operands = "NAME",
    .summary = "End a token or a key",
    .example = "cluster",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){DATABASE_OPTION, {0}},
    .run = revoke_credential,
};
