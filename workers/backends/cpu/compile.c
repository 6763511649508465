// Compiles a C program into a shared library with the system's compiler.
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/process.h"
#include "core/formats/compiler_flags.h"
#include "core/plan/recipe.h"
#include "workers/backends/cpu/cpu.h"
#include "workers/common/compiler_program.h"

static void add(json_t *command, const char *word) {
    json_array_append_new(command, json_string_nocheck(word)); // a path need not be UTF-8
}

static void add_all(json_t *command, const char *const *words) {
    while (*words)
        add(command, *words++);
}

// The value of the first line of /proc/cpuinfo that starts with one of the labels.
static char *cpu_property(const char *cpuinfo, const char *const *labels) {
    for (; *labels; labels++) {
        const char *line = strstr(cpuinfo, *labels), *colon = line ? strchr(line, ':') : NULL;
        if (colon) {
            const char *value = colon + 1 + strspn(colon + 1, " ");
            return string_printf("%.*s", (int)strcspn(value, "\n"), value);
        }
    }
    return string_copy("CPU");
}

void cpu_describe_processor(Device *device) {
    AUTO_TEXT Text cpuinfo = {0};
    Error ignored;
    file_read("/proc/cpuinfo", "", &cpuinfo, &ignored);
    AUTO_FREE char *name = cpu_property(text_string(&cpuinfo), NAMES("\nmodel name", "\nCPU part"));
    AUTO_FREE char *features = cpu_property(text_string(&cpuinfo), NAMES("\nflags", "\nFeatures"));
    Digest digest = hash_bytes(features, strlen(features));
    struct utsname system;
    uname(&system);
    string_copy_into(device->name, sizeof device->name, name);
    string_copy_into(device->arch, sizeof device->arch, system.machine);
    snprintf(device->driver, sizeof device->driver, "features %.8s", digest.hex);
    device->sm_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
}

bool cpu_describe_toolchain(Device *device, Error *error) {
    json_auto_t *command = c_compiler_words();
    add(command, "--version");
    AUTO_FREE const char **arguments = json_names(command);
    AUTO_TEXT Text version = {0};
    if (!process_run((Command){.arguments = arguments}, 30, &version, error))
        return fail(error, ERROR_ENVIRONMENT,
                    "there is no C compiler (%s); install gcc or clang, or set CC", error->message);
    snprintf(device->compiler, sizeof device->compiler, "%.*s",
             (int)strcspn(text_string(&version), "\n"), text_string(&version));
    cpu_describe_processor(device);
    return true;
}

// Each is a type, "tensor", or a struct of them. `position` counts those that are not structs.
static void add_arguments(Text *text, const json_t *arguments, size_t *position) {
    static const char *const c_types[] = {
        [TYPE_F64] = "double",          [TYPE_F32] = "float",
        [TYPE_I8] = "__INT8_TYPE__",    [TYPE_I16] = "__INT16_TYPE__",
        [TYPE_I32] = "__INT32_TYPE__",  [TYPE_I64] = "__INT64_TYPE__",
        [TYPE_U8] = "__UINT8_TYPE__",   [TYPE_U16] = "__UINT16_TYPE__",
        [TYPE_U32] = "__UINT32_TYPE__", [TYPE_U64] = "__UINT64_TYPE__",
        [TYPE_BOOL] = "_Bool"};
    size_t index;
    json_t *argument;
    json_array_foreach (arguments, index, argument) {
        text_add(text, index ? ", " : "");
        if (json_is_object(argument)) {
            text_printf(text, "%s(%s){",
                        json_is_true(json_object_get(argument, "by_pointer")) ? "&" : "",
                        json_text_at(argument, "type"));
            add_arguments(text, json_object_get(argument, "fields"), position);
            text_add(text, "}");
            continue;
        }
        int type = names_find(type_names, json_string_value(argument));
        if (type >= 0)
            text_printf(text, "*(%s *)", c_types[type]);
        text_printf(text, "tiletune_arguments[%zu]", (*position)++);
    }
}

