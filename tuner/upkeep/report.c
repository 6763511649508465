#include "tuner/upkeep/report.h"

bool report_rows(const Arguments *arguments, const char *verb, const json_t *counts, Error *error) {
    if (option_text(arguments, "--json")) {
        json_auto_t *json = json_pack("{sO}", "rows", counts);
        return print_json(json, 2, error);
    }
    AUTO_TEXT Text list = {0};
    for (const char *const *table = NAMES("campaigns", "measurements", "releases", "credentials");
         *table; table++) {
        json_int_t count = json_integer_at(counts, *table);
        text_separate(&list, table[1] ? ", " : " and ");
        text_printf(&list, "%lld %.*s", count, (int)strlen(*table) - (count == 1), *table);
    }
    say("%s %s.", verb, list.bytes);
    return true;
}
