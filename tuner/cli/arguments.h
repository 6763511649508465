// The command line: what a command accepts, and reading its values.
#pragma once

#include "core/base/json.h"

typedef struct {
    const char *name;  // with its dashes
    const char *value; // what it takes, as shown in the help; NULL for a flag
    const char *help;
    const char *short_name;
    bool repeats;
    bool is_secret; // its value is blanked in the command line, which every user can read
    const char *const *choices; // for completion, if it takes one of a few names
} Option;

enum { MOST_OPERANDS = 64 };

typedef struct {
    const char *operands[MOST_OPERANDS + 1]; // NULL beyond those given
    json_t *options;                         // name → the list of its values
    char *const *command;                    // for `takes_command`; ends with NULL
    bool wants_help;
} Arguments;

typedef struct {
    const char *name, *operands, *summary, *example;
    size_t fewest_operands, most_operands;
    bool takes_command;                // all words from the first operand on are another program's
    const char *const *first_operands; // for completion, if the first is one of a few names
    const Option *options;             // ends with a zeroed one
    // The error's kind becomes the exit status.
    bool (*run)(const Arguments *arguments, Error *error);
} Subcommand;

// Free the arguments whether or not this succeeds.
bool arguments_parse(const Subcommand *command, char *const *words, Arguments *arguments,
                     Error *error);
void arguments_free(Arguments *arguments);
const Option *option_find(const Subcommand *command, const char *name, Error *error);

const char *option_text(const Arguments *arguments,
                        const char *name); // NULL if absent; "" for a flag
const json_t *option_list(const Arguments *arguments, const char *name);
// Fails if one of the options is given without the needed one.
bool options_need(const Arguments *arguments, const char *const *options, const char *needed,
                  Error *error);

// These leave the value alone if the option is absent.
bool option_integer(const Arguments *arguments, const char *name, int64_t lowest, int64_t highest,
                    int64_t *integer, Error *error);
bool option_error_budget(const Arguments *arguments, const char *name, double *budget,
                         Error *error);
bool option_percentage(const Arguments *arguments, const char *name, double *percent, Error *error);
// Seconds, or a number with a unit, or several: "90", "1.5m", "1h30m".
bool option_duration(const Arguments *arguments, const char *name, double *seconds, Error *error);

// One value of the option `name`.
bool parse_error_budget(const char *name, const char *text, double *budget, Error *error);
