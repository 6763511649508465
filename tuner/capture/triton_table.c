#include "tuner/capture/triton_table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "core/formats/document.h"
#include "core/formats/text_file.h"
#include "tuner/capture/capture_folder.h"
#include "tuner/capture/hooked_command.h"
#include "tuner/common/console.h"
#include "workers/toolchains/python/interpreter.h"

static const double CHECKING_SECONDS = 120;

// A user may edit a winner, and a mistake there would otherwise be an exception in the program.
static bool check_config(Node config, const json_t *listed) {
    AUTO_FREE const char **names = json_names(listed);
    if (!node_is_object(config, names))
        return false;
    for (const char **name = names; *name; name++)
        if (!json_object_get(config.json, *name))
            return node_fail(node_member(config, *name),
                             "missing; a configuration needs all that \"listed\" has");
    return true;
}

static bool check_row(Node row) {
    return node_is_object(row, NULL) && node_is_object(node_member(row, "key"), NULL) &&
           node_is_object(node_member(row, "listed"), NULL) &&
           check_config(node_member(row, "config"), node_member(row, "listed").json) &&
           node_is_array(node_member(row, "layouts"));
}

static bool check_kernel(Node kernel) {
    const char *text;
    bool truth;
    if (!node_is_object(kernel, NULL))
        return false;
    for (const char *const *key = NAMES("name", "module", "fingerprint", "device", "triton"); *key;
         key++)
        if (!node_string(node_member(kernel, *key), &text))
            return false;
    Node rows = node_member(kernel, "rows");
    bool valid = node_bool(node_member(kernel, "autotuned"), &truth) &&
                 node_is_array(node_member(kernel, "origins")) && node_is_array(rows);
    for (size_t i = 0; valid && i < json_array_size(rows.json); i++)
        valid = check_row(node_item(rows, i));
    return valid;
}

static bool check_table(Node root) {
    Node version = node_member(root, "tiletune_triton_table");
    if (!version.json)
        return node_fail(root, "this is not a table from `tiletune export --format triton`");
    if (json_integer_value(version.json) != 1)
        return node_fail(version, "this tiletune reads only version 1; upgrade it");
    Node kernels = node_member(root, "kernels");
    bool valid = node_is_object(node_member(root, "aliases"), NULL) && node_is_array(kernels);
    for (size_t i = 0; valid && i < json_array_size(kernels.json); i++)
        valid = check_kernel(node_item(kernels, i));
    return valid;
}

static json_t *read_table(const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    if (!text_file_read(path, "table", LARGEST_FILE, &text, error))
        return NULL;
    Arena arena = {0};
    Document document = {.arena = &arena, .error = error};
    bool valid = document_parse(&document, path, text_string(&text), text.length) &&
                 check_table(document_root(&document));
    json_auto_t *table = document.root;
    arena_free(&arena);
    return valid ? json_incref(table) : NULL;
}

bool is_triton_table(const char *path) {
    AUTO_TEXT Text text = {0};
    Error ignored;
    return text_file_read(path, "table", LARGEST_FILE, &text, &ignored) &&
           strstr(text_string(&text), "\"tiletune_triton_table\"");
}

json_t *triton_table_settings(const char *path, const char *misses, Error *error) {
    const char *suffix = strrchr(path, '.');
    size_t stem = suffix && string_equal(suffix, ".json") ? (size_t)(suffix - path) : strlen(path);
    AUTO_FREE char *beside = string_printf("%.*s.misses", (int)stem, path);
    AUTO_FREE char *current = getcwd(NULL, 0);
    AUTO_FREE char *folder = path_join(current ? current : "", misses ? misses : beside);
    json_auto_t *table = read_table(path, error);
    if (!table || !path_check_utf8("folder", folder, error) || !capture_folder_check(folder, error))
        return NULL;
    return json_pack("{so sO ss}", "table", json_printable(path), "content", table, "misses",
                     folder);
}

bool triton_misses_write(const char *folder, Error *error) {
    AUTO_FREE char *records = path_join(folder, "records");
    json_auto_t *index = capture_folder_write(folder, records, error);
    return index;
}

