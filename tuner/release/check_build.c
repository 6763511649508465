#include "tuner/release/check_build.h"

#include <stdlib.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/formats/source_scan.h"
#include "core/plan/recipe.h"
#include "tuner/local/pinned.h"
#include "workers/supervisor/probe.h"
#include "workers/toolchains/host/build.h"

// Without the name that it was called by: "cc (Debian 12.2.0-14) 12.2.0" is also gcc's, and
// "NVRTC 13.0.88" also nvcc's.
static const char *version_of(const char *compiler) {
    const char *space = strchr(compiler, ' ');
    bool named = string_starts_with(compiler, "NVRTC ") || string_starts_with(compiler, "nvcc ");
    return space && (named || space[1] == '(') ? space + 1 : compiler;
}

// A stored name of NVRTC may lack the patch level.
static bool same_version(const char *tuned, const char *here) {
    const char *a = version_of(tuned), *b = version_of(here);
    size_t length = strlen(a) < strlen(b) ? strlen(a) : strlen(b);
    return string_equal(a, b) ||
           (strncmp(a, b, length) == 0 && (a[length] == '.' || b[length] == '.'));
}

static bool ask_version(const char *compiler, Device *device, Error *error) {
    // It may be "ccache gcc", or a path with spaces.
    json_auto_t *command = json_split(compiler, is_file(compiler) ? "" : " ");
    json_array_append_new(command, json_string("--version"));
    AUTO_FREE const char **arguments = json_names(command);
    AUTO_TEXT Text output = {0};
    if (!process_run((Command){.arguments = arguments}, 30, &output, error))
        return fail(error, ERROR_INPUT, "--compiler: %s", error->message);
    AUTO_FREE char *name = compiler_name_in(text_string(&output));
    string_copy_into(device->compiler, sizeof device->compiler, name);
    return true;
}

bool check_compiler(const Selection *table, const Spec *spec, const char *compiler,
                    Findings *findings, Error *error) {
    Device here = {0};
    Error absent;
    if (!spec->traits->runs_kernels)
        return true;
    if (compiler && !ask_version(compiler, &here, error))
        return false;
    bool has_compiler = compiler || probe_toolchain_for(spec, &here, &absent);
    const char *tuned;
    json_t *record;
    json_object_foreach (
        json_object_get(json_object_get(table->about, "fingerprint"), "dependencies"), tuned,
        record)
        pinned_check(record,
                     !has_compiler || !same_version(tuned, here.compiler) ? PINNED_OTHER_COMPILER
                     : compiler                                           ? PINNED_USERS_BUILD
                                                                          : PINNED_SAME_COMPILER,
                     findings);
    if (!has_compiler) {
        json_add_note(findings->warnings, "the compiler was not checked: %s", absent.message);
        return true;
    }
    json_auto_t *others = json_array();
    bool tuned_with_it = false;
    for (size_t i = 0; i < table->entry_count; i++) {
        const Device *device = &table->entries[i].target.device;
        if (same_version(device->compiler, here.compiler))
            tuned_with_it = true;
        else
            json_add_note(others, "the compiler was \"%s\" on %s, and %s \"%s\"", device->compiler,
                          device->name, compiler ? "the build's is" : "is now", here.compiler);
    }
    // A table that several machines tuned has no one compiler to insist on.
    json_array_extend(compiler || tuned_with_it ? findings->warnings : findings->changes, others);
    return true;
}

// Joins "-I", "path" into "-Ipath", and keeps only the last -O, as compilers do.
static json_t *normalise(const json_t *flags) {
    json_t *normal = json_array();
    AUTO_FREE const char **words = json_names(flags);
    const char *level = NULL;
    for (const char **word = words; *word; word++) {
        if (string_starts_with(*word, "-O")) {
            level = *word;
            continue;
        }
        bool joins =
            word[1] && names_find(NAMES("-I", "-D", "-U", "-isystem", "-iquote"), *word) >= 0;
        bool searches = joins && (*word)[1] == 'i';
        bool is_long = string_starts_with(*word, "--"); // nvcc and NVRTC take either spelling
        AUTO_FREE char *flag =
            string_printf("%s%s", searches ? "-I" : *word + is_long, joins ? word[1] : "");
        json_array_intern(normal, json_string_nocheck(flag));
        word += joins;
    }
    if (level)
        json_array_append_new(normal, json_string_nocheck(level));
    return normal;
}

