#include "export/results.h"

const char *const results_format_names[] = {RESULTS_FORMATS(FORMAT_NAME, FORMAT_NAME) NULL};
const ResultsFormat *const results_formats[] = {RESULTS_FORMATS(FORMAT_ADDRESS, FORMAT_ADDRESS)
                                                    NULL};

const ResultsFormat *results_format_find(const char *name, Error *error) {
    int index = name ? names_find(results_format_names, name) : 0;
    if (index >= 0)
        return results_formats[index];
    error_unknown_name(error, "format", name, results_format_names);
    return NULL;
}

bool results_write(const ResultsFormat *format, const Results *results, bool frontier_only,
                   Text *text, Error *error) {
    if (format->check && !format->check(results, error))
        return false;
    if (frontier_only && format->write_frontier)
        format->write_frontier(results, text);
    else
        format->write(results, text);
    return true;
}

static bool results_fit_cache(const Results *results, Error *error) {
    if (results->target_count != 1)
        return fail(
            error, ERROR_INPUT,
            "a cache holds one shape on one device, not %zu; choose with --shape and --device",
            results->target_count);
    if (!results->campaign.package->spec->parameter_count)
        return fail(error, ERROR_INPUT, "a cache needs a parameter, and the kernel has none");
    return results->targets->row_count ||
           fail(error, ERROR_INPUT, "a cache needs a result, and there is none to write");
}

const ResultsFormat cache_results_format = {.write = write_results_cache,
                                            .check = results_fit_cache};
const ResultsFormat t4_results_format = {
    .write = write_results_t4, .suffix = "_T4.json", .media_type = "application/json"};
