#include "workers/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base64.h"
#include "core/clock.h"
#include "core/files.h"
#include "core/process.h"
#include "core/wire.h"
#include "workers/backend.h"
#include "workers/cache.h"
#include "workers/python/residents.h"

// Finished builds that nobody holds are kept for a while, since failures are not in the cache.
enum { MOST_IDLE_BUILDS = 64 };
static const double MEMORY_CHECK_INTERVAL = 0.1, DELEGATION_SECONDS = 30;

typedef struct {
    Build build; // first, so that a Build is its Entry
    json_t *recipe, *origin;
    size_t holders;
    pid_t compiler; // 0 unless running
    double started;
    double delegated; // when it was; 0 if never, and negative if it was declined
} Entry;

struct Pool {
    const Backend *backend;
    PoolLimits limits;
    char *folder, *sources;
    Residents *residents; // compile in place of a process for each build, if the kernel is Python
    Entry **entries;      // oldest first
    size_t count;
    double memory_checked;
};

char *pool_sources_folder(const Package *package, const char *folder) {
    AUTO_FREE char *root = path_join(folder, "sources");
    return package_unpacked_folder(package, root);
}

Pool *pool_open(const Project *project, const char *folder, PoolLimits limits, Error *error) {
    Pool *pool = allocate(1, sizeof *pool);
    *pool = (Pool){backend_for(project->spec->language), limits, string_copy(folder),
                   .sources = pool_sources_folder(project->package, folder)};
    if (package_unpack(project->package, pool->sources, error) &&
        (!project->spec->arrays ||
         (pool->residents = residents_open(pool->folder, pool->sources, error))))
        return pool;
    pool_close(pool);
    return NULL;
}

static char *job_path(const Pool *pool, const Entry *entry, const char *name) {
    return string_printf("%s/%s.job/%s", pool->folder, entry->build.key.hex, name);
}

static void remove_job_folder(const Pool *pool, const Entry *entry) {
    AUTO_FREE char *folder = job_path(pool, entry, "");
    folder_remove(folder);
}

static void stop_compiler(const Pool *pool, Entry *entry) {
    if (!entry->compiler)
        return;
    if (pool->residents)
        residents_kill(pool->residents, entry->compiler);
    else
        process_kill(entry->compiler);
    remove_job_folder(pool, entry);
    entry->compiler = 0;
}

static void drop(Pool *pool, size_t index) {
    Entry *entry = pool->entries[index];
    stop_compiler(pool, entry);
    AUTO_FREE char *binary = path_join(pool->folder, entry->build.key.hex);
    unlink(binary);
    json_decref(entry->recipe);
    json_decref(entry->origin);
    trial_free(&entry->build.outcome);
    free(entry);
    pool->count--;
    memmove(&pool->entries[index], &pool->entries[index + 1],
            (pool->count - index) * sizeof(Entry *));
}

void pool_close(Pool *pool) {
    if (!pool)
        return;
    while (pool->count)
        drop(pool, pool->count - 1);
    residents_close(pool->residents);
    free(pool->entries);
    free(pool->folder);
    free(pool->sources);
    free(pool);
}

static bool publish(const Pool *pool, Entry *entry, const Text *binary, Error *error) {
    AUTO_FREE char *path = path_join(pool->folder, entry->build.key.hex);
    entry->build.binary = hash_bytes(text_string(binary), binary->length);
    entry->build.finished = file_write(path, text_string(binary), binary->length, error);
    return entry->build.finished;
}

static Entry *find(const Pool *pool, const char *key) {
    for (size_t i = 0; i < pool->count; i++)
        if (string_equal(pool->entries[i]->build.key.hex, key))
            return pool->entries[i];
    return NULL;
}

const Build *pool_request(Pool *pool, const Recipe *recipe) {
    Entry *known = find(pool, recipe->key.hex);
    if (known) {
        known->holders++;
        return &known->build;
    }
    Entry *entry = allocate(1, sizeof *entry);
    *entry = (Entry){{.key = recipe->key, .outcome = trial_make()},
                     json_incref(recipe->json),
                     json_incref(recipe->origin),
                     .holders = 1};
    *APPEND(pool->entries, pool->count) = entry;
    AUTO_TEXT Text binary = {0};
    json_auto_t *notes = cache_get(recipe->key, &binary);
    Error ignored; // compiling will meet the same fault, and report it
    if (notes && publish(pool, entry, &binary, &ignored)) {
        json_object_update(entry->build.outcome.details, notes);
        trial_note(&entry->build.outcome, "cached", json_true());
    }
    return &entry->build;
}

