#include "export/formats/vllm_table.h"

#include <stdlib.h>

#include "core/space/space.h"

enum { PROBED_ENDS = 64, NEIGHBOURS = 8, LARGEST_SIZE = 1 << 20 };

// The sizes on one side of a key that are nearer to it than to the next.
typedef struct {
    const Spec *spec;
    const char *size_key;
    const Target *target;
    json_int_t low, high;
} Side;

static bool may_serve(const Side *side, const json_t *config, json_int_t size) {
    json_auto_t *shape = json_copy(side->target->shape);
    json_object_set_new(shape, side->size_key, json_integer(size));
    Space space = space_make(side->spec, shape, &side->target->device);
    const Formula *broken;
    Error ignored;
    return space_test(&space, space_point(side->spec, config), &broken, &ignored) && !broken &&
           !config_is_approximate(side->spec, config, shape, &side->target->device);
}

// Constraints are bounds and divisibility, so the sizes near both ends and the powers of two stand
// for the rest.
static json_int_t next_probe(const Side *side, json_int_t size) {
    json_int_t last_stretch = side->high - PROBED_ENDS, power = 1;
    if (size < side->low + PROBED_ENDS || size >= last_stretch)
        return size + 1;
    while (power <= size)
        power *= 2;
    return power < last_stretch ? power : last_stretch;
}

// A size at which no candidate is valid is taken to be beyond the kernel.
static bool serves_side(const Side *side, const json_t *config, const json_t *candidates) {
    for (json_int_t size = side->low; size <= side->high; size = next_probe(side, size)) {
        if (may_serve(side, config, size))
            continue;
        for (size_t i = 0; i < json_array_size(candidates); i++)
            if (may_serve(side, json_array_get(candidates, i), size))
                return false;
    }
    return true;
}

// The key's own configuration, those of the keys around it, and the spec's default.
static json_t *candidates_for(const Selection *selection, const DefaultError *defaults,
                              const SizeKey *keys, size_t count, size_t index) {
    json_t *candidates = json_array();
    for (size_t step = 0; step <= NEIGHBOURS; step++) {
        if (step <= index)
            json_array_intern(candidates, json_incref(keys[index - step].config));
        if (index + step < count)
            json_array_intern(candidates, json_incref(keys[index + step].config));
    }
    const Entry *entry = keys[index].entry;
    Error ignored;
    const Variant *variant =
        spec_variant(selection->package->spec, &entry->target.device, &ignored);
    if (variant && variant->default_config &&
        defaults[variant - selection->package->spec->variants].error <=
            entry_budget(selection, entry, 0))
        json_array_intern(candidates, json_incref(variant->default_config));
    return candidates;
}

static void add_key(json_t *table, json_int_t size, json_t *config) {
    AUTO_FREE char *key = string_printf("%lld", size);
    json_object_set(table, key, config);
}

// If the key's own configuration is not valid on a whole side, another configuration gets a key at
// the next size, and so serves that side.
static bool cover_side(const Side *side, json_int_t beside, const json_t *candidates, json_t *table,
                       Error *error) {
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        if (!serves_side(side, json_array_get(candidates, i), candidates))
            continue;
        if (i)
            add_key(table, beside, json_array_get(candidates, i));
        return true;
    }
    AUTO_FREE char *where = target_describe(side->target);
    return fail(
        error, ERROR_INPUT,
        "vLLM would use the row for %s from %s=%lld to %lld, and no configuration meets the "
        "constraints on all of those; tune more sizes between them",
        where, side->size_key, side->low, side->high);
}

json_t *vllm_table(const Selection *selection, const DefaultError *defaults, const char *size_key,
                   const SizeKey *keys, size_t count, Error *error) {
    const Spec *spec = selection->package->spec;
    json_auto_t *table = json_object();
    for (size_t i = 0; i < count; i++) {
        json_int_t size = keys[i].size;
        if (!spec->traits->runs_kernels || size < 0 || size > INT32_MAX) { // nothing is known
            add_key(table, size, keys[i].config);
            continue;
        }
        // A key beside this one or the next moves the middle, so the sides overlap a little.
        const Target *target = &keys[i].entry->target;
        Side below = {spec, size_key, target, i ? (keys[i - 1].size + size + 1) / 2 : 1, size - 1};
        Side above = {spec, size_key, target, size + 1, size + LARGEST_SIZE};
        if (i + 1 < count)
            above.high = size + (keys[i + 1].size - size + 1) / 2 - (keys[i + 1].size == size + 1);
        json_auto_t *candidates = candidates_for(selection, defaults, keys, count, i);
        if (!cover_side(&below, size - 1, candidates, table, error))
            return NULL;
        add_key(table, size, keys[i].config);
        if (!cover_side(&above, size + 1, candidates, table, error))
            return NULL;
    }
    return json_incref(table);
}
