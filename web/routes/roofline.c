// Each winner against its device's ceilings. A ceiling is what the driver reported for the device,
// or else the best that the campaign measured. None comes from a data sheet.
#include "export/table/device_variants.h"
#include "web/analysis/target_winners.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

// NULL unless the target has a winner and both counts.
static json_t *point_of(const Target *target, const Winner *winner, const Spec *spec) {
    double flops = target_flops(target, spec), intensity = flops / target_bytes(target, spec);
    if (!winner->row || !(intensity > 0) || isinf(intensity))
        return NULL;
    json_t *point = rates_to_json(target, spec, winner->row->trial.ms);
    json_auto_t *by_default =
        rates_to_json(target, spec, winner->default_row ? winner->default_row->trial.ms : NAN);
    json_object_update_new(
        point, json_pack("{sI sO sI sf sO}", "target", (json_int_t)target->id, "shape",
                         target->shape, "id", (json_int_t)winner->row->id, "intensity", intensity,
                         "default_tflops", json_object_get(by_default, "tflops")));
    return point;
}

static json_t *ceiling(const char *kind, double value, const char *source, const char *label) {
    return json_pack("{ss sf ss ss}", "kind", kind, "value", value, "source", source, "label",
                     label);
}

static double highest(const json_t *points, const char *key) {
    double most = 0;
    for (size_t i = 0; i < json_array_size(points); i++)
        most = fmax(most, json_number_at(json_array_get(points, i), key));
    return most;
}

static json_t *ceilings_of(const Device *device, const json_t *points) {
    const char *best = "best measured in this campaign";
    return json_pack("[oo]", ceiling("compute", highest(points, "tflops"), "measured", best),
                     device->memory_gb_per_s
                         ? ceiling("memory", device->memory_gb_per_s, "device",
                                   "the memory's peak, by its clock and bus")
                         : ceiling("memory", highest(points, "gb_per_s"), "measured", best));
}

static json_t *list_devices(const TargetWinners *target_winners, const Spec *spec) {
    const Results *results = &target_winners->results;
    json_auto_t *device_models = json_array();
    json_t *devices = json_array();
    for (size_t i = 0; i < results->target_count; i++) {
        const Device *device = &results->targets[i].device;
        size_t known = json_array_size(device_models);
        if (json_array_intern(device_models, device_model_to_json(device)) < known)
            continue;
        json_auto_t *points = json_array();
        for (size_t j = i; j < results->target_count; j++)
            if (device_same_model(device, &results->targets[j].device))
                json_array_append_new(
                    points, point_of(&results->targets[j], &target_winners->items[j].winner, spec));
        AUTO_FREE char *label = device_label(results, device);
        if (json_array_size(points))
            json_array_append_new(devices, json_pack("{so so sO}", "label", json_printable(label),
                                                     "ceilings", ceilings_of(device, points),
                                                     "points", points));
    }
    return devices;
}

bool show_roofline(Call *call, Error *error) {
    double max_error;
    const Campaign *campaign =
        call_budget(call, &max_error, error) ? call_campaign(call, error) : NULL;
    json_auto_t *stored =
        campaign ? target_winners_find_campaign(call->database, campaign->name, error) : NULL;
    if (!stored)
        return false;
    TargetWinners target_winners = {0};
    target_winners_add_campaign(&target_winners, stored, max_error);
    bool good = target_winners_judge(&target_winners, call->database, error) &&
                call_reply(call, 200,
                           json_pack("{so}", "devices",
                                     list_devices(&target_winners, campaign->package->spec)));
    target_winners_free(&target_winners);
    return good;
}
