#include "tuner/cli/timeout_options.h"

bool read_timeouts(const Arguments *arguments, JobSettings *settings, Error *error) {
    return option_duration(arguments, "--timeout", &settings->timeout, error) &&
           option_duration(arguments, "--compile-timeout", &settings->compile_timeout, error) &&
           option_duration(arguments, "--reference-timeout", &settings->reference_timeout, error);
}
