// A set of campaigns: where its program's time goes, what tuning gained, and its table.
#include <stdlib.h>

#include "core/campaign/names.h"
#include "db/overview.h"
#include "db/results.h"
#include "export/formats.h"
#include "export/table/set_summary.h"
#include "web/routes/routes.h"

// Oldest first.
static json_t *find_members(Database *database, const char *set, Error *error) {
    json_auto_t *found = name_check("a set's name", set, error)
                             ? overview_campaigns(database, &(CampaignFilter){.set = set}, error)
                             : NULL;
    if (found && !json_array_size(found))
        error_set(error, ERROR_INPUT, "there is no set of campaigns \"%s\"", set);
    json_t *members = json_array_size(found) ? json_array() : NULL;
    for (size_t i = json_array_size(found); i-- > 0;)
        json_array_append(members, json_array_get(found, i));
    return members;
}

static json_t *list_states(const json_t *members) {
    json_t *states = json_array(), *member;
    size_t index;
    json_array_foreach (members, index, member)
        json_array_append_new(states,
                              json_pack("{ss ss ss ss}", "campaign", json_text_at(member, "name"),
                                        "kernel", json_text_at(member, "kernel"), "state",
                                        json_text_at(member, "state"), "message",
                                        json_text_at(member, "message")));
    return states;
}

typedef struct {
    json_t *overviews;
    Results *results;
    size_t count;
} Members;

static bool members_load(Members *members, Call *call, Error *error) {
    members->overviews = find_members(call->database, call_name(call), error);
    members->count = json_array_size(members->overviews);
    members->results = allocate(members->count, sizeof *members->results);
    bool good = members->overviews;
    for (size_t i = 0; good && i < members->count; i++)
        good = results_load(call->database,
                            json_text_at(json_array_get(members->overviews, i), "name"),
                            &members->results[i], error);
    return good;
}

static void members_free(Members *members) {
    for (size_t i = 0; i < members->count; i++)
        results_free(&members->results[i]);
    free(members->results);
    json_decref(members->overviews);
}

static json_t *list_suitable_formats(const Members *members) {
    json_t *names = json_array();
    for (size_t i = 0; export_formats[i]; i++) {
        bool suits = export_formats[i]->write_set;
        for (size_t j = 0; suits && j < members->count; j++)
            suits = export_formats[i]->suits_member(members->results[j].campaign.package);
        if (suits)
            json_array_append_new(names, json_string(export_format_names[i]));
    }
    return names;
}

bool show_set(Call *call, Error *error) {
    Members members;
    bool good = members_load(&members, call, error);
    AUTO_FREE const Results **campaigns = allocate(members.count, sizeof(Results *));
    for (size_t i = 0; i < members.count; i++)
        campaigns[i] = &members.results[i];
    json_t *summary = good ? set_summary(call_name(call), campaigns, members.count) : NULL;
    if (summary)
        json_object_update_new(summary,
                               json_pack("{so so}", "states", list_states(members.overviews),
                                         "formats", list_suitable_formats(&members)));
    members_free(&members);
    return call_reply(call, 200, summary);
}

bool export_set(Call *call, Error *error) {
    const char *name = call_option(call, "format");
    if (!name)
        return fail(error, ERROR_INPUT, "format is missing; sets/NAME lists those that suit it");
    const ExportFormat *format = export_format_find(name, error);
    if (!format)
        return false;
    if (!format->write_set)
        return fail(error, ERROR_INPUT,
                    "the format %s is for one kernel; ask campaigns/NAME/export", name);
    Members members;
    AUTO_TEXT Text notes = {0}; // the set's report shows the same gaps
    bool good = members_load(&members, call, error);
    if (good) {
        call_start_download(call, format->media_type, call_name(call), format->suffix);
        call->refusal = 400;
        good = format->write_set(&(SetExport){members.results, .count = members.count},
                                 &call->response.body, &notes, error);
    }
    members_free(&members);
    return good;
}
