// nvcc cannot be asked for a C++ name's symbol. So a wrapper includes the source and stores the
// address of each name in a variable, which also instantiates templates. The PTX then shows the
// symbols. Those variables are taken out of it, and only the named kernels are assembled.
#include "workers/toolchains/cubin/build.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/device/cubin.h"
#include "workers/backends/cuda/prelude.h"
#include "workers/common/compiler_program.h"
#include "workers/toolchains/host/build.h"

#define ADDRESS_VARIABLE "tiletune_address_"

enum { LARGEST_PTX = 1 << 30 };

typedef struct {
    const Compilation *compilation;
    const char *nvcc;
    const char *scratch;  // from the working folder
    const char *way_back; // to it
} CubinBuild;

static bool write_scratch(const CubinBuild *build, const char *name, const Text *text,
                          Error *error) {
    AUTO_FREE char *path = path_join(build->scratch, name);
    return file_write(path, text_string(text), text->length, error);
}

// nvcc expands no macro in #pragma unroll, as NVRTC does. There the name finds a constant instead.
static bool write_macros(const CubinBuild *build, Error *error) {
    AUTO_TEXT Text text = {0};
    const char *name;
    json_t *value;
    text_add(&text, "namespace tiletune_macros {\n");
    json_object_foreach (build->compilation->defines, name, value) {
        const char *digits = json_string_value(value);
        if (*digits && !digits[strspn(digits, "0123456789")] &&
            !json_object_get(build->compilation->unroll_factors, name))
            text_printf(&text, "#undef %s\nenum { %s = %s };\n", name, name, digits);
    }
    AUTO_FREE char *prelude = source_with_prelude(build->compilation, NULL, "");
    text_printf(&text, "}\nusing namespace tiletune_macros;\n%s", prelude);
    return write_scratch(build, "tiletune_macros.h", &text, error);
}

static bool write_wrapper(const CubinBuild *build, Error *error) {
    AUTO_TEXT Text text = {0};
    AUTO_FREE char *source = path_join(build->way_back, build->compilation->source);
    text_printf(&text, "#include \"%s\"\n#line 1 \"the spec's names\"\n", source);
    size_t index;
    json_t *name;
    json_array_foreach (build->compilation->cpp_names, index, name)
        text_printf(&text,
                    "__device__ const volatile void *" ADDRESS_VARIABLE
                    "%zu = (const volatile void *)&%s;\n",
                    index, json_string_value(name));
    return write_scratch(build, "wrapper.cu", &text, error);
}

// With the sources' paths as the user knows them.
static void print_log(const CubinBuild *build, const char *path) {
    AUTO_TEXT Text log = {0};
    Error unread;
    file_read(path, "log", &log, &unread);
    AUTO_FREE char *detour = string_printf("%s/%s/", build->scratch, build->way_back);
    const char *next = text_string(&log);
    for (const char *found; (found = strstr(next, detour)); next = found + strlen(detour))
        fwrite(next, 1, (size_t)(found - next), stderr);
    fputs(next, stderr);
}

// Takes `options`. The spec's flags go to both steps, since nvcc knows which each one needs.
static bool run_nvcc(const CubinBuild *build, json_t *options, const char *input,
                     const char *output, Error *error) {
    const char *arch = build->compilation->arch;
    json_auto_t *command =
        json_pack("[oo]", json_string_nocheck(build->nvcc),
                  json_sprintf("-gencode=arch=compute_%s,code=%s%s", arch + strlen("sm_"),
                               strstr(output, ".ptx") ? "compute_" : "sm_", arch + strlen("sm_")));
    json_array_extend(command, options);
    json_decref(options);
    json_array_extend(command, build->compilation->flags);
    json_array_append_new(command, json_sprintf("%s/%s", build->scratch, input));
    json_array_append_new(command, json_string("-o"));
    json_array_append_new(command, json_sprintf("%s/%s", build->scratch, output));
    AUTO_FREE char *log_path = path_join(build->scratch, "nvcc.log");
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", log_path);
    bool done = compiler_run(command, log, error);
    print_log(build, log_path);
    return done;
}

