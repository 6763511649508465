#include "workers/agent/compile_service.h"

#include <stdlib.h>

#include "core/base/home.h"
#include "core/base/process.h"
#include "core/space/space.h"
#include "core/spec/toolchain.h"

typedef struct {
    Digest key;
    int64_t requester;
    const Build *build; // NULL if it is declined
} RemoteBuild;

struct CompileService {
    const Package *package;
    Device toolchain;
    PoolLimits limits;
    Project project; // follows the device of each request
    Scratch scratch;
    Pool *pool; // NULL until the first request
    RemoteBuild *remote_builds;
    size_t count;
};

CompileService *compile_service_open(const Package *package, const Device *toolchain,
                                     JobSettings settings, SupervisorLimits limits, Error *error) {
    process_adopt_orphans();
    CompileService *compile_service = allocate(1, sizeof *compile_service);
    *compile_service = (CompileService){
        package, device_fitted(toolchain, package->spec),
        .limits = {limits.jobs, settings.compile_timeout, .memory = limits.memory}};
    if (scratch_open(&compile_service->scratch, error))
        return compile_service;
    free(compile_service);
    return NULL;
}

void compile_service_close(CompileService *compile_service) {
    if (!compile_service)
        return;
    free(compile_service->remote_builds);
    pool_close(compile_service->pool);
    process_kill_strays(NULL, 0);
    scratch_close(&compile_service->scratch);
    project_close(&compile_service->project);
    free(compile_service);
}

static bool is_shape_of(const Spec *spec, const json_t *shape) {
    json_t *example = json_array_get(spec->shapes, 0), *value;
    const char *key;
    json_object_foreach (example, key, value) {
        const json_t *given = json_object_get(shape, key);
        if (json_is_string(value) ? !json_is_string(given)
                                  : !json_is_number(given) && !json_is_boolean(given))
            return false;
    }
    return json_is_object(shape);
}

static bool make_recipe(CompileService *compile_service, const BuildRequest *request,
                        Recipe *recipe) {
    const Spec *spec = compile_service->package->spec;
    Device device = request->device;
    memcpy(device.tools, compile_service->toolchain.tools,
           sizeof device.tools); // others give another key
    ProgramKind program = request->origin.program;
    const json_t *config = request->origin.config, *shape = request->origin.shape;
    Error ignored;
    return toolchain_serves(&compile_service->toolchain, &device) && program < PROGRAM_COUNT &&
           (program == PROGRAM_KERNEL || spec->programs[program].source) &&
           space_point(spec, config) != NO_POINT && is_shape_of(spec, shape) &&
           project_move(&compile_service->project, compile_service->package, &device, &ignored) &&
           recipe_make(recipe, &compile_service->project, program, config, shape, 0, &ignored);
}

bool compile_service_request(CompileService *compile_service, const BuildRequest *request,
                             Error *error) {
    RemoteBuild *remote_build = APPEND(compile_service->remote_builds, compile_service->count);
    *remote_build = (RemoteBuild){request->key, .requester = request->requester};
    Recipe recipe;
    if (!make_recipe(compile_service, request, &recipe))
        return true;
    if (!compile_service->pool)
        compile_service->pool = pool_open(&compile_service->project, compile_service->scratch.path,
                                          compile_service->limits, error);
    if (compile_service->pool && string_equal(recipe.key.hex, request->key.hex))
        remote_build->build = pool_request(compile_service->pool, &recipe);
    recipe_free(&recipe);
    return compile_service->pool;
}

bool compile_service_advance(CompileService *compile_service, Error *error) {
    return !compile_service->pool || pool_advance(compile_service->pool, true, error);
}

bool take_build_result(CompileService *compile_service, BuildResult *result) {
    for (size_t i = 0; i < compile_service->count; i++) {
        RemoteBuild remote_build = compile_service->remote_builds[i];
        if (remote_build.build && !remote_build.build->finished)
            continue;
        *result = remote_build.build ? pool_ship(compile_service->pool, remote_build.build)
                                     : (BuildResult){.key = remote_build.key};
        result->requester = remote_build.requester;
        if (remote_build.build)
            pool_release(compile_service->pool, remote_build.build);
        compile_service->remote_builds[i] =
            compile_service->remote_builds[--compile_service->count];
        return true;
    }
    return false;
}

bool compile_service_is_busy(const CompileService *compile_service) {
    return compile_service->count;
}