static size_t count_records(const char *folder) {
    AUTO_FREE char *records = path_join(folder, "records");
    json_auto_t *names = folder_list(records);
    return json_array_size(names);
}

static bool run_with_hooks(const RunRequest *request, const char *hooks, json_t *settings,
                           Error *error) {
    const char *misses = json_text_at(settings, "misses");
    size_t earlier_records = count_records(misses);
    AUTO_FREE char *failure_file = path_join(hooks, "failure");
    json_object_set_new(settings, "strict", json_boolean(request->strict));
    json_object_set_new(settings, "failure_file", json_string(failure_file));
    int status;
    if (!hooked_command_run(hooks, settings, request->command, &status, error))
        return false;
    Error trouble;
    if (count_records(misses) > earlier_records && !triton_misses_write(misses, &trouble))
        say("Could not write the misses as specs: %s", trouble.message);
    AUTO_FREE char *failure = file_tail(failure_file, 1000);
    if (*failure)
        return fail(error, ERROR_FAILED, "%s", failure);
    return pass_on_status(status, error);
}

// The hooks get the table's content, so all ranks use the same even if the file is replaced.
bool triton_table_run(const RunRequest *request, Error *error) {
    json_auto_t *settings = triton_table_settings(request->table, request->misses, error);
    AUTO_FREE char *hooks = settings ? hooks_write(error) : NULL;
    if (!hooks)
        return false;
    bool done = run_with_hooks(request, hooks, settings, error);
    folder_remove(hooks);
    return done;
}

// {"changes", "triton"}, from origins.py.
static json_t *ask_python(const json_t *table, const char *folder, Error *error) {
    json_auto_t *python = python_inspect(error);
    AUTO_FREE char *hooks = python ? hooks_write(error) : NULL;
    if (!hooks)
        return NULL;
    AUTO_FREE char *script = path_join(hooks, "_tiletune/_triton/origins.py");
    AUTO_FREE char *copy = path_join(hooks, "table.json");
    AUTO_FREE char *line = json_to_line(table);
    AUTO_TEXT Text output = {0};
    Command command = {.arguments =
                           NAMES(json_text_at(python, "executable"), "-B", script, copy, folder)};
    bool has_run = file_write(copy, line, strlen(line), error) &&
                   process_run(command, CHECKING_SECONDS, &output, error);
    folder_remove(hooks);
    const char *last_line = strrchr(text_string(&output), '\n');
    json_t *answer = has_run && last_line ? json_loads(last_line, 0, NULL) : NULL;
    if (has_run && !answer)
        error_set(error, ERROR_ENVIRONMENT, "Python gave no answer about the kernels' sources");
    return answer;
}

char *triton_table_check(const char *path, const char *folder, Findings *findings, Error *error) {
    if (!is_folder(folder)) {
        error_set(error, ERROR_INPUT,
                  "\"%s\" is not a folder; name the one that the program ran in", folder);
        return NULL;
    }
    json_auto_t *table = read_table(path, error);
    json_auto_t *answer = table ? ask_python(table, folder, error) : NULL;
    if (!answer)
        return NULL;
    const json_t *changes = json_object_get(answer, "changes");
    for (size_t i = 0; i < json_array_size(changes); i++)
        json_add_note(findings->changes, "%s", json_string_value(json_array_get(changes, i)));
    const char *installed = json_text_at(answer, "triton");
    json_auto_t *names = json_array();
    size_t index;
    json_t *kernel;
    json_array_foreach (json_object_get(table, "kernels"), index, kernel) {
        const char *tuned = json_text_at(kernel, "triton");
        json_array_intern(names, json_incref(json_object_get(kernel, "name")));
        if (!*installed)
            json_add_note(findings->warnings, "this Python has no Triton to compare with %s",
                          tuned);
        else if (!string_equal(installed, tuned))
            json_add_note(findings->changes, "it was tuned with Triton %s, not %s", tuned,
                          installed);
    }
    return string_printf("%zu kernel%s", json_array_size(names), plural(json_array_size(names)));
}
