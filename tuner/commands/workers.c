#include "core/base/clock.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/client.h"
#include "tuner/commands/commands.h"

static void add_text_cell(Columns *columns, const json_t *object, const char *key) {
    columns_cell(columns, "%s", *json_text_at(object, key) ? json_text_at(object, key) : "-");
}

static void add_worker(Columns *columns, const json_t *worker) {
    const json_t *device = json_object_get(worker, "device");
    double slowdown = json_number_at(worker, "slowdown");
    AUTO_FREE char *connected = duration_text(json_number_at(worker, "connected_seconds"));
    add_text_cell(columns, worker, "name");
    add_text_cell(columns, worker, "host");
    columns_cell(columns, "%s",
                 json_is_object(device) ? json_text_at(device, "name") : "compile-only");
    add_text_cell(columns, device, "driver");
    add_text_cell(columns, worker, "state");
    add_text_cell(columns, worker, "campaign");
    columns_cell(columns, "%lld", json_integer_at(worker, "trials"));
    columns_cell(columns, "%lld", json_integer_at(worker, "builds"));
    columns_cell(columns, "%s", connected);
    if (*json_text_at(worker, "flag"))
        columns_cell(columns, isfinite(slowdown) ? "%s (%.2fx)" : "%s",
                     json_text_at(worker, "flag"), slowdown);
}

static bool workers(const Arguments *arguments, Error *error) {
    json_auto_t *list = client_list(client_options(arguments), "workers", error);
    return list && print_list(arguments, list,
                              NAMES("worker", "host", "device", "driver", "state", "campaign",
                                    "trials", "builds", "connected", "flag"),
                              "llllllrrrl", add_worker, error);
}

const Subcommand workers_command = {
    .name = "workers",
    .operands = "",
    .summary = "List the connected workers",
    .example = "--json",
    .options = (const Option[]){CLIENT_OPTIONS, JSON_OPTION, {0}},
    .run = workers,
};
