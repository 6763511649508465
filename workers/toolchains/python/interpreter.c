#include "workers/toolchains/python/interpreter.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/embed.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/package/dependencies.h"

EMBED_TEXT(inspect_script, "workers/toolchains/python/tiletune_inspect.py");
EMBED_TEXT(calls_module, "workers/toolchains/python/tiletune_calls.py");
EMBED_TEXT(compiler_module, "workers/toolchains/python/tiletune_compiler.py");
EMBED_TEXT(forks_module, "workers/toolchains/python/tiletune_forks.py");
EMBED_TEXT(modules_module, "workers/toolchains/python/tiletune_modules.py");
EMBED_TEXT(outputs_module, "workers/toolchains/python/tiletune_outputs.py");
EMBED_TEXT(preloaded_module, "workers/toolchains/python/tiletune_preloaded.py");
EMBED_TEXT(runner_module, "workers/toolchains/python/tiletune_runner.py");
EMBED_TEXT(stand_ins_module, "workers/toolchains/python/tiletune_stand_ins.py");
EMBED_TEXT(triton_module, "workers/toolchains/python/tiletune_triton.py");

static const double INSPECTING_SECONDS = 60;

static const char *chosen_python(void) {
    const char *chosen = environment_value("TILETUNE_PYTHON");
    return chosen ? chosen : "python3";
}

// Children start in other folders, so a relative name must be settled before any does.
static char *find_python(Error *error) {
    char *python = program_find(chosen_python(), error);
    if (!python)
        error_set(error, error->kind,
                  "%s; install Python 3.10 or later, or set TILETUNE_PYTHON to it", error->message);
    return python;
}

// The script's answer is its last line. It may read `input` from descriptor 3.
static json_t *ask(const char *script, int input, Error *error) {
    AUTO_FREE char *python = find_python(error);
    AUTO_TEXT Text output = {0};
    if (!python ||
        !process_run((Command){NAMES(python, "-Bc", script), .folder = "/", .passed = {input}},
                     INSPECTING_SECONDS, &output, error))
        return NULL;
    const char *last_line = strrchr(text_string(&output), '\n');
    json_t *found = last_line ? json_loads(last_line, 0, NULL) : NULL;
    if (!found)
        error_set(error, ERROR_ENVIRONMENT, "\"%s\" does not answer as Python does", python);
    return found;
}

json_t *python_inspect(Error *error) {
    json_t *found = ask(inspect_script, 0, error);
    if (found) // its children get the interpreter itself, wherever they start and whatever wraps it
        setenv("TILETUNE_PYTHON", json_text_at(found, "executable"), 1);
    return found;
}

void python_add_variables(json_t *record) {
    dependencies_add_variables(record, "TRITON_");
    for (const char *const *name = NAMES("PYTHONOPTIMIZE", "DISABLE_LLVM_OPT", "DISABLE_MMA_V3",
                                         "DISABLE_MMA_V5", "DISABLE_PTXAS_OPT", "PTXAS_OPTIONS");
         *name; name++)
        dependencies_add(record, DEPENDENCY_VARIABLE, *name);
}

json_t *python_modules_now(const json_t *record, Error *error) {
    const json_t *modules = json_object_get(record, dependency_keys[DEPENDENCY_MODULE]);
    if (!json_object_size(modules))
        return json_object();
    AUTO_CLOSE int input = memfd_create("modules", MFD_CLOEXEC);
    if (input >= 0 && json_dumpfd(modules, input, 0) == 0 && lseek(input, 0, SEEK_SET) == 0)
        return ask(modules_module, input, error);
    error_from_errno(error, ERROR_ENVIRONMENT, "could not list the modules for Python");
    return NULL;
}

static json_t *inspect_usable(Error *error) {
    json_auto_t *found = python_inspect(error);
    if (found && !*json_text_at(found, "library")) {
        error_set(error, ERROR_ENVIRONMENT,
                  "\"%s\" has no shared library; install it (Debian's python3-dev, conda's "
                  "libpython), or set TILETUNE_PYTHON to a Python that has one",
                  json_text_at(found, "executable"));
        return NULL;
    }
    return json_incref(found);
}

char *python_describe(Error *error) {
    json_auto_t *found = inspect_usable(error);
    return found ? string_copy(json_text_at(found, "description")) : NULL;
}

static char *support_path(const char *pool_folder, const char *name) {
    return string_printf("%s/python/%s", pool_folder, name);
}

bool python_write_support(const char *pool_folder, Error *error) {
    const char *modules[][2] = {
        {"tiletune_calls.py", calls_module},        {"tiletune_compiler.py", compiler_module},
        {"tiletune_modules.py", modules_module},    {"tiletune_outputs.py", outputs_module},
        {"tiletune_runner.py", runner_module},      {"tiletune_triton.py", triton_module},
        {"tiletune_forks.py", forks_module},        {"tiletune_stand_ins.py", stand_ins_module},
        {"tiletune_preloaded.py", preloaded_module}};
    AUTO_FREE char *folder = support_path(pool_folder, "");
    bool written = folder_make(folder, error);
    for (size_t i = 0; written && i < COUNT_OF(modules); i++) {
        AUTO_FREE char *path = support_path(pool_folder, modules[i][0]);
        written = file_write(path, modules[i][1], strlen(modules[i][1]), error);
    }
    return written;
}

static ScriptRunner *running;

void python_use_running(ScriptRunner *run_script) {
    running = run_script;
}

bool python_become_compiler(const char *pool_folder, const char *own, Error *error) {
    setenv("TMPDIR", own, 1);
    if (running)
        return python_run_within(pool_folder, "tiletune_compiler.py", own, error);
    AUTO_FREE char *python = find_python(error);
    AUTO_FREE char *script = support_path(pool_folder, "tiletune_compiler.py");
    if (!python)
        return false;
    execv(python, (char *const *)NAMES(python, "-Bu", script, own));
    return fail_errno(error, ERROR_ENVIRONMENT, "could not run \"%s\"", python);
}

// Py_BytesMain is the same in every version, unlike the structs that configure an interpreter. From
// the first argument it finds the virtual environment, as the program itself would.
bool python_run_within(const char *pool_folder, const char *script, const char *argument,
                       Error *error) {
    AUTO_FREE char *path = support_path(pool_folder, script);
    if (running)
        return running(path, argument) || fail(error, ERROR_FAILED, "Python failed");
    json_auto_t *found = inspect_usable(error);
    if (!found)
        return false;
    void *library = dlopen(json_text_at(found, "library"), RTLD_NOW | RTLD_GLOBAL);
    int (*python_main)(int, char **) = NULL;
    if (!library || !(*(void **)&python_main = dlsym(library, "Py_BytesMain")))
        return fail(error, ERROR_ENVIRONMENT, "could not load Python: %s", dlerror());
    const char *words[] = {json_text_at(found, "executable"), "-Bu", path, argument};
    return python_main(COUNT_OF(words), (char **)words) == 0 ||
           fail(error, ERROR_ENVIRONMENT, "Python failed");
}
