#include "workers/compile/pool.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/package/dependencies.h"
#include "core/protocol/wire.h"
#include "core/spec/toolchain.h"
#include "workers/common/cache.h"
#include "workers/common/compile_failure.h"
#include "workers/common/compiler_log.h"
#include "workers/common/pool_folder.h"
#include "workers/compile/pins.h"
#include "workers/sandbox/confinement.h"
#include "workers/toolchains/toolchain.h"

// Finished builds that nobody holds are kept for a while, since not all failures are cached.
enum { MOST_IDLE_BUILDS = 64, MOST_KILLS = 3 };
static const double MEMORY_CHECK_INTERVAL = 0.1, DELEGATION_SECONDS = 30;

typedef struct {
    Build build;         // first, so that a Build is its PoolEntry
    RecipeOrigin origin; // owned
    Compilation compilation;
    json_t *dependencies;
    size_t holders;
    bool is_urgent;
    pid_t compiler; // 0 unless running
    double started;
    int64_t oom_kills; // the machine's count when it started
    int kills, failures;
    double delegated; // when it was; 0 if never, and negative if it was declined
} PoolEntry;

struct Pool {
    const Backend *backend;
    const ToolchainHooks *toolchain; // the kernel's
    PoolLimits limits;
    Slots slots;
    Pins pins;
    json_t *withheld; // the parameters that are no macros
    char *folder, *sources;
    void *children;      // what the toolchain's `processes` keep
    PoolEntry **entries; // oldest first
    size_t count;
    double memory_checked;
};

static json_t *withheld_parameters(const Project *project) {
    const Spec *spec = project->spec;
    json_t *names = json_array();
    for (size_t i = 0; !kernel_takes_all_parameters(spec) && i < spec->parameter_count; i++)
        if (!json_object_get(project->identifiers, spec->parameters[i].name) &&
            !(spec->template_parameters >> i & 1))
            json_array_append_new(names, json_string(spec->parameters[i].name));
    return names;
}

Pool *pool_open(const Project *project, const char *folder, PoolLimits limits, Error *error) {
    Pool *pool = allocate(1, sizeof *pool);
    *pool = (Pool){backend_for(project->spec->traits),
                   kernel_toolchain(project->spec),
                   limits,
                   slots_open(limits.slots),
                   pins_open(project),
                   withheld_parameters(project),
                   string_copy(folder),
                   .sources = pool_sources_folder(project->package, folder)};
    if (!package_unpack(project->package, pool->sources, error) ||
        !(pool->children = pool->toolchain->processes->open(pool->folder, pool->sources, error))) {
        pool_close(pool);
        return NULL;
    }
    if (pool->toolchain->preloading)
        pool->toolchain->preloading->request(project, pool->folder);
    return pool;
}

bool pool_awaits_preloading(const Pool *pool) {
    return pool->toolchain->preloading && pool->toolchain->preloading->is_awaited();
}

// If so, a build that compiled has not yet shown what it depends on.
static bool runner_reports_dependencies(const Pool *pool) {
    return pool->toolchain->complete_runner_record != NULL;
}

static void stop_compiler(const Pool *pool, PoolEntry *entry) {
    if (!entry->compiler)
        return;
    process_kill_descendants(entry->compiler); // or their memory would count as the kernel's
    pool->toolchain->processes->kill(pool->children, entry->compiler);
    entry->compiler = 0;
}

static void drop(Pool *pool, size_t index) {
    PoolEntry *entry = pool->entries[index];
    stop_compiler(pool, entry);
    AUTO_FREE char *binary = path_join(pool->folder, entry->build.key.hex);
    unlink(binary);
    json_decref(entry->compilation.json);
    json_decref(entry->origin.config);
    json_decref(entry->origin.shape);
    json_decref(entry->dependencies);
    trial_free(&entry->build.outcome);
    free(entry);
    pool->count--;
    memmove(&pool->entries[index], &pool->entries[index + 1],
            (pool->count - index) * sizeof(PoolEntry *));
}

