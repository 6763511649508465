#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "core/campaign/names.h"
#include "core/protocol/link.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/slurm/slurm.h"

enum { MOST_TASKS = 100000, MOST_CPUS = 4096, LONGEST_WARNING = 65535 };
static const double USUAL_WARNING = 120;
static const double SIGNAL_SLACK = 60; // Slurm may send a warning this much early

static bool check_texts(const Arguments *arguments, Error *error) {
    const char *name;
    json_t *values;
    json_object_foreach (arguments->options, name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            if (strpbrk(json_string_value(json_array_get(values, i)), "\r\n"))
                return fail(error, ERROR_INPUT, "%s: a batch script cannot hold a line break",
                            name);
    return true;
}

static bool stop(const Arguments *arguments, const char *name, Error *error) {
    const char *option;
    json_t *values;
    json_object_foreach (arguments->options, option, values)
        if (names_find(NAMES("--stop", "--name", "--json"), option) < 0)
            return fail(error, ERROR_INPUT, "--stop does not go with %s", option);
    if (arguments->operands[1])
        return fail(error, ERROR_INPUT, "--stop does not go with a worker's options");
    size_t count;
    if (!slurm_stop(name, &count, error))
        return false;
    if (count)
        say("Stopping the pool \"%s\", with %zu of its tasks queued or running.", name, count);
    else
        say("The pool \"%s\" has no tasks.", name);
    json_auto_t *report = json_pack("{ss sI}", "name", name, "stopped", (json_int_t)count);
    return !option_text(arguments, "--json") || print_json(report, 0, error);
}

static void add(json_t *words, const char *word) {
    json_array_append_new(words, json_string_nocheck(word));
}

static json_t *worker_words(const Arguments *arguments, Error *error) {
    const char *program = option_text(arguments, "--program"),
               *key = option_text(arguments, "--key");
    AUTO_FREE char *own = realpath(THIS_PROGRAM, NULL);
    AUTO_FREE char *key_path = key ? realpath(key, NULL) : NULL;
    if (key && !key_path) {
        error_from_errno(error, ERROR_INPUT, "could not find the key file \"%s\"", key);
        return NULL;
    }
    json_t *words = json_array();
    add(words, program ? program : own ? own : "tiletune");
    add(words, "worker");
    const json_t *endpoints = option_list(arguments, "--connect");
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        add(words, "--connect");
        json_array_append(words, json_array_get(endpoints, i));
    }
    if (key) {
        add(words, "--key");
        add(words, key_path);
    }
    for (const char *const *word = arguments->operands + 1; *word; word++)
        add(words, *word);
    return words;
}

// A mistake would otherwise show only in each task's log, after its wait in the queue.
static bool read_worker_options(const json_t *words, Arguments *worker, Error *error) {
    AUTO_FREE const char **all = json_names(words);
    if (!arguments_parse(&worker_command, (char *const *)all + 2, worker, error))
        return fail_within(error, "in the worker's options");
    const json_t *endpoints = option_list(worker, "--connect");
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        const char *endpoint = json_string_value(json_array_get(endpoints, i));
        if (!link_check_endpoint(endpoint, error))
            return fail_within(error, "--connect");
        if (endpoint_needs_keys(endpoint) && !option_text(worker, "--key"))
            return fail(error, ERROR_INPUT,
                        "a tcp:// endpoint needs --key; `tiletune grant pool NAME` makes one");
    }
    return endpoints || fail(error, ERROR_INPUT, "--connect is missing: the server's endpoint");
}

static bool should_ask_for_gpu(const Arguments *worker, const json_t *extra) {
    for (size_t i = 0; i < json_array_size(extra); i++)
        for (const char *const *start = NAMES("--gres=", "--gpus", "-G"); *start; start++)
            if (string_starts_with(json_string_value(json_array_get(extra, i)), *start))
                return false;
    const json_t *devices = option_list(worker, "--device");
    for (size_t i = 0; i < json_array_size(devices); i++)
        if (!string_equal(json_string_value(json_array_get(devices, i)), "cpu"))
            return true;
    return !devices && !option_text(worker, "--compile-only") && !option_text(worker, "--replay");
}

