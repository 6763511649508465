#include "workers/workshop.h"

#include <stdlib.h>

#include "core/home.h"
#include "core/process.h"
#include "core/space.h"
#include "core/toolchain.h"

typedef struct {
    json_t *order;
    const Build *build; // NULL if it is declined
} Errand;

struct Workshop {
    const Package *package;
    Device toolchain;
    PoolLimits limits;
    Project project; // follows the device of each order
    Scratch scratch;
    Pool *pool; // NULL until the first order
    Errand *errands;
    size_t count;
};

Workshop *workshop_open(const Package *package, const Device *toolchain, JobSettings settings,
                        SupervisorLimits limits, Error *error) {
    process_adopt_orphans();
    Workshop *workshop = allocate(1, sizeof *workshop);
    *workshop = (Workshop){package, device_fitted(toolchain, package->spec),
                           .limits = {limits.jobs, settings.compile_timeout, limits.memory}};
    if (scratch_open(&workshop->scratch, error))
        return workshop;
    free(workshop);
    return NULL;
}

void workshop_close(Workshop *workshop) {
    if (!workshop)
        return;
    for (size_t i = 0; i < workshop->count; i++)
        json_decref(workshop->errands[i].order);
    free(workshop->errands);
    pool_close(workshop->pool);
    process_kill_strays(NULL, 0);
    scratch_close(&workshop->scratch);
    project_close(&workshop->project);
    free(workshop);
}

static bool is_shape_of(const Spec *spec, const json_t *shape) {
    json_t *model = json_array_get(spec->shapes, 0), *value;
    const char *key;
    json_object_foreach (model, key, value) {
        const json_t *given = json_object_get(shape, key);
        if (json_is_string(value) ? !json_is_string(given)
                                  : !json_is_number(given) && !json_is_boolean(given))
            return false;
    }
    return json_is_object(shape);
}

static bool make_recipe(Workshop *workshop, const json_t *order, Recipe *recipe) {
    const Spec *spec = workshop->package->spec;
    Device device = device_from_json(json_object_get(order, "device"));
    memcpy(device.tools, workshop->toolchain.tools, sizeof device.tools); // others give another key
    json_int_t program = json_integer_at(order, "program");
    const json_t *config = json_object_get(order, "config"),
                 *shape = json_object_get(order, "shape");
    Error ignored;
    return toolchain_serves(&workshop->toolchain, &device) && program >= 0 &&
           program < PROGRAM_COUNT &&
           (program == PROGRAM_KERNEL || spec->programs[program].source) &&
           space_point(spec, config) != NO_POINT && is_shape_of(spec, shape) &&
           project_move(&workshop->project, workshop->package, &device, &ignored) &&
           recipe_make(recipe, &workshop->project, (ProgramKind)program, config, shape, 0,
                       &ignored);
}

bool workshop_order(Workshop *workshop, json_t *order, Error *error) {
    Errand *errand = APPEND(workshop->errands, workshop->count);
    errand->order = json_incref(order);
    Recipe recipe;
    if (!make_recipe(workshop, order, &recipe))
        return true;
    if (!workshop->pool)
        workshop->pool =
            pool_open(&workshop->project, workshop->scratch.path, workshop->limits, error);
    if (workshop->pool && string_equal(recipe.key.hex, json_text_at(order, "key")))
        errand->build = pool_request(workshop->pool, &recipe);
    recipe_free(&recipe);
    return workshop->pool;
}

bool workshop_advance(Workshop *workshop, Error *error) {
    return !workshop->pool || pool_advance(workshop->pool, true, error);
}

json_t *workshop_take_shipment(Workshop *workshop) {
    for (size_t i = 0; i < workshop->count; i++) {
        Errand errand = workshop->errands[i];
        if (errand.build && !errand.build->finished)
            continue;
        json_t *shipment = errand.build
                               ? pool_ship(workshop->pool, errand.build)
                               : json_pack("{ss}", "key", json_text_at(errand.order, "key"));
        json_object_set(shipment, "for", json_object_get(errand.order, "for"));
        if (errand.build)
            pool_release(workshop->pool, errand.build);
        json_decref(errand.order);
        workshop->errands[i] = workshop->errands[--workshop->count];
        return shipment;
    }
    return NULL;
}

bool workshop_is_busy(const Workshop *workshop) {
    return workshop->count;
}
