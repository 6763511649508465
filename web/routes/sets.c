// A set of campaigns: where its program's time goes, and what tuning gained.
#include <stdlib.h>

#include "core/campaign/names.h"
#include "db/overview.h"
#include "db/results.h"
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

bool show_set(Call *call, Error *error) {
    const char *name = call_name(call);
    json_auto_t *members = find_members(call->database, name, error);
    size_t count = json_array_size(members);
    AUTO_FREE Results *results = allocate(count, sizeof *results);
    AUTO_FREE const Results **campaigns = allocate(count, sizeof(Results *));
    bool good = members;
    for (size_t i = 0; good && i < count; i++) {
        campaigns[i] = &results[i];
        good = results_load(call->database, json_text_at(json_array_get(members, i), "name"),
                            &results[i], error);
    }
    json_t *summary = good ? set_summary(name, campaigns, count) : NULL;
    if (summary)
        json_object_set_new(summary, "states", list_states(members));
    for (size_t i = 0; i < count; i++)
        results_free(&results[i]);
    return call_reply(call, 200, summary);
}
