// Asks the Python package what only it can reach: the model hub, PyTorch and transformers.
#pragma once

#include "core/base/json.h"

// The questions are those of python/tiletune/_model/questions.py. NULL on failure.
json_t *package_ask(const char *question, const json_t *request, double seconds, Error *error);
