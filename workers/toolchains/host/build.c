#include "workers/toolchains/host/build.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/embed.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/spec/build_command.h"
#include "workers/common/compiler_program.h"

EMBED_TEXT(host_header, "workers/toolchains/host/tiletune_host.h");

char *nvcc_find(Error *error) {
    const char *chosen = environment_value("TILETUNE_NVCC");
    if (chosen)
        return program_find(chosen, error);
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "", "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++) {
        if (!toolkits[i])
            continue;
        AUTO_FREE char *name = string_printf("%s%snvcc", toolkits[i], *toolkits[i] ? "/bin/" : "");
        char *found = program_find(name, error);
        if (found)
            return found;
    }
    error_set(error, ERROR_ENVIRONMENT,
              "nvcc was not found; install the CUDA toolkit, set CUDA_HOME to it, or set "
              "TILETUNE_NVCC to the program");
    return NULL;
}

char *compiler_name_in(const char *version_text) {
    const char *nvcc =
        string_starts_with(version_text, "nvcc") ? strstr(version_text, ", V") : NULL;
    const char *text = nvcc ? nvcc + strlen(", V") : version_text;
    return string_printf("%s%.*s", nvcc ? "nvcc " : "", (int)strcspn(text, "\n"), text);
}

char *nvcc_describe(Error *error) {
    AUTO_FREE char *nvcc = nvcc_find(error);
    AUTO_TEXT Text output = {0};
    return nvcc && process_run((Command){.arguments = NAMES(nvcc, "--version")}, 30, &output, error)
               ? compiler_name_in(text_string(&output))
               : NULL;
}

// In a file, since nvcc would split a -D at its commas and hand the rest to a shell.
static bool write_macros(const Compilation *compilation, const char *path, Error *error) {
    AUTO_TEXT Text macros = {0};
    const char *name;
    json_t *value;
    json_object_foreach (compilation->defines, name, value)
        text_printf(&macros, "#undef %s\n#define %s %s\n", name, name, json_string_value(value));
    return file_write(path, text_string(&macros), macros.length, error);
}

static json_t *make_options(const Compilation *compilation, const char *scratch, Error *error) {
    AUTO_FREE char *header = path_join(scratch, "tiletune_host.h");
    AUTO_FREE char *macros = path_join(scratch, "tiletune_macros.h");
    AUTO_FREE char *nearby = path_between(".", scratch);
    AUTO_FREE char *include = string_printf("-I%s", nearby);
    if (!file_write(header, host_header, strlen(host_header), error) ||
        !write_macros(compilation, macros, error))
        return NULL;
    json_t *options =
               json_pack("[oss]", json_string_nocheck(include), "-include", basename(macros)),
           *folder;
    size_t index;
    json_array_foreach (compilation->include_dirs, index, folder)
        json_array_append_new(options, json_sprintf("-I./%s", json_string_value(folder)));
    json_array_extend(options, compilation->flags);
    return options;
}

// Hidden symbols keep the templates of two configurations apart in one process.
static json_t *nvcc_command(const Compilation *compilation, Error *error) {
    AUTO_FREE char *nvcc = nvcc_find(error);
    AUTO_FREE char *real = nvcc ? realpath(nvcc, NULL) : NULL;
    if (!nvcc)
        return NULL;
    AUTO_FREE char *folder = path_folder(real ? real : nvcc);
    const char *arch = compilation->arch;
    json_t *command = json_pack(
        "[oooss]", json_string_nocheck(nvcc),
        json_sprintf("-gencode=arch=compute_%s,code=%s", arch + strlen("sm_"), arch),
        json_sprintf("-Xlinker=-Bsymbolic,--no-undefined,-rpath,%s/../lib64,-rpath,%s/../lib",
                     folder, folder),
        "-Xcompiler=-fPIC,-fvisibility=hidden", "-Xptxas=-v");
    for (const char *const *word =
             NAMES("-O3", "-shared", "{source}", "-o", "{output}", "{options}");
         *word; word++)
        json_array_append_new(command, json_string(*word));
    return command;
}

bool host_library_build(const Compilation *compilation, const char *binary, Error *error) {
    AUTO_FREE char *folder = path_folder(binary);
    // nvcc splits paths at commas and hands them to a shell, so it must not see the home's name.
    bool is_nvcc = compilation->toolchain == TOOLCHAIN_NVCC;
    AUTO_FREE char *scratch = is_nvcc ? path_between(".", folder) : string_copy(folder);
    AUTO_FREE char *output = path_join(scratch, basename(binary));
    if (is_nvcc)
        setenv("TMPDIR", scratch, 1);
    json_auto_t *options = make_options(compilation, scratch, error);
    json_auto_t *pattern = !options  ? NULL
                           : is_nvcc ? nvcc_command(compilation, error)
                                     : json_incref(compilation->command);
    if (!pattern)
        return false;
    json_auto_t *values = json_copy(compilation->defines), *command = json_array();
    json_object_update_new(values,
                           json_pack("{ss so sO ss so}", "source", compilation->source, "output",
                                     json_string_nocheck(output), "options", options, "arch",
                                     compilation->arch, "scratch", json_string_nocheck(scratch)));
    for (size_t i = 0; i < json_array_size(pattern); i++)
        if (!build_command_expand(json_string_value(json_array_get(pattern, i)), values, command,
                                  error))
            return false;
    return compiler_run(command, 0, error) &&
           (is_file(binary) || fail(error, ERROR_INPUT, "the command wrote nothing to {output}"));
}
