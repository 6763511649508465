#include "tuner/cli/database_summary.h"

#include "tuner/cli/print.h"
#include "tuner/common/console.h"

bool report_rows(const Arguments *arguments, const char *verb, const json_t *counts, Error *error) {
    if (option_text(arguments, "--json")) {
        json_auto_t *json = json_pack("{sO}", "rows", counts);
        return print_json(json, 2, error);
    }
    AUTO_TEXT Text list = {0};
    for (const char *const *noun = NAMES("campaign", "measurement", "release", "credential"); *noun;
         noun++) {
        AUTO_FREE char *key = string_printf("%ss", *noun);
        size_t count = (size_t)json_integer_at(counts, key);
        text_separate(&list, noun[1] ? ", " : " and ");
        text_printf(&list, "%zu %s%s", count, *noun, plural(count));
    }
    say("%s %s.", verb, list.bytes);
    return true;
}
