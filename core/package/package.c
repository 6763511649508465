#include "core/package/package.h"

#include <stdlib.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/formats/recording/recording.h"
#include "core/formats/tensor_file.h"
#include "core/formats/text_file.h"
#include "core/package/dependencies.h"
#include "core/package/file_store.h"

char *package_tensor_path(const Package *package, const Tensor *tensor) {
    const json_t *carried = json_object_get(package->carried, tensor->name);
    return package->carried ? file_store_path(json_text_at(carried, "digest"))
                            : path_join(package->folder, tensor->fill.file);
}

static bool add_tensor_file(Package *package, const Tensor *tensor, Error *error) {
    AUTO_FREE char *path = package_tensor_path(package, tensor);
    TensorFile file;
    if (!tensor_file_open_fill(&file, path, &tensor->fill, error))
        return fail_within(error, "%s", tensor->place);
    Digest digest = tensor_file_digest(&file);
    json_object_set_new(package->tensor_files, tensor->name, json_string(digest.hex));
    tensor_file_close(&file);
    return true;
}

static bool add_all_files(Package *package, Error *error) {
    const Spec *spec = package->spec;
    if (!package_add_sources(package, error) || !package_follow_flags(package, error))
        return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].fill.file && !add_tensor_file(package, &spec->tensors[i], error))
            return false;
    return true;
}

Package *package_load(const char *path, Error *error) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *absolute = realpath(folder, NULL);
    if (absolute && !path_check_utf8("the kernel's folder", absolute, error))
        return NULL;
    Package *package = allocate(1, sizeof *package);
    *package = (Package){spec_load(path, spec_parse_or_translate, error),
                         string_copy(absolute ? absolute : folder), .files = json_object(),
                         .tensor_files = json_object(), .dependencies = json_object()};
    if (package->spec && add_all_files(package, error))
        return package;
    package_free(package);
    return NULL;
}

static void replace_fills(Package *package) {
    Spec *spec = package->spec;
    AUTO_FREE const char **names = json_names(package->input_names);
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (names_find(names, spec->tensor_names[i]) >= 0)
            spec->tensors[i].fill =
                (Fill){.file = arena_copy(&spec->arena, package->inputs, strlen(package->inputs)),
                       .key = spec->tensor_names[i],
                       .repeat = true,
                       .from_inputs = true};
}

bool package_take_inputs(Package *package, const char *path, Error *error) {
    const Spec *spec = package->spec;
    json_auto_t *held = tensor_file_list(path, error);
    if (!held)
        return false;
    package->inputs = realpath(path, NULL);
    if (!package->inputs)
        return fail_errno(error, ERROR_INPUT, "could not find \"%s\"", path);
    if (!path_check_utf8("--inputs", package->inputs, error))
        return false;
    package->input_names = json_array();
    AUTO_TEXT Text wanted = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (!tensor_is_filled(tensor) || (spec->sampling.rows && spec->sampling.row_list == i))
            continue;
        text_separate(&wanted, ", ");
        text_add(&wanted, tensor->name);
        if (json_object_get(held, tensor->name))
            json_array_append_new(package->input_names, json_string(tensor->name));
    }
    if (!json_array_size(package->input_names))
        return fail(error, ERROR_INPUT, "no tensor in \"%s\" is named like an input of \"%s\" (%s)",
                    path, spec->name, wanted.length ? wanted.bytes : "it has none");
    replace_fills(package);
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].fill.from_inputs &&
            !add_tensor_file(package, &spec->tensors[i], error))
            return false;
    return true;
}

json_t *package_input_digests(const Package *package) {
    json_t *inputs = package->inputs ? json_object() : json_null(), *name;
    size_t index;
    json_array_foreach (package->input_names, index, name)
        json_object_set(inputs, json_string_value(name),
                        json_object_get(package->tensor_files, json_string_value(name)));
    return inputs;
}

bool package_holds_inputs(const Package *package, const json_t *inputs) {
    const char *tensor;
    json_t *digest;
    json_object_foreach ((json_t *)inputs, tensor, digest)
        if (!json_equal(digest, json_object_get(package->tensor_files, tensor)))
            return false;
    return json_object_size(inputs) == json_array_size(package->input_names);
}

// Stored packages hold their paths in base64, and those of the first release need not be UTF-8.
static json_t *encode_path(char *path) {
    return path ? base64_encode(&(Text){path, strlen(path), 0}) : NULL;
}

json_t *package_to_json(const Package *package) {
    return json_pack(
        "{so ss so sO sO so* sO* sO* sO* sO*}", "path", json_printable(package->spec->path),
        package->spec->traits->runs_kernels ? "spec" : "recording", package->spec->text, "folder",
        encode_path(package->folder), "files", package->files, "tensor_files",
        package->tensor_files, "inputs", encode_path(package->inputs), "input_names",
        package->input_names, "carried", package->carried, "reach", package->reach, "dependencies",
        json_object_size(package->dependencies) ? package->dependencies : NULL);
}