void pool_close(Pool *pool) {
    if (!pool)
        return;
    while (pool->count)
        drop(pool, pool->count - 1);
    if (pool->children)
        pool->toolchain->processes->close(pool->children);
    slots_close(&pool->slots);
    pins_close(&pool->pins);
    json_decref(pool->withheld);
    free(pool->entries);
    free(pool->folder);
    free(pool->sources);
    free(pool);
}

static bool publish(const Pool *pool, PoolEntry *entry, const Text *binary, Error *error) {
    AUTO_FREE char *path = path_join(pool->folder, entry->build.key.hex);
    entry->build.binary = hash_bytes(text_string(binary), binary->length);
    entry->build.finished = file_write(path, text_string(binary), binary->length, error);
    return entry->build.finished;
}

static PoolEntry *find(const Pool *pool, const char *key) {
    for (size_t i = 0; i < pool->count; i++)
        if (string_equal(pool->entries[i]->build.key.hex, key))
            return pool->entries[i];
    return NULL;
}

// A compiler's errors quote what it read, so a confined pool must not get an unconfined one's.
static Digest refusal_key(const PoolEntry *entry) {
    json_auto_t *parts = json_pack("[sso?]", "refusal", entry->build.key.hex,
                                   json_string_nocheck(getenv(CONFINEMENT_VARIABLE)));
    return hash_json(parts);
}

static void recall_refusal(Pool *pool, PoolEntry *entry) {
    AUTO_TEXT Text no_binary = {0};
    json_auto_t *refusal = cache_get_build(refusal_key(entry), &no_binary, &entry->dependencies);
    if (!refusal)
        return;
    Trial *outcome = &entry->build.outcome;
    trial_note_all(outcome, json_object_get(refusal, "details"));
    trial_fail(outcome, STATUS_COMPILE_ERROR, "%s", json_text_at(refusal, "message"));
    outcome->cached = entry->build.finished = true;
    pins_add(&pool->pins, runner_reports_dependencies(pool) ? NULL : entry->dependencies);
}

const Build *pool_request(Pool *pool, const Recipe *recipe) {
    PoolEntry *known = find(pool, recipe->key.hex);
    if (known) {
        known->holders++;
        return &known->build;
    }
    PoolEntry *entry = allocate(1, sizeof *entry);
    *entry = (PoolEntry){{.key = recipe->key, .outcome = trial_make()},
                         {recipe->program, json_incref(recipe->config), json_incref(recipe->shape)},
                         recipe->compilation,
                         .holders = 1};
    json_incref(entry->compilation.json);
    *APPEND(pool->entries, pool->count) = entry;
    AUTO_TEXT Text binary = {0};
    json_auto_t *notes = cache_get_build(recipe->key, &binary, &entry->dependencies);
    Error ignored; // compiling will meet the same fault, and report it
    if (notes && publish(pool, entry, &binary, &ignored)) {
        trial_note_all(&entry->build.outcome, notes);
        entry->build.outcome.cached = true;
        pins_add(&pool->pins, runner_reports_dependencies(pool) ? NULL : entry->dependencies);
    } else if (!notes) {
        recall_refusal(pool, entry);
    }
    return &entry->build;
}

void pool_hurry(const Build *build) {
    ((PoolEntry *)build)->is_urgent = true;
}

void pool_release(Pool *pool, const Build *build) {
    ((PoolEntry *)build)->holders--;
    size_t idle = 0;
    for (size_t i = pool->count; i-- > 0;) {
        const PoolEntry *entry = pool->entries[i];
        if (!entry->holders && (!entry->build.finished || ++idle > MOST_IDLE_BUILDS))
            drop(pool, i);
    }
}

static json_t *unless_defined(const json_t *names, const json_t *defines) {
    json_t *rest = json_array(), *name;
    size_t index;
    json_array_foreach (names, index, name)
        if (!json_object_get(defines, json_string_value(name)))
            json_array_append(rest, name);
    return rest;
}

