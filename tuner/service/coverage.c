#include "tuner/service/coverage.h"

#include "core/base/clock.h"
#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "export/table/device_variants.h"
#include "export/table/winner.h"

static const double LONG_ABSENCE = 10; // as a multiple of `lost_after`

static bool has_device_like(const CampaignRun *run, const Device *device) {
    for (size_t i = 0; i < run->device_run_count; i++)
        if (devices_are_alike(&run->device_runs[i]->device, device))
            return true;
    return false;
}

// The names of the devices that were asked for and have never come.
static json_t *missing_devices(const CampaignRun *run) {
    const SubmitOptions *submit_options = run->setup.submit_options;
    json_t *missing = json_array(), *text;
    size_t index;
    json_array_foreach (submit_options->devices, index, text) {
        bool came = false;
        for (size_t i = 0; i < run->device_run_count; i++)
            came |= device_answers_to(&run->device_runs[i]->device, json_string_value(text));
        if (!came)
            json_array_intern(missing, json_incref(text));
    }
    const Selection *release = run->setup.baseline ? &run->setup.baseline->release : NULL;
    for (size_t i = 0; release && i < release->entry_count; i++) {
        const Device *device = &release->entries[i].target.device;
        if (submit_options_allow_device(submit_options, device) && !has_device_like(run, device))
            json_array_intern(missing, json_printable(device->name));
    }
    return missing;
}

static bool was_asked_for(const CampaignRun *run, const DeviceRun *device_run) {
    const Selection *release = run->setup.baseline ? &run->setup.baseline->release : NULL;
    for (size_t i = 0; release && i < release->entry_count; i++)
        if (devices_are_alike(&release->entries[i].target.device, &device_run->device))
            return true;
    return json_array_size(run->setup.submit_options->devices);
}

static bool is_absent(const DeviceRun *device_run, double seconds) {
    return clock_now() - device_run->last_present > seconds;
}

static bool is_waited_for(const CampaignRun *run, const DeviceRun *device_run, double lost_after) {
    if (device_run_is_finished(device_run))
        return false;
    for (size_t i = 0; is_absent(device_run, lost_after) && i < run->device_run_count; i++) {
        const DeviceRun *other = run->device_runs[i];
        if (device_run_is_finished(other) &&
            (devices_are_alike(&other->device, &device_run->device) ||
             (!was_asked_for(run, device_run) && is_absent(device_run, LONG_ABSENCE * lost_after))))
            return false;
    }
    return true;
}

bool coverage_is_complete(const CampaignRun *run, double lost_after) {
    for (size_t i = 0; i < run->device_run_count; i++)
        if (is_waited_for(run, run->device_runs[i], lost_after))
            return false;
    json_auto_t *missing = missing_devices(run);
    return run->device_run_count && (!json_array_size(missing) || !run_has_time_for_more(run));
}

// NULL if the run does not tune its device type.
static const QueuedShape *shape_of(const CampaignRun *run, const Target *target) {
    const DeviceRun *device_run = run_find_device(run, &target->device);
    return device_run ? shape_queue_find(&device_run->shapes, target->id) : NULL;
}

// NULL if it is covered. The caller frees it.
static char *explain_gap(const CampaignRun *run, const Target *target) {
    double max_error = campaign_budget(run->setup.campaign, target->shape);
    const Row *winner = winner_in_campaign(run->setup.campaign, target);
    const QueuedShape *shape = shape_of(run, target);
    if (!target->row_count)
        return string_copy("nothing was measured");
    size_t untried = target_untried_count(target, run->setup.campaign->package->spec);
    if (untried && !run->setup.baseline)
        return string_printf("%zu of the shortlist not tried", untried);
    if (!winner)
        return ranking_explain_no_winner(target, max_error);
    if (!winner->finalist && !device_is_recorded(&target->device))
        return string_copy("its finalists were not checked and timed");
    if (shape && run->setup.baseline && !json_array_size(queued_shape_drift(shape)))
        return string_copy("its released rows were not all timed again");
    return NULL;
}

// The target_likeness of each target that is covered.
static json_t *list_covered(const CampaignRun *run, const Results *results) {
    json_t *covered = json_object();
    for (size_t i = 0; i < results->target_count; i++) {
        AUTO_FREE char *gap = explain_gap(run, &results->targets[i]);
        AUTO_FREE char *likeness = target_likeness(&results->targets[i]);
        if (!gap)
            json_object_set_new_nocheck(covered, likeness, json_true());
    }
    return covered;
}

// A device whose workers all moved to another driver is covered by that one.
static bool is_covered_by_successor(const CampaignRun *run, const json_t *covered,
                                    const Target *target) {
    const QueuedShape *shape = shape_of(run, target);
    AUTO_FREE char *likeness = target_likeness(target);
    return !(shape->tuner ? shape->tuner->finished : shape->is_closed) &&
           json_object_get(covered, likeness);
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
    if (!run->device_run_count && !json_array_size(missing))
        add_gap(gaps, NULL, "any", "no worker can run this kernel");
    json_auto_t *covered = list_covered(run, results);
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *why = shape_of(run, target) ? explain_gap(run, target) : NULL;
        if (why && !is_covered_by_successor(run, covered, target))
            add_gap(gaps, target->shape, target->device.name, why);
    }
    return gaps;
}

char *coverage_describe_wait(const CampaignRun *run, double lost_after) {
    json_auto_t *missing = missing_devices(run);
    bool is_starved = false;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        if (device_run->workers || !is_waited_for(run, device_run, lost_after))
            continue;
        is_starved = true;
        if (is_absent(device_run, 1))
            json_array_intern(missing, json_printable(device_run->device.name));
    }
    if (is_starved && run->last_fault)
        return string_printf("a worker without a fault; the last was %s", run->last_fault);
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, missing, ", ");
    if (names.length)
        return string_printf("a worker with %s", names.bytes);
    return is_starved ? string_copy("its turn") : NULL;
}
