#include "tuner/hf_model/choice.h"

#include "export/table/winner.h"

// A way that has lost so far may yet win, and its results steer the searches of similar shapes.
static const double UNCHOSEN_WEIGHT = 0.2;

// NaN if it is not known.
static double way_ms(const Workload *workload, const json_t *way, const char *device,
                     bool by_default) {
    const Results *results = &workload_part(workload, json_text_at(way, "kernel"))->results;
    for (const Target *target = results->targets; target < results->targets + results->target_count;
         target++) {
        if (!string_equal(target->device.name, device) ||
            !json_equal(target->shape, json_object_get(way, "shape")))
            continue;
        const Row *row = by_default ? target_default_row(target, results->campaign.package->spec)
                                    : winner_in_campaign(&results->campaign, target);
        return row ? row->trial.ms : NAN;
    }
    return NAN;
}

static bool is_faster(double ms, double best) {
    return isnan(best) ? !isnan(ms) : ms < best;
}

static double default_ms(const Workload *workload, const json_t *plan, const char *device) {
    double sum = 0;
    size_t index;
    json_t *step;
    json_array_foreach (json_object_get(plan, "steps"), index, step)
        if (json_integer_at(step, "calls"))
            sum += json_number_at(step, "calls") *
                   way_ms(workload, json_array_get(json_object_get(step, "ways"), 0), device, true);
    return sum;
}

// {"ms", "settings", "steps"}, with the fastest way for each step.
static json_t *time_plan(const Workload *workload, const json_t *plan, const char *device) {
    json_t *steps = json_array(), *step, *way;
    double sum = 0;
    size_t i, j;
    json_array_foreach (json_object_get(plan, "steps"), i, step) {
        if (!json_integer_at(step, "calls"))
            continue;
        json_t *chosen = json_copy(step);
        double best = NAN;
        json_array_foreach (json_object_get(step, "ways"), j, way) {
            double ms = way_ms(workload, way, device, false);
            if (j == 0 || is_faster(ms, best)) {
                best = ms;
                json_object_update(chosen, way);
            }
        }
        json_object_del(chosen, "ways");
        json_array_append_new(steps, chosen);
        sum += json_number_at(step, "calls") * best;
    }
    return json_pack("{so sO so}", "ms", json_number_or_null(sum), "settings",
                     json_object_get(plan, "settings"), "steps", steps);
}

static json_t *choose_plan(const Workload *workload, size_t index, const char *device) {
    const json_t *plans = json_array_get(workload->plans, index);
    json_t *pass =
        json_pack("{ss so}", "device", device, "default_ms",
                  json_number_or_null(default_ms(workload, json_array_get(plans, 0), device)));
    json_object_update(pass, json_array_get(workload->passes, index));
    for (size_t i = 0; i < json_array_size(plans); i++) {
        json_auto_t *timed = time_plan(workload, json_array_get(plans, i), device);
        if (i == 0 || is_faster(json_number_at(timed, "ms"), json_number_at(pass, "ms")))
            json_object_update(pass, timed);
    }
    return pass;
}

json_t *choose_plans(const Workload *workload) {
    json_auto_t *devices = json_array();
    for (const Part *part = workload->parts; part < workload->parts + workload->part_count;
         part++) {
        if (!part->results.target_count)
            return json_array();
        for (size_t i = 0; i < json_array_size(part->devices); i++)
            json_array_intern(devices,
                              json_string(json_text_at(json_array_get(part->devices, i), "name")));
    }
    json_t *passes = json_array();
    for (size_t i = 0; i < json_array_size(devices); i++)
        for (size_t j = 0; j < json_array_size(workload->passes); j++)
            json_array_append_new(
                passes, choose_plan(workload, j, json_string_value(json_array_get(devices, i))));
    return passes;
}

double chosen_calls(const json_t *passes, const Part *part, const Target *target) {
    double calls = 0;
    size_t i, j;
    json_t *pass, *step;
    json_array_foreach (passes, i, pass)
        json_array_foreach (json_object_get(pass, "steps"), j, step)
            if (string_equal(json_text_at(pass, "device"), target->device.name) &&
                string_equal(json_text_at(step, "kernel"), part_kernel(part)) &&
                json_equal(json_object_get(step, "shape"), target->shape))
                calls += json_number_at(step, "calls") * json_number_at(pass, "passes");
    return calls;
}

static bool is_chosen(const json_t *passes, const Part *part, const json_t *shape) {
    for (size_t i = 0; i < part->results.target_count; i++)
        if (json_equal(part->results.targets[i].shape, shape) &&
            chosen_calls(passes, part, &part->results.targets[i]) > 0)
            return true;
    return false;
}

void discount_unchosen(const void *workload, json_t *costs) {
    json_auto_t *passes = choose_plans(workload);
    for (size_t i = 0; json_array_size(passes) && i < json_array_size(costs); i++) {
        const Part *part = &((const Workload *)workload)->parts[i];
        size_t j;
        json_t *cost;
        json_array_foreach (json_array_get(costs, i), j, cost)
            if (json_is_number(cost) &&
                !is_chosen(passes, part, json_array_get(part->results.campaign.shapes, j)))
                json_array_set_new(json_array_get(costs, i), j,
                                   json_real(UNCHOSEN_WEIGHT * json_number_value(cost)));
    }
}
