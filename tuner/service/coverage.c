#include "tuner/service/coverage.h"

#include "core/clock.h"
#include "core/recording/recording.h"
#include "export/ranking.h"

static const double LONG_ABSENCE = 10; // times that after which a silent worker is lost

static bool has_model_like(const CampaignRun *run, const Device *device) {
    for (size_t i = 0; i < run->model_count; i++)
        if (devices_are_alike(&run->models[i]->device, device))
            return true;
    return false;
}

// The names of the devices that were asked for and have never come.
static json_t *missing_devices(const CampaignRun *run) {
    const Orders *orders = run->setup.orders;
    json_t *missing = json_array(), *text;
    size_t index;
    json_array_foreach (orders->devices, index, text) {
        bool came = false;
        for (size_t i = 0; i < run->model_count; i++)
            came |= device_answers_to(&run->models[i]->device, json_string_value(text));
        if (!came)
            json_array_intern(missing, json_incref(text));
    }
    const Selection *release = run->setup.baseline ? &run->setup.baseline->release : NULL;
    for (size_t i = 0; release && i < release->entry_count; i++) {
        const Device *device = &release->entries[i].target.device;
        if (orders_allow_device(orders, device) && !has_model_like(run, device))
            json_array_intern(missing, json_printable(device->name));
    }
    return missing;
}

static bool was_asked_for(const CampaignRun *run, const Model *model) {
    const Selection *release = run->setup.baseline ? &run->setup.baseline->release : NULL;
    for (size_t i = 0; release && i < release->entry_count; i++)
        if (devices_are_alike(&release->entries[i].target.device, &model->device))
            return true;
    return json_array_size(run->setup.orders->devices);
}

static bool is_absent(const Model *model, double seconds) {
    return clock_now() - model->last_present > seconds;
}

static bool is_waited_for(const CampaignRun *run, const Model *model, double lost_after) {
    if (model_is_finished(model))
        return false;
    for (size_t i = 0; is_absent(model, lost_after) && i < run->model_count; i++) {
        const Model *other = run->models[i];
        if (model_is_finished(other) &&
            (devices_are_alike(&other->device, &model->device) ||
             (!was_asked_for(run, model) && is_absent(model, LONG_ABSENCE * lost_after))))
            return false;
    }
    return true;
}

bool coverage_is_complete(const CampaignRun *run, double lost_after) {
    for (size_t i = 0; i < run->model_count; i++)
        if (is_waited_for(run, run->models[i], lost_after))
            return false;
    json_auto_t *missing = missing_devices(run);
    return run->model_count && (!json_array_size(missing) || !run_has_time_for_more(run));
}

static const Track *track_of(const CampaignRun *run, const Target *target) {
    const Model *model = run_find_model(run, &target->device);
    for (size_t i = 0; model && i < model->track_count; i++)
        if (model->tracks[i].target.id == target->id)
            return &model->tracks[i];
    return NULL;
}

// NULL if it is covered. The caller frees it.
static char *explain_gap(const CampaignRun *run, const Target *target) {
    double max_error = campaign_budget(run->setup.campaign, target->shape);
    const Row *winner = ranking_winner(target, max_error);
    const Track *track = track_of(run, target);
    if (!target->row_count)
        return string_copy("nothing was measured");
    if (!winner)
        return ranking_explain_no_winner(target, max_error);
    if (!winner->finalist && !device_is_recorded(&target->device))
        return string_copy("its finalists were not checked and timed");
    if (track && run->setup.baseline && !json_array_size(track->drift))
        return string_copy("its released rows were not all timed again");
    return NULL;
}

// A device whose workers all moved to another driver is covered by that one.
static bool is_covered_by_successor(const CampaignRun *run, const Results *results,
                                    const Target *target) {
    const Track *track = track_of(run, target);
    for (size_t i = 0; !(track && track->finished) && i < results->target_count; i++) {
        const Target *other = &results->targets[i];
        AUTO_FREE char *gap =
            targets_are_alike(other, target) ? explain_gap(run, other) : string_copy("");
        if (!gap)
            return true;
    }
    return false;
}

static void add_gap(json_t *gaps, const json_t *shape, const char *device, const char *why) {
    json_array_append_new(gaps, json_pack("{sO? so so}", "shape", shape, "device",
                                          json_printable(device), "why", json_printable(why)));
}

json_t *coverage_list_gaps(const CampaignRun *run, const Results *results) {
    json_t *gaps = json_array();
    json_auto_t *missing = missing_devices(run);
    for (size_t i = 0; i < json_array_size(missing); i++)
        add_gap(gaps, NULL, json_string_value(json_array_get(missing, i)),
                "no worker has this device");
    if (!run->model_count && !json_array_size(missing))
        add_gap(gaps, NULL, "any", "no worker can run this kernel");
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *why = track_of(run, target) ? explain_gap(run, target) : NULL;
        if (why && !is_covered_by_successor(run, results, target))
            add_gap(gaps, target->shape, target->device.name, why);
    }
    return gaps;
}

char *coverage_describe_wait(const CampaignRun *run, double lost_after) {
    json_auto_t *missing = missing_devices(run);
    bool is_starved = false;
    for (size_t i = 0; i < run->model_count; i++) {
        const Model *model = run->models[i];
        if (model->members || !is_waited_for(run, model, lost_after))
            continue;
        is_starved = true;
        if (is_absent(model, 1))
            json_array_intern(missing, json_printable(model->device.name));
    }
    if (is_starved && run->last_fault)
        return string_printf("a worker without a fault; the last was %s", run->last_fault);
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, missing, ", ");
    if (names.length)
        return string_printf("a worker with %s", names.bytes);
    return is_starved ? string_copy("its turn") : NULL;
}
