#include "tuner/release/library_source.h"

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "core/device/cubin.h"
#include "core/formats/compiler_flags.h"
#include "core/formats/source_scan.h"
#include "core/package/dependencies.h"
#include "core/plan/recipe.h"
#include "export/c/defined_names.h"
#include "export/c/inline_source.h"
#include "export/c/tuned_flags.h"
#include "export/formats.h"
#include "workers/backends/cpu/cpu.h"

static const double LONGEST_SECONDS = 600;

// Only a digest of CC is stored, so its flags can be had only where it is still the same.
static bool take_compiler_flags(Selection *selection, Error *error) {
    const char *key = dependency_keys[DEPENDENCY_VARIABLE];
    json_auto_t *now = json_object();
    dependencies_add(now, DEPENDENCY_VARIABLE, "CC");
    for (size_t i = 0; i < selection->entry_count; i++) {
        const json_t *record = json_object_get(selection->package->dependencies,
                                               selection->entries[i].target.device.compiler);
        const json_t *tuned = json_object_get(json_object_get(record, key), "CC");
        if (!json_is_string(tuned))
            continue;
        if (!json_equal(tuned, json_object_get(json_object_get(now, key), "CC")))
            return fail(error, ERROR_ENVIRONMENT,
                        "the kernel was tuned with another CC, whose flags a library needs; set CC "
                        "as it was then");
        json_t *words = c_compiler_words();
        while (json_array_size(words) && *json_string_value(json_array_get(words, 0)) != '-')
            json_array_remove(words, 0);
        json_object_set_new(selection->source_facts, "flags", words);
    }
    return true;
}

static bool write_library(const Selection *selection, const char *folder, Error *error) {
    AUTO_FREE char *path = path_join(folder, "trial.h");
    Files files = {0};
    bool written =
        library_format.write(&(Export){selection, path, .prefix = "trial"}, &files, error);
    for (const File *file = files.items; written && file < files.items + files.count; file++)
        written = file_write(file->path, file->content.bytes, file->content.length, error);
    files_free(&files);
    return written;
}

static bool run_compiler(const Selection *selection, const char *folder, const char *const *mode,
                         Text *output, Error *error) {
    json_auto_t *command = c_compiler_words();
    AUTO_FREE char *source = path_join(folder, "trial.c");
    const char **flags = selection->package->spec->programs[PROGRAM_KERNEL].flags;
    bool has_target = false;
    for (const char **flag = flags; *flag; flag++) {
        if (string_equal(*flag, "-include") && flag[1]) // the source has it
            flag++;
        else
            json_array_append_new(command, json_string(*flag));
    }
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = json_string_value(json_array_get(command, i));
        has_target |= string_starts_with(word, "-march=") || string_starts_with(word, "-mcpu=");
    }
    if (!has_target)
        json_array_append_new(command, json_string(C_KERNEL_TARGET));
    for (const char *const *word = NAMES("-w", "-DTILETUNE_TRIAL", source); *word; word++)
        json_array_append_new(command, json_string_nocheck(*word));
    while (*mode)
        json_array_append_new(command, json_string_nocheck(*mode++));
    AUTO_FREE const char **arguments = json_names(command);
    return process_run((Command){.arguments = arguments}, LONGEST_SECONDS, output, error) ||
           fail(error, ERROR_FAILED,
                "the kernel's configurations do not compile side by side in one file:\n%s",
                text_string(output));
}

// Adds the names that several copies define. C merges those that have no initial value, unasked.
static bool find_shared_names(const Selection *selection, const char *folder, json_t *shared,
                              Error *error) {
    AUTO_TEXT Text expanded = {0};
    if (!write_library(selection, folder, error) ||
        !run_compiler(selection, folder, NAMES("-E", "-P"), &expanded, error))
        return false;
    json_auto_t *seen = json_object();
    const char *start = strstr(text_string(&expanded), COPY_BOUNDARY);
    for (const char *end; start && (end = strstr(start + 1, COPY_BOUNDARY)); start = end) {
        AUTO_FREE char *copy = string_copy_part(start, (size_t)(end - start));
        json_auto_t *defined = defined_names(copy);
        const char *name;
        json_t *value;
        json_object_foreach (defined, name, value)
            json_object_set(json_object_get(seen, name) ? shared : seen, name, value);
    }
    return true;
}

