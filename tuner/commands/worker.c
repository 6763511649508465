#include "core/campaign/names.h"
#include "core/protocol/link.h"
#include "tuner/cli/host_options.h"
#include "tuner/commands/commands.h"
#include "tuner/fleet/workers.h"

enum { MOST_REPLAY_WORKERS = 4096 };

static bool read_setup(const Arguments *arguments, WorkerSetup *setup, Error *error) {
    *setup = (WorkerSetup){option_list(arguments, "--connect"),
                           .key_file = option_text(arguments, "--key"),
                           .is_verbose = option_text(arguments, "--verbose")};
    if (!setup->endpoints)
        return fail(error, ERROR_INPUT,
                    "--connect is missing: give an endpoint of `tiletune serve --listen`");
    for (size_t i = 0; i < json_array_size(setup->endpoints); i++) {
        const char *endpoint = json_string_value(json_array_get(setup->endpoints, i));
        if (!link_check_endpoint(endpoint, error) || !name_check("an endpoint", endpoint, error))
            return fail_within(error, "--connect");
        if (endpoint_needs_keys(endpoint) && !setup->key_file)
            return fail(error, ERROR_INPUT,
                        "--connect %s needs --key FILE; `tiletune grant worker NAME` makes one",
                        endpoint);
    }
    json_auto_t *keys = setup->key_file ? worker_read_keys(setup->key_file, error) : json_object();
    return keys && option_duration(arguments, "--idle-exit", &setup->idle_exit, error);
}

static bool work(const Arguments *arguments, Error *error) {
    WorkerRequest request = {
        .slots = {.devices = option_list(arguments, "--device"),
                  .compile_only = option_text(arguments, "--compile-only"),
                  .name = option_text(arguments, "--name")},
        .confinement = {option_text(arguments, "--run-as"), option_text(arguments, "--unconfined"),
                        option_list(arguments, "--pass-env"),
                        option_list(arguments, "--allow-read"), option_text(arguments, "--key")}};
    return read_setup(arguments, &request.setup, error) &&
           read_host_options(arguments, &request.slots.limits, error) &&
           option_integer(arguments, "--replay", 1, MOST_REPLAY_WORKERS,
                          &request.slots.replay_workers, error) &&
           workers_run(&request, error);
}

const Subcommand worker_command = {
    .name = "worker",
    .operands = "",
    .summary = "Offer this machine's GPUs to a fleet; it will run submitted code",
    .example = "--connect tcp://tuner.example.com:7411 --key node.key",
    .options =
        (const Option[]){
            {"--connect", "ENDPOINT", "the coordinator; repeat it for standbys", .repeats = true},
            {"--key", "FILE", .help = "from `tiletune grant`; tcp:// needs it"},
            {"--device", "N|UUID|cpu", "may be repeated (default: every GPU, or else the CPU)",
             .repeats = true},
            {"--compile-only", .help = "use no device, and compile for workers that do"},
            {"--replay", "N",
             .help = "use no device, and run N workers for campaigns on recordings"},
            {"--name", "NAME", .help = "starts its workers' names (default: the host's)"},
            HOST_OPTIONS,
            {"--idle-exit", "DURATION", .help = "leave after this long without work"},
            {"--run-as", "USER", .help = "run compilers and kernels as this user; needs root"},
            {"--unconfined",
             .help = "go on though nothing keeps submitted code from this machine's secrets"},
            {"--pass-env", "NAME", "pass this variable to compilers and kernels; may be repeated",
             .repeats = true},
            {"--allow-read", "PATH", "let them read this too; may be repeated", .repeats = true},
            {"--verbose", .help = "log each trial once it is stored"},
            {0}},
    .run = work,
};
