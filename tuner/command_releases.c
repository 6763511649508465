#include "db/cluster.h"
#include "db/releases.h"
#include "export/table.h"
#include "tuner/commands.h"

static bool print_releases(const json_t *releases, Error *error) {
    Table table = {0};
    table_heading(&table, NAMES("release", "kernel", "rows", "made"));
    size_t index;
    json_t *release;
    json_array_foreach (releases, index, release) {
        table_start_row(&table);
        table_cell(&table, "%s", json_text_at(release, "name"));
        table_cell(&table, "%s", json_text_at(release, "kernel"));
        table_cell(&table, "%lld", json_integer_at(release, "rows"));
        table_cell(&table, "%.10s", json_text_at(release, "created_at"));
    }
    AUTO_TEXT Text text = {0};
    table_write(&table, "llrl", &text);
    return print_text(&text, error);
}

static bool releases(const Arguments *arguments, Error *error) {
    const char *address = database_address(option_text(arguments, "--db"));
    bool exists = address || cluster_exists();
    Database *database = exists ? database_open(address, error) : NULL;
    json_auto_t *list = database ? releases_list(database, error) : exists ? NULL : json_array();
    database_close(database);
    return list && (option_text(arguments, "--json") ? print_json(list, 1, error)
                                                     : print_releases(list, error));
}

const Subcommand releases_command = {
    .name = "releases",
    .operands = "",
    .summary = "List the releases, oldest first",
    .example = "--json",
    .options = (const Option[]){DATABASE_OPTION, JSON_OPTION, {0}},
    .run = releases,
};
