#include "search/strategies.h"

#include "core/base/text.h"

#define NAME(name, strategy) name,
#define ADDRESS(name, strategy) &(strategy),

const char *const strategy_names[] = {AUTO_STRATEGY, STRATEGIES(NAME) NULL};
static const Strategy *const strategies[] = {NULL, STRATEGIES(ADDRESS)};

bool strategy_check(const char *name, Error *error) {
    return names_find(strategy_names, name) >= 0 ||
           fail_unknown(error, "strategy", name, strategy_names);
}

const Strategy *strategy_find(const char *name) {
    int index = names_find(strategy_names, name);
    return index < 0 ? NULL : strategies[index];
}
