#include "tests/support/harness.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "tests/support/held_cluster.h"
#include "tests/support/specs.h"

static const double LONG_TEST_SECONDS = 5;

static struct {
    char *folder;
    char **strings;
    size_t string_count;
    json_t *kept, *old_variables;
    int variants;
    double test_began, processor_seconds_before;
} harness;

void stop_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

const char *keep(char *string) {
    return *APPEND(harness.strings, harness.string_count) = string;
}

json_t *keep_json(json_t *json) {
    json_array_append_new(harness.kept, json);
    return json;
}

const char *format(const char *pattern, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    return keep(text_take(&text));
}

const char *with_quotes(const char *text) {
    char *quoted = string_copy(text);
    for (char *next = quoted; (next = strchr(next, '`'));)
        *next = '"';
    return keep(quoted);
}

json_t *parse(const char *text) {
    const char *quoted = with_quotes(text);
    json_error_t fault;
    json_t *json = json_loads(quoted, JSON_DECODE_ANY, &fault);
    expect(json, "%s in: %s", fault.text, quoted);
    return keep_json(json);
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *sandbox(const char *name) {
    return keep(path_join(harness.folder, name));
}

const char *write_file(const char *name, const char *content) {
    const char *path = sandbox(name);
    Error error;
    expect(folder_make(keep(path_folder(path)), &error) &&
               file_write(path, content, strlen(content), &error),
           "%s", error.message);
    return path;
}

const char *read_file(const char *path) {
    Text text = {0};
    Error ignored;
    file_read(path, "", &text, &ignored);
    return keep(text_take(&text));
}

void set_variable(const char *name, const char *value) {
    if (!json_object_get(harness.old_variables, name))
        json_object_set_new(harness.old_variables, name,
                            getenv(name) ? json_string(getenv(name)) : json_null());
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

void use_new_home(const char *name) {
    set_variable("TILETUNE_HOME", sandbox(name));
}

void merge_patch(json_t *target, json_t *patch) {
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value))
            json_object_del(target, key);
        else if (json_is_object(value) && json_is_object(json_object_get(target, key)))
            merge_patch(json_object_get(target, key), value);
        else
            json_object_set_new(target, key, json_deep_copy(value));
    }
}

const char *variant_of(const char *folder, const char *changes) {
    const char *copy = format("kernel-%d", ++harness.variants);
    json_t *names = keep_json(folder_list(folder));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        write_file(format("%s/%s", copy, name), read_file(format("%s/%s", folder, name)));
    }
    json_t *spec = spec_json_in(folder);
    merge_patch(spec, parse(changes));
    write_file(format("%s/kernel.json", copy), keep(json_dumps(spec, JSON_INDENT(1))));
    return sandbox(copy);
}

// Of this program and of the children that it has waited for.
static double processor_seconds(void) {
    double seconds = 0;
    for (int i = 0; i < 2; i++) {
        struct rusage used;
        getrusage(i ? RUSAGE_CHILDREN : RUSAGE_SELF, &used);
        seconds += (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                   (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    }
    return seconds;
}

static void report_long_test(void) {
    double now = clock_now(), used = processor_seconds();
    if (now - harness.test_began > LONG_TEST_SECONDS)
        print_message("[ TIME     ] %.0f s, and %.0f s of processor time\n",
                      now - harness.test_began, used - harness.processor_seconds_before);
    harness.test_began = now;
    harness.processor_seconds_before = used;
}

int harness_open(void **state) {
    (void)state;
    harness.folder =
        string_printf("%s/tiletune-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    harness.kept = json_array();
    harness.old_variables = json_object();
    if (sodium_init() < 0 || !mkdtemp(harness.folder))
        return -1;
    for (const char *const *name =
             NAMES("TILETUNE_DB", "TILETUNE_SERVER", "TILETUNE_TOKEN", "TILETUNE_CA_FILE");
         *name; name++)
        unsetenv(*name);
    held_cluster_open();
    harness.test_began = clock_now();
    return setenv("TILETUNE_HOME", sandbox("home"), 1);
}

int harness_after_test(void **state) {
    (void)state;
    process_kill_strays(NULL, 0);
    const char *name;
    json_t *old;
    json_object_foreach (harness.old_variables, name, old)
        set_variable(name, json_string_value(old));
    json_object_clear(harness.old_variables);
    held_cluster_after_test();
    report_long_test();
    return 0;
}

int harness_close(void **state) {
    (void)state;
    held_cluster_close();
    folder_remove(harness.folder);
    free(harness.folder);
    for (size_t i = 0; i < harness.string_count; i++)
        free(harness.strings[i]);
    free(harness.strings);
    json_decref(harness.kept);
    json_decref(harness.old_variables);
    return 0;
}