static bool starts_with_any(const char *flag, const char *const *prefixes) {
    while (*prefixes && !string_starts_with(flag, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool changes_code(const char *flag, const Spec *spec, const json_t *identifiers) {
    if (starts_with_any(flag, NAMES("-D", "-U"))) {
        AUTO_FREE char *macro = string_printf("%.*s", (int)strcspn(flag + 2, "=("), flag + 2);
        return json_object_get(identifiers, macro);
    }
    if (spec->traits->host_code_needs_nvcc) // there -O and -f are mostly for the host's code
        return starts_with_any(flag, NAMES("-G", "-device-debug", "-use_fast_math", "-maxrregcount",
                                           "-ftz", "-fmad", "-prec-", "-Xptxas", "-ptxas-options",
                                           "-rdc", "-relocatable-device-code", "-extra-device"));
    return starts_with_any(flag, NAMES("-O", "-m", "-f")) &&
           !starts_with_any(flag, NAMES("-fPI", "-fpi", "-fdiagnostics", "-fvisibility",
                                        "-fmessage", "-fcolor", "-fdebug", "-ffile-prefix"));
}

static void compare_flags(const Package *package, const json_t *tuned, const json_t *given,
                          Findings *findings) {
    json_auto_t *identifiers = package_identifiers(package);
    for (int own = 0; own < 2; own++) {
        size_t index;
        json_t *flag;
        json_array_foreach (own ? given : tuned, index, flag)
            if (json_array_find(own ? tuned : given, flag) < 0 &&
                changes_code(json_string_value(flag), package->spec, identifiers))
                json_add_note(findings->warnings,
                              own ? "the build has the flag \"%s\", which tuning did not"
                                  : "the build lacks the flag \"%s\", which tuning had",
                              json_string_value(flag));
    }
}

static void compare_architectures(const Selection *table, const json_t *given, Findings *findings) {
    AUTO_TEXT Text line = {0};
    text_add_strings(&line, given, " ");
    for (size_t i = 0; i < table->entry_count; i++) {
        const char *arch = table->entries[i].target.device.arch, *found = text_string(&line);
        while ((found = strstr(found, arch)) && is_identifier_character(found[strlen(arch)]))
            found++;
        if (!found)
            json_add_note(findings->warnings, "the build does not compile for %s, which was tuned",
                          arch);
    }
}

// The file that a build would take for an include that is not beside its includer, or NULL.
static char *search_folders(const json_t *given, const char *name) {
    size_t index;
    json_t *flag;
    json_array_foreach (given, index, flag) {
        if (!string_starts_with(json_string_value(flag), "-I"))
            continue;
        char *path = path_join(json_string_value(flag) + 2, name);
        if (is_file(path))
            return path;
        free(path);
    }
    return NULL;
}

static void compare_include(const Package *package, const char *includer, const json_t *include,
                            const json_t *given, Findings *findings) {
    const char *name = json_text_at(include, "path");
    AUTO_FREE char *tuned = package_find_include(package, includer, include);
    AUTO_FREE char *folder = path_folder(includer);
    AUTO_FREE char *joined = path_join(folder, name);
    AUTO_FREE char *beside = package_path(package, joined);
    if (tuned && json_is_true(json_object_get(include, "quoted")) && string_equal(tuned, beside))
        return;
    AUTO_FREE char *found = tuned ? search_folders(given, name) : NULL;
    AUTO_TEXT Text content = {0};
    Error ignored;
    if (!found || !file_read(found, "", &content, &ignored))
        return;
    json_auto_t *encoded = base64_encode(&content);
    if (!json_equal(encoded, json_object_get(package->files, tuned)))
        json_add_note(findings->warnings,
                      "the build takes the include \"%s\" from \"%s\", which differs from \"%s\"",
                      name, found, tuned);
}

void check_flags(const Selection *table, const Package *package, const json_t *flags,
                 Findings *findings) {
    const BackendTraits *traits = package->spec->traits;
    json_auto_t *spoken = traits->on_host && spec_is_native(package->spec)
                              ? json_pack("[ss]", C_KERNEL_OPTIMISATION, C_KERNEL_TARGET)
                              : json_array();
    json_array_extend(spoken,
                      json_object_get(json_object_get(table->about, "fingerprint"), "flags"));
    json_auto_t *tuned = normalise(spoken);
    json_auto_t *given = normalise(flags);
    compare_flags(package, tuned, given, findings);
    if (traits->has_architectures)
        compare_architectures(table, given, findings);
    const char *path;
    json_t *encoded;
    json_object_foreach (package->files, path, encoded) {
        AUTO_TEXT Text content = base64_decode(encoded);
        json_auto_t *includes = json_array();
        source_scan(text_string(&content), includes, NULL);
        for (size_t i = 0; i < json_array_size(includes); i++)
            compare_include(package, path, json_array_get(includes, i), given, findings);
    }
}
