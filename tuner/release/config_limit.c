#include "tuner/release/config_limit.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/base/json_set.h"
#include "core/base/process.h"
#include "core/formats/document.h"
#include "core/formats/text_file.h"
#include "db/campaigns.h"
#include "export/table/device_variants.h"
#include "export/table/portfolio.h"
#include "export/table/selection.h"
#include "tuner/client/campaign_text.h"
#include "tuner/client/file_transfer.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"
#include "tuner/common/settings_text.h"
#include "tuner/coordinator/finalists.h"
#include "tuner/local/local_run.h"
#include "tuner/local/ownership.h"
#include "workers/supervisor/probe.h"

// A shape whose search was cut short gets new finalists, which the other shapes then lack.
enum { MOST_PASSES = 5 };

typedef struct {
    const TableOptions *options;
    Client *client;
    Results *campaigns;
    size_t count;
    const Policy *policy;
    JsonSet tuned;   // the campaigns' shapes, if there is traffic
    double *traffic; // the calls of each of those, or NULL
} Limit;

static bool read_calls(Limit *limit, Node entry, double *total, Error *error) {
    json_auto_t *shape =
        shape_from_text(limit->campaigns[0].campaign.package->spec, entry.key, NULL, error);
    double calls;
    if (!shape)
        return node_fail_within(entry);
    if (!node_number(entry, &calls))
        return false;
    if (calls < 0)
        return node_fail(entry, "cannot be negative");
    ptrdiff_t place = json_set_find(&limit->tuned, shape);
    if (place < 0)
        return node_fail(entry, "this shape was not tuned");
    limit->traffic[place] += calls;
    *total += calls;
    return true;
}

static void start_traffic(Limit *limit) {
    for (size_t i = 0; i < limit->count; i++) {
        const json_t *shapes = limit->campaigns[i].campaign.shapes;
        for (size_t j = 0; j < json_array_size(shapes); j++)
            json_set_add(&limit->tuned, json_incref(json_array_get(shapes, j)));
    }
    limit->traffic = allocate(json_array_size(limit->tuned.items), sizeof *limit->traffic);
}

static bool counts_calls(const Campaign *campaign) {
    for (size_t i = 0; campaign->calls && i < json_array_size(campaign->shapes); i++)
        if (campaign_calls(campaign, json_array_get(campaign->shapes, i)) > 0)
            return true;
    return false;
}

// The calls that the campaigns were tuned with, if they all were.
static void take_stored_traffic(Limit *limit) {
    for (size_t i = 0; i < limit->count; i++)
        if (!counts_calls(&limit->campaigns[i].campaign))
            return;
    start_traffic(limit);
    for (size_t i = 0; i < limit->count; i++) {
        const Campaign *campaign = &limit->campaigns[i].campaign;
        size_t index;
        json_t *shape;
        json_array_foreach (campaign->shapes, index, shape)
            limit->traffic[json_set_find(&limit->tuned, shape)] = campaign_calls(campaign, shape);
    }
}

static bool read_traffic(Limit *limit, const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    AUTO_ARENA Arena arena = {0};
    Document document = {.arena = &arena, .error = error};
    start_traffic(limit);
    bool read = text_file_read(path, "traffic file", LARGEST_FILE, &text, error) &&
                document_parse(&document, path, text_string(&text), text.length) &&
                node_is_object(document_root(&document), NULL);
    double total = 0;
    AUTO_FREE const char **keys = json_names(read ? document.root : NULL);
    for (size_t i = 0; read && keys[i]; i++)
        read =
            read_calls(limit, node_nth_member(document_root(&document), i, keys[i]), &total, error);
    read = read && (total > 0 || node_fail(document_root(&document), "no shape has any calls"));
    json_decref(document.root);
    return read;
}

static double calls_of(const Limit *limit, const json_t *shape) {
    ptrdiff_t place = json_set_find(&limit->tuned, shape);
    return !limit->traffic ? NAN : place < 0 ? 0 : limit->traffic[place];
}

// The caller frees the list.
static Demand *demands_on(const Limit *limit, const char *device, size_t *count) {
    const Spec *spec = limit->campaigns[limit->count - 1].campaign.package->spec;
    Demand *demands = NULL;
    *count = 0;
    for (size_t i = 0; i < limit->count; i++) {
        AUTO_FREE bool *taken =
            targets_taken(limit->campaigns + i, limit->count - i, policy_loosest(limit->policy));
        for (size_t j = 0; j < limit->campaigns[i].target_count; j++) {
            const Target *target = &limit->campaigns[i].targets[j];
            if (string_equal(target->device.name, device) && taken[j])
                *APPEND(demands, *count) =
                    (Demand){target, calls_of(limit, target->shape),
                             policy_budget(limit->policy, spec, target->shape)};
        }
    }
    return demands;
}

// By each device's name.
static json_t *list_candidates(const Limit *limit) {
    json_t *candidates = json_object();
    for (size_t i = 0; i < limit->count; i++) {
        for (size_t j = 0; j < limit->campaigns[i].target_count; j++) {
            const char *device = limit->campaigns[i].targets[j].device.name;
            size_t count;
            if (json_object_get(candidates, device))
                continue;
            AUTO_FREE Demand *demands = demands_on(limit, device, &count);
            json_object_set_new(candidates, device, portfolio_candidates(demands, count));
        }
    }
    return candidates;
}