void pool_release(Pool *pool, const Build *build) {
    ((Entry *)build)->holders--;
    size_t idle = 0;
    for (size_t i = pool->count; i-- > 0;) {
        const Entry *entry = pool->entries[i];
        if (!entry->holders && (!entry->build.finished || ++idle > MOST_IDLE_BUILDS))
            drop(pool, i);
    }
}

static pid_t start_process(const Pool *pool, const Entry *entry, Error *error) {
    AUTO_FREE char *folder = job_path(pool, entry, "");
    AUTO_FREE char *recipe_path = job_path(pool, entry, "recipe.json");
    AUTO_FREE char *log_path = job_path(pool, entry, "log");
    AUTO_FREE char *recipe = json_to_line(entry->recipe);
    if (!folder_make(folder, error) || !file_write(recipe_path, recipe, strlen(recipe), error))
        return -1;
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0) {
        error_from_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", log_path);
        return -1;
    }
    Command command = {NAMES(THIS_PROGRAM, "internal", "compile", folder), .folder = pool->sources,
                       .output = log, .orphan_signal = SIGTERM};
    return process_start(&command, error);
}

static bool start(Pool *pool, Entry *entry, Error *error) {
    pid_t compiler = pool->residents ? residents_submit(pool->residents, entry->recipe, error)
                                     : start_process(pool, entry, error);
    entry->compiler = compiler > 0 ? compiler : 0;
    entry->started = clock_now();
    return compiler > 0;
}

// A compiler that could not write its files says nothing of the source.
static bool disk_is_full(const Pool *pool, const Text *log) {
    enum { FEWEST_FREE_BYTES = 1 << 20 };
    struct statvfs disk;
    return strstr(text_string(log), strerror(ENOSPC)) ||
           strstr(text_string(log), strerror(EDQUOT)) ||
           (statvfs(pool->folder, &disk) == 0 && disk.f_blocks &&
            disk.f_bavail * disk.f_frsize < FEWEST_FREE_BYTES);
}

// What a compiler left when it was done.
typedef struct {
    int status;
    Text log, binary;
} Remains;

static bool has_finished(const Pool *pool, const Entry *entry, Remains *remains) {
    if (pool->residents)
        return residents_collect(pool->residents, entry->compiler, &remains->status, &remains->log,
                                 &remains->binary);
    if (!process_ended(entry->compiler, &remains->status))
        return false;
    AUTO_FREE char *log_path = job_path(pool, entry, "log");
    AUTO_FREE char *binary_path = job_path(pool, entry, "binary");
    Error unread;
    file_read(log_path, "log", &remains->log, &unread);
    if (remains->status == 0 &&
        !file_read(binary_path, "the compiler's output", &remains->binary, &unread)) {
        text_free(&remains->binary);
        text_add(&remains->log, unread.message);
    }
    return true;
}

static bool collect(Pool *pool, Entry *entry, const Remains *remains, Error *error) {
    const char *log = text_string(&remains->log);
    Trial *outcome = &entry->build.outcome;
    trial_note(outcome, "compile_ms", json_real(round(1e3 * (clock_now() - entry->started))));
    int exit_status = WIFEXITED(remains->status) ? WEXITSTATUS(remains->status) : -1;
    if (exit_status != 0 && disk_is_full(pool, &remains->log))
        return fail(error, ERROR_ENVIRONMENT, "could not compile in \"%s\": the disk is full",
                    pool->folder);
    if (exit_status == ERROR_ENVIRONMENT)
        return fail(error, ERROR_ENVIRONMENT, "%s", log);
    if (exit_status == ERROR_INPUT) {
        trial_fail(outcome, STATUS_COMPILE_ERROR, "%s", log);
    } else if (exit_status != 0 || !remains->binary.length) {
        AUTO_FREE char *end = process_describe_end(remains->status);
        trial_fail(outcome, STATUS_COMPILE_ERROR, "the compiler %s%s\n%s", end,
                   exit_status ? "" : ", but left no binary", log);
    } else {
        if (pool->backend->read_log)
            pool->backend->read_log(log, outcome);
        AUTO_FREE char *printed = string_printable(log, LONGEST_MESSAGE);
        if (*printed)
            trial_note(outcome, "compiler_log", json_string(printed));
        cache_put(entry->build.key, &remains->binary, outcome->details);
        return publish(pool, entry, &remains->binary, error);
    }
    return true;
}

