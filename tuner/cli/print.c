#include "tuner/cli/print.h"

#include "core/base/files.h"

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
    Columns columns = {0};
    columns_heading(&columns, heading);
    for (size_t i = 0; i < json_array_size(items); i++) {
        columns_start_row(&columns);
        add_cells(&columns, json_array_get(items, i));
    }
    AUTO_TEXT Text text = {0};
    columns_write(&columns, alignment, &text);
    return print_text(&text, error);
}
