#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/files.h"
#include "core/formats/recording/space.h"
#include "db/imports.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

enum { LONGEST_LABEL = 100 };

// The file's name without its folder and its endings.
static char *name_from_path(const char *path) {
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *name = string_copy(slash ? slash + 1 : path);
    for (const char *const *ending = NAMES(".gz", ".json"); *ending; ending++) {
        char *dot = strrchr(name, '.');
        if (dot && dot > name && strcasecmp(dot, *ending) == 0)
            *dot = '\0';
    }
    return string_printable(name, 200);
}

static json_t *shape_from_option(const char *text, Error *error) {
    json_auto_t *settings = json_split(text, ","), *holder = json_pack("{s{}}", "shape");
    json_t *shape = json_object_get(holder, "shape");
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        json_auto_t *halves = json_split(setting, "=");
        const char *key = json_string_value(json_array_get(halves, 0)),
                   *value = json_string_value(json_array_get(halves, 1));
        json_auto_t *number = value ? json_loads(value, JSON_DECODE_ANY, NULL) : NULL;
        if (json_array_size(halves) != 2 || json_object_get(shape, key) ||
            json_object_set_new(
                shape, key, json_is_number(number) ? json_incref(number) : json_string(value))) {
            error_set(error, ERROR_INPUT, "--shape: expected a new key=value, not \"%s\"", setting);
            return NULL;
        }
    }
    return recording_shape_of(holder, error);
}

// Takes the reference. Parts that differ in that respect must not become one.
static bool set_in_parts(const RecordingLog *log, const char *key, json_t *value, Error *error) {
    json_auto_t *given = value;
    json_auto_t *first = json_incref(json_object_get(json_array_get(log->parts, 0), key));
    for (size_t i = 0; given && i < json_array_size(log->parts); i++) {
        json_t *part = json_array_get(log->parts, i);
        if (!json_equal(json_object_get(part, key), first))
            return fail(error, ERROR_INPUT, "--%s: the file names more than one %s", key, key);
        json_object_set(part, key, given);
    }
    return given;
}

static bool check_label(const char *option, const char *text, Error *error) {
    return !text ||
           (name_check(option, text, error) &&
            (strlen(text) <= LONGEST_LABEL ||
             fail(error, ERROR_INPUT, "%s must be at most %d bytes", option, LONGEST_LABEL)));
}

static bool label_log(const Arguments *arguments, RecordingLog *log, Error *error) {
    const char *kernel = option_text(arguments, "--kernel"),
               *device = option_text(arguments, "--device"),
               *shape = option_text(arguments, "--shape");
    if (!check_label("--kernel", kernel, error) || !check_label("--device", device, error) ||
        (device && !set_in_parts(log, "device", json_string(device), error)) ||
        (shape && !set_in_parts(log, "shape", shape_from_option(shape, error), error)))
        return false;
    if (kernel)
        json_object_set_new(log->header, "kernel_name", json_string(kernel));
    bool lacks_kernel = !*json_text_at(log->header, "kernel_name"), lacks_device = false;
    for (size_t i = 0; i < json_array_size(log->parts); i++)
        lacks_device |= !*json_text_at(json_array_get(log->parts, i), "device");
    return !(lacks_kernel || lacks_device) ||
           fail(error, ERROR_INPUT, "%s does not say what was measured; give %s%s%s",
                log->spec->path, lacks_kernel ? "--kernel NAME" : "",
                lacks_kernel && lacks_device ? " and " : "", lacks_device ? "--device NAME" : "");
}

static bool report(const Arguments *arguments, const Import *import, const Imported *imported,
                   Error *error) {
    const RecordingLog *log = import->log;
    size_t failed = 0;
    for (size_t i = 0; i < log->entry_count; i++)
        failed += log->entries[i].record.failure != NULL;
    if (option_text(arguments, "--json")) {
        json_auto_t *json =
            json_pack("{ss ss ss sI sI sI sb sI}", "campaign", import->name, "kernel",
                      imported->kernel, "format",
                      log->is_ktt  ? "ktt"
                      : log->is_t4 ? "t4"
                                   : "cache",
                      "results", (json_int_t)log->entry_count, "failed", (json_int_t)failed,
                      "added", (json_int_t)imported->added, "torn", log->was_torn, "set_aside",
                      (json_int_t)log->set_aside_count);
        return print_json(json, 1, error);
    }
    AUTO_TEXT Text text = {0};
    if (imported->is_new)
        text_printf(&text, "Imported %zu result%s (%zu failed) as campaign \"%s\".\n",
                    imported->added, plural(imported->added), failed, import->name);
    else
        text_printf(&text,
                    "Added %zu result%s to campaign \"%s\", which had %zu of the file's already.\n",
                    imported->added, plural(imported->added), import->name, imported->known);
    text_printf(&text, "It steers searches of any kernel named %s.\n", imported->kernel);
    return print_text(&text, error);
}

static bool store(const Arguments *arguments, const Import *import, Error *error) {
    Database *database = database_open(database_address(option_text(arguments, "--db")), error);
    Imported imported = {0};
    bool stored =
        database &&
        kernel_campaigns_leave_name(&(Client){.database = database}, import->name, error) &&
        imports_store(database, import, &imported, error);
    database_close(database);
    bool done = stored && report(arguments, import, &imported, error);
    free(imported.kernel);
    return done;
}

static bool import_file(const Arguments *arguments, Error *error) {
    const char *path = arguments->operands[0], *given = option_text(arguments, "--name");
    AUTO_FREE char *name = given ? string_copy(given) : name_from_path(path);
    RecordingLog log = {0};
    Import import = {name, option_text(arguments, "--replace"), &log, NAN};
    bool read = option_error_budget(arguments, "--max-error", &import.max_error, error) &&
                recording_log_load(&log, path, LOG_WHOLE, error) &&
                name_check("--name", name, error) && label_log(arguments, &log, error);
    if (read)
        say_notes(log.omissions);
    if (read && log.repeat_count)
        say("%s: a later entry of the same configuration replaces %zu earlier", path,
            log.repeat_count);
    bool done = read && store(arguments, &import, error);
    recording_log_free(&log);
    return done;
}

const Subcommand import_command = {
    .name = "import",
    .operands = "FILE",
    .summary = "Store another tuner's results, to browse and to steer searches",
    .example = "convolution_T4.json.gz --kernel convolution_kernel --device A100",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--name", "NAME", .help = "the campaign to make or add to (default: the file's name)"},
            {"--kernel", "NAME", .help = "the kernel that was measured, if the file does not say"},
            {"--device", "NAME", .help = "the device, likewise"},
            {"--shape", "K=V,...", .help = "the shape, likewise"},
            {"--max-error", "E", .help = "the error budget (default: what the file says)"},
            {"--replace", .help = "first drop what was imported under that name"},
            DATABASE_OPTION,
            JSON_OPTION,
            {0}},
    .run = import_file,
};
