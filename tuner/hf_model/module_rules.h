// Lists of a model's modules, as checkpoints write them: names, globs, and regular expressions
// after "re:". Each rule gives its modules a number.
#pragma once

#include "core/base/json.h"

// A zeroed one is empty. It borrows the rules' texts.
typedef struct {
    json_t *names; // name → number
    struct ModulePattern *patterns;
    size_t pattern_count;
} ModuleRules;

// False for a regular expression that is beyond POSIX's, or too costly.
bool module_rules_add(ModuleRules *rules, const char *rule, int number);
// The number of a rule for the module or one that holds it, or -1.
int module_rules_find(const ModuleRules *rules, const char *module);
void module_rules_free(ModuleRules *rules);