static bool start(Pool *pool, PoolEntry *entry, Error *error) {
    json_auto_t *encoded = json_copy(entry->compilation.json);
    if (entry->origin.program == PROGRAM_KERNEL)
        json_object_set_new(encoded, "withheld",
                            unless_defined(pool->withheld, entry->compilation.defines));
    pid_t compiler =
        pool->toolchain->processes->start(pool->children, entry->build.key, encoded, error);
    entry->compiler = compiler > 0 ? compiler : 0;
    entry->started = clock_now();
    entry->oom_kills = out_of_memory_kills();
    return compiler > 0;
}

// Leaves the build unfinished if it is to be tried again. A compiler's driver exits alike whether
// it found an error or its own child was killed, so its first failure is not believed.
static void judge_failure(PoolEntry *entry, const CompilerOutput *output) {
    AUTO_FREE char *log = compiler_log_shorten(text_string(&output->log));
    bool is_refusal = WIFEXITED(output->status) && WEXITSTATUS(output->status) == ERROR_INPUT;
    const ToolchainHooks *toolchain = toolchain_hooks(entry->compilation.toolchain);
    bool has_driver = toolchain->has_driver && toolchain->has_driver(entry->compilation.traits);
    bool was_killed =
        killing_signal(output->status) || (has_driver && out_of_memory_kills() > entry->oom_kills);
    if (was_killed ? ++entry->kills < MOST_KILLS : has_driver && is_refusal && !entry->failures++)
        return;
    Trial *outcome = &entry->build.outcome;
    AUTO_FREE char *end = process_describe_end(output->status);
    if (was_killed) {
        trial_fail(outcome, STATUS_COMPILE_ERROR,
                   "the compiler was killed from outside %d times; resuming tries it again\n%s",
                   MOST_KILLS, log);
        outcome->killed = true;
    } else if (is_refusal) {
        trial_fail(outcome, STATUS_COMPILE_ERROR, "%s", log);
    } else {
        trial_fail(outcome, STATUS_COMPILE_ERROR, "the compiler %s%s\n%s", end,
                   output->status ? "" : ", but left no binary", log);
    }
    entry->build.finished = true;
}

static void remember_refusal(const PoolEntry *entry, json_t *record) {
    if (!record || !entry->build.finished || entry->build.outcome.killed ||
        json_object_get(record, "unsettled") || json_object_get(record, "incomplete"))
        return;
    json_auto_t *refusal = trial_to_sparse_json(&entry->build.outcome);
    cache_put_build(refusal_key(entry), &(Text){0}, refusal, record);
}

static bool collect(Pool *pool, PoolEntry *entry, const CompilerOutput *output, Error *error) {
    const char *log = text_string(&output->log);
    Trial *outcome = &entry->build.outcome;
    outcome->metrics[METRIC_COMPILE_TIME].value = round(1e3 * (clock_now() - entry->started));
    if (output->status != 0 && disk_is_full(pool->folder))
        return fail(error, ERROR_ENVIRONMENT, "could not compile in \"%s\": the disk is full",
                    pool->folder);
    if (WIFEXITED(output->status) && WEXITSTATUS(output->status) == ERROR_ENVIRONMENT)
        return fail(error, ERROR_ENVIRONMENT, "%s", log);
    const json_t *unpassed = json_object_get(output->dependencies, "unpassed");
    if (unpassed)
        return fail(error, ERROR_INPUT,
                    "\"%s\" reads the parameter %s, which was not passed; name that file's folder "
                    "in the spec's flags, or list the parameter under \"defines\"",
                    json_text_at(unpassed, "file"), json_text_at(unpassed, "parameter"));
    json_decref(entry->dependencies);
    entry->dependencies = json_incref(output->dependencies);
    bool failed = output->status != 0 || !output->binary.length;
    if (failed) {
        judge_failure(entry, output);
        remember_refusal(entry, output->refusal_record);
    }
    if (failed ? entry->build.finished : !runner_reports_dependencies(pool))
        pins_add(&pool->pins, entry->dependencies);
    if (failed)
        return true;
    if (pool->backend->read_log)
        pool->backend->read_log(log, outcome);
    AUTO_FREE char *printed = compiler_log_shorten(log);
    if (*printed)
        trial_note(outcome, "compiler_log", json_string(printed));
    if (output->not_compiled_ahead)
        trial_note(outcome, "not_compiled_ahead", json_string(output->not_compiled_ahead));
    json_auto_t *notes = trial_details_to_json(outcome);
    if (!json_object_get(entry->dependencies, "unsettled"))
        cache_put_build(entry->build.key, &output->binary, notes, entry->dependencies);
    return publish(pool, entry, &output->binary, error);
}

