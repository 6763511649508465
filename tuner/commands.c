#include "tuner/commands.h"

#include <stdio.h>
#include <unistd.h>

#include "core/files.h"
#include "core/home.h"
#include "db/campaigns.h"
#include "db/cluster.h"
#include "db/measurements.h"
#include "export/ranking.h"

bool read_timeouts(const Arguments *arguments, JobSettings *settings, Error *error) {
    return option_duration(arguments, "--timeout", &settings->timeout, error) &&
           option_duration(arguments, "--compile-timeout", &settings->compile_timeout, error) &&
           option_duration(arguments, "--reference-timeout", &settings->reference_timeout, error);
}

static bool load_from(Database *database, const char *name, Results *results, Error *error) {
    if (!database_begin_snapshot(database, error) ||
        !campaigns_find(database, name, &results->campaign, error))
        return false;
    if (results->campaign.id)
        return measurements_load_targets(database, results, true, error);
    json_auto_t *stored = campaigns_names(database, error);
    AUTO_FREE const char **names = json_names(stored);
    return stored && fail_unknown(error, "campaign", name, names);
}

bool load_named_results(const Arguments *arguments, Results *results, Error *error) {
    const char *name = arguments->operands[0],
               *address = database_address(option_text(arguments, "--db"));
    *results = (Results){0};
    if (!address && !cluster_exists()) {
        AUTO_FREE char *home = home_path("");
        return fail(error, ERROR_INPUT, "unknown campaign \"%s\"; \"%s\" holds none yet", name,
                    home);
    }
    Database *database = database_open(address, error);
    bool loaded = database && load_from(database, name, results, error);
    database_close(database);
    return loaded;
}

size_t report_missing_winners(const Results *results) {
    size_t missing = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        if (ranking_winner(target, results->campaign.max_error))
            continue;
        AUTO_FREE char *shape = settings_to_text(target->shape);
        AUTO_FREE char *why = ranking_explain_no_winner(target, results->campaign.max_error);
        say("No winner for %s on %s: %s", shape, target->device.name, why);
        missing++;
    }
    return missing;
}

bool print_text(const Text *text, Error *error) {
    return write_all(STDOUT_FILENO, text_string(text), text->length) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write the output");
}

bool print_json(const json_t *json, int open_levels, Error *error) {
    AUTO_TEXT Text text = {0};
    text_add_json(&text, json, open_levels);
    text_add(&text, "\n");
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
