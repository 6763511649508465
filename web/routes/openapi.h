#pragma once

#include "core/base/json.h"

// web/openapi.json, completed with the strategies and formats that this program has.
json_t *openapi_document(const char *const *strategy_names);
