#include "tuner/hf_model/module_rules.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_RULE = 1000, MOST_REPEATS = 8 };

typedef struct ModulePattern {
    char *glob; // NULL for a regular expression
    regex_t regex;
    int number;
} ModulePattern;

// From Python's syntax, where a match starts at the name's start. regcomp copies what + and {n}
// repeat, so nested ones would cost it exponential time.
static bool compile(regex_t *regex, const char *python) {
    AUTO_TEXT Text posix = {0};
    int repeats = 0;
    text_add(&posix, "^(");
    for (const char *next = python; *next;) {
        bool is_escape = *next == '\\';
        if (string_starts_with(next, "\\d") || string_starts_with(next, "(?:")) {
            text_add(&posix, is_escape ? "[0-9]" : "(");
            next += is_escape ? 2 : 3;
            continue;
        }
        repeats += *next == '+';
        if (*next == '{' || repeats > MOST_REPEATS || string_starts_with(next, "(?") ||
            (*next == '[' && memchr(next, '\\', strcspn(next, "]"))) ||
            (is_escape && (!next[1] || !strchr(".w_-", next[1]))))
            return false;
        text_append(&posix, next, 1 + is_escape);
        next += 1 + is_escape;
    }
    text_add(&posix, ")");
    return regcomp(regex, posix.bytes, REG_EXTENDED | REG_NOSUB) == 0;
}

bool module_rules_add(ModuleRules *rules, const char *rule, int number) {
    ModulePattern pattern = {.number = number};
    if (strlen(rule) > LONGEST_RULE)
        return false;
    if (string_starts_with(rule, "re:")) {
        if (!compile(&pattern.regex, rule + strlen("re:")))
            return false;
    } else if (strpbrk(rule, "*?[")) {
        pattern.glob = string_printf("*.%s.*", rule);
    } else {
        rules->names = rules->names ? rules->names : json_object();
        return json_object_set_new(rules->names, rule, json_integer(number)) == 0;
    }
    *APPEND(rules->patterns, rules->pattern_count) = pattern;
    return true;
}

// A name matches whole steps of the module's path, so "gate" is not "gate_proj".
static const json_t *find_name(const json_t *names, const char *dotted) {
    for (const char *start = dotted; start; start = strchr(start + 1, '.')) {
        for (const char *end = strchr(start + 1, '.'); end; end = strchr(end + 1, '.')) {
            const json_t *found = json_object_getn(names, start + 1, (size_t)(end - start) - 1);
            if (found)
                return found;
        }
    }
    return NULL;
}

int module_rules_find(const ModuleRules *rules, const char *module) {
    AUTO_FREE char *dotted = string_printf(".%s.", module);
    const json_t *named = find_name(rules->names, dotted);
    if (named)
        return (int)json_integer_value(named);
    for (size_t i = 0; i < rules->pattern_count; i++) {
        const ModulePattern *pattern = &rules->patterns[i];
        if (pattern->glob ? fnmatch(pattern->glob, dotted, 0) == 0
                          : regexec(&pattern->regex, module, 0, NULL, 0) == 0)
            return pattern->number;
    }
    return -1;
}

void module_rules_free(ModuleRules *rules) {
    for (size_t i = 0; i < rules->pattern_count; i++) {
        if (!rules->patterns[i].glob)
            regfree(&rules->patterns[i].regex);
        free(rules->patterns[i].glob);
    }
    free(rules->patterns);
    json_decref(rules->names);
    *rules = (ModuleRules){0};
}
