#include "tuner/service/library_child.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "core/campaign/job.h"
#include "export/table/manifest.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/library_source.h"
#include "workers/sandbox/confinement.h"

static const double LONGEST_SECONDS = 900;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER; // each takes all cores

// Takes the reference.
static bool write_json(const char *path, json_t *json, Error *error) {
    AUTO_FREE char *text = json_to_dense_line(json);
    json_decref(json);
    return file_write(path, text, strlen(text), error);
}

static json_t *read_json(const char *path, Error *error) {
    json_error_t fault;
    json_t *json = json_load_file(path, 0, &fault);
    if (!json)
        error_set(error, ERROR_ENVIRONMENT, "could not read \"%s\": %s", path, fault.text);
    return json;
}

// The C compiler is this process's own child, so this process enters the confinement.
static bool cached_campaign_source(Selection *selection, const char *path, Error *error) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *own = path_join(folder, "own");
    return (confinement_is_named()
                ? confinement_enter((ConfinedFolders){folder, own, .runs_kernels = false}, error)
                : folder_make(own, error)) &&
           library_inspect_source_in(selection, own, error);
}

bool library_child_main(const char *path, Error *error) {
    json_auto_t *manifest = read_json(path, error);
    AUTO_CLOSE int output = manifest ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) : -1;
    Selection selection = {0};
    bool done =
        manifest && manifest_parse(manifest, &selection, error) &&
        (selection.package->spec->traits->library == LIBRARY_OF_SOURCE
             ? cached_campaign_source(&selection, path, error)
             : library_gather_binaries(&selection, default_job_settings.compile_timeout, error));
    json_auto_t *found = json_pack("{sO* sO*}", "binaries", selection.binaries, "source_facts",
                                   selection.source_facts);
    AUTO_FREE char *line = json_to_dense_line(found);
    selection_free(&selection);
    return done && (write_all(output, line, strlen(line)) ||
                    fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path));
}

// Preparing a confinement changes the environment, which the server's threads read meanwhile.
bool confined_library_child_main(const char *path, Error *error) {
    AUTO_FREE char *description = NULL;
    json_auto_t *environment = confinement_prepare(&(ConfinementRequest){0}, &description, error);
    if (!environment)
        return false;
    AUTO_FREE const char **variables = json_names(environment);
    execve(THIS_PROGRAM, (char *const *)NAMES(THIS_PROGRAM, "internal", "binaries", path),
           (char *const *)variables);
    return fail_errno(error, ERROR_ENVIRONMENT, "could not start a compiler");
}

static bool run_child(Selection *selection, const char *folder, bool confines, Error *error) {
    AUTO_FREE char *path = path_join(folder, "table.json");
    AUTO_TEXT Text output = {0};
    Command command = {.arguments = NAMES(THIS_PROGRAM, "internal",
                                          confines ? "confined-binaries" : "binaries", path)};
    if (!write_json(path, manifest_for_release(selection), error))
        return false;
    if (!process_run(command, LONGEST_SECONDS, &output, error))
        return output.length ? fail(error, ERROR_FAILED, "%s", output.bytes) : false;
    json_auto_t *found = read_json(path, error);
    json_decref(selection->binaries);
    selection->binaries = json_incref(json_object_get(found, "binaries"));
    selection->source_facts = json_incref(json_object_get(found, "source_facts"));
    return found;
}

static bool gather(Selection *selection, bool confines, Error *error) {
    pthread_mutex_lock(&one_at_a_time);
    Scratch scratch = {0};
    bool done =
        scratch_open(&scratch, error) && run_child(selection, scratch.path, confines, error);
    scratch_close(&scratch);
    pthread_mutex_unlock(&one_at_a_time);
    if (!done) {
        error->kind = ERROR_FAILED; // asking again would not help
        error_prefix(error, "the server could not compile the library; `tiletune export` can, "
                            "wherever the campaign's compiler is");
    }
    return done;
}

bool gather_binaries_confined(Selection *selection, Error *error) {
    return gather(selection, true, error);
}

bool gather_binaries_freely(Selection *selection, Error *error) {
    return gather(selection, false, error);
}
