#include "web/analysis/conditions.h"

#include <math.h>

#include "core/base/json.h"

static json_t *describe_objective(const json_t *campaign) {
    double max_slowdown = json_number_at(campaign, "max_slowdown");
    return isnan(max_slowdown) ? json_string("time")
                               : json_sprintf("%s at up to %g%% more time",
                                              json_text_at(campaign, "objective"), max_slowdown);
}

json_t *conditions_of(const json_t *campaign, const Device *device) {
    AUTO_FREE char *device_model =
        string_printf("%s (%s, %d %s)", device->name, device->arch, device->sm_count,
                      device->capability ? "SMs" : "cores");
    return json_pack("{so so so so ss so so}", "device", json_printable(device_model),
                     "shared memory", json_sprintf("%lld bytes", (long long)device->max_shared),
                     "compiler", json_printable(device->compiler), "driver",
                     json_printable(device->driver), "timing", json_text_at(campaign, "timing"),
                     "seed", json_sprintf("%lld", json_integer_at(campaign, "seed")), "objective",
                     describe_objective(campaign));
}

json_t *conditions_compare(const json_t *first, const json_t *second) {
    json_t *differences = json_array(), *value;
    const char *name;
    json_object_foreach ((json_t *)first, name, value)
        if (!json_equal(value, json_object_get(second, name)))
            json_array_append_new(differences,
                                  json_sprintf("%s: %s against %s", name, json_string_value(value),
                                               json_text_at(second, name)));
    return differences;
}
