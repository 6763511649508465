#include "db/credentials.h"
#include "db/cluster/cluster.h"
#include "export/text/columns.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"

static void add_credential(Columns *columns, const json_t *credential) {
    const char *end = json_text_at(credential, "expires_at");
    columns_cell(columns, "%s", json_text_at(credential, "name"));
    columns_cell(columns, "%s%s", json_text_at(credential, "kind"),
                 json_is_true(json_object_get(credential, "compile_only")) ? ", compile-only" : "");
    columns_cell(columns, "%.10s", json_text_at(credential, "created_at"));
    if (json_is_true(json_object_get(credential, "expired")))
        columns_cell(columns, "expired");
    else if (*end)
        columns_cell(columns, "%.10s %.5s UTC", end, end + sizeof "2000-01-01");
    else
        columns_cell(columns, "never");
}

static bool credentials(const Arguments *arguments, Error *error) {
    const char *address = database_address(option_text(arguments, "--db"));
    bool exists = address || cluster_exists();
    Database *database = exists ? database_open(address, error) : NULL;
    json_auto_t *list = database ? credentials_list(database, error) : exists ? NULL : json_array();
    database_close(database);
    return list && print_list(arguments, list, NAMES("credential", "kind", "made", "expires"),
                              "llll", add_credential, error);
}

const Subcommand credentials_command = {
    .name = "credentials",
    .operands = "",
    .summary = "List the tokens and keys, without their secrets",
    .example = "--json",
    .options = (const Option[]){DATABASE_OPTION, JSON_OPTION, {0}},
    .run = credentials,
};
