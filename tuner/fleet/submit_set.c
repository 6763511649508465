#include "tuner/fleet/submit_set.h"

#include <time.h>
#include <unistd.h>

#include "tuner/client/kernel_campaigns.h"
#include "tuner/fleet/submit.h"

// Returns the names of its stored campaigns.
static json_t *take_name(Client *client, CampaignSet *set, const char *given, Error *error) {
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *name = given ? string_copy(given) : name_for_campaign(set->kind, attempt);
        Error absent; // any other fault shows again in the next request
        json_auto_t *single = client_call_on(client, "GET", "campaigns", name, "", &absent);
        if (given && single) {
            set_refuse_name(name, error);
            return NULL;
        }
        json_auto_t *stored = kernel_campaigns_of(client, name, error);
        if (!stored || given || (!single && !json_array_size(stored)))
            return stored && set_take_name(set, name, error) ? json_incref(stored) : NULL;
    }
}

static bool check_stored(Client *client, const CampaignSet *set, const json_t *names,
                         Error *error) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_auto_t *stored = client_call_on(client, "GET", "campaigns", name, "", error);
        if (!stored || !set_check_stored(set, name, json_object_get(stored, "shapes"), error))
            return false;
    }
    return true;
}

static json_t *write_requests(Client *client, const CampaignSet *set, const json_t *earlier,
                              Submission submission, Error *error) {
    // Campaigns that an earlier submission left under the name must not count as this one's.
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *mark =
        string_printf("%lld.%09ld-%d", (long long)now.tv_sec, now.tv_nsec, getpid());
    submission.submit_options.set = mark;
    submission.submit_options.set_size = (int64_t)set->count;
    if (isnan(submission.deadline))
        set_limit_time(&submission.submit_options);
    json_auto_t *requests = json_array();
    bool is_timing_given = submission.given.timing;
    for (size_t i = 0; i < set->count; i++) {
        submission.campaign = set->members[i].results->campaign; // borrowed
        // The server does not know a model's default, and a stored campaign keeps its own mode.
        json_auto_t *name = json_string(submission.campaign.name);
        submission.given.timing = is_timing_given || json_array_find(earlier, name) < 0;
        if (json_array_append_new(requests, submit_prepare(client, &submission, error)) != 0) {
            error_prefix(error, "%s", submission.campaign.package->spec->name);
            return NULL;
        }
    }
    return json_incref(requests);
}

json_t *submit_set(Client *client, CampaignSet *set, const CampaignSettings *settings,
                   const Submission *common, Error *error) {
    Submission submission = *common;
    submission.given = campaign_settings_given(settings);
    submission.given.shapes = true;
    json_auto_t *earlier =
        set_configure(set, settings, error) ? take_name(client, set, settings->name, error) : NULL;
    json_auto_t *requests = earlier && check_stored(client, set, earlier, error)
                                ? write_requests(client, set, earlier, submission, error)
                                : NULL;
    json_auto_t *stored = requests ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (json_array_append_new(stored,
                                  submit_send(client, json_array_get(requests, i), error))) {
            if (i)
                error_prefix(error, "only %zu of the %zu campaigns of \"%s\" were submitted", i,
                             set->count, set->name);
            return NULL;
        }
    }
    return json_incref(stored);
}
