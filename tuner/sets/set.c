#include "tuner/sets/set.h"

#include <stdlib.h>

#include "core/base/json_set.h"
#include "core/campaign/names.h"
#include "export/table/set_summary.h"
#include "search/strategies.h"
#include "tuner/client/kernel_campaigns.h"

bool set_configure(CampaignSet *set, const CampaignSettings *settings, Error *error) {
    CampaignSettings unnamed = *settings;
    unnamed.name = NULL;
    unnamed.is_for_model = set->model != NULL;
    bool good = !settings->name || name_check("--name", settings->name, error);
    for (size_t i = 0; good && i < set->count; i++)
        good =
            campaign_configure(&set->members[i].results->campaign, &unnamed, strategy_names, error);
    return good;
}

void set_refuse_name(const char *name, Error *error) {
    error_set(error, ERROR_INPUT, "\"%s\" is the campaign of one kernel; choose another --name",
              name);
}

bool set_take_name(CampaignSet *set, const char *name, Error *error) {
    set->name = string_copy(name);
    for (size_t i = 0; i < set->count; i++) {
        Campaign *campaign = &set->members[i].results->campaign;
        campaign->name = kernel_campaign_name(name, campaign->package->spec->name);
        if (!name_check("--name, with a kernel's name after it,", campaign->name, error))
            return false;
    }
    return true;
}

static bool has_all_shapes(const Campaign *asked, const json_t *stored) {
    AUTO_JSON_SET JsonSet shapes = {0};
    for (size_t i = 0; i < json_array_size(asked->shapes); i++)
        json_set_add(&shapes, json_incref(json_array_get(asked->shapes, i)));
    size_t count = json_array_size(shapes.items);
    for (size_t i = 0; i < json_array_size(stored); i++)
        json_set_add(&shapes, json_incref(json_array_get(stored, i)));
    return json_array_size(shapes.items) == count;
}

bool set_check_stored(const CampaignSet *set, const char *campaign, const json_t *stored_shapes,
                      Error *error) {
    const Campaign *asked = NULL;
    for (size_t i = 0; i < set->count; i++)
        if (string_equal(set->members[i].results->campaign.name, campaign))
            asked = &set->members[i].results->campaign;
    return (asked && has_all_shapes(asked, stored_shapes)) ||
           fail(error, ERROR_INPUT,
                "cannot resume campaign \"%s\": \"%s\" has other shapes. Kernels and shapes may "
                "be added, but not dropped; undo the change, or choose another --name",
                set->name, campaign);
}

void set_limit_time(SubmitOptions *options) {
    if (!options->trials && !options->patience && isinf(options->seconds))
        options->seconds = USUAL_SET_SECONDS;
}

json_t *set_summarise(const CampaignSet *set) {
    AUTO_FREE const Results **campaigns = allocate(set->count, sizeof(Results *));
    for (size_t i = 0; i < set->count; i++)
        campaigns[i] = set->members[i].results;
    return set_summary(set->name, campaigns, set->count);
}

void set_free(CampaignSet *set) {
    free(set->members);
    free(set->name);
    *set = (CampaignSet){0};
}
