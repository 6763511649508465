#include "workers/toolchains/process_per_build.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "workers/common/compile_failure.h"

typedef struct {
    pid_t process;
    char *job_folder;
} Child;

typedef struct {
    const char *folder, *sources;
    Child *items;
    size_t count;
} Children;

static void *open_children(const char *folder, const char *sources, Error *error) {
    (void)error;
    Children *children = allocate(1, sizeof *children);
    *children = (Children){folder, .sources = sources};
    return children;
}

static pid_t start(void *context, Digest key, json_t *compilation, Error *error) {
    Children *children = context;
    AUTO_FREE char *folder = string_printf("%s/%s.job/", children->folder, key.hex);
    AUTO_FREE char *recipe_path = string_printf("%srecipe.json", folder);
    AUTO_FREE char *log_path = string_printf("%slog", folder);
    AUTO_FREE char *recipe = json_to_line(compilation);
    if (!folder_make(folder, error) || !file_write(recipe_path, recipe, strlen(recipe), error))
        return -1;
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0) {
        error_from_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", log_path);
        return -1;
    }
    Command command = {NAMES(THIS_PROGRAM, "internal", "compile", folder),
                       .folder = children->sources, .output = log, .orphan_signal = SIGTERM};
    pid_t process = process_start(&command, error);
    if (process > 0)
        *APPEND(children->items, children->count) = (Child){process, string_copy(folder)};
    return process;
}

static Child *find(const Children *children, pid_t process) {
    Child *child = children->items;
    while (child->process != process)
        child++;
    return child;
}

static bool collect(void *context, pid_t process, CompilerOutput *output) {
    if (!process_ended(process, &output->status))
        return false;
    const char *folder = find(context, process)->job_folder;
    AUTO_FREE char *log_path = string_printf("%slog", folder);
    AUTO_FREE char *binary_path = string_printf("%sbinary", folder);
    AUTO_FREE char *record_path = string_printf("%sdependencies", folder);
    output->dependencies = json_load_file(record_path, 0, NULL);
    Error unread;
    file_read(log_path, "log", &output->log, &unread);
    if (output->status != 0 && log_blames_source(text_string(&output->log)))
        output->refusal_record = json_incref(output->dependencies);
    if (output->status == 0 &&
        !file_read(binary_path, "the compiler's output", &output->binary, &unread)) {
        text_free(&output->binary);
        text_add(&output->log, unread.message);
    }
    return true;
}

static void clean_up(void *context, pid_t process) {
    Children *children = context;
    Child *child = find(children, process);
    folder_remove(child->job_folder);
    free(child->job_folder);
    *child = children->items[--children->count];
}

static void kill_child(void *context, pid_t process) {
    process_kill(process);
    clean_up(context, process);
}

static void close_children(void *context) {
    Children *children = context;
    for (size_t i = 0; i < children->count; i++) {
        process_kill(children->items[i].process);
        folder_remove(children->items[i].job_folder);
        free(children->items[i].job_folder);
    }
    free(children->items);
    free(children);
}

static void list(const void *context, pid_t **ids, size_t *count) {
    const Children *children = context;
    for (size_t i = 0; i < children->count; i++)
        *APPEND(*ids, *count) = children->items[i].process;
}

const CompilerProcesses process_per_build = {.open = open_children,
                                             .close = close_children,
                                             .start = start,
                                             .collect = collect,
                                             .clean_up = clean_up,
                                             .kill = kill_child,
                                             .list = list};
