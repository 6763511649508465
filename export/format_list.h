// What the rows of EXPORT_FORMATS and RESULTS_FORMATS expand to. A row is a name and a variable.
#pragma once

#define FORMAT_NAME(name, format) name,
#define FORMAT_ADDRESS(name, format) &(format),

#define DEFAULT_IN_HELP(name, format) name " (default)"
#define FORMAT_IN_HELP(name, format) ", " name
// A string literal, as in "header (default), library, json".
#define FORMATS_HELP(FORMATS) FORMATS(DEFAULT_IN_HELP, FORMAT_IN_HELP)