static bool compile_to_ptx(const CubinBuild *build, Text *ptx, Error *error) {
    if (!write_macros(build, error) || !write_wrapper(build, error))
        return false;
    json_t *options = json_pack("[sso]", "-ptx", "-include",
                                json_sprintf("%s/tiletune_macros.h", build->scratch));
    size_t index;
    json_t *folder;
    json_array_foreach (build->compilation->include_dirs, index, folder)
        json_array_append_new(options, json_sprintf("-I./%s", json_string_value(folder)));
    AUTO_FREE char *path = path_join(build->scratch, "wrapper.ptx");
    return run_nvcc(build, options, "wrapper.cu", "wrapper.ptx", error) &&
           file_read_within(path, "the compiler's output", LARGEST_PTX, ptx, error);
}

// Reads and blanks a line that ends in "tiletune_address_0 = kernel;" or "= generic(variable);".
static char *take_symbol(Text *ptx, size_t index) {
    AUTO_FREE char *marker = string_printf(" " ADDRESS_VARIABLE "%zu = ", index);
    char *found = strstr(text_string(ptx), marker);
    if (!found)
        return NULL;
    char *start = found + strlen(marker), *end = strchrnul(start, '\n');
    start += string_starts_with(start, "generic(") ? strlen("generic(") : 0;
    char *symbol = string_copy_part(start, strcspn(start, ");"));
    while (found > ptx->bytes && found[-1] != '\n')
        found--;
    memset(found, ' ', (size_t)(end - found));
    return symbol;
}

static bool take_symbols(const json_t *names, Text *ptx, json_t *symbols, Text *kernels,
                         Error *error) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO_FREE char *symbol = take_symbol(ptx, i);
        if (!symbol)
            return fail(error, ERROR_INPUT, "\"%s\" is not in the device code", name);
        json_object_set_new(symbols, name, json_printable(symbol));
        AUTO_FREE char *entry = string_printf(".entry %s(", symbol);
        if (strstr(ptx->bytes, entry)) {
            text_separate(kernels, ",");
            text_add(kernels, symbol);
        }
    }
    return true;
}

bool nvcc_cubin_build(const Compilation *compilation, const char *binary, Error *error) {
    AUTO_FREE char *nvcc = nvcc_find(error);
    AUTO_FREE char *folder = path_folder(binary);
    // nvcc splits paths at commas and hands them to a shell, so it must not see the home's name.
    AUTO_FREE char *scratch = path_between(".", folder);
    AUTO_FREE char *way_back = path_between(folder, ".");
    setenv("TMPDIR", scratch, 1);
    CubinBuild build = {compilation, nvcc, scratch, way_back};
    AUTO_TEXT Text ptx = {0};
    AUTO_TEXT Text kernels = {0};
    AUTO_TEXT Text cubin = {0};
    json_auto_t *symbols = json_object();
    if (!nvcc || !compile_to_ptx(&build, &ptx, error) ||
        !take_symbols(compilation->cpp_names, &ptx, symbols, &kernels, error) ||
        !write_scratch(&build, "kernels.ptx", &ptx, error))
        return false;
    json_t *options =
        json_pack("[sso*]", "-cubin", "-Xptxas=-v",
                  kernels.length ? json_sprintf("--entries=%s", kernels.bytes) : NULL);
    AUTO_FREE char *path = path_join(scratch, "kernels.cubin");
    if (!run_nvcc(&build, options, "kernels.ptx", "kernels.cubin", error) ||
        !file_read(path, "the compiler's output", &cubin, error))
        return false;
    cubin_add_symbols(&cubin, symbols);
    return file_write(binary, cubin.bytes, cubin.length, error);
}
