#include "tuner/slurm/slurm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/process.h"

static const double PATIENCE_SECONDS = 120;

// The lines of its output that start with a job's id; the others are warnings.
static json_t *ids_from(Command command, Error *error) {
    AUTO_TEXT Text output = {0};
    if (!process_run(command, PATIENCE_SECONDS, &output, error))
        return NULL;
    json_auto_t *lines = json_split(text_string(&output), "\n");
    json_t *ids = json_array(), *line;
    size_t index;
    json_array_foreach (lines, index, line)
        if (strspn(json_string_value(line), "0123456789"))
            json_array_append(ids, line);
    return ids;
}

bool slurm_submit(const Text *script, int64_t *job, Error *error) {
    AUTO_CLOSE int file = memfd_create("script", MFD_CLOEXEC);
    if (file < 0 || !write_all(file, script->bytes, script->length))
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write the batch script");
    AUTO_FREE char *path = string_printf("/dev/fd/%d", FIRST_PASSED_DESCRIPTOR);
    json_auto_t *ids =
        ids_from((Command){NAMES("sbatch", "--parsable", path), .passed = {file}}, error);
    if (!json_array_size(ids))
        return ids && fail(error, ERROR_ENVIRONMENT, "sbatch gave no job id");
    *job = strtoll(json_string_value(json_array_get(ids, json_array_size(ids) - 1)), NULL, 10);
    return true;
}

bool slurm_stop(const char *name, size_t *count, Error *error) {
    AUTO_FREE char *named = string_printf("--name=tiletune-%s", name);
    AUTO_FREE char *user = string_printf("--user=%u", getuid());
    json_auto_t *tasks = ids_from((Command){.arguments = NAMES("squeue", "--noheader", "--array",
                                                               "--format=%i", named, user)},
                                  error);
    *count = json_array_size(tasks);
    AUTO_TEXT Text output = {0};
    return tasks && process_run((Command){.arguments = NAMES("scancel", named, user)},
                                PATIENCE_SECONDS, &output, error);
}