// The entry is compiled in one unit with the source, so the compiler checks every call against the
// function's real prototype and converts the scalars to its types.
static void add_entry(Text *text, const char *phase, const json_t *calls) {
    text_printf(text,
                "#line 1 \"the spec's %s\"\n"
                "__attribute__((visibility(\"default\"))) void " CPU_ENTRY_PREFIX
                "%s(void **tiletune_arguments) { (void)tiletune_arguments;\n#line 1\n",
                phase, phase);
    size_t position = 0, index;
    json_t *call;
    json_array_foreach (calls, index, call) {
        text_printf(text, "%s(", json_text_at(call, "function"));
        add_arguments(text, json_object_get(call, "arguments"), &position);
        text_add(text, ");\n");
    }
    text_add(text, "}\n");
}

void cpu_list_arguments(const LaunchPlans *launches, void *const *tensors, void **arguments) {
    for (size_t i = 0; i < launches->count; i++) {
        const LaunchPlan *planned = &launches->items[i];
        for (size_t j = 0; j < planned->launch->argument_count; j++)
            *arguments++ = planned->launch->arguments[j].kind == ARGUMENT_SCALAR
                               ? (void *)&planned->scalars[j]
                               : tensors[planned->tensors[j]];
    }
}

static char *write_entries(const Compilation *compilation) {
    Text text = {0};
    text_add(&text, "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
                    "#pragma GCC diagnostic error \"-Wint-conversion\"\n"
                    "#pragma GCC diagnostic error \"-Wmissing-field-initializers\"\n"
                    "#pragma GCC diagnostic ignored \"-Wmissing-braces\"\n"
                    // The user's -Werror is for their own code.
                    "#pragma GCC diagnostic ignored \"-Wmissing-prototypes\"\n"
                    "#pragma GCC diagnostic ignored \"-Wmissing-declarations\"\n"
                    "#pragma GCC diagnostic ignored \"-Wconversion\"\n"
                    "#pragma GCC diagnostic ignored \"-Wsign-conversion\"\n"
                    "#pragma GCC diagnostic ignored \"-Wc++-compat\"\n");
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        add_entry(&text, phase_keys[phase], compilation->calls[phase]);
    return text_take(&text);
}

static bool has_flag(const json_t *words, const char *start) {
    for (size_t i = 0; i < json_array_size(words); i++)
        if (string_starts_with(json_string_value(json_array_get(words, i)), start))
            return true;
    return false;
}

// The flags come before the source, so that it sees what they -include; and before the macros, so
// that a -D among them is only a parameter's default.
static json_t *compile_command(const Compilation *compilation, const char *entry,
                               const char *binary) {
    json_t *command = c_compiler_words(), *flags = compilation->flags, *value;
    if (!has_flag(command, "-O"))
        add(command, C_KERNEL_OPTIMISATION);
    json_auto_t *given = json_copy(command);
    json_array_extend(given, flags);
    if (!has_flag(given, "-march=") && !has_flag(given, "-mcpu="))
        add(command, C_KERNEL_TARGET);
    add_all(command, NAMES("-fPIC", "-fno-semantic-interposition", "-shared"));
    size_t index;
    json_array_foreach (compilation->include_dirs, index, value)
        json_array_append_new(command, json_sprintf("-I./%s", json_string_value(value)));
    // -Bsymbolic: a kernel called "read" is the kernel's own, not libc's.
    add_all(command, NAMES(entry, "-o", binary, "-Wl,-Bsymbolic"));
    json_array_extend(command, flags);
    const char *name;
    json_object_foreach (compilation->defines, name, value) {
        json_array_append_new(command, json_sprintf("-U%s", name));
        json_array_append_new(command, json_sprintf("-D%s=%s", name, json_string_value(value)));
    }
    add_all(command, NAMES("-include", compilation->source, "-lm"));
    return command;
}

bool cpu_compile(const Compilation *compilation, const char *binary, Error *error) {
    AUTO_FREE char *entry_path = string_printf("%s.c", binary);
    AUTO_FREE char *entry = write_entries(compilation);
    if (!file_write(entry_path, entry, strlen(entry), error))
        return false;
    json_auto_t *command = compile_command(compilation, entry_path, binary);
    return compiler_run(command, 0, error);
}
