#include "core/spec/spec.h"

#include <stdlib.h>

#include "core/base/json.h"

const char *const toolchain_names[] = {"native", "nvcc", "command", "python", "nvcc-cubin", NULL};
const char *const program_names[] = {"kernel", "reference", "fill", "compare", NULL};
const char *const phase_keys[] = {"setup", "launches", NULL};
const char *const type_names[] = {"f64",  "f32", "f16", "bf16", "f8e4m3", "f8e5m2", "i8",
                                  "i16",  "i32", "i64", "u8",   "u16",    "u32",    "u64",
                                  "bool", "c32", "c64", "c128", NULL};

Spec *spec_new(const char *path) {
    Spec *spec = allocate(1, sizeof *spec);
    spec->path = arena_copy(&spec->arena, path, strlen(path));
    spec->files = spec->include_dirs = arena_allocate(&spec->arena, 1, sizeof *spec->files);
    spec->shapes = json_array();
    spec->check_shapes = json_array();
    return spec;
}

void spec_free(Spec *spec) {
    if (!spec)
        return;
    for (size_t i = 0; i < spec->variant_count; i++)
        json_decref(spec->variants[i].default_config);
    json_decref(spec->shapes);
    json_decref(spec->check_shapes);
    json_decref(spec->tuning_keys);
    json_decref(spec->document);
    json_decref(spec->advice.notes);
    arena_free(&spec->arena);
    free(spec);
}

const char *spec_language_name(const Spec *spec) {
    return spec->arrays ? "python" : spec->traits->name;
}

const Variant *spec_variant(const Spec *spec, const Device *device, Error *error) {
    AUTO_TEXT Text supported = {0};
    for (size_t i = 0; i < spec->variant_count; i++) {
        const Variant *variant = &spec->variants[i];
        if (variant->lowest <= device->capability && device->capability <= variant->highest)
            return variant;
        text_separate(&supported, " or ");
        text_add(&supported, variant->name);
    }
    error_set(error, ERROR_ENVIRONMENT, "kernel \"%s\" needs %s, not %s", spec->name,
              text_string(&supported), device->arch);
    return NULL;
}

bool spec_key_is_exact(const Spec *spec, size_t key) {
    const json_t *first = json_array_get(spec->shapes, 0);
    AUTO_FREE const char **keys = json_names(first);
    return !spec->traits->runs_kernels || spec->exact_keys >> key & 1 ||
           !json_is_number(json_object_get(first, keys[key]));
}

ptrdiff_t parameter_find(const Parameter *parameter, Value value) {
    for (size_t i = 0; i < parameter->count; i++)
        if (value_equal(parameter->values[i], value))
            return (ptrdiff_t)i;
    return -1;
}

ptrdiff_t parameter_find_json(const Parameter *parameter, const json_t *json) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    return value_from_any_json(json, &arena, &value) ? parameter_find(parameter, value) : -1;
}

json_t *parameter_values_to_json(const Parameter *parameter) {
    return value_to_json(
        (Value){VALUE_LIST, .items = parameter->values, .count = parameter->count});
}

Distribution fill_distribution(const Fill *fill, ElementType type) {
    Distribution distribution = fill->distribution;
    if (fill->usual_high)
        distribution.scale = (type_is_float(type) ? 1 : 100) - distribution.offset;
    return distribution;
}

bool spec_trusts_default(const Spec *spec) {
    for (size_t i = 0; spec->checks_against_default && i < spec->tensor_count; i++)
        if (tensor_is_result(&spec->tensors[i]) && !spec->tensors[i].expected)
            return true;
    return false;
}

const char *spec_checked_against(const Spec *spec) {
    return !spec_trusts_default(spec) ? NULL : spec->shortlist_votes ? "shortlist" : "default";
}
