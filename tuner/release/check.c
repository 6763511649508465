#include "tuner/release/check.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/formats/text_file.h"
#include "core/package/fingerprint.h"
#include "export/table/manifest.h"
#include "tuner/capture/triton_table.h"
#include "tuner/common/kernel_lookup.h"
#include "tuner/release/check_build.h"

static bool compare_build(const CheckRequest *request, const Selection *table,
                          const Package *package, Findings *findings, Error *error) {
    const char *line = request->flags, *path = request->flags_path;
    AUTO_TEXT Text file = {0};
    if (!check_compiler(table, package->spec, request->compiler, findings, error) ||
        (path && !text_file_read(path, "file of flags", LARGEST_FILE, &file, error)))
        return false;
    json_auto_t *flags = json_split(text_string(&file), "\n");
    json_auto_t *words = json_split(line ? line : "", " \t\r\n");
    json_array_extend(flags, words);
    if ((line || path) && package->spec->traits->runs_kernels)
        check_flags(table, package, flags, findings);
    return true;
}

static void note_failed_rows(const json_t *rows, Findings *findings) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *verdict = json_text_at(row, "verdict");
        AUTO_FREE char *shape = shape_to_text(json_object_get(row, "shape"));
        AUTO_FREE char *config = settings_to_text(json_object_get(row, "config"));
        if (string_equal(verdict, "skipped"))
            json_array_intern(findings->warnings,
                              json_sprintf("the rows of %s were not measured: %s",
                                           json_text_at(row, "device"),
                                           json_text_at(row, "message")));
        else if (!string_equal(verdict, "ok"))
            json_array_append_new(findings->changes,
                                  json_sprintf("%s for %s on %s: %s", config, shape,
                                               json_text_at(row, "device"),
                                               json_text_at(row, "message")));
    }
}

static bool compare(const CheckRequest *request, const ExportedTable *exported,
                    const Package *package, Findings *findings, json_t *rows, Error *error) {
    const Selection *table = &exported->selection;
    json_t *tuned = json_object_get(table->about, "fingerprint");
    json_auto_t *now = fingerprint_of(package);
    json_auto_t *changes = fingerprint_changes(tuned, now);
    json_array_extend(findings->changes, changes);
    if (exported->edited)
        json_array_append_new(findings->changes,
                              json_string("the header was edited after it was exported"));
    if (!compare_build(request, table, package, findings, error))
        return false;
    // With other shape keys, the table's shapes mean nothing to the spec.
    bool can_run = json_equal(json_object_get(json_object_get(tuned, "spec"), "shapes"),
                              json_object_get(json_object_get(now, "spec"), "shapes"));
    if (!request->measure || !can_run)
        return true;
    json_auto_t *own = check_rows(&request->measuring, table, package, error);
    for (size_t i = 0; i < json_array_size(own); i++)
        json_object_set_new(json_array_get(own, i), "kernel", json_string(package->spec->name));
    note_failed_rows(own, findings);
    json_array_extend(rows, own);
    return own;
}

static void name_kernel(json_t *sentences, size_t first, const char *kernel) {
    for (size_t i = first; i < json_array_size(sentences); i++)
        json_array_set_new(
            sentences, i,
            json_sprintf("%s: %s", kernel, json_string_value(json_array_get(sentences, i))));
}

// The kernel of that name in a folder of kernels, or else the one that the user named.
static Package *load_kernel(const char *given, const char *name, Error *error) {
    if (!given) {
        AUTO_FREE char *path = builtin_spec(name);
        if (is_file(path))
            return package_load(path, error);
        error_set(error, ERROR_INPUT, "\"%s\" is not a built-in; name its spec after the header",
                  name);
        return NULL;
    }
    AUTO_FREE char *own = path_join(given, "kernel.json");
    AUTO_FREE char *within = string_printf("%s/%s/kernel.json", given, name);
    return !is_file(own) && is_file(within) ? package_load(within, error)
                                            : kernel_load(given, error);
}

static bool check_tables(const CheckRequest *request, const ExportedFile *file, CheckResult *result,
                         Error *error) {
    json_t *changes = result->findings.changes, *warnings = result->findings.warnings;
    AUTO_TEXT Text checked = {0};
    for (size_t i = 0; i < file->count; i++) {
        const char *kernel = json_text_at(file->tables[i].selection.about, "kernel");
        size_t old_changes = json_array_size(changes), old_warnings = json_array_size(warnings);
        Package *package = load_kernel(request->kernel, kernel, error);
        bool fits = package && string_equal(kernel, package->spec->name);
        bool done = package && (!fits || compare(request, &file->tables[i], package,
                                                 &result->findings, result->rows, error));
        if (done && !fits && !checked.length && i + 1 == file->count)
            done = fail(error, ERROR_FAILED, "%s %s a table of the kernel \"%s\", not of \"%s\"",
                        request->path, file->count > 1 ? "has" : "is", kernel, package->spec->name);
        package_free(package);
        if (!done)
            return false;
        if (fits) {
            text_separate(&checked, ", ");
            text_add(&checked, kernel);
        }
        if (file->count > 1) {
            name_kernel(changes, old_changes, kernel);
            name_kernel(warnings, old_warnings, kernel);
        }
    }
    result->kernels =
        string_copy(file->count == 1 && request->kernel ? request->kernel : text_string(&checked));
    return true;
}

static bool check_triton_table(const CheckRequest *request, CheckResult *result, Error *error) {
    if (request->measure || request->compiler || request->flags || request->flags_path)
        return fail(error, ERROR_INPUT,
                    "a Triton table is checked without --measure, --compiler and --flags");
    result->kernels = triton_table_check(request->path, request->kernel ? request->kernel : ".",
                                         &result->findings, error);
    return result->kernels;
}

bool check_exported_file(const CheckRequest *request, CheckResult *result, Error *error) {
    *result = (CheckResult){.findings = {json_array(), json_array()}, .rows = json_array()};
    ExportedFile file = {0};
    bool done = is_triton_table(request->path) ? check_triton_table(request, result, error)
                                               : exported_file_load(request->path, &file, error) &&
                                                     check_tables(request, &file, result, error);
    exported_file_free(&file);
    if (request->strict) {
        json_array_extend(result->findings.changes, result->findings.warnings);
        json_array_clear(result->findings.warnings);
    }
    return done;
}

void check_result_free(CheckResult *result) {
    free(result->kernels);
    json_decref(result->findings.changes);
    json_decref(result->findings.warnings);
    json_decref(result->rows);
}
