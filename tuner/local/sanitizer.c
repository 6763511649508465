#include "tuner/local/sanitizer.h"

#include <string.h>

#include "core/formats/source_scan.h"

const char *const sanitizer_tools[] = {"memcheck", "racecheck", "synccheck", "initcheck", NULL};

// Takes the reference to `filter`.
static void add_filter(json_t *command, const char *option, json_t *filter) {
    json_array_append_new(command, json_string(option));
    json_array_append_new(command, filter);
}

// Filters see mangled names, in which a C++ function's own name follows its length.
static void watch_function(json_t *command, const char *function) {
    AUTO_FREE char *name = source_plain_name(function);
    add_filter(command, "--kernel-name", json_sprintf("kne=%s", name));
    add_filter(command, "--kernel-name", json_sprintf("kns=%zu%s", strlen(name), name));
}

json_t *sanitizer_command(const Spec *spec, const char *tool) {
    json_t *command =
        json_pack("[sssssssss]", "compute-sanitizer", "--tool", tool, "--error-exitcode", "99",
                  "--report-api-errors", "no", "--print-limit", "10");
    if (string_equal(tool, "memcheck")) // or an overrun could land in the next tensor, unnoticed
        json_array_append_new(command, json_string("--padding=4096"));
    if (string_equal(tool, "initcheck")) // it must see the inputs being written
        return command;
    if (!spec_is_native(spec)) { // its launches name host code, which may start any kernel
        for (const char *const *helper = NAMES("fill", "checksum", "compare"); *helper; helper++)
            add_filter(command, "--kernel-name-exclude", json_sprintf("kne=tiletune_%s", *helper));
        return command;
    }
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        const Launches *launches = &spec->programs[PROGRAM_KERNEL].launches[phase];
        for (size_t i = 0; i < launches->count; i++)
            watch_function(command, launches->items[i].function);
    }
    return command;
}
