#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/client.h"
#include "tuner/commands/commands.h"

static void add_release(Columns *columns, const json_t *release) {
    columns_cell(columns, "%s", json_text_at(release, "name"));
    columns_cell(columns, "%s", json_text_at(release, "kernel"));
    columns_cell(columns, "%lld", json_integer_at(release, "rows"));
    columns_cell(columns, "%.10s", json_text_at(release, "created_at"));
}

static bool releases(const Arguments *arguments, Error *error) {
    json_auto_t *list = client_list(client_options(arguments), "releases", error);
    return list && print_list(arguments, list, NAMES("release", "kernel", "rows", "made"), "llrl",
                              add_release, error);
}

const Subcommand releases_command = {
    .name = "releases",
    .operands = "",
    .summary = "List the releases, oldest first",
    .example = "--json",
    .options = (const Option[]){CLIENT_OPTIONS, JSON_OPTION, {0}},
    .run = releases,
};
