// The environment variables and paths that confined compilers and kernels get.
#include "workers/sandbox/environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/files.h"
#include "workers/sandbox/policy.h"
#include "workers/toolchains/host/build.h"

// Whole names, since a prefix such as NVIDIA_ would let an API key through.
// clang-format off
static const char *const allowed_variables[] = {
    "PATH", "LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "TZ",
    "CC", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "OMP_NUM_THREADS",
    "CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MODULE_LOADING",
    "TILETUNE_HOME", "TILETUNE_NVRTC", "TILETUNE_NVCC", "TILETUNE_CACHE_MB",
    "TILETUNE_PYTHON", "PYTHONPATH", "PYTHONUSERBASE", "CPLUS_INCLUDE_PATH",
    "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", NULL};

// Of /etc only what a toolchain reads: the rest holds secrets that a worker's user may own.
static const char *const system_paths[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store", "/proc", "/sys",
    "/usr/local/cuda", "/run/nvidia/driver/usr", "/dev/random", "/dev/urandom",
    "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/localtime", "/etc/passwd",
    "/etc/group", "/etc/nsswitch.conf", "/etc/os-release", "/etc/debian_version",
    "/etc/ccache.conf", "/etc/clang", "/etc/nvidia/nvidia-application-profiles-rc",
    "/etc/nvidia/nvidia-application-profiles-rc.d", NULL};
// clang-format on

static void pass_on(json_t *environment, const char *name) {
    if (!getenv(name))
        return;
    AUTO_FREE char *setting = string_printf("%s=%s", name, getenv(name));
    json_array_intern(environment, json_string_nocheck(setting));
}

json_t *confinement_environment(const json_t *more_names, Error *error) {
    json_auto_t *environment = json_array();
    for (const char *const *name = allowed_variables; *name; name++)
        pass_on(environment, *name);
    for (size_t i = 0; i < json_array_size(more_names); i++) {
        const char *name = json_string_value(json_array_get(more_names, i));
        if (!string_is_identifier(name) || string_equal(name, CONFINEMENT_VARIABLE)) {
            error_set(error, ERROR_INPUT,
                      "--pass-env: \"%s\" is not the name of a variable that can be passed", name);
            return NULL;
        }
        pass_on(environment, name);
    }
    return json_incref(environment);
}

static void add_if_present(json_t *paths, const char *folder, const char *relative) {
    AUTO_FREE char *path = path_join(folder, relative);
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    json_t *text = real ? json_string(real) : NULL;
    if (text)
        json_array_intern(paths, text);
}

static json_t *variable_parts(const char *name, const char *separators) {
    return json_split(getenv(name) ? getenv(name) : "", separators);
}

static void add_listed(json_t *paths, const char *variable, const char *relative) {
    json_auto_t *folders = variable_parts(variable, ":");
    for (size_t i = 0; i < json_array_size(folders); i++)
        add_if_present(paths, json_string_value(json_array_get(folders, i)), relative);
}

// Not the whole prefix, which for ~/bin/cc would be the user's home.
static void add_installation(json_t *paths, const char *file) {
    AUTO_FREE char *real = is_file(file) ? realpath(file, NULL) : NULL;
    if (!real)
        return;
    add_if_present(paths, "/", real);
    AUTO_FREE char *folder = path_folder(real);
    for (const char *const *part =
             NAMES("../bin", "../lib", "../lib64", "../libexec", "../include");
         *part; part++)
        add_if_present(paths, folder, *part);
}

// Every match in PATH, since the first may be a wrapper that runs the next.
static void add_program(json_t *paths, const char *name) {
    json_auto_t *folders = variable_parts("PATH", ":");
    for (size_t i = 0; i < json_array_size(folders); i++) {
        AUTO_FREE char *file = path_join(json_string_value(json_array_get(folders, i)), name);
        add_installation(paths, file);
    }
}

static void add_nvcc(json_t *paths) {
    Error absent;
    AUTO_FREE char *nvcc = nvcc_find(&absent);
    AUTO_FREE char *real = nvcc ? realpath(nvcc, NULL) : NULL;
    if (!real)
        return;
    add_installation(paths, real);
    AUTO_FREE char *folder = path_folder(real);
    add_if_present(paths, folder, "../nvvm");
    add_if_present(paths, folder, "../targets");
}

json_t *confinement_toolchain_paths(const json_t *python) {
    json_t *paths = json_array();
    for (const char *const *path = system_paths; *path; path++)
        add_if_present(paths, "/", *path);
    for (const char *const *name = NAMES("CUDA_HOME", "CUDA_PATH", "CPATH", "C_INCLUDE_PATH",
                                         "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH");
         *name; name++)
        add_listed(paths, *name, ".");
    add_listed(paths, "LD_LIBRARY_PATH", "../include"); // NVRTC's headers lie beside its folder
    if (getenv("TILETUNE_NVRTC"))
        add_installation(paths, getenv("TILETUNE_NVRTC"));
    json_auto_t *compiler = variable_parts("CC", " ");
    for (size_t i = 0; i < json_array_size(compiler); i++)
        add_program(paths, json_string_value(json_array_get(compiler, i)));
    add_program(paths, "cc");
    add_nvcc(paths);
    const json_t *python_paths = json_object_get(python, "paths");
    for (size_t i = 0; i < json_array_size(python_paths); i++)
        add_if_present(paths, "/", json_string_value(json_array_get(python_paths, i)));
    add_if_present(paths, "/", "/proc/self/exe");
    return paths;
}
