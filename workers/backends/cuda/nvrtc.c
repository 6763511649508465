#include "workers/backends/cuda/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/device/cubin.h"
#include "core/formats/compiler_flags.h"
#include "workers/backends/cuda/library.h"
#include "workers/backends/cuda/prelude.h"
#include "workers/common/build_record.h"

enum { NVRTC_BUILTIN_FAILURE = 7, FIRST_VERSION_WITH_CACHE = 1209 };

static struct {
    void *library;
    int (*version)(int *major, int *minor);
    const char *(*error_string)(int result);
    int (*create)(void **program, const char *source, const char *name, int header_count,
                  const char **headers, const char **header_names);
    int (*compile)(void *program, int option_count, const char **options);
    int (*add_name)(void *program, const char *name);
    int (*lowered_name)(void *program, const char *name, const char **symbol);
    int (*log_size)(void *program, size_t *size);
    int (*log)(void *program, char *log);
    int (*cubin_size)(void *program, size_t *size);
    int (*cubin)(void *program, char *cubin);
    int (*destroy)(void **program);
} nvrtc;

static void *open_library(void) {
    const char *chosen = environment_value("TILETUNE_NVRTC");
    if (chosen)
        return dlopen(chosen, RTLD_NOW);
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "", "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++) {
        for (const char *const *name = NAMES("libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so");
             toolkits[i] && *name; name++) {
            AUTO_FREE char *path = *toolkits[i] ? string_printf("%s/lib64/%s", toolkits[i], *name)
                                                : string_copy(*name);
            void *library = dlopen(path, RTLD_NOW);
            if (library)
                return library;
        }
    }
    return NULL;
}

static bool load(Error *error) {
    const Symbol symbols[] = {{"nvrtcVersion", &nvrtc.version, false},
                              {"nvrtcGetErrorString", &nvrtc.error_string, false},
                              {"nvrtcCreateProgram", &nvrtc.create, false},
                              {"nvrtcCompileProgram", &nvrtc.compile, false},
                              {"nvrtcAddNameExpression", &nvrtc.add_name, false},
                              {"nvrtcGetLoweredName", &nvrtc.lowered_name, false},
                              {"nvrtcGetProgramLogSize", &nvrtc.log_size, false},
                              {"nvrtcGetProgramLog", &nvrtc.log, false},
                              {"nvrtcGetCUBINSize", &nvrtc.cubin_size, false},
                              {"nvrtcGetCUBIN", &nvrtc.cubin, false},
                              {"nvrtcDestroyProgram", &nvrtc.destroy, false}};
    if (!nvrtc.library && !(nvrtc.library = open_library()))
        return fail(error, ERROR_ENVIRONMENT,
                    "NVRTC was not found; install the CUDA toolkit (12 or later), set CUDA_HOME to "
                    "it, or set TILETUNE_NVRTC to the path of libnvrtc.so");
    return library_bind(nvrtc.library, symbols, COUNT_OF(symbols), error);
}

static int version_number(void) {
    int major = 0, minor = 0;
    nvrtc.version(&major, &minor);
    return 100 * major + minor;
}

// NVRTC searches no folder by itself, so the headers beside the library are added. CUDA 12's wheels
// have a folder for each component.
static json_t *all_options(const char *arch, const json_t *given) {
    json_t *options = json_array();
    json_array_append_new(options, json_sprintf("--gpu-architecture=%s", arch));
    if (version_number() >= FIRST_VERSION_WITH_CACHE) // its own cache would start the driver
        json_array_append_new(options, json_string("--no-cache"));
    json_array_extend(options, (json_t *)given);
    AUTO_FREE char *file = library_file(nvrtc.library);
    AUTO_FREE char *folder = path_folder(file);
    json_array_append_new(options, json_sprintf("-I%s/../include", folder));
    json_array_append_new(options, json_sprintf("-I%s/../include/cccl", folder));
    for (const char *const *wheel = NAMES("cuda_runtime", "cuda_cccl", "cuda_nvcc"); *wheel;
         wheel++) {
        AUTO_FREE char *headers = string_printf("%s/../../%s/include", folder, *wheel);
        if (is_folder(headers))
            json_array_append_new(options, json_sprintf("-I%s", headers));
    }
    return options;
}

