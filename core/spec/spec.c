#include "core/spec/spec.h"

#include <stdlib.h>

#include "core/spec/reader.h"
#include "core/t1/t1.h"

const char *const language_names[] = {"c", "cuda", NULL};
const char *const toolchain_names[] = {"native", "nvcc", "command", "python", NULL};
const char *const program_names[] = {"kernel", "reference", "fill", "compare", NULL};
const char *const phase_keys[] = {"setup", "launches", NULL};
const char *const type_names[] = {"f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2", "i8", "i16",
                                  "i32", "i64", "u8",  "u16",  "u32",    "u64",    NULL};

typedef enum { T1_REFUSED, T1_SPACE, T1_TRANSLATED } T1Use;

static bool read_document(Reader *reader, Node root, T1Use use) {
    if (!is_t1(root))
        return read_spec(reader, root);
    return use == T1_SPACE
               ? read_t1_space(reader, root)
               : node_fail(root, "this is a T1 file; `tiletune init` makes a spec of it");
}

Spec *spec_new(const char *path) {
    Spec *spec = allocate(1, sizeof *spec);
    spec->path = arena_copy(&spec->arena, path, strlen(path));
    spec->files = spec->include_dirs = arena_allocate(&spec->arena, 1, sizeof *spec->files);
    spec->shapes = json_array();
    spec->check_shapes = json_array();
    return spec;
}

static Spec *parse(const char *path, const char *text, size_t length, T1Use use, Error *error) {
    Spec *spec = spec_new(path), *result = NULL;
    spec->text = arena_copy(&spec->arena, text, length);
    Document document = {.arena = &spec->arena, .error = error};
    Reader reader = {.spec = spec, .error = error};
    bool parsed = document_parse(&document, spec->path, spec->text, length);
    spec->document = document.root;
    Node root = document_root(&document);
    if (parsed && check_spec_size(root))
        result = use == T1_TRANSLATED && is_t1(root) ? t1_translate(root)
                 : read_document(&reader, root, use) ? spec
                                                     : NULL;
    free(reader.bindings);
    if (result != spec)
        spec_free(spec);
    return result;
}

Spec *spec_parse(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_REFUSED, error);
}

Spec *spec_parse_space(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_SPACE, error);
}

Spec *spec_parse_or_translate(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_TRANSLATED, error);
}

void spec_free(Spec *spec) {
    if (!spec)
        return;
    for (size_t i = 0; i < spec->variant_count; i++)
        json_decref(spec->variants[i].default_config);
    json_decref(spec->shapes);
    json_decref(spec->check_shapes);
    json_decref(spec->document);
    json_decref(spec->advice.notes);
    arena_free(&spec->arena);
    free(spec);
}

const char *spec_language_name(const Spec *spec) {
    return spec->recording ? "replay" : spec->arrays ? "python" : language_names[spec->language];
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
    return spec->recording || spec->exact_keys >> key & 1 ||
           !json_is_number(json_object_get(first, keys[key]));
}

ptrdiff_t parameter_find(const Parameter *parameter, Value value) {
    for (size_t i = 0; i < parameter->count; i++)
        if (value_equal(parameter->values[i], value))
            return (ptrdiff_t)i;
    return -1;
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