static bool attend(Pool *pool, PoolEntry *entry, bool check_memory, Error *error) {
    const CompilerProcesses *processes = pool->toolchain->processes;
    CompilerOutput output = {0};
    if (processes->collect(pool->children, entry->compiler, &output)) {
        bool healthy = collect(pool, entry, &output, error);
        text_free(&output.log);
        text_free(&output.binary);
        json_decref(output.dependencies);
        json_decref(output.refusal_record);
        free(output.not_compiled_ahead);
        if (processes->clean_up)
            processes->clean_up(pool->children, entry->compiler);
        entry->compiler = 0;
        return healthy;
    }
    if (clock_now() - entry->started > pool->limits.timeout) {
        trial_fail(&entry->build.outcome, STATUS_TIMEOUT, "the compiler ran for over %g s",
                   pool->limits.timeout);
    } else if (check_memory && process_memory(entry->compiler) > pool->limits.memory) {
        trial_fail(&entry->build.outcome, STATUS_COMPILE_ERROR,
                   "the compiler ran out of memory: it used over %zu MiB",
                   pool->limits.memory >> 20);
    } else {
        return true;
    }
    stop_compiler(pool, entry);
    entry->build.finished = true;
    return true;
}

static bool is_waiting(const PoolEntry *entry) {
    return !entry->build.finished && !entry->compiler;
}

static bool is_away(const PoolEntry *entry) {
    return is_waiting(entry) && entry->delegated > 0 &&
           clock_now() - entry->delegated < DELEGATION_SECONDS;
}

// An urgent one, or else the oldest that is not away, or else the one whose answer would come last.
static PoolEntry *next_to_start(const Pool *pool) {
    for (size_t i = 0; i < pool->count; i++)
        if (pool->entries[i]->is_urgent && is_waiting(pool->entries[i]))
            return pool->entries[i];
    PoolEntry *away = NULL;
    for (size_t i = 0; i < pool->count; i++) {
        if (is_away(pool->entries[i]))
            away = pool->entries[i];
        else if (is_waiting(pool->entries[i]))
            return pool->entries[i];
    }
    return away;
}

static bool has_room(const Pool *pool) {
    const CompilerProcesses *processes = pool->toolchain->processes;
    return !pool_awaits_preloading(pool) &&
           (!processes->has_room || processes->has_room(pool->children)) &&
           pool_running(pool) < (size_t)pool->limits.jobs;
}

static bool start_waiting(Pool *pool, bool may_start, Error *error) {
    slots_keep(&pool->slots, pool_running(pool), may_start && next_to_start(pool));
    PoolEntry *next;
    while ((next = has_room(pool) && may_start ? next_to_start(pool) : NULL) &&
           slots_take(&pool->slots))
        if (!start(pool, next, error))
            return false;
    slots_keep(&pool->slots, pool_running(pool), next);
    return true;
}

