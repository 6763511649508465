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
