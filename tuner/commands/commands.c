#include "tuner/commands/commands.h"

#include <stdio.h>

#include "core/base/home.h"
#include "db/cluster/cluster.h"

bool read_timeouts(const Arguments *arguments, JobSettings *settings, Error *error) {
    return option_duration(arguments, "--timeout", &settings->timeout, error) &&
           option_duration(arguments, "--compile-timeout", &settings->compile_timeout, error) &&
           option_duration(arguments, "--reference-timeout", &settings->reference_timeout, error);
}

Database *open_database_for(const Arguments *arguments, const char *what, const char *name,
                            Error *error) {
    const char *address = database_address(option_text(arguments, "--db"));
    if (address || cluster_exists())
        return database_open(address, error);
    AUTO_FREE char *home = home_path("");
    error_set(error, ERROR_INPUT, "unknown %s \"%s\"; \"%s\" holds none yet", what, name, home);
    return NULL;
}

bool print_json(const json_t *json, int open_levels, Error *error) {
    AUTO_TEXT Text text = {0};
    text_add_json(&text, json, open_levels);
    text_add(&text, "\n");
    return print_text(&text, error);
}

bool print_list(const Arguments *arguments, const json_t *items, const char *const *heading,
                const char *alignment, void add_cells(Columns *, const json_t *), Error *error) {
    if (option_text(arguments, "--json"))
        return print_json(items, 1, error);
    Columns table = {0};
    columns_heading(&table, heading);
    for (size_t i = 0; i < json_array_size(items); i++) {
        columns_start_row(&table);
        add_cells(&table, json_array_get(items, i));
    }
    AUTO_TEXT Text text = {0};
    columns_write(&table, alignment, &text);
    return print_text(&text, error);
}

void say(const char *format, ...) {
    AUTO_TEXT Text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = string_printable(text_string(&line), SIZE_MAX);
    fprintf(stderr, "%s\n", clean);
}
