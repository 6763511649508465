// `tune --model`: one campaign for each kernel that a model calls, under one name and one budget.
#pragma once

#include "tuner/cli/arguments.h"

bool tune_model(const Arguments *arguments, Error *error);
