#include "tuner/hf_model/workload.h"

#include <stdlib.h>

static void part_free(Part *part) {
    results_free(&part->results);
    json_decref(part->devices);
    json_decref(part->uses);
}

void workload_drop_unused_parts(Workload *workload) {
    size_t kept = 0;
    for (size_t i = 0; i < workload->part_count; i++) {
        if (json_array_size(workload->parts[i].uses))
            workload->parts[kept++] = workload->parts[i];
        else
            part_free(&workload->parts[i]);
    }
    workload->part_count = kept;
}

void workload_free(Workload *workload) {
    for (size_t i = 0; i < workload->part_count; i++)
        part_free(&workload->parts[i]);
    free(workload->parts);
    free(workload->architecture);
    free(workload->config_path);
    json_decref(workload->passes);
    json_decref(workload->plans);
    json_decref(workload->uncovered);
}

bool workload_to_set(Workload *workload, CampaignSet *set, Error *error) {
    *set = (CampaignSet){allocate(workload->part_count, sizeof(SetMember)), workload->part_count,
                         .kind = workload->architecture};
    for (size_t i = 0; i < workload->part_count; i++) {
        Part *part = &workload->parts[i];
        Campaign *campaign = &part->results.campaign;
        set->members[i] = (SetMember){&part->results, .devices = part->devices};
        for (size_t j = 0; j < json_array_size(part->uses); j++)
            campaign_set_calls(campaign, json_array_get(campaign->shapes, j),
                               json_number_at(json_array_get(part->uses, j), "calls"));
    }
    return set->count || fail(error, ERROR_FAILED, "no kernel covers any of the model");
}

json_t *part_use(const Part *part, const json_t *shape) {
    return json_array_get(part->uses,
                          (size_t)json_array_find(part->results.campaign.shapes, shape));
}

const char *part_kernel(const Part *part) {
    return part->results.campaign.package->spec->name;
}

Part *workload_part(const Workload *workload, const char *kernel) {
    Part *part = workload->parts;
    while (!string_equal(part_kernel(part), kernel))
        part++;
    return part;
}

bool use_is_alternative(const json_t *use) {
    return json_is_true(json_object_get(use, "alternative"));
}
