// The strategies that a user can name. To add one, define a Strategy (search/strategy.h) in a file
// of search/strategies/ and give it a row here. The help, the API and the dashboard follow.
#pragma once

#include "core/base/error.h"

#define STRATEGIES(ROW)                                                                            \
    ROW("exhaustive", exhaustive_strategy)                                                         \
    ROW("random", random_strategy)                                                                 \
    ROW("genetic", genetic_strategy)                                                               \
    ROW("model", bayesian_strategy)

// Lets the search choose a strategy by the space's size and the budget.
#define AUTO_STRATEGY "auto"

#define STRATEGY_IN_HELP(name, strategy) ", " name
#define STRATEGY_HELP AUTO_STRATEGY " (default)" STRATEGIES(STRATEGY_IN_HELP)

typedef struct Strategy Strategy;

#define DECLARE_STRATEGY(name, strategy) extern const Strategy strategy;
STRATEGIES(DECLARE_STRATEGY)

extern const char *const strategy_names[]; // AUTO_STRATEGY, then the rows; ends with NULL

bool strategy_check(const char *name, Error *error);
const Strategy *strategy_find(const char *name); // NULL for AUTO_STRATEGY or an unknown name
