#include "tuner/cli/table_options.h"

#include "export/table/selection.h"

static bool read_budgets(const Arguments *arguments, json_t *budgets, Error *error) {
    const json_t *texts = option_list(arguments, "--max-error");
    for (size_t i = 0; i < json_array_size(texts); i++) {
        double budget;
        if (!parse_error_budget("--max-error", json_string_value(json_array_get(texts, i)), &budget,
                                error))
            return false;
        budgets_add(budgets, budget);
    }
    return true;
}

bool read_table_options(const Arguments *arguments, TableOptions *options, Error *error) {
    *options = (TableOptions){.budgets = json_array(),
                              .aliases = option_list(arguments, "--alias"),
                              .allow_replayed = option_text(arguments, "--allow-replayed"),
                              .traffic_path = option_text(arguments, "--traffic"),
                              .no_measure = option_text(arguments, "--no-measure"),
                              .timeouts = default_job_settings};
    return read_budgets(arguments, options->budgets, error) &&
           option_integer(arguments, "--max-configs", 1, INT32_MAX, &options->max_configs, error) &&
           read_timeouts(arguments, &options->timeouts, error);
}