static bool read_sizes(const Arguments *arguments, SlurmPool *pool, Error *error) {
    if (!option_integer(arguments, "--count", 1, MOST_TASKS, &pool->count, error) ||
        !option_integer(arguments, "--cpus", 1, MOST_CPUS, &pool->cpus, error) ||
        !option_duration(arguments, "--time", &pool->seconds, error) ||
        !option_duration(arguments, "--drain", &pool->warning, error))
        return false;
    if (pool->warning > LONGEST_WARNING)
        return fail(error, ERROR_INPUT, "--drain: Slurm allows at most %d s", LONGEST_WARNING);
    return !pool->seconds || pool->seconds > pool->warning + SIGNAL_SLACK ||
           fail(error, ERROR_INPUT,
                "--time must be over %g s, a minute more than --drain, or the workers would drain "
                "as soon as they start; give it a unit, as in 4h",
                pool->warning + SIGNAL_SLACK);
}

static bool submit_pool(const Arguments *arguments, const SlurmPool *pool, Error *error) {
    AUTO_TEXT Text text = {0};
    slurm_write_script(pool, &text);
    if (option_text(arguments, "--dry-run"))
        return print_text(&text, error);
    int64_t job;
    if (!slurm_submit(&text, &job, error))
        return false;
    say("Queued the pool \"%s\" as job %lld, an array of %lld.", pool->name, (long long)job,
        (long long)pool->count);
    json_auto_t *report = json_pack("{ss sI sI}", "name", pool->name, "job", (json_int_t)job,
                                    "count", (json_int_t)pool->count);
    return !option_text(arguments, "--json") || print_json(report, 0, error);
}

static bool start(const Arguments *arguments, const char *name, Error *error) {
    const char *log = option_text(arguments, "--log");
    SlurmPool pool = {.name = name,
                      .count = 1,
                      .partition = option_text(arguments, "--partition"),
                      .gres = option_text(arguments, "--gres"),
                      .log = log ? log : "tiletune-%A_%a.log",
                      .warning = USUAL_WARNING,
                      .extra = option_list(arguments, "--sbatch")};
    json_auto_t *words =
        read_sizes(arguments, &pool, error) ? worker_words(arguments, error) : NULL;
    Arguments worker = {0};
    bool valid = words && read_worker_options(words, &worker, error);
    if (!pool.gres && should_ask_for_gpu(&worker, pool.extra))
        pool.gres = "gpu:1";
    pool.worker = words;
    pool.names_workers = !option_text(&worker, "--name");
    arguments_free(&worker);
    return valid && submit_pool(arguments, &pool, error);
}

static bool launch(const Arguments *arguments, Error *error) {
    if (!string_equal(arguments->operands[0], "slurm"))
        return fail_unknown(error, "scheduler", arguments->operands[0], NAMES("slurm"));
    const char *name = option_text(arguments, "--name");
    name = name ? name : "pool";
    if (!name_check("--name", name, error) || !check_texts(arguments, error))
        return false;
    if (strchr(name, ','))
        return fail(error, ERROR_INPUT, "--name: Slurm would read \"%s\" as a list", name);
    return (option_text(arguments, "--stop") ? stop : start)(arguments, name, error);
}

const Subcommand launch_command = {
    .name = "launch",
    .operands = "slurm [-- WORKER_OPTION...]",
    .summary = "Start or stop a pool of workers as an array job",
    .example = "slurm --count 8 --connect tcp://head:7411 --key pool.key --time 4h",
    .fewest_operands = 1,
    .most_operands = MOST_OPERANDS,
    .first_operands = NAMES("slurm"),
    .options =
        (const Option[]){
            {"--count", "N", .help = "how many tasks, each with a worker (default 1)"},
            {"--connect", "ENDPOINT", "where the server listens", .repeats = true},
            {"--key", "FILE", .help = "a pool's key, at a path that the nodes share"},
            {"--name", "NAME", .help = "the pool's name (default \"pool\")"},
            {"--partition", "NAME", .help = "Slurm's partition"},
            {"--gres", "LIST", .help = "each task's resources (default gpu:1, if it needs one)"},
            {"--cpus", "N", .help = "each task's cores, for compiling"},
            {"--time", "DURATION", .help = "each task's time limit, before which it requeues"},
            {"--drain", "DURATION", .help = "how long before the limit it drains (default 2m)"},
            {"--log", "FILE", .help = "each task's log (default tiletune-%A_%a.log)"},
            {"--program", "PATH", .help = "tiletune on the nodes (default: this one's path)"},
            {"--sbatch", "ARGUMENT", "one more for sbatch, as in --sbatch=--qos=low",
             .repeats = true},
            {"--dry-run", .help = "print the batch script, and submit nothing"},
            {"--stop", .help = "drain and end the pool's tasks"},
            JSON_OPTION,
            {0}},
    .run = launch,
};
