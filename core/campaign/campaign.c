#include "core/campaign/campaign.h"

#include <stdlib.h>

#include "core/plan/accuracy.h"
#include "core/space/shortlist.h"
#include "core/space/space.h"
#include "core/spec/shape_use.h"

bool campaign_from_json(Campaign *campaign, const json_t *json, const json_t *package,
                        Error *error) {
    *campaign = (Campaign){.id = json_integer_at(json, "id"),
                           .name = string_copy(json_text_at(json, "name")),
                           .package = package_from_json(package, error),
                           .shapes = json_incref(json_object_get(json, "shapes")),
                           .strategy = string_copy(json_text_at(json, "strategy")),
                           .seed = json_integer_at(json, "seed"),
                           .max_error = json_number_at(json, "max_error")};
    if (json_is_object(json_object_get(json, "calls")))
        campaign->calls = json_incref(json_object_get(json, "calls"));
    string_copy_into(campaign->key_base.hex, sizeof campaign->key_base.hex,
                     json_text_at(json, "key_base"));
    return (campaign->package &&
            timing_mode_parse(json_text_at(json, "timing"), &campaign->timing, error) &&
            objective_from_json(json, &campaign->objective, &campaign->max_slowdown, error)) ||
           fail_within(error, "could not read campaign \"%s\"", campaign->name);
}

Target target_from_json(const json_t *json) {
    return (Target){.id = json_integer_at(json, "id"),
                    .shape = json_incref(json_object_get(json, "shape")),
                    .device = device_from_json(json_object_get(json, "device"))};
}

void target_take_objective(Target *target, const Campaign *campaign) {
    target->objective = campaign->objective;
    target->max_slowdown = campaign->max_slowdown;
}

Row row_from_json(const json_t *json) {
    return (Row){.id = json_integer_at(json, "id"),
                 .config = json_incref(json_object_get(json, "config")),
                 .stage = (Stage)names_find(stage_names, json_text_at(json, "stage")),
                 .finalist = json_is_true(json_object_get(json, "finalist")),
                 .search_ms = json_number_at(json, "search_ms"),
                 .trial = trial_from_json(json, true)};
}

void campaign_free(Campaign *campaign) {
    free(campaign->name);
    package_free(campaign->package);
    json_decref(campaign->shapes);
    json_decref(campaign->calls);
    free(campaign->strategy);
    *campaign = (Campaign){0};
}

void row_free(Row *row) {
    json_decref(row->config);
    trial_free(&row->trial);
}

void target_forget_rows(Target *target) {
    for (size_t i = 0; i < target->row_count; i++)
        row_free(&target->rows[i]);
    free(target->rows);
    target->rows = NULL;
    target->row_count = 0;
}

void target_free(Target *target) {
    target_forget_rows(target);
    json_decref(target->shape);
    *target = (Target){0};
}

void results_free(Results *results) {
    for (size_t i = 0; i < results->target_count; i++)
        target_free(&results->targets[i]);
    free(results->targets);
    campaign_free(&results->campaign);
    *results = (Results){0};
}

const char *results_not_compiled_ahead(const Results *results) {
    for (size_t i = 0; i < results->target_count; i++) {
        for (size_t j = 0; j < results->targets[i].row_count; j++) {
            const char *why =
                json_text_at(results->targets[i].rows[j].trial.details, "not_compiled_ahead");
            if (*why)
                return why;
        }
    }
    return NULL;
}

double campaign_budget(const Campaign *campaign, const json_t *shape) {
    return error_budget(campaign->package->spec, shape, campaign->max_error);
}

double campaign_calls(const Campaign *campaign, const json_t *shape) {
    double calls = campaign->calls ? json_number_at(campaign->calls, hash_json(shape).hex) : NAN;
    return isnan(calls) ? shape_calls(campaign->package->spec, shape) : calls;
}

json_t *campaign_list_calls(const Campaign *campaign) {
    json_t *calls = json_array(), *shape;
    size_t index;
    json_array_foreach (campaign->shapes, index, shape)
        json_array_append_new(calls, json_real(campaign_calls(campaign, shape)));
    return calls;
}

void campaign_set_calls(Campaign *campaign, const json_t *shape, double calls) {
    if (!campaign->calls)
        campaign->calls = json_object();
    json_object_set_new(campaign->calls, hash_json(shape).hex, json_real(calls));
}

const char *campaign_timing_name(const Campaign *campaign) {
    return campaign->package->spec->traits->runs_kernels ? timing_mode_name(campaign->timing)
                                                         : "recorded";
}

void text_add_objective(Text *text, const Campaign *campaign) {
    if (campaign->objective != METRIC_TIME)
        text_printf(text, ", least %s at up to %g%% more time",
                    metric_table[campaign->objective].name, campaign->max_slowdown);
}

const char *campaign_checked_against(const Campaign *campaign) {
    return spec_checked_against(campaign->package->spec);
}

char *target_describe(const Target *target) {
    AUTO_FREE char *shape = shape_to_text(target->shape);
    return string_printf("%s on %s", shape, target->device.name);
}

const Row *target_find_row(const Target *target, const json_t *config) {
    // It is often a row's own object, which is far quicker to find than an equal one.
    for (size_t i = 0; i < target->row_count; i++)
        if (target->rows[i].config == config)
            return &target->rows[i];
    for (size_t i = 0; i < target->row_count; i++)
        if (json_equal(target->rows[i].config, config))
            return &target->rows[i];
    return NULL;
}

json_t *target_default_config(const Target *target, const Spec *spec) {
    Error ignored;
    const Variant *variant = spec_variant(spec, &target->device, &ignored);
    Space space = space_make(spec, target->shape, &target->device);
    return variant ? space_default(&space, variant) : NULL;
}

const Row *target_default_row(const Target *target, const Spec *spec) {
    json_auto_t *standard = target_default_config(target, spec);
    return target_find_row(target, standard);
}

size_t target_untried_count(const Target *target, const Spec *spec) {
    json_auto_t *shortlist = shortlist_for(spec, target->shape, &target->device);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(shortlist); i++)
        count += !target_find_row(target, json_array_get(shortlist, i));
    return count;
}

static double target_count(const Target *target, const Spec *spec, const Formula *formula) {
    Variables variables = variables_make(spec, NULL, target->shape, NULL);
    double count;
    Error ignored;
    return formula->tree && formula_number(formula, &variables, &count, &ignored) ? count : NAN;
}

double target_flops(const Target *target, const Spec *spec) {
    return target_count(target, spec, &spec->flops);
}

double target_bytes(const Target *target, const Spec *spec) {
    return target_count(target, spec, &spec->bytes);
}

double target_tflops(const Target *target, const Spec *spec, double ms) {
    return target_flops(target, spec) / ms / 1e9;
}

double target_gb_per_s(const Target *target, const Spec *spec, double ms) {
    return target_bytes(target, spec) / ms / 1e6;
}