void package_add_dependencies(Package *package, const json_t *records) {
    const char *compiler;
    json_t *record;
    json_object_foreach ((json_t *)records, compiler, record)
        dependencies_merge(json_member_made(package->dependencies, compiler, json_object), record);
}

Package *package_from_json(const json_t *json, Error *error) {
    bool recorded = json_object_get(json, "recording");
    const char *text = json_text_at(json, recorded ? "recording" : "spec");
    Spec *spec = (recorded ? recording_parse : spec_parse)(json_text_at(json, "path"), text,
                                                           strlen(text), error);
    if (!spec)
        return NULL;
    Package *package = allocate(1, sizeof *package);
    *package = (Package){spec,
                         base64_decode(json_object_get(json, "folder")).bytes,
                         json_incref(json_object_get(json, "files")),
                         .tensor_files = json_incref(json_object_get(json, "tensor_files")),
                         .carried = json_incref(json_object_get(json, "carried")),
                         .reach = json_incref(json_object_get(json, "reach")),
                         .dependencies = json_object()};
    package_add_dependencies(package, json_object_get(json, "dependencies"));
    if (json_object_get(json, "inputs")) {
        package->inputs = base64_decode(json_object_get(json, "inputs")).bytes;
        package->input_names = json_incref(json_object_get(json, "input_names"));
        replace_fills(package);
    }
    return package;
}

void package_free(Package *package) {
    if (!package)
        return;
    spec_free(package->spec);
    free(package->folder);
    json_decref(package->files);
    json_decref(package->tensor_files);
    free(package->inputs);
    json_decref(package->input_names);
    json_decref(package->carried);
    json_decref(package->reach);
    json_decref(package->dependencies);
    free(package);
}

// A constraint's "why" is only prose, so adding or rewording one changes no digest.
static json_t *without_reasons(const json_t *constraints) {
    json_t *expressions = json_array(), *constraint;
    size_t index;
    json_array_foreach (constraints, index, constraint)
        json_array_append(expressions, json_is_object(constraint)
                                           ? json_object_get(constraint, "require")
                                           : constraint);
    return expressions;
}

json_t *package_pinned_spec(const Package *package) {
    json_t *pinned = json_copy(package->spec->document);
    if (json_object_get(pinned, "constraints"))
        json_object_set_new(pinned, "constraints",
                            without_reasons(json_object_get(pinned, "constraints")));
    for (const char *const *key = NAMES("max_error", "description", "exact_keys", "bytes",
                                        "previews", "$schema", "backward", "calls");
         *key; key++)
        json_object_del(pinned, *key);
    return pinned;
}

Digest package_sources_digest(const Package *package) {
    return hash_json(package->files);
}

Digest package_digest(const Package *package) {
    json_auto_t *parts = json_pack("[oOOO*]", package_pinned_spec(package), package->files,
                                   package->tensor_files, package->input_names);
    return hash_json(parts);
}

static void list_changes(Text *changes, const char *what, json_t *before, json_t *after) {
    json_auto_t *list = json_array();
    list_changed_members(list, what, before, after);
    text_separate(changes, json_array_size(list) ? "; " : "");
    text_add_strings(changes, list, "; ");
}

// The same tensors at another path are no change.
static bool note_other_inputs(Text *changes, const Package *before, const Package *after) {
    bool same = json_equal(before->input_names, after->input_names);
    for (size_t i = 0; same && i < json_array_size(before->input_names); i++) {
        const char *name = json_string_value(json_array_get(before->input_names, i));
        same = string_equal(json_text_at(before->tensor_files, name),
                            json_text_at(after->tensor_files, name));
    }
    if (same || (!before->inputs && !after->inputs))
        return false;
    text_separate(changes, "; ");
    if (!before->inputs)
        text_add(changes, "it began without --inputs");
    else if (!after->inputs)
        text_printf(changes, "it began with --inputs \"%s\", which is now left out",
                    before->inputs);
    else
        text_printf(changes,
                    "--inputs \"%s\" does not hold the tensors that it began with, from \"%s\"",
                    after->inputs, before->inputs);
    return true;
}

char *package_describe_change(const Package *before, const Package *after) {
    Text changes = {0};
    json_auto_t *old_spec = package_pinned_spec(before);
    json_auto_t *new_spec = package_pinned_spec(after);
    list_changes(&changes, "the spec's", old_spec, new_spec);
    list_changes(&changes, "source file", before->files, after->files);
    if (!changes.length)
        list_changes(&changes, "an included file's use of",
                     json_object_get(before->reach, "macros"),
                     json_object_get(after->reach, "macros"));
    if (!note_other_inputs(&changes, before, after))
        list_changes(&changes, "the file of tensor", before->tensor_files, after->tensor_files);
    return changes.bytes;
}
