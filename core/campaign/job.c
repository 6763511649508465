#include "core/campaign/job.h"

#include <math.h>

const JobSettings default_job_settings = {
    .timeout = 10, .compile_timeout = 120, .reference_timeout = 600};

json_t *job_to_json(const Job *job) {
    return json_pack("{sI ss sO sO so*}", "id", (json_int_t)job->id, "stage",
                     stage_names[job->stage], "shape", job->shape, "configs", job->configs,
                     "seconds", job->seconds > 0 ? json_real(job->seconds) : NULL);
}

bool job_from_json(const json_t *json, Job *job, Error *error) {
    int stage = names_find(stage_names, json_text_at(json, "stage"));
    json_t *shape = json_object_get(json, "shape"), *configs = json_object_get(json, "configs");
    bool has_configs = json_array_size(configs) > 0;
    for (size_t i = 0; i < json_array_size(configs); i++)
        has_configs &= json_is_object(json_array_get(configs, i));
    if (stage < 0 || !json_is_integer(json_object_get(json, "id")) || !json_is_object(shape) ||
        !has_configs)
        return fail(error, ERROR_ENVIRONMENT, "a job is malformed");
    *job = (Job){json_integer_at(json, "id"), (Stage)stage, json_incref(shape),
                 json_incref(configs), fmax(0, json_number_at(json, "seconds"))};
    return true;
}

void job_free(Job *job) {
    json_decref(job->shape);
    json_decref(job->configs);
    *job = (Job){0};
}

bool job_is_in_scope(const Job *job, RecallScope scope, const Spec *spec, const Device *device) {
    if (job->stage != STAGE_SEARCH || scope != RECALL_TRIALS)
        return job->stage == STAGE_SEARCH || scope == RECALL_ALL;
    json_auto_t *standard =
        target_default_config(&(Target){.shape = job->shape, .device = *device}, spec);
    return !json_equal(json_array_get(job->configs, 0), standard);
}

void job_settings_adopt(JobSettings *settings, const Campaign *campaign) {
    settings->seed = campaign->seed;
    settings->timing = campaign->timing;
    settings->objective = campaign->objective;
    settings->max_slowdown = campaign->max_slowdown;
    settings->max_error = campaign->max_error;
}

json_t *job_settings_to_json(const JobSettings *settings) {
    json_t *json = json_pack("{sI so ss sf sf sf}", "seed", (json_int_t)settings->seed, "max_error",
                             json_number_or_null(settings->max_error), "timing",
                             timing_mode_name(settings->timing), "timeout", settings->timeout,
                             "compile_timeout", settings->compile_timeout, "reference_timeout",
                             settings->reference_timeout);
    return objective_add_to_json(json, settings->objective, settings->max_slowdown);
}

JobSettings job_settings_from_json(const json_t *json) {
    JobSettings settings = {.seed = json_integer_at(json, "seed"),
                            .max_error = json_number_at(json, "max_error"),
                            .timeout = json_number_at(json, "timeout"),
                            .compile_timeout = json_number_at(json, "compile_timeout"),
                            .reference_timeout = json_number_at(json, "reference_timeout")};
    Error ignored;
    timing_mode_parse(json_text_at(json, "timing"), &settings.timing, &ignored);
    objective_from_json(json, &settings.objective, &settings.max_slowdown, &ignored);
    return settings;
}