static void fetch(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *),
                  size_t terminator, Text *text) {
    size_t size = 0;
    get_size(program, &size);
    AUTO_FREE char *bytes = allocate(size + 1, 1);
    if (size > terminator && get(program, bytes) == 0)
        text_append(text, bytes, size - terminator);
}

// The API gives no patch level, and only some installations have it in the library's name. The
// preprocessor knows it, and stops at the #include, long before anything is compiled.
static long patch_level(void) {
    static const char source[] = "#define TEXT(x) #x\n#define NAME(x) TEXT(patch_##x)\n"
                                 "#define EXPANDED(x) NAME(x)\n"
                                 "#include EXPANDED(__CUDACC_VER_BUILD__)\n";
    void *program = NULL;
    AUTO_TEXT Text log = {0};
    if (nvrtc.create(&program, source, "version", 0, NULL, NULL) == 0) {
        nvrtc.compile(program, version_number() >= FIRST_VERSION_WITH_CACHE,
                      (const char *[]){"--no-cache"});
        fetch(program, nvrtc.log_size, nvrtc.log, 1, &log);
        nvrtc.destroy(&program);
    }
    const char *name = strstr(text_string(&log), "\"patch_");
    return name ? strtol(name + strlen("\"patch_"), NULL, 10) : -1;
}

bool cuda_describe_toolchain(Device *device, Error *error) {
    static long patch = -1;
    if (!load(error))
        return false;
    patch = patch < 0 ? patch_level() : patch;
    snprintf(device->compiler, sizeof device->compiler, "NVRTC %d.%d.%ld", version_number() / 100,
             version_number() % 100, patch);
    return patch >= 0 || fail(error, ERROR_ENVIRONMENT, "NVRTC is installed, but cannot compile");
}

static void add_symbols(void *program, const char *const *names, Text *cubin) {
    json_auto_t *symbols = json_object();
    for (const char *symbol; *names; names++) {
        AUTO_FREE char *address = string_printf("&%s", *names);
        if (nvrtc.lowered_name(program, address, &symbol) == 0)
            json_object_set_new(symbols, *names, json_printable(symbol));
    }
    if (json_object_size(symbols))
        cubin_add_symbols(cubin, symbols);
}

bool nvrtc_compile(const char *source, const char *name, const char *arch, const json_t *options,
                   const json_t *cpp_names, Text *cubin, Text *log, Error *error) {
    if (!load(error))
        return false;
    json_auto_t *all = all_options(arch, options);
    AUTO_FREE const char **words = json_names(all);
    AUTO_FREE const char **wanted = json_names(cpp_names);
    void *program = NULL;
    int result = nvrtc.create(&program, source, name, 0, NULL, NULL);
    if (result == 0) {
        for (const char **next = wanted; *next; next++) {
            AUTO_FREE char *address = string_printf("&%s", *next);
            nvrtc.add_name(program, address);
        }
        result = nvrtc.compile(program, (int)json_array_size(all), words);
        fetch(program, nvrtc.log_size, nvrtc.log, 1, log);
        if (result == 0)
            fetch(program, nvrtc.cubin_size, nvrtc.cubin, 0, cubin);
        if (cubin->length)
            add_symbols(program, wanted, cubin);
        nvrtc.destroy(&program);
    }
    if (result != 0)
        return fail(error, result == NVRTC_BUILTIN_FAILURE ? ERROR_ENVIRONMENT : ERROR_INPUT,
                    "the compiler gave %s", nvrtc.error_string(result));
    return cubin->length || fail(error, ERROR_INPUT, "the compiler gave no machine code");
}

// NVRTC has no way to list the headers that it read, so its calls of fopen pass through here.
static FILE *open_and_record(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (file && *mode == 'r' && !string_starts_with(path, "/proc/") &&
        !string_starts_with(path, "/sys/"))
        build_record_file(path);
    return file;
}

