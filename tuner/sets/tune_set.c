#include "tuner/sets/tune_set.h"

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/campaign/names.h"
#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/common/console.h"
#include "tuner/local/ownership.h"
#include "tuner/local/reuse.h"
#include "tuner/sets/turns.h"

// Returns the names of its stored campaigns. The name's own lock keeps any other campaign from it.
static json_t *take_name(CampaignSet *set, Database *database, const char *given, Error *error) {
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *name = given ? string_copy(given) : name_for_campaign(set->kind, attempt);
        bool locked = true;
        int64_t id;
        if (!campaigns_find_id(database, name, &id, error) ||
            (!id && !(given ? campaign_lock_given_name(database, name, error)
                            : campaigns_lock_name(database, name, &locked, error))))
            return NULL;
        if (given && id) {
            set_refuse_name(name, error);
            return NULL;
        }
        json_auto_t *stored = kernel_campaigns_of(&(Client){.database = database}, name, error);
        if (!stored || given || (locked && !id && !json_array_size(stored)))
            return stored && set_take_name(set, name, error) ? json_incref(stored) : NULL;
    }
}

static bool check_stored(const CampaignSet *set, Database *database, const char *name,
                         Error *error) {
    Campaign stored = {0};
    bool good = campaigns_find(database, name, &stored, error) &&
                set_check_stored(set, name, stored.shapes, error);
    campaign_free(&stored);
    return good;
}

// Claims all the campaigns at once, so that any refusal comes before anything is measured.
static bool take_campaigns(CampaignSet *set, LocalRun *runs, const CampaignSettings *settings,
                           Error *error) {
    Database *database = runs->database;
    json_auto_t *stored = take_name(set, database, settings->name, error);
    bool taken = stored;
    for (size_t i = 0; taken && i < json_array_size(stored); i++)
        taken = check_stored(set, database, json_string_value(json_array_get(stored, i)), error);
    Given given = campaign_settings_given(settings);
    given.shapes = true;
    for (size_t i = 0; taken && i < set->count; i++) {
        LocalRun *run = &runs[i];
        taken = campaign_take(database, &set->members[i].results->campaign, given, run->devices,
                              &run->epoch, error) &&
                reuse_measurements(run, error) && member_load(&set->members[i], database, error);
        job_settings_adopt(&run->settings, run->campaign);
    }
    return taken;
}

// If any kernel has results, the empty campaigns stay too, so that an export notices the gap.
static void discard_if_empty(const CampaignSet *set, Database *database) {
    for (size_t i = 0; i < set->count; i++)
        for (size_t j = 0; j < set->members[i].results->target_count; j++)
            if (set->members[i].results->targets[j].row_count)
                return;
    Error ignored;
    for (size_t i = 0; i < set->count; i++)
        campaigns_discard_if_empty(database, set->members[i].results->campaign.name, &ignored);
}

static bool run_campaigns(CampaignSet *set, LocalRun *runs, const SetRequest *request,
                          Error *error) {
    AUTO_CLOSE int signals = signals_open();
    Database *database = database_open(database_address(request->options.database), error);
    for (size_t i = 0; i < set->count; i++) {
        runs[i].database = database;
        runs[i].signals = signals;
    }
    bool is_taken = database && take_campaigns(set, runs, &request->settings, error);
    if (is_taken)
        say("Tuning %zu kernel%s as \"%s\". Each shape's default and shortlist are timed first.",
            set->count, plural(set->count), set->name);
    bool done = is_taken && turns_take(set, runs, request->at_once, error);
    if (is_taken)
        discard_if_empty(set, database);
    database_close(database);
    return done;
}

bool tune_set(CampaignSet *set, const SetRequest *request, double began, Error *error) {
    TuneOptions options = request->options;
    set_limit_time(&options.run);
    LocalRun common = tuning_start(&options);
    common.budget.deadline = began + options.run.seconds;
    AUTO_FREE LocalRun *runs = allocate(set->count, sizeof *runs);
    bool good = set_configure(set, &request->settings, error);
    for (size_t i = 0; good && i < set->count; i++) {
        runs[i] = common;
        runs[i].devices = set->members[i].devices;
        runs[i].campaign = &set->members[i].results->campaign;
        good = tuning_check_devices(runs[i].campaign, &runs[i], error);
    }
    good = good && (request->dry_run || run_campaigns(set, runs, request, error));
    for (size_t i = 0; good && i < set->count; i++)
        ranking_mark_frontiers(set->members[i].results);
    return good;
}
