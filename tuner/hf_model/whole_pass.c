#include "tuner/hf_model/whole_pass.h"

#include <stdlib.h>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "tuner/common/console.h"
#include "tuner/hf_model/python_package.h"
#include "tuner/release/export.h"

static const double MEASURING_SECONDS = 900;

static json_t *describe_model(const Workload *workload) {
    json_t *passes = json_array(), *kernels = json_array();
    for (size_t i = 0; i < json_array_size(workload->plans); i++)
        json_array_append(
            passes,
            json_object_get(json_array_get(json_array_get(workload->plans, i), 0), "facts"));
    for (size_t i = 0; i < workload->part_count; i++)
        json_array_append_new(kernels, json_string(part_kernel(&workload->parts[i])));
    return json_pack("{ss so so so}", "architecture", workload->architecture, "config",
                     json_printable(workload->config_path), "kernels", kernels, "passes", passes);
}

static json_t *time_passes(json_t *request, const char *name, const char *database, Error *error) {
    const char *temporary = environment_value("TMPDIR");
    AUTO_FREE char *folder = path_join(temporary ? temporary : "/tmp", "tiletune-pass-XXXXXX");
    if (!mkdtemp(folder)) {
        (void)fail_errno(error, ERROR_ENVIRONMENT, "could not make \"%s\"", folder);
        return NULL;
    }
    AUTO_FREE char *path = path_join(folder, "operators");
    json_object_set_new(request, "operators", json_printable(path));
    json_t *times = export_local(name, &operators_format, path, database, error)
                        ? package_ask("time_passes", request, MEASURING_SECONDS, error)
                        : NULL;
    folder_remove(folder);
    return times;
}

bool measure_whole_passes(const Workload *workload, json_t *passes, const char *name,
                          const char *database, Error *error) {
    json_auto_t *request = describe_model(workload);
    json_auto_t *is_possible = package_ask("check_passes", request, MEASURING_SECONDS, error);
    if (!is_possible)
        return false;
    say("Timing whole passes through PyTorch.");
    json_auto_t *times = time_passes(request, name, database, error);
    size_t index;
    json_t *pass;
    json_array_foreach (passes, index, pass) {
        json_t *ms =
            json_array_get(json_object_get(times, "ms"), index % json_array_size(workload->passes));
        if (ms && string_equal(json_text_at(pass, "device"), json_text_at(times, "device")))
            json_object_set(pass, "measured_ms", ms);
    }
    return times;
}
