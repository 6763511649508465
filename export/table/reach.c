#include "export/table/reach.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/plan/accuracy.h"

typedef struct {
    char text[128];
} Key;

double error_scale(const Spec *spec, const json_t *shape) {
    return isnan(spec->max_error) ? error_budget(spec, shape, NAN) : 1;
}

double scaled_error(const Spec *spec, const json_t *shape, double error) {
    return error > 0 ? error / error_scale(spec, shape) : error;
}

// The places in which a finding counts. Each is part of a key.
typedef struct {
    Key arch, group, shape;
} Places;

static const Key everywhere = {"any"};

static Places places_of(const Spec *spec, const Target *target) {
    AUTO_FREE const char **keys = json_names(json_array_get(spec->shapes, 0));
    json_auto_t *exact = json_object();
    for (size_t i = 0; keys[i]; i++)
        if (spec_key_is_exact(spec, i))
            json_object_set(exact, keys[i], json_object_get(target->shape, keys[i]));
    Places places;
    int arch = target->device.capability;
    snprintf(places.arch.text, sizeof(Key), "%d", arch);
    snprintf(places.group.text, sizeof(Key), "%d %s", arch, hash_json(exact).hex);
    snprintf(places.shape.text, sizeof(Key), "%s", hash_json(target->shape).hex);
    return places;
}

static Key key_of(const Digest *config, const Key *place) {
    Key key;
    snprintf(key.text, sizeof key, "%s %.80s", config->hex, place->text);
    return key;
}

// The first finding stays.
static void note_failure(ReachIndex *reach_index, Key key, const Target *target, const char *what) {
    if (json_object_get(reach_index->failures, key.text))
        return;
    AUTO_FREE char *where = target_describe(target);
    AUTO_FREE char *failure = string_printf("it failed for %s (%s)", where, what);
    json_object_set_new(reach_index->failures, key.text, json_printable(failure));
}

// A wrong answer or a crash points to a bug, whichever device showed it. Limits, compilers,
// deadlines and rounding differ between architectures.
static void note_row(ReachIndex *reach_index, const Target *target, const Places *places,
                     const Row *row, double max_error) {
    const Spec *spec = reach_index->spec;
    const Trial *trial = &row->trial;
    Digest config = hash_json(row->config);
    const char *status = status_names[trial->status];
    if (trial->status == STATUS_WRONG || trial->status == STATUS_CRASH) {
        note_failure(reach_index, key_of(&config, &everywhere), target, status);
        note_failure(reach_index, key_of(&config, &places->shape), target, status);
    } else if (!status_is_sound(trial->status)) {
        note_failure(reach_index, key_of(&config, &places->arch), target, status);
    } else if (trial->own_shape_only) {
        json_object_set_new(reach_index->failures, key_of(&config, &everywhere).text,
                            json_string(trial->own_shape_only));
    } else if (!config_is_approximate(spec, row->config, target->shape, &target->device)) {
        double scaled = scaled_error(spec, target->shape, trial->error);
        Key key = key_of(&config, &places->group);
        if (trial->error > max_error || !isfinite(scaled))
            note_failure(reach_index, key_of(&config, &places->arch), target,
                         status_names[STATUS_INACCURATE]);
        else if (!(json_number_at(reach_index->errors, key.text) >= scaled))
            json_object_set_new(reach_index->errors, key.text, json_real(scaled));
    }
}

ReachIndex reach_index_make(const Spec *spec, const Results *campaigns, size_t count,
                            double max_error) {
    ReachIndex reach_index = {spec, json_object(), json_object()};
    for (const Results *results = campaigns; results < campaigns + count; results++) {
        for (size_t i = 0; i < results->target_count; i++) {
            const Target *target = &results->targets[i];
            Places places = places_of(spec, target);
            double loosest = fmax(fmax(max_error, results->campaign.max_error),
                                  error_budget(spec, target->shape, NAN));
            for (size_t j = 0; j < target->row_count; j++)
                note_row(&reach_index, target, &places, &target->rows[j], loosest);
        }
    }
    return reach_index;
}

void reach_index_free(ReachIndex *reach_index) {
    json_decref(reach_index->failures);
    json_decref(reach_index->errors);
}

static const char *find_failure(const ReachIndex *reach_index, const Digest *config,
                                const Key *place) {
    return json_string_value(json_object_get(reach_index->failures, key_of(config, place).text));
}

static void narrow_reach(Reach *reach, const ReachIndex *reach_index, const Places *places,
                         const json_t *settings) {
    Digest config = hash_json(settings);
    if (!reach->failure)
        reach->failure = find_failure(reach_index, &config, &everywhere);
    if (!reach->failure)
        reach->failure = find_failure(reach_index, &config, &places->arch);
    reach->own_device_only |= find_failure(reach_index, &config, &places->shape) != NULL;
    reach->worst_error =
        fmax(reach->worst_error,
             json_number_at(reach_index->errors, key_of(&config, &places->group).text));
}

Reach reach_of(const ReachIndex *reach_index, const Target *target, const json_t *config) {
    Places places = places_of(reach_index->spec, target);
    Reach reach = {0};
    narrow_reach(&reach, reach_index, &places, config);
    // A recording has no programs, and may have very many rows.
    const Row *own =
        reach_index->spec->traits->runs_kernels ? target_find_row(target, config) : NULL;
    for (size_t i = 0; own && i < target->row_count; i++)
        if (&target->rows[i] != own && rows_are_same_program(own, &target->rows[i]))
            narrow_reach(&reach, reach_index, &places, target->rows[i].config);
    reach.worst_error *= error_scale(reach_index->spec, target->shape);
    return reach;
}
