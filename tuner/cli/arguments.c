#include "tuner/cli/arguments.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const Option *option_find(const Subcommand *command, const char *name, Error *error) {
    AUTO_FREE const char **known = NULL;
    size_t count = 0;
    for (const Option *option = command->options; option->name; option++) {
        if (string_equal(option->name, name) ||
            (option->short_name && string_equal(option->short_name, name)))
            return option;
        *APPEND(known, count) = option->name;
    }
    *APPEND(known, count) = NULL;
    error_unknown_name(error, "option", name, known);
    return NULL;
}

// Only an option that repeats is joined to its value, as a compiler's -Iinclude is. Otherwise a
// mistyped -output would be taken for -o.
static bool holds_its_value(const Subcommand *command, const char *word) {
    for (const Option *option = command->options; option->name; option++)
        if (option->repeats && option->short_name && string_starts_with(word, option->short_name))
            return true;
    return false;
}

// Moves `words` to the last word that the option uses.
static bool parse_option(const Subcommand *command, char *const **words, Arguments *arguments,
                         Error *error) {
    const char *word = **words, *equals = strchr(word, '=');
    bool is_joined = word[2] && word[2] != '=' && holds_its_value(command, word);
    AUTO_FREE char *name = string_printf("%.*s", is_joined ? 2 : (int)strcspn(word, "="), word);
    const Option *option = option_find(command, name, error);
    if (!option)
        return false;
    if (!option->value && equals)
        return fail(error, ERROR_INPUT, "%s takes no value", name);
    const char *value = !option->value ? ""
                        : is_joined    ? word + 2
                        : equals       ? equals + 1
                                       : *++*words;
    if (!value)
        return fail(error, ERROR_INPUT, "%s needs a value: %s", name, option->value);
    if (!json_object_get(arguments->options, option->name))
        json_object_set_new(arguments->options, option->name, json_array());
    else if (!option->repeats)
        return fail(error, ERROR_INPUT, "%s is given twice", option->name);
    json_array_append_new(json_object_get(arguments->options, option->name),
                          json_string_nocheck(value));
    if (option->is_secret)
        memset((char *)value, 'x', strlen(value));
    return true;
}

bool arguments_parse(const Subcommand *command, char *const *words, Arguments *arguments,
                     Error *error) {
    *arguments = (Arguments){.options = json_object()};
    size_t count = 0;
    for (bool options_ended = false; *words; words++) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            if (command->takes_command) {
                arguments->command = words;
                return true;
            }
            if (count == command->most_operands)
                return fail(error, ERROR_INPUT, "unexpected argument \"%s\"; usage: tiletune %s %s",
                            *words, command->name, command->operands);
            arguments->operands[count++] = *words;
        } else if (string_equal(*words, "--")) {
            options_ended = true;
        } else if (string_equal(*words, "--help") || string_equal(*words, "-h")) {
            arguments->wants_help = true;
            return true;
        } else if (!parse_option(command, &words, arguments, error)) {
            return false;
        }
    }
    return (count >= command->fewest_operands && !command->takes_command) ||
           fail(error, ERROR_INPUT, "an argument is missing; usage: tiletune %s %s", command->name,
                command->operands);
}

void arguments_free(Arguments *arguments) {
    json_decref(arguments->options);
}

const json_t *option_list(const Arguments *arguments, const char *name) {
    return json_object_get(arguments->options, name);
}

const char *option_text(const Arguments *arguments, const char *name) {
    return json_string_value(json_array_get(option_list(arguments, name), 0));
}

bool options_need(const Arguments *arguments, const char *const *options, const char *needed,
                  Error *error) {
    for (; *options; options++)
        if (option_text(arguments, *options) && !option_text(arguments, needed))
            return fail(error, ERROR_INPUT, "%s needs %s", *options, needed);
    return true;
}

bool option_integer(const Arguments *arguments, const char *name, int64_t lowest, int64_t highest,
                    int64_t *integer, Error *error) {
    const char *text = option_text(arguments, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *integer = strtoll(text, &end, 10);
    return (*text && !*end && !errno && lowest <= *integer && *integer <= highest) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not an integer from %lld to %lld", name, text,
                (long long)lowest, (long long)highest);
}

bool parse_error_budget(const char *name, const char *text, double *budget, Error *error) {
    char *end;
    *budget = strtod(text, &end);
    return (*text && !*end && isfinite(*budget) && *budget >= 0) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not a number of zero or more, such as 1e-3",
                name, text);
}

bool option_error_budget(const Arguments *arguments, const char *name, double *budget,
                         Error *error) {
    const char *text = option_text(arguments, name);
    return !text || parse_error_budget(name, text, budget, error);
}

bool option_percentage(const Arguments *arguments, const char *name, double *percent,
                       Error *error) {
    const char *text = option_text(arguments, name);
    if (!text)
        return true;
    char *end;
    *percent = strtod(text, &end);
    return (end > text && !end[*end == '%'] && isfinite(*percent) && *percent >= 0) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not a percentage such as 5", name, text);
}

bool option_duration(const Arguments *arguments, const char *name, double *seconds, Error *error) {
    static const char *const units[] = {"ms", "s", "m", "min", "h", "d", NULL};
    static const double lengths[] = {1e-3, 1, 60, 60, 3600, 86400};
    const char *text = option_text(arguments, name);
    if (!text)
        return true;
    *seconds = 0;
    for (const char *next = text; *next && *seconds >= 0;) {
        char *end, unit[8];
        double amount = strtod(next, &end);
        size_t length = strspn(end, "dhimns");
        snprintf(unit, sizeof unit, "%.*s", (int)length, end);
        int found = names_find(units, next == text && !*end ? "s" : unit);
        *seconds =
            end > next && found >= 0 && amount >= 0 ? *seconds + amount * lengths[found] : NAN;
        next = end + length;
    }
    return (*seconds > 0 && isfinite(*seconds)) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not a duration such as 90, 45s, 10m or 1h30m",
                name, text);
}