// Adds each of this machine's devices that is of the target's type.
static bool find_target_devices(const Results *results, const Target *target, const json_t *here,
                                json_t *devices, Error *error) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(here); i++) {
        Device device = device_from_json(json_array_get(here, i));
        if (device_same_model(&device, &target->device)) {
            json_array_intern(devices, json_incref(json_array_get(here, i)));
            found = true;
        }
    }
    return found ||
           fail(error, ERROR_ENVIRONMENT,
                "--max-configs must measure more of \"%s\" on %s (%s; %s), which is not here; "
                "--no-measure chooses by what is known",
                results->campaign.name, target->device.name, target->device.compiler,
                target->device.driver);
}

// `tune` cannot take a fleet's campaign, but one that has ended may be added to. Submitting it
// again meanwhile raises its epoch, which fences this run off.
static bool take(Client *client, Campaign *campaign, const json_t *devices, int64_t *epoch,
                 Error *error) {
    json_auto_t *told = client_call_on(client, "GET", "campaigns", campaign->name, "", error);
    if (!told)
        return false;
    if (string_equal(json_text_at(told, "state"), "local"))
        return campaign_take(client->database, campaign, (Given){0}, devices, epoch, error);
    if (!campaign_has_ended(told))
        return fail(error, ERROR_INPUT,
                    "--max-configs must measure more of \"%s\", which the fleet has not finished; "
                    "wait for it, or choose by what is known with --no-measure",
                    campaign->name);
    bool locked;
    return campaigns_lock_name(client->database, campaign->name, &locked, error) &&
           (locked || campaigns_refuse_held_name(campaign->name, error)) &&
           campaigns_claim(client->database, campaign, epoch, error);
}

static bool run_on(const Limit *limit, Campaign *campaign, const json_t *devices,
                   const json_t *candidates, Error *error) {
    AUTO_CLOSE int signals = signals_open();
    LocalRun run = {limit->client->database,
                    campaign,
                    .devices = devices,
                    .settings = limit->options->timeouts,
                    .limits = supervisor_usual_limits((int)json_array_size(devices)),
                    .budget = {.deadline = INFINITY, .alone = true, .required = candidates},
                    .signals = signals};
    job_settings_adopt(&run.settings, campaign);
    int stop = 0;
    return take(limit->client, campaign, devices, &run.epoch, error) &&
           local_run(&run, &stop, error) &&
           (!stop ||
            fail(error, (ErrorKind)(ERROR_SIGNAL + stop), "stopped; what was measured is kept"));
}

static bool measure_missing(const Limit *limit, Results *results, const json_t *candidates,
                            bool *measured, Error *error) {
    const Spec *spec = results->campaign.package->spec;
    json_auto_t *here = NULL;
    json_auto_t *devices = json_array();
    size_t pairs = 0;
    AUTO_FREE const Target **variants =
        device_variants_to_export(results, policy_loosest(limit->policy));
    for (size_t i = 0; spec->traits->runs_kernels && i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        if (variants[i] != target)
            continue;
        json_auto_t *missing =
            finalists_lacking(target, spec, json_object_get(candidates, target->device.name));
        Error none_here;
        if (json_array_size(missing) && !here)
            here = probe_devices_for(spec, &none_here);
        if (json_array_size(missing) && !find_target_devices(results, target, here, devices, error))
            return false;
        pairs += json_array_size(missing);
    }
    if (!pairs)
        return true;
    *measured = true;
    say("Measuring %zu more pair%s of a shape and a configuration.", pairs, plural(pairs));
    AUTO_FREE char *name = string_copy(results->campaign.name);
    if (!fetch_tensors(limit->client, results->campaign.package, error) ||
        !run_on(limit, &results->campaign, devices, candidates, error))
        return false;
    results_free(results);
    return load_results(limit->client, name, results, error);
}

static bool complete(const Limit *limit, Error *error) {
    bool measured = !limit->options->no_measure;
    for (int pass = 0; measured && pass < MOST_PASSES; pass++) {
        json_auto_t *candidates = list_candidates(limit);
        measured = false;
        for (size_t i = 0; i < limit->count; i++)
            if (!measure_missing(limit, &limit->campaigns[i], candidates, &measured, error))
                return false;
    }
    return true;
}

static json_t *choose(const Limit *limit, const json_t *budgets, size_t most, Error *error) {
    json_auto_t *choices = list_candidates(limit);
    const char *device;
    json_t *candidates;
    json_object_foreach (choices, device, candidates) {
        size_t count, candidate_count = json_array_size(candidates);
        AUTO_FREE Demand *demands = demands_on(limit, device, &count);
        Portfolio portfolio;
        bool chosen = portfolio_choose(demands, count, budgets, most, &portfolio, error);
        json_object_set_new(choices, device,
                            json_pack("{so sf sf}", "configs", portfolio.configs, "loss",
                                      portfolio.loss, "worst_loss", portfolio.worst_loss));
        if (!chosen)
            return NULL;
        say("On %s, %zu of %zu configurations lose %.2f%% %s, and %.2f%% on the worst shape%s.",
            device, json_array_size(portfolio.configs), candidate_count, 100 * portfolio.loss,
            limit->traffic ? "of the traffic's time" : "on average", 100 * portfolio.worst_loss,
            portfolio.proven ? "" : "; there were too many sets to try all");
    }
    return json_incref(choices);
}

json_t *config_limit_apply(const TableOptions *options, Client *client, Results *campaigns,
                           size_t count, const Policy *policy, Error *error) {
    Limit limit = {options, client, campaigns, count, .policy = policy};
    const char *traffic = options->traffic_path;
    if (!traffic)
        take_stored_traffic(&limit);
    json_t *choices = (!traffic || read_traffic(&limit, traffic, error)) && complete(&limit, error)
                          ? choose(&limit, policy->budgets, (size_t)options->max_configs, error)
                          : NULL;
    free(limit.traffic);
    json_set_free(&limit.tuned);
    return choices;
}