bool pool_advance(Pool *pool, bool may_start, Error *error) {
    bool check_memory = clock_now() - pool->memory_checked > MEMORY_CHECK_INTERVAL;
    if (check_memory)
        pool->memory_checked = clock_now();
    for (size_t i = 0; i < pool->count; i++)
        if (pool->entries[i]->compiler && !attend(pool, pool->entries[i], check_memory, error))
            return false;
    if (runner_reports_dependencies(pool))
        pins_add_runners(&pool->pins, pool->folder, pool->toolchain->complete_runner_record);
    if (!pins_hold(&pool->pins, error))
        return false;
    return start_waiting(pool, may_start, error);
}

size_t pool_running(const Pool *pool) {
    size_t running = 0;
    for (size_t i = 0; i < pool->count; i++)
        running += pool->entries[i]->compiler != 0;
    return running;
}

void pool_list_children(const Pool *pool, pid_t **children, size_t *count) {
    pool->toolchain->processes->list(pool->children, children, count);
}

json_t *pool_take_dependencies(Pool *pool) {
    return pins_take_news(&pool->pins);
}

bool pool_delegate(Pool *pool, size_t most, BuildRequest *request) {
    size_t away = 0, ahead = pool_running(pool);
    for (size_t i = 0; i < pool->count; i++)
        away += is_away(pool->entries[i]);
    for (size_t i = 0; away < most && i < pool->count; i++) {
        PoolEntry *entry = pool->entries[i];
        if (!is_waiting(entry) || is_away(entry) || ++ahead <= (size_t)pool->limits.jobs ||
            entry->delegated != 0)
            continue;
        entry->delegated = clock_now();
        *request = (BuildRequest){entry->build.key, .origin = entry->origin};
        return true;
    }
    return false;
}

BuildResult pool_ship(const Pool *pool, const Build *build) {
    AUTO_FREE char *path = path_join(pool->folder, build->key.hex);
    AUTO_TEXT Text binary = {0};
    Error ignored;
    bool fits = build->outcome.status != STATUS_OK || (file_read(path, "", &binary, &ignored) &&
                                                       binary.length < LARGEST_WORKER_MESSAGE / 2);
    // A compiler that was killed here gets another chance over there.
    if (!fits || build->outcome.killed)
        return (BuildResult){.key = build->key};
    BuildResult result = {build->key, .is_filled = true, .outcome = trial_copy(&build->outcome),
                          .binary = binary,
                          .dependencies = json_incref(((const PoolEntry *)build)->dependencies)};
    binary = (Text){0};
    return result;
}

bool pool_deliver(Pool *pool, const BuildResult *result, Error *error) {
    PoolEntry *entry = find(pool, result->key.hex);
    if (!entry || entry->build.finished || entry->delegated <= 0)
        return true;
    Status status = result->outcome.status;
    entry->delegated = -1;
    // A compiler that was merely slow over there gets another chance here.
    if (!result->is_filled || (status != STATUS_OK && status != STATUS_COMPILE_ERROR))
        return true;
    json_t *record = result->dependencies;
    json_auto_t *here = dependencies_now(record);
    AUTO_FREE char *difference = dependencies_describe_change(record, here, false);
    if (!record || difference || json_object_get(record, "unsettled"))
        return true;
    stop_compiler(pool, entry);
    if (status != STATUS_OK || !runner_reports_dependencies(pool))
        pins_add(&pool->pins, record);
    Trial *own = &entry->build.outcome;
    json_auto_t *reported = trial_details_to_json(&result->outcome);
    trial_note_all(own, reported);
    trial_note(own, "compiled_by", json_string(result->helper ? result->helper : ""));
    if (status != STATUS_OK) {
        trial_fail(own, STATUS_COMPILE_ERROR, "%s", result->outcome.message);
        entry->build.finished = true;
        return true;
    }
    json_auto_t *notes = trial_details_to_json(own);
    cache_put_build(entry->build.key, &result->binary, notes, record);
    return publish(pool, entry, &result->binary, error);
}
