// The names that users give to what is stored, and to strategies.
#pragma once

#include "core/base/error.h"

typedef enum {
    STRATEGY_AUTO,
    STRATEGY_EXHAUSTIVE,
    STRATEGY_RANDOM,
    STRATEGY_GENETIC,
    STRATEGY_MODEL,
    STRATEGY_COUNT
} StrategyKind;
extern const char *const strategy_names[]; // by StrategyKind; ends with NULL

bool strategy_check(const char *name, Error *error);

// `what` stands for it in the message.
bool name_check(const char *what, const char *name, Error *error);
// A name for a campaign that begins now; attempts count from 1. The caller frees it.
char *name_for_campaign(const char *kernel, int attempt);
