#include "core/base/files.h"
#include "core/base/home.h"
#include "db/campaigns.h"
#include "db/cluster/postgres_programs.h"
#include "export/text/columns.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/kernel_lookup.h"
#include "workers/sandbox/confinement.h"
#include "workers/supervisor/host_limits.h"
#include "workers/supervisor/probe.h"

// Takes `found`, which is NULL if the check failed; the error then says what to do.
static bool record(json_t *checks, const char *name, char *found, const Error *error) {
    AUTO_FREE char *detail = found;
    json_array_append_new(checks,
                          json_pack("{ss sb so}", "name", name, "ok", detail != NULL, "detail",
                                    json_printable(detail ? detail : error->message)));
    return detail != NULL;
}

static char *check_home(Error *error) {
    Scratch scratch = {0};
    if (!scratch_open(&scratch, error)) {
        error_set(error, error->kind, "%s; set TILETUNE_HOME to a folder that you can write",
                  error->message);
        return NULL;
    }
    scratch_close(&scratch);
    return home_path("");
}

static char *check_database(const char *address, Error *error) {
    Database *database = database_open(address, error);
    json_auto_t *names = database ? campaigns_names(database, error) : NULL;
    Text found = {0};
    if (names) {
        int major = database_major_version(database);
        text_printf(&found, "PostgreSQL %d, %s, %zu campaign%s", major,
                    address ? "outside" : "private", json_array_size(names),
                    plural(json_array_size(names)));
        Error absent;
        AUTO_FREE char *newest = address ? NULL : postgres_find(0, &absent);
        if (newest && postgres_major_version(newest) > major)
            text_add(&found, "; `tiletune upgrade` would move it to a newer version");
    }
    database_close(database);
    return found.bytes;
}

static char *check_nvrtc(Error *error) {
    Device device = {0};
    return probe_toolchain(backend_traits_named("cuda"), &device, error)
               ? string_copy(device.compiler)
               : NULL;
}

static char *check_tool(Tool tool, Error *error) {
    Device device = {0};
    return probe_tool(tool, &device, error) ? string_copy(device.tools[tool]) : NULL;
}

// Takes the reference to `devices`.
static char *list_devices(json_t *devices) {
    Text text = {0};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        Device device = device_from_json(json_array_get(devices, i));
        text_separate(&text, "; ");
        if (device.capability)
            text_printf(&text, "%s (%s, driver %s)", device.name, device.arch, device.driver);
        else
            text_printf(&text, "%s, %d compilers at once, %s", device.name,
                        host_compile_jobs(host_limits()), device.compiler);
    }
    json_decref(devices);
    return text.bytes;
}

static char *check_builtins(Error *error) {
    json_auto_t *names = builtin_kernel_names();
    Text text = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        text_separate(&text, ", ");
        text_add(&text, json_string_value(json_array_get(names, i)));
    }
    if (!text.length)
        error_set(error, ERROR_ENVIRONMENT,
                  "there are none; this program was moved away from its installation, bundle or "
                  "checkout");
    return text.bytes;
}

// What `worker` would get with the same options.
static char *check_confinement(const Arguments *arguments, Error *error) {
    ConfinementRequest request = {.user = option_text(arguments, "--run-as"),
                                  .secret = option_text(arguments, "--key")};
    char *description = NULL;
    json_decref(confinement_prepare(&request, &description, error));
    return description;
}

static bool print_checks(const json_t *checks, Error *error) {
    Columns columns = {0};
    size_t index;
    json_t *check;
    json_array_foreach (checks, index, check) {
        columns_start_row(&columns);
        columns_cell(&columns, "%s", json_is_true(json_object_get(check, "ok")) ? "ok" : "missing");
        columns_cell(&columns, "%s", json_text_at(check, "name"));
        columns_cell(&columns, "%s", json_text_at(check, "detail"));
    }
    AUTO_TEXT Text text = {0};
    columns_write(&columns, "lll", &text);
    return print_text(&text, error);
}

static bool doctor(const Arguments *arguments, Error *error) {
    Package *package = arguments->operands[0] ? kernel_load(arguments->operands[0], error) : NULL;
    if (arguments->operands[0] && !package)
        return false;
    json_auto_t *checks = json_array();
    const char *address = database_address(option_text(arguments, "--db"));
    bool can_store = record(checks, "home", check_home(error), error);
    can_store &= record(checks, "database", check_database(address, error), error);
    bool can_run = false;
    FOR_EACH_BACKEND (traits)
        if (traits->runs_kernels)
            can_run |= record(checks, traits->device_noun,
                              list_devices(probe_devices(traits, error)), error);
    record(checks, "NVRTC", check_nvrtc(error), error);
    record(checks, "nvcc", check_tool(TOOL_NVCC, error), error);
    record(checks, "Python", check_tool(TOOL_PYTHON, error), error);
    record(checks, "built-ins", check_builtins(error), error);
    record(checks, "confinement", check_confinement(arguments, error), error);
    Error verdict = {ERROR_ENVIRONMENT, "this machine cannot tune until what is missing is fixed"};
    if (package)
        can_run = record(checks, package->spec->name,
                         list_devices(probe_devices_for(package->spec, &verdict)), &verdict);
    package_free(package);

    json_auto_t *report = json_pack("{sb sO}", "ok", can_store && can_run, "checks", checks);
    if (!(option_text(arguments, "--json") ? print_json(report, 2, error)
                                           : print_checks(checks, error)))
        return false;
    return (can_store && can_run) || fail(error, ERROR_ENVIRONMENT, "%s", verdict.message);
}

const Subcommand doctor_command = {
    .name = "doctor",
    .operands = "[KERNEL]",
    .summary = "Say what this machine has, what it lacks, and how to fix that",
    .example = "attention",
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--run-as", "USER", .help = "check a worker's confinement under this user"},
            {"--key", "FILE", .help = "check that the confinement keeps this key file"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = doctor,
};
