// The built-in kernels: listing them, and uploading one on a client's behalf.
#include "core/base/files.h"
#include "core/package/descriptor.h"
#include "core/spec/builtins.h"
#include "db/files.h"
#include "web/routes/routes.h"

static json_t *describe_kernel(const char *name, Error *error) {
    AUTO_FREE char *path = builtin_spec(name);
    Spec *spec = spec_load(path, spec_parse, error);
    json_t *json = spec ? json_pack("{ss ss ss sO so}", "name", name, "description",
                                    spec->description ? spec->description : "", "language",
                                    spec_language_name(spec), "shapes", spec->shapes, "max_error",
                                    json_number_or_null(spec->max_error))
                        : NULL;
    spec_free(spec);
    return json;
}

bool list_kernels(Call *call, Error *error) {
    json_auto_t *names = builtin_kernel_names(), *items = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (json_array_append_new(
                items, describe_kernel(json_string_value(json_array_get(names, i)), error)) != 0) {
            error->kind = ERROR_ENVIRONMENT; // the fault is the server's
            return false;
        }
    }
    json_t *strategies = json_array();
    for (const char *const *name = call->hooks.strategy_names; *name; name++)
        json_array_append_new(strategies, json_string(*name));
    return call_reply(call, 200, json_pack("{sO so}", "items", items, "strategies", strategies));
}

static bool store_file(Database *database, const File *file, Error *error) {
    int64_t bytes = (int64_t)file->content.length;
    bool complete = false;
    for (size_t piece = 0; !complete && piece < file_piece_count(bytes); piece++) {
        size_t start = piece * PIECE_BYTES, rest = file->content.length - start;
        AUTO_TEXT Text part = {0};
        text_append(&part, text_string(&file->content) + start,
                    rest < PIECE_BYTES ? rest : PIECE_BYTES);
        if (!files_write_piece(database, file->path, bytes, (int64_t)piece, &part, &complete,
                               error))
            return false;
    }
    return true;
}

static json_t *store_package(Database *database, Package *package, Error *error) {
    json_auto_t *tensors = package_carry_tensors(package, error);
    Files contents = {0};
    json_auto_t *descriptor = tensors ? descriptor_pack(package, &contents) : NULL;
    bool good = descriptor;
    const char *digest;
    json_t *path;
    json_object_foreach (tensors, digest, path)
        good = good && file_read(json_string_value(path), "tensor file",
                                 files_add(&contents, digest), error);
    for (size_t i = 0; good && i < contents.count; i++)
        good = store_file(database, &contents.items[i], error);
    files_free(&contents);
    return good ? json_incref(descriptor) : NULL;
}

json_t *upload_builtin(Database *database, const char *name, Error *error) {
    json_auto_t *builtins = builtin_kernel_names();
    AUTO_FREE const char **names = json_names(builtins);
    if (names_find(names, name) < 0) {
        error_unknown_name(error, "kernel", name, names);
        return NULL;
    }
    AUTO_FREE char *path = builtin_spec(name);
    Package *package = package_load(path, error);
    json_t *descriptor = package ? store_package(database, package, error) : NULL;
    package_free(package);
    return descriptor;
}