static bool separate_copies(Selection *selection, const char *folder, Error *error) {
    json_auto_t *shared = json_object(), *left = json_object();
    if (!find_shared_names(selection, folder, shared, error))
        return false;
    json_object_set(selection->source_facts, "names", shared);
    if (json_object_size(shared) && !find_shared_names(selection, folder, left, error))
        return false;
    return !json_object_size(left) ||
           fail(error, ERROR_FAILED,
                "the kernel's configurations would share \"%s\", which is also a macro's name; "
                "rename one of the two",
                json_object_iter_key(json_object_iter(left)));
}

// Another processor or compiler would define other macros than tuning had.
static bool note_target(Selection *selection, const Device *here, const char *folder,
                        Error *error) {
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Device *tuned = &selection->entries[i].target.device;
        if (!string_equal(tuned->driver, here->driver) ||
            !string_equal(tuned->compiler, here->compiler))
            return true;
    }
    AUTO_TEXT Text macros = {0};
    if (!run_compiler(selection, folder, NAMES("-E", "-dM"), &macros, error))
        return false;
    json_t *target = json_member_made(selection->source_facts, "target", json_object);
    for (SourceToken line = source_token(text_string(&macros)); line.kind != SOURCE_END;
         line = source_token_after(line)) {
        SourceToken name = source_token_after(source_token(line.start + 1));
        if (is_target_macro(name.start))
            json_object_setn_new(target, name.start, name.length, json_true());
    }
    return true;
}

// Unoptimised, since that is quick. Some intrinsics need the optimiser; then the worst is assumed.
static bool note_variables(Selection *selection, const char *folder, Error *error) {
    AUTO_FREE char *path = path_join(folder, "trial.o");
    AUTO_TEXT Text unheard = {0};
    AUTO_TEXT Text printed = {0};
    AUTO_TEXT Text object = {0};
    bool compiled =
        run_compiler(selection, folder, NAMES("-O0", "-fno-lto", "-fno-common", "-c", "-o", path),
                     &unheard, error);
    if (compiled ? !file_read(path, "the compiler's output", &object, error)
                 : !run_compiler(selection, folder, NAMES(C_KERNEL_OPTIMISATION, "-fsyntax-only"),
                                 &printed, error))
        return false;
    json_auto_t *variables = cubin_writable_variables(&object);
    json_object_set_new(selection->source_facts, "has_variables",
                        json_boolean(!compiled || json_array_size(variables)));
    return true;
}

bool library_inspect_source_in(Selection *selection, const char *folder, Error *error) {
    const Spec *spec = selection->package->spec;
    if (spec->traits->library != LIBRARY_OF_SOURCE || !spec_is_native(spec))
        return true;
    const char *outside = json_text_at(selection->package->reach, "tuned_outside");
    if (*outside)
        return fail(error, ERROR_FAILED,
                    "\"%s\" uses a parameter, so a library needs a copy of it for each "
                    "configuration; list its folder in the spec's include_dirs, and tune again",
                    outside);
    json_decref(selection->source_facts);
    selection->source_facts = json_object();
    Device here = {0};
    return take_compiler_flags(selection, error) && cpu_describe_toolchain(&here, error) &&
           separate_copies(selection, folder, error) &&
           note_target(selection, &here, folder, error) && note_variables(selection, folder, error);
}

bool library_inspect_source(Selection *selection, Error *error) {
    Scratch scratch = {0};
    bool good =
        scratch_open(&scratch, error) && library_inspect_source_in(selection, scratch.path, error);
    scratch_close(&scratch);
    return good;
}