// NVRTC has only -I for folders, and would read a forced include before the macros.
static json_t *translate_flags(const json_t *flags, json_t *forced) {
    json_t *options = json_array();
    json_auto_t *searches = json_array();
    AUTO_FREE const char **words = json_names(flags);
    for (const char **word = words; *word; word++) {
        bool searching = false;
        for (const char *const *name = NAMES("-I", "--include-path", "-isystem", "-iquote",
                                             "-idirafter", "-include", "--pre-include");
             *name; name++) {
            if (!string_starts_with(*word, *name))
                continue;
            searching = true;
            json_array_append_new(searches, json_string(*word));
            if (string_equal(*word, *name) && word[1])
                json_array_append_new(searches, json_string(*++word));
            break;
        }
        if (searching)
            continue;
        bool joins = word[1] && names_find(NAMES("-D", "-U"), *word) >= 0;
        json_array_append_new(options, json_sprintf("%s%s", *word, joins ? word[1] : ""));
        word += joins;
    }
    AUTO_COMPILER_FLAGS CompilerFlags read = compiler_flags_read(searches, ".");
    json_array_extend(read.quote_folders, read.folders);
    for (size_t i = 0; i < json_array_size(read.quote_folders); i++)
        json_array_append_new(
            options,
            json_sprintf("-I%s", json_string_value(json_array_get(read.quote_folders, i))));
    json_array_extend(forced, read.forced);
    return options;
}

bool cuda_compile(const Compilation *compilation, const char *binary, Error *error) {
    if (!load(error))
        return false;
    json_auto_t *words = json_pack("[s]", "--ptxas-options=-v"), *forced = json_array();
    json_t *value;
    size_t index;
    json_array_foreach (compilation->include_dirs, index, value)
        json_array_append_new(words, json_sprintf("-I./%s", json_string_value(value)));
    json_array_extend(words, compilation->flags);
    json_auto_t *options = translate_flags(words, forced);
    build_record_command(words);
    library_redirect(nvrtc.library, "fopen", (void (*)(void))open_and_record);
    library_redirect(nvrtc.library, "fopen64", (void (*)(void))open_and_record);

    const char *path = compilation->source;
    AUTO_TEXT Text source = {0};
    AUTO_TEXT Text cubin = {0};
    AUTO_TEXT Text log = {0};
    if (!file_read(path, "source file", &source, error))
        return false;
    AUTO_FREE char *text = source_with_prelude(compilation, forced, text_string(&source));
    bool compiled = nvrtc_compile(text, path, compilation->arch, options, compilation->cpp_names,
                                  &cubin, &log, error);
    fputs(text_string(&log), stderr);
    return compiled && file_write(binary, cubin.bytes, cubin.length, error);
}

// The number that stands just before `label` in the line, or 0.
static json_int_t number_before(const char *line, const char *label) {
    const char *start = strstr(line, label);
    if (!start)
        return 0;
    while (start > line && start[-1] >= '0' && start[-1] <= '9')
        start--;
    return strtoll(start, NULL, 10);
}

void cuda_read_log(const char *log, Trial *trial) {
    enum { MOST_WARNINGS = 8 };
    if (!strstr(log, "ptxas")) // a spec's own command need not say
        return;
    AUTO_FREE char *lines = string_copy(log);
    json_int_t registers = 0, spill_bytes = 0;
    bool serialized = false;
    json_t *warnings = json_array();
    for (char *rest = lines; rest;) {
        const char *line = strsep(&rest, "\n");
        json_int_t used = strstr(line, "Used ") ? number_before(line, " registers") : 0;
        registers = used > registers ? used : registers;
        spill_bytes += number_before(line, " bytes spill stores");
        serialized |= strstr(line, "wgmma") && strstr(line, "serialized");
        if ((strstr(line, "(C75") || strstr(line, "warning")) &&
            json_array_size(warnings) < MOST_WARNINGS)
            json_array_append_new(warnings, json_printable(line));
    }
    trial_note(trial, "registers", json_integer(registers));
    trial_note(trial, "spill_bytes", json_integer(spill_bytes));
    trial_note(trial, "wgmma_serialized", json_boolean(serialized));
    trial_note(trial, "warnings", warnings);
}