static bool attend(Pool *pool, Entry *entry, bool check_memory, Error *error) {
    Remains remains = {0};
    bool healthy = true;
    if (has_finished(pool, entry, &remains)) {
        healthy = collect(pool, entry, &remains, error);
        text_free(&remains.log);
        text_free(&remains.binary);
        remove_job_folder(pool, entry);
        entry->compiler = 0;
    } else if (clock_now() - entry->started > pool->limits.timeout) {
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
    return healthy;
}

static bool is_waiting(const Entry *entry) {
    return !entry->build.finished && !entry->compiler;
}

static bool is_away(const Entry *entry) {
    return is_waiting(entry) && entry->delegated > 0 &&
           clock_now() - entry->delegated < DELEGATION_SECONDS;
}

// The oldest that is not away, or else the one whose answer would come last.
static Entry *next_to_start(const Pool *pool) {
    Entry *away = NULL;
    for (size_t i = 0; i < pool->count; i++) {
        if (is_away(pool->entries[i]))
            away = pool->entries[i];
        else if (is_waiting(pool->entries[i]))
            return pool->entries[i];
    }
    return away;
}

bool pool_advance(Pool *pool, bool may_start, Error *error) {
    bool check_memory = clock_now() - pool->memory_checked > MEMORY_CHECK_INTERVAL;
    if (check_memory)
        pool->memory_checked = clock_now();
    for (size_t i = 0; i < pool->count; i++)
        if (pool->entries[i]->compiler && !attend(pool, pool->entries[i], check_memory, error))
            return false;
    for (Entry *next; may_start && pool_running(pool) < (size_t)pool->limits.jobs &&
                      (next = next_to_start(pool));)
        if (!start(pool, next, error))
            return false;
    return true;
}

size_t pool_running(const Pool *pool) {
    size_t running = 0;
    for (size_t i = 0; i < pool->count; i++)
        running += pool->entries[i]->compiler != 0;
    return running;
}

void pool_list_children(const Pool *pool, pid_t **children, size_t *count) {
    if (pool->residents)
        residents_list(pool->residents, children, count);
    for (size_t i = 0; !pool->residents && i < pool->count; i++)
        if (pool->entries[i]->compiler)
            *APPEND(*children, *count) = pool->entries[i]->compiler;
}

json_t *pool_delegate(Pool *pool, size_t most) {
    size_t away = 0, ahead = pool_running(pool);
    for (size_t i = 0; i < pool->count; i++)
        away += is_away(pool->entries[i]);
    for (size_t i = 0; away < most && i < pool->count; i++) {
        Entry *entry = pool->entries[i];
        if (!is_waiting(entry) || is_away(entry) || ++ahead <= (size_t)pool->limits.jobs ||
            entry->delegated != 0)
            continue;
        entry->delegated = clock_now();
        json_t *request = json_pack("{ss}", "key", entry->build.key.hex);
        json_object_update(request, entry->origin);
        return request;
    }
    return NULL;
}

json_t *pool_ship(const Pool *pool, const Build *build) {
    AUTO_FREE char *path = path_join(pool->folder, build->key.hex);
    AUTO_TEXT Text binary = {0};
    Error ignored;
    json_t *shipment = json_pack("{ss}", "key", build->key.hex);
    bool fits = build->outcome.status != STATUS_OK || (file_read(path, "", &binary, &ignored) &&
                                                       binary.length < LARGEST_WORKER_MESSAGE / 2);
    if (fits)
        json_object_update_new(shipment,
                               json_pack("{so so}", "outcome", trial_to_json(&build->outcome),
                                         "binary", base64_encode(&binary)));
    return shipment;
}

bool pool_deliver(Pool *pool, const json_t *shipment, Error *error) {
    Entry *entry = find(pool, json_text_at(shipment, "key"));
    if (!entry || entry->build.finished || entry->delegated <= 0)
        return true;
    const json_t *outcome = json_object_get(shipment, "outcome");
    int status = names_find(status_names, json_text_at(outcome, "status"));
    entry->delegated = -1;
    // A compiler that was merely slow over there gets another chance here.
    if (status != STATUS_OK && status != STATUS_COMPILE_ERROR)
        return true;
    stop_compiler(pool, entry);
    Trial *own = &entry->build.outcome;
    json_object_update(own->details, json_object_get(outcome, "details"));
    trial_note(own, "compiled_by", json_string(json_text_at(shipment, "by")));
    if (status != STATUS_OK) {
        trial_fail(own, STATUS_COMPILE_ERROR, "%s", json_text_at(outcome, "message"));
        entry->build.finished = true;
        return true;
    }
    AUTO_TEXT Text binary = base64_decode(json_object_get(shipment, "binary"));
    cache_put(entry->build.key, &binary, own->details);
    return publish(pool, entry, &binary, error);
}
