#include "tuner/release/set_export.h"

#include <stdlib.h>

#include "tuner/client/kernel_campaigns.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"
#include "tuner/release/table_choice.h"

static bool check_options(const ExportRequest *request, Error *error) {
    const TableOptions *table = &request->table;
    const char *option = request->release                  ? "--release"
                         : json_array_size(table->budgets) ? "--max-error"
                         : table->allow_replayed           ? "--allow-replayed"
                                                           : limit_option_given(table);
    return !option || fail(error, ERROR_INPUT, "--format %s does not take %s",
                           export_format_name(request->format), option);
}

static json_t *list_campaigns(Client *client, const char *const *sets, Error *error) {
    json_auto_t *all = json_array();
    for (; *sets; sets++) {
        json_auto_t *names = campaigns_named(client, *sets, error);
        if (!names)
            return NULL;
        json_array_extend(all, names);
    }
    return json_incref(all);
}

static bool write_table(const ExportRequest *request, const Results *campaigns, size_t count,
                        Error *error) {
    json_auto_t *devices = json_object(), *aliases = json_object();
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < campaigns[i].target_count; j++)
            json_object_set_new(devices, campaigns[i].targets[j].device.name, json_true());
    if (json_object_size(devices) && !aliases_read(request->table.aliases, devices, aliases, error))
        return false;
    Files files = {0};
    AUTO_TEXT Text notes = {0};
    bool done = request->format->write_set(&(SetExport){campaigns, count, aliases},
                                           files_add(&files, request->export.path), &notes, error);
    if (notes.length)
        say("%.*s", (int)notes.length - 1, notes.bytes); // say ends the last line
    done = done && files_replace(&files, error);
    files_free(&files);
    return done;
}

bool export_sets(const ExportRequest *request, Error *error) {
    if (!check_options(request, error))
        return false;
    AUTO_CLIENT Client client;
    if (!client_open(&client, request->client, "campaign", request->campaigns[0], error))
        return false;
    json_auto_t *names = list_campaigns(&client, request->campaigns, error);
    size_t count = json_array_size(names);
    AUTO_FREE Results *campaigns = allocate(count, sizeof *campaigns);
    bool done = names;
    for (size_t i = 0; done && i < count; i++)
        done = load_results(&client, json_string_value(json_array_get(names, i)), &campaigns[i],
                            error);
    done = done && write_table(request, campaigns, count, error);
    for (size_t i = 0; i < count; i++)
        results_free(&campaigns[i]);
    return done;
}
