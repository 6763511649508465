#include "export/table/device_variants.h"

#include <string.h>

#include "core/plan/accuracy.h"
#include "export/table/winner.h"

bool devices_are_alike(const Device *a, const Device *b) {
    return string_equal(a->name, b->name) && a->capability == b->capability &&
           a->sm_count == b->sm_count;
}

bool targets_are_alike(const Target *a, const Target *b) {
    return devices_are_alike(&a->device, &b->device) && json_equal(a->shape, b->shape);
}

char *target_likeness(const Target *target) {
    const Device *device = &target->device;
    AUTO_FREE char *shape = json_to_canonical_line(target->shape);
    return string_printf("%s %d %d %s", shape, device->capability, device->sm_count, device->name);
}

static json_t *traits_of(const Device *device) {
    AUTO_FREE char *driver = string_printf("driver %s", device->driver);
    return json_pack("[ooooo]", json_printable(driver), json_printable(device->compiler),
                     json_printable(device->arch),
                     json_sprintf("%d %s", device->sm_count, device->capability ? "SMs" : "cores"),
                     json_sprintf("%lld bytes shared", (long long)device->max_shared));
}

char *device_label(const Results *results, const Device *device) {
    json_auto_t *own = traits_of(device), *telling = json_array(), *namesakes = json_array();
    for (size_t i = 0; i < results->target_count; i++) {
        const Device *other = &results->targets[i].device;
        if (string_equal(other->name, device->name) && !device_same_model(other, device))
            json_array_intern(namesakes, traits_of(other));
    }
    for (size_t trait = 0; trait < json_array_size(own); trait++) {
        json_t *value = json_array_get(own, trait);
        for (size_t i = 0; i < json_array_size(namesakes); i++)
            if (!json_equal(value, json_array_get(json_array_get(namesakes, i), trait)))
                json_array_intern(telling, json_incref(value));
    }
    AUTO_TEXT Text traits = {0};
    text_add_strings(&traits, telling, "; ");
    return traits.length ? string_printf("%s (%s)", device->name, traits.bytes)
                         : string_copy(device->name);
}

json_t *device_labels(const Results *results) {
    json_t *labels = json_array();
    AUTO_FREE size_t *firsts = NULL; // of each device type
    size_t types = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        const Device *device = &results->targets[i].device;
        size_t type = 0;
        while (type < types && !device_same_model(&results->targets[firsts[type]].device, device))
            type++;
        if (type < types) {
            json_array_append(labels, json_array_get(labels, firsts[type]));
            continue;
        }
        *APPEND(firsts, types) = i;
        AUTO_FREE char *label = device_label(results, device);
        json_array_append_new(labels, json_string_nocheck(label));
    }
    return labels;
}

static bool has_winner(const Target *target, double max_error) {
    Winner winner = winner_find(target, NULL, max_error);
    return winner.row && !winner.is_provisional;
}

static bool is_preferred(const Target *a, const Target *b, double max_error) {
    int order = has_winner(a, max_error) - has_winner(b, max_error);
    order = order ? order : strverscmp(a->device.driver, b->device.driver);
    order = order ? order : strverscmp(a->device.compiler, b->device.compiler);
    return order ? order > 0 : a > b;
}

const Target **device_variants_to_export(const Results *results, double max_error) {
    const Spec *spec = results->campaign.package->spec;
    size_t count = results->target_count;
    const Target **taken = allocate(count, sizeof *taken);
    AUTO_FREE size_t *firsts = allocate(count, sizeof *firsts); // of each target's variants
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        const Target *target = &results->targets[i];
        AUTO_FREE char *likeness = target_likeness(target);
        if (!json_object_get(seen, likeness))
            json_object_set_new_nocheck(seen, likeness, json_integer((json_int_t)i));
        firsts[i] = (size_t)json_integer_at(seen, likeness);
        const Target **best = &taken[firsts[i]];
        if (!*best || is_preferred(target, *best, error_budget(spec, target->shape, max_error)))
            *best = target;
    }
    for (size_t i = 0; i < count; i++)
        taken[i] = taken[firsts[i]];
    return taken;
}
