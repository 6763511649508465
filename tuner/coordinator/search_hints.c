#include "tuner/coordinator/search_hints.h"

#include <stdlib.h>
#include <string.h>

#include "core/formats/recording/recording.h"
#include "db/priors.h"

// Distances are in doublings of a size.
static const double OTHER_CHOICE = 2, OTHER_DEVICE_MODEL = 1, OTHER_ARCH = 2, ONE_TRIAL_ONLY = 10;

static double shape_distance(const json_t *ours, const json_t *theirs) {
    double distance = 0;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)ours, key, value) {
        const json_t *other = json_object_get(theirs, key);
        double a = json_number_value(value), b = json_number_value(other);
        if (!json_equal(value, other))
            distance += a > 0 && b > 0 ? fabs(log2(a / b)) : OTHER_CHOICE;
    }
    return distance;
}

// Other tuners and their users may name a device type in fewer words, as in "A100".
static bool is_same_device_model(const Device *theirs, const Device *ours) {
    AUTO_FREE char *name = string_copy_part(theirs->name, device_name_length(theirs->name));
    return device_origin(theirs) == ORIGIN_IMPORTED ? strcasestr(ours->name, name) != NULL
                                                    : string_equal(theirs->name, ours->name);
}

// Infinite for one that must not be used. A replay is a rehearsal, so it is kept apart from real
// campaigns; an import is there to steer either.
static double distance_to(const Target *target, const json_t *other) {
    Device device = device_from_json(json_object_get(other, "device"));
    Origin origin = device_origin(&device);
    if (json_integer_at(other, "id") == target->id ||
        (origin != ORIGIN_IMPORTED && origin != device_origin(&target->device)))
        return INFINITY;
    bool own = json_is_true(json_object_get(other, "own"));
    return shape_distance(target->shape, json_object_get(other, "shape")) +
           OTHER_DEVICE_MODEL * !is_same_device_model(&device, &target->device) +
           OTHER_ARCH * !string_equal(device.arch, target->device.arch) +
           (own ? 0 : ONE_TRIAL_ONLY / json_number_at(other, "trials"));
}

// Removes it from the list and returns its id, or 0 if there is none. The latest wins a tie.
static int64_t take_nearest(json_t *others, const Target *target, bool own) {
    double least = INFINITY;
    size_t nearest = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(others); i++) {
        const json_t *other = json_array_get(others, i);
        double distance = json_is_true(json_object_get(other, "own")) == own
                              ? distance_to(target, other)
                              : INFINITY;
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    int64_t id = json_integer_at(json_array_get(others, nearest), "id");
    json_array_remove(others, nearest);
    return id;
}

static bool hint_at(Database *database, int64_t source, Metric objective, const Spec *spec,
                    const Variant *variant, Search *search, SearchHints *counts, Error *error) {
    json_auto_t *trials = priors_load_trials(database, source, objective, error);
    size_t index;
    json_t *trial;
    json_array_foreach (trials, index, trial) {
        Point point = space_import(spec, json_object_get(trial, "config"), variant->default_config);
        search_hint(search, (uint64_t)source, point,
                    (Outcome){json_number_at(trial, "cost"), json_number_at(trial, "error"), NAN});
        bool is_imported = json_is_true(json_object_get(trial, "imported"));
        *(is_imported ? &counts->imported_hints : &counts->stored_hints) += point != NO_POINT;
    }
    return trials;
}

bool search_hints_begin(SearchHints *search_hints, Database *database, json_t *known_targets,
                        const Spec *spec, const Target *target, Search *search, Error *error) {
    const Variant *variant = spec_variant(spec, &target->device, error);
    json_auto_t *others = variant ? json_copy(known_targets) : NULL;
    for (size_t i = 0; others && i < NEAREST_TARGETS; i++) {
        SearchHints uncounted = {0};
        int64_t earlier = take_nearest(others, target, false),
                sibling = search_hints->followed[i] = take_nearest(others, target, true);
        if ((earlier && !hint_at(database, earlier, target->objective, spec, variant, search,
                                 search_hints, error)) ||
            (sibling && !hint_at(database, sibling, target->objective, spec, variant, search,
                                 &uncounted, error)))
            return false;
    }
    return others;
}

bool search_hints_follow(const SearchHints *search_hints, int64_t target) {
    for (size_t i = 0; i < NEAREST_TARGETS; i++)
        if (search_hints->followed[i] == target)
            return true;
    return false;
}
